//! A command's output and status from a warm shell, beside the same from tmux.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::peers::{Server, Tool};
use crate::workloads::{median, millis};

const RUNS: usize = 201;

pub fn beside_tmux(dir: &Path) {
    let (ours, theirs) = (Server::start(Tool::Attach, dir), Server::start(Tool::Tmux, dir));
    // By its whole path, as boxterm is: to search `PATH`, Rust forks, and this process is slow to fork.
    let program = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|dir| dir.join("tmux"))
        .find(|path| path.is_file())
        .unwrap();
    let program = program.to_str().unwrap();
    let tmux = |args: &[&str]| {
        succeed(theirs.command(&[&[program, "-S", &theirs.path("socket")], args].concat()))
    };
    succeed(ours.boxterm(&["new", "local", "--", "bash", "--norc"]));
    tmux(&["new", "-d", "bash", "--norc"]);
    let ways: [(&str, &dyn Fn()); 2] = [
        ("boxterm run", &|| succeed(ours.boxterm(&["run", "local", "--", "true"]))),
        ("tmux send-keys, wait-for and capture-pane", &|| {
            tmux(&["send-keys", "true; echo $?; tmux wait-for -S done", "Enter"]);
            tmux(&["wait-for", "done"]);
            tmux(&["capture-pane", "-p"]);
        }),
    ];
    let mut samples = ways.map(|_| Vec::new());
    for _ in 0..RUNS {
        for ((_, way), samples) in ways.iter().zip(&mut samples) {
            // Lets the shell get back to its prompt.
            std::thread::sleep(Duration::from_millis(10));
            samples.push(millis(way));
        }
    }
    println!("\n| `true` in a warm bash | ms |\n|---|--:|");
    for ((name, _), samples) in ways.iter().zip(samples) {
        println!("| {name} | {:.1} |", median(samples));
    }
}

fn succeed(mut command: Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
}
