//! How a command that follows a session's output tries again once it has lost the server.

use std::time::{Duration, SystemTime};

use super::output::say;

const RETRY_EVERY: Duration = Duration::from_millis(100);
const SLOW_RETRY_EVERY: Duration = Duration::from_secs(1);
/// An outage that is longer is told of.
const SHORT_OUTAGE: Duration = Duration::from_secs(2);

/// The attempts to reconnect during one outage.
pub struct Retry {
    /// By the wall clock, which goes on while this machine sleeps.
    since: SystemTime,
    is_told: bool,
}

impl Retry {
    pub fn since(since: SystemTime) -> Self {
        Self { since, is_told: false }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed().unwrap_or_default()
    }

    pub fn is_long(&self) -> bool {
        self.elapsed() > SHORT_OUTAGE
    }

    pub fn next_delay(&mut self) -> Duration {
        if !self.is_long() {
            return RETRY_EVERY;
        }
        if !std::mem::replace(&mut self.is_told, true) {
            say("the connection to the server is lost; trying again");
        }
        SLOW_RETRY_EVERY
    }
}
