//! How the rest of the server talks to a session's task.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::core::Join;
use super::request::{Request, Response};
use super::socket::Socket;
use super::status::SharedStatus;
use crate::protocol::{ApiError, ErrorCode, Instance, SessionInfo};

/// Senders wait when a session has this many commands queued.
pub const MAX_COMMANDS: usize = 16;

/// Where a session sends its answer to one request.
pub type Reply = oneshot::Sender<Result<Response, ApiError>>;

/// A message to a session's task.
pub enum Command {
    Join(Box<Join>, Box<Socket>),
    Ask(Request, Reply),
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
    pub status: SharedStatus,
    commands: mpsc::Sender<Command>,
}

impl Handle {
    pub(super) fn new(status: SharedStatus) -> (Self, mpsc::Receiver<Command>) {
        let (commands, receiver) = mpsc::channel(MAX_COMMANDS);
        let instance = status.lock().info.instance.clone();
        (Self { instance, status, commands }, receiver)
    }

    pub fn info(&self) -> SessionInfo {
        self.status.info()
    }

    pub async fn join(&self, join: Join, socket: Socket) {
        // If the task is gone, dropping the socket tells the client.
        let _ = self.commands.send(Command::Join(join.into(), socket.into())).await;
    }

    /// Dropping the future abandons the request.
    pub async fn ask(&self, request: Request) -> Result<Response, ApiError> {
        self.queue(request).await.await
    }

    /// Returns the future of the response, once the request is ahead of any later one.
    pub async fn queue(&self, request: Request) -> BoxFuture<'static, Result<Response, ApiError>> {
        let (reply, response) = oneshot::channel();
        let _ = self.commands.send(Command::Ask(request, reply)).await;
        let gone = |_| Err(ErrorCode::SessionEnded.because("the session is gone"));
        response.map(move |response| response.unwrap_or_else(gone)).boxed()
    }

    /// Returns once the session is still, which it stays until `thaw`'s sender is dropped.
    pub async fn freeze(&self, thaw: oneshot::Receiver<()>) {
        let (reply, frozen) = oneshot::channel();
        let _ = self.commands.send(Command::Freeze(Freeze { reply, thaw })).await;
        let _ = frozen.await;
    }
}
