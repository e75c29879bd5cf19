//! How the core takes on a client or a request, or refuses it.

use std::time::Instant;

use super::Core;
use super::clients::Joining;
use super::event::{ClientId, Effect, Goodbye, Join, Now, RequestId};
use super::restart::Restart;
use super::work::Task;
use crate::protocol::{
    ApiError, ErrorCode, EventKind, Hello, Instance, Offset, PROTOCOL_VERSION, Sent, SessionChange,
    SessionInfo, bad_request, restarting,
};
use crate::server::session::request::{
    CaptureRequest, Extent, Request, Response, RunRequest, SendRequest,
};

/// Terminals, waits and runs on one session. Each adds to the cost of every batch of its output.
const MAX_CLIENTS: usize = 256;
/// Captures of one session that may wait for their turn.
const MAX_CAPTURES: usize = 256;

/// What never changes about a session.
pub struct Identity {
    id: String,
    instance: Instance,
    is_durable: bool,
    is_recorded: bool,
    /// How much it had printed when this server took it on. For one that is known only from the
    /// close history, that is more than there is.
    printed: Offset,
}

impl Identity {
    pub fn new(info: &SessionInfo) -> Self {
        Self {
            id: info.id.clone(),
            instance: info.instance.clone(),
            is_durable: info.link.is_some(),
            is_recorded: info.recorded,
            printed: Offset(info.bytes_out),
        }
    }
}

