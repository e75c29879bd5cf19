//! The limits and the priority that a process passes on to its children.

use std::sync::OnceLock;

use rustix::process::{
    Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit,
};

use crate::protocol::ProcessLimits;

const RESOURCES: [(&str, Resource); 9] = [
    ("as", Resource::As),
    ("core", Resource::Core),
    ("cpu", Resource::Cpu),
    ("data", Resource::Data),
    ("fsize", Resource::Fsize),
    ("memlock", Resource::Memlock),
    ("nofile", Resource::Nofile),
    ("nproc", Resource::Nproc),
    ("stack", Resource::Stack),
];

/// Tried in turn: macOS refuses anything above 10,240.
const WANTED: [u64; 2] = [1 << 20, 10_240];

static FOR_SHELLS: OnceLock<Option<u64>> = OnceLock::new();

pub fn read() -> ProcessLimits {
    let pair = |Rlimit { current, maximum }| (current, maximum);
    let resources = RESOURCES.map(|(name, resource)| (name.into(), pair(getrlimit(resource))));
    ProcessLimits { resources: resources.into(), nice: getpriority_process(None).ok() }
}

/// As far as this process may: it cannot raise a hard limit, or lower its niceness.
pub fn apply(limits: &ProcessLimits) {
    for (name, resource) in RESOURCES {
        let Some(&(soft, hard)) = limits.resources.get(name) else { continue };
        let within =
            |limit: Option<u64>| limit.into_iter().chain(getrlimit(resource).maximum).min();
        let _ = setrlimit(resource, Rlimit { current: within(soft), maximum: within(hard) });
    }
    if let Some(nice) = limits.nice {
        let _ = setpriority_process(None, nice);
    }
}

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
