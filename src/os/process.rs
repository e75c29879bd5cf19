//! Other processes: what they are running, and how they ended, also if they are not our children.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getsid, kill_process_group, waitpid};
use serde::{Deserialize, Serialize};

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

/// Among the fields of `/proc/PID/stat` that follow the name.
const GROUP: usize = 2;
const FOREGROUND_GROUP: usize = 5;
const START_TIME: usize = 19;
const EXIT_CODE: usize = 49;

/// It is stored, and sent by the keeper.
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

/// `None` if it has gone, or the system has no `/proc`. It can block.
pub fn arguments(pid: u32) -> Option<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_end_matches('\0').split_terminator('\0').map(Into::into).collect())
}

/// `None` too if it is another user's.
pub fn directory(pid: u32) -> Option<String> {
    Some(std::fs::read_link(format!("/proc/{pid}/cwd")).ok()?.to_string_lossy().into())
}

/// In the system's ticks since it started.
pub fn start_time(pid: u32) -> Option<u64> {
    stat(pid)?.get(START_TIME)?.parse().ok()
}

/// The group that has the terminal of this process.
pub fn foreground_group(pid: u32) -> Option<u32> {
    stat(pid)?.get(FOREGROUND_GROUP)?.parse().ok()
}

/// Signals the job that has `terminal`.
pub fn signal_foreground(terminal: impl AsFd, signal: Signal) {
    // Group 1 would mean every process.
    if let Some(job) = rustix::termios::tcgetpgrp(terminal).ok().filter(|job| !job.is_init()) {
        let _ = kill_process_group(job, signal);
    }
}

/// For a pipeline whose first command has exited.
pub fn children_in_group(pid: u32, group: u32) -> Vec<u32> {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
    let is_in_group =
        |&child: &u32| stat(child).is_some_and(|stat| stat.get(GROUP) == Some(&group.to_string()));
    children.unwrap_or_default().split(' ').flat_map(str::parse).filter(is_in_group).collect()
}

fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    Some(stat.rsplit_once(") ")?.1.split_whitespace().map(Into::into).collect())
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
        #[cfg(target_os = "linux")]
        let pidfd = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok();
        #[cfg(not(target_os = "linux"))]
        let pidfd = None;
        Self { pid, pidfd }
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
        let raw = self.zombie_status().or_else(|| super::sys::reaped_status(self.fd()?));
        raw.map_or(ExitStatus::Unknown, ExitStatus::from_raw)
    }

    fn zombie_status(&self) -> Option<i32> {
        let dir = format!("/proc/{}", pid_number(self.pid));
        let fields = stat(pid_number(self.pid))?;
        // Of a process that we may not inspect, such as `sudo`, the field is 0 and the symlink
        // cannot be read.
        let is_hidden = std::fs::read_link(format!("{dir}/exe"))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
        let raw = fields.get(EXIT_CODE)?.parse().ok().filter(|&raw| raw != 0 || !is_hidden);
        raw.filter(|_| fields[0] == "Z")
    }
}
