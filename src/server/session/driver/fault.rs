//! Lets the tests of a debug build see what a panic costs. In a release build it does nothing.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

static CHOSEN: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("BOXTERM_TEST_PANIC").ok());

/// Panics if `BOXTERM_TEST_PANIC` names this kind of work.
#[inline]
pub fn point(name: &str) {
    assert!(!cfg!(debug_assertions) || CHOSEN.as_deref() != Some(name), "a fault for a test");
}

/// The same, but only a few times, for work that a session cannot do without.
#[inline]
pub fn now_and_then(name: &str) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    if cfg!(debug_assertions) && [10, 30, 50].contains(&CALLS.fetch_add(1, Ordering::Relaxed)) {
        point(name);
    }
}
