//! The process on a session's PTY, known by its pid alone, so that a restarted server can adopt it.

use std::io;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tokio::signal::unix::{self, SignalKind};

use crate::protocol::{Close, Reason, STATUS_FAILURE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitStatus {
    Code(u8),
    Signal(i32),
}

impl ExitStatus {
    /// The close of a shell that ended this way.
    pub fn into_close(self) -> Close {
        let (code, signal, message) = match self {
            Self::Code(code) => (code, None, format!("the shell exited with status {code}")),
            Self::Signal(number) => {
                let name = signal_name(number);
                let message = format!("the shell was killed by {name}");
                (128 | number as u8, Some(name), message)
            }
        };
        Close { code: Some(code), signal, ..Close::new(Reason::Exited, &message) }
    }
}

enum Wakeup {
    #[cfg(target_os = "linux")]
    Pidfd(tokio::io::unix::AsyncFd<std::sync::Arc<std::os::fd::OwnedFd>>),
    /// Portable, but every session wakes for every exit.
    AnyChild(unix::Signal),
}

pub struct Child {
    pid: Pid,
    wakeup: Wakeup,
    status: Option<ExitStatus>,
}

impl Child {
    pub fn adopt(pid: Pid) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Ok(fd) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())
            && let Ok(fd) = crate::os::sys::watch(fd.into(), tokio::io::Interest::READABLE)
        {
            return Ok(Self { pid, wakeup: Wakeup::Pidfd(fd), status: None });
        }
        Ok(Self { pid, wakeup: Wakeup::AnyChild(unix::signal(SignalKind::child())?), status: None })
    }

    /// The previous server's child. With a `status` it has been reaped, and its pid may be another's.
    pub fn restore(pid: u32, status: Option<ExitStatus>) -> io::Result<Self> {
        let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { status, ..Self::adopt(pid)? })
    }

    /// Known once [`Self::poll_exit`] has been ready.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().unsigned_abs()
    }

    /// Does nothing once the child is reaped, as its pid may then be another's.
    pub fn signal(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = kill_process(self.pid, signal);
        }
    }

    pub fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<ExitStatus> {
        loop {
            if let Some(status) = self.status {
                return Poll::Ready(status);
            }
            match &mut self.wakeup {
                #[cfg(target_os = "linux")]
                Wakeup::Pidfd(fd) => {
                    if let Ok(mut guard) = ready!(fd.poll_read_ready(cx)) {
                        guard.clear_ready();
                    }
                    self.status = reap(self.pid);
                }
                Wakeup::AnyChild(signal) => {
                    self.status = reap(self.pid);
                    if self.status.is_none() {
                        ready!(signal.poll_recv(cx));
                    }
                }
            }
        }
    }

    pub async fn exit(&mut self) -> ExitStatus {
        std::future::poll_fn(|cx| self.poll_exit(cx)).await
    }
}

fn reap(pid: Pid) -> Option<ExitStatus> {
    match waitpid(Some(pid), WaitOptions::NOHANG) {
        Ok(Some((_, status))) => {
            let code = status.exit_status().map(|code| ExitStatus::Code(code as u8));
            code.or(status.terminating_signal().map(ExitStatus::Signal))
        }
        Ok(None) | Err(Errno::INTR) => None,
        Err(_) => Some(ExitStatus::Code(STATUS_FAILURE)),
    }
}

pub fn signal_name(number: i32) -> String {
    signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), Into::into)
}
