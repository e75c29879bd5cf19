//! The other programs that the keeper runs while there is no server.

use std::collections::{HashMap, VecDeque};
use std::os::fd::{OwnedFd, RawFd};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::command::Command;

/// A thousand shells in containers that time out together must not start a thousand processes.
const MAX_HANG_UPS: usize = 16;
const HANG_UP_WITHIN: Duration = Duration::from_secs(6);
/// The least time between two starts of a server. It doubles with each that fails to come up.
const FIRST_GAP: Duration = Duration::from_millis(250);
const MAX_GAP: Duration = Duration::from_secs(30);

/// Commands that hang up shells in their boxes.
#[derive(Default)]
pub struct HangUps {
    queued: VecDeque<Command>,
    /// With when each is given up.
    running: HashMap<Pid, Instant>,
}

impl HangUps {
    pub fn add(&mut self, commands: Vec<Command>) {
        self.queued.extend(commands);
    }

    pub fn note_exit(&mut self, pid: Pid) {
        self.running.remove(&pid);
    }

    pub fn update(&mut self, unwanted: &[RawFd], now: Instant) {
        for (pid, _) in self.running.extract_if(|_, until| *until <= now) {
            let _ = kill_process(pid, Signal::KILL);
        }
        while self.running.len() < MAX_HANG_UPS
            && let Some(command) = self.queued.pop_front()
        {
            self.running.extend(
                command.start_without_terminal(None, unwanted).zip(Some(now + HANG_UP_WITHIN)),
            );
        }
    }

    /// `None` when there is nothing to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.running.values().min().copied()
    }
}

/// Brings back a server that was started on demand.
#[derive(Default)]
pub struct ServerRespawn {
    /// With its standard error.
    command: Option<(Command, Option<OwnedFd>)>,
    /// The last that was started, until it exits.
    started: Option<Pid>,
    not_before: Option<Instant>,
    gap: Duration,
}

impl ServerRespawn {
    /// Called when a server connects, with the command that starts it again.
    pub fn set(&mut self, command: Option<Command>, stderr: Option<OwnedFd>) {
        (self.command, self.gap) = (command.map(|command| (command, stderr)), Duration::ZERO);
        self.not_before = self.not_before.map(|at| at.min(Instant::now() + FIRST_GAP));
    }

    pub fn note_exit(&mut self, pid: Pid) {
        self.started.take_if(|started| *started == pid);
    }

    /// Call it while there is no server.
    pub fn update(&mut self, unwanted: &[RawFd], now: Instant) {
        if let Some((command, stderr)) = &self.command
            && self.deadline(now).is_some_and(|at| at <= now)
        {
            self.started = command.start_without_terminal(stderr.as_ref(), unwanted);
            self.gap = (self.gap * 2).clamp(FIRST_GAP, MAX_GAP);
            self.not_before = Some(now + self.gap);
        }
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        (self.command.is_some() && self.started.is_none()).then(|| self.not_before.unwrap_or(now))
    }
}
