//! The session's own timers. Clients and waits keep theirs with their other state.

use std::time::Instant;

/// The name of one timer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    /// Stop waiting for the transport to connect.
    Start,
    /// Wake the driver, to see if the transport has connected.
    PollStart,
    RepeatSize,
    /// Stop holding back the keys that came with a change of size.
    HoldKeys,
    /// End a shell that is left alone, whatever it is doing.
    Orphan,
    /// End it unless it is busy.
    Idle,
    /// Find out whether a job has begun or ended.
    CheckJob,
    ForgetScreen,
    ForgetOutput,
    /// A restart stops waiting for slow work, and for a shell that is ending.
    Freeze,
    /// Stop waiting for the clients that a restart disconnected.
    Return,
}

impl Timer {
    /// Those that run only while nobody attends to the shell.
    pub const WHILE_ALONE: [Self; 3] = [Self::Orphan, Self::Idle, Self::CheckJob];
}

const COUNT: usize = Timer::Return as usize + 1;

/// The deadline of each timer that is set.
#[derive(Default)]
pub struct Timers([Option<Instant>; COUNT]);

impl Timers {
    pub fn get(&self, timer: Timer) -> Option<Instant> {
        self.0[timer as usize]
    }

    /// `None` stops it.
    pub fn set(&mut self, timer: Timer, at: impl Into<Option<Instant>>) {
        self.0[timer as usize] = at.into();
    }

    /// Leaves it alone if it is running.
    pub fn start(&mut self, timer: Timer, at: Instant) {
        self.0[timer as usize].get_or_insert(at);
    }

    /// If it is due, stops it and returns true.
    pub fn fire(&mut self, timer: Timer, now: Instant) -> bool {
        self.0[timer as usize].take_if(|at| now >= *at).is_some()
    }

    /// The soonest of all but `ignored`.
    pub fn next(&self, ignored: &[Timer]) -> Option<Instant> {
        let counts = |&index: &usize| ignored.iter().all(|&timer| timer as usize != index);
        (0..COUNT).filter(counts).filter_map(|index| self.0[index]).min()
    }
}
