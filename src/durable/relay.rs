//! Carries bytes between the session's terminal and whichever link is up, until the shell has ended.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;

use super::control::Control;
use super::frames::{FromHolder, ToHolder, WindowSize};
use super::link::{Heard, Link};
use super::protocol::{Outcome, Plan, Task, ToBridge};
use super::redial::Links;
use super::streams::{Input, Output};
use super::terminal::Terminal;
use crate::os::process::ExitStatus;
use crate::protocol::LinkReport;

const READ_LEN: usize = 64 * 1024;
/// How long the holder gets to confirm its end. It gives a shell 2 s to exit.
const END_WITHIN: Duration = Duration::from_secs(4);
/// The same if the link is down. Also how long an order to hang up may follow the terminal's own
/// hang-up, after which the keeper gives us 2 s.
const LINGER_FOR: Duration = Duration::from_millis(1500);
const CHECK_SOCKET_EVERY: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
enum RelayStage {
    /// No holder has answered yet.
    Starting,
    PickingUp,
    Running,
    /// The holder is being ended. With no outcome, the server has asked for that.
    Ending {
        outcome: Option<Outcome>,
        until: Instant,
        is_sent: bool,
    },
    /// The terminal has gone. Unless the server says so, the shell is left for the next bridge.
    Leaving {
        until: Instant,
    },
    /// Only the last output is left to write.
    Done(Option<Outcome>),
}

/// The state of the bridge's main loop.
pub struct Relay {
    stage: RelayStage,
    terminal: Terminal,
    links: Links,
    control: Control,
    input: Input,
    output: Output,
    /// `None` until the link that is up has been told where to resume.
    told_size: Option<WindowSize>,
    is_quiet: bool,
    check_socket_at: Instant,
}

impl Relay {
    pub fn start(plan: &Plan) -> io::Result<Self> {
        let (mut terminal, now) = (Terminal::open()?, Instant::now());
        let control = Control::open(&plan.socket).map_err(|error| {
            io::Error::other(format!("cannot listen on {}: {error}", plan.socket.display()))
        })?;
        let (stage, first) = if let Task::Start { script, term } = &plan.task {
            let (modes, timeout) = (Terminal::modes(), plan.holder.timeout_secs);
            let start = json!({"script": script, "term": term, "modes": modes, "timeout": timeout});
            (RelayStage::Starting, Some(Link::first(plan, start, Terminal::fd())?))
        } else {
            terminal.take();
            (RelayStage::PickingUp, None)
        };
        Ok(Self {
            stage,
            terminal,
            links: Links::new(plan.clone(), first, now),
            control,
            input: Input::default(),
            output: Output::default(),
            told_size: None,
            is_quiet: plan.holder.dialer.is_quiet,
            check_socket_at: now + CHECK_SOCKET_EVERY,
        })
    }

    /// `None` if it was told to end.
    pub fn run(mut self) -> Option<Outcome> {
        let mut buffer = vec![0; READ_LEN];
        loop {
            let ready = self.wait();
            let now = Instant::now();
            if self.terminal.read(&ready, &mut buffer, &mut self.input, now) {
                self.links.wake(false);
            }
            self.hear_holder(&ready, &mut buffer, now);
            self.terminal.write(&mut self.output);
            self.hear_control(&ready, now);
            self.update(now);
            self.transmit(now);
            self.control
                .report(&LinkReport { skipped: self.output.skipped(), ..self.links.report() });
            if let RelayStage::Done(outcome) = &self.stage
                && (outcome.is_none()
                    || self.output.unwritten().is_empty()
                    || self.terminal.is_hung_up())
            {
                return outcome.clone();
            }
        }
    }

