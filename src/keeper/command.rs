//! A program for the keeper to run. The server gives its whole environment, since the keeper's own
//! may be an earlier server's.

use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, ioctl_tiocsctty, setsid};
use serde::{Deserialize, Serialize};

use crate::os::process::pid_number;
use crate::os::sys;
use crate::protocol::{OsText, ProcessLimits};

/// A command line, with all that its process starts with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    pub program: OsText,
    /// With the name that it is called by.
    pub argv: Vec<OsText>,
    pub dir: OsText,
    /// All its variables. Of two with one name, the later counts.
    pub env: Vec<(OsText, OsText)>,
    pub umask: u16,
    /// Its soft limit on open files, if it has one.
    pub open_files: Option<u64>,
    /// These win over that, and over the keeper's own.
    #[serde(default)]
    pub limits: ProcessLimits,
    /// Its standard error goes nowhere, and not to its terminal.
    #[serde(default)]
    pub is_quiet: bool,
}

impl Command {
    /// Starts it on `terminal`, and returns at once, however long the exec takes. The child closes
    /// `unwanted` first, and writes its pid, and any errno, to the pipe `report`.
    pub fn start_shell(
        &self,
        terminal: OwnedFd,
        report: OwnedFd,
        unwanted: &[RawFd],
    ) -> Option<Pid> {
        let report_number = |number: u32| rustix::io::write(&report, &number.to_le_bytes()).is_ok();
        let report_error =
            |error: io::Error| report_number(error.raw_os_error().unwrap_or(libc::EINVAL) as u32);
        let mut command = self.prepare();
        let mut run = || -> io::Result<()> {
            leave_keeper()?;
            ioctl_tiocsctty(&terminal)?;
            // Unless a session has opened this, macOS discards its unread output when it exits.
            let _ = std::fs::File::options().write(true).open("/dev/tty");
            command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?);
            let stderr = if self.is_quiet { Stdio::null() } else { terminal.try_clone()?.into() };
            Err(command.stderr(stderr).exec())
        };
        // If nobody reads the pipe, the server has given up or died, and the command is not run.
        let child = || {
            _ = report_number(pid_number(rustix::process::getpid()))
                && run().is_err_and(report_error)
        };
        sys::fork(unwanted, child).map_err(|error| report_number(0) && report_error(error)).ok()
    }

    /// Starts it with no terminal.
    pub fn start_without_terminal(
        &self,
        stderr: Option<&OwnedFd>,
        unwanted: &[RawFd],
    ) -> Option<Pid> {
        let mut command = self.prepare();
        let mut run = || -> io::Result<()> {
            let stderr = stderr.map(OwnedFd::try_clone).transpose()?;
            leave_keeper()?;
            Err(command.stderr(stderr.map_or_else(Stdio::null, Stdio::from)).exec())
        };
        sys::fork(unwanted, || drop(run())).ok()
    }

    /// Call it before the fork: in the child, each page that it touched would be a page fault.
    fn prepare(&self) -> std::process::Command {
        let mut command = self.to_process();
        command.current_dir(self.dir.decode());
        command
    }

    /// With all but its directory and its session.
    pub fn to_process(&self) -> std::process::Command {
        let mut command = std::process::Command::new(self.program.decode());
        if let Some((name, args)) = self.argv.split_first() {
            command.arg0(name.decode()).args(args.iter().map(OsText::decode));
        }
        let env = self.env.iter().map(|(name, value)| (name.decode(), value.decode()));
        command.env_clear().envs(env);
        sys::start_with_limits(&mut command, self.umask, self.open_files, self.limits.clone());
        command
    }
}

/// In the child: gives it the default signals, and a session of its own.
fn leave_keeper() -> io::Result<()> {
    sys::reset_signals();
    Ok(setsid().map(drop)?)
}
