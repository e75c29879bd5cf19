//! How far a session is through a restart of the server.

use std::time::{Duration, Instant};

use super::timers::{Timer, Timers};

/// How long a restart waits for a query to be answered, or a shell that is ending to be gone.
const FREEZE_WITHIN: Duration = Duration::from_millis(500);
/// How long a shell's output waits for the clients that it had before the restart.
const RETURN_WITHIN: Duration = Duration::from_secs(3);

/// Each count is of the clients and waits that were disconnected, and are expected back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restart {
    None,
    /// Clients are leaving, and the shell's output is left for the next server to read.
    Leaving(usize),
    Frozen(usize),
    /// The shell's output waits, since a flood would outrun those who are coming back.
    Returning(usize),
}

impl Restart {
    pub fn expected_back(self) -> usize {
        match self {
            Self::None => 0,
            Self::Leaving(count) | Self::Frozen(count) | Self::Returning(count) => count,
        }
    }

    /// True while all that is new must be refused.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Leaving(_) | Self::Frozen(_))
    }

    pub fn begin(&mut self, expected_back: usize, timers: &mut Timers, now: Instant) {
        *self = Self::Leaving(expected_back);
        timers.set(Timer::Return, None);
        timers.set(Timer::Freeze, now + FREEZE_WITHIN);
    }

    pub fn thaw(&mut self, timers: &mut Timers, now: Instant) {
        *self = Self::Returning(self.expected_back());
        timers.set(Timer::Freeze, None);
        timers.set(Timer::Return, now + RETURN_WITHIN);
    }

    pub fn note_arrival(&mut self) {
        if let Self::Returning(missing) = self {
            *missing = missing.saturating_sub(1);
        }
    }

    pub fn update(&mut self, timers: &mut Timers, now: Instant) {
        if timers.fire(Timer::Return, now) || *self == Self::Returning(0) {
            *self = Self::None;
            timers.set(Timer::Return, None);
        }
    }
}
