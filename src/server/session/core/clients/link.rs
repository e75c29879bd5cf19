//! Whether anyone is still at the other end of a client's connection, and how long it has to leave.

use std::time::{Duration, Instant};

use crate::protocol::{DEAD_LINK_AFTER, HEARTBEAT_INTERVAL};

/// How long a client gets, at a restart, to take its last output and return the close.
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
/// One that can lose no input is not waited for once it has been silent this long.
const SILENT_LEAVE_WITHIN: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// A restart began at this time. The client is being sent the rest of the output.
    Dismissed(Instant),
    /// And it has been sent the close, so it is sent nothing more.
    Closing(Instant),
}

/// The pings and timeouts of one client's connection.
pub struct Link {
    state: State,
    heard_at: Instant,
    pinged_at: Instant,
}

impl Link {
    pub fn new(now: Instant) -> Self {
        Self { state: State::Open, heard_at: now, pinged_at: now }
    }

    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.state, State::Closing(_))
    }

    pub fn dismiss(&mut self, now: Instant) {
        if self.is_open() {
            (self.state, self.heard_at) = (State::Dismissed(now), now);
        }
    }

    pub fn close(&mut self) {
        if let State::Dismissed(since) = self.state {
            self.state = State::Closing(since);
        }
    }

    /// The client has been heard from, or its silence is our own doing.
    pub fn mark_alive(&mut self, now: Instant) {
        self.heard_at = now;
    }

    /// True once for each heartbeat that is due.
    pub fn take_heartbeat(&mut self, now: Instant) -> bool {
        let is_due = now >= self.heartbeat_at();
        if is_due {
            self.pinged_at = now;
        }
        is_due
    }

    pub fn heartbeat_at(&self) -> Instant {
        self.pinged_at + HEARTBEAT_INTERVAL
    }

    /// When to give the client up. `may_lose_input` if what it has sent would go with its socket.
    pub fn ends_at(&self, may_lose_input: bool) -> Instant {
        match self.state {
            State::Open => self.heard_at + DEAD_LINK_AFTER,
            State::Dismissed(since) | State::Closing(since) if may_lose_input => {
                since + LEAVE_WITHIN
            }
            State::Dismissed(since) | State::Closing(since) => {
                (since + LEAVE_WITHIN).min(self.heard_at + SILENT_LEAVE_WITHIN)
            }
        }
    }
}
