//! How far ahead of one client the server may send, and how long the shell waits for it.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::protocol::MAX_FRAME;

/// With output pending and no progress for this long, the shell goes on without the client.
const STALL_AFTER: Duration = Duration::from_secs(2);
/// The window is what the client drew in about the last second, within these bounds.
const MIN_WINDOW: u64 = 32 * 1024;
const MAX_WINDOW: u64 = 4 * 1024 * 1024;
/// Frames are this share of the window, so that a slow link shows progress often.
const FRAMES_PER_WINDOW: u64 = 4;
/// A replay is not acknowledged as it goes, so it buys the time that it takes at this rate.
const REPLAY_BYTES_PER_SEC: f64 = 64.0 * 1024.0;
const MAX_REPLAY_GRACE: Duration = Duration::from_secs(10);

pub struct Flow {
    /// The client's cursor into the session's buffer.
    sent: u64,
    /// `None` for a client that does not acknowledge.
    acked: Option<u64>,
    /// Bytes acknowledged, fading by a factor of e each second.
    recent: f64,
    recent_at: Instant,
    waiting_since: Option<Instant>,
    grace: Duration,
    stalled: bool,
}

impl Flow {
    /// For a client that is being sent a replay of `replay_len` bytes, up to `offset`.
    pub fn new(acks: bool, offset: u64, replay_len: usize, now: Instant) -> Self {
        let grace = Duration::from_secs_f64(replay_len as f64 / REPLAY_BYTES_PER_SEC);
        Self {
            sent: offset,
            acked: acks.then_some(offset),
            recent: 0.0,
            recent_at: now,
            waiting_since: None,
            grace: if acks { grace.min(MAX_REPLAY_GRACE) } else { Duration::ZERO },
            stalled: false,
        }
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn acks(&self) -> bool {
        self.acked.is_some()
    }

    /// The offset up to which the client has the output, as far as is known.
    pub fn received(&self) -> u64 {
        self.acked.unwrap_or(self.sent)
    }

    /// True when nothing that was sent is still on its way. A client that acknowledges in steps
    /// may leave a little.
    pub fn has_drained(&self) -> bool {
        self.sent - self.received() < MIN_WINDOW
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled
    }

    /// Takes the next frame's worth of the output up to `end`.
    pub fn next_frame(&mut self, end: u64, ignore_window: bool) -> Option<Range<u64>> {
        let mut to = end.min(self.sent + MAX_FRAME as u64);
        if let Some(acked) = self.acked.filter(|_| !ignore_window) {
            let window = (self.recent as u64).clamp(MIN_WINDOW, MAX_WINDOW);
            to = to.min(self.sent + window / FRAMES_PER_WINDOW).min(acked + window);
        }
        (to > self.sent).then(|| std::mem::replace(&mut self.sent, to)..to)
    }

    pub fn ack(&mut self, offset: u64, now: Instant) {
        let Some(acked) = self.acked.filter(|&acked| (acked..=self.sent).contains(&offset)) else {
            return;
        };
        self.grace = Duration::ZERO;
        if offset > acked {
            let fade = (-(now - self.recent_at).as_secs_f64()).exp();
            self.recent = self.recent * fade + (offset - acked) as f64;
            (self.acked, self.recent_at) = (Some(offset), now);
            self.progress();
        }
    }

    pub fn progress(&mut self) {
        (self.waiting_since, self.stalled) = (None, false);
    }

    /// Says whether output is waiting for this client.
    pub fn set_pending(&mut self, pending: bool, now: Instant) {
        if pending {
            self.waiting_since.get_or_insert(now);
            self.stalled |= self.stalls_at().is_some_and(|at| now >= at);
        } else {
            self.progress();
        }
    }

    pub fn stalls_at(&self) -> Option<Instant> {
        self.waiting_since.filter(|_| !self.stalled).map(|since| since + STALL_AFTER + self.grace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLOOD: u64 = u64::MAX / 2;

    fn fill_window(flow: &mut Flow) -> u64 {
        while flow.next_frame(FLOOD, false).is_some() {}
        flow.sent() - flow.received()
    }

    #[test]
    fn the_window_is_about_a_second_of_what_the_client_draws() {
        let start = Instant::now();
        let mut flow = Flow::new(true, 0, 0, start);
        for tick in 1..=100 {
            fill_window(&mut flow);
            flow.ack(tick * 10_000, start + Duration::from_millis(tick * 100));
        }
        assert!((90_000..120_000).contains(&fill_window(&mut flow)));
    }

    #[test]
    fn an_ack_out_of_range_is_ignored() {
        let now = Instant::now();
        let mut flow = Flow::new(true, 100, 0, now);
        fill_window(&mut flow);
        [99, FLOOD].into_iter().for_each(|offset| flow.ack(offset, now));
        assert_eq!((flow.received(), flow.next_frame(FLOOD, false)), (100, None));
    }

    #[test]
    fn two_seconds_without_progress_are_a_stall_and_progress_ends_it() {
        let start = Instant::now();
        let mut flow = Flow::new(true, 0, 0, start);
        fill_window(&mut flow);
        let stalled = [0, 1999, 2000].map(|millis| {
            flow.set_pending(true, start + Duration::from_millis(millis));
            flow.is_stalled()
        });
        assert_eq!(stalled, [false, false, true]);
        flow.ack(1, start + Duration::from_secs(3));
        assert!(!flow.is_stalled());
    }

    #[test]
    fn a_replay_buys_time_until_it_is_acknowledged() {
        let now = Instant::now();
        let mut flow = Flow::new(true, 7, 128 * 1024, now);
        flow.set_pending(true, now);
        assert_eq!(flow.stalls_at(), Some(now + Duration::from_secs(4)));
        flow.ack(7, now);
        assert_eq!(flow.stalls_at(), Some(now + STALL_AFTER));
    }
}
