//! The limits and the priority that a process passes on to its children.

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
