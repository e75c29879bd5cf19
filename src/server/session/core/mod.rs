//! The rules of one session. It does no I/O and reads no clock, so it is tested on virtual time.
//!
//! A driver goes round this loop. It sleeps until [`Core::deadline`] once the first two steps, coming
//! after the third, have brought nothing in or out.
//!
//! 1. Give it events with [`Core::handle`]. Read the shell only as far as [`Core::output_room`]
//!    allows, and a client only while [`Core::hears`] it.
//! 2. Take what it has: [`Core::input`] for the shell, [`Core::poll_transmit`] for each socket that
//!    has written its last frame, and [`Core::poll_job`].
//! 3. Call [`Core::update`], which acts on the time and on all that has changed.
//!
//! After each `handle` and `update`, take all that [`Core::poll_effect`] has. Call [`Core::save`]
//! before anything that it gave goes out.
//!
//! Each part owns its state. The methods of [`Core`] itself, here and in the files beside this one, only
//! pass things between the parts.

mod clients;
mod event;
mod input;
mod input_log;
mod jobs;
mod kept_output;
mod life;
mod orphan;
mod outage;
mod reading;
mod requests;
mod restart;
mod runs;
mod saving;
mod shared;
mod sizing;
#[cfg(test)]
mod tests;
mod timers;
mod typing;
mod waits;
mod work;

use std::collections::VecDeque;
use std::time::Instant;

use clients::Clients;
pub use event::{ClientId, Effect, Event, Goodbye, Incoming, Join, Now, RequestId, Transmit};
use input::Input;
use input_log::InputLog;
pub use input_log::SavedInput;
use life::Life;
pub use life::{Stage, StartSign};
use orphan::Orphan;
pub use orphan::TimeLeft;
use outage::Outage;
use restart::Restart;
use runs::Runs;
pub use saving::Saved;
use shared::Shared;
use timers::{Timer, Timers};
use typing::Typing;
use waits::Waits;
use work::{Task, Work};

use super::status::Status;
use crate::keeper::KEEP_OUTPUT_FOR;
use crate::protocol::{Close, KeepRule, Offset, Pixels, SessionInfo, Timestamp};
use crate::server::config::Limits;
use crate::server::output::Output;
use crate::term::CTRL_C;

/// The state machine of one session.
pub struct Core {
    identity: requests::Identity,
    orphan: Orphan,
    /// As the shell was last told.
    pixels: Pixels,
    life: Life,
    restart: Restart,
    clients: Clients,
    waits: Waits,
    runs: Runs,
    timers: Timers,
    shared: Shared,
    log: InputLog,
}

impl Core {
    /// It is frozen until [`Event::Thaw`].
    pub fn new(
        info: &SessionInfo,
        stage: Stage,
        saved: Saved,
        limits: &Limits,
        now: Instant,
    ) -> Self {
        let Saved { memory, output, input, keep, time_left, expected_back } = saved;
        let SavedInput { start, queued, typed, counts, queries, typing, runs, outage, in_doubt } =
            input;
        let mut timers = Timers::default();
        let life = Life::new(stage, &mut timers, now);
        let mut input = Input::new(start, queued, limits.input, typed);
        let orphan = Orphan::new(KeepRule { keep, ..info.keep_rule() });
        if life.has_shell() {
            orphan.resume(time_left, &mut timers, now);
        } else {
            input.close();
        }
        if life.close().is_some() {
            timers.set(Timer::ForgetOutput, now + time_left.longest.unwrap_or(KEEP_OUTPUT_FOR));
        }
        let mut shared = Shared {
            output,
            input,
            typing: typing.unwrap_or(Typing::unknown(typed)),
            work: Work::default(),
            is_connecting: life.is_connecting(),
            has_clients: false,
            link: None,
            outage: info.link.map(|_| Outage::new(outage).into()),
            effects: VecDeque::new(),
        };
        let mut runs = Runs::new(runs, in_doubt > 0, &mut shared, now);
        if life.has_shell() {
            shared.work.answer(runs.hold_queries(queries.all(&shared.output)));
        }
        Self {
            identity: requests::Identity::new(info),
            orphan,
            pixels: Pixels::default(),
            life,
            restart: Restart::Frozen(expected_back),
            clients: Clients::new(limits.size, counts),
            waits: Waits::default(),
            timers,
            runs,
            shared,
            log: InputLog::new(&memory),
        }
    }

