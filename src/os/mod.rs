//! The system. All that differs between Linux and macOS is in `linux.rs` and `macos.rs`.

pub mod alarm;
pub mod blocking;
pub mod descriptor;
pub mod limits;
pub mod memory;
pub mod paths;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub mod platform;
pub mod process;
pub mod signals;
pub mod socket;
pub mod ssh;
pub mod sys;
pub mod terminal_modes;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use rustix::event::Timespec;
use tokio::task::JoinHandle;

/// `N` random bytes from the system, in hex.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Between half of `delay` and all of it, so that those who were cut off together do not retry together.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Starts a task. It is boxed, since tokio compiles its task machinery anew for each type of future.
pub fn spawn(task: impl Future + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(task.map(drop).boxed())
}

/// A timeout for `poll`, cut to a day: macOS refuses one of over 24 days. The caller waits again.
pub fn poll_timeout(left: Duration) -> Timespec {
    left.min(Duration::from_hours(24)).try_into().expect("a day fits")
}

/// It can only be read by changing it, so the first call must come before there are threads.
pub fn file_mask() -> u16 {
    static MASK: std::sync::OnceLock<u16> = std::sync::OnceLock::new();
    *MASK.get_or_init(|| {
        let mask = rustix::process::umask(rustix::fs::Mode::empty());
        rustix::process::umask(mask);
        mask.bits() as _
    })
}

/// A panic costs one client or request, so a lock that was held then must still work for the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_of_a_month_is_one_that_every_system_can_poll_for() {
        assert!(poll_timeout(Duration::from_hours(30 * 24)).tv_sec * 1000 < i32::MAX.into());
        assert_eq!(poll_timeout(Duration::from_secs(3)).tv_sec, 3);
    }
}
