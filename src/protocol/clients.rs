//! A session's clients, as `clients --json` prints them.

use serde::{Deserialize, Serialize};

use super::{Actor, Size, Timestamp};

/// One client that is attached to a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientInfo {
    /// It stays the same when `attach` or the addon connects again.
    pub id: String,
    pub actor: Actor,
    /// An address and a port, or on the Unix socket a process.
    pub from: String,
    /// When this connection was made.
    pub since: Timestamp,
    /// Its own size, if it has said.
    pub cols: Option<u16>,
    pub rows: Option<u16>,
    pub leads: bool,
    pub read_only: bool,
}

impl ClientInfo {
    pub fn size(&self) -> Option<Size> {
        Some(Size { cols: self.cols?, rows: self.rows? })
    }

    pub fn role(&self) -> &'static str {
        match (self.leads, self.read_only) {
            (true, _) => "leads",
            (false, true) => "read-only",
            (false, false) => "can type",
        }
    }
}
