//! One client of a session: its socket, and its cursor into the session's output.

use std::task::Context;
use std::time::Instant;

use tokio::task::block_in_place;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::rules::{Debts, Flow};
use super::socket::Socket;
use crate::protocol::{Close, ErrorCode, Instance, ServerMessage, Size, TerminalRequest};
use crate::server::replay::{Output, Replay};

/// A client that has been let in, and has yet to be sent anything.
pub struct Joiner {
    pub socket: Socket,
    pub request: TerminalRequest,
    /// When the shared link that it came by runs out.
    pub expires_at: Option<Instant>,
    /// Its `hello` says that it started this shell.
    pub created: bool,
    pub previous: Option<Close>,
}

/// What a client is told once it has had all the output.
#[derive(Clone, Copy)]
pub enum Farewell<'a> {
    Ended(&'a Close),
    Restarting,
}

pub struct Viewer {
    pub id: u64,
    pub socket: Socket,
    pub flow: Flow,
    pub debts: Debts,
    pub read_only: bool,
    pub tty: bool,
    /// Its own terminal's size.
    pub size: Option<Size>,
    /// The session that it runs in, if it is an `attach` on this machine.
    pub inside: Option<Instance>,
    heartbeat: bool,
    expires_at: Option<Instant>,
    told_size: Size,
}

impl Viewer {
    /// Queues `replay` behind the `hello` that is already queued.
    pub fn new(id: u64, joiner: Joiner, replay: Replay, output: &Output, now: Instant) -> Self {
        let Joiner { mut socket, request, expires_at, .. } = joiner;
        let flow = Flow::new(request.ack, replay.offset, replay.bytes.len(), now);
        let mut debts = Debts::default();
        replay.completed.into_iter().for_each(|query| debts.incur((query, 0), false, now));
        socket.send_bytes(replay.bytes);
        Self {
            id,
            socket,
            flow,
            debts,
            read_only: request.read_only,
            tty: request.tty,
            size: request.size,
            inside: request.caller.instance,
            heartbeat: request.heartbeat,
            expires_at,
            told_size: output.size(),
        }
    }

    pub fn can_lead(&self) -> bool {
        self.tty && !self.read_only
    }

    pub fn is_responsive(&self) -> bool {
        !self.flow.is_stalled() && !self.socket.is_closing()
    }

    /// True while the shell must wait for this client.
    pub fn holds_back(&self, output: &Output) -> bool {
        let missed_some = self.flow.sent() < output.start();
        !self.read_only && self.is_responsive() && !missed_some && self.flow.sent() < output.end()
    }

    /// Sends all that the client may have now, and returns how many resyncs that took.
    /// `unheard` says that we aren't reading from it, so its acks cannot arrive.
    pub fn pump(
        &mut self,
        cx: &mut Context<'_>,
        output: &mut Output,
        farewell: Option<Farewell<'_>>,
        unheard: bool,
        now: Instant,
    ) -> u64 {
        let ignore_window = unheard || farewell.is_some();
        let (mut progressed, mut resyncs) = (false, 0);
        if self.expires_at.take_if(|at| now >= *at).is_some() {
            self.socket.fail(ErrorCode::Unauthorized.because("this shared link has expired"));
        }
        while self.socket.poll_flush(cx, &mut progressed).is_ready() {
            if self.socket.is_closing() || self.socket.is_gone() {
                break;
            } else if self.told_size != output.size() {
                self.told_size = output.size();
                self.socket.send(&ServerMessage::Resize(output.size()));
            } else if self.flow.sent() < output.start() {
                if !ignore_window && !self.flow.has_drained() {
                    break;
                }
                self.resync(output, now);
                resyncs += 1;
            } else if let Some(frame) = self.flow.next_frame(output.end(), ignore_window) {
                self.socket.send_bytes(output.bytes(frame));
                self.flow.progress();
            } else {
                match farewell {
                    Some(Farewell::Ended(close)) => {
                        self.socket.send(&ServerMessage::Exit(close.into()));
                        self.socket.close(CloseCode::Normal);
                    }
                    Some(Farewell::Restarting) => self.socket.close(CloseCode::Restart),
                    None => break,
                }
            }
        }
        let about_to_stall = self.flow.stalls_at().is_some_and(|at| now >= at);
        if progressed || (about_to_stall && self.socket.is_draining()) {
            self.flow.progress();
            self.socket.vouch(now);
        }
        self.flow.set_pending(self.flow.sent() < output.end() || !self.socket.is_idle(), now);
        resyncs
    }

    fn resync(&mut self, output: &mut Output, now: Instant) {
        let size = self.size.unwrap_or(output.size());
        let replay = block_in_place(|| output.screen_replay(size));
        self.debts.forget_after(self.flow.sent());
        self.flow = Flow::new(self.flow.acks(), replay.offset, replay.bytes.len(), now);
        self.socket.send(&ServerMessage::Resync);
        self.socket.send_bytes(replay.bytes);
        self.socket.send(&ServerMessage::Ready { offset: replay.offset });
    }

    pub fn keep_time(&mut self, now: Instant) {
        self.socket.keep_time(now, self.heartbeat);
    }

    pub fn deadline(&self) -> Instant {
        let others = [self.flow.stalls_at(), self.debts.deadline(), self.expires_at];
        others.into_iter().flatten().fold(self.socket.deadline(), Instant::min)
    }
}
