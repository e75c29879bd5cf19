//! How a command that lasts goes on after it has lost the server: whether to try again, and when.

use std::time::{Duration, SystemTime};

use super::{Client, ClientError, Result};
use crate::os::with_jitter;
use crate::protocol::ErrorCode;
use crate::term::STALE_AFTER;

const MIN_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);
/// A local socket that refuses for this long, and has no keeper beside it, has lost its shells.
const LOCAL_SERVER_BACK_WITHIN: Duration = Duration::from_secs(2);
/// Over TCP, nothing tells a server that will be back from one that has gone for good.
const REMOTE_SERVER_BACK_WITHIN: Duration = Duration::from_secs(300);
/// The user is told of an outage that lasts longer.
const SHORT_OUTAGE: Duration = Duration::from_secs(2);

/// The retry policy of `attach`, `run`, `wait`, `events` and `capture --follow`.
pub struct Reconnect<'a> {
    client: &'a Client,
    /// How long an outage may last, unless it is a restart. `None` for no limit.
    limit: Option<Duration>,
    has_connected: bool,
    /// `None` while connected.
    pub outage: Option<Outage>,
}

/// One period without a connection to the server.
pub struct Outage {
    /// By the wall clock, which goes on while this machine sleeps.
    since: SystemTime,
    /// The server said that it was restarting, and nothing since has suggested worse.
    pub is_restart: bool,
    /// The user has been told of it.
    pub is_announced: bool,
    /// False if the next try is to be made at once.
    must_wait: bool,
}

impl<'a> Reconnect<'a> {
    pub fn new(client: &'a Client, limit: Option<Duration>) -> Self {
        Self { client, limit, has_connected: false, outage: None }
    }

    /// Repeats `request`, which must be harmless to repeat, for as long as the server may come back.
    pub async fn repeat<T>(client: &Client, request: impl AsyncFn() -> Result<T>) -> Result<T> {
        let limit = (!client.is_local()).then_some(REMOTE_SERVER_BACK_WITHIN);
        let mut reconnect = Reconnect::new(client, limit);
        loop {
            match request().await {
                Err(failure) => reconnect.retry(failure).await?,
                answered => return answered,
            }
        }
    }

    /// The server has answered, which ends any outage.
    pub fn note_connected(&mut self) {
        (self.has_connected, self.outage) = (true, None);
    }

    /// Gives `failure` back, unless another try might work.
    pub fn note_failure(&mut self, failure: ClientError) -> Result<()> {
        let outage = self.outage.get_or_insert_with(|| Outage::new(&failure));
        outage.note(&failure);
        let may_pass = match &failure {
            _ if failure.may_pass() => true,
            _ if !self.has_connected => false,
            ClientError::NoServer { .. } => outage.elapsed() <= LOCAL_SERVER_BACK_WITHIN,
            _ => [ErrorCode::Stopping, ErrorCode::Replaced, ErrorCode::LimitReached]
                .into_iter()
                .any(|code| failure.is(code)),
        };
        let is_late = self.limit.is_some_and(|limit| outage.elapsed() >= limit);
        if may_pass && (outage.is_restart || !is_late) { Ok(()) } else { Err(failure) }
    }

    /// Waits until the next try is due. The first of an outage is made at once.
    pub async fn wait(&mut self) {
        let Some(outage) = &mut self.outage else { return };
        if std::mem::replace(&mut outage.must_wait, true) {
            tokio::time::sleep(delay_after(outage.elapsed())).await;
        }
    }

    /// [`Self::note_failure`] and [`Self::wait`], with a message if the outage is not a short one.
    pub async fn retry(&mut self, failure: ClientError) -> Result<()> {
        let is_away = matches!(failure, ClientError::Away(_));
        self.note_failure(failure)?;
        if let Some((outage, warn)) = self.outage.as_mut().zip(self.client.warn)
            && (is_away || outage.elapsed() > SHORT_OUTAGE)
            && !std::mem::replace(&mut outage.is_announced, true)
        {
            warn(match is_away {
                true => "the server is away, and its shells are kept; waiting for the next",
                false => "the connection to the server is lost; trying again",
            });
        }
        self.wait().await;
        Ok(())
    }
}

impl Outage {
    fn new(failure: &ClientError) -> Self {
        let is_restart = failure.is(ErrorCode::Restarting);
        Self { since: SystemTime::now(), is_restart, is_announced: false, must_wait: false }
    }

    /// A server that is restarting leaves connections waiting. If one fails, something else is wrong.
    fn note(&mut self, failure: &ClientError) {
        let is_waiting =
            failure.is(ErrorCode::Restarting) || matches!(failure, ClientError::Silent(_));
        self.is_restart &= is_waiting || !self.is_long();
        // That try has waited already, and cost no server anything, so the next is made at once.
        if matches!(failure, ClientError::Away(_)) {
            (self.is_restart, self.must_wait) = (false, false);
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed().unwrap_or_default()
    }

    /// Then a restart is worth a notice, and in any other outage the keys that were typed are stale.
    pub fn is_long(&self) -> bool {
        self.elapsed() >= STALE_AFTER
    }
}

/// A tenth of the outage so far. A delay that doubled would skip much of the 5 s for which the server
/// keeps a pipe's output.
fn delay_after(outage: Duration) -> Duration {
    with_jitter((outage / 10).clamp(MIN_DELAY, MAX_DELAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each try is made in an outage of an hour, in seconds.
    fn tries() -> Vec<f64> {
        std::iter::successors(Some(Duration::ZERO), |&at| Some(at + delay_after(at)))
            .map(|at| at.as_secs_f64())
            .take_while(|&at| at < 3600.0)
            .collect()
    }

    #[test]
    fn a_link_that_is_back_in_time_is_tried_while_the_server_still_keeps_a_pipes_output() {
        for _ in 0..100 {
            assert!(tries().iter().any(|at| (4.5..5.0).contains(at)));
        }
    }

    #[test]
    fn in_a_long_outage_tries_are_seconds_apart() {
        let late: Vec<f64> = tries().into_iter().filter(|&at| at > 60.0).collect();
        assert!(late.windows(2).all(|pair| (2.49..5.01).contains(&(pair[1] - pair[0]))));
    }
}
