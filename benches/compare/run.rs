//! A command's output and status from a warm shell, beside the same from tmux.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::peers::{Build, Server, Tool};
use crate::relay;
use crate::table::Table;
use crate::workloads::{median, millis};

const RUNS: usize = 201;
const ROUND_TRIP: Duration = Duration::from_millis(300);

pub fn beside_tmux(dir: &Path) {
    let theirs = Server::start(Tool::Tmux, dir);
    // By its whole path, as boxterm is: to search `PATH`, Rust forks, and this process is slow to fork.
    let program = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|dir| dir.join("tmux"))
        .find(|path| path.is_file())
        .unwrap();
    let program = program.to_str().unwrap();
    let tmux = |args: &[&str]| {
        succeed(theirs.command(&[&[program, "-S", &theirs.path("socket")], args].concat()))
    };
    let mut ways: Vec<(String, Box<dyn Fn()>)> = Vec::new();
    for build in Build::all() {
        let ours = Server::start(Tool::Attach(build), dir);
        succeed(ours.boxterm(&["new", "local", "--", "bash", "--norc"]));
        let run = move || succeed(ours.boxterm(&["run", "local", "--", "true"]));
        ways.push((format!("{} run", build.name()), Box::new(run)));
    }
    tmux(&["new", "-d", "bash", "--norc"]);
    let by_tmux = || {
        tmux(&["send-keys", "true; echo $?; tmux wait-for -S done", "Enter"]);
        tmux(&["wait-for", "done"]);
        tmux(&["capture-pane", "-p"]);
    };
    ways.push(("tmux send-keys, wait-for and capture-pane".into(), Box::new(by_tmux)));
    let mut table = Table::default();
    for (row, way) in (0..RUNS).flat_map(|_| &ways) {
        // Lets the shell get back to its prompt.
        std::thread::sleep(Duration::from_millis(10));
        table.add(row, "ms", millis(way));
    }
    table.print("`true` in a warm bash", &[]);
}

pub fn succeed(mut command: Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
}

/// Counts the round trips to a host, through a relay that delays each way.
pub fn round_trips(build: Build, dir: &Path) {
    let Some(options) = relay::ssh_options(ROUND_TRIP) else { return };
    let server = Server::start(Tool::Attach(build), dir);
    server.configure(&format!("[boxes.far]\nssh = 'testbox'\nargs = {options:?}"));
    let long = ": a line of a script\n".repeat(2000);
    println!("\n| `run` in a shell on a far host | Round trips |\n|---|--:|");
    for (name, script, is_typed_into) in [
        ("`true`", "true", false),
        ("A script of 40 kB", &long, false),
        ("`true`, after someone has typed", "true", true),
    ] {
        let run = || succeed(server.boxterm(&["run", "far", "--", script]));
        run();
        let sample = |_| {
            if is_typed_into {
                succeed(server.boxterm(&["send", "far", "--enter", "true"]));
            }
            std::thread::sleep(2 * ROUND_TRIP);
            millis(run) / ROUND_TRIP.as_millis() as f64
        };
        println!("| {name} | {:.1} |", median((0..7).map(sample).collect()));
    }
}