    pub fn handle(&mut self, event: Event<'_>, now: Now) {
        let Self { life, clients, shared, .. } = self;
        match event {
            Event::Prompted { is_hidden } => life.note_prompt(is_hidden, shared),
            Event::Connected => life.note_connected(),
            Event::Link(report) => shared.note_link(report, now.wall),
            Event::PickedUp => clients.distrust_offsets(),
            Event::Printed => self.take_output(now.instant),
            Event::Foreground(foreground) => self.runs.note_foreground(foreground),
            Event::Job { is_running } => {
                let close = self.orphan.note_job(is_running, &mut self.timers, shared, now.instant);
                if close.is_some() && self.restart == Restart::None {
                    life.begin_ending(close, shared);
                }
            }
            Event::Written(len) => shared.input.consume(len),
            Event::Exited => life.begin_ending(None, shared),
            Event::BoxGone(close) => life.begin_ending(Some(close), shared),
            Event::Ended(close) => self.end(close, now),
            Event::Joined(id, join) => self.join(id, *join, now.instant),
            Event::Heard(id, incoming) => clients.hear(id, incoming, shared, now),
            Event::Sent(id) => clients.note_sent(id),
            Event::Draining(id) => clients.note_draining(id, now.instant),
            Event::Lost(id) => clients.lose(id, shared, now.instant),
            Event::Expelled(id, why) => {
                clients.remove(id, Goodbye::Error(why), shared, now.instant)
            }
            Event::Asked(id, request) => self.ask(id, request, now),
            Event::Abandoned(id) => self.abandon(id, now.instant),
            Event::Finished(done) => self.finish_job(done, now.instant),
            Event::Freeze => self.begin_restart(now.instant),
            Event::Thaw => self.restart.thaw(&mut self.timers, now.instant),
        }
        // Ctrl-C must be able to stop a connection that hangs.
        if self.life.is_starting() && self.shared.input.queued().back() == Some(&CTRL_C) {
            self.life.finish_starting();
        }
        self.settle(now.instant);
    }

    pub fn update(&mut self, now: Now) {
        if self.is_frozen() {
            return;
        }
        self.update_runs(now);
        let is_heard =
            self.waits.len() > 0 && self.output_room() > 0 && !self.shared.is_link_down();
        let Self { life, restart, clients, waits, timers, shared, .. } = self;
        clients.update(shared, life.close(), now);
        let now = now.instant;
        life.update(timers, shared, now);
        waits.update(shared, life.close(), is_heard, now);
        restart.update(timers, now);
        timers.fire(Timer::HoldKeys, now);
        if timers.fire(Timer::ForgetScreen, now) {
            shared.work.ensure(Task::ForgetScreen);
        }
        if timers.fire(Timer::ForgetOutput, now) {
            shared.emit(Effect::OutputExpired);
        }
        if shared.output.needs_room() && life.has_shell() && !restart.is_under_way() {
            shared.work.ensure(Task::Evict);
        }
        self.settle(now);
        self.end_if_orphaned(now);
        self.freeze_if_ready(now);
    }

    pub fn deadline(&self, now: Now) -> Option<Instant> {
        let excused = if self.restart == Restart::None { &[][..] } else { &Timer::WHILE_ALONE };
        let waits = self.waits.deadline(self.shared.output.end());
        let deadlines = [
            self.timers.next(excused),
            self.clients.deadline(now),
            waits,
            self.runs.deadline(&self.shared, now),
        ];
        deadlines.into_iter().flatten().min().filter(|_| !self.is_frozen())
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.shared.effects.pop_front()
    }

