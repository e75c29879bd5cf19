//! One session at a time: bulk output, a key's echo, and coming back.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use crate::ROUNDS;
use crate::peers::{Build, Server, Tool};
use crate::table::Table;
use crate::workloads::*;

pub fn one_session(tools: &[Tool], dir: &Path) {
    let (mut table, mut lossy) = (Table::default(), HashSet::new());
    let contents = BULKS.map(|name| (name, std::fs::read(dir.join(name)).unwrap()));
    for _ in 0..ROUNDS {
        let mut servers =
            Vec::from_iter(tools.iter().map(|&tool| (tool, Server::start(tool, dir))));
        for (name, content) in &contents {
            for (tool, server) in &mut servers {
                let (rate, is_whole) = bulk(server.open(name, &format!("{name}.sh")), content);
                table.add(&tool.name(), &format!("{name}, MB/s"), rate);
                lossy.extend((!is_whole).then_some(*tool));
            }
        }
        let lines =
            servers.iter_mut().map(|(tool, server)| (tool.name(), server.open("echo", "quiet.sh")));
        echoes_in_turn(lines.collect(), &mut table);

        servers.retain(|(tool, _)| {
            matches!(tool, Tool::Attach(_) | Tool::Socket(_) | Tool::Tmux | Tool::Shpool)
        });
        servers.iter_mut().for_each(|(_, server)| leave_running(server, 0..1, "fill.sh", DONE));
        // Lets the servers notice that their clients have gone.
        std::thread::sleep(Duration::from_millis(500));
        for (tool, server) in &servers {
            table.add(&tool.name(), "reattach, ms", reattach_millis(|| server.reattach("s0")));
        }
    }
    let (attach, socket) = (Tool::Attach(Build::THIS), Tool::Socket(Build::THIS));
    let ratios =
        [[attach, Tool::Dtach], [attach, Tool::Tmux], [attach, Tool::Shpool], [socket, Tool::Ttyd]];
    table.print("", &ratios.map(|tools| tools.map(Tool::name)));
    lossy.iter().for_each(|tool| println!("{} did not pass on every byte", tool.name()));
    assert!(!lossy.contains(&attach) && !lossy.contains(&socket), "boxterm lost output");
}
