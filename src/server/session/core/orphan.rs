//! How long a shell is kept with nobody attending to it.

use std::time::{Duration, Instant};

use super::event::{Effect, Effects};
use super::timers::{Timer, Timers};
use crate::protocol::{Close, KeepRule, Reason, short_duration};

/// However much it prints, and however short its timeout, a shell is not checked for a job more often.
const CHECK_GAP: Duration = Duration::from_secs(1);

/// When a shell that is left alone ends, as of some instant. Each is `None` if it is to count afresh.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TimeLeft<T> {
    /// Whatever it is doing. For a session that has ended, when its output is forgotten.
    pub longest: Option<T>,
    /// Unless it is busy.
    pub idle: Option<T>,
}

/// Runs [`Timer::Orphan`], [`Timer::Idle`] and [`Timer::CheckJob`] by a session's rule.
pub struct OrphanTimers {
    pub rule: KeepRule,
    /// The last check found a job.
    has_job: bool,
    /// The shell has printed since the last check.
    has_printed: bool,
    /// The idle timer has run out, and was set to this for as long as the last check takes.
    checking_until: Option<Instant>,
}

impl OrphanTimers {
    pub fn new(rule: KeepRule) -> Self {
        Self { rule, has_job: false, has_printed: false, checking_until: None }
    }

    /// Goes on with the timers of the last server. Output that it left unread may show a job.
    pub fn resume(&self, left: TimeLeft<Duration>, timers: &mut Timers, now: Instant) {
        timers.set(Timer::Orphan, self.rule.longest().and(left.longest).map(|left| now + left));
        let idle = self.rule.after_job().and(left.idle);
        timers.set(Timer::Idle, idle.map(|left| now + left.max(CHECK_GAP)));
    }

    /// What the next server should go on from. A job may end while there is none.
    pub fn deadlines(&self, timers: &Timers) -> TimeLeft<Instant> {
        let idle = timers.get(Timer::Idle).filter(|_| !self.has_job);
        TimeLeft { longest: timers.get(Timer::Orphan), idle }
    }

    /// The timers run for as long as the shell `is_alone`.
    pub fn follow(&mut self, is_alone: bool, timers: &mut Timers, now: Instant) {
        if !is_alone {
            return self.reset(timers);
        }
        if let Some(longest) = self.rule.longest() {
            timers.start(Timer::Orphan, now + longest);
        }
        if let (None, Some(keep)) = (timers.get(Timer::Idle), self.rule.after_job()) {
            timers.set(Timer::Idle, now + keep);
            timers.set(Timer::CheckJob, now + CHECK_GAP);
        }
    }

    /// [`Self::follow`] then starts the timers afresh.
    pub fn reset(&mut self, timers: &mut Timers) {
        *self = Self::new(self.rule);
        Timer::WHILE_ALONE.into_iter().for_each(|timer| timers.set(timer, None));
    }

    /// By default, output at a prompt is no job. To whoever asked for `keep_while_busy`, all output is.
    pub fn note_output(&mut self, timers: &mut Timers, now: Instant) {
        if timers.get(Timer::Idle).is_none() {
            return;
        }
        if self.rule.busy_limit.is_some() {
            self.has_printed = true;
            timers.start(Timer::CheckJob, now + CHECK_GAP);
        } else {
            (self.has_job, self.checking_until) = (false, None);
            timers.set(Timer::Idle, self.renewal(now));
        }
    }

    /// Returns the close, if the shell is to be ended now.
    pub fn update(
        &mut self,
        timers: &mut Timers,
        effects: &mut Effects,
        now: Instant,
    ) -> Option<Close> {
        if timers.fire(Timer::Orphan, now) {
            self.reset(timers);
            let why = ", the longest that a job is kept by default";
            return Some(close(self.rule.longest(), if self.rule.while_busy { why } else { "" }));
        }
        let is_due = timers.fire(Timer::Idle, now);
        if is_due {
            self.checking_until = self.renewal(now);
            timers.set(Timer::Idle, self.checking_until);
        }
        if timers.fire(Timer::CheckJob, now) || is_due {
            effects.push(Effect::CheckJob);
        }
        None
    }

    /// The same, for the result of a check. `is_running` is `None` if that is unknown.
    pub fn note_job(
        &mut self,
        is_running: Option<bool>,
        timers: &mut Timers,
        is_link_down: bool,
        now: Instant,
    ) -> Option<Close> {
        let idle_at = timers.get(Timer::Idle)?;
        let is_due = self.checking_until.take() == Some(idle_at);
        let had_job = std::mem::replace(&mut self.has_job, is_running == Some(true));
        let may_have_printed = std::mem::take(&mut self.has_printed) || is_link_down;
        if had_job || is_running.unwrap_or(may_have_printed) {
            timers.set(Timer::Idle, self.renewal(now));
            return None;
        }
        is_due.then(|| close(self.rule.keep.0, ", and it was not busy"))
    }

    fn renewal(&self, now: Instant) -> Option<Instant> {
        self.rule.keep.0.map(|keep| now + keep.max(CHECK_GAP))
    }
}

fn close(after: Option<Duration>, more: &str) -> Close {
    let after = short_duration(after.unwrap_or_default().as_secs());
    Close::new(Reason::Orphaned, &format!("no client was attached for {after}{more}"))
}
