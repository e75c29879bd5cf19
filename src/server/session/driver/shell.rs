//! The PTY, the process on it, and the transport that the process is.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use rustix::process::Signal;
use tokio::time::{Sleep, sleep, timeout};

use super::health_check::HealthCheck;
use super::link_watch::LinkWatch;
use super::state_writer;
use crate::durable::ToBridge;
use crate::keeper::EXIT_WITHIN;
use crate::keeper::client::KeeperHandle;
use crate::os::memory::{MAX_READ, Ring};
use crate::os::process::ExitStatus;
use crate::protocol::{Activity, Close, LinkReport, LinkState, Offset, Pixels, Size};
use crate::server::output::Output;
use crate::server::pty::{LineMode, Pty, unread_len};
use crate::server::session::activity::ActivityProbe;
use crate::server::session::core::{CoreEvent, Stage, StartSign};
use crate::server::transport::{Filtered, StartProgress, Trailer, Transport};

/// How long a hang-up waits for a shell to say which process it is.
const PID_WITHIN: Duration = Duration::from_secs(3);
/// How input goes to a transport that needs it slow.
const SLOW_PIECE: usize = 1024;
const SLOW_GAP: Duration = Duration::from_micros(500);
/// As often as ssh's, and well within the idle timeout of any load balancer.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(15);
/// How long output that may be the start of a trailer is held. A program may be waiting for its answer.
const HOLD_FOR: Duration = Duration::from_secs(1);
/// More than a PTY holds. A background job that floods cannot keep an ended session open.
const MAX_DRAIN: usize = 256 * 1024;

/// Whether the PTY still has a process to read from.
#[derive(Clone, Copy)]
enum Reading {
    Open,
    /// The process has closed its terminal. It may live on; its exit is an event of its own.
    Closed,
    /// The process has exited, and at most this many more bytes are read.
    Draining(ExitStatus, usize),
}

/// The I/O with one shell.
pub struct Shell {
    /// `None` once it has been hung up.
    pty: Option<Pty>,
    keeper: KeeperHandle,
    pub transport: Transport,
    reading: Reading,
    health_check: Option<Box<HealthCheck>>,
    /// Only for a durable session.
    link: Option<Box<LinkWatch>>,
    /// Checks of what it is running. Each ends in an event for the core.
    checks: Vec<BoxFuture<'static, CoreEvent<'static>>>,
    /// No input is written until this is over.
    pause: Option<Pin<Box<Sleep>>>,
    keepalive: Option<Pin<Box<Sleep>>>,
    /// When this is over, what is held was no trailer.
    hold: Option<Pin<Box<Sleep>>>,
}

/// The result of a read from the PTY.
pub enum Read {
    /// Readiness is edge-triggered: if `drained` is false, read again without waiting.
    Bytes { drained: bool },
    /// The process has exited, and all that it wrote has been read.
    Finished,
}

impl Shell {
    pub fn new(pty: Option<Pty>, keeper: KeeperHandle, transport: Transport) -> Self {
        let link = transport.durable().map(|durable| LinkWatch::new(durable.socket.clone()).into());
        Self {
            pty,
            keeper,
            transport,
            reading: Reading::Open,
            health_check: None,
            link,
            checks: Vec::new(),
            pause: None,
            keepalive: None,
            hold: None,
        }
    }

    pub(super) fn stage(&self) -> Stage {
        match self.transport.is_up() {
            true => Stage::Running,
            false if self.transport.connects_silently() => Stage::Starting(StartSign::Silent),
            false => Stage::Starting(StartSign::Output),
        }
    }

    pub(super) fn resize(&self, size: Size, pixels: Pixels) {
        self.pty.iter().for_each(|pty| pty.resize(size, pixels));
    }

    /// Finishes the change of size and the read that a crash cut off.
    pub(super) fn catch_up(&mut self, output: &mut Output) {
        if self.pty.as_ref().and_then(Pty::size) != Some(output.size()) {
            self.resize(output.size(), Pixels::default());
        }
        self.finish_read(output.ring_mut());
        output.catch_up();
    }

    /// A size that the box already has changes nothing there.
    pub(super) fn repeat_size(&self) {
        self.pty.iter().for_each(|pty| pty.signal_foreground(Signal::WINCH));
    }

    pub(super) fn keep_link_alive(&mut self, cx: &mut Context<'_>) {
        let timer = || Box::pin(sleep(KEEPALIVE_EVERY));
        while self.transport.needs_keepalive()
            && self.keepalive.get_or_insert_with(timer).as_mut().poll(cx).is_ready()
        {
            self.keepalive = None;
            self.repeat_size();
        }
    }

