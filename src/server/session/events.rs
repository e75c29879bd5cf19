//! What a session tells the rest of the server, of which it knows nothing else.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::status::SharedStatus;
use crate::os::memory::Memory;
use crate::protocol::{ClientInfo, EventKind};
use crate::server::output::Output;
use crate::server::transport::Transport;

/// A change in one session.
#[derive(Clone, Copy)]
pub enum SessionEvent<'a> {
    /// With no transport, the shell could not be started, and `Closed` follows.
    Started(Option<&'a Transport>),
    /// The transport has learnt which process in the box is the shell.
    Located(&'a Transport),
    Changed(EventKind),
    /// It has attached or detached.
    Client(EventKind, &'a ClientInfo),
    Traffic {
        typed: u64,
        printed: u64,
    },
    /// The output or the size of a session that is recorded has changed, or the session has been
    /// taken up. `memory` is where the output is.
    Recordable {
        output: &'a Output,
        memory: &'a Arc<Memory>,
    },
    /// A client fell too far behind.
    Resynced,
    Closed,
    /// The session has been over for so long that its output need not be kept.
    OutputExpired,
}

/// Whatever receives a session's events.
pub trait Observer: Send + Sync {
    /// Called in the session's turn, mostly on the thread that all share, so it must not wait. `status` is up to date.
    fn notify(self: Arc<Self>, event: SessionEvent<'_>, status: &SharedStatus);

    /// Ready once the events so far are written down, or that is taking too long.
    fn recorded(&self) -> BoxFuture<'_, ()>;
}
