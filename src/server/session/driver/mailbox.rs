//! The commands that come to a session, and the replies that it owes.

use std::collections::BTreeMap;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};

use crate::protocol::ApiError;
use crate::server::session::core::RequestId;
use crate::server::session::request::Response;
use crate::server::session::{Freeze, ReplySender, SessionCommand};

/// The receiving end of a session's handle.
pub struct Mailbox {
    commands: mpsc::Receiver<SessionCommand>,
    replies: BTreeMap<RequestId, ReplySender>,
    requests_ever: u64,
    frozen: Option<oneshot::Sender<()>>,
    thaw: Option<oneshot::Receiver<()>>,
}

impl Mailbox {
    pub fn new(commands: mpsc::Receiver<SessionCommand>) -> Self {
        Self { commands, replies: BTreeMap::new(), requests_ever: 0, frozen: None, thaw: None }
    }

    pub fn next_command(&mut self, cx: &mut Context<'_>) -> Option<SessionCommand> {
        if let Poll::Ready(command) = self.commands.poll_recv(cx) { command } else { None }
    }

    /// True once nothing is owed, and no handle is left to ask for more.
    pub fn is_finished(&self) -> bool {
        self.commands.is_closed() && self.commands.is_empty() && self.replies.is_empty()
    }

    pub fn owe(&mut self, reply: ReplySender) -> RequestId {
        self.requests_ever += 1;
        self.replies.insert(RequestId(self.requests_ever), reply);
        RequestId(self.requests_ever)
    }

    pub fn reply(&mut self, id: RequestId, result: Result<Response, ApiError>) {
        if let Some(reply) = self.replies.remove(&id) {
            let _ = reply.send(result);
        }
    }

    pub fn fail_all(&mut self, error: ApiError) {
        for reply in std::mem::take(&mut self.replies).into_values() {
            let _ = reply.send(Err(error.clone()));
        }
    }

    /// True from when a restart begins until it is given up.
    pub fn is_freezing(&self) -> bool {
        self.thaw.is_some()
    }

    pub fn take_abandoned(&mut self, cx: &mut Context<'_>) -> Vec<RequestId> {
        let abandoned = self.replies.extract_if(.., |_, reply| reply.poll_closed(cx).is_ready());
        abandoned.map(|(id, _)| id).collect()
    }

    pub fn begin_freeze(&mut self, Freeze { reply, thaw }: Freeze) {
        (self.frozen, self.thaw) = (Some(reply), Some(thaw));
    }

    pub fn finish_freeze(&mut self) {
        if let Some(reply) = self.frozen.take() {
            let _ = reply.send(());
        }
    }

    /// True once, if the restart has been given up.
    pub fn take_thaw(&mut self, cx: &mut Context<'_>) -> bool {
        let is_thawed = |thaw: &mut oneshot::Receiver<()>| {
            // Unconstrained, or a busy task could see a later command before this.
            tokio::task::coop::unconstrained(thaw).poll_unpin(cx).is_ready()
        };
        self.thaw.take_if(is_thawed).is_some()
    }
}
