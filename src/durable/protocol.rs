//! The messages between a server and a bridge.
//!
//! A bridge outlives upgrades, so add, never change. Each side ignores a message or a field that it
//! does not know.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::os::process::ExitStatus;
use crate::protocol::{LinkReport, Prompt};

pub const VERSION: u32 = 1;
/// With this as its only argument, the binary is a bridge.
pub const FLAG: &str = "--bridge";
/// Holds the [`BridgePlan`]. Unlike an argument, it is hidden from other users.
pub const PLAN_VARIABLE: &str = "BOXTERM_BRIDGE";
/// Begins what a hang-up prints if trying again would only add failed logins.
pub const NEEDS_LOGIN: &str = "it needs a person to log in";

/// What a bridge is started with.
#[derive(Clone, Serialize, Deserialize)]
pub struct BridgePlan {
    pub holder: Holder,
    /// Where the bridge listens.
    #[serde(with = "crate::os::paths::json")]
    pub socket: PathBuf,
    pub task: BridgeTask,
}

/// How to reach one holder. It is stored in the history too, so it must hold no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub version: u32,
    /// Names its directory in the box.
    pub id: String,
    /// It hangs up when it has had no link for this long.
    pub timeout_secs: u64,
    pub dialer: Dialer,
}

impl Holder {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_secs)
    }
}

/// Commands that run [`super::BOOTSTRAP`] in the box, with no terminal.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialer {
    /// It may ask questions on the session's terminal.
    pub first: Vec<String>,
    /// Tried in turn. With none, the first is used again.
    pub later: Vec<Vec<String>>,
    /// Where they run, if it is still there.
    #[serde(with = "crate::os::paths::json")]
    pub dir: PathBuf,
    /// What they must have, and must not have, whoever runs them.
    pub variables: BTreeMap<String, Option<String>>,
    /// Error messages that mean a refused login. A retry after one would be another failed login.
    pub refusals: Vec<String>,
    /// Two cannot run at once, as they would listen on the same port.
    pub is_exclusive: bool,
    /// The first command's standard error is discarded.
    pub is_quiet: bool,
}

/// What a bridge is started for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BridgeTask {
    /// Start a holder, which runs `script` with `sh`.
    Start { script: String, term: String },
    /// Go on with a holder whose last bridge has died.
    PickUp,
    /// Only end the holder, in one try. If that fails, print why and exit with 1.
    HangUp,
}

/// A message from the server, or from ssh's askpass program.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToBridge {
    /// Asks for a `Report` now, and after each change.
    Watch,
    /// Someone wants the shell, so check the link, or try for one at once.
    Wake {
        is_person: bool,
    },
    Answer(String),
    /// The bridge replies with `HungUp`, and exits.
    HangUp,
    /// From ssh's askpass program, which is sent the `Answer`.
    Ask(Prompt),
}

/// A message from the bridge.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromBridge {
    Report(LinkReport),
    Answer(String),
    /// The error says why the holder may still be there.
    HungUp(Result<(), String>),
}

/// Why a bridge exited. It is left in a file, since no server may be running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Exited(ExitStatus),
    NotStarted(String),
    /// The box was reached, and has no such holder.
    Gone,
    /// The link was down for longer than the holder waits.
    TimedOut,
}

/// The stored form of an [`Outcome`].
#[derive(Serialize, Deserialize)]
struct OutcomeFile {
    version: u32,
    outcome: Outcome,
}

impl Outcome {
    pub fn path(socket: &Path) -> PathBuf {
        socket.with_added_extension("end")
    }

    pub fn write(self, socket: &Path) -> std::io::Result<()> {
        let file = OutcomeFile { version: VERSION, outcome: self };
        std::fs::write(Self::path(socket), serde_json::to_vec(&file)?)
    }

    pub fn read(socket: &Path) -> Option<Self> {
        let bytes = std::fs::read(Self::path(socket)).ok()?;
        serde_json::from_slice(&bytes).ok().map(|file: OutcomeFile| file.outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::check_released;

    #[test]
    fn every_released_message_is_still_read_and_written() {
        check_released::<ToBridge>(include_str!("../../tests/formats/bridge-1-to-bridge.jsonl"));
        check_released::<FromBridge>(include_str!(
            "../../tests/formats/bridge-1-from-bridge.jsonl"
        ));
        check_released::<OutcomeFile>(include_str!("../../tests/formats/bridge-1-outcomes.jsonl"));
        // A keeper runs a stored plan with whichever binary is installed by then.
        check_released::<BridgePlan>(include_str!("../../tests/formats/bridge-1-plans.jsonl"));
    }
}
