//! boxterm alone: many sessions, and many viewers.

use std::path::Path;

use crate::ROUNDS;
use crate::peers::Server;
use crate::run::succeed;
use crate::table::Table;
use crate::workloads::*;

const SESSIONS: usize = 1000;
const STARTS_PER_TURN: usize = 50;
const VIEWERS: usize = 10;

pub fn sessions(dir: &Path) {
    let (mut table, mut servers) = (Table::default(), Server::of_each_build(dir));
    for first in (0..SESSIONS).step_by(STARTS_PER_TURN) {
        for (row, server) in &mut servers {
            let names = first..first + STARTS_PER_TURN;
            let time = millis(|| leave_running(server, names, "quiet.sh", READY));
            table.add(row, "a start, ms", time / STARTS_PER_TURN as f64);
        }
    }
    std::thread::sleep(SETTLE);
    for (row, server) in &servers {
        table.add(row, "memory, MiB", memory_kib(server) / 1024.0);
        table.add(row, "wake-ups a second", idle_cost(server).1);
    }
    for command in ["ls", "restart"] {
        for (row, server) in (0..ROUNDS).flat_map(|_| &servers) {
            let time = millis(|| succeed(server.boxterm(&[command])));
            table.add(row, &format!("`{command}`, ms"), time);
        }
    }
    table.print(&format!("{SESSIONS} idle sessions"), &[]);
}

pub fn viewers(dir: &Path) {
    let mut table = Table::default();
    for (row, mut server) in (0..ROUNDS).flat_map(|_| Server::of_each_build(dir)) {
        let mut lines = Vec::from_iter((0..VIEWERS).map(|_| server.open("flood", "plain.sh")));
        lines.iter_mut().for_each(|line| line.see(READY));
        let time = millis(|| {
            lines[0].send(b"g");
            std::thread::scope(|scope| {
                lines.iter_mut().for_each(|line| drop(scope.spawn(|| line.see(DONE))))
            });
        });
        table.add(row, "until all have 24 MB, ms", time);
        table.add(row, "memory, MiB", memory_kib(&server) / 1024.0);
    }
    table.print(&format!("{VIEWERS} viewers of one flood"), &[]);
}
