//! Coming back at another width, beside coming back at the same one.

use std::path::Path;
use std::time::Duration;

use crate::ROUNDS;
use crate::line::Line;
use crate::peers::{Build, Server, Tool};
use crate::workloads::*;

/// The first is the one that the output was printed for.
const WIDTHS: [u16; 3] = [80, 60, 120];

pub fn reattach(build: Build, dir: &Path) {
    let mut samples = WIDTHS.map(|_| Vec::new());
    for _ in 0..3 * ROUNDS {
        let mut server = Server::start(Tool::Attach(build), dir);
        leave_running(&mut server, 0..WIDTHS.len(), "fill.sh", DONE);
        for (index, (cols, samples)) in WIDTHS.into_iter().zip(&mut samples).enumerate() {
            // Lets the server notice that its last client has gone.
            std::thread::sleep(Duration::from_millis(200));
            let attach = server.boxterm(&["attach", &format!("local/s{index}")]);
            samples.push(reattach_millis(|| Line::on_pty_with(cols, &attach)));
        }
    }
    println!("\n| Reattach, columns | ms | Times the same width |\n|---|--:|--:|");
    let medians = samples.map(median);
    for (cols, millis) in WIDTHS.into_iter().zip(medians) {
        println!("| {cols} | {millis:.1} | {:.2} |", millis / medians[0]);
    }
}
