//! What goes into the core, and what comes out of it.

use std::collections::VecDeque;
use std::time::{Instant, SystemTime};

use bytes::Bytes;

use crate::protocol::{
    ApiError, ClientInfo, Close, EventKind, Exit, Labels, LinkReport, Pixels, ServerMessage,
    ShellOptions, Size, Target, TerminalRequest,
};
use crate::server::session::ClientIdentity;
use crate::server::session::job::JobResult;
use crate::server::session::request::{Request, Response};
use crate::server::transport::Foreground;

/// The time on both clocks. Timers use the first. Access expires by the second, which unlike the
/// first goes on while the machine sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub wall: SystemTime,
}

/// One connection to a session. Ids are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub u64);

/// One request that has yet to be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub u64);

/// An input to the core, from the driver.
pub enum CoreEvent<'a> {
    /// The transport is waiting for an answer, which for a password is hidden.
    Prompted {
        is_hidden: bool,
    },
    /// The transport has reached the box.
    Connected,
    /// The bridge of a durable session has reported the state of its link.
    Link(LinkReport),
    /// The shell was started in an earlier session of this instance, whose offsets were others.
    PickedUp,
    /// Output has been added to [`super::Core::ring_mut`].
    Printed,
    /// The answer to [`Effect::CheckForeground`].
    Foreground(Foreground),
    /// The answer to [`Effect::CheckJob`], which is `None` if that is unknown.
    Job {
        is_running: Option<bool>,
    },
    /// After output, while [`super::Core::has_work_reported`]: whether another process than the
    /// session's own has the terminal.
    JobHasTerminal(bool),
    /// The shell has taken this many bytes of [`super::Core::input`].
    Written(usize),
    /// The process has exited, and all that it printed has been read.
    Exited,
    /// The box has gone, though the process goes on.
    BoxGone(Close),
    /// The shell is gone, after `Exited` or [`Effect::HangUp`].
    Ended(Close),

    Joined(ClientId, Box<Join>),
    Received(ClientId, ClientFrame<'a>),
    /// The client's last frame has been written.
    Sent(ClientId),
    /// The client's socket was full, and the client has taken some of it since.
    Draining(ClientId),
    /// The connection broke.
    Lost(ClientId),
    /// The client's access has ended, for this reason.
    Expelled(ClientId, ApiError),

    Asked(RequestId, Request),
    /// Whoever asked has gone.
    Abandoned(RequestId),

    /// The job from [`super::Core::poll_job`] is over. With `None`, it panicked.
    Finished(Option<JobResult>),

    /// The server is about to restart. [`Effect::Frozen`] follows.
    Freeze,
    /// The session is to run: it is new, it was handed over, or the restart was given up.
    Thaw,
}

/// A client that has been let in.
pub struct Join {
    pub request: TerminalRequest,
    pub client_identity: ClientIdentity,
    /// When its access runs out, and the error that it then gets.
    pub expiry: Option<(SystemTime, ApiError)>,
    /// It came by a shared link.
    pub is_guest: bool,
    /// Its `hello` says that it started this shell.
    pub created: bool,
    /// How the last shell of this name ended.
    pub previous: Option<Close>,
    pub previous_screen: Option<String>,
    pub warning: Option<String>,
    pub setup: Option<Box<ShellOptions>>,
}

/// A WebSocket frame from a client.
pub enum ClientFrame<'a> {
    Input(&'a [u8]),
    Text(&'a str),
    /// A ping or a pong.
    Heartbeat,
    Close,
}

/// Something that the core asks the driver to do.
#[derive(Debug)]
pub enum Effect {
    Resize(Size, Pixels),
    /// Signal the size again, to a transport that may have missed it.
    RepeatSize,
    /// End the shell for this reason, unless it has exited already.
    HangUp(Close),
    /// Someone wants the shell, so its link is to be checked, or tried at once.
    WakeLink {
        is_person: bool,
    },
    /// Find out what has the terminal.
    CheckForeground,
    /// Find out whether a job is known to run.
    CheckJob,
    /// To the link's prompt.
    Answer(String),
    Reply(RequestId, Result<Response, ApiError>),
    /// The core has forgotten this client, and takes nothing more from it.
    Disconnect(ClientId, CloseCause),
    /// These two are to be stored and announced.
    Renamed(Target),
    Labelled(Labels),
    Announce(EventKind),
    /// It has attached or detached.
    AnnounceClient(EventKind, Box<ClientInfo>),
    /// Its status has come to call for someone, and nobody is watching.
    NeedsAttention,
    Resynced,
    /// The session has ended. It comes before the replies that say so.
    Closed,
    OutputExpired,
    /// Nothing changes from now until [`CoreEvent::Thaw`], so the next server can take over.
    Frozen,
}

/// The effects that the driver has yet to take, oldest first.
#[derive(Default)]
pub struct Effects(VecDeque<Effect>);

impl Effects {
    pub fn push(&mut self, effect: Effect) {
        self.0.push_back(effect);
    }

    pub fn reply(&mut self, id: RequestId, result: Result<Response, ApiError>) {
        self.push(Effect::Reply(id, result));
    }

    pub fn pop(&mut self) -> Option<Effect> {
        self.0.pop_front()
    }
}

/// Why a client's connection is closed, which decides its last message and close code.
#[derive(Debug)]
pub enum CloseCause {
    Exit(Exit),
    Error(ApiError),
    Restarting,
    /// The client closed first, or cannot be reached.
    Nothing,
}

/// One frame for a client.
#[derive(Debug)]
pub enum Transmit {
    Message(ServerMessage),
    Output(Bytes),
    Ping,
    /// The close for a restart. The client's input is read until it returns the close.
    Restarting,
}