    pub(super) fn weak_pty(&self) -> Weak<OwnedFd> {
        self.pty.as_ref().map(|pty| Arc::downgrade(&pty.fd())).unwrap_or_default()
    }

    /// Has the current runtime watch the PTY.
    pub(super) fn move_to_this_runtime(&mut self) {
        if let Some(Err(error)) = self.pty.as_mut().map(Pty::move_to_this_runtime) {
            tracing::error!(%error, "cannot watch the shell's terminal");
        }
    }

    /// The pid that leads the process group which has the terminal.
    pub(super) fn foreground(&self) -> Option<u32> {
        self.pty.as_ref()?.foreground()
    }

    pub(super) fn has_unread(&self) -> bool {
        self.pty.as_ref().is_some_and(Pty::has_unread)
    }

    pub(super) fn exit_status(&self) -> Option<ExitStatus> {
        if let Reading::Draining(status, _) = self.reading { Some(status) } else { None }
    }

    /// The status in the trailer, once the output has been read as far as that.
    pub(super) fn trailer_status(&self, ring: &mut Ring) -> Option<ExitStatus> {
        let (held, trailer) = self.held_for_trailer(ring)?;
        trailer.status(&held).map(ExitStatus::Code)
    }

    /// What is held because it may be the trailer, which is only put together if there is any.
    fn held_for_trailer(&self, ring: &mut Ring) -> Option<(Vec<u8>, Trailer)> {
        let held = ring.has_uncommitted().then(|| ring.uncommitted())?;
        Some((held, self.transport.trailer()?))
    }

