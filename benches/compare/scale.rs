//! boxterm alone: many sessions, and many viewers.

use std::path::Path;

use crate::peers::{Build, Server, Tool};
use crate::workloads::*;

pub fn sessions(build: Build, dir: &Path) {
    println!(
        "\n| Idle sessions | Start all, s | Server, MiB | `ls`, ms | Wake-ups a second | `restart`, ms |\n|---|--:|--:|--:|--:|--:|"
    );
    for count in [100, 1000] {
        let mut server = Server::start(Tool::Socket(build), dir);
        let start = millis(|| leave_running(&mut server, 0..count, "quiet.sh", READY)) / 1e3;
        std::thread::sleep(SETTLE);
        let (memory, (_, wakeups)) = (memory_kib(&server) / 1024.0, idle_cost(&server));
        let timed = |command, times| {
            let run = || assert!(server.boxterm(&[command]).output().unwrap().status.success());
            median((0..times).map(|_| millis(run)).collect())
        };
        println!(
            "| {count} | {start:.2} | {memory:.1} | {:.1} | {wakeups:.1} | {:.0} |",
            timed("ls", 21),
            timed("restart", 3)
        );
    }
}

pub fn viewers(build: Build, dir: &Path) {
    println!("\n| Viewers of one flood | Until all have 24 MB, ms | Server, MiB |\n|---|--:|--:|");
    for count in [1, 10] {
        let mut server = Server::start(Tool::Socket(build), dir);
        let mut memory = 0.0;
        let mut round = |number: usize| {
            let name = format!("s{number}");
            let mut lines: Vec<_> = (0..count).map(|_| server.open(&name, "plain.sh")).collect();
            lines.iter_mut().for_each(|line| line.see(READY));
            let elapsed = millis(|| {
                lines[0].send(b"g");
                std::thread::scope(|scope| {
                    lines.iter_mut().for_each(|line| drop(scope.spawn(|| line.see(DONE))))
                });
            });
            memory = memory_kib(&server) / 1024.0;
            server.boxterm(&["kill", &format!("local/{name}")]).output().unwrap();
            elapsed
        };
        println!("| {count} | {:.0} | {memory:.1} |", median((0..5).map(&mut round).collect()));
    }
}
