//! The running half of a session: the PTY, the process on it, and the input that waits for it.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tokio::time::timeout;

use crate::os::sys;
use crate::protocol::Size;
use crate::server::child::{Child, ExitStatus};
use crate::server::pty::Pty;
use crate::server::stored::StoredShell;
use crate::server::transport::Transport;
use crate::vt::CTRL_C;

/// The longest that input and `new` wait for a transport to show that it has connected.
const START_WITHIN: Duration = Duration::from_secs(10);
/// ssh going into raw mode raises no event, so it is looked for this often, while it connects.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// docker reads its terminal's size and only then listens for a change, as does ssh through a
/// master. So while they are this young, a change is repeated, after gaps that double.
const MAY_MISS_SIZE_FOR: Duration = Duration::from_secs(15);
const FIRST_REMINDER_AFTER: Duration = Duration::from_millis(100);
/// How long a hang-up waits for a container's shell to say which process it is.
const PID_WITHIN: Duration = Duration::from_secs(3);
/// A process that ignores the hang-up is killed after this long.
const EXIT_WITHIN: Duration = Duration::from_secs(2);
/// More than a PTY holds. A background job that floods cannot keep an ended session open.
const MAX_DRAIN: usize = 256 * 1024;

pub struct Shell {
    pty: Pty,
    child: Child,
    pub transport: Transport,
    input: VecDeque<u8>,
    /// While the transport connects, its terminal would mangle input; this is when we stop waiting.
    starting_until: Option<Instant>,
    may_miss_size_until: Option<Instant>,
    /// When the size is next repeated, and the gap before that.
    size_reminder: Option<(Instant, Duration)>,
    hung_up: bool,
    /// The process has exited, and at most this many more bytes are read.
    draining: Option<(ExitStatus, usize)>,
}

pub enum Read {
    /// Unless it `was_all`, nothing will say that there is more.
    Bytes { len: usize, was_all: bool },
    /// The process has exited, and all that it wrote has been read.
    Finished(ExitStatus),
}

impl Shell {
    pub fn new(pty: Pty, child: Child, transport: Transport) -> Self {
        let connecting_since = (!transport.is_up()).then(Instant::now);
        Self {
            pty,
            child,
            transport,
            input: VecDeque::new(),
            starting_until: connecting_since.map(|since| since + START_WITHIN),
            may_miss_size_until: connecting_since.map(|since| since + MAY_MISS_SIZE_FOR),
            size_reminder: None,
            hung_up: false,
            draining: None,
        }
    }

    pub fn store(&self) -> StoredShell {
        let (transport, input) = (self.transport.clone(), self.input.iter().copied().collect());
        StoredShell { fd: self.pty.fd(), pid: self.pid(), transport, input }
    }

