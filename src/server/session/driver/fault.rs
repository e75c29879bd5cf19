//! Lets the tests of a debug build see what a panic costs.

/// Panics if `BOXTERM_TEST_PANIC` names this kind of work. In a release build it does nothing.
#[inline]
pub fn point(name: &str) {
    static CHOSEN: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("BOXTERM_TEST_PANIC").ok());
    assert!(!cfg!(debug_assertions) || CHOSEN.as_deref() != Some(name), "a fault for a test");
}
