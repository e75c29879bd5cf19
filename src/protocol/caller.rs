//! What a command sends about its own process, so that a shell starts as its child would.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::Instance;

/// Has [`CallerEnvironment`] as JSON. They can be too long for a query string.
pub const CALLER_ENV_HEADER: &str = "boxterm-surroundings";

/// The directory, ssh agent and session that a command runs in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// Its `SSH_AUTH_SOCK`.
    pub agent: Option<String>,
    /// Its working directory.
    pub dir: Option<String>,
    /// The session that it runs in.
    pub instance: Option<Instance>,
}

/// What a child of the caller would inherit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallerEnvironment {
    pub env: Vec<(OsText, OsText)>,
    /// True if `env` is all that it has, and not only what describes its terminal.
    pub is_whole: bool,
    pub umask: Option<u16>,
    pub limits: ProcessLimits,
    pub modes: TerminalModes,
}

/// A process's resource limits and niceness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessLimits {
    /// Soft and hard, by their names in `prlimit`. `None` is no limit.
    pub resources: BTreeMap<String, (Option<u64>, Option<u64>)>,
    pub nice: Option<i32>,
}

/// A terminal's special keys and preferences, by their names in `stty`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalModes {
    /// `None` for one that is turned off.
    pub keys: BTreeMap<String, Option<u8>>,
    pub flags: BTreeMap<String, bool>,
}

/// A terminal's size in pixels. 0 is for unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pixels {
    pub width: u16,
    pub height: u16,
}

pub fn is_locale_variable(name: &OsText) -> bool {
    name.0.starts_with("LC_") || ["LANG", "LANGUAGE"].contains(&&*name.0)
}

pub fn describes_terminal(name: &OsText) -> bool {
    const OTHERS: [&str; 5] =
        ["COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "VTE_VERSION"];
    is_locale_variable(name) || OTHERS.contains(&&*name.0)
}

/// Any bytes, percent-encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OsText(String);

impl<T: AsRef<OsStr>> From<T> for OsText {
    fn from(text: T) -> Self {
        const ENCODED: &AsciiSet = &CONTROLS.add(b'%');
        Self(percent_encode(text.as_ref().as_bytes(), ENCODED).to_string())
    }
}

impl OsText {
    pub fn encoded(&self) -> &str {
        &self.0
    }

    pub fn decode(&self) -> OsString {
        OsString::from_vec(percent_decode_str(&self.0).collect())
    }
}