    /// Ready with how many of `bytes` are done with. Those that nothing can read are thrown away.
    pub(super) fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<usize> {
        let Some(pty) = &mut self.pty else { return Poll::Ready(bytes.len()) };
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
        }
        let is_slow = self.transport.needs_slow_input() && bytes.len() >= SLOW_PIECE;
        let written =
            ready!(pty.poll_write(cx, if is_slow { &bytes[..SLOW_PIECE] } else { bytes }));
        self.pause = is_slow.then(|| Box::pin(sleep(SLOW_GAP)));
        Poll::Ready(written.ok().filter(|&len| len > 0).unwrap_or(bytes.len()))
    }

    /// Types what the transport's handshake has to send. Ready once other input may follow.
    pub(super) fn poll_handshake(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.transport.to_type.is_empty() {
            let mut bytes = std::mem::take(&mut self.transport.to_type);
            let written = self.poll_write(cx, &bytes).map(|len| drop(bytes.drain(..len)));
            self.transport.to_type = bytes;
            ready!(written);
        }
        if self.transport.holds_keys() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Ready if the box has gone though the transport goes on. `traffic` is what has been printed and typed.
    pub(super) fn poll_box_gone(
        &mut self,
        cx: &mut Context<'_>,
        traffic: (Offset, u64),
        now: Instant,
    ) -> Poll<Close> {
        if !self.transport.may_freeze() || self.exit_status().is_some() {
            return Poll::Pending;
        }
        let health_check = self.health_check.get_or_insert_with(|| HealthCheck::new(now).into());
        health_check.poll(cx, &self.transport, traffic, now)
    }

    pub(super) fn poll_link(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<LinkReport> {
        let report = ready!(self.link.as_mut().map_or(Poll::Pending, |link| link.poll(cx)));
        if report.state == LinkState::Down && self.transport.may_freeze() {
            self.health_check.get_or_insert_with(|| HealthCheck::new(now).into()).check_soon(now);
        }
        Poll::Ready(report)
    }

    /// `pid` is the process that was started on the terminal.
    pub(super) fn check_foreground(&mut self, pid: Option<u32>) {
        let check = self.transport.foreground(self.pty.as_ref().and_then(Pty::foreground), pid);
        self.checks.push(check.map(CoreEvent::Foreground).boxed());
    }

    /// If the system does not answer, a job is most likely stuck in it.
    pub(super) fn check_job(&mut self, probe: ActivityProbe) {
        let answer = |found: Option<Vec<Activity>>| CoreEvent::Job {
            is_running: found.map_or(Some(true), |found| found[0].busy),
        };
        self.checks.push(ActivityProbe::run_all(vec![probe]).map(answer).boxed());
    }

    /// They are answered in the order in which they were asked for.
    pub(super) fn poll_check(&mut self, cx: &mut Context<'_>) -> Poll<CoreEvent<'static>> {
        let answer =
            ready!(self.checks.first_mut().map_or(Poll::Pending, |check| check.poll_unpin(cx)));
        drop(self.checks.remove(0));
        Poll::Ready(answer)
    }

    pub(super) fn send_to_bridge(&mut self, message: ToBridge) {
        if let Some(link) = &mut self.link {
            link.send(message);
        }
    }

    /// For a restart, after which nobody would reap a program that it had running.
    pub(super) fn cancel_health_check(&mut self) {
        self.health_check = None;
    }

    pub(super) fn watch_for_exit(&mut self, cx: &mut Context<'_>) {
        if let (None, Poll::Ready(status)) = (self.exit_status(), self.keeper.poll_exit(cx)) {
            self.reading = Reading::Draining(status, MAX_DRAIN);
        }
    }

    /// Adds a batch of up to about `room` bytes to `ring`, where a crash cannot lose them.
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        ring: &mut Ring,
        room: usize,
    ) -> Poll<Read> {
        if self.trailer_status(ring).is_some() {
            return Poll::Ready(Read::Finished);
        }
        // What the transport must filter is not output yet, so it stays in the ring's read area.
        let most = if self.transport.awaits_handshake() { room.min(MAX_READ) } else { room };
        let mut read = |fd: BorrowedFd<'_>, most: usize| {
            let known = if ring.needs_read_length() { unread_len(fd)? } else { None };
            let len = match known {
                Some(len) => ring.read_known(fd, len.min(most)),
                None => ring.read(fd, most),
            }?;
            if !self.transport.must_filter(|| LineMode::of(fd), || ring.uncommitted()) {
                ring.commit();
            }
            Ok(len)
        };
        let drained = match (&mut self.reading, &self.pty) {
            (Reading::Draining(_, left), pty) => {
                let pty = pty.as_ref().filter(|_| *left > 0);
                let Some(Ok((len @ 1.., _))) = pty.map(|pty| pty.read_now(most, &mut read)) else {
                    let held = ring.uncommitted();
                    if held.is_empty() || self.transport.is_own_last_line(&held) {
                        return Poll::Ready(Read::Finished);
                    }
                    ring.commit();
                    return Poll::Ready(Read::Bytes { drained: false });
                };
                *left = left.saturating_sub(len);
                false
            }
            (Reading::Open, Some(pty)) => match pty.poll_read(cx, most, read) {
                Poll::Pending => return self.poll_release(cx, ring),
                Poll::Ready((0, _)) => {
                    self.reading = Reading::Closed;
                    return Poll::Pending;
                }
                Poll::Ready((_, drained)) => drained,
            },
            (Reading::Open | Reading::Closed, _) => return Poll::Pending,
        };
        self.finish_read(ring);
        self.hold = None;
        Poll::Ready(Read::Bytes { drained })
    }

    /// Adds to `ring` what looked like the start of a trailer, once nothing has followed it for a while.
    fn poll_release(&mut self, cx: &mut Context<'_>, ring: &mut Ring) -> Poll<Read> {
        if self.held_for_trailer(ring).is_none() {
            return Poll::Pending;
        }
        ready!(self.hold.get_or_insert_with(|| Box::pin(sleep(HOLD_FOR))).as_mut().poll(cx));
        ring.commit();
        Poll::Ready(Read::Bytes { drained: true })
    }

    /// Adds to `ring` what is in its read area, which after a crash is the read that was cut off.
    fn finish_read(&mut self, ring: &mut Ring) {
        let bytes = ring.uncommitted();
        if bytes.is_empty() {
            return;
        }
        let may_be_changed = self.transport.awaits_handshake();
        let (output, held) = self.filter(&bytes);
        // In the read area, what is held is no output, and a crash cannot lose it.
        if may_be_changed {
            ring.push(&output);
            ring.put_in_read_area(&held);
        } else {
            ring.commit_all_but(held.len());
        }
    }

    /// Returns the shell's output in `bytes`, and the end of them that may not be.
    fn filter(&mut self, bytes: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let mode = self.pty.as_ref().map_or(LineMode::Raw, Pty::line_mode);
        let Filtered { output, held, has_changed } = self.transport.filter(bytes, mode);
        // Before any variables are typed: if the next server typed them again, the shell would run them.
        if has_changed {
            self.store_transport();
        }
        (output, held)
    }

    fn store_transport(&self) {
        state_writer::edit(&self.keeper, |stored| stored.transport = Some(self.transport.clone()));
    }

    /// `last` is the last byte that the transport wrote.
    pub(super) fn follow_start(&mut self, last: Option<u8>, now: Instant) -> StartProgress {
        let was_up = self.transport.is_up();
        let progress = self.transport.follow(
            || self.pty.as_ref().map(Pty::line_mode).unwrap_or_default(),
            last,
            now,
        );
        if self.transport.is_up() != was_up {
            self.store_transport();
        }
        // Wait for the bridge's first report, so that the reply to a start shows the link as up.
        let is_early = progress == StartProgress::Up
            && self.link.as_ref().is_some_and(|link| !link.has_report);
        if is_early { StartProgress::Connecting } else { progress }
    }

    /// As when a terminal window closes: the foreground job dies, a `nohup` job lives, and queued
    /// input is never typed. If it is interrupted, it can be begun again.
    pub(super) async fn hang_up(&mut self, mut close: Close) -> Close {
        if self.pty.is_some() && timeout(PID_WITHIN, self.learn_pid()).await != Ok(false) {
            close = self.transport.hang_up(close).await;
            // A restart may come before the end, and would not try again.
            state_writer::edit(&self.keeper, |stored| stored.ending = Some(close.clone()));
        }
        self.pty = None;
        self.keeper.hang_up();
        // One that is stuck in the kernel is left to the keeper.
        let _ =
            timeout(2 * EXIT_WITHIN, std::future::poll_fn(|cx| self.keeper.poll_exit(cx))).await;
        close
    }

    /// False if the transport ended first, having started nothing.
    async fn learn_pid(&mut self) -> bool {
        const MOST: usize = 256;
        let mut buffer = [0; MOST];
        while self.transport.awaits_pid() {
            let mut len = 0;
            let mut read = |fd: BorrowedFd<'_>, most: usize| {
                rustix::io::read(fd, &mut buffer[len..][..most]).inspect(|more| len += more)
            };
            let exchange = std::future::poll_fn(|cx| {
                let _ = self.poll_handshake(cx);
                let pty = self.pty.as_ref();
                pty.map_or(Poll::Ready((0, false)), |pty| pty.poll_read(cx, MOST, &mut read))
            });
            match exchange.await {
                (0, _) => return false,
                (len, _) => drop(self.filter(&buffer[..len])),
            }
        }
        true
    }
}

