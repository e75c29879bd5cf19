//! A session's part in a restart.

use std::time::{Duration, Instant};

use super::Core;
use super::event::Effect;
use super::life::Stage;
use super::timers::{Timer, Timers};
use super::work::Task;
use crate::protocol::restarting;

/// How long a restart waits for a query to be answered, or a shell that is ending to be gone.
const FREEZE_WITHIN: Duration = Duration::from_millis(500);
/// How long a shell's output waits for the clients that it had before the restart.
const RETURN_WITHIN: Duration = Duration::from_secs(3);

/// Each count is of the clients and waits that were sent away, and are expected back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restart {
    None,
    /// Clients are leaving, and the shell's output is left for the next server to read.
    Leaving(usize),
    Frozen(usize),
    /// The shell's output waits, since a flood would outrun those who are coming back.
    Returning(usize),
}

impl Restart {
    pub fn expected_back(self) -> usize {
        match self {
            Self::None => 0,
            Self::Leaving(count) | Self::Frozen(count) | Self::Returning(count) => count,
        }
    }

    /// True while all that is new must be refused.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Leaving(_) | Self::Frozen(_))
    }

    pub fn begin(&mut self, expected_back: usize, timers: &mut Timers, now: Instant) {
        *self = Self::Leaving(expected_back);
        timers.set(Timer::Return, None);
        timers.set(Timer::Freeze, now + FREEZE_WITHIN);
    }

    pub fn thaw(&mut self, timers: &mut Timers, now: Instant) {
        *self = Self::Returning(self.expected_back());
        timers.set(Timer::Freeze, None);
        timers.set(Timer::Return, now + RETURN_WITHIN);
    }

    pub fn note_arrival(&mut self) {
        if let Self::Returning(missing) = self {
            *missing = missing.saturating_sub(1);
        }
    }

    pub fn update(&mut self, timers: &mut Timers, now: Instant) {
        if timers.fire(Timer::Return, now) || *self == Self::Returning(0) {
            *self = Self::None;
            timers.set(Timer::Return, None);
        }
    }
}

impl Core {
    pub(super) fn begin_restart(&mut self, now: Instant) {
        self.restart.begin(self.expected_back(), &mut self.timers, now);
        self.clients.dismiss(now);
        self.waits.refuse_all(&restarting(), &mut self.shared);
        self.runs.refuse_all(&restarting(), &mut self.shared, now);
        self.shared.work.cancel(|task| *task == Task::Evict);
        let captures = self.shared.work.cancel(|task| matches!(task, Task::Capture(..)));
        captures.into_iter().for_each(|task| self.do_without(task, now));
    }

    pub(super) fn freeze_if_ready(&mut self, now: Instant) {
        let Restart::Leaving(expected_back) = self.restart else { return };
        self.timers.fire(Timer::Freeze, now);
        let is_late = self.timers.get(Timer::Freeze).is_none();
        let is_busy =
            *self.life.stage() == Stage::Ending || self.shared.work.tasks().any(Task::is_answer);
        if self.clients.len() > 0 || (is_busy && !is_late) {
            return;
        }
        self.shared.work.cancel(|_| true).into_iter().for_each(|task| self.do_without(task, now));
        self.life.interrupt(&mut self.shared);
        self.restart = Restart::Frozen(expected_back);
        self.shared.emit(Effect::Frozen);
    }
}
