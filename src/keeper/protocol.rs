//! The messages between a server and its keeper.
//!
//! A keeper outlives upgrades, so every later server must speak this: add, never change. Each side
//! ignores a message or a field that it does not know.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::command::Command;
use crate::os::process::ExitStatus;
use crate::protocol::{Close, Reason};

pub const VERSION: u32 = 1;

/// A message from the server.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToKeeper {
    /// Makes this connection the server's. The keeper replies with `Hello`, each record, and `End`.
    Hello {
        version: u32,
    },
    /// What to run if the server goes away. Its standard error comes with it.
    #[serde(rename = "revive")]
    Respawn(Option<Command>),
    /// Adds a record, or replaces the one with its id. Its PTY and its memory come with it.
    #[serde(rename = "hold")]
    Record(ShellRecord),
    /// Like `Record`, and starts its shell. After its own descriptors come the shell's terminal and
    /// a pipe, to which the new process writes its pid, and then an errno if it cannot run the
    /// command. Each is four bytes, little-endian. If the fork fails, the pid is 0.
    Spawn(ShellRecord, Command),
    /// Forgets a record, and hangs up its shell.
    Release(String),
    Quit,
}

/// A message from the keeper.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToServer {
    Hello {
        version: u32,
        pid: u32,
    },
    #[serde(rename = "hold")]
    Record(ShellRecord),
    End,
    /// Instead of all that, if it has a server. Someone has removed that one's lock.
    Busy,
    Exited {
        id: String,
        status: ExitStatus,
    },
}

/// What the keeper knows of one shell. One record has no shell, and keeps the server's own memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShellRecord {
    pub id: String,
    pub stage: RecordStage,
    /// The process on its PTY, and how that ended. Either side may know them first.
    pub pid: Option<u32>,
    pub exit: Option<ExitStatus>,
    /// How long it is kept once the server has gone, if its memory has no deadline. `None` is for ever.
    pub timeout_ms: Option<u64>,
    /// What else it takes to hang up the shell, if the keeper has to.
    pub hang_up: Option<Command>,
    /// For the next server. The keeper does not look inside.
    #[serde(rename = "record")]
    pub session: Box<RawValue>,
    /// Which descriptors come with it, in this order.
    pub has_pty: bool,
    pub has_memory: bool,
}

/// How far a kept shell is from ending. It only moves forward through these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordStage {
    Open,
    /// The server has asked for the shell to be hung up.
    HungUp,
    /// The keeper has hung it up, as its time ran out with no server.
    TimedOut,
    /// The server has recorded its end, or it never had a shell. Only its memory is of use.
    Closed,
}

/// A shell's record, with its descriptors.
#[derive(Clone)]
pub struct KeptShell {
    pub record: ShellRecord,
    /// The master side.
    pub pty: Option<Arc<OwnedFd>>,
    pub memory: Option<Arc<OwnedFd>>,
}

impl KeptShell {
    /// With no shell, record or time limit.
    pub fn new(id: String, stage: RecordStage, memory: Option<Arc<OwnedFd>>) -> Self {
        let (pid, exit, timeout_ms, hang_up, session, has_pty, has_memory) = Default::default();
        let record =
            ShellRecord { id, stage, pid, exit, timeout_ms, hang_up, session, has_pty, has_memory };
        Self { record, pty: None, memory }
    }

    /// Takes its own from the front of `fds`.
    pub fn received(record: ShellRecord, fds: &mut impl Iterator<Item = OwnedFd>) -> Self {
        let [pty, memory] =
            [record.has_pty, record.has_memory].map(|has| has.then(|| fds.next().map(Arc::new))?);
        Self { record, pty, memory }
    }

    pub fn to_send(&self) -> (ShellRecord, Vec<Arc<OwnedFd>>) {
        let (has_pty, has_memory) = (self.pty.is_some(), self.memory.is_some());
        let fds = self.pty.iter().chain(&self.memory).cloned().collect();
        (ShellRecord { has_pty, has_memory, ..self.record.clone() }, fds)
    }
}

impl ShellRecord {
    /// Takes in what the other side has found out.
    pub fn learn(&mut self, other: &Self) {
        (self.pid, self.exit) = (self.pid.or(other.pid), self.exit.or(other.exit));
        self.stage = self.stage.max(other.stage);
    }
}

/// The close of a session that reached [`RecordStage::TimedOut`].
pub fn timed_out() -> Close {
    Close::new(Reason::Orphaned, "its time with no client ran out while the server was away")
}

/// A line of the close history, for a session that ended and was forgotten while there was no server.
#[derive(Serialize, Deserialize)]
pub struct HistoryLine {
    /// That of the history.
    pub version: u32,
    pub keeper: UnattendedClose,
}

/// A session that ended while there was no server.
#[derive(Serialize, Deserialize)]
pub struct UnattendedClose {
    pub id: String,
    /// In seconds since 1970.
    pub at: u64,
    /// `None` if its time ran out.
    pub exit: Option<ExitStatus>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::check_released;

    #[test]
    fn every_released_message_is_still_read_and_written() {
        check_released::<ToKeeper>(include_str!("../../tests/formats/keeper-1-to-keeper.jsonl"));
        check_released::<ToServer>(include_str!("../../tests/formats/keeper-1-to-server.jsonl"));
    }
}