    pub fn restore(stored: StoredShell) -> std::io::Result<Self> {
        let pid = stored.pid.try_into().ok().and_then(Pid::from_raw);
        let child = Child::adopt(pid.ok_or(std::io::ErrorKind::InvalidData)?)?;
        let shell = Self::new(Pty::adopt(sys::inherit(stored.fd)?)?, child, stored.transport);
        Ok(Self { input: stored.input.into(), ..shell })
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    pub fn resize(&mut self, size: Size) {
        self.pty.resize(size);
        self.plan_reminder(FIRST_REMINDER_AFTER, Instant::now());
    }

    fn plan_reminder(&mut self, gap: Duration, now: Instant) {
        let is_needed = self.may_miss_size_until.is_some_and(|until| now < until);
        self.size_reminder = is_needed.then_some((now + gap, gap));
    }

    /// A size that the box already has changes nothing there.
    pub fn remind_of_size(&mut self, now: Instant) {
        if let Some((_, gap)) = self.size_reminder.filter(|&(at, _)| now >= at) {
            self.pty.signal_foreground(Signal::WINCH);
            self.plan_reminder(gap * 2, now);
        }
    }

    pub fn is_starting(&self) -> bool {
        self.starting_until.is_some()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.draining.map(|(status, _)| status)
    }

    pub fn queued_input(&self) -> usize {
        self.input.len()
    }

    pub fn type_in(&mut self, bytes: &[u8]) {
        // Ctrl-C must be able to stop a connection that hangs.
        if self.is_starting() && self.input.is_empty() && bytes == [CTRL_C] {
            self.starting_until = None;
        }
        self.input.extend(bytes);
    }

    pub fn write_input(&mut self, cx: &mut Context<'_>) {
        while !self.input.is_empty() && !self.is_starting() {
            match self.pty.poll_write(cx, self.input.as_slices().0) {
                Poll::Ready(Ok(written @ 1..)) => drop(self.input.drain(..written)),
                Poll::Ready(_) => self.input.clear(),
                Poll::Pending => return,
            }
        }
        if self.input.is_empty() {
            self.input.shrink_to(1024);
        }
    }

    pub fn watch_for_exit(&mut self, cx: &mut Context<'_>) {
        if self.draining.is_none()
            && let Poll::Ready(status) = self.child.poll_exit(cx)
        {
            self.draining = Some((status, MAX_DRAIN));
        }
    }

    pub fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Read> {
        if let Some((status, left)) = &mut self.draining {
            let len =
                if *left > 0 { self.pty.read_now(buffer).map_or(0, |(len, _)| len) } else { 0 };
            *left = left.saturating_sub(len);
            return Poll::Ready(if len > 0 {
                Read::Bytes { len, was_all: false }
            } else {
                Read::Finished(*status)
            });
        }
        // A process that closed its terminal may live on; its exit is an event of its own.
        if self.hung_up {
            return Poll::Pending;
        }
        let (len, was_all) = ready!(self.pty.poll_read(cx, buffer));
        self.hung_up = len == 0;
        if self.hung_up { Poll::Pending } else { Poll::Ready(Read::Bytes { len, was_all }) }
    }

    /// Notices that the transport has connected, or has a question. `output` is what it just wrote.
    pub fn follow_start(&mut self, output: &[u8], now: Instant) {
        if self.transport.is_up_when_raw() && self.pty.is_raw() {
            self.transport.mark_up();
        }
        let is_prompt = self.transport.may_prompt()
            && output.last().is_some_and(|last| !b"\r\n".contains(last));
        self.starting_until.take_if(|until| self.transport.is_up() || is_prompt || now >= *until);
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let looks = self.transport.is_up_when_raw();
        let start = self.starting_until.map(|until| if looks { now + LOOK_EVERY } else { until });
        start.into_iter().chain(self.size_reminder.map(|(at, _)| at)).min()
    }

    /// As when a terminal window closes: the foreground job dies, a `nohup` job lives, and queued
    /// input is never typed.
    pub async fn hang_up(mut self) {
        let _ = timeout(PID_WITHIN, self.learn_pid()).await;
        self.transport.hang_up().await;
        // The shell first, or it would go on to its next command when the job dies.
        self.child.signal(Signal::HUP);
        self.child.signal(Signal::CONT);
        self.pty.signal_foreground(Signal::HUP);
        drop(self.pty);
        if timeout(EXIT_WITHIN, self.child.exit()).await.is_err() {
            self.child.signal(Signal::KILL);
            // One stuck in the kernel is reaped whenever it does go.
            let reaped = tokio::spawn(async move { self.child.exit().await });
            let _ = timeout(EXIT_WITHIN, reaped).await;
        }
    }

    async fn learn_pid(&mut self) {
        let mut buffer = [0; 256];
        while self.transport.awaits_pid() {
            match std::future::poll_fn(|cx| self.pty.poll_read(cx, &mut buffer)).await {
                (0, _) => return,
                (len, _) => drop(self.transport.receive(&buffer[..len])),
            }
        }
    }
}