/// Whether a shell is to be hung up, or has exited by itself.
#[derive(Clone)]
pub enum EndCause {
    HangUp(Close),
    /// The process exited, and its transport is to say why. `tail` is its last output, as text.
    Exit {
        status: ExitStatus,
        tail: String,
    },
}

/// The shell at each point in its session's life. Ending it can take seconds; a restart interrupts
/// that, and the next server goes on.
#[derive(Default)]
pub enum ShellState {
    Running(Box<Shell>),
    /// It is to be ended, and that has not begun, or was interrupted.
    ToEnd(Box<Shell>, EndCause),
    /// The future gives the shell back, with its close unless it was interrupted.
    Ending {
        cause: EndCause,
        interrupt: AbortHandle,
        work: BoxFuture<'static, (Box<Shell>, Option<Close>)>,
    },
    /// There never was one, for this reason.
    Missing(Close),
    #[default]
    Gone,
}

impl ShellState {
    pub fn running(&mut self) -> Option<&mut Shell> {
        if let Self::Running(shell) = self { Some(shell) } else { None }
    }

    pub fn end(&mut self, cause: EndCause) {
        *self = match std::mem::take(self) {
            Self::Running(mut shell) => {
                // A hang-up may read the PTY, and a flood's runtime will be gone by then.
                shell.move_to_this_runtime();
                Self::ToEnd(shell, cause)
            }
            other => other,
        };
    }

    /// Ready once, when the shell is gone.
    pub fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<Close> {
        *self = match std::mem::take(self) {
            Self::Missing(close) => return Poll::Ready(close),
            Self::ToEnd(shell, cause) => Self::begin(shell, cause),
            other => other,
        };
        let Self::Ending { work, .. } = self else { return Poll::Pending };
        let (_, close) = ready!(work.poll_unpin(cx));
        *self = Self::Gone;
        Poll::Ready(close.expect("only `interrupt` aborts it"))
    }

    pub fn interrupt(&mut self) {
        *self = match std::mem::take(self) {
            Self::Ending { cause, interrupt, work } => {
                interrupt.abort();
                let (shell, _) = work.now_or_never().expect("it has been aborted");
                Self::ToEnd(shell, cause)
            }
            other => other,
        };
    }

    fn begin(mut shell: Box<Shell>, cause: EndCause) -> Self {
        let (interrupt, registration) = AbortHandle::new_pair();
        let own_cause = cause.clone();
        let work = async move {
            let end = async {
                match own_cause {
                    EndCause::HangUp(close) => shell.hang_up(close).await,
                    EndCause::Exit { status, tail } => shell.transport.explain(status, &tail).await,
                }
            };
            let close = Abortable::new(end, registration).await.ok();
            (shell, close)
        };
        Self::Ending { cause, interrupt, work: work.boxed() }
    }
}
