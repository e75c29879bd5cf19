//! The PTY, the process on it, and the transport that the process is.

use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::process::Signal;
use tokio::time::timeout;

use crate::os::sys;
use crate::protocol::Size;
use crate::server::child::{Child, ExitStatus};
use crate::server::pty::Pty;
use crate::server::session::core::{Stage, StartSign};
use crate::server::stored::StoredShell;
use crate::server::transport::Transport;

/// How long a hang-up waits for a container's shell to say which process it is.
const PID_WITHIN: Duration = Duration::from_secs(3);
/// A process that ignores the hang-up is killed after this long.
const EXIT_WITHIN: Duration = Duration::from_secs(2);
/// More than a PTY holds. A background job that floods cannot keep an ended session open.
const MAX_DRAIN: usize = 256 * 1024;

#[derive(Clone, Copy)]
enum Reading {
    Open,
    /// The process has closed its terminal. It may live on; its exit is an event of its own.
    Closed,
    /// The process has exited, and at most this many more bytes are read.
    Draining(usize),
}

pub struct Shell {
    /// `None` once it has been hung up.
    pty: Option<Pty>,
    child: Child,
    pub transport: Transport,
    reading: Reading,
}

pub enum Read {
    /// Readiness is edge-triggered: if `drained` is false, read again without waiting.
    Bytes { len: usize, drained: bool },
    /// The process has exited, and all that it wrote has been read.
    Finished,
}

impl Shell {
    pub fn new(pty: Pty, child: Child, transport: Transport) -> Self {
        Self { pty: Some(pty), child, transport, reading: Reading::Open }
    }

    pub(super) fn store(&self, input: Vec<u8>) -> StoredShell {
        StoredShell {
            fd: self.pty.as_ref().map(Pty::fd),
            pid: self.child.pid(),
            transport: self.transport.clone(),
            input,
            exit: self.child.status().map(Into::into),
        }
    }

    pub(super) fn restore(stored: StoredShell) -> io::Result<Self> {
        let child = Child::restore(stored.pid, stored.exit.map(Into::into))?;
        let pty = stored.fd.map(|fd| Pty::adopt(sys::inherit(fd)?)).transpose()?;
        Ok(Self { pty, child, transport: stored.transport, reading: Reading::Open })
    }

    pub(super) fn stage(&self) -> Stage {
        match self.transport.is_up() {
            true => Stage::Running,
            false if self.transport.is_up_when_raw() => Stage::Starting(StartSign::RawMode),
            false => Stage::Starting(StartSign::Output),
        }
    }

    pub(super) fn resize(&self, size: Size) {
        self.pty.iter().for_each(|pty| pty.resize(size));
    }

    /// A size that the box already has changes nothing there.
    pub(super) fn repeat_size(&self) {
        self.pty.iter().for_each(|pty| pty.signal_foreground(Signal::WINCH));
    }

    pub(super) fn exit_status(&self) -> Option<ExitStatus> {
        self.child.status()
    }

    /// Ready with how many of `bytes` are done with. Those that nothing can read are thrown away.
    pub(super) fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<usize> {
        let Some(pty) = &mut self.pty else { return Poll::Ready(bytes.len()) };
        pty.poll_write(cx, bytes)
            .map(|written| written.ok().filter(|&len| len > 0).unwrap_or(bytes.len()))
    }

    pub(super) fn watch_for_exit(&mut self, cx: &mut Context<'_>) {
        if !matches!(self.reading, Reading::Draining(..)) && self.child.poll_exit(cx).is_ready() {
            self.reading = Reading::Draining(MAX_DRAIN);
        }
    }

    pub(super) fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Read> {
        match (&mut self.reading, &self.pty) {
            (Reading::Draining(left @ 1..), Some(pty))
                if let Ok((len @ 1.., _)) = pty.read_now(buffer) =>
            {
                *left = left.saturating_sub(len);
                Poll::Ready(Read::Bytes { len, drained: false })
            }
            (Reading::Draining(..), _) => Poll::Ready(Read::Finished),
            (Reading::Open, Some(pty)) => match ready!(pty.poll_read(cx, buffer)) {
                (0, _) => {
                    self.reading = Reading::Closed;
                    Poll::Pending
                }
                (len, drained) => Poll::Ready(Read::Bytes { len, drained }),
            },
            (Reading::Open | Reading::Closed, _) => Poll::Pending,
        }
    }

    /// True if the transport has connected, or has a question. `output` is what it just wrote.
    pub(super) fn takes_input(&mut self, output: &[u8]) -> bool {
        if self.transport.is_up_when_raw() && self.pty.as_ref().is_some_and(Pty::is_raw) {
            self.transport.mark_up();
        }
        let is_prompt = self.transport.may_prompt()
            && output.last().is_some_and(|last| !b"\r\n".contains(last));
        self.transport.is_up() || is_prompt
    }

    /// As when a terminal window closes: the foreground job dies, a `nohup` job lives, and queued
    /// input is never typed. If it is interrupted, it can be begun again.
    pub(super) async fn hang_up(&mut self) {
        if self.pty.is_some() {
            let _ = timeout(PID_WITHIN, self.learn_pid()).await;
            self.transport.hang_up().await;
        }
        if let Some(pty) = self.pty.take() {
            // The shell first, or it would go on to its next command when the job dies.
            self.child.signal(Signal::HUP);
            self.child.signal(Signal::CONT);
            pty.signal_foreground(Signal::HUP);
        }
        if timeout(EXIT_WITHIN, self.child.exit()).await.is_err() {
            self.child.signal(Signal::KILL);
            let _ = timeout(EXIT_WITHIN, self.child.exit()).await;
        }
    }

    /// A process that is stuck in the kernel is reaped whenever it does go.
    pub(super) fn reap_later(self) {
        let mut child = self.child;
        if child.status().is_none() {
            tokio::spawn(async move { child.exit().await });
        }
    }

    async fn learn_pid(&mut self) {
        let mut buffer = [0; 256];
        while let Some(pty) = self.pty.as_ref().filter(|_| self.transport.awaits_pid()) {
            match std::future::poll_fn(|cx| pty.poll_read(cx, &mut buffer)).await {
                (0, _) => return,
                (len, _) => drop(self.transport.receive(&buffer[..len])),
            }
        }
    }
}
