//! One run as its caller sees it: its messages, and how many of them the caller has.

use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::readiness::WaitReason;
use crate::protocol::{
    Close, MAX_FRAME, Offset, Reason, RunData, RunEnd, RunId, RunMessage, STATUS_FAILURE,
    STATUS_TIMEOUT,
};
use crate::server::session::core::event::{Now, RequestId};
use crate::server::session::core::io::SessionIo;
use crate::server::session::request::CallerPosition;
use crate::server::session::run::{Script, TtyAdditions};
use crate::term::{CTRL_BACKSLASH, CTRL_C};

/// A shorter wait is not worth a word.
const SAY_WHY_AFTER: Duration = Duration::from_millis(300);
/// How long the shell waits for a caller whose connection has broken, and how long the run is
/// remembered.
const HOLD_FOR: Duration = Duration::from_secs(60);
const REMEMBER_FOR: Duration = Duration::from_secs(600);
/// What is typed at a timeout, and how long each key is given.
const STOP_KEYS: [(u8, Duration); 3] = [
    (CTRL_C, Duration::from_secs(2)),
    (CTRL_C, Duration::from_secs(1)),
    (CTRL_BACKSLASH, Duration::from_secs(1)),
];
/// As a shell has it after Ctrl-C.
const STATUS_INTERRUPTED: u8 = 130;

/// Why a run has ended.
#[derive(Clone, Copy)]
pub enum RunEnding<'a> {
    Exited(u8),
    /// The terminal's line ends were changed somewhere in its output.
    Inexact(u8),
    /// The shell is back at its prompt, and has given no status.
    Interrupted,
    SessionEnded(&'a Close),
    /// It is given up after its timeout.
    TimedOut,
    InterruptedEarly,
    Failed(&'a str),
}

/// Whether a run's caller is connected, or may come back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallerState {
    Present(RequestId),
    /// Its connection broke, and it may be back. The shell waits for it until then.
    Expected(Instant),
    /// The run is remembered until then.
    Overdue(Instant),
    Gone,
}

/// The part of a run that the next server needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRun {
    id: RunId,
    /// Its caller acknowledges output, and so can resume.
    acks: bool,
    /// When it times out, or after that when the next of [`STOP_KEYS`] is due.
    until: Option<SystemTime>,
    stops: usize,
    start: Option<OutputStart>,
    #[serde(flatten)]
    pub additions: TtyAdditions,
    /// Bytes of its output that the caller will never have.
    lost: u64,
    end: Option<OutputEnd>,
}

/// Where and when a run's output began.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct OutputStart {
    offset: Offset,
    at: SystemTime,
    /// What a durable shell's link had skipped before.
    skipped: u64,
}

/// Where and how a run's output ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OutputEnd {
    offset: Offset,
    status: u8,
    duration_ms: u64,
    failed: bool,
    message: Option<String>,
}

/// One script, from the request until its caller has the result.
pub struct Run {
    pub saved: SavedRun,
    pub caller: CallerState,
    pub wait_reason: WaitReason,
    script: Option<Script>,
    /// No `waiting` message is sent before this.
    is_quiet_until: Option<Instant>,
    /// The caller has all before here.
    received: Offset,
}

impl Run {
    pub fn new(id: RunId, script: Script, acks: bool, timeout: Option<Duration>, now: Now) -> Self {
        let until = timeout.map(|timeout| now.wall + timeout);
        let (stops, start, additions, lost, end) = Default::default();
        let saved = SavedRun { id, acks, until, stops, start, additions, lost, end };
        Self { script: Some(script), ..Self::resume(saved, now.instant) }
    }

    pub fn resume(saved: SavedRun, now: Instant) -> Self {
        let (caller, is_quiet_until) =
            (CallerState::Expected(now + HOLD_FOR), Some(now + SAY_WHY_AFTER));
        Self {
            saved,
            caller,
            wait_reason: WaitReason::Moment,
            script: None,
            is_quiet_until,
            received: Offset(0),
        }
    }

    pub fn id(&self) -> &RunId {
        &self.saved.id
    }

    pub fn has_ended(&self) -> bool {
        self.saved.end.is_some()
    }

    /// True if nothing of it has reached the shell, unless the turn is its own.
    pub fn is_waiting(&self) -> bool {
        self.saved.start.is_none() && !self.has_ended()
    }

