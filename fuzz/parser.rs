//! Fuzzes the parser that `BOXTERM_FUZZ` names. One binary serves all, as each takes minutes to link.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<boxterm::fuzz::FuzzTarget> = LazyLock::new(|| {
    let name = std::env::var("BOXTERM_FUZZ").unwrap_or_default();
    let found = boxterm::fuzz::TARGETS.iter().find(|(known, _)| *known == name);
    found.expect("BOXTERM_FUZZ names a target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
