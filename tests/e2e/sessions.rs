//! Starting, listing, keeping and ending sessions, and the server that they need.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn ls_json_has_the_documented_fields() {
    let home = Home::new();
    let created = home.json("new local/job --json --size 120x40 --keep 5m -- sh -c 'printf \"\\033]2;my title\\007hi\"; cat'");
    let listed = home.session_when("local/job", "title", "my title");
    let expected = json!({
        "id": "local/job", "box": "local", "session": "job", "instance": created["instance"], "transport": "local",
        "state": "detached", "pid": created["pid"], "cols": 120, "rows": 40, "clients": 0, "orphan_timeout_secs": 300,
        "buffer_bytes": 15, "buffer_capacity": 262_144, "bytes_in": 0, "bytes_out": 15, "close": null,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(&listed[field], value, "{field}"));
    assert_eq!(listed["command"][0], "sh");
    assert!(
        ["age_secs", "idle_secs", "orphan_secs_left"].iter().all(|field| listed[field].is_u64())
    );
    assert!(humantime::parse_rfc3339(listed["created_at"].as_str().unwrap()).is_ok());
    let table = home.ok("ls");
    assert_has(&table, "SESSION    STATE     CLIENTS  SIZE    AGE");
    assert_has(&table, " 5m       1%  ");
    assert_has(&table, "  my title\n");
}

#[test]
fn with_no_server_listing_and_releasing_succeed_and_start_none() {
    let home = Home::new();
    assert_eq!(
        [home.ok("ls"), home.ok("ls --all --json"), home.ok("release web"), home.ok("stop")],
        ["", "[]\n", "", ""]
    );
    assert_has(&home.fails(1, "kill local"), "no server is running");
    assert!(!home.path("s").exists());
}

#[test]
fn the_socket_is_private_and_by_default_in_the_state_directory() {
    let mut home = Home::new();
    home.env.remove("BOXTERM_SOCKET");
    home.ok("new local");
    let entries = std::fs::read_dir(home.path(".local/state/boxterm")).unwrap().flatten();
    let modes: Vec<_> =
        entries.map(|entry| entry.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(
        modes, [0o600; 6],
        "the socket, its lock, log, history, keeper's socket and mark of the machine"
    );
}

#[test]
fn many_commands_at_once_start_one_server_and_one_shell() {
    let home = Home::new();
    let mut terminals: Vec<_> = (0..6).map(|_| Terminal::boxterm(&home, "attach")).collect();
    terminals.iter_mut().for_each(|terminal| drop(terminal.see(PROMPT)));
    home.session_when("local/main", "clients", 6);
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 1);
    assert_eq!(home.read("s.log").matches("serving").count(), 1);
}

#[test]
fn a_shell_with_no_client_is_ended_and_the_next_client_is_told() {
    let home = Home::new();
    home.configure("orphan_timeout = \"200ms\"");
    let pid = home.json("new local --json")["pid"].as_u64().unwrap();
    assert_eq!(home.close_of("local/main")["reason"], "orphaned");
    assert!(!is_running(pid));
    let mut terminal = Terminal::boxterm(&home, "attach");
    assert_has(&terminal.see("this is a new one"), "ago (orphaned)");
    assert!(terminal.see(PROMPT).len() < 20);
}

#[test]
fn a_client_or_a_wait_holds_the_timer_and_keep_changes_it() {
    let home = Home::new();
    home.ok("new local --keep never");
    assert!(home.session("local/main")["orphan_timeout_secs"].is_null());
    let panel = Panel::open(&home, "box=local&read_only=1");
    home.ok("keep local 1h");
    assert!(home.session("local/main")["orphan_secs_left"].is_null());
    drop(panel);
    until("the timer runs", || {
        home.session("local/main")["orphan_secs_left"].as_u64() > Some(3500)
    });
    let mut waiting = home.spawn("wait local");
    home.session_when("local/main", "orphan_secs_left", ());
    home.ok("keep local 0s");
    assert_eq!(home.session("local/main")["state"], "detached");
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    assert_eq!(home.close_of("local/main")["reason"], "orphaned");
}

#[test]
fn each_way_of_ending_has_its_reason() {
    let home = Home::new();
    home.configure("[boxes.a]\nlocal = true\n[boxes.b]\nlocal = true");
    for id in ["a/1", "a/2", "b/1", "local/killed", "local/last"] {
        home.ok(&format!("new {id}"));
    }
    home.start("local/signalled", "kill -SEGV $$");
    assert_eq!(home.run("wait local/signalled").status, 139);
    home.ok("release a");
    home.ok("release b --stopped");
    assert_has(&home.fails(1, "kill local/nothing local/killed"), "no session local/nothing");
    assert_has(&home.fails(1, "kill local/killed"), "has ended");
    home.ok("stop");
    let reasons = ["a/1", "a/2", "b/1", "local/killed", "local/last", "local/signalled"]
        .map(|id| home.close_of(id)["reason"].clone());
    assert_eq!(
        reasons,
        ["box_released", "box_released", "box_stopped", "killed", "server_stopped", "exited"]
    );
    assert_eq!(home.close_of("local/signalled")["signal"], "SIGSEGV");
    assert_has(&home.ok("ls a --all"), "the box a was released");
}

