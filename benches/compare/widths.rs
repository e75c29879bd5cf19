//! Coming back at another width, beside coming back at the same one.

use std::path::Path;
use std::time::Duration;

use crate::ROUNDS;
use crate::line::Line;
use crate::peers::{Build, Server, Tool};
use crate::table::Table;
use crate::workloads::*;

/// The first is the one that the output was printed for.
const WIDTHS: [u16; 3] = [80, 60, 120];

pub fn reattach(dir: &Path) {
    let mut table = Table::default();
    for build in (0..ROUNDS).flat_map(|_| Build::all()) {
        let mut server = Server::start(Tool::Attach(build), dir);
        leave_running(&mut server, 0..WIDTHS.len(), "fill.sh", DONE);
        // Lets the server notice that its clients have gone.
        std::thread::sleep(Duration::from_millis(200));
        for (index, cols) in WIDTHS.into_iter().enumerate() {
            let attach = server.boxterm(&["attach", &format!("local/s{index}")]);
            let time = reattach_millis(|| Line::on_pty_with(cols, &attach));
            table.add(build.name(), &format!("{cols} columns"), time);
        }
    }
    table.print("Reattach, ms", &[]);
}
