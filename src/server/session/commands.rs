//! What a session does for the HTTP routes.

use std::task::{Context, Poll};
use std::time::Instant;

use tokio::task::block_in_place;

use super::handle::{CaptureRequest, Command, Extent, MAX_COMMANDS, Reply, WaitRequest};
use super::{Life, Session};
use crate::protocol::{ApiError, Capture, ErrorCode, EventKind, Keep, Sent, Waited, bad_request};

impl Session {
    /// Returns false once no handle is left to send any.
    pub(super) fn take_commands(&mut self, cx: &mut Context<'_>) -> bool {
        // A replay or a capture takes a while, and a stream of them must not starve the shell. Before
        // any output they are quick, and those that waited for the start must miss none of it.
        let quota = if self.output.end() == 0 { MAX_COMMANDS } else { 1 };
        for _ in 0..quota {
            if self.handover.is_some() {
                return true;
            }
            match self.commands.poll_recv(cx) {
                Poll::Ready(Some(command)) => self.obey(command, Instant::now()),
                Poll::Ready(None) => return false,
                Poll::Pending => return true,
            }
        }
        self.again = true;
        true
    }

    fn obey(&mut self, command: Command, now: Instant) {
        let has_ended = matches!(self.life, Life::Ended(_));
        match command {
            Command::Join(joiner) => self.join(*joiner, now),
            Command::Send(bytes, reply) => {
                let sent = self.send(&bytes);
                self.reply(reply, sent);
            }
            Command::Capture(request, reply) => {
                let capture = block_in_place(|| self.capture(&request));
                self.reply(reply, capture);
            }
            Command::Wait(request, reply) => self.wait(request, reply),
            Command::Keep(keep, reply) => {
                let kept = self.check_running().map(|()| self.set_keep(keep));
                self.reply(reply, kept);
            }
            Command::AwaitStart(reply) | Command::End(_, reply) if has_ended => {
                self.reply(reply, Ok(()))
            }
            Command::AwaitStart(reply) => self.awaiting_start.push(reply),
            Command::End(close, reply) => {
                self.awaiting_end.retain(|waiting| !waiting.is_closed());
                self.awaiting_end.push(reply);
                self.end(close);
            }
            Command::Freeze(reply, thaw) => self.begin_handover(reply, thaw, now),
        }
    }

    /// Publishes first, so that an `ls` after the reply shows what the command did.
    fn reply<T>(&mut self, reply: Reply<T>, result: Result<T, ApiError>) {
        self.publish();
        let _ = reply.send(result);
    }

    fn check_running(&self) -> Result<(), ApiError> {
        let id = || self.status.lock().info.id.clone();
        match &self.life {
            Life::Running(_) => Ok(()),
            Life::Ending(_) => Err(ErrorCode::SessionEnded.because(format!("{} is ending", id()))),
            Life::Ended(close) => Err(close.refusal(&id())),
        }
    }

    pub(super) fn set_keep(&mut self, keep: Keep) {
        self.keep = keep;
        self.news.push(EventKind::Keep);
        self.restart_orphan_timer();
    }

    pub(super) fn restart_orphan_timer(&mut self) {
        self.orphan_at =
            self.keep.0.filter(|_| !self.is_watched()).map(|keep| Instant::now() + keep);
    }

    fn send(&mut self, bytes: &[u8]) -> Result<Sent, ApiError> {
        self.check_running()?;
        if self.input_is_full() {
            let why = "the shell is not reading, and as much input waits as the server's --max-input allows";
            return Err(ErrorCode::InputFull.because(why));
        }
        self.type_in(bytes);
        self.restart_orphan_timer();
        Ok(Sent { offset: self.output.end() })
    }

    /// False for a session that is known only from the close history.
    fn has_output(&self) -> bool {
        self.output.end() >= self.status.lock().info.bytes_out
    }

    fn check_offset(&self, offset: u64) -> Result<(), ApiError> {
        match self.output.end() {
            end if offset <= end || !self.has_output() => Ok(()),
            end => {
                Err(bad_request(format!("offset {offset} is past the end of the output, at {end}")))
            }
        }
    }

    fn capture(&mut self, request: &CaptureRequest) -> Result<Capture, ApiError> {
        if !self.has_output() {
            let ended =
                self.check_running().err().map(|error| error.text.message).unwrap_or_default();
            return Err(
                ErrorCode::OutputGone.because(format!("{ended}; its output is no longer kept"))
            );
        }
        if !request.peek {
            self.restart_orphan_timer();
        }
        let (text, truncated) = match request.extent {
            Extent::Screen => (self.output.screen_text(request.styled, false), false),
            Extent::History => (self.output.history_text(request.styled), false),
            Extent::Since(offset) => {
                self.check_offset(offset)?;
                (self.output.text_since(offset, request.styled).text, offset < self.output.start())
            }
        };
        Ok(Capture { text, offset: self.output.end(), truncated })
    }

    fn wait(&mut self, request: WaitRequest, reply: Reply<Waited>) {
        if let Err(error) =
            self.check_room().and_then(|()| self.check_offset(request.since.unwrap_or(0)))
        {
            return self.reply(reply, Err(error));
        }
        block_in_place(|| self.waits.add(request, reply, &mut self.output));
        if let Some(returning) = &mut self.returning {
            returning.arrived();
        }
        if let Life::Ended(close) = &self.life {
            self.waits.end(close);
        }
    }
}
