//! Real parts for the tests: a home with its own server, terminals, sockets and boxes.

mod boxes;
mod crashes;
mod home;
mod network;
mod proxy;
mod route;
mod terminal;
mod tmux;
mod websocket;

use std::time::{Duration, Instant};

pub use boxes::*;
pub use crashes::*;
pub use home::*;
pub use network::*;
pub use proxy::*;
pub use route::*;
pub use terminal::*;
pub use tmux::*;
pub use websocket::*;

pub const CONTRIB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/contrib");
/// Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn until_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let looked_at = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        // A look that starts a process takes the CPU from what it waits for.
        let pause = (4 * looked_at.elapsed()).min(start.elapsed() / 2);
        std::thread::sleep(pause.clamp(Duration::from_millis(15), Duration::from_millis(500)));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

pub fn signal(pid: u64, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}

/// The fields of `/proc/PID/stat` after the name, from the state on.
pub fn process_stat(pid: u64) -> Option<Vec<String>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(Into::into).collect())
}

pub fn resident_kib(pid: u64) -> u64 {
    process_stat(pid).unwrap()[21].parse::<u64>().unwrap() * rustix::param::page_size() as u64
        / 1024
}

/// The most that it has ever had.
pub fn peak_resident_kib(pid: u64) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn open_descriptors(pid: u64) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

pub fn is_running(pid: u64) -> bool {
    process_stat(pid).is_some_and(|stat| stat[0] != "Z")
}

/// The number after the last `label` that has one.
pub fn number_after(text: &str, label: &str) -> Option<u64> {
    let digits = |rest: &str| rest.split_once(|c: char| !c.is_ascii_digit())?.0.parse().ok();
    text.split(label).skip(1).filter_map(digits).last()
}

/// What `seq 1 last` prints on a terminal.
pub fn numbered_lines(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\r\n")).collect()
}

/// What it prints into a pipe.
pub fn seq(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

/// A script of 1 MiB for any shell, and what it prints.
pub fn large_script() -> (String, String) {
    let line = |number| format!("{number} it's \"a\" $HOME !! \\n\t界 {}", "x".repeat(1000));
    let quoted = |line: String| line.replace('\'', "'\"'\"'").replace('\\', "'\\\\'");
    let script = (0..1024).map(|number| format!("printf '%s\\n' '{}'\n", quoted(line(number))));
    (script.collect(), (0..1024).map(|number| line(number) + "\n").collect())
}

/// The same each time.
pub fn random_bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

/// Lines of printable text, the same each time.
pub fn paste_of(len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    (1..=len).map(|at| if at % 64 == 0 { b'\n' } else { random.alphanumeric() as u8 }).collect()
}
