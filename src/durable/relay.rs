//! Carries bytes between the session's terminal and whichever link is up, until the shell has ended.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;

use super::control::Control;
use super::frames::{FromHolder, ToHolder, WindowSize};
use super::link::{Link, LinkEvent};
use super::protocol::{BridgePlan, BridgeTask, Outcome, ToBridge};
use super::redial::Redialer;
use super::streams::{InputStream, OutputStream};
use super::terminal::BridgeTerminal;
use crate::os::poll_timeout;
use crate::os::process::ExitStatus;
use crate::protocol::LinkReport;

const READ_LEN: usize = 64 * 1024;
/// How long the holder gets to confirm its end. It gives a shell 2 s to exit.
const END_WITHIN: Duration = Duration::from_secs(4);
/// The same if the link is down. Also how long an order to hang up may follow the terminal's own
/// hang-up, after which the keeper gives us 2 s.
const LINGER_FOR: Duration = Duration::from_millis(1500);
const CHECK_SOCKET_EVERY: Duration = Duration::from_secs(10);

/// Whether the bridge is relaying, or how it is ending.
#[derive(PartialEq)]
enum BridgeStage {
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
    /// The terminal has closed. Unless the server orders a hang-up, the shell is left for the next
    /// bridge.
    Leaving {
        until: Instant,
    },
    /// Only the last output is left to write.
    Done(Option<Outcome>),
}

/// The state of the bridge's main loop.
pub struct Bridge {
    stage: BridgeStage,
    terminal: BridgeTerminal,
    redialer: Redialer,
    control: Control,
    input: InputStream,
    output: OutputStream,
    /// `None` until `Resume` has been sent on the present link.
    told_size: Option<WindowSize>,
    is_quiet: bool,
    check_socket_at: Instant,
}

impl Bridge {
    pub fn start(plan: &BridgePlan) -> io::Result<Self> {
        let (mut terminal, now) = (BridgeTerminal::open()?, Instant::now());
        let control = Control::open(&plan.socket).map_err(|error| {
            io::Error::other(format!("cannot listen on {}: {error}", plan.socket.display()))
        })?;
        let (stage, first) = if let BridgeTask::Start { script, term } = &plan.task {
            let (modes, timeout) = (BridgeTerminal::modes(), plan.holder.timeout_secs);
            let start = json!({"script": script, "term": term, "modes": modes, "timeout": timeout});
            (BridgeStage::Starting, Some(Link::first(plan, start, BridgeTerminal::fd())?))
        } else {
            terminal.take();
            (BridgeStage::PickingUp, None)
        };
        Ok(Self {
            stage,
            terminal,
            redialer: Redialer::new(plan.clone(), first, now),
            control,
            input: InputStream::default(),
            output: OutputStream::default(),
            told_size: None,
            is_quiet: plan.holder.dialer.is_quiet,
            check_socket_at: now + CHECK_SOCKET_EVERY,
        })
    }

