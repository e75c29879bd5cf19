//! Bulk output with a recording, beside the same without.

use std::path::Path;

use crate::ROUNDS;
use crate::line::Line;
use crate::peers::{Build, Server, Tool};
use crate::workloads::{bulk, median};

pub fn bulk_beside_none(build: Build, dir: &Path) {
    println!("\n| Bulk, MB/s | Not recorded | Recorded | Ratio |\n|---|--:|--:|--:|");
    for name in ["plain", "colored"] {
        let (content, script) = (std::fs::read(dir.join(name)).unwrap(), format!("{name}.sh"));
        let mut rates = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (flags, rates) in [&[][..], &["--record"]].into_iter().zip(&mut rates) {
                let server = Server::start(Tool::Attach(build), dir);
                let attach = server.boxterm(&[&["attach"], flags, &["--", "sh", &script]].concat());
                rates.push(bulk(Line::on_pty(&attach), &content).0);
                let metrics = server.request_text("GET /metrics", "");
                assert!(metrics.contains("recording_gaps_total 0"), "a recording had a gap");
            }
        }
        let [without, with] = rates.map(median);
        println!("| {name} | {without:.0} | {with:.0} | {:.2} |", with / without);
    }
}
