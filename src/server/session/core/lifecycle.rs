//! Where a session is in its life, and who is waiting for it to get further.

use std::time::{Duration, Instant};

use super::event::{Effect, Effects, RequestId};
use super::timers::{Timer, Timers};
use crate::protocol::{ApiError, Close, ErrorCode, restarting};
use crate::server::session::request::Response;

/// The longest that input and `new` wait for a transport to show that it has connected.
const START_WITHIN: Duration = Duration::from_secs(10);
/// A transport that connects without a word is looked at this often, and less so while it asks something.
const POLL_EVERY: Duration = Duration::from_millis(20);
const LOOK_WHILE_ASKING_EVERY: Duration = Duration::from_millis(250);
/// A transport may read its terminal's size, and only later listen for a change. So while it is this
/// young, a change is repeated, after gaps that double.
const MAY_MISS_SIZE_FOR: Duration = Duration::from_secs(15);
const FIRST_REPEAT_AFTER: Duration = Duration::from_millis(100);

/// How far a session has got, from its start to its end.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// The transport is connecting. Its terminal would mangle input, so that is held.
    Starting(StartSign),
    Running,
    /// The shell is being hung up, or its transport asked why it ended.
    Ending,
    Ended(Close),
}

/// How a transport shows that it has connected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartSign {
    Output,
    /// Nothing that would wake the session.
    Silent,
}

/// A session's stage, and the requests that wait for the next.
pub struct Lifecycle {
    stage: Stage,
    /// The transport has asked something, and has not connected since.
    is_asking: bool,
    awaiting_start: Vec<RequestId>,
    awaiting_end: Vec<RequestId>,
    /// Until when the transport may miss a change of size, and the gap before the next repeat.
    size_repeats: Option<(Instant, Duration)>,
}

impl Lifecycle {
    pub fn new(stage: Stage, timers: &mut Timers, now: Instant) -> Self {
        let is_starting = matches!(stage, Stage::Starting(_));
        timers.set(Timer::Start, is_starting.then(|| now + START_WITHIN));
        let size_repeats = is_starting.then(|| (now + MAY_MISS_SIZE_FOR, FIRST_REPEAT_AFTER));
        Self {
            stage,
            is_asking: false,
            awaiting_start: Vec::new(),
            awaiting_end: Vec::new(),
            size_repeats,
        }
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.stage, Stage::Starting(_))
    }

    /// True while what is typed would go to the transport, and not to the shell.
    pub fn is_connecting(&self) -> bool {
        self.is_starting() || (self.is_asking && self.has_shell())
    }

    pub fn note_connected(&mut self) {
        self.is_asking = false;
        self.finish_starting();
    }

    /// The transport has asked something, so input is no longer held.
    pub fn note_prompt(&mut self) {
        (self.is_asking, self.stage) = (true, Stage::Running);
    }

    pub fn has_shell(&self) -> bool {
        matches!(self.stage, Stage::Starting(_) | Stage::Running)
    }

    pub fn close(&self) -> Option<&Close> {
        if let Stage::Ended(close) = &self.stage { Some(close) } else { None }
    }

    /// `id` is the session's name.
    pub fn check_running(&self, id: &str) -> Result<(), ApiError> {
        match &self.stage {
            Stage::Starting(_) | Stage::Running => Ok(()),
            Stage::Ending => Err(ErrorCode::SessionEnded.because(format!("{id} is ending"))),
            Stage::Ended(close) => Err(close.refusal(id)),
        }
    }

    pub fn is_start_awaited(&self) -> bool {
        !self.awaiting_start.is_empty()
    }

    pub fn await_start(&mut self, id: RequestId) {
        self.awaiting_start.push(id);
    }

    pub fn await_end(&mut self, id: RequestId) {
        self.awaiting_end.push(id);
    }

    pub fn forget(&mut self, id: RequestId) {
        self.awaiting_start.retain(|&other| other != id);
        self.awaiting_end.retain(|&other| other != id);
    }

    pub fn finish_starting(&mut self) {
        if self.is_starting() {
            self.stage = Stage::Running;
        }
    }

    pub fn begin_ending(&mut self) {
        self.stage = Stage::Ending;
    }

    pub fn end(&mut self, close: Close) {
        self.stage = Stage::Ended(close);
    }

    pub fn resized(&mut self, timers: &mut Timers, now: Instant) {
        self.plan_size_repeat(FIRST_REPEAT_AFTER, timers, now);
    }

    fn plan_size_repeat(&mut self, gap: Duration, timers: &mut Timers, now: Instant) {
        let until = self.size_repeats.map(|(until, _)| until).filter(|&until| now < until);
        self.size_repeats = until.map(|until| (until, gap));
        timers.set(Timer::RepeatSize, until.map(|_| now + gap));
    }

    pub fn update(&mut self, timers: &mut Timers, effects: &mut Effects, now: Instant) {
        if timers.fire(Timer::Start, now) {
            self.finish_starting();
        }
        if !self.is_starting() {
            timers.set(Timer::Start, None);
        }
        let look_in = match self.stage {
            Stage::Starting(StartSign::Silent) => Some(POLL_EVERY),
            _ => (self.is_asking && self.has_shell()).then_some(LOOK_WHILE_ASKING_EVERY),
        };
        timers.fire(Timer::PollStart, now);
        timers.set(
            Timer::PollStart,
            look_in.map(|gap| timers.get(Timer::PollStart).unwrap_or(now + gap)),
        );
        if let (true, Some((_, gap))) = (timers.fire(Timer::RepeatSize, now), self.size_repeats) {
            effects.push(Effect::RepeatSize);
            self.plan_size_repeat(gap * 2, timers, now);
        }
        // One who awaits a start that fails is answered at the end, when the reason is known.
        if matches!(self.stage, Stage::Running | Stage::Ended(_)) {
            self.awaiting_start.drain(..).for_each(|id| effects.reply(id, Ok(Response::Done)));
        }
        if self.close().is_some() {
            self.awaiting_end.drain(..).for_each(|id| effects.reply(id, Ok(Response::Done)));
        }
    }

    /// The server is restarting. The next one goes on with the start or the end, and those who
    /// await the end can ask it. To ask for the start again would run the command again.
    pub fn interrupt(&mut self, effects: &mut Effects) {
        self.awaiting_start.drain(..).for_each(|id| effects.reply(id, Ok(Response::Done)));
        self.awaiting_end.drain(..).for_each(|id| effects.reply(id, Err(restarting())));
    }
}
