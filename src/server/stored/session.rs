//! One session in the restart state.

use std::os::fd::RawFd;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::base64_bytes;
use super::info::{StoredClose, StoredInfo, StoredSize};
use crate::server::child::ExitStatus;
use crate::server::transport::Transport;

#[derive(Serialize, Deserialize)]
pub struct StoredSession {
    pub info: StoredInfo,
    pub keep: StoredKeep,
    /// `None` for an ended session whose output is no longer kept.
    pub output: Option<StoredOutput>,
    pub shell: Option<StoredShell>,
    /// Why it is being ended, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<StoredClose>,
    pub orphan_in: Option<Duration>,
    pub forget_output_in: Option<Duration>,
    /// How many clients the restart sent away.
    pub expected_back: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<StoredCount>,
}

/// How much input the session has had from a client that counts it.
#[derive(Serialize, Deserialize)]
pub struct StoredCount {
    pub client: String,
    pub received: u64,
    pub owes_replies: bool,
}

impl StoredSession {
    /// A session of which only the close is left.
    pub fn remembered(info: StoredInfo) -> Self {
        Self {
            info,
            keep: StoredKeep(None),
            output: None,
            shell: None,
            ending: None,
            orphan_in: None,
            forget_output_in: None,
            expected_back: 0,
            counts: Vec::new(),
        }
    }

    pub fn fd(&self) -> Option<RawFd> {
        self.shell.as_ref().and_then(|shell| shell.fd)
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredShell {
    /// The PTY's master side, which the next server inherits. `None` once it is hung up.
    pub fd: Option<RawFd>,
    pub pid: u32,
    pub transport: Transport,
    /// Typed, and not yet taken by the shell.
    #[serde(with = "base64_bytes")]
    pub input: Vec<u8>,
    /// How the process ended, if it has been reaped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<StoredExit>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredExit {
    Code(u8),
    Signal(i32),
}

impl From<ExitStatus> for StoredExit {
    fn from(status: ExitStatus) -> Self {
        match status {
            ExitStatus::Code(code) => Self::Code(code),
            ExitStatus::Signal(number) => Self::Signal(number),
        }
    }
}

impl From<StoredExit> for ExitStatus {
    fn from(stored: StoredExit) -> Self {
        match stored {
            StoredExit::Code(code) => Self::Code(code),
            StoredExit::Signal(number) => Self::Signal(number),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredOutput {
    pub capacity: usize,
    /// The offset of the first of `bytes`.
    pub start: u64,
    /// These three are the terminal at `start`: its size, the sequences that draw it, and the
    /// beginning of any sequence that `bytes` completes.
    pub first_size: StoredSize,
    #[serde(with = "base64_bytes")]
    pub dump: Vec<u8>,
    #[serde(with = "base64_bytes")]
    pub unfinished: Vec<u8>,
    #[serde(with = "base64_bytes")]
    pub bytes: Vec<u8>,
    pub resizes: Vec<(u64, StoredSize)>,
}

/// The orphan timeout: a duration such as `10m`, or `never`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StoredKeep(pub Option<Duration>);

impl From<StoredKeep> for String {
    fn from(keep: StoredKeep) -> Self {
        keep.0.map_or("never".into(), |keep| humantime::format_duration(keep).to_string())
    }
}

impl TryFrom<String> for StoredKeep {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        (text != "never").then(|| humantime::parse_duration(&text)).transpose().map(Self)
    }
}
