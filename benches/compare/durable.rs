//! A durable shell beside plain ssh, through the sshd of `scripts/with-boxes`.

use std::path::Path;

use crate::ROUNDS;
use crate::line::Line;
use crate::peers::Server;
use crate::table::Table;
use crate::workloads::*;

const SSH: &str = "ssh -tt";

pub fn beside_ssh(dir: &Path) {
    let Ok(ssh) = std::env::var("BOXTERM_TEST_SSH") else {
        return println!(
            "\nThere is no sshd, so durable shells are left out: run this under scripts/with-boxes"
        );
    };
    let (servers, config) = (Server::of_each_build(dir), format!("{ssh}/ssh_config"));
    // A row's name, and the server and flag for `attach` if it goes through that.
    let mut ways = vec![(SSH.to_owned(), &servers[0].1, None)];
    for (build, server) in &servers {
        server.configure(&format!("[boxes.host]\nssh = 'testbox'\nargs = ['-F', '{config}']"));
        let flags = ["--no-durable", "--durable"];
        ways.extend(flags.map(|flag| (format!("{build} attach {flag}"), server, Some(flag))));
    }
    let open = |server: &Server, flag: Option<&str>, script: &str| {
        let (script, name) =
            (format!("{}/{script}.sh", dir.display()), format!("host/s{}", fastrand::u32(..)));
        Line::on_pty(&match flag {
            Some(flag) => {
                server.boxterm(&["attach", &name, flag, "--keep", "0s", "--", "sh", &script])
            }
            None => server.command(&["ssh", "-tt", "-F", &config, "testbox", "sh", &script]),
        })
    };
    let mut table = Table::default();
    let contents = ["plain", "colored"].map(|name| (name, std::fs::read(dir.join(name)).unwrap()));
    for _ in 0..ROUNDS {
        for (name, content) in &contents {
            for (row, server, flag) in &ways {
                let (rate, is_whole) = bulk(open(server, *flag, name), content);
                assert!(is_whole, "{row} lost output");
                table.add(row, &format!("{name}, MB/s"), rate);
            }
        }
        let lines =
            ways.iter().map(|(row, server, flag)| (row.clone(), open(server, *flag, "quiet")));
        echoes_in_turn(lines.collect(), &mut table);
    }
    table.print("To a host", &[1, 2].map(|ours| [ways[ours].0.clone(), SSH.into()]));
}
