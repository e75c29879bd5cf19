//! How long a shell is kept with nobody attending to it.

use std::time::{Duration, Instant};

use super::event::Effect;
use super::shared::Shared;
use super::timers::{Timer, Timers};
use crate::protocol::{Close, Keep, Reason, SessionChange, short_duration};

/// However short its timeout, a busy shell is not looked at more often.
const LEAST_RENEWAL: Duration = Duration::from_secs(1);

pub struct Orphan {
    pub keep: Keep,
    pub while_busy: bool,
    /// The timer has run out, and was set to this while we ask whether a job is running.
    asking_until: Option<Instant>,
}

impl Orphan {
    pub fn new(keep: Keep, while_busy: bool) -> Self {
        Self { keep, while_busy, asking_until: None }
    }

    pub fn differs_from(&self, change: SessionChange) -> bool {
        change.keep.is_some_and(|keep| keep != self.keep)
            || change.keep_while_busy.is_some_and(|holds| holds != self.while_busy)
    }

    pub fn change(&mut self, change: SessionChange) {
        self.keep = change.keep.unwrap_or(self.keep);
        self.while_busy = change.keep_while_busy.unwrap_or(self.while_busy);
    }

    /// The timer runs for as long as the shell `is_alone`.
    pub fn follow(&self, is_alone: bool, timers: &mut Timers, now: Instant) {
        match self.keep.0.filter(|_| is_alone) {
            Some(keep) => timers.start(Timer::Orphan, now + keep),
            None => timers.set(Timer::Orphan, None),
        }
    }

    pub fn note_output(&mut self, timers: &mut Timers, now: Instant) {
        if self.while_busy && timers.get(Timer::Orphan).is_some() {
            self.asking_until = None;
            timers.set(Timer::Orphan, self.renewal(now));
        }
    }

    /// Returns the close, if the shell is to be ended now.
    pub fn update(
        &mut self,
        timers: &mut Timers,
        shared: &mut Shared,
        now: Instant,
    ) -> Option<Close> {
        if !timers.fire(Timer::Orphan, now) {
            return None;
        }
        if !self.while_busy {
            return Some(self.close());
        }
        self.asking_until = self.renewal(now);
        timers.set(Timer::Orphan, self.asking_until);
        shared.emit(Effect::LookForJob);
        None
    }

    /// The same, for the answer. It is stale if anything has touched the timer since the question.
    pub fn note_job(&mut self, is_running: bool, timers: &Timers) -> Option<Close> {
        let is_current =
            self.asking_until.take().is_some_and(|at| timers.get(Timer::Orphan) == Some(at));
        (is_current && !is_running).then(|| self.close())
    }

    fn renewal(&self, now: Instant) -> Option<Instant> {
        self.keep.0.map(|keep| now + keep.max(LEAST_RENEWAL))
    }

    fn close(&self) -> Close {
        let kept = short_duration(self.keep.0.unwrap_or_default().as_secs());
        let idle = if self.while_busy { ", and it was not busy" } else { "" };
        Close::new(Reason::Orphaned, &format!("no client was attached for {kept}{idle}"))
    }
}
