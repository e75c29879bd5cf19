//! The facts about a session that its rules need, and that no output or timer changes.

use crate::protocol::{Instance, Labels, Offset, SessionInfo, Timestamp};
use crate::server::transport::is_interactive_shell;

/// What a session is called, and how it was started.
pub struct SessionIdentity {
    pub id: String,
    pub labels: Labels,
    pub instance: Instance,
    pub is_durable: bool,
    pub is_recorded: bool,
    pub is_windows: bool,
    /// When it started, if it runs a command and not a shell.
    pub command_began: Option<Timestamp>,
    /// How much it had printed when this server took it on. For one that is known only from the
    /// close history, that is more than there is.
    pub printed: Offset,
}

impl SessionIdentity {
    pub fn new(info: &SessionInfo) -> Self {
        Self {
            id: info.id.clone(),
            labels: info.labels.clone(),
            instance: info.instance.clone(),
            is_durable: info.link.is_some(),
            is_recorded: info.recorded,
            is_windows: info.windows,
            command_began: Some(info.created_at)
                .filter(|_| !info.setup.cmd.is_empty() && !is_interactive_shell(&info.setup.cmd)),
            printed: Offset(info.bytes_out),
        }
    }
}
