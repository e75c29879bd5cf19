//! Names that are nearly right, and other slips that an operator makes.

use crate::support::*;

fn with_hosts() -> Place {
    Place::ssh_with(&format!("Host web1 web2 twin\nIdentityFile {}/key\nHost *\n", ssh_dir()))
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn attach_takes_a_host_however_it_is_written() {
    let place = with_hosts();
    let home = &place.home;
    for (written, id) in [
        ("web1", "ssh:web1/main"),
        ("web1/logs", "ssh:web1/logs"),
        ("root@web2", "ssh:root@web2/main"),
        ("ssh://web2/", "ssh:web2/main"),
    ] {
        let mut terminal = Terminal::boxterm(home, &format!("attach {written}"));
        terminal.see(PROMPT);
        assert_eq!(home.session(id)["clients"], 1);
        assert_eq!(
            terminal.output().contains("[web1 is taken for ssh:web1]"),
            written.starts_with("web1")
        );
    }
    let mut terminal = Terminal::boxterm(home, "attach web1 --no-create --read-only");
    terminal.see("[web1 is taken for ssh:web1]");
}

#[test]
#[ignore = "needs sshd and Docker: run scripts/test"]
fn a_container_is_taken_by_its_bare_name_unless_a_host_has_that_too() {
    let place = Place::docker();
    let (home, name) = (&place.home, place.container());
    assert_eq!(home.ok(&format!("attach {name} -- echo inside")), "inside\r\n");
    home.write(".ssh/config", &format!("Host {name}\n"));
    let error = home.fails(255, &format!("attach {name} --keep 1h"));
    for kind in ["docker", "ssh"] {
        assert_has(&error, &format!("did you mean: boxterm attach {kind}:{name}/main --keep 1h\n"));
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn other_commands_only_suggest_the_command_that_was_meant() {
    let place = with_hosts();
    let home = &place.home;
    home.ok("new ssh:web1");
    home.ok("new ssh:web2/logs");
    for (status, typed, meant) in [
        (1, "kill logs", "kill ssh:web2/logs"),
        (1, "kill web1", "kill ssh:web1/main"),
        (1, "kill ssh:web2", "kill ssh:web2/logs"),
        (0, "release web1", "release ssh:web1"),
        (1, "send web2/logs 'a b' --enter", "send ssh:web2/logs 'a b' --enter"),
        (255, "run twin -- true", "run ssh:twin/main -- true"),
        (255, "attach logs", "attach ssh:web2/logs"),
        (255, "attach work", "attach local/work"),
    ] {
        assert_has(&home.fails(status, typed), &format!("\n  did you mean: boxterm {meant}\n"));
    }
    assert_has(&home.fails(2, "kill root@web1/x"), "write it as ssh:root@web1/x");
    assert_has(&home.fails(2, "ls ssh://web1"), "write it as ssh:web1");
    assert_eq!(home.server_info()["sessions"], 2);
    assert_eq!(home.run("release nothing").err, "");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_command_that_only_looks_takes_a_name_that_fits_one_session_or_box() {
    let place = with_hosts();
    let home = &place.home;
    home.start("ssh:web1/logs", "echo from web1; read x");
    home.ok("wait web1/logs --for from --timeout 60s");
    for line in ["capture web1/logs", "capture logs", "grep from web1"] {
        let ran = home.run(line);
        assert!(
            ran.out.contains("from web1") && ran.err.contains("is taken for ssh:web1"),
            "{ran:?}"
        );
    }
    assert_eq!(home.json("ls web1 --json")[0]["id"], "ssh:web1/logs");
    assert_eq!(home.ok("clients web1/logs --json"), "[]\n");
    home.fails(1, "capture web2/logs");

    home.ok("new local/logs");
    assert_has(&home.fails(1, "capture logs"), "did you mean");
    home.configure("[boxes.web1]\nlocal = true");
    home.fails(1, "capture web1/logs");
    assert_eq!(home.ok("ls web1 --json"), "[]\n");
}

#[test]
fn stop_says_how_many_shells_it_ended() {
    let home = Home::new();
    ["a", "b", "c"].iter().for_each(|name| drop(home.ok(&format!("new local/{name}"))));
    home.ok("kill local/c");
    assert_eq!(home.run("stop").err, "stopped the server, and ended 2 shells\n");
}

#[test]
fn a_fault_in_the_config_is_told_once_by_commands_that_can_do_without_it() {
    let home = Home::new();
    home.ok("new local");
    home.configure("orphan_timout = \"1h\"");
    for (status, command) in
        [(0, "ls"), (0, "capture local"), (1, "restart"), (0, "stop"), (1, "new local")]
    {
        let said = home.fails(status, command);
        assert_eq!(
            said.matches("config.toml:1: unknown key \"orphan_timout\"").count(),
            1,
            "{said}"
        );
    }
}

#[test]
fn an_attach_inside_a_session_says_how_to_leave_it() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(&home, "attach local/outer");
    terminal.see(PROMPT);
    assert!(!terminal.output().contains("inside"));
    terminal.press("boxterm attach local/inner\r");
    terminal.see("[this is inside another session: Ctrl-] leaves this one]");
    terminal.press("\x1d");
    terminal.see("[detached; local/inner is kept");
    assert_eq!(home.session("local/outer")["clients"], 1);
    home.enter("local/outer", "boxterm attach local/inner");
    terminal.see("Ctrl-] leaves this one]");
    home.ok(r"send local/outer --key 'C-\'");
    terminal.see("[detached; local/inner is kept");
}
