//! One kept shell. [`core`] has its rules, and [`driver`] is the task that does its I/O.
//!
//! The rest of the server holds a [`Handle`], and learns of changes as an [`Observer`].

mod activity;
mod core;
mod driver;
mod job;
mod request;
mod run;
mod socket;
mod summary;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

pub use self::core::Join;
#[cfg(any(test, fuzzing))]
pub use self::core::SavedInput;
pub use activity::ActivityProbe;
pub use driver::{Recovered, Session, SessionFactory, descriptors_for_floods};
pub use request::{
    CallerPosition, CaptureExtent, CaptureRequest, Request, Response, RunControl, RunRequest,
    SendRequest, WaitRequest,
};
pub use run::Script;
pub use socket::ClientSocket;
pub use summary::SharedSummary;

use super::output::Output;
use super::transport::Transport;
use crate::os::memory::Memory;
use crate::os::random_hex;
use crate::protocol::{
    Actor, ApiError, ClientInfo, ClientName, ErrorCode, EventKind, Instance, SessionInfo, Timestamp,
};

/// Senders wait when a session has this many commands queued.
pub const MAX_COMMANDS: usize = 16;

/// Where a session sends its answer to one request.
pub type ReplySender = oneshot::Sender<Result<Response, ApiError>>;

/// A message to a session's task. What is large is boxed, since each session's queue has room for 32.
pub enum SessionCommand {
    Join(Box<Join>, Box<ClientSocket>),
    Ask(Box<Request>, ReplySender),
    Freeze(Freeze),
}

/// A request that a session stop for a restart.
pub struct Freeze {
    pub reply: oneshot::Sender<()>,
    /// The session stays still until its sender is dropped.
    pub thaw: oneshot::Receiver<()>,
}

/// An ended session's task lives until the last of these is dropped.
#[derive(Clone)]
pub struct Handle {
    pub instance: Instance,
    pub summary: SharedSummary,
    commands: mpsc::Sender<SessionCommand>,
}

impl Handle {
    fn new(summary: SharedSummary) -> (Self, mpsc::Receiver<SessionCommand>) {
        let (commands, receiver) = mpsc::channel(MAX_COMMANDS);
        let instance = summary.lock().info.instance.clone();
        (Self { instance, summary, commands }, receiver)
    }

    pub fn info(&self) -> SessionInfo {
        self.summary.info()
    }

    pub async fn join(&self, join: Join, socket: ClientSocket) {
        // If the task is gone, dropping the socket tells the client.
        let _ = self.commands.send(SessionCommand::Join(join.into(), socket.into())).await;
    }

    /// Dropping the future abandons the request.
    pub async fn ask(&self, request: Request) -> Result<Response, ApiError> {
        self.queue(request).await.await
    }

    /// Returns the future of the response, once the request is ahead of any later one.
    pub async fn queue(&self, request: Request) -> BoxFuture<'static, Result<Response, ApiError>> {
        let (reply, response) = oneshot::channel();
        let _ = self.commands.send(SessionCommand::Ask(request.into(), reply)).await;
        let gone = |_| Err(ErrorCode::SessionEnded.because("the session is gone"));
        response.map(move |response| response.unwrap_or_else(gone)).boxed()
    }

    /// Returns once the session is still, which it stays until `thaw`'s sender is dropped.
    pub async fn freeze(&self, thaw: oneshot::Receiver<()>) {
        let (reply, frozen) = oneshot::channel();
        let _ = self.commands.send(SessionCommand::Freeze(Freeze { reply, thaw })).await;
        let _ = frozen.await;
    }
}

/// A change in one session.
#[derive(Clone, Copy)]
pub enum SessionEvent<'a> {
    /// With no transport, the shell could not be started, and `Closed` follows.
    Started(Option<&'a Transport>),
    /// The transport has learnt which process in the box is the shell.
    Located(&'a Transport),
    /// It has a new name, or new labels.
    Edited(EventKind, Option<&'a Transport>),
    Changed(EventKind),
    /// It has attached or detached.
    Client(EventKind, &'a ClientInfo),
    Traffic {
        typed: u64,
        printed: u64,
    },
    /// The output or the size of a session that is recorded has changed, or the session has been
    /// recovered. `memory` is where the output is.
    Recordable {
        output: &'a Output,
        memory: &'a Arc<Memory>,
    },
    /// Its status has come to call for someone, and nobody is watching.
    NeedsAttention,
    /// A client fell too far behind.
    Resynced,
    Closed,
    /// The session has been over for so long that its output need not be kept.
    OutputExpired,
}

/// Whatever receives a session's events.
pub trait Observer: Send + Sync {
    /// Called in the session's turn, mostly on the thread that all share, so it must not wait. `summary` is up to date.
    fn notify(self: Arc<Self>, event: SessionEvent<'_>, summary: &SharedSummary);

    /// Ready once the events so far are written down, or that is taking too long.
    fn history_written(&self) -> BoxFuture<'_, ()>;
}

/// A client's id, its credential, and where and when it connected.
#[derive(Clone)]
pub struct ClientIdentity {
    pub id: String,
    pub actor: Actor,
    pub from: String,
    pub since: Timestamp,
}

impl ClientIdentity {
    /// The id is not the name itself, with which anyone could take this client's place.
    pub fn new(name: Option<&ClientName>, actor: Actor, from: String) -> Self {
        let id = name.map_or_else(random_hex::<4>, |name| {
            format!("{:08x}", crc32fast::hash(name.0.as_bytes()))
        });
        Self { id, actor, from, since: Timestamp::now() }
    }
}
