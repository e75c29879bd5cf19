//! All that the keeper holds, and its time limits while there is no server.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Pid;

use super::command::Command;
use super::processes::{EXIT_WITHIN, ShellProcesses};
use super::protocol::{KeptShell, RecordStage, UnattendedClose};
use crate::os::memory::{Memory, Word};
use crate::os::process::{ExitStatus, pid_from, pid_number};
use crate::os::sys::monotonic_millis;

/// However short its timeout, a shell that had a client when the server died is kept for this long.
const CLIENTS_BACK_WITHIN: Duration = Duration::from_secs(10);
/// How long an ended session's output is kept, by a server or for the next one.
pub const KEEP_OUTPUT_FOR: Duration = Duration::from_secs(600);
/// The same, if nobody has seen it.
pub const KEEP_UNSEEN_FOR: Duration = Duration::from_hours(24);

/// A kept shell, with the keeper's timer for it.
struct TimedShell {
    kept: KeptShell,
    /// When it is to be hung up or forgotten. Only set while there is no server.
    due: Option<Instant>,
    /// When its shell exited or was hung up.
    ended_at: Option<SystemTime>,
}

/// What is left to do for the shells whose time has run out.
#[derive(Default)]
pub struct Expired {
    pub to_run: Vec<Command>,
    pub to_record: Vec<UnattendedClose>,
}

/// The keeper's table of sessions.
#[derive(Default)]
pub struct ShellTable {
    entries: BTreeMap<String, TimedShell>,
    pub shells: ShellProcesses,
    has_server: bool,
}

impl ShellTable {
    pub fn all(&self) -> impl Iterator<Item = &KeptShell> {
        self.entries.values().map(|entry| &entry.kept)
    }

    /// `child` is its shell, if that has just been started.
    pub fn put(&mut self, mut kept: KeptShell, child: Option<Pid>, now: Instant) {
        let old = self.entries.remove(&kept.record.id);
        let record = &mut kept.record;
        let known = old.as_ref().map(|old| &old.kept.record).filter(|old| old.pid.is_some());
        known.inspect(|old| record.learn(old));
        record.pid = child.map(pid_number).or(record.pid);
        if let Some(pid) = record.pid.and_then(pid_from).filter(|_| record.exit.is_none()) {
            match (child, known) {
                (Some(_), _) => self.shells.add_child(pid, &record.id),
                (None, None) => self.shells.adopt(pid, &record.id),
                (None, Some(_)) => {}
            }
            if record.stage > RecordStage::Open
                && known.is_none_or(|old| old.stage == RecordStage::Open)
            {
                let pty = old.as_ref().and_then(|old| old.kept.pty.as_deref());
                self.shells.hang_up(pid, pty, now);
            }
        }
        let ended_at = old.and_then(|old| old.ended_at);
        self.entries.insert(record.id.clone(), TimedShell { kept, due: None, ended_at });
    }

    pub fn release(&mut self, id: &str, now: Instant) {
        if let Some(mut entry) = self.entries.remove(id) {
            entry.hang_up(&mut self.shells, now);
        }
    }

    /// Returns the id of its record, if it was a kept shell.
    pub fn note_exit(&mut self, pid: Pid, status: ExitStatus, now: Instant) -> Option<String> {
        let id = self.shells.note_exit(pid)?;
        let entry = self.entries.get_mut(&id)?;
        entry.kept.record.exit = Some(status);
        entry.ended_at.get_or_insert_with(SystemTime::now);
        if !self.has_server {
            entry.start_timer(now);
        }
        Some(id)
    }

    /// A server has its own timers.
    pub fn set_has_server(&mut self, has_server: bool, now: Instant) {
        self.has_server = has_server;
        for entry in self.entries.values_mut() {
            entry.due = None;
            if !has_server {
                entry.start_timer(now);
            }
        }
    }

    pub fn expire(&mut self, now: Instant) -> Expired {
        let mut expired = Expired::default();
        self.entries.retain(|id, entry| {
            if entry.due.is_none_or(|due| due > now) {
                return true;
            }
            let record = &mut entry.kept.record;
            expired.to_run.extend(record.hang_up.take());
            if (record.stage, record.exit) == (RecordStage::Open, None) && record.pid.is_some() {
                entry.hang_up(&mut self.shells, now);
                entry.kept.record.stage = RecordStage::TimedOut;
                entry.ended_at = Some(SystemTime::now());
                entry.start_timer(now);
                return true;
            }
            let at = entry.ended_at.unwrap_or_else(SystemTime::now);
            let at = at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
            let exit = record.exit.filter(|_| record.stage != RecordStage::TimedOut);
            let ending = || UnattendedClose { id: id.clone(), at, exit };
            expired.to_record.extend((record.stage != RecordStage::Closed).then(ending));
            false
        });
        expired
    }

    /// The server's own memory is only of use beside a session.
    pub fn is_empty(&self) -> bool {
        !self.shells.is_busy() && self.all().all(|kept| kept.record.pid.is_none())
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let timers =
            self.entries.values().take_while(|_| !self.has_server).filter_map(|entry| entry.due);
        timers.chain(self.shells.deadline(now)).min()
    }
}

impl TimedShell {
    fn hang_up(&mut self, shells: &mut ShellProcesses, now: Instant) {
        let (record, pty) = (&self.kept.record, self.kept.pty.take());
        if let (Some(pid), None, RecordStage::Open) =
            (record.pid.and_then(pid_from), record.exit, record.stage)
        {
            shells.hang_up(pid, pty.as_deref(), now);
        }
    }

    fn start_timer(&mut self, now: Instant) {
        let record = &self.kept.record;
        let left = match (record.stage, record.exit) {
            (RecordStage::TimedOut, Some(_)) => Some(Duration::ZERO),
            // One that is stuck in the kernel is not waited for.
            (RecordStage::TimedOut, None) => Some(2 * EXIT_WITHIN),
            (RecordStage::Open | RecordStage::HungUp, Some(_)) => Some(KEEP_UNSEEN_FOR),
            _ => record.timeout_ms.map(|timeout| self.time_left(Duration::from_millis(timeout))),
        };
        self.due = left.and_then(|left| now.checked_add(left));
    }

    /// If its timer was not running, starts it, for the next server too.
    fn time_left(&self, timeout: Duration) -> Duration {
        let (now, afresh) = (monotonic_millis(), timeout.max(CLIENTS_BACK_WITHIN));
        let Some(Ok(memory)) = self.kept.memory.clone().map(Memory::open) else { return afresh };
        if memory.get(Word::Deadline) == 0 {
            memory.set(Word::Deadline, now.saturating_add(afresh.as_millis() as u64));
        }
        Duration::from_millis(memory.get(Word::Deadline).saturating_sub(now))
    }
}
