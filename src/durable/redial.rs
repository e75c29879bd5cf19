//! The link that is in use, and the attempt to make the next.
//!
//! A link that goes silent is kept while another is tried, since it may only be slow, and a new one
//! may cost the user a password.

use std::time::{Duration, Instant, SystemTime};

use super::control::Login;
use super::frames::{FromHolder, ToHolder};
use super::link::{Keepalive, Link, LinkEvent};
use super::protocol::BridgePlan;
use super::relay::{Poller, Readable};
use crate::os::with_jitter;
use crate::protocol::{LinkReport, LinkState, Prompt};

/// The monotonic clock stops while the machine sleeps, so the holder's timeout is looked at this often.
const POLL_EVERY: Duration = Duration::from_secs(10);

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(15);
/// However fast someone types, tries are this far apart, and further if they are refused.
const WAKE_GAP: Duration = Duration::from_millis(500);
const REFUSED_GAP: Duration = Duration::from_secs(5);
/// A try's time. It doubles with each that runs out, for a login that is only slow.
const FIRST_LIMIT: Duration = Duration::from_secs(15);
/// Also the time for a prompt. sshd counts a login that takes two minutes as failed.
const MAX_LIMIT: Duration = Duration::from_secs(100);

/// The bridge's connections to the holder, with the rules for replacing one.
pub struct Redialer {
    plan: BridgePlan,
    current: Option<Link>,
    next: Option<Link>,
    keepalive: Keepalive,
    retries: Retries,
    login: Login,
    /// Why it is down.
    why: String,
    /// When a frame last came from the holder, by a clock that goes on while the machine sleeps.
    received_at: SystemTime,
}

