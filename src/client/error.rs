//! How a request can fail.

use std::path::{Path, PathBuf};

use crate::protocol::{ApiError, ErrorCode, Hinted, hinted};

/// A failure to reach the server, or its refusal.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// `stale` says that the socket is there, and nothing listens on it.
    #[error("{}", no_server(.socket, *.stale))]
    NoServer { socket: PathBuf, stale: bool },
    /// There is no server on this socket, and a keeper holds its sessions.
    #[error("{}", away(.0))]
    Away(PathBuf),
    /// The server, or the way to it, failed; it may work next time.
    #[error("{0}")]
    Link(String),
    /// The server has not answered in time, or could not even be reached in that time.
    #[error(transparent)]
    Silent(Hinted),
    /// The connection broke after the request was sent.
    #[error(transparent)]
    Cut(Hinted),
    #[error(transparent)]
    Untrusted(Hinted),
    #[error(transparent)]
    Refused(#[from] ApiError),
}

impl ClientError {
    /// True if the server was not reached, or is on its way to the next.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Away(_) | Self::Link(_) | Self::Silent(_) | Self::Cut(_))
            || self.is(ErrorCode::Restarting)
    }

    pub fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Refused(error) if error.code == code)
    }
}

fn no_server(socket: &Path, stale: bool) -> Hinted {
    let why = if stale { " (the socket is stale: its server died)" } else { "" };
    let message = format!("no server is running on {}{why}", socket.display());
    hinted(message, "`boxterm attach`, `new` and `serve` start one")
}

fn away(socket: &Path) -> Hinted {
    let message =
        format!("the server on {} is away, and its shells are kept for the next", socket.display());
    hinted(
        message,
        "start its service or `boxterm serve`; `boxterm attach` and `new` start one too",
    )
}
