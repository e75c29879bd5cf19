//! The processes on the PTYs: hanging them up, and learning how they end.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::os::process::{ExitStatus, ExitWatch, signal_foreground};

/// A process that ignores the hang-up is killed after this long.
pub const EXIT_WITHIN: Duration = Duration::from_secs(2);
/// How often a process is polled, if the system gives no event for its exit.
const POLL_EVERY: Duration = Duration::from_millis(500);

/// The shells that the keeper is waiting for.
#[derive(Default)]
pub struct ShellProcesses {
    /// Those that have not exited, with the ids of their records.
    running: HashMap<Pid, String>,
    /// Those that another process started.
    adopted: HashMap<Pid, ExitWatch>,
    /// Those that have been hung up, by when each is to be killed.
    to_kill: BTreeMap<Instant, Vec<Pid>>,
}

impl ShellProcesses {
    pub fn add_child(&mut self, pid: Pid, id: &str) {
        self.running.insert(pid, id.into());
    }

    pub fn adopt(&mut self, pid: Pid, id: &str) {
        self.add_child(pid, id);
        self.adopted.insert(pid, ExitWatch::new(pid));
    }

    /// As when a terminal window closes: the foreground job dies, and a `nohup` job lives.
    pub fn hang_up(&mut self, pid: Pid, pty: Option<&OwnedFd>, now: Instant) {
        // The shell first, or it would go on to its next command when the job dies.
        self.signal(pid, Signal::HUP);
        self.signal(pid, Signal::CONT);
        pty.inspect(|pty| signal_foreground(pty, Signal::HUP));
        self.to_kill.entry(now + EXIT_WITHIN).or_default().push(pid);
    }

    /// Does nothing once it has exited, as its pid may then be another's.
    fn signal(&self, pid: Pid, signal: Signal) {
        if self.running.contains_key(&pid) {
            let _ = kill_process(pid, signal);
        }
    }

    /// Returns the id of its record, if it was a shell.
    pub fn note_exit(&mut self, pid: Pid) -> Option<String> {
        self.adopted.remove(&pid);
        self.to_kill.retain(|_, pids| {
            pids.retain(|&other| other != pid);
            !pids.is_empty()
        });
        self.running.remove(&pid)
    }

    /// Each is readable once that process has exited.
    pub fn watched(&self) -> impl Iterator<Item = (Pid, BorrowedFd<'_>)> {
        self.adopted.iter().filter_map(|(&pid, watch)| Some((pid, watch.fd()?)))
    }

    /// The adopted ones that have exited, given those of [`Self::watched`] that are readable.
    pub fn adopted_exits(&self, readable: Vec<Pid>) -> Vec<(Pid, ExitStatus)> {
        let unwatched = self.adopted.iter().filter(|(_, watch)| watch.fd().is_none());
        let gone = unwatched.filter(|(_, watch)| watch.is_gone()).map(|(&pid, _)| pid);
        let status = |pid| Some((pid, self.adopted.get(&pid)?.status()));
        readable.into_iter().chain(gone).filter_map(status).collect()
    }

    pub fn kill_overdue(&mut self, now: Instant) {
        while let Some(due) = self.to_kill.first_entry().filter(|due| *due.key() <= now) {
            due.remove().into_iter().for_each(|pid| self.signal(pid, Signal::KILL));
        }
    }

    /// True while one that was hung up may yet have to be killed.
    pub fn is_busy(&self) -> bool {
        !self.to_kill.is_empty()
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let must_look = self.adopted.values().any(|watch| watch.fd().is_none());
        self.to_kill
            .keys()
            .next()
            .copied()
            .into_iter()
            .chain(must_look.then(|| now + POLL_EVERY))
            .min()
    }
}