    /// `None` if the server ordered it to end.
    pub fn run(mut self) -> Option<Outcome> {
        let mut buffer = vec![0; READ_LEN];
        loop {
            let ready = self.wait();
            let now = Instant::now();
            if self.terminal.read(&ready, &mut buffer, &mut self.input, now) {
                self.redialer.wake(false);
            }
            self.receive_from_holder(&ready, &mut buffer, now);
            self.terminal.write(&mut self.output);
            self.receive_control(&ready, now);
            self.update(now);
            self.transmit(now);
            self.control
                .report(&LinkReport { skipped: self.output.skipped(), ..self.redialer.report() });
            if let BridgeStage::Done(outcome) = &self.stage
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
        self.redialer.watch(&mut poller);
        self.control.watch(&mut poller);
        let own = match self.stage {
            BridgeStage::Ending { until, .. } | BridgeStage::Leaving { until } => Some(until),
            _ => None,
        };
        let deadlines = [own, self.terminal.deadline(), self.redialer.deadline(Instant::now())];
        poller.wait(deadlines.into_iter().flatten().min())
    }

    fn receive_from_holder(&mut self, ready: &Readable, buffer: &mut [u8], now: Instant) {
        let Self { stage, terminal, input, output, told_size, is_quiet, .. } = self;
        let (received, mut is_gone) = (output.received(), false);
        self.redialer.receive(ready, buffer, now, |event| match event {
            LinkEvent::Text { bytes, is_stderr }
                if *stage == BridgeStage::Starting && !(is_stderr && *is_quiet) =>
            {
                output.show(bytes);
                // Now, while the terminal still turns line feeds into line breaks.
                terminal.write(output);
            }
            LinkEvent::Text { .. } => {}
            LinkEvent::Frame(FromHolder::Hello { end }, typed) => {
                match stage {
                    BridgeStage::Starting => *stage = BridgeStage::Running,
                    BridgeStage::PickingUp => {
                        output.mark_as_past(end);
                        terminal.force_redraw(now);
                        *stage = BridgeStage::Running;
                    }
                    BridgeStage::Ending { is_sent, .. } => *is_sent = false,
                    _ => {}
                }
                terminal.take();
                input.resume(typed);
                *told_size = None;
            }
            LinkEvent::Frame(FromHolder::Gone, _) => is_gone = true,
            LinkEvent::Frame(frame, typed) => {
                input.ack(typed);
                match frame {
                    FromHolder::Output(bytes) => output.receive(bytes),
                    FromHolder::Skip { offset, modes } => {
                        output.skip(offset, &modes);
                        terminal.force_redraw(now);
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
            self.redialer.note_output();
        }
        if is_gone {
            self.finish(
                if self.redialer.is_overdue() { Outcome::TimedOut } else { Outcome::Gone },
                Ok(()),
            );
        }
    }

    fn receive_control(&mut self, ready: &Readable, now: Instant) {
        for message in self.control.receive(ready) {
            match message {
                ToBridge::Watch => {}
                ToBridge::Wake { is_person } => self.redialer.wake(is_person),
                ToBridge::Ask(prompt) => self.redialer.ask(prompt, now),
                ToBridge::Answer(answer) => self.redialer.answer(answer, now),
                ToBridge::HangUp
                    if matches!(self.stage, BridgeStage::Starting | BridgeStage::Done(_)) =>
                {
                    self.control.report_hung_up(Ok(()));
                    self.stage = BridgeStage::Done(None);
                }
                ToBridge::HangUp => {
                    self.redialer.wake(false);
                    self.stage.end(
                        None,
                        now + if self.redialer.is_up() { END_WITHIN } else { LINGER_FOR },
                    );
                }
            }
        }
        if let Some(answer) = self.redialer.take_answer() {
            self.control.answer(answer);
        }
        if now >= self.check_socket_at && !self.terminal.is_hung_up() {
            self.check_socket_at = now + CHECK_SOCKET_EVERY;
            self.control.keep_socket();
        }
    }

    fn update(&mut self, now: Instant) {
        let why = || self.redialer.report().message;
        match self.stage {
            BridgeStage::Starting if self.terminal.is_hung_up() => {
                self.stage = BridgeStage::Done(None)
            }
            BridgeStage::Starting if !self.redialer.has_any() => {
                self.finish(Outcome::NotStarted(why()), Ok(()))
            }
            BridgeStage::Running | BridgeStage::PickingUp if self.terminal.is_hung_up() => {
                self.stage = BridgeStage::Leaving { until: now + LINGER_FOR }
            }
            BridgeStage::Running | BridgeStage::PickingUp
                if self.redialer.has_failed() && self.redialer.is_overdue() =>
            {
                self.finish(Outcome::TimedOut, Ok(()))
            }
            BridgeStage::Leaving { until } if now >= until => self.stage = BridgeStage::Done(None),
            BridgeStage::Ending { until, .. } if now >= until => {
                let why =
                    if self.redialer.is_up() { "the box did not confirm it".into() } else { why() };
                self.finish(Outcome::Gone, Err(why))
            }
            _ => {}
        }
        self.redialer
            .update(!matches!(self.stage, BridgeStage::Leaving { .. } | BridgeStage::Done(_)), now);
    }

    /// `outcome` counts only if nothing else had begun to end it.
    fn finish(&mut self, outcome: Outcome, hung_up: Result<(), String>) {
        self.control.report_hung_up(hung_up);
        self.stage =
            BridgeStage::Done(match std::mem::replace(&mut self.stage, BridgeStage::Running) {
                BridgeStage::Ending { outcome, .. } | BridgeStage::Done(outcome) => outcome,
                _ => Some(outcome),
            });
    }

    fn transmit(&mut self, now: Instant) {
        let Self { stage, redialer, input, output, .. } = self;
        redialer.flush();
        let size = self.terminal.size();
        while redialer.can_send() {
            let frame = match (&mut *stage, self.told_size.replace(size)) {
                (BridgeStage::Ending { is_sent: is_sent @ false, .. }, _) => {
                    *is_sent = true;
                    ToHolder::HangUp
                }
                (BridgeStage::Running, None) => {
                    ToHolder::Resume { offset: output.received(), size }
                }
                (BridgeStage::Running, Some(told)) if told != size => ToHolder::Resize(size),
                (stage, _) => {
                    let is_running = matches!(stage, BridgeStage::Running);
                    match is_running.then(|| input.next_frame()).flatten() {
                        Some(bytes) => ToHolder::Input(bytes),
                        None if output.needs_ack() => ToHolder::Ack,
                        None => break,
                    }
                }
            };
            redialer.send(&frame, output.take_ack(), now);
        }
        redialer.ping_if_due(|| output.take_ack(), now);
    }
}

impl BridgeStage {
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
        let _ = poll(&mut self.0, timeout.map(poll_timeout).as_ref());
        let ready = self.0.iter().filter(|fd| !(fd.revents() - PollFlags::OUT).is_empty());
        Readable(ready.map(|fd| fd.as_fd().as_raw_fd()).collect())
    }
}

impl Readable {
    pub fn has(&self, fd: impl AsFd) -> bool {
        self.0.contains(&fd.as_fd().as_raw_fd())
    }
}