    pub fn is_attended(&self) -> bool {
        matches!(self.caller, CallerState::Present(_) | CallerState::Expected(_))
    }

    /// True while it must be remembered, even if only to be stopped at its timeout.
    pub fn is_needed(&self) -> bool {
        self.caller != CallerState::Gone || (self.saved.until.is_some() && !self.is_waiting())
    }

    pub fn script(&self) -> Option<&Script> {
        self.script.as_ref()
    }

    pub fn take_script(&mut self) -> Option<Script> {
        self.script.take()
    }

    pub fn lose_caller(&mut self, now: Instant) {
        self.caller =
            if self.saved.acks { CallerState::Expected(now + HOLD_FOR) } else { CallerState::Gone };
    }

    pub fn ack(&mut self, offset: Offset) {
        self.received = self.received.max(offset);
    }

    /// The offset from which the output must be kept for its caller.
    pub fn needs_from(&self, io: &SessionIo) -> Option<Offset> {
        let from = self.saved.start?.offset.max(self.received).max(io.output.start());
        let has_all = self.saved.end.as_ref().is_some_and(|end| from >= end.offset);
        let may_read = self.saved.acks || matches!(self.caller, CallerState::Present(_));
        (self.is_attended() && may_read && !has_all).then_some(from)
    }

    pub fn begin(&mut self, offset: Offset, io: &SessionIo, now: Now) {
        self.saved.start = Some(OutputStart { offset, at: now.wall, skipped: skipped(io) });
    }

    pub fn note_interrupt(&mut self, io: &SessionIo) {
        self.saved.additions.add_interrupt(io.output.end());
    }

    /// For one that has not begun.
    pub fn fail(&mut self, why: &str) {
        let end = OutputEnd {
            offset: Offset(0),
            status: STATUS_FAILURE,
            duration_ms: 0,
            failed: true,
            message: Some(why.into()),
        };
        (self.script, self.saved.until, self.saved.end) = (None, None, Some(end));
    }

    /// Its output ends at `offset`.
    pub fn end(&mut self, ending: RunEnding<'_>, offset: Offset, now: Now) {
        let (has_begun, has_timed_out) = (self.saved.start.is_some(), self.saved.stops > 0);
        let (status, message) = match ending {
            RunEnding::TimedOut if !has_begun => (
                STATUS_TIMEOUT,
                format!(
                    "timed out before the command could begin: {}",
                    self.wait_reason.describe().1
                ),
            ),
            RunEnding::TimedOut => (
                STATUS_TIMEOUT,
                "timed out, and the command ignores Ctrl-C; it may still be running".into(),
            ),
            RunEnding::Exited(_) if has_timed_out => {
                (STATUS_TIMEOUT, "timed out, so the command was interrupted".into())
            }
            RunEnding::Exited(status) => (status, String::new()),
            RunEnding::Interrupted => {
                return self.end(RunEnding::Exited(STATUS_INTERRUPTED), offset, now);
            }
            RunEnding::Inexact(status)
                if self.saved.start.is_some_and(|start| start.offset == offset) =>
            {
                (status, String::new())
            }
            RunEnding::Inexact(status) => {
                let why = format!(
                    "a program left the terminal's line ends changed, so those in the output may be wrong; the status was {status}"
                );
                return self.end(RunEnding::Failed(&why), offset, now);
            }
            RunEnding::InterruptedEarly => {
                (STATUS_INTERRUPTED, "interrupted before the command began".into())
            }
            RunEnding::SessionEnded(close) if has_begun && close.reason == Reason::Exited => {
                (if has_timed_out { STATUS_TIMEOUT } else { close.status() }, close.message.clone())
            }
            RunEnding::SessionEnded(close) => {
                let when =
                    if has_begun { "while the command ran" } else { "before the command began" };
                let why = format!("the session ended {when} ({}): {}", close.reason, close.message);
                return self.end(RunEnding::Failed(&why), offset, now);
            }
            RunEnding::Failed(why) => (STATUS_FAILURE, why.into()),
        };
        let took = self.saved.start.and_then(|start| now.wall.duration_since(start.at).ok());
        self.saved.end = Some(OutputEnd {
            offset,
            status,
            duration_ms: took.unwrap_or_default().as_millis() as u64,
            failed: matches!(ending, RunEnding::Failed(_)),
            message: Some(message).filter(|message| !message.is_empty()),
        });
        (self.script, self.saved.until) = (None, None);
    }

