//! The rules of one session. It does no I/O and reads no clock, so it is tested on virtual time.
//!
//! A driver goes round this loop. It sleeps until [`Core::deadline`] once the first two steps, coming
//! after the third, have brought nothing in or out.
//!
//! 1. Give it events with [`Core::handle`]. Read the shell only as far as [`Core::output_room`]
//!    allows, and a client only while [`Core::reads_from`] it.
//! 2. Take what it has: [`Core::input`] for the shell, [`Core::poll_transmit`] for each socket that
//!    has written its last frame, and [`Core::poll_job`].
//! 3. Call [`Core::update`], which acts on the time and on all that has changed.
//!
//! After each `handle` and `update`, take all that [`Core::poll_effect`] has. Call [`Core::save`]
//! before anything that it gave goes out.
//!
//! The files beside this one are its parts, each with its own state. [`Core`] passes things between them.

mod clients;
mod event;
mod identity;
mod input;
mod input_log;
mod io;
mod job_queue;
mod lifecycle;
mod orphan;
mod outage;
mod restart_phase;
mod runs;
mod saved_state;
mod status;
#[cfg(test)]
mod tests;
mod timers;
mod waits;

use std::time::{Duration, Instant};

use clients::{Clients, JoinStage};
use event::Effects;
pub use event::{
    ClientFrame, ClientId, CloseCause, CoreEvent, Effect, Join, Now, RequestId, Transmit,
};
use identity::SessionIdentity;
use input::{InputQueue, TypedLine};
pub use input_log::SavedInput;
use input_log::{InputContext, InputLog, OpenQueries};
use io::SessionIo;
use job_queue::{JobQueue, QueuedJob};
use lifecycle::Lifecycle;
pub use lifecycle::{Stage, StartSign};
use orphan::OrphanTimers;
pub use orphan::TimeLeft;
use outage::HeldKeys;
use restart_phase::Restart;
use runs::Runs;
pub use saved_state::SavedState;
use status::StatusTracker;
use timers::{Timer, Timers};
use waits::Waits;

use super::job::{Job, JobKind, JobResult};
use super::request::{CaptureExtent, CaptureRequest, Request, Response, RunRequest, SendRequest};
use super::summary::Summary;
use crate::config::Limits;
use crate::keeper::{KEEP_OUTPUT_FOR, KEEP_UNSEEN_FOR};
use crate::os::memory::Ring;
use crate::protocol::{
    ApiError, Close, ErrorCode, EventKind, Hello, KeepRule, KeptOutput, Offset, PROTOCOL_VERSION,
    Pixels, Reason, Sent, SessionChange, SessionInfo, Size, Timestamp, bad_request, change_labels,
    internal_error, restarting,
};
use crate::server::output::{Output, guess_answer};
use crate::term::{CTRL_C, SIZE_REPORT};

/// Terminals, waits and runs on one session. Each adds to the cost of every batch of its output.
const MAX_CLIENTS: usize = 256;
/// Captures of one session that may wait for their turn.
const MAX_CAPTURES: usize = 256;

/// A program must learn of its new size before it gets the key that brought that about, or it draws the
/// key for the old one. It shows that it has by printing, and otherwise gets this long.
const HOLD_KEYS_FOR: Duration = Duration::from_millis(40);

/// A screen model that was built for a query or a capture is dropped after this long.
const KEEP_SCREEN_FOR: Duration = Duration::from_secs(3);

/// The state machine of one session.
pub struct Core {
    identity: SessionIdentity,
    orphan: OrphanTimers,
    /// As the shell was last told.
    pixels: Pixels,
    lifecycle: Lifecycle,
    restart: Restart,
    clients: Clients,
    waits: Waits,
    runs: Runs,
    timers: Timers,
    io: SessionIo,
    log: InputLog,
}

