//! What Linux tells of processes.

use rustix::process::{Pid, Signal, kill_process};

/// The first number on the line of a `/proc` file that starts with `label`.
fn field(path: &str, label: &str) -> f64 {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0.0)
}

fn over_threads(pid: u32, file: &str, label: &str) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.map(|thread| field(thread.path().join(file).to_str().unwrap(), label)).sum()
}

/// Proportional set size: shared pages are split among those who share them.
pub fn memory_kib(pid: u32) -> f64 {
    field(&format!("/proc/{pid}/smaps_rollup"), "Pss:")
}

pub fn cpu_ms(pid: u32) -> f64 {
    over_threads(pid, "schedstat", "") / 1e6
}

pub fn wakeups(pid: u32) -> f64 {
    over_threads(pid, "status", "voluntary_ctxt_switches:")
}

pub fn kill(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

pub fn describe() -> String {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or("", |(_, model)| model);
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    format!("{} cores, {model}, Linux {release}", std::thread::available_parallelism().unwrap())
}
