//! boxterm alone, with as many full sessions as it takes by default: a restart, a crash and a start.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::machine;
use crate::peers::{Build, Server, Tool};
use crate::workloads::*;

const SESSIONS: usize = 2000;
const ROUNDS: usize = 5;
const STARTS: usize = 201;

pub fn full_sessions(build: Build, dir: &Path) {
    let mut server = Server::start(Tool::Socket(build), dir);
    leave_running(&mut server, 0..SESSIONS, "fill.sh", DONE);
    std::thread::sleep(SETTLE);
    let (memory, (cpu, _)) = (memory_kib(&server), idle_cost(&server));
    println!(
        "\n| {SESSIONS} full sessions | Per session, KiB | Idle CPU, ms/s | A start, ms | A start beside none, ms |\n|---|--:|--:|--:|--:|"
    );
    let [beside_all, beside_none] = starts([&server, &Server::start(Tool::Socket(build), dir)]);
    println!(
        "| {:.0} MiB | {:.0} | {cpu:.2} | {beside_all:.2} | {beside_none:.2} |",
        memory / 1024.0,
        memory / SESSIONS as f64
    );

    println!(
        "\n| {SESSIONS} full sessions | Median, ms | Slowest, ms | Peak memory, times before |\n|---|--:|--:|--:|"
    );
    let restart = |server: &mut Server| {
        assert!(server.boxterm(&["restart"]).output().unwrap().status.success())
    };
    for (name, replace) in
        [("`restart`", restart as fn(&mut Server)), ("Recovery from a crash", Server::crash)]
    {
        let (mut times, mut peak) = (Vec::new(), 0f64);
        for round in 0..ROUNDS {
            let route = format!("GET /sessions/local/s{round}/capture?history=1");
            let (kept, memory) = (server.request(&route, ""), memory_kib(&server));
            let growth = peak_growth_kib(|| {
                times.push(millis(|| {
                    replace(&mut server);
                    assert_eq!(server.request("GET /server", "")["sessions"], SESSIONS);
                }))
            });
            assert!(server.request(&route, "") == kept, "output was lost");
            peak = peak.max(1.0 + growth / memory);
            std::thread::sleep(Duration::from_secs(1));
        }
        let slowest = times.iter().copied().fold(0.0, f64::max);
        println!("| {name} | {:.0} | {slowest:.0} | {peak:.2} |", median(times));
    }
}

/// The median time of a start on each server, taking them in turn.
fn starts(servers: [&Server; 2]) -> [f64; 2] {
    let start = |server: &Server| {
        let body = r#"{"box": "local", "session": "timed", "cmd": ["cat"]}"#;
        let elapsed = millis(|| drop(server.request("POST /sessions", body)));
        server.request("DELETE /sessions/local/timed", "");
        elapsed
    };
    let rounds: Vec<_> = (0..STARTS).map(|_| servers.map(start)).collect();
    [0, 1].map(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

/// How far the machine's use of memory rose during `work`, looking every 2 ms.
fn peak_growth_kib(work: impl FnOnce()) -> f64 {
    let (before, is_over) = (machine::used_kib(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = before;
            while !is_over.load(Ordering::Relaxed) {
                peak = peak.max(machine::used_kib());
                std::thread::sleep(Duration::from_millis(2));
            }
            peak
        });
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_over.store(true, Ordering::Relaxed);
        worked.unwrap();
        watcher.join().unwrap() - before
    })
}