impl Core {
    /// It is frozen until [`CoreEvent::Thaw`].
    pub fn new(
        info: &SessionInfo,
        stage: Stage,
        saved: SavedState,
        limits: &Limits,
        now: Instant,
    ) -> Self {
        let SavedState { memory, output, input, keep, time_left, expected_back } = saved;
        let SavedInput { start, queued, typed, counts, queries, typing, runs, outage, in_doubt } =
            input;
        let mut timers = Timers::default();
        let lifecycle = Lifecycle::new(stage, &mut timers, now);
        let mut input = InputQueue::new(start, queued, limits.input, typed);
        let orphan = OrphanTimers::new(KeepRule { keep, ..info.keep_rule() });
        if lifecycle.has_shell() {
            orphan.resume(time_left, &mut timers, now);
        } else {
            input.close();
        }
        if lifecycle.close().is_some() {
            timers.set(Timer::ForgetOutput, now + time_left.longest.unwrap_or(KEEP_OUTPUT_FOR));
        }
        let mut io = SessionIo {
            status: StatusTracker::new(memory.clone(), &output),
            output,
            input,
            typing: typing.unwrap_or(TypedLine::unknown(typed)),
            jobs: JobQueue::default(),
            is_connecting: lifecycle.is_connecting(),
            has_clients: false,
            link: None,
            outage: info.link.map(|_| HeldKeys::new(outage).into()),
            effects: Effects::default(),
        };
        let mut runs = Runs::new(runs, in_doubt > 0, &mut io, now);
        if lifecycle.has_shell() {
            io.jobs.answer(runs.hold_queries(queries.all(&io.output)));
        }
        Self {
            identity: SessionIdentity::new(info),
            orphan,
            pixels: Pixels::default(),
            lifecycle,
            restart: Restart::Frozen(expected_back),
            clients: Clients::new(limits.size, counts),
            waits: Waits::default(),
            timers,
            runs,
            io,
            log: InputLog::new(&memory),
        }
    }

    pub fn handle(&mut self, event: CoreEvent<'_>, now: Now) {
        let Self { lifecycle, clients, io, .. } = self;
        match event {
            CoreEvent::Prompted { is_hidden } if lifecycle.is_starting() => {
                // What was typed ahead is no password. ssh drops only what it has been given.
                if is_hidden {
                    io.input.discard();
                }
                lifecycle.note_prompt();
            }
            CoreEvent::Prompted { .. } => {}
            CoreEvent::Connected => lifecycle.note_connected(),
            CoreEvent::Link(report) => io.note_link(report, now.wall),
            CoreEvent::PickedUp => clients.distrust_offsets(),
            CoreEvent::Printed => self.take_output(now.instant),
            CoreEvent::Foreground(foreground) => self.runs.note_foreground(foreground),
            CoreEvent::Job { is_running } => {
                let is_link_down = io.is_link_down();
                let close =
                    self.orphan.note_job(is_running, &mut self.timers, is_link_down, now.instant);
                if close.is_some() && self.restart == Restart::None {
                    self.begin_ending(close);
                }
            }
            CoreEvent::JobHasTerminal(is_job) => io.status.note_foreground(is_job),
            CoreEvent::Written(len) => io.input.consume(len),
            CoreEvent::Exited => self.begin_ending(None),
            CoreEvent::BoxGone(close) => self.begin_ending(Some(close)),
            CoreEvent::Ended(close) => self.end(close, now),
            CoreEvent::Joined(id, join) => self.join(id, *join, now.instant),
            CoreEvent::Received(id, incoming) => clients.receive(id, incoming, io, now),
            CoreEvent::Sent(id) => clients.note_sent(id),
            CoreEvent::Draining(id) => clients.note_draining(id, now.instant),
            CoreEvent::Lost(id) => clients.lose(id, io, now.instant),
            CoreEvent::Expelled(id, why) => {
                clients.remove(id, CloseCause::Error(why), io, now.instant)
            }
            CoreEvent::Asked(id, request) => self.ask(id, request, now),
            CoreEvent::Abandoned(id) => self.abandon(id, now.instant),
            CoreEvent::Finished(done) => self.finish_job(done, now.instant),
            CoreEvent::Freeze => self.begin_restart(now.instant),
            CoreEvent::Thaw => self.restart.thaw(&mut self.timers, now.instant),
        }
        // Ctrl-C must be able to stop a connection that hangs.
        if self.lifecycle.is_starting() && self.io.input.queued().back() == Some(&CTRL_C) {
            self.lifecycle.finish_starting();
        }
        self.settle(now);
    }

