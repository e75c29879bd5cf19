//! How long to wait before trying again.

use std::time::Duration;

pub const FIRST_DELAY: Duration = Duration::from_millis(100);

/// Doubles with each failure up to `max`, with jitter so that not all come back at once.
pub fn backoff(failures: usize, max: Duration) -> Duration {
    (FIRST_DELAY * (1 << failures.min(16))).min(max).mul_f64(0.5 + fastrand::f64() / 2.0)
}
