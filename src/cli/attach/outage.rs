//! The time between losing the server and its next `hello`.

use std::time::{Duration, SystemTime};

use crate::backoff::backoff;
use crate::client::ClientError;
use crate::protocol::ErrorCode;
use crate::term::STALE_AFTER;

const MAX_DELAY: Duration = Duration::from_secs(5);

/// One period without a connection to the server.
pub struct Outage {
    /// By the wall clock, which goes on while this machine sleeps.
    since: SystemTime,
    /// The server said that it was restarting, and nothing since has suggested worse.
    is_restart: bool,
    pub is_announced: bool,
    tries: usize,
}

impl Outage {
    pub fn new(failure: &ClientError) -> Self {
        let is_restart = failure.is(ErrorCode::Restarting);
        Self { since: SystemTime::now(), is_restart, is_announced: false, tries: 0 }
    }

    /// A server that is restarting leaves connections waiting. If one fails, something else is wrong.
    pub fn note(&mut self, failure: &ClientError) {
        let is_waiting =
            failure.is(ErrorCode::Restarting) || matches!(failure, ClientError::Silent(_));
        self.is_restart &= is_waiting || !self.is_long();
        // That try took its time, and cost no server anything.
        if matches!(failure, ClientError::Away(_)) {
            (self.is_restart, self.tries) = (false, 0);
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed().unwrap_or_default()
    }

    pub fn is_restart(&self) -> bool {
        self.is_restart
    }

    /// Then a restart is worth a notice, and in any other outage the keys that were typed are stale.
    pub fn is_long(&self) -> bool {
        self.elapsed() >= STALE_AFTER
    }

    /// The first try is made at once.
    pub fn next_delay(&mut self) -> Duration {
        let failures = self.tries.checked_sub(1);
        self.tries += 1;
        failures.map_or(Duration::ZERO, |failures| backoff(failures, MAX_DELAY))
    }
}
