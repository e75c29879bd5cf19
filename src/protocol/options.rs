//! What a session is started with, and what can be changed later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{BufferSize, Keep, Labels};

/// What a new shell may be given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellOptions {
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub cmd: Vec<String>,
    pub term: Option<String>,
    pub keep: Option<Keep>,
    /// Without these two, the box or else the server decides.
    pub keep_while_busy: Option<bool>,
    pub durable: Option<bool>,
    pub buffer: Option<BufferSize>,
    pub labels: Labels,
    /// False leaves it to the box and the server.
    pub record: bool,
}

impl ShellOptions {
    /// What of them applies to a session that is running.
    pub fn change(&self) -> SessionChange {
        SessionChange { keep: self.keep, keep_while_busy: self.keep_while_busy }
    }

    /// Takes from `earlier` what is not given here.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            cwd: self.cwd.or(earlier.cwd),
            env: earlier.env.into_iter().chain(self.env).collect(),
            cmd: if self.cmd.is_empty() { earlier.cmd } else { self.cmd },
            term: self.term.or(earlier.term),
            keep: self.keep.or(earlier.keep),
            keep_while_busy: self.keep_while_busy.or(earlier.keep_while_busy),
            durable: self.durable.or(earlier.durable),
            record: self.record || earlier.record,
            buffer: self.buffer.or(earlier.buffer),
            labels: earlier.labels.into_iter().chain(self.labels).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionChange {
    pub keep: Option<Keep>,
    pub keep_while_busy: Option<bool>,
}