    pub fn update(&mut self, now: Now) {
        if self.is_frozen() {
            return;
        }
        self.update_runs(now);
        let is_being_read =
            self.waits.len() > 0 && self.output_room() > 0 && !self.io.is_link_down();
        let Self { lifecycle, restart, clients, waits, timers, io, .. } = self;
        clients.update(io, lifecycle.close(), now);
        let (both_clocks, now) = (now, now.instant);
        lifecycle.update(timers, &mut io.effects, now);
        waits.report_status(&self.identity, io.status.current(), &mut io.effects);
        waits.update(
            io.output.end(),
            &mut io.jobs,
            &mut io.effects,
            lifecycle.close(),
            is_being_read,
            now,
        );
        restart.update(timers, now);
        timers.fire(Timer::HoldKeys, now);
        if timers.fire(Timer::ForgetScreen, now) {
            io.jobs.ensure(QueuedJob::ForgetScreen);
        }
        if timers.fire(Timer::ForgetOutput, now) {
            io.effects.push(Effect::OutputExpired);
        }
        if io.output.needs_room() && lifecycle.has_shell() && !restart.is_under_way() {
            io.jobs.ensure(QueuedJob::Evict);
        }
        self.settle(both_clocks);
        self.end_if_orphaned(now);
        self.freeze_if_ready(now);
    }

    pub fn deadline(&self, now: Now) -> Option<Instant> {
        let excused = if self.restart == Restart::None { &[][..] } else { &Timer::WHILE_ALONE };
        let waits = self.waits.deadline(self.io.output.end());
        let deadlines = [
            self.timers.next(excused),
            self.clients.deadline(now),
            waits,
            self.runs.deadline(&self.io, now),
        ];
        deadlines.into_iter().flatten().min().filter(|_| !self.is_frozen())
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.io.effects.pop()
    }

    /// After a frame, call it again only once [`CoreEvent::Sent`] has been given.
    pub fn poll_transmit(&mut self, id: ClientId, now: Now) -> Option<Transmit> {
        self.clients.poll_transmit(id, &self.io, self.lifecycle.close().is_some(), now)
    }

    pub fn reads_from(&self, id: ClientId) -> bool {
        self.clients.is_being_read(id, &self.io)
    }

    /// What to write to the shell next.
    pub fn input(&self) -> &[u8] {
        let may_write = *self.lifecycle.stage() == Stage::Running
            && !self.is_frozen()
            && self.timers.get(Timer::HoldKeys).is_none();
        if may_write { self.io.input.queued().as_slices().0 } else { &[] }
    }

    pub fn output(&self) -> &Output {
        &self.io.output
    }

    /// How much has been printed, and how much typed.
    pub fn traffic(&self) -> (Offset, u64) {
        self.io.traffic()
    }

    pub fn stage(&self) -> &Stage {
        self.lifecycle.stage()
    }

    /// True while a program is said to be working or blocked.
    pub fn has_work_reported(&self) -> bool {
        self.io.status.is_under_way()
    }

    pub fn is_connecting(&self) -> bool {
        self.lifecycle.is_connecting()
    }

    pub fn is_restarting(&self) -> bool {
        self.restart.is_under_way()
    }

    pub fn is_frozen(&self) -> bool {
        matches!(self.restart, Restart::Frozen(_))
    }

    /// Brings what `ls` shows up to date. That of a session that has ended stays as it was.
    pub fn describe(&self, summary: &mut Summary, now: Now) {
        summary.info.kept_output = self.kept_output(now.instant);
        if summary.info.status.as_deref() != self.io.status.current() {
            summary.info.status = self.io.status.current().cloned().map(Box::new);
        }
        if summary.info.close.is_some() {
            return;
        }
        summary.set_traffic(&self.io.output, self.io.input.typed(), Timestamp(now.wall));
        summary.hints.follow(&self.io.output);
        summary.hints.run = self.runs.under_way();
        summary.is_ending = !self.lifecycle.has_shell();
        summary.info.set_keep_rule(self.orphan.rule);
        (summary.orphan_at, summary.idle_at) =
            (self.timers.get(Timer::Orphan), self.timers.get(Timer::Idle));
        self.io.link.iter().for_each(|link| summary.set_link(link));
        match self.lifecycle.close() {
            Some(close) => summary.close(close.clone()),
            None => summary.set_clients(self.clients.len(), self.clients.shown_in()),
        }
    }

