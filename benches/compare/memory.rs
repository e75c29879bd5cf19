//! What a detached shell costs, when it is fresh and when its buffer is full.

use std::path::Path;
use std::time::Duration;

use crate::peers::{Server, Tool};
use crate::table::Table;
use crate::workloads::*;

/// Memory is the growth from the first count of sessions to the second.
const SESSIONS: [usize; 2] = [10, 50];

pub fn for_each_shell(tools: &[Tool], dir: &Path) {
    let mut table = Table::default();
    let keeps_shells = |tool: &&Tool| !matches!(tool, Tool::Bare | Tool::Socket(_) | Tool::Ttyd);
    for &tool in tools.iter().filter(keeps_shells) {
        // One server at a time, since two would share pages and halve each other's.
        let mut measure = |column, script, marker| {
            let mut server = Server::start(tool, dir);
            let [few, many] = [0..SESSIONS[0], SESSIONS[0]..SESSIONS[1]].map(|names| {
                leave_running(&mut server, names, script, marker);
                std::thread::sleep(Duration::from_secs(1));
                memory_kib(&server)
            });
            table.add(&tool.name(), column, (many - few) / (SESSIONS[1] - SESSIONS[0]) as f64);
            server
        };
        measure("Fresh, KiB", "quiet.sh", READY);
        let filled = measure("Filled, KiB", "fill.sh", DONE);
        std::thread::sleep(SETTLE);
        table.add(&tool.name(), "Idle CPU of all, ms/s", idle_cost(&filled).0);
    }
    table.print("For each detached shell", &[]);
}