    /// After a frame, call it again only once [`Event::Sent`] has been given.
    pub fn poll_transmit(&mut self, id: ClientId, now: Now) -> Option<Transmit> {
        self.clients.poll_transmit(id, &self.shared, self.life.close().is_some(), now)
    }

    pub fn hears(&self, id: ClientId) -> bool {
        self.clients.is_heard(id, &self.shared)
    }

    /// What to write to the shell next.
    pub fn input(&self) -> &[u8] {
        let may_write = *self.life.stage() == Stage::Running
            && !self.is_frozen()
            && self.timers.get(Timer::HoldKeys).is_none();
        if may_write { self.shared.input.queued().as_slices().0 } else { &[] }
    }

    pub fn output(&self) -> &Output {
        &self.shared.output
    }

    /// How much has been printed, and how much typed.
    pub fn traffic(&self) -> (Offset, u64) {
        self.shared.traffic()
    }

    pub fn stage(&self) -> &Stage {
        self.life.stage()
    }

    pub fn is_connecting(&self) -> bool {
        self.life.is_connecting()
    }

    pub fn is_restarting(&self) -> bool {
        self.restart.is_under_way()
    }

    pub fn is_frozen(&self) -> bool {
        matches!(self.restart, Restart::Frozen(_))
    }

    /// Brings what `ls` shows up to date. That of a session that has ended stays as it was.
    pub fn describe(&self, status: &mut Status, now: Now) {
        status.info.kept_output = self.kept_output(now.instant);
        if status.info.close.is_some() {
            return;
        }
        status.set_traffic(&self.shared.output, self.shared.input.typed(), Timestamp(now.wall));
        status.signs.follow(&self.shared.output);
        status.signs.run = self.runs.under_way();
        status.is_ending = !self.life.has_shell();
        status.info.set_keep_rule(self.orphan.rule);
        (status.orphan_at, status.idle_at) =
            (self.timers.get(Timer::Orphan), self.timers.get(Timer::Idle));
        self.shared.link.iter().for_each(|link| status.set_link(link));
        match self.life.close() {
            Some(close) => status.close(close.clone()),
            None => status.set_clients(self.clients.len(), self.clients.shown_in()),
        }
    }

    fn update_runs(&mut self, now: Now) {
        let has_queries =
            self.clients.awaited_queries().chain(self.shared.work.queries()).next().is_some();
        let may_type = !has_queries && !self.restart.is_under_way();
        let is_held_up =
            (self.runs.has_turn() && self.output_room() == 0) || self.shared.is_link_down();
        self.shared.has_clients = self.clients.len() > 0;
        self.runs.update(&mut self.shared, self.life.stage(), may_type, !is_held_up, now);
    }

    fn is_attended(&self) -> bool {
        self.clients.len() + self.waits.len() + self.runs.attended() > 0
            || self.life.is_start_awaited()
    }

    /// What must follow any change at once, before the shell or a client can see it.
    fn settle(&mut self, now: Instant) {
        self.shared.is_connecting = self.life.is_connecting();
        self.take_leaders_size(now);
        self.orphan.follow(self.life.has_shell() && !self.is_attended(), &mut self.timers, now);
    }

    /// Not during a restart: that sent its clients away, so their absence must not end it.
    fn end_if_orphaned(&mut self, now: Instant) {
        if self.restart == Restart::None
            && let Some(close) = self.orphan.update(&mut self.timers, &mut self.shared, now)
        {
            self.life.begin_ending(Some(close), &mut self.shared);
        }
    }

    fn end(&mut self, close: Close, now: Now) {
        let close = Close { at: Timestamp(now.wall), unattended: !self.is_attended(), ..close };
        self.keep_output_after(&close, now.instant);
        self.life.end(close, &mut self.shared);
        self.shared.work.cancel(|task| task.is_answer() || *task == Task::Evict);
    }
}
