//! A durable shell beside plain ssh, through the sshd of `scripts/with-boxes`.

use std::path::Path;

use crate::line::Line;
use crate::peers::{Build, Server, Tool};
use crate::workloads::*;
use crate::{ECHOES_PER_ROUND, ROUNDS};

/// Each with the flag of `attach`, if it goes through that.
const WAYS: [(&str, Option<&str>); 3] = [
    ("ssh -tt", None),
    ("boxterm attach", Some("--no-durable")),
    ("boxterm attach --durable", Some("--durable")),
];

pub fn beside_ssh(build: Build, dir: &Path) {
    let Ok(ssh) = std::env::var("BOXTERM_TEST_SSH") else {
        return println!(
            "\nThere is no sshd, so durable shells are left out: run this under scripts/with-boxes"
        );
    };
    let (server, config) = (Server::start(Tool::Attach(build), dir), format!("{ssh}/ssh_config"));
    server.configure(&format!("[boxes.host]\nssh = 'testbox'\nargs = ['-F', '{config}']"));
    let open = |flag: Option<&str>, script: &str| {
        let (script, name) =
            (format!("{}/{script}.sh", dir.display()), format!("host/s{}", fastrand::u32(..)));
        Line::on_pty(&match flag {
            Some(flag) => {
                server.boxterm(&["attach", &name, flag, "--keep", "0s", "--", "sh", &script])
            }
            None => server.command(&["ssh", "-tt", "-F", &config, "testbox", "sh", &script]),
        })
    };
    let mut samples = WAYS.map(|_| [const { Vec::new() }; 3]);
    let contents = ["plain", "colored"].map(|name| (name, std::fs::read(dir.join(name)).unwrap()));
    for _ in 0..ROUNDS {
        for ((way, flag), [rates @ .., echo]) in WAYS.into_iter().zip(&mut samples) {
            for ((name, content), rates) in contents.iter().zip(rates) {
                let (rate, is_whole) = bulk(open(flag, name), content);
                assert!(is_whole, "{way} lost output");
                rates.push(rate);
            }
            let mut line = open(flag, "quiet");
            line.see(READY);
            echo.extend(echoes(&mut line, ECHOES_PER_ROUND));
        }
    }
    println!("\n| To a host | Plain, MB/s | Coloured, MB/s | Echo, µs |\n|---|--:|--:|--:|");
    let medians = samples.map(|samples| samples.map(median));
    for ((way, _), [plain, colored, echo]) in WAYS.into_iter().zip(medians) {
        println!("| {way} | {plain:.0} | {colored:.0} | {echo:.0} |");
    }
    for (other, (way, _)) in WAYS[..2].iter().enumerate() {
        let [plain, colored, echo] =
            [0, 1, 2].map(|figure| medians[2][figure] / medians[other][figure]);
        println!("| Durable / {way} | {plain:.2} | {colored:.2} | {echo:.2} |");
    }
}
