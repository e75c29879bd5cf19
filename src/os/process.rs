//! Other processes: what they inherit, and how they ended, also if they are not our children.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getsid, kill_process_group, waitpid};
use serde::{Deserialize, Serialize};

use super::platform;
use crate::protocol::{Close, Reason};

/// Names the descriptor that a new server reads its state from.
pub const TAKE_OVER_VARIABLE: &str = "BOXTERM_TAKE_OVER";

/// The server's secret, and what describes a terminal or a service that the shell is not in.
pub const NOT_INHERITED: [&str; 14] = [
    TAKE_OVER_VARIABLE,
    "BOXTERM_TOKEN",
    "BOXTERM_SERVER",
    "BOXTERM_LINK",
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "WINDOW",
    "TERMCAP",
    "SSH_TTY",
    "NOTIFY_SOCKET",
    "JOURNAL_STREAM",
];

/// How a process ended. It is stored, and sent by the keeper.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Code(u8),
    Signal(i32),
    /// Its parent had died, and this system gives the status only to a parent.
    Unknown,
}

impl ExitStatus {
    fn from_raw(raw: i32) -> Self {
        match libc::WIFEXITED(raw) {
            true => Self::Code(libc::WEXITSTATUS(raw) as u8),
            false => Self::Signal(libc::WTERMSIG(raw)),
        }
    }

    /// The close of a shell that ended this way.
    pub fn into_close(self) -> Close {
        let (code, signal, message) = match self {
            Self::Code(code) => (Some(code), None, format!("the shell exited with status {code}")),
            Self::Signal(number) => {
                let name = signal_name(number);
                let message = format!("the shell was killed by {name}");
                (Some(128 | number as u8), Some(name), message)
            }
            Self::Unknown => (None, None, "the shell exited, and its status is not known".into()),
        };
        Close { code, signal, ..Close::new(Reason::Exited, &message) }
    }
}

impl From<WaitStatus> for ExitStatus {
    fn from(status: WaitStatus) -> Self {
        Self::from_raw(status.as_raw())
    }
}

pub fn signal_name(number: i32) -> String {
    signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), Into::into)
}

/// The process group of the job that has `terminal`. It is never group 1, which as the target of a
/// signal would mean every process.
pub fn foreground_group(terminal: impl AsFd) -> Option<Pid> {
    rustix::termios::tcgetpgrp(terminal).ok().filter(|job| !job.is_init())
}

/// Signals the job that has `terminal`.
pub fn signal_foreground(terminal: impl AsFd, signal: Signal) {
    if let Some(job) = foreground_group(terminal) {
        let _ = kill_process_group(job, signal);
    }
}

/// `None` for a number that is no pid, or is that of init.
pub fn pid_from(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok()?).filter(|pid| !pid.is_init())
}

pub fn pid_number(pid: Pid) -> u32 {
    pid.as_raw_nonzero().get().unsigned_abs()
}

/// Follows a process that leads its session, whoever its parent is.
pub struct ExitWatch {
    pid: Pid,
    /// Only Linux has them.
    pidfd: Option<OwnedFd>,
}

impl ExitWatch {
    pub fn new(pid: Pid) -> Self {
        Self { pid, pidfd: platform::watch_exit(pid) }
    }

    /// It is readable once the process has exited. Without one, ask [`Self::is_gone`] now and then.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    pub fn is_gone(&self) -> bool {
        self.zombie_status().is_some() || getsid(Some(self.pid)).is_err()
    }

    /// For a process that has exited. It is reaped if it is our child.
    pub fn status(&self) -> ExitStatus {
        if let Ok(Some((_, status))) = waitpid(Some(self.pid), WaitOptions::NOHANG) {
            return status.into();
        }
        // In this order, since its parent may reap it in between.
        let raw = self.zombie_status().or_else(|| platform::reaped_status(self.fd()?));
        raw.map_or(ExitStatus::Unknown, ExitStatus::from_raw)
    }

    fn zombie_status(&self) -> Option<i32> {
        platform::zombie_status(pid_number(self.pid))
    }
}
