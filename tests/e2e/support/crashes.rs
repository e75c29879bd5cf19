//! Killing a home's server or its keeper, and finding what is left.

use std::os::unix::net::{UnixListener, UnixStream};

use rustix::process::Signal;
use serde_json::Value;

use super::{Home, is_running, process_stat, signal, until, until_some};

impl Home {
    /// The pids of the server and its keeper, once each has all that the other has.
    pub fn processes(&self) -> [u64; 2] {
        until_some("there is a server with a keeper", || {
            let mut stream = UnixStream::connect(&self.env["BOXTERM_SOCKET"]).ok()?;
            std::io::Write::write_all(&mut stream, b"GET /server HTTP/1.0\r\n\r\n").ok()?;
            let answer = std::io::read_to_string(stream).ok()?;
            let info: Value = serde_json::from_str(answer.split_once("\r\n\r\n")?.1).ok()?;
            let pids = [info["pid"].as_u64()?, info["keeper_pid"].as_u64()?];
            pids.iter().all(|&pid| is_running(pid)).then_some(pids)
        })
    }

    /// Returns the pid of its keeper.
    pub fn kill_server(&self) -> u64 {
        let [server, keeper] = self.processes();
        kill(server);
        keeper
    }

    pub fn kill_server_and_keeper(&self) {
        let [server, keeper] = self.processes();
        // Or it would start another keeper in between.
        signal(server, Signal::STOP);
        until("it has stopped", || process_stat(server).is_some_and(|stat| stat[0] == "T"));
        kill(keeper);
        kill(server);
    }

    /// Closes a listener on the server's socket, and leaves its file.
    pub fn leave_stale_socket(&self, listener: UnixListener) {
        drop(listener);
        // A child that another test has just forked holds it open until it execs.
        until("nothing listens", || UnixStream::connect(self.path("s")).is_err());
    }

    /// How many ended sessions still have their output.
    pub fn kept_outputs(&self) -> usize {
        let kept = self.ok("ls --all --json").matches("\"kept_output\"").count();
        assert!(kept <= 64 + 256);
        kept
    }

    /// All of `ls --all` that must not change, which is all but the clocks.
    pub fn lasting(&self) -> Value {
        let mut sessions = self.json("ls --all --json");
        for session in sessions.as_array_mut().unwrap() {
            let is_clock =
                |field: &str| ["age_secs", "idle_secs", "orphan_secs_left"].contains(&field);
            session.as_object_mut().unwrap().retain(|field, _| !is_clock(field));
        }
        sessions
    }
}

/// Returns when all its threads have gone, and its descriptors with them.
pub fn kill(pid: u64) {
    signal(pid, Signal::KILL);
    let threads = || std::fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    until("it is dead", || !is_running(pid) && threads() <= 1);
}

pub fn all_pids() -> impl Iterator<Item = u64> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Zombies count.
pub fn children_of(parent: u64) -> Vec<u64> {
    let is_child = |&pid: &u64| process_stat(pid).is_some_and(|stat| stat[1] == parent.to_string());
    all_pids().filter(is_child).collect()
}

/// The processes with `text` in their command line.
pub fn processes_with(text: &str) -> Vec<u64> {
    let line = |pid| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    all_pids().filter(|&pid| String::from_utf8_lossy(&line(pid)).contains(text)).collect()
}

/// Each descriptor's path in `/proc`, and what it is.
pub fn descriptors_of(pid: u64) -> Vec<(std::path::PathBuf, String)> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let described = |path| Some((std::fs::read_link(&path).ok()?.display().to_string(), path));
    entries.filter_map(|entry| described(entry.path())).map(|(what, path)| (path, what)).collect()
}

/// Linux tells the status of another's child from 6.15 on.
pub fn status_outlives_parent() -> bool {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    version[..] >= [6, 15][..]
}
