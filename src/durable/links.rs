//! The link that is in use, and the try for the next.
//!
//! A link that goes silent is kept while another is tried, since it may only be slow, and a new one
//! may cost the user a password.

use std::time::{Duration, Instant, SystemTime};

use super::frames::{FromHolder, ToHolder};
use super::keepalive::Keepalive;
use super::link::{Heard, Link};
use super::login::Login;
use super::poller::{Poller, Readable};
use super::protocol::Plan;
use super::retries::{Retries, Step};
use crate::protocol::{LinkReport, LinkState, Prompt};

/// The monotonic clock stops while the machine sleeps, so the holder's timeout is looked at this often.
const LOOK_EVERY: Duration = Duration::from_secs(10);

/// The bridge's connections to the holder, with the rules for replacing one.
pub struct Links {
    plan: Plan,
    current: Option<Link>,
    next: Option<Link>,
    keepalive: Keepalive,
    retries: Retries,
    login: Login,
    /// Why it is down.
    why: String,
    /// When the holder was last heard, by a clock that goes on while the machine sleeps.
    heard_at: SystemTime,
}

impl Links {
    /// `first` has no time limit, since a person may be answering it.
    pub fn new(plan: Plan, first: Option<Link>, now: Instant) -> Self {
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
            heard_at: SystemTime::now(),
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
        self.heard_at.elapsed().is_ok_and(|silence| silence >= self.plan.holder.timeout())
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
        [keepalive, self.retries.deadline(), Some(now + LOOK_EVERY)].into_iter().flatten().min()
    }

    /// After a `Hello`, all is from that link.
    pub fn receive(
        &mut self,
        ready: &Readable,
        buffer: &mut [u8],
        now: Instant,
        mut hear: impl FnMut(Heard<'_>),
    ) {
        if let Some(link) = &mut self.current {
            let received = link.receive(ready, buffer, |heard| {
                if let Heard::Frame(frame, _) = &heard {
                    self.keepalive.note_heard();
                    if *frame != FromHolder::Gone {
                        self.heard_at = SystemTime::now();
                    }
                    hear(heard);
                }
            });
            if let Err(why) = received {
                (self.current, self.why) = (None, why);
                self.retries.want(now);
            }
        }
        let Some(link) = &mut self.next else { return };
        let mut is_greeted = false;
        let received = link.receive(ready, buffer, |heard| {
            is_greeted |= matches!(heard, Heard::Frame(FromHolder::Hello { .. }, _));
            hear(heard);
        });
        if is_greeted {
            (self.current, self.heard_at) = (self.next.take(), SystemTime::now());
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
            Some(Step::Start(failures)) => match Link::again(&self.plan, failures) {
                Ok(link) => self.next = Some(link),
                Err(error) => self.fail(error.to_string(), now),
            },
            Some(Step::GiveUp) => self.fail("the login took too long".into(), now),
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