    fn wait(&self) -> Readable {
        let mut poller = Poller::default();
        self.terminal.watch(&mut poller, &self.input, &self.output);
        self.links.watch(&mut poller);
        self.control.watch(&mut poller);
        let own = match self.stage {
            RelayStage::Ending { until, .. } | RelayStage::Leaving { until } => Some(until),
            _ => None,
        };
        let deadlines = [own, self.terminal.deadline(), self.links.deadline(Instant::now())];
        poller.wait(deadlines.into_iter().flatten().min())
    }

    fn hear_holder(&mut self, ready: &Readable, buffer: &mut [u8], now: Instant) {
        let Self { stage, terminal, input, output, told_size, is_quiet, .. } = self;
        let (received, mut is_gone) = (output.received(), false);
        self.links.receive(ready, buffer, now, |heard| match heard {
            Heard::Text { bytes, is_stderr }
                if *stage == RelayStage::Starting && !(is_stderr && *is_quiet) =>
            {
                output.show(bytes);
                // Now, while the terminal still turns line feeds into line breaks.
                terminal.write(output);
            }
            Heard::Text { .. } => {}
            Heard::Frame(FromHolder::Hello { end }, typed) => {
                match stage {
                    RelayStage::Starting => *stage = RelayStage::Running,
                    RelayStage::PickingUp => {
                        output.mark_as_past(end);
                        terminal.jolt(now);
                        *stage = RelayStage::Running;
                    }
                    RelayStage::Ending { is_sent, .. } => *is_sent = false,
                    _ => {}
                }
                terminal.take();
                input.resume(typed);
                *told_size = None;
            }
            Heard::Frame(FromHolder::Gone, _) => is_gone = true,
            Heard::Frame(frame, typed) => {
                input.ack(typed);
                match frame {
                    FromHolder::Output(bytes) => output.receive(bytes),
                    FromHolder::Skip { offset, modes } => {
                        output.skip(offset, &modes);
                        terminal.jolt(now);
                    }
                    FromHolder::Exit { status } => {
                        stage.end(Some(Outcome::Exited(exit_status(status))), now + END_WITHIN)
                    }
                    FromHolder::Failed { why } => {
                        stage.end(Some(Outcome::NotStarted(why)), now + END_WITHIN)
                    }
                    _ => {}
                }
            }
        });
        if self.output.received() != received || !self.output.unwritten().is_empty() {
            self.links.note_output();
        }
        if is_gone {
            self.finish(
                if self.links.is_overdue() { Outcome::TimedOut } else { Outcome::Gone },
                Ok(()),
            );
        }
    }

    fn hear_control(&mut self, ready: &Readable, now: Instant) {
        for message in self.control.receive(ready) {
            match message {
                ToBridge::Watch => {}
                ToBridge::Wake { is_person } => self.links.wake(is_person),
                ToBridge::Ask(prompt) => self.links.ask(prompt, now),
                ToBridge::Answer(answer) => self.links.answer(answer, now),
                ToBridge::HangUp
                    if matches!(self.stage, RelayStage::Starting | RelayStage::Done(_)) =>
                {
                    self.control.tell_hung_up(Ok(()));
                    self.stage = RelayStage::Done(None);
                }
                ToBridge::HangUp => {
                    self.links.wake(false);
                    self.stage
                        .end(None, now + if self.links.is_up() { END_WITHIN } else { LINGER_FOR });
                }
            }
        }
        if let Some(answer) = self.links.take_answer() {
            self.control.answer(answer);
        }
        if now >= self.check_socket_at && !self.terminal.is_hung_up() {
            self.check_socket_at = now + CHECK_SOCKET_EVERY;
            self.control.keep_socket();
        }
    }

