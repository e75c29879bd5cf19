//! How the rest of the server talks to a session's task.

use std::time::Instant;

use bytes::Bytes;
use regex::Regex;
use tokio::sync::{mpsc, oneshot};

use super::status::{SharedStatus, Status};
use super::viewer::Joiner;
use crate::protocol::{
    ApiError, Capture, Close, ErrorCode, Instance, Keep, Sent, SessionInfo, Waited,
};
use crate::server::stored::StoredSession;

/// Senders wait when a session has this many commands queued.
pub(super) const MAX_COMMANDS: usize = 16;

pub type Reply<T> = oneshot::Sender<Result<T, ApiError>>;

pub enum Command {
    Join(Box<Joiner>),
    Send(Bytes, Reply<Sent>),
    Capture(CaptureRequest, Reply<Capture>),
    Wait(WaitRequest, Reply<Waited>),
    Keep(Keep, Reply<()>),
    /// Replies when the shell is up, or has failed to come up.
    AwaitStart(Reply<()>),
    /// Replies when the shell is gone.
    End(Close, Reply<()>),
    /// The session stays still until the receiver's sender is dropped.
    Freeze(Reply<StoredSession>, oneshot::Receiver<()>),
}

impl Command {
    pub(super) fn refuse(self, error: ApiError) {
        match self {
            Self::Join(joiner) => drop(tokio::spawn(joiner.socket.refuse(error))),
            Self::Send(_, reply) => drop(reply.send(Err(error))),
            Self::Capture(_, reply) => drop(reply.send(Err(error))),
            Self::Wait(_, reply) => drop(reply.send(Err(error))),
            Self::Freeze(reply, _) => drop(reply.send(Err(error))),
            Self::Keep(_, reply) | Self::AwaitStart(reply) | Self::End(_, reply) => {
                drop(reply.send(Err(error)))
            }
        }
    }
}

pub enum Extent {
    Screen,
    History,
    Since(u64),
}

pub struct CaptureRequest {
    pub extent: Extent,
    pub styled: bool,
    /// Leave the orphan timer alone.
    pub peek: bool,
}

pub struct WaitRequest {
    pub pattern: Option<Regex>,
    pub since: Option<u64>,
    /// When to give up. What was printed by then is looked at, however soon that is.
    pub until: Option<Instant>,
}

/// An ended session's task lives until the last of these is dropped.
#[derive(Clone)]
pub struct Handle {
    pub instance: Instance,
    pub status: SharedStatus,
    commands: mpsc::Sender<Command>,
}

impl Handle {
    pub(super) fn new(status: Status) -> (Self, mpsc::Receiver<Command>) {
        let (commands, receiver) = mpsc::channel(MAX_COMMANDS);
        let instance = status.info.instance.clone();
        (Self { instance, status: SharedStatus::new(status), commands }, receiver)
    }

    pub fn info(&self) -> SessionInfo {
        self.status.lock().info()
    }

    pub async fn join(&self, joiner: Joiner) {
        // If the task is gone, dropping the socket tells the client.
        let _ = self.commands.send(Command::Join(Box::new(joiner))).await;
    }

    pub async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, ApiError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(command(reply)).await;
        answer.await.unwrap_or_else(|_| Err(ErrorCode::SessionEnded.because("the session is gone")))
    }
}
