//! boxterm alone, with as many full sessions as it takes by default: a restart, a crash and a start.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::machine;
use crate::peers::Server;
use crate::run::succeed;
use crate::table::Table;
use crate::workloads::*;

const SESSIONS: usize = 2000;
const ROUNDS: usize = 9;
const STARTS: usize = 201;

pub fn full_sessions(dir: &Path) {
    let (mut table, mut servers) = (Table::default(), Server::of_each_build(dir));
    servers.iter_mut().for_each(|(_, server)| leave_running(server, 0..SESSIONS, "fill.sh", DONE));
    std::thread::sleep(SETTLE);
    for (row, server) in &servers {
        table.add(row, "each, KiB", memory_kib(server) / SESSIONS as f64);
        table.add(row, "idle CPU, ms/s", idle_cost(server).0);
    }
    for (row, server) in (0..STARTS).flat_map(|_| &servers) {
        let body = r#"{"box": "local", "session": "timed", "cmd": ["cat"]}"#;
        table.add(row, "a start, ms", millis(|| drop(server.request("POST /sessions", body))));
        server.request("DELETE /sessions/local/timed", "");
    }
    let restart = |server: &mut Server| succeed(server.boxterm(&["restart"]));
    for (name, replace) in [("`restart`", restart as fn(&mut Server)), ("a crash", Server::crash)] {
        for round in 0..ROUNDS {
            for (row, server) in &mut servers {
                let route = format!("GET /sessions/local/s{round}/capture?history=1");
                let (kept, memory) = (server.request(&route, ""), memory_kib(server));
                let growth = peak_growth_kib(|| {
                    let time = millis(|| {
                        replace(server);
                        assert_eq!(server.request("GET /server", "")["sessions"], SESSIONS);
                    });
                    table.add(row, &format!("{name}, ms"), time);
                });
                assert!(server.request(&route, "") == kept, "output was lost");
                table.add(
                    row,
                    &format!("peak memory in {name}, times before"),
                    1.0 + growth / memory,
                );
                std::thread::sleep(Duration::from_millis(500));
            }
        }
    }
    table.print(&format!("{SESSIONS} full sessions"), &[]);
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
