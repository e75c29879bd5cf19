//! What Linux tells of processes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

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

/// Proportional set size, in which pages are split among those who share them, and all of each
/// shared memory that they hold, mapped or not.
pub fn memory_kib(pids: &[u32]) -> f64 {
    let own = |pid: &u32| {
        let totals = format!("/proc/{pid}/smaps_rollup");
        field(&totals, "Pss:") - field(&totals, "Pss_Shmem:")
    };
    let fds = pids.iter().flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap());
    let is_shared =
        |fd: &PathBuf| fd.read_link().is_ok_and(|to| to.to_string_lossy().starts_with("/memfd:"));
    let shared = fds.flatten().map(|fd| fd.path()).filter(is_shared).flat_map(|fd| fd.metadata());
    let blocks: HashMap<_, _> = shared.map(|file| (file.ino(), file.blocks())).collect();
    pids.iter().map(own).sum::<f64>() + blocks.values().sum::<u64>() as f64 / 2.0
}

/// All that the machine's processes have, but for files.
pub fn used_kib() -> f64 {
    ["AnonPages:", "Shmem:", "PageTables:"].iter().map(|label| field("/proc/meminfo", label)).sum()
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

/// Its children, and theirs.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    let listed: String = lists.collect();
    let children = listed.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| descendants(child).into_iter().chain([child])).collect()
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
