//! Decides when a session that floods should have a thread of its own.
//!
//! The main thread then mostly sleeps, so the kernel runs it at once for a key, and floods can use
//! every core. Without these threads, a key's echo among four floods takes 7 times as long.
//! A flood that is alone stays: it is in nobody's way, and is up to a sixth faster on the thread
//! that watches its clients' sockets.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::protocol::Offset;

/// A flood prints at least this much in a millisecond.
const FLOOD_BYTES_PER_MS: u64 = 1024;
/// How long a session is watched before it leaves the main thread, and before it goes back.
const WATCH_ON_MAIN_THREAD: Duration = Duration::from_millis(20);
const WATCH_ON_OWN_THREAD: Duration = Duration::from_secs(1);

/// How many turns all sessions have had. A turn is one poll of a session's task.
static TURNS: AtomicU64 = AtomicU64::new(0);

/// A session's recent rate of output.
pub struct FloodDetector {
    /// When this watch began, and where the output ended then.
    since: (Instant, Offset),
    last_turn: u64,
    /// Another session has had a turn during this watch.
    has_company: bool,
    pub has_own_thread: bool,
}

impl FloodDetector {
    pub fn new(now: Instant, end: Offset, has_own_thread: bool) -> Self {
        Self {
            since: (now, end),
            last_turn: TURNS.load(Relaxed),
            has_company: false,
            has_own_thread,
        }
    }

    /// When a session with its own thread must wake, so that it gives the thread up if it has gone
    /// quiet.
    pub fn deadline(&self) -> Option<Instant> {
        self.has_own_thread.then(|| self.since.0 + WATCH_ON_OWN_THREAD)
    }

    /// Call it at each turn. True if the session is on the wrong thread.
    pub fn should_move(&mut self, now: Instant, end: Offset) -> bool {
        let turn = TURNS.fetch_add(1, Relaxed) + 1;
        self.has_company |= std::mem::replace(&mut self.last_turn, turn) + 1 != turn;
        let watched = now.duration_since(self.since.0);
        if watched < if self.has_own_thread { WATCH_ON_OWN_THREAD } else { WATCH_ON_MAIN_THREAD } {
            return false;
        }
        let is_flood = end - self.since.1 >= watched.as_millis() as u64 * FLOOD_BYTES_PER_MS;
        self.since = (now, end);
        (std::mem::take(&mut self.has_company) && is_flood) != self.has_own_thread
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_among_others_leaves_the_main_thread_until_it_falls_quiet() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut other = FloodDetector::new(start, Offset(0), false);
        let mut moves = |flood: &mut FloodDetector, millis, end| {
            other.should_move(start, Offset(0));
            flood.should_move(at(millis), Offset(end))
        };
        let mut flood = FloodDetector::new(start, Offset(0), false);
        assert!(!moves(&mut flood, 5000, 1 << 20), "a megabyte in five seconds is no flood");
        assert!(!moves(&mut flood, 5001, 2 << 20), "nor is one burst");
        assert!(moves(&mut flood, 5020, 3 << 20));

        let mut flood = FloodDetector::new(start, Offset(0), true);
        assert!(!moves(&mut flood, 1000, 2 << 20));
        assert_eq!(flood.deadline(), Some(at(2000)));
        assert!(moves(&mut flood, 2000, 2 << 20));
    }
}
