//! The limit on open files.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Tried in turn: macOS refuses anything above 10,240.
const WANTED: [u64; 2] = [1 << 20, 10_240];

static FOR_SHELLS: OnceLock<Option<u64>> = OnceLock::new();

pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises this process's limit. `original` is what the first server, before any restart, had.
pub fn raise_limit(original: Option<u64>) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    FOR_SHELLS.get_or_init(|| original.or(current));
    for wanted in WANTED.map(|wanted| wanted.min(maximum.unwrap_or(u64::MAX))) {
        let raised = Rlimit { current: Some(wanted), maximum };
        if wanted <= limit() || setrlimit(Resource::Nofile, raised).is_ok() {
            return;
        }
    }
}

/// The limit that the server started with, for shells: programs that use `select` rely on it being low.
pub fn original_limit() -> Option<u64> {
    FOR_SHELLS.get().copied().flatten()
}