    fn update(&mut self, now: Instant) {
        let why = || self.links.report().message;
        match self.stage {
            RelayStage::Starting if self.terminal.is_hung_up() => {
                self.stage = RelayStage::Done(None)
            }
            RelayStage::Starting if !self.links.has_any() => {
                self.finish(Outcome::NotStarted(why()), Ok(()))
            }
            RelayStage::Running | RelayStage::PickingUp if self.terminal.is_hung_up() => {
                self.stage = RelayStage::Leaving { until: now + LINGER_FOR }
            }
            RelayStage::Running | RelayStage::PickingUp
                if self.links.has_failed() && self.links.is_overdue() =>
            {
                self.finish(Outcome::TimedOut, Ok(()))
            }
            RelayStage::Leaving { until } if now >= until => self.stage = RelayStage::Done(None),
            RelayStage::Ending { until, .. } if now >= until => {
                let why =
                    if self.links.is_up() { "the box did not confirm it".into() } else { why() };
                self.finish(Outcome::Gone, Err(why))
            }
            _ => {}
        }
        self.links
            .update(!matches!(self.stage, RelayStage::Leaving { .. } | RelayStage::Done(_)), now);
    }

    /// `outcome` counts only if nothing else had begun to end it.
    fn finish(&mut self, outcome: Outcome, hung_up: Result<(), String>) {
        self.control.tell_hung_up(hung_up);
        self.stage =
            RelayStage::Done(match std::mem::replace(&mut self.stage, RelayStage::Running) {
                RelayStage::Ending { outcome, .. } | RelayStage::Done(outcome) => outcome,
                _ => Some(outcome),
            });
    }

    fn transmit(&mut self, now: Instant) {
        let Self { stage, links, input, output, .. } = self;
        links.flush();
        let size = self.terminal.size();
        while links.can_send() {
            let frame = match (&mut *stage, self.told_size.replace(size)) {
                (RelayStage::Ending { is_sent: is_sent @ false, .. }, _) => {
                    *is_sent = true;
                    ToHolder::HangUp
                }
                (RelayStage::Running, None) => ToHolder::Resume { offset: output.received(), size },
                (RelayStage::Running, Some(told)) if told != size => ToHolder::Resize(size),
                (RelayStage::Running, _) if let Some(bytes) = input.next_frame() => {
                    ToHolder::Input(bytes)
                }
                _ if output.needs_ack() => ToHolder::Ack,
                _ => break,
            };
            links.send(&frame, output.take_ack(), now);
        }
        links.ping_if_due(|| output.take_ack(), now);
    }
}

impl RelayStage {
    /// The first reason wins.
    fn end(&mut self, outcome: Option<Outcome>, until: Instant) {
        if !matches!(self, Self::Ending { .. } | Self::Done(_)) {
            *self = Self::Ending { outcome, until, is_sent: false };
        }
    }
}

fn exit_status(status: i32) -> ExitStatus {
    u8::try_from(status).map_or(ExitStatus::Signal(status.saturating_neg()), ExitStatus::Code)
}

/// The descriptors for one call of `poll`.
#[derive(Default)]
pub struct Poller<'a>(Vec<PollFd<'a>>);

/// Those that can be read, or have closed. A write is simply tried.
pub struct Readable(Vec<RawFd>);

impl<'a> Poller<'a> {
    pub fn read(&mut self, fd: BorrowedFd<'a>) {
        self.0.push(PollFd::from_borrowed_fd(fd, PollFlags::IN));
    }

    pub fn write(&mut self, fd: BorrowedFd<'a>) {
        self.0.push(PollFd::from_borrowed_fd(fd, PollFlags::OUT));
    }

    pub fn wait(mut self, until: Option<Instant>) -> Readable {
        let timeout = until.map(|at| at.saturating_duration_since(Instant::now()));
        // After a failure, such as a signal, nothing is ready and the caller comes round again.
        let _ = poll(&mut self.0, timeout.and_then(|timeout| timeout.try_into().ok()).as_ref());
        let ready = self.0.iter().filter(|fd| !(fd.revents() - PollFlags::OUT).is_empty());
        Readable(ready.map(|fd| fd.as_fd().as_raw_fd()).collect())
    }
}

impl Readable {
    pub fn has(&self, fd: impl AsFd) -> bool {
        self.0.contains(&fd.as_fd().as_raw_fd())
    }
}
