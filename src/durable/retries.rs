//! When to try for a new link, and when to give a try up. It reads no clock.

use std::time::{Duration, Instant};

use crate::backoff::backoff;

const MAX_DELAY: Duration = Duration::from_secs(15);
/// However fast someone types, tries are this far apart, and further if they are refused.
const WAKE_GAP: Duration = Duration::from_millis(500);
const REFUSED_GAP: Duration = Duration::from_secs(5);
/// A try's time. It doubles with each that runs out, for a login that is only slow.
const FIRST_LIMIT: Duration = Duration::from_secs(15);
/// Also the time for a prompt. sshd counts a login that takes two minutes as failed.
const MAX_LIMIT: Duration = Duration::from_secs(100);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Unwanted,
    DueAt(Instant),
    Running {
        until: Instant,
        is_woken: bool,
    },
    /// Only a person brings another.
    Refused {
        is_woken: bool,
    },
}

/// What is due for an attempt to connect.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// With how many have failed since the link was last up.
    Start(usize),
    GiveUp,
}

/// The backoff between attempts to connect, and the timeout of each.
pub struct Retries {
    state: State,
    began_at: Instant,
    failures: usize,
    limit: Duration,
}

pub fn relink_delay(failures: usize) -> Duration {
    backoff(failures, MAX_DELAY)
}

impl Retries {
    pub fn new(now: Instant) -> Self {
        Self { state: State::Unwanted, began_at: now, failures: 0, limit: FIRST_LIMIT }
    }

    pub fn want(&mut self, now: Instant) {
        if self.state == State::Unwanted {
            self.state = State::DueAt(now + relink_delay(0));
        }
    }

    /// The link is up, and no try is running.
    pub fn reset(&mut self) {
        *self = Self::new(self.began_at);
    }

    pub fn fail(&mut self, needs_person: bool, now: Instant) {
        self.failures += 1;
        self.state = match self.state {
            _ if needs_person => State::Refused { is_woken: false },
            State::Running { is_woken: true, .. } => State::DueAt(self.began_at + WAKE_GAP),
            _ => State::DueAt(now + relink_delay(self.failures)),
        };
    }

    /// ssh has asked something, or has been answered.
    pub fn extend(&mut self, now: Instant) {
        if let State::Running { until, .. } = &mut self.state {
            *until = now + MAX_LIMIT;
        }
    }

    pub fn wake(&mut self, is_person: bool) {
        match &mut self.state {
            State::DueAt(at) => *at = (self.began_at + WAKE_GAP).min(*at),
            State::Running { is_woken, .. } => *is_woken = true,
            State::Refused { is_woken } => *is_woken |= is_person,
            State::Unwanted => {}
        }
    }

    pub fn needs_person(&self) -> bool {
        self.state == State::Refused { is_woken: false }
    }

    /// True if the last try failed, and no other is running.
    pub fn has_failed(&self) -> bool {
        self.failures > 0 && !matches!(self.state, State::Running { .. })
    }

    /// After `GiveUp`, call [`Self::fail`].
    pub fn step(&mut self, now: Instant) -> Option<Step> {
        self.deadline().filter(|&at| now >= at)?;
        if let State::Running { .. } = self.state {
            self.limit = (self.limit * 2).min(MAX_LIMIT);
            return Some(Step::GiveUp);
        }
        (self.state, self.began_at) =
            (State::Running { until: now + self.limit, is_woken: false }, now);
        Some(Step::Start(self.failures))
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.state {
            State::DueAt(at) | State::Running { until: at, .. } => Some(at),
            State::Refused { is_woken } => is_woken.then(|| self.began_at + REFUSED_GAP),
            State::Unwanted => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts the next try, and returns when.
    fn start(retries: &mut Retries) -> Instant {
        let now = retries.deadline().unwrap();
        assert_eq!(retries.step(now - Duration::from_millis(1)), None);
        assert!(matches!(retries.step(now), Some(Step::Start(_))));
        now
    }

    fn wanted() -> Retries {
        let mut retries = Retries::new(Instant::now());
        retries.want(Instant::now());
        retries
    }

    #[test]
    fn gaps_double_with_jitter_up_to_a_limit_and_a_key_cuts_one_short() {
        let (mut retries, mut gaps) = (wanted(), Vec::new());
        for _ in 0..40 {
            let now = start(&mut retries);
            retries.fail(false, now);
            gaps.push(retries.deadline().unwrap() - now);
        }
        assert!(gaps[..7].is_sorted() && gaps[0] <= 2 * crate::backoff::FIRST_DELAY, "{gaps:?}");
        assert!(gaps[7..].iter().all(|gap| (MAX_DELAY / 2..=MAX_DELAY).contains(gap)));
        assert!(gaps[7..].iter().any(|&gap| gap != gaps[7]));

        let began_at = start(&mut retries);
        retries.wake(false);
        retries.fail(false, began_at);
        assert_eq!(start(&mut retries), began_at + WAKE_GAP);
        retries.fail(false, began_at + WAKE_GAP);
        retries.wake(false);
        assert_eq!(start(&mut retries), began_at + 2 * WAKE_GAP);
    }

    #[test]
    fn after_a_refusal_only_a_person_brings_another_try_and_not_with_each_key() {
        let mut retries = wanted();
        let now = start(&mut retries);
        retries.wake(true);
        retries.fail(true, now);
        retries.wake(false);
        assert_eq!((retries.deadline(), retries.needs_person()), (None, true));
        [true, false, true].into_iter().for_each(|is_person| retries.wake(is_person));
        assert_eq!(start(&mut retries), now + REFUSED_GAP);
    }

    #[test]
    fn a_try_that_hangs_is_given_up_and_the_next_gets_longer() {
        let mut retries = wanted();
        let limits = [(); 5].map(|()| {
            let (began_at, until) = (start(&mut retries), retries.deadline().unwrap());
            assert_eq!(retries.step(until), Some(Step::GiveUp));
            retries.fail(false, until);
            (until - began_at).as_secs()
        });
        assert_eq!(limits, [15, 30, 60, 100, 100]);
    }
}
