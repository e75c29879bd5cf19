//! The lines that `S/run` answers with.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ApiError, Instance, Invalid, Offset, bad_request, check_name};

pub const MAX_SCRIPT: usize = 4 << 20;
/// With the script, it fits in a request of the usual limit.
pub const MAX_RUN_INPUT: usize = 12 << 20;

/// The body of a request for a run: the script, and then any standard input.
#[derive(Clone)]
pub struct RunBody {
    pub bytes: Bytes,
    pub input_len: Option<usize>,
}

/// Names one run in its session, so that a caller can come back to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunId(pub String);

impl FromStr for RunId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        check_name("run", text).map(|()| Self(text.into()))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One of those lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunMessage {
    Accepted {
        id: RunId,
        instance: Instance,
        /// This request started the shell.
        created: bool,
        /// A caller that acknowledges must do so at least once in this many bytes.
        ack_every: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        warning: Option<String>,
    },
    Waiting {
        reason: String,
        message: String,
    },
    /// Each `offset` is where to go on from.
    Started {
        offset: Offset,
    },
    Output {
        #[serde(flatten)]
        data: RunData,
        offset: Offset,
    },
    Heartbeat,
    End(RunEnd),
    Error(ApiError),
    #[serde(other)]
    Unknown,
}

/// A piece of a command's output: text if it is UTF-8, and otherwise base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunData {
    Text(String),
    /// For bytes that are not UTF-8.
    Base64(String),
}

impl RunData {
    pub fn new(bytes: Vec<u8>) -> Self {
        let encode = |bytes| Self::Base64(BASE64_STANDARD.encode(bytes));
        String::from_utf8(bytes).map_or_else(|error| encode(error.into_bytes()), Self::Text)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, base64::DecodeError> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Base64(encoded) => BASE64_STANDARD.decode(encoded),
        }
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    /// The exit status of `run`.
    pub status: u8,
    pub timed_out: bool,
    pub duration_ms: u64,
    /// The status is boxterm's own 255, and not the command's.
    pub failed: bool,
    /// For the user, unless the command simply ended.
    pub message: Option<String>,
}

pub fn check_script(script: &[u8]) -> Result<(), ApiError> {
    if script.len() > MAX_SCRIPT {
        return Err(bad_request(format!("the script is over {} MiB", MAX_SCRIPT >> 20)));
    }
    match memchr::memchr(0, script) {
        Some(at) => {
            Err(bad_request(format!("the script has a NUL at byte {at}, and no shell takes one")))
        }
        None => Ok(()),
    }
}