impl Core {
    pub(super) fn join(&mut self, id: ClientId, mut join: Join, now: Instant) {
        let replaced = self
            .check_open()
            .and_then(|()| self.clients.check_welcome(&join))
            .and_then(|()| self.clients.replace(id, &join.request, &mut self.shared, now));
        if let Err(error) = replaced.and_then(|()| self.check_room()) {
            return self.shared.emit(Effect::Disconnect(id, Goodbye::Error(error)));
        }
        self.note_output_seen(now);
        let request = &join.request;
        if self.orphan.rule.with(request.shell.change()) != self.orphan.rule {
            self.set_keep(request.shell.change());
        }
        let state = match self.restart {
            _ if self.life.close().is_some() => Joining::Ended,
            Restart::Returning(_) => Joining::AfterRestart,
            _ => Joining::Usual,
        };
        if request.resume.is_some() && !request.read_only {
            self.restart.note_arrival();
        }
        if self.identity.is_durable {
            // A client that only reconnects is not someone coming back.
            let is_person = request.tty && !request.read_only && request.resume.is_none();
            self.shared.emit(Effect::WakeLink { is_person });
            if let Some(outage) = self.shared.outage.as_mut().filter(|_| is_person) {
                outage.note_newcomer();
            }
        }
        // The count of its input is filled in next; the size, `resumed` and `offset` once its replay is built.
        let forgotten = if self.has_output() { Offset(0) } else { self.identity.printed };
        let size = self.shared.output.size();
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            id: self.identity.id.clone(),
            instance: self.identity.instance.clone(),
            cols: size.cols,
            rows: size.rows,
            created: join.created,
            resumed: false,
            offset: (!request.tty && !request.whole).then_some(forgotten),
            previous: join.previous.take(),
            read_only: request.read_only,
            orphan_timeout_secs: self.orphan.rule.keep.0.map(|keep| keep.as_secs()),
            input: None,
            durable: self.identity.is_durable,
            recorded: self.identity.is_recorded,
            pings: request.heartbeat,
            fits: request.fit.is_some() && request.tty,
            warning: join.warning.take(),
            setup: join.setup.take(),
            previous_screen: join.previous_screen.take(),
        };
        self.clients.join(id, join, hello, state, &mut self.shared, now);
    }

    pub(super) fn ask(&mut self, id: RequestId, request: Request, now: Now) {
        if let Some(result) = self.begin(id, request, now).transpose() {
            self.shared.reply(id, result);
        }
    }

    pub(super) fn abandon(&mut self, id: RequestId, now: Instant) {
        self.runs.forget(id, now);
        self.shared.work.cancel(|task| task.is_for(id));
        self.waits.forget(id);
        self.life.forget(id);
    }

    /// `None` if the response comes later.
    fn begin(
        &mut self,
        id: RequestId,
        request: Request,
        now: Now,
    ) -> Result<Option<Response>, ApiError> {
        self.check_open()?;
        match request {
            Request::Send(request) => return self.send(&request).map(Some),
            Request::Keep(change) => {
                self.life.check_running(&self.identity.id)?;
                self.set_keep(change);
                return Ok(Some(Response::Done));
            }
            Request::Capture(request) => self.capture(id, request, now.instant)?,
            Request::Wait(request) => {
                self.check_room()?;
                self.check_offset(request.since.unwrap_or_default())?;
                self.waits.add(id, request, &self.shared.output, now.instant);
                self.restart.note_arrival();
            }
            Request::Run(request) => self.run(id, *request, now)?,
            Request::ReadRun(run, told) => self.runs.read(id, run, told),
            Request::SteerRun(run, steering) => {
                self.runs.steer(&run, steering, &mut self.shared, now)?;
                return Ok(Some(Response::Done));
            }
            Request::ListClients => return Ok(Some(Response::Clients(self.clients.list()))),
            Request::Detach { client, by } => {
                let sent = self.clients.send_away(
                    client.as_deref(),
                    &by,
                    &mut self.shared,
                    now.instant,
                )?;
                return Ok(Some(Response::Clients(sent)));
            }
            Request::AwaitStart => self.life.await_start(id),
            Request::End(close) => {
                self.life.await_end(id);
                self.life.begin_ending(Some(close), &mut self.shared);
            }
        }
        Ok(None)
    }

    fn run(&mut self, id: RequestId, request: RunRequest, now: Now) -> Result<(), ApiError> {
        if request.script.is_some() && !self.runs.knows(&request.id) {
            // One that is only ending lets it in, to be told why.
            self.life.close().map_or(Ok(()), |close| Err(close.refusal(&self.identity.id)))?;
            self.check_room()?;
        }
        if self.identity.is_durable {
            self.shared.emit(Effect::WakeLink { is_person: false });
        }
        self.runs.attend(id, request, &mut self.shared, now)
    }

    fn send(&mut self, request: &SendRequest) -> Result<Response, ApiError> {
        self.life.check_running(&self.identity.id)?;
        if let Some(offset) = request.if_offset {
            self.check_offset(offset)?;
            if offset < self.shared.output.end() || request.has_unread {
                let why = format!(
                    "{} has printed more since offset {offset}, so nothing was typed",
                    self.identity.id
                );
                return Err(ErrorCode::OffsetPassed.because(why));
            }
        }
        if self.shared.has_outage() {
            self.shared.emit(Effect::WakeLink { is_person: false });
            let why = self.shared.link.as_ref().map(|link| link.explain()).unwrap_or_default();
            let why =
                format!("the link of {} is down, so nothing was typed: {why}", self.identity.id);
            return Err(ErrorCode::LinkDown.because(why));
        }
        if self.shared.input.is_full() {
            let why = "the shell is not reading, and as much input waits as the server's --max-input allows";
            return Err(ErrorCode::InputFull.because(why));
        }
        if self.shared.input.is_reserved {
            return Err(ErrorCode::InputFull.because("a run is giving the shell its script"));
        }
        self.shared.type_in(&request.encode(self.shared.output.modes()));
        self.reset_orphan_timer();
        Ok(Response::Sent(Sent { offset: self.shared.output.end() }))
    }

    fn capture(
        &mut self,
        id: RequestId,
        request: CaptureRequest,
        now: Instant,
    ) -> Result<(), ApiError> {
        if let (false, Some(close)) = (self.has_output(), self.life.close()) {
            let why = format!("{}; its output is no longer kept", close.refusal(&self.identity.id));
            return Err(ErrorCode::OutputGone.because(why));
        }
        if let Extent::Since(offset) = request.extent {
            self.check_offset(offset)?;
        }
        let captures = self.shared.work.tasks().filter(|task| matches!(task, Task::Capture(..)));
        if captures.count() >= MAX_CAPTURES {
            let why =
                format!("{MAX_CAPTURES} captures of this session are waiting, the most that can");
            return Err(ErrorCode::LimitReached.because(why));
        }
        if !request.peek {
            self.note_output_seen(now);
            self.reset_orphan_timer();
        }
        self.shared.work.push(Task::Capture(id, request));
        Ok(())
    }

    fn set_keep(&mut self, change: SessionChange) {
        self.orphan.rule = self.orphan.rule.with(change);
        self.shared.announce(EventKind::Keep);
        self.reset_orphan_timer();
    }

    /// If nobody attends to the session, it is started afresh when this event has been handled.
    fn reset_orphan_timer(&mut self) {
        self.orphan.reset(&mut self.timers);
    }

    pub(super) fn has_output(&self) -> bool {
        self.shared.output.end() >= self.identity.printed
    }

    fn check_open(&self) -> Result<(), ApiError> {
        if self.restart.is_under_way() { Err(restarting()) } else { Ok(()) }
    }

    fn check_room(&self) -> Result<(), ApiError> {
        if self.clients.len() + self.waits.len() + self.runs.attended() < MAX_CLIENTS {
            return Ok(());
        }
        let why = format!("this session has {MAX_CLIENTS} clients, the most that one can");
        Err(ErrorCode::LimitReached.because(why))
    }

    fn check_offset(&self, offset: Offset) -> Result<(), ApiError> {
        match self.shared.output.end() {
            end if offset <= end || !self.has_output() => Ok(()),
            end => {
                Err(bad_request(format!("offset {offset} is past the end of the output, at {end}")))
            }
        }
    }
}