    fn update_runs(&mut self, now: Now) {
        let has_queries =
            self.clients.awaited_queries().chain(self.io.jobs.queries()).next().is_some();
        let may_type = !has_queries && !self.restart.is_under_way();
        let is_paused = (self.runs.has_turn() && self.output_room() == 0) || self.io.is_link_down();
        self.io.has_clients = self.clients.len() > 0;
        self.runs.update(&mut self.io, self.lifecycle.stage(), may_type, !is_paused, now);
    }

    fn is_attended(&self) -> bool {
        self.clients.len() + self.waits.len() + self.runs.attended() > 0
            || self.lifecycle.is_start_awaited()
    }

    /// What must follow any change at once, before the shell or a client can see it.
    fn settle(&mut self, Now { instant: now, wall }: Now) {
        let SessionIo { status, output, effects, .. } = &mut self.io;
        status.follow(output, self.runs.has_turn(), wall);
        status.settle(|| self.clients.is_watched(), effects);
        self.io.is_connecting = self.lifecycle.is_connecting();
        self.take_leaders_size(now);
        self.orphan.follow(
            self.lifecycle.has_shell() && !self.is_attended(),
            &mut self.timers,
            now,
        );
    }

    /// Not during a restart: that disconnected its clients, so their absence must not end it.
    fn end_if_orphaned(&mut self, now: Instant) {
        if self.restart == Restart::None
            && let Some(close) = self.orphan.update(&mut self.timers, &mut self.io.effects, now)
        {
            self.begin_ending(Some(close));
        }
    }

    /// The first reason wins. With none, the shell has exited by itself.
    fn begin_ending(&mut self, reason: Option<Close>) {
        if self.lifecycle.has_shell() {
            self.lifecycle.begin_ending();
            self.io.input.close();
            reason.into_iter().for_each(|close| self.io.effects.push(Effect::HangUp(close)));
        }
    }

    fn end(&mut self, close: Close, now: Now) {
        let close = Close { at: Timestamp(now.wall), unattended: !self.is_attended(), ..close };
        self.keep_output_after(&close, now.instant);
        let began = self.identity.command_began.filter(|_| close.reason == Reason::Exited);
        self.io.status.follow(&mut self.io.output, false, now.wall);
        self.io.status.end(began.map(|began| (began.0, close.code)), now.wall);
        self.lifecycle.end(close);
        self.io.input.close();
        self.io.effects.push(Effect::Closed);
        self.io.jobs.cancel(|task| task.is_answer() || *task == QueuedJob::Evict);
    }

