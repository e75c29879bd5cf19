//! One session in version 1 of the restart state, from before there was a keeper. It is only read.

use std::os::fd::RawFd;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer};

use super::info::{StoredClose, StoredInfo, StoredSize};
use super::record::{StoredCount, StoredKeep};
use crate::os::process::ExitStatus;
use crate::server::transport::Transport;

#[derive(Deserialize)]
pub struct StoredSession {
    pub info: StoredInfo,
    pub keep: StoredKeep,
    /// `None` for an ended session whose output is no longer kept.
    pub output: Option<StoredOutput>,
    pub shell: Option<StoredShell>,
    /// Why it is being ended, if it is.
    pub ending: Option<StoredClose>,
    pub orphan_in: Option<Duration>,
    pub forget_output_in: Option<Duration>,
    /// How many clients the restart sent away.
    pub expected_back: usize,
    #[serde(default)]
    pub counts: Vec<StoredCount>,
}

#[derive(Deserialize)]
pub struct StoredShell {
    /// The PTY's master side, which the next server inherits. `None` once it is hung up.
    pub fd: Option<RawFd>,
    pub pid: u32,
    pub transport: Transport,
    /// Typed, and not yet taken by the shell.
    #[serde(deserialize_with = "from_base64")]
    pub input: Vec<u8>,
    /// How the process ended, if it has been reaped.
    pub exit: Option<ExitStatus>,
}

#[derive(Deserialize)]
pub struct StoredOutput {
    pub capacity: usize,
    /// The offset of the first of `bytes`.
    pub start: u64,
    /// These three are the terminal at `start`: its size, the sequences that draw it, and the
    /// beginning of any sequence that `bytes` completes.
    pub first_size: StoredSize,
    #[serde(deserialize_with = "from_base64")]
    pub dump: Vec<u8>,
    #[serde(deserialize_with = "from_base64")]
    pub unfinished: Vec<u8>,
    #[serde(deserialize_with = "from_base64")]
    pub bytes: Vec<u8>,
    pub resizes: Vec<(u64, StoredSize)>,
}

fn from_base64<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(input)?).map_err(serde::de::Error::custom)
}
