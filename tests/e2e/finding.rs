//! Finding the right server, and saying why there is none.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::support::*;

/// A home whose server has the default socket.
fn default_home() -> Home {
    let mut home = Home::new();
    home.env.remove("BOXTERM_SOCKET");
    home
}

#[test]
fn a_config_that_is_named_and_missing_fails_every_command() {
    let home = default_home();
    home.ok("new local");
    let help = home.ok("--help");
    let listed =
        help.split("Everyday commands:\n").nth(1).unwrap().split("Options:").next().unwrap();
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !name.is_empty()).collect();
    assert_eq!(commands[..4], ["attach", "ls", "top", "kill"]);
    assert!(commands.contains(&"stop"), "{commands:?}");
    for command in commands {
        let arguments = match command {
            "top" | "events" | "serve" | "stop" | "restart" | "boxes" => "",
            "put" | "get" => "local file",
            "exec" => "local -- true",
            "keep" => "local 1h",
            "rename" | "label" => "local k=v",
            "completions" => "bash",
            "token" => "ls",
            _ => "local",
        };
        let ran = home.run(&format!("--config typo.toml {command} {arguments}"));
        assert!(ran.status != 0 && ran.err.contains("--config typo.toml"), "{command}: {ran:?}");
    }
    assert_eq!(home.session("local/main")["state"], "detached");
}

#[test]
fn a_config_whose_socket_cannot_be_read_does_not_mean_the_default_server() {
    let home = default_home();
    home.ok("new local");
    home.write("broken.toml", "\nsocket = /tmp/other");
    assert_has(&home.fails(1, "--config broken.toml stop"), "broken.toml:2");
    assert_has(&home.fails(1, "--config bin stop"), "cannot read");
    assert_has(&home.sh("BOXTERM_CONFIG=typo.toml boxterm ls").err, "typo.toml does not exist");
    home.write("other-slip.toml", "buffer = lots");
    assert_has(&home.ok("--config other-slip.toml ls"), "local/main");
}

#[test]
#[ignore = "needs root, to mount a read-only disk: run scripts/test"]
fn a_server_that_cannot_even_log_says_why_it_did_not_start() {
    let home = Home::new();
    let script = "mkdir disk; mount -t tmpfs -o ro none disk && boxterm new local --socket disk/s";
    let ran = home.sh(&format!("unshare -m sh -c '{script}'"));
    assert_has(&ran.err, "the server did not start: cannot open");
    assert_has(&ran.err, "Read-only file system");
}

#[test]
fn a_command_says_that_a_suspended_server_is_not_answering_and_goes_on_when_it_does() {
    let home = Home::new();
    let server = home.serve("");
    home.ok("new local");
    signal(server, Signal::STOP);
    let mut commands =
        ["ls", "capture local", "wait local --for ready"].map(|line| home.spawn(line));
    let said = commands
        .each_mut()
        .map(|command| BufReader::new(command.stderr.as_mut().unwrap()).lines().next());
    let completed = home.run("completions --names both");
    signal(server, Signal::CONT);
    assert_eq!((&*completed.out, &*completed.err), ("\n", ""));
    for (line, mut command) in said.into_iter().zip(commands) {
        assert_has(&line.unwrap().unwrap(), "is not answering");
        assert!(command.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs root, to name a machine: run scripts/test"]
fn a_renamed_machine_finds_its_server_and_one_that_shares_its_home_does_not() {
    let home = default_home();
    home.write("other-id", "0123456789abcdef0123456789abcdef\n");
    home.write_program(
        "other-host",
        "#!/bin/sh\nhostname other; mount --bind other-id /etc/machine-id && exec boxterm \"$@\"",
    );
    let script = "hostname office; boxterm new local/first; hostname cafe; boxterm new local/second
        unshare -um ./other-host new local/third; boxterm restart
        echo ours: $(boxterm ls | grep -o 'local/[a-z]*')
        echo theirs: $(unshare -um ./other-host ls | grep -o 'local/[a-z]*')
        unshare -um ./other-host stop; boxterm stop; hostname office; boxterm stop";
    let ran = home.sh(&format!("unshare -u sh -c {}", shell_words::quote(script)));
    assert_has(&ran.out, "ours: local/first local/second\ntheirs: local/third\n");
}

#[test]
fn a_socket_that_refuses_while_its_lock_is_held_is_busy_and_not_dead() {
    let home = Home::new();
    home.leave_stale_socket(std::os::unix::net::UnixListener::bind(home.path("s")).unwrap());
    let lock = std::fs::File::create(home.path("s.lock")).unwrap();
    lock.lock().unwrap();
    assert_has(&home.fails(1, "ls"), "cannot reach");
    lock.unlock().unwrap();
    assert_has(&home.run("ls").err, "its server died");
}

#[test]
#[ignore = "needs root, to name a machine: run scripts/test"]
fn a_machine_that_is_renamed_and_rebooted_finds_its_tokens_and_history() {
    let home = default_home();
    let script = "hostname office; boxterm new local/first; boxterm token add oncall >/dev/null
        boxterm stop; hostname cafe; boxterm ls --all; boxterm new local; boxterm token ls; boxterm stop";
    let ran = home.sh(&format!("unshare -u sh -c {}", shell_words::quote(script)));
    assert!(
        ran.out.contains("local/first  server_stopped") && ran.out.contains("oncall"),
        "{ran:?}"
    );
}