    /// Returns a key that is due to stop it, if the shell `has_script`.
    pub fn update(
        &mut self,
        has_script: bool,
        output_end: Offset,
        io: &SessionIo,
        now: Now,
    ) -> Option<u8> {
        self.is_quiet_until.take_if(|at| now.instant >= *at);
        self.caller = match self.caller {
            CallerState::Expected(at) if now.instant >= at => {
                CallerState::Overdue(now.instant + REMEMBER_FOR - HOLD_FOR)
            }
            CallerState::Overdue(at) if now.instant >= at => CallerState::Gone,
            caller => caller,
        };
        if let (Some(start), None) = (&mut self.saved.start, &self.saved.end) {
            self.saved.lost += skipped(io).saturating_sub(start.skipped);
            start.skipped = start.skipped.max(skipped(io));
        }
        self.saved.until.filter(|&until| now.wall >= until)?;
        let next = STOP_KEYS.get(self.saved.stops).filter(|_| has_script);
        self.saved.stops += 1;
        match next {
            Some(&(_, patience)) => self.saved.until = Some(now.wall + patience),
            None => self.end(RunEnding::TimedOut, output_end, now),
        }
        next.map(|&(key, _)| key)
    }

    pub fn deadline(&self, now: Now) -> Option<Instant> {
        let until = self
            .saved
            .until
            .map(|at| now.instant + at.duration_since(now.wall).unwrap_or_default());
        let caller = match self.caller {
            CallerState::Expected(at) | CallerState::Overdue(at) => Some(at),
            CallerState::Present(_) | CallerState::Gone => None,
        };
        [until, caller, self.is_quiet_until].into_iter().flatten().min()
    }

    /// What follows on `told`, if anything does yet. While it runs, its output ends at `output_end`.
    pub fn next_message(
        &mut self,
        told: &CallerPosition,
        output_end: Offset,
        io: &SessionIo,
    ) -> Option<RunMessage> {
        let Some(start) = self.saved.start else {
            return self.end_message().or_else(|| self.waiting_message(told));
        };
        let Some(asked) = told.offset else {
            return Some(RunMessage::Started { offset: start.offset });
        };
        let end = self.saved.end.as_ref().map_or(output_end, |end| end.offset);
        let asked = asked.clamp(start.offset, end.max(start.offset));
        let from = asked.max(io.output.start().min(end));
        self.saved.lost += from - asked.max(self.received.min(from));
        if from > asked || !self.saved.acks {
            self.ack(from);
        }
        let to = end.min(from + MAX_FRAME as u64);
        let is_last = self.has_ended() && to == end;
        match self.saved.additions.remove_from(&io.output.bytes(from..to), from, is_last) {
            (_, 0) => self.end_message(),
            (bytes, len) => {
                Some(RunMessage::Output { data: RunData::new(bytes), offset: from + len as u64 })
            }
        }
    }

    fn waiting_message(&self, told: &CallerPosition) -> Option<RunMessage> {
        let (reason, message) = self.wait_reason.describe();
        let is_news =
            self.wait_reason != WaitReason::Moment && told.reason.as_deref() != Some(reason);
        (is_news && self.is_quiet_until.is_none())
            .then(|| RunMessage::Waiting { reason: reason.into(), message })
    }

    fn end_message(&self) -> Option<RunMessage> {
        let OutputEnd { status, duration_ms, failed, message, .. } = self.saved.end.clone()?;
        let whole =
            RunEnd { status, timed_out: self.saved.stops > 0, duration_ms, failed, message };
        Some(RunMessage::End(match self.saved.lost {
            0 => whole,
            lost => {
                let why = format!(
                    "{lost} bytes of output were lost while a link was down; the status was {status}"
                );
                RunEnd { status: STATUS_FAILURE, failed: true, message: Some(why), ..whole }
            }
        }))
    }
}

fn skipped(io: &SessionIo) -> u64 {
    io.link.as_ref().map_or(0, |link| link.skipped)
}
