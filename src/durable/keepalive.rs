//! When to ping a link, and when its silence means that it is down. It reads no clock.

use std::time::{Duration, Instant};

/// The holder answers any frame within 0.2 s.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const MAX_PATIENCE: Duration = Duration::from_secs(48);
const IDLE_GAP: Duration = Duration::from_secs(10);
/// While there is output. The holder stops waiting for a link that has been silent for 3 s.
const BUSY_GAP: Duration = Duration::from_millis(500);

/// The ping timer of one link.
pub struct Keepalive {
    idle_gap: Duration,
    sent_at: Instant,
    is_busy: bool,
    unanswered_since: Option<Instant>,
    is_silent: bool,
    /// It doubles while links stay silent from their start, as one that is only slow may.
    patience: Duration,
}

impl Keepalive {
    /// `timeout` is the holder's, which an idle link must not reach.
    pub fn new(timeout: Duration, now: Instant) -> Self {
        Self {
            idle_gap: IDLE_GAP.min(timeout / 3),
            sent_at: now,
            is_busy: false,
            unanswered_since: None,
            is_silent: false,
            patience: FIRST_PATIENCE,
        }
    }

    pub fn begin_link(&mut self) {
        (self.unanswered_since, self.is_silent) = (None, false);
    }

    pub fn note_sent(&mut self, now: Instant) {
        (self.sent_at, self.is_busy) = (now, false);
        self.unanswered_since.get_or_insert(now);
    }

    pub fn note_heard(&mut self) {
        (self.unanswered_since, self.is_silent, self.patience) = (None, false, FIRST_PATIENCE);
    }

    /// Output has come or is waiting, or someone wants to know that the link works.
    pub fn note_busy(&mut self) {
        self.is_busy = true;
    }

    fn ping_at(&self) -> Instant {
        self.sent_at + if self.is_busy { BUSY_GAP.min(self.idle_gap) } else { self.idle_gap }
    }

    pub fn needs_ping(&self, now: Instant) -> bool {
        now >= self.ping_at()
    }

    fn silent_at(&self) -> Option<Instant> {
        self.unanswered_since.filter(|_| !self.is_silent).map(|since| since + self.patience)
    }

    /// True once for each silence.
    pub fn take_silence(&mut self, now: Instant) -> bool {
        let is_new = self.silent_at().is_some_and(|at| now >= at);
        if is_new {
            (self.is_silent, self.patience) = (true, (self.patience * 2).min(MAX_PATIENCE));
        }
        is_new
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent
    }

    pub fn deadline(&self) -> Instant {
        self.silent_at().map_or(self.ping_at(), |at| at.min(self.ping_at()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    /// How many seconds after a frame an unanswering link is taken for silent.
    fn secs_to_silence(keepalive: &mut Keepalive, start: Instant) -> u64 {
        keepalive.begin_link();
        let mut now = start;
        keepalive.note_sent(now);
        while !keepalive.take_silence(now) {
            now = keepalive.deadline();
            if keepalive.needs_ping(now) {
                keepalive.note_sent(now);
            }
        }
        (now - start).as_secs()
    }

    #[test]
    fn a_link_is_silent_after_three_seconds_and_later_if_the_last_never_spoke() {
        let now = Instant::now();
        let mut keepalive = Keepalive::new(DAY, now);
        assert_eq!([(); 6].map(|()| secs_to_silence(&mut keepalive, now)), [3, 6, 12, 24, 48, 48]);
        keepalive.note_heard();
        assert!(!keepalive.is_silent());
        assert_eq!(secs_to_silence(&mut keepalive, now), 3);
    }

    #[test]
    fn pings_are_rare_when_idle_and_still_beat_the_holders_timeouts() {
        let now = Instant::now();
        let mut keepalive = Keepalive::new(DAY, now);
        assert_eq!(keepalive.deadline() - now, IDLE_GAP);
        keepalive.note_busy();
        assert_eq!(keepalive.deadline() - now, BUSY_GAP);
        assert_eq!(
            Keepalive::new(Duration::from_secs(6), now).deadline() - now,
            Duration::from_secs(2)
        );
    }
}