impl Redialer {
    /// `first` has no time limit, since a person may be answering it.
    pub fn new(plan: BridgePlan, first: Option<Link>, now: Instant) -> Self {
        let (keepalive, mut retries) =
            (Keepalive::new(plan.holder.timeout(), now), Retries::new(now));
        let mut why = String::new();
        if first.is_none() {
            retries.want(now);
            why = "the shell is being picked up again".into();
        }
        Self {
            plan,
            current: None,
            next: first,
            keepalive,
            retries,
            login: Login::default(),
            why,
            received_at: SystemTime::now(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.current.is_some() && !self.keepalive.is_silent()
    }

    pub fn has_any(&self) -> bool {
        self.current.is_some() || self.next.is_some()
    }

    /// True if the holder must have given up by now.
    pub fn is_overdue(&self) -> bool {
        self.received_at.elapsed().is_ok_and(|silence| silence >= self.plan.holder.timeout())
    }

    pub fn has_failed(&self) -> bool {
        !self.is_up() && self.retries.has_failed()
    }

    pub fn report(&self) -> LinkReport {
        if self.is_up() {
            return LinkReport { state: LinkState::Up, ..LinkReport::default() };
        }
        let (needs_person, prompt) = (self.retries.needs_person(), self.login.prompt().cloned());
        LinkReport { message: self.why.clone(), needs_person, prompt, ..LinkReport::default() }
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        self.current.iter().chain(&self.next).for_each(|link| link.watch(poller));
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let keepalive = self.current.as_ref().map(|_| self.keepalive.deadline());
        [keepalive, self.retries.deadline(), Some(now + POLL_EVERY)].into_iter().flatten().min()
    }

    /// After a `Hello`, all is from that link.
    pub fn receive(
        &mut self,
        ready: &Readable,
        buffer: &mut [u8],
        now: Instant,
        mut receive: impl FnMut(LinkEvent<'_>),
    ) {
        if let Some(link) = &mut self.current {
            let received = link.receive(ready, buffer, |event| {
                if let LinkEvent::Frame(frame, _) = &event {
                    self.keepalive.note_received();
                    if *frame != FromHolder::Gone {
                        self.received_at = SystemTime::now();
                    }
                    receive(event);
                }
            });
            if let Err(why) = received {
                (self.current, self.why) = (None, why);
                self.retries.want(now);
            }
        }
        let Some(link) = &mut self.next else { return };
        let mut is_greeted = false;
        let received = link.receive(ready, buffer, |event| {
            is_greeted |= matches!(event, LinkEvent::Frame(FromHolder::Hello { .. }, _));
            receive(event);
        });
        if is_greeted {
            (self.current, self.received_at) = (self.next.take(), SystemTime::now());
            self.keepalive.begin_link();
            self.stop_trying();
        }
        match received {
            Err(why) if is_greeted => {
                (self.current, self.why) = (None, why);
                self.retries.want(now);
            }
            Err(why) => self.fail(why, now),
            Ok(()) => {}
        }
    }

    fn fail(&mut self, why: String, now: Instant) {
        let was_refused = self.next.take().is_some_and(|link| link.was_refused(&self.plan));
        let is_unanswered = self.login.end_try();
        self.retries.fail(was_refused || is_unanswered, now);
        self.why = why;
    }

    fn stop_trying(&mut self) {
        (self.next, self.login) = (None, Login::default());
        self.retries.reset();
    }

    pub fn update(&mut self, may_try: bool, now: Instant) {
        if self.current.is_some() && self.keepalive.take_silence(now) {
            self.why = "the box does not answer".into();
            self.current.take_if(|_| self.plan.holder.dialer.is_exclusive);
            self.retries.want(now);
        }
        // A try that asks nothing is left to finish, as the holder may have taken it already.
        if (self.is_up() && (self.next.is_none() || self.login.prompt().is_some())) || !may_try {
            return self.stop_trying();
        }
        match self.retries.step(now) {
            Some(RetryStep::Start(failures)) => match Link::again(&self.plan, failures) {
                Ok(link) => self.next = Some(link),
                Err(error) => self.fail(error.to_string(), now),
            },
            Some(RetryStep::GiveUp) => self.fail("the login took too long".into(), now),
            None => {}
        }
    }

    pub fn wake(&mut self, is_person: bool) {
        self.keepalive.note_busy();
        self.retries.wake(is_person);
    }

    pub fn note_output(&mut self) {
        self.keepalive.note_busy();
    }

    pub fn ask(&mut self, prompt: Prompt, now: Instant) {
        if self.next.is_some() {
            self.login.ask(prompt);
            self.retries.extend(now);
        }
    }

    pub fn answer(&mut self, answer: String, now: Instant) {
        if self.login.answer(answer) {
            self.retries.extend(now);
            self.retries.wake(true);
        }
    }

    pub fn take_answer(&mut self) -> Option<String> {
        self.login.take_answer()
    }

    /// False while the link has not taken what it was given, so that nothing piles up.
    pub fn can_send(&self) -> bool {
        self.current.as_ref().is_some_and(Link::is_flushed)
    }

    pub fn send(&mut self, frame: &ToHolder<'_>, written: u64, now: Instant) {
        if let Some(link) = &mut self.current {
            link.send(frame, written);
            link.flush();
            self.keepalive.note_sent(now);
        }
    }

    /// A ping is due even if the link has taken nothing, since its silence is counted from then.
    pub fn ping_if_due(&mut self, written: impl FnOnce() -> u64, now: Instant) {
        match self.keepalive.needs_ping(now) {
            true if self.can_send() => self.send(&ToHolder::Ack, written(), now),
            true => self.keepalive.note_sent(now),
            false => {}
        }
    }

    pub fn flush(&mut self) {
        self.current.iter_mut().chain(&mut self.next).for_each(Link::flush);
    }
}

/// Whether an attempt is waiting, running or given up.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RetryState {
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
pub enum RetryStep {
    /// With how many have failed since the link was last up.
    Start(usize),
    GiveUp,
}

/// When to attempt a new link, and when an attempt times out. It reads no clock.
pub struct Retries {
    state: RetryState,
    began_at: Instant,
    failures: usize,
    limit: Duration,
}

/// Doubles with each failure.
pub fn relink_delay(failures: usize) -> Duration {
    with_jitter((FIRST_DELAY * (1 << failures.min(16))).min(MAX_DELAY))
}

impl Retries {
    pub fn new(now: Instant) -> Self {
        Self { state: RetryState::Unwanted, began_at: now, failures: 0, limit: FIRST_LIMIT }
    }

    pub fn want(&mut self, now: Instant) {
        if self.state == RetryState::Unwanted {
            self.state = RetryState::DueAt(now + relink_delay(0));
        }
    }

    /// The link is up, and no attempt is running.
    pub fn reset(&mut self) {
        *self = Self::new(self.began_at);
    }

    pub fn fail(&mut self, needs_person: bool, now: Instant) {
        self.failures += 1;
        self.state = match self.state {
            _ if needs_person => RetryState::Refused { is_woken: false },
            RetryState::Running { is_woken: true, .. } => {
                RetryState::DueAt(self.began_at + WAKE_GAP)
            }
            _ => RetryState::DueAt(now + relink_delay(self.failures)),
        };
    }

    /// ssh has asked something, or has been answered.
    pub fn extend(&mut self, now: Instant) {
        if let RetryState::Running { until, .. } = &mut self.state {
            *until = now + MAX_LIMIT;
        }
    }

    pub fn wake(&mut self, is_person: bool) {
        match &mut self.state {
            RetryState::DueAt(at) => *at = (self.began_at + WAKE_GAP).min(*at),
            RetryState::Running { is_woken, .. } => *is_woken = true,
            RetryState::Refused { is_woken } => *is_woken |= is_person,
            RetryState::Unwanted => {}
        }
    }

    pub fn needs_person(&self) -> bool {
        self.state == RetryState::Refused { is_woken: false }
    }

    /// True if the last try failed, and no other is running.
    pub fn has_failed(&self) -> bool {
        self.failures > 0 && !matches!(self.state, RetryState::Running { .. })
    }

    /// After `GiveUp`, call [`Self::fail`].
    pub fn step(&mut self, now: Instant) -> Option<RetryStep> {
        self.deadline().filter(|&at| now >= at)?;
        if let RetryState::Running { .. } = self.state {
            self.limit = (self.limit * 2).min(MAX_LIMIT);
            return Some(RetryStep::GiveUp);
        }
        (self.state, self.began_at) =
            (RetryState::Running { until: now + self.limit, is_woken: false }, now);
        Some(RetryStep::Start(self.failures))
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.state {
            RetryState::DueAt(at) | RetryState::Running { until: at, .. } => Some(at),
            RetryState::Refused { is_woken } => is_woken.then(|| self.began_at + REFUSED_GAP),
            RetryState::Unwanted => None,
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
        assert!(matches!(retries.step(now), Some(RetryStep::Start(_))));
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
        assert!(gaps[..7].is_sorted() && gaps[0] <= 2 * FIRST_DELAY, "{gaps:?}");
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
            assert_eq!(retries.step(until), Some(RetryStep::GiveUp));
            retries.fail(false, until);
            (until - began_at).as_secs()
        });
        assert_eq!(limits, [15, 30, 60, 100, 100]);
    }
}
