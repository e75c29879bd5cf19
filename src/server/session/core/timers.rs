//! The session's own timers. Clients and waits keep theirs with their other state.

use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    /// Stop waiting for the transport to connect.
    Start,
    /// Wake the driver, to see if the transport has connected.
    LookAtStart,
    RepeatSize,
    /// Stop holding back the keys that came with a change of size.
    HoldKeys,
    Orphan,
    ForgetScreen,
    ForgetOutput,
    /// A restart stops waiting for slow work, and for a shell that is ending.
    Freeze,
    /// Stop waiting for the clients that a restart sent away.
    Return,
}

const COUNT: usize = Timer::Return as usize + 1;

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
    pub fn next(&self, ignored: Option<Timer>) -> Option<Instant> {
        let ignored = ignored.map(|timer| timer as usize);
        (0..COUNT).filter(|&index| Some(index) != ignored).filter_map(|index| self.0[index]).min()
    }
}