    fn join(&mut self, id: ClientId, mut join: Join, now: Instant) {
        let replaced = self
            .check_open()
            .and_then(|()| self.clients.check_not_detached(&join))
            .and_then(|()| self.clients.replace(id, &join.request, &mut self.io, now));
        if let Err(error) = replaced.and_then(|()| self.check_room()) {
            return self.io.effects.push(Effect::Disconnect(id, CloseCause::Error(error)));
        }
        self.note_output_seen(now);
        let request = &join.request;
        if request.lossless || !request.tty {
            self.ring_mut().keep_zeroes();
        }
        if self.orphan.rule.with(request.shell.change()) != self.orphan.rule {
            self.set_keep(request.shell.change());
        }
        let state = match self.restart {
            _ if self.lifecycle.close().is_some() => JoinStage::Ended,
            Restart::Returning(_) => JoinStage::AfterRestart,
            _ => JoinStage::Usual,
        };
        if request.resume.is_some() && !request.read_only {
            self.restart.note_arrival();
        }
        if self.identity.is_durable {
            // A client that only reconnects is not someone coming back.
            let is_person = request.tty && !request.read_only && request.resume.is_none();
            self.io.effects.push(Effect::WakeLink { is_person });
            if let Some(outage) = self.io.outage.as_mut().filter(|_| is_person) {
                outage.note_newcomer();
            }
        }
        // The count of its input is filled in next; the size, `resumed` and `offset` once its replay is built.
        let forgotten = if self.has_output() { Offset(0) } else { self.identity.printed };
        let size = self.io.output.size();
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
            windows: self.identity.is_windows,
            pings: request.heartbeat,
            fits: request.fit.is_some() && request.tty,
            warning: join.warning.take(),
            setup: join.setup.take(),
            previous_screen: join.previous_screen.take(),
        };
        self.clients.join(id, join, hello, state, &mut self.io, now);
    }

    fn ask(&mut self, id: RequestId, request: Request, now: Now) {
        if let Some(result) = self.begin(id, request, now).transpose() {
            self.io.effects.reply(id, result);
        }
    }

    fn abandon(&mut self, id: RequestId, now: Instant) {
        self.runs.forget(id, now);
        self.io.jobs.cancel(|task| task.is_for(id));
        self.waits.forget(id);
        self.lifecycle.forget(id);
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
                self.lifecycle.check_running(&self.identity.id)?;
                self.set_keep(change);
                return Ok(Some(Response::Done));
            }
            Request::Rename(target) => {
                self.lifecycle.check_running(&self.identity.id)?;
                self.identity.id = target.to_string();
                self.io.effects.push(Effect::Renamed(target));
                return Ok(Some(Response::Done));
            }
            Request::Label(changes) => {
                self.lifecycle.check_running(&self.identity.id)?;
                self.identity.labels = change_labels(&self.identity.labels, changes)?;
                self.io.effects.push(Effect::Labelled(self.identity.labels.clone()));
                return Ok(Some(Response::Done));
            }
            Request::Capture(request) => self.capture(id, request, now.instant)?,
            Request::Wait(request) => {
                self.check_room()?;
                self.check_offset(request.since.unwrap_or_default())?;
                self.waits.add(id, request, &self.io.output, now.instant);
                self.restart.note_arrival();
            }
            Request::Run(request) => self.run(id, request, now)?,
            Request::ReadRun(run, told) => self.runs.read(id, run, told),
            Request::SteerRun(run, control) => {
                self.runs.steer(&run, control, &mut self.io, now)?;
                return Ok(Some(Response::Done));
            }
            Request::ListClients => return Ok(Some(Response::Clients(self.clients.list()))),
            Request::Detach { client, by } => {
                let sent =
                    self.clients.detach(client.as_deref(), &by, &mut self.io, now.instant)?;
                return Ok(Some(Response::Clients(sent)));
            }
            Request::Switch(switch) => {
                return self.clients.switch(switch).map(|()| Some(Response::Done));
            }
            Request::AwaitStart => self.lifecycle.await_start(id),
            Request::End(close) => {
                self.lifecycle.await_end(id);
                self.begin_ending(Some(close));
            }
        }
        Ok(None)
    }

    fn run(&mut self, id: RequestId, request: RunRequest, now: Now) -> Result<(), ApiError> {
        if request.script.is_some() && !self.runs.knows(&request.id) {
            // One that is only ending lets it in, to be told why.
            self.lifecycle.close().map_or(Ok(()), |close| Err(close.refusal(&self.identity.id)))?;
            self.check_room()?;
        }
        if self.identity.is_durable {
            self.io.effects.push(Effect::WakeLink { is_person: false });
        }
        self.ring_mut().keep_zeroes();
        self.runs.attend(id, request, &mut self.io, now)
    }

    fn send(&mut self, request: &SendRequest) -> Result<Response, ApiError> {
        self.lifecycle.check_running(&self.identity.id)?;
        if let Some(offset) = request.if_offset {
            self.check_offset(offset)?;
            if offset < self.io.output.end() || request.has_unread {
                let why = format!(
                    "{} has printed more since offset {offset}, so nothing was typed",
                    self.identity.id
                );
                return Err(ErrorCode::OffsetPassed.because(why));
            }
        }
        if self.io.has_outage() {
            self.io.effects.push(Effect::WakeLink { is_person: false });
            let why = self.io.link.as_ref().map(|link| link.explain()).unwrap_or_default();
            let why =
                format!("the link of {} is down, so nothing was typed: {why}", self.identity.id);
            return Err(ErrorCode::LinkDown.because(why));
        }
        if self.io.input.is_full() {
            let why = "the shell is not reading, and as much input waits as the server's --max-input allows";
            return Err(ErrorCode::InputFull.because(why));
        }
        if self.io.input.is_reserved {
            return Err(ErrorCode::InputFull.because("a run is giving the shell its script"));
        }
        self.io.type_in(&request.encode(self.io.output.modes()));
        self.reset_orphan_timer();
        Ok(Response::Sent(Sent { offset: self.io.output.end() }))
    }

    fn capture(
        &mut self,
        id: RequestId,
        request: CaptureRequest,
        now: Instant,
    ) -> Result<(), ApiError> {
        if let (false, Some(close)) = (self.has_output(), self.lifecycle.close()) {
            let why = format!("{}; its output is no longer kept", close.refusal(&self.identity.id));
            return Err(ErrorCode::OutputGone.because(why));
        }
        if let CaptureExtent::Since(offset) = request.extent {
            self.check_offset(offset)?;
        }
        let captures = self.io.jobs.tasks().filter(|task| matches!(task, QueuedJob::Capture(..)));
        if captures.count() >= MAX_CAPTURES {
            let why =
                format!("{MAX_CAPTURES} captures of this session are waiting, the most that can");
            return Err(ErrorCode::LimitReached.because(why));
        }
        if !request.peek {
            self.note_output_seen(now);
            self.reset_orphan_timer();
        }
        self.io.jobs.push(QueuedJob::Capture(id, request));
        Ok(())
    }

    fn set_keep(&mut self, change: SessionChange) {
        self.orphan.rule = self.orphan.rule.with(change);
        self.io.effects.push(Effect::Announce(EventKind::Keep));
        self.reset_orphan_timer();
    }

    /// If nobody attends to the session, it is started afresh when this event has been handled.
    fn reset_orphan_timer(&mut self) {
        self.orphan.reset(&mut self.timers);
    }

    fn has_output(&self) -> bool {
        self.io.output.end() >= self.identity.printed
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
        match self.io.output.end() {
            end if offset <= end || !self.has_output() => Ok(()),
            end => {
                Err(bad_request(format!("offset {offset} is past the end of the output, at {end}")))
            }
        }
    }

    /// How many bytes may be read from the shell now.
    pub fn output_room(&self) -> usize {
        let SessionIo { output, jobs, .. } = &self.io;
        // Whoever came before the first byte must miss none. And a query is answered for the moment
        // that it was asked, so what led up to it must stay in the buffer.
        let is_first = output.end() == Offset(0);
        let waits_for_work = jobs.tasks().any(|task| is_first || task.is_answer());
        let may_read =
            self.lifecycle.has_shell() && self.restart == Restart::None && !waits_for_work;
        if may_read { self.room_for_all() } else { 0 }
    }

    /// For reading the shell into. [`CoreEvent::Printed`] must follow.
    pub fn ring_mut(&mut self) -> &mut Ring {
        self.io.output.ring_mut()
    }

    fn take_output(&mut self, now: Instant) {
        self.timers.set(Timer::HoldKeys, None);
        self.orphan.note_output(&mut self.timers, now);
        let queries = self.io.output.catch_up();
        if !queries.is_empty() {
            let is_taken =
                self.clients.assign_queries(&queries, !self.runs.has_turn(), &self.io, now);
            if !is_taken {
                self.io.jobs.answer(self.runs.hold_queries(queries));
            } else if self.io.input.takes_answers() {
                // At once, so as to come before the leader's replies to the queries that follow.
                for asked in queries.iter().filter(|asked| asked.query.is_for_server()) {
                    self.io.input.answer(&guess_answer(&self.io.output, asked.query));
                }
            }
        }
        self.report_size(false);
    }

    fn room_for_all(&self) -> usize {
        let Self { clients, runs, io, .. } = self;
        io.output.room().min(clients.output_room(io)).min(runs.output_room(io))
    }

    fn take_leaders_size(&mut self, now: Instant) {
        let is_new = |wanted: &_| {
            *wanted != (self.io.output.size(), self.pixels) && self.lifecycle.has_shell()
        };
        if let Some((size, pixels)) = self.clients.take_wanted_size().filter(is_new) {
            self.pixels = pixels;
            self.lifecycle.resized(&mut self.timers, now);
            self.io.effects.push(Effect::Resize(size, pixels));
            if size != self.io.output.size() {
                self.io.output.resize(size);
                self.io.effects.push(Effect::Announce(EventKind::Resized));
                if !self.io.input.queued().is_empty() {
                    self.timers.start(Timer::HoldKeys, now + HOLD_KEYS_FOR);
                }
            }
            self.report_size(true);
        }
    }

    /// The server does this itself, since the terminal that leads may not know how.
    fn report_size(&mut self, has_changed: bool) {
        let SessionIo { output, input, .. } = &mut self.io;
        if output.take_size_report(has_changed) && input.takes_answers() {
            let (Size { cols, rows }, Pixels { width, height }) = (output.size(), self.pixels);
            input.answer(&format!("{SIZE_REPORT}{rows};{cols};{height};{width}t"));
        }
    }

    /// The next job, unless one is running. Drop it once [`Self::wants_job`] is false.
    pub fn poll_job(&mut self, now: Instant) -> Option<Job> {
        let Self { lifecycle, clients, waits, io, .. } = self;
        let kind = match io.jobs.start()? {
            QueuedJob::Replay(id) => clients.start_replay(id).map(JobKind::Replay),
            QueuedJob::Capture(_, request) => Some(JobKind::Capture(request)),
            QueuedJob::Search(id) => {
                waits.start_search(id, io.output.end(), lifecycle.close(), now)
            }
            QueuedJob::Answer(queries) if io.input.takes_answers() => {
                Some(JobKind::Answer(queries))
            }
            QueuedJob::Answer(_) => None,
            QueuedJob::Evict => Some(JobKind::Evict),
            QueuedJob::ForgetScreen => Some(JobKind::ForgetScreen),
        };
        // A task that has come to nothing still passes through the driver, which so learns of the change.
        let kind = kind.unwrap_or(JobKind::Answer(Vec::new()));
        let output = &mut io.output;
        Some(Job {
            output: if kind.needs_kept_lines() { output.with_kept_lines() } else { output.clone() },
            kind,
        })
    }

    pub fn wants_job(&self) -> bool {
        self.io.jobs.is_running()
    }

    fn finish_job(&mut self, done: Option<JobResult>, now: Instant) {
        let Self { clients, waits, runs, timers, io, .. } = self;
        let Some(task) = io.jobs.finish() else { return };
        match (task, done) {
            (QueuedJob::Replay(id), Some(JobResult::Replay { replay, size, resumed })) => {
                clients.finish_replay(id, replay, size, resumed, now)
            }
            (QueuedJob::Capture(id, _), Some(JobResult::Captured(capture))) => {
                io.effects.reply(id, Ok(Response::Captured(capture)))
            }
            (QueuedJob::Search(id), Some(JobResult::Searched(search, found))) => {
                waits.finish_search(id, search, found, &mut io.effects)
            }
            (_, Some(JobResult::Answers(answers))) => {
                runs.note_answer(&answers, io);
                io.input.answer(&answers)
            }
            (_, Some(JobResult::Evicted(eviction))) => io.output.evict(eviction),
            (_, Some(_)) => {}
            (task, None) => return self.do_without(task, now),
        }
        if io.output.holds_screen() {
            timers.start(Timer::ForgetScreen, now + KEEP_SCREEN_FOR);
        }
    }

    /// For a task that failed, or that a restart cannot wait for. It never costs the shell.
    fn do_without(&mut self, task: QueuedJob, now: Instant) {
        let Self { clients, waits, io, restart, .. } = self;
        let error = if restart.is_under_way() { restarting() } else { internal_error() };
        match task {
            QueuedJob::Replay(id) => clients.remove(id, CloseCause::Error(error), io, now),
            QueuedJob::Capture(id, _) | QueuedJob::Search(id) => {
                waits.forget(id);
                io.effects.reply(id, Err(error));
            }
            QueuedJob::Answer(queries) => queries
                .iter()
                .for_each(|asked| io.input.answer(&guess_answer(&io.output, asked.query))),
            QueuedJob::Evict => io.output.evict_unread(),
            QueuedJob::ForgetScreen => {}
        }
    }

    /// How long a session's output is kept once it has ended. The timer is all the state that this has,
    /// so the next server needs no more.
    fn keep_output_after(&mut self, close: &Close, now: Instant) {
        let is_unseen = close.unattended && self.io.output.end() > Offset(0);
        let keep = if is_unseen { KEEP_UNSEEN_FOR } else { KEEP_OUTPUT_FOR };
        self.timers.set(Timer::ForgetOutput, now + keep);
    }

    fn note_output_seen(&mut self, now: Instant) {
        if self.lifecycle.close().is_some() {
            self.io.status.note_seen();
        }
        let until = self.timers.get(Timer::ForgetOutput);
        self.timers.set(Timer::ForgetOutput, until.map(|at| at.min(now + KEEP_OUTPUT_FOR)));
    }

    fn kept_output(&self, now: Instant) -> Option<KeptOutput> {
        let until = self.timers.get(Timer::ForgetOutput).filter(|_| self.has_output())?;
        Some(if until > now + KEEP_OUTPUT_FOR { KeptOutput::Unseen } else { KeptOutput::Seen })
    }

    fn begin_restart(&mut self, now: Instant) {
        self.restart.begin(self.expected_back(), &mut self.timers, now);
        self.clients.dismiss(now);
        self.waits.refuse_all(&restarting(), &mut self.io.jobs, &mut self.io.effects);
        self.runs.refuse_all(&restarting(), &mut self.io, now);
        self.io.jobs.cancel(|task| *task == QueuedJob::Evict);
        let captures = self.io.jobs.cancel(|task| matches!(task, QueuedJob::Capture(..)));
        captures.into_iter().for_each(|task| self.do_without(task, now));
    }

    fn freeze_if_ready(&mut self, now: Instant) {
        let Restart::Leaving(expected_back) = self.restart else { return };
        self.timers.fire(Timer::Freeze, now);
        let is_late = self.timers.get(Timer::Freeze).is_none();
        let is_busy = *self.lifecycle.stage() == Stage::Ending
            || self.io.jobs.tasks().any(QueuedJob::is_answer);
        if self.clients.len() > 0 || (is_busy && !is_late) {
            return;
        }
        self.io.jobs.cancel(|_| true).into_iter().for_each(|task| self.do_without(task, now));
        self.lifecycle.interrupt(&mut self.io.effects);
        self.restart = Restart::Frozen(expected_back);
        self.io.effects.push(Effect::Frozen);
    }

    /// Makes all that has changed safe from a crash. Call it before anyone can learn of a change: before
    /// a frame is sent, an effect applied, or the shell written to. `writing` is how many bytes of
    /// [`Self::input`] are about to be written.
    pub fn save(&mut self, writing: usize) {
        let Self { clients, runs, io, log, .. } = self;
        let mut open: Vec<_> = clients
            .awaited_queries()
            .chain(io.jobs.queries())
            .chain(runs.held_queries())
            .copied()
            .collect();
        open.sort_by_key(|asked| asked.end);
        let queries = OpenQueries { open, seen_to: io.output.last_query() };
        let outage = io.outage.as_ref().map(|outage| outage.to_saved()).unwrap_or_default();
        let context = InputContext { queries, typing: io.typing, runs: runs.to_saved(), outage };
        log.save(&io.input, context, clients.take_unsaved_counts(), || clients.counts());
        log.mark_written(&io.input, writing);
    }

    /// How many clients and waits the next server should expect.
    pub fn expected_back(&self) -> usize {
        let present = self.clients.worth_waiting_for() + self.waits.len();
        self.restart.expected_back() + if self.restart.is_under_way() { 0 } else { present }
    }

    /// When it is to be ended as an orphan or, if it has ended, its output forgotten.
    pub fn lasts_until(&self) -> TimeLeft<Instant> {
        match self.timers.get(Timer::ForgetOutput) {
            longest @ Some(_) => TimeLeft { longest, idle: None },
            // While its clients are expected back, it counts as having them.
            None if self.restart.expected_back() > 0 => TimeLeft { longest: None, idle: None },
            None => self.orphan.deadlines(&self.timers),
        }
    }

    pub fn keep_rule(&self) -> KeepRule {
        self.orphan.rule
    }
}
