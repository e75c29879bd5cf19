//! One timer for a task whose next deadline changes with every key.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::time::{Sleep, sleep};

/// A sleep that is reused from one deadline to the next.
pub struct Alarm(Pin<Box<Sleep>>);

impl Default for Alarm {
    fn default() -> Self {
        Self(Box::pin(sleep(Duration::ZERO)))
    }
}

impl Alarm {
    /// Wakes the task by `next`. Waking early is harmless, and cheaper than moving the timer.
    pub fn poll_by(&mut self, cx: &mut Context<'_>, next: Instant, now: Instant) -> Poll<()> {
        let set_for = self.0.deadline().into_std();
        if next < set_for || set_for <= now {
            self.0.as_mut().reset(next.into());
        }
        self.0.as_mut().poll(cx)
    }
}
