//! boxterm alone: many sessions, many viewers, and an echo among floods.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::peers::{Server, Tool};
use crate::workloads::*;

pub fn sessions(dir: &Path) {
    println!(
        "\n| Idle sessions | Start all, s | Server, MiB | `ls`, ms | Wake-ups a second | `restart`, ms |\n|---|--:|--:|--:|--:|--:|"
    );
    for count in [100, 1000] {
        let mut server = Server::start(Tool::Socket, dir);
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

pub fn viewers(dir: &Path) {
    println!("\n| Viewers of one flood | Until all have 24 MB, ms | Server, MiB |\n|---|--:|--:|");
    for count in [1, 10] {
        let mut server = Server::start(Tool::Socket, dir);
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

pub fn echo_among_floods(dir: &Path) {
    println!("\n| Echo while four others flood | Median, ms | p99, ms |\n|---|--:|--:|");
    for kind in ["plain", "colored", "redraws"] {
        let mut server = Server::start(Tool::Attach, dir);
        let mut typist = server.open("typist", "quiet.sh");
        typist.see(READY);
        let is_over = AtomicBool::new(false);
        let mut samples = std::thread::scope(|scope| {
            for number in 0..4 {
                let mut line =
                    server.open(&format!("flood{number}"), &format!("endless-{kind}.sh"));
                let is_over = &is_over;
                scope.spawn(move || {
                    while !is_over.load(Ordering::Relaxed) {
                        line.receive(&mut Vec::new());
                    }
                });
            }
            let samples = echoes(&mut typist, 1000);
            is_over.store(true, Ordering::Relaxed);
            samples
        });
        let [middle, worst] = [50, 99].map(|percent| percentile(&mut samples, percent) / 1e3);
        println!("| {kind} | {middle:.1} | {worst:.1} |");
    }
}
