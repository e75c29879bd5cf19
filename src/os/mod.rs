//! The system, and what differs between Linux and macOS.

pub mod alarm;
pub mod blocking;
pub mod descriptor;
pub mod limits;
pub mod memory;
pub mod paths;
pub mod process;
pub mod signals;
pub mod socket;
pub mod sys;
pub mod terminal_modes;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// `N` random bytes from the system, in hex.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Milliseconds on a clock that all processes share, and that is never set.
pub fn monotonic_millis() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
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