#[test]
fn a_shell_that_ignores_the_hang_up_is_killed() {
    let home = Home::new();
    let pid =
        home.start("local", "trap '' HUP; echo deaf; exec sleep 1000")["pid"].as_u64().unwrap();
    home.see("local", "deaf");
    home.ok("kill local");
    assert_eq!(process_stat(pid), None);
}

#[test]
fn the_last_output_and_the_status_arrive_every_time() {
    let home = Home::new();
    let expected = numbered_lines(5000) + "END\r\n";
    for _ in 0..200 {
        let ran = home.run("attach local -- sh -c 'seq 5000; echo END; exit 7'");
        assert!(
            ran.status == 7 && ran.out == expected,
            "status {}, {} bytes: {}",
            ran.status,
            ran.out.len(),
            ran.err
        );
    }
}

#[test]
fn a_background_job_that_holds_the_terminal_does_not_hold_the_session() {
    let home = Home::new();
    assert_eq!(home.run("attach local -- sh -c 'trap \"\" HUP; yes & exit 3'").status, 3);
}

#[test]
fn a_program_that_the_kernel_cannot_run_is_a_failed_start() {
    let home = Home::new();
    // A real executable, whose loader is renamed to one that isn't there.
    assert_eq!(home.sh("sed 's|/ld-|/no-|' /bin/true > broken; chmod +x broken").status, 0);
    assert_has(&home.fails(255, "attach local -- ./broken"), "start_failed");
}

#[test]
fn a_local_shell_starts_where_its_caller_is() {
    let home = Home::new();
    home.ok("new local/first");
    home.write("work/sub/file", "");
    assert_eq!(
        home.sh("cd work; boxterm attach local/a -- ls; boxterm attach local/b --cwd sub -- ls")
            .out,
        "sub\r\nfile\r\n"
    );
}

#[test]
fn mistakes_get_errors_that_name_the_cause() {
    let home = Home::new();
    home.configure("[boxes.web]\nlocal = true");
    home.ok("new web");
    assert_has(
        &home.fails(1, "new wbe"),
        "no box named \"wbe\"\n  did you mean \"web\"?\n  known boxes: local, web\n",
    );
    assert_has(&home.fails(255, "attach wbe"), "no box named");
    assert_has(&home.fails(1, "new web"), "web/main is already running");
    assert_has(&home.fails(255, "attach web/other --no-create"), "no session web/other");
    assert_has(&home.fails(1, "new local -- -oProxyCommand=x"), "not the name of a program");
    assert_has(&home.fails(2, "new ssh:-oProxyCommand=x"), "not a host name");
    assert_has(&home.fails(2, "keep web 10"), "give a unit");
    assert_has(&home.fails(1, "serve"), "a server is already running");
    home.configure("[boxes.web]\nlocal = true\ncdw = \"/\"");
    assert_has(
        &home.fails(1, "new web/second"),
        "config.toml:3: unknown key \"cdw\"\n  did you mean \"cwd\"?",
    );
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 1);
    Terminal::boxterm(&home, "attach web").see(PROMPT);
}

#[test]
fn a_stale_socket_is_named_and_then_replaced() {
    let home = Home::new();
    signal(home.serve(""), Signal::KILL);
    home.server_exit();
    assert_has(&home.fails(1, "kill local"), "the socket is stale");
    assert_eq!(home.ok("new local"), "local/main\n");
}

#[test]
fn a_file_where_the_socket_should_be_is_left_alone() {
    let home = Home::new();
    home.write("s", "precious");
    assert_has(&home.fails(1, "new local"), "is not a socket");
    assert_eq!(home.read("s"), "precious");
}

#[test]
fn autostart_can_be_turned_off() {
    let home = Home::new();
    home.configure("autostart = false");
    assert_has(&home.fails(255, "attach"), "autostart = false");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = Home::new();
    home.ok("new local");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = ran(home.command("ls").stdout(writer).output().unwrap());
    assert_eq!((ran.status, &*ran.err), (0, ""));
}

#[test]
fn a_shell_with_no_orphan_timeout_at_all_lives_while_its_first_client_does() {
    let home = Home::new();
    home.serve("");
    let mut panel = Panel::open(&home, "box=local&keep=0s");
    panel.send("echo here$((6*7))\r");
    panel.see("here42");
    drop(panel);
    assert_eq!(home.close_of("local/main")["reason"], "orphaned");
}
