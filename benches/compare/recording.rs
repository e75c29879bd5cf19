//! Bulk output with a recording, beside the same without.

use std::path::Path;

use crate::ROUNDS;
use crate::line::Line;
use crate::peers::{Build, Server, Tool};
use crate::table::Table;
use crate::workloads::bulk;

pub fn bulk_beside_none(dir: &Path) {
    let mut table = Table::default();
    let row = |build: Build, flags: &[&str]| [&[build.name(), "attach"], flags].concat().join(" ");
    let (without, with) = (&[][..], &["--record"][..]);
    for name in ["plain", "colored"] {
        let (content, script) = (std::fs::read(dir.join(name)).unwrap(), format!("{name}.sh"));
        for (build, flags) in (0..ROUNDS)
            .flat_map(|_| Build::all())
            .flat_map(|build| [(build, without), (build, with)])
        {
            let server = Server::start(Tool::Attach(build), dir);
            let attach = server.boxterm(&[&["attach"], flags, &["--", "sh", &script]].concat());
            table.add(&row(build, flags), name, bulk(Line::on_pty(&attach), &content).0);
            let metrics = server.request_text("GET /metrics", "");
            assert!(metrics.contains("recording_gaps_total 0"), "a recording had a gap");
        }
    }
    table.print("Bulk, MB/s", &[[with, without].map(|flags| row(Build::THIS, flags))]);
}
