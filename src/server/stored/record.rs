//! What the keeper holds of a session beside its memory: the little that seldom changes.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::info::{StoredClose, StoredInfo};
use crate::keeper::{Held, Hold, KEEP_OUTPUT_FOR, Stage};
use crate::server::transport::Transport;

/// A session's description, timeout and transport.
#[derive(Serialize, Deserialize)]
pub struct SessionRecord {
    /// As it was when the session started, or else when it ended.
    pub info: StoredInfo,
    pub keep: StoredKeep,
    /// `None` once the shell is gone.
    pub transport: Option<Transport>,
    /// Why it is being ended, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<StoredClose>,
}

impl SessionRecord {
    pub fn of(hold: &Hold) -> serde_json::Result<Self> {
        serde_json::from_str(hold.record.get())
    }

    /// A hold with no shell yet.
    pub fn hold(&self, memory: Option<Arc<OwnedFd>>) -> Held {
        let mut held = Held::new(self.info.instance().0, Stage::Open, memory);
        self.write_to(&mut held);
        held
    }

    /// Also tells the keeper what to do with it if there is no server.
    pub fn write_to(&self, held: &mut Held) {
        let timeout = match &self.transport {
            _ if self.info.has_ended() => Some(KEEP_OUTPUT_FOR),
            // The keeper could not hang it up, so it is left for a server, which can.
            Some(transport) if transport.awaits_pid() => None,
            _ if self.ending.is_some() => Some(Duration::ZERO),
            // Nor can it tell whether a job is running.
            _ if self.info.keep_while_busy => self.info.busy_limit_secs.map(Duration::from_secs),
            _ => self.keep.0,
        };
        held.hold.timeout_ms = timeout.map(|timeout| timeout.as_millis() as u64);
        held.hold.hang_up = self.transport.as_ref().and_then(Transport::hang_up_command);
        held.hold.record = to_raw_value(self).expect("it is plain data");
        if self.info.has_ended() {
            (held.hold.stage, held.pty) = (Stage::Closed, None);
        }
    }
}

/// How much input the session has had from a client that counts it.
#[derive(Serialize, Deserialize)]
pub struct StoredCount {
    pub client: String,
    pub received: u64,
    pub owes_replies: bool,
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
