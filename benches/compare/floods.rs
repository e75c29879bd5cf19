//! A key's echo while four other sessions flood, and how fast those go together.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::ROUNDS;
use crate::peers::{Build, Server, Tool};
use crate::table::Table;
use crate::workloads::*;

const FLOODS: usize = 4;
const TYPE_FOR: Duration = Duration::from_millis(1000);
/// A tool can be so busy with floods that it echoes nothing for minutes.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

pub fn echo_among_them(tools: &[Tool], dir: &Path) {
    let mut table = Table::default();
    for kind in (0..ROUNDS).flat_map(|_| ["colored", "redraws"]) {
        for &tool in tools {
            let Some((mut echoes, rate)) = round(Server::start(tool, dir), kind) else {
                println!("{} stalled among {kind} floods, and that round is left out", tool.name());
                continue;
            };
            table.add(&tool.name(), &format!("{kind}: echo, µs"), percentile(&mut echoes, 50));
            table.add(&tool.name(), &format!("{kind}: p99"), percentile(&mut echoes, 99));
            table.add(&tool.name(), &format!("{kind}: MB/s"), rate);
        }
    }
    table.print(
        "While four others flood",
        &[[Tool::Attach(Build::THIS), Tool::Dtach].map(Tool::name)],
    );
}

/// The time of each echo, and the megabytes a second that the floods' clients were given.
fn round(mut server: Server, kind: &str) -> Option<(Vec<f64>, f64)> {
    let mut typist = server.open("typist", "quiet.sh");
    typist.see(READY);
    let (is_over, received) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    let (report, reported) = mpsc::channel();
    std::thread::scope(|scope| {
        for number in 0..FLOODS {
            let mut line = server.open(&format!("flood{number}"), &format!("endless-{kind}.sh"));
            scope.spawn(move || {
                let mut bytes = Vec::new();
                while !is_over.load(Relaxed) && line.receive(&mut bytes).is_some() {
                    received.fetch_add(bytes.len(), Relaxed);
                    bytes.clear();
                }
            });
        }
        scope.spawn(|| {
            let (start, before) = (Instant::now(), received.load(Relaxed));
            let keys = KEYS.iter().cycle().take_while(|_| start.elapsed() < TYPE_FOR);
            let echoes = Vec::from_iter(keys.map_while(|&key| echo(&mut typist, key)));
            let bytes = (received.load(Relaxed) - before) as f64;
            report.send((echoes, bytes / start.elapsed().as_secs_f64() / 1e6))
        });
        let measured = reported.recv_timeout(GIVE_UP_AFTER).ok();
        is_over.store(true, Relaxed);
        // That ends the wait of any thread that has stalled.
        drop(server);
        measured
    })
}
