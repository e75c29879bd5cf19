//! The keeper: losing it, and what it does with no server.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn if_it_is_killed_no_shell_ends_and_the_server_gets_a_new_one() {
    let home = Home::new();
    let server = home.serve("");
    let mut panel = Panel::open(&home, "box=local");
    home.start("local/job", "read x; exit 7");
    let stubborn = home.start("local/stubborn", "trap '' HUP; echo deaf; exec sleep 1000")["pid"]
        .as_u64()
        .unwrap();
    home.see("local/stubborn", "deaf");
    for _ in 0..3 {
        kill(home.processes()[1]);
        home.ok("attach local/new -- true");
    }
    assert_eq!(children_of(server), [home.processes()[1]]);
    panel.send("echo same$((6*7))\r");
    panel.see("same42");

    home.kill_server();
    home.serve("");
    home.still_works("local/main");
    home.ok("kill local/stubborn");
    assert!(!is_running(stubborn));
    home.enter("local/job", "");
    let close = home.close_of("local/job");
    assert_eq!(close["reason"], "exited");
    assert!(
        close["code"] == 7 || (close["code"].is_null() && !status_outlives_parent()),
        "{close}"
    );
}

#[test]
fn if_it_is_killed_in_the_middle_of_a_restart_no_shell_ends() {
    let home = Home::new();
    home.serve("");
    home.ok("new local");
    let [_, keeper] = home.processes();
    let kills = format!(
        "#!/bin/sh\n[ -n \"$BOXTERM_TAKE_OVER\" ] && kill -KILL {keeper}\nexec {BOXTERM} \"$@\""
    );
    home.write_program("bin/boxterm", &kills);
    home.ok("restart");
    assert_ne!(home.processes()[1], keeper);
    home.still_works("local/main");
}

fn ends_shells_at_their_timeouts(place: &Place) {
    let home = &place.home;
    home.serve("");
    let [soon, later] = ["soon", "later"].map(|name| {
        let id = place.id(name);
        home.start(&id, "trap '' HUP; echo shell=$$.; while :; do sleep 0.05; done");
        number_after(&home.see(&id, "shell=\\d+\\."), "shell=").unwrap()
    });
    home.ok(&format!("keep {} 2s", place.id("soon")));
    home.kill_server();
    until("the first has been ended", || !place.is_running(soon));
    assert!(place.is_running(later));

    home.serve("");
    assert_eq!(home.close_of(&place.id("soon"))["reason"], "orphaned");
    home.ok(&format!("keep {} 2s", place.id("later")));
    home.kill_server();
    until("the second has been ended", || !place.is_running(later));
    assert_eq!(home.close_of(&place.id("later"))["reason"], "orphaned");
}

#[test]
fn with_no_server_it_ends_a_local_shell_at_its_timeout() {
    ends_shells_at_their_timeouts(&Place::local());
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn with_no_server_it_ends_a_shell_in_a_container_at_its_timeout() {
    ends_shells_at_their_timeouts(&Place::docker());
}

#[test]
fn with_no_server_it_leaves_when_it_holds_nothing() {
    for keep in [None, Some("1s")] {
        let home = Home::new();
        home.serve("");
        keep.inspect(|keep| drop(home.ok(&format!("new local --keep {keep}"))));
        let keeper = home.kill_server();
        until("it has left", || !is_running(keeper));
        assert!(!home.path("s.keeper").exists());
        keep.inspect(|_| assert_eq!(home.close_of("local/main")["reason"], "orphaned"));
    }
}

#[test]
fn a_shell_with_no_timeout_to_spare_waits_for_the_client_that_it_had() {
    let home = Home::new();
    home.serve("");
    let mut terminal = Terminal::boxterm(&home, "attach --keep 0s");
    terminal.see(PROMPT);
    let pid = home.session("local/main")["pid"].as_u64().unwrap();
    home.kill_server();
    assert_has(&home.run("ls").err, "is away");
    home.serve("");
    home.session_when("local/main", "clients", 1);
    terminal.press("echo back$((1))\r");
    terminal.see("back1");
    home.kill_server();
    until("it is ended after all", || !is_running(pid));
    terminal.see("is gone");
}

#[test]
fn stop_leaves_no_process_even_if_the_server_has_died() {
    for (is_on_demand, has_died) in [(true, false), (true, true), (false, true)] {
        let home = Home::new();
        if !is_on_demand {
            home.configure("autostart = false");
            home.serve("");
        }
        let shell = home.json("new local --json")["pid"].as_u64().unwrap();
        let keeper = if has_died { home.kill_server() } else { home.processes()[1] };
        home.ok("stop");
        assert!(!is_running(shell) && !is_running(keeper));
        until("the server has exited", || processes_with(&home.text_path("s")).is_empty());
        assert_eq!(home.close_of("local/main")["reason"], "server_stopped");
    }
}

#[test]
fn while_it_is_suspended_shells_work_and_a_start_fails_without_running_its_command() {
    let home = Home::new();
    home.serve("");
    home.ok("new local");
    let [_, keeper] = home.processes();
    signal(keeper, Signal::STOP);
    let starting = home.spawn("new local/late -- touch ran");
    home.still_works("local/main");
    let failure = ran(starting.wait_with_output().unwrap()).err;
    signal(keeper, Signal::CONT);
    assert_has(&failure, "the keeper on ");
    assert_has(&failure, "is not answering");
    home.ok("attach local/next -- true");
    assert!(!home.path("ran").exists());
}

#[test]
fn its_socket_comes_back_if_it_is_removed() {
    let home = Home::new();
    home.serve("");
    home.ok("new local");
    home.sh("rm s.keeper");
    home.kill_server();
    until("it listens again", || home.path("s.keeper").exists());
    home.serve("");
    home.still_works("local/main");
}

#[test]
fn it_is_found_beside_a_socket_whose_path_is_as_long_as_can_be() {
    let mut home = Home::new();
    home.env.insert("BOXTERM_SOCKET".into(), format!("{:x<107}", home.text_path("s")));
    home.ok("new local");
    let keeper = home.kill_server();
    assert_eq!(home.processes()[1], keeper);
    home.still_works("local/main");
}

#[test]
#[ignore = "needs root, to be another user: run scripts/test"]
fn another_user_on_its_socket_is_given_nothing() {
    let home = Home::new();
    home.sh("chmod 1777 .");
    let listen =
        "$> = 65534; $s = IO::Socket::UNIX->new(Local => 's.keeper', Listen => 99); sleep 1000";
    let mut other =
        home.program("perl").args(["-MIO::Socket::UNIX", "-e", listen]).spawn().unwrap();
    until("it listens", || home.path("s.keeper").exists());
    let refusal = home.fails(1, "serve");
    other.kill().unwrap();
    other.wait().unwrap();
    assert_has(&refusal, "error: another user is listening on");
}

#[test]
fn a_limit_on_the_size_of_files_costs_output_in_a_crash_and_no_shell() {
    let home = Home::new();
    let limited = || {
        let mut limited = home.program("sh");
        limited.args(["-c", "ulimit -f 100; exec boxterm serve"]);
        home.serve_with(limited)
    };
    limited();
    home.ok("attach local/flood -- seq 100000");
    home.ok("new local");
    until("it is said", || home.read("log").contains("will not outlive this server"));
    home.kill_server();
    limited();
    home.still_works("local/main");
}

#[test]
fn a_shell_gets_the_variables_and_mask_of_the_server_that_asks_for_it() {
    let home = Home::new();
    home.serve("");
    home.ok("new local");
    home.kill_server();
    let mut next = home.program("sh");
    next.args(["-c", r"umask 002; ODD=$(printf '%%41\377\nz') exec boxterm serve"]);
    home.serve_with(next);
    let shown = home.ok(r#"attach local/new -- sh -c 'umask; printf %s "$ODD" | od -An -tx1; grep SigIgn /proc/$$/status | tail -c 8'"#);
    assert_eq!(shown, "0002\r\n 25 34 31 ff 0a 7a\r\n0000000\r\n");
}

#[test]
fn a_second_server_cannot_take_it_from_one_whose_socket_and_lock_were_removed() {
    let home = Home::new();
    let server = home.serve("");
    home.ok("new local");
    home.sh("rm s s.lock");
    assert_has(&home.fails(1, "new local/other"), "send it SIGHUP");
    signal(server, Signal::HUP);
    assert_eq!(home.processes()[0], server);
    home.still_works("local/main");
}

#[test]
fn sigterm_to_it_and_the_server_together_is_still_a_stop() {
    let home = Home::new();
    home.serve("");
    let stubborn =
        home.start("local", "trap '' HUP; echo deaf; exec sleep 1000")["pid"].as_u64().unwrap();
    home.see("local", "deaf");
    home.processes().into_iter().for_each(|pid| signal(pid, Signal::TERM));
    assert_eq!(home.server_exit(), Some(0));
    assert!(!is_running(stubborn) && processes_with(&home.text_path("s")).is_empty());
    assert_eq!(home.close_of("local/main")["reason"], "server_stopped");
}

#[test]
fn a_crash_in_a_restart_does_not_orphan_a_shell_whose_client_was_sent_away() {
    let home = Home::new();
    home.serve("");
    let mut terminal = Terminal::boxterm(&home, "attach --keep 0s");
    terminal.see(PROMPT);
    let dies =
        format!("#!/bin/sh\n[ -n \"$BOXTERM_TAKE_OVER\" ] && kill -KILL $$\nexec {BOXTERM} \"$@\"");
    home.write_program("bin/boxterm", &dies);
    assert_has(&ran(home.program(BOXTERM).arg("restart").output().unwrap()).err, "is away");
    home.serve("");
    home.session_when("local/main", "clients", 1);
    terminal.press("echo back$((1))\r");
    terminal.see("back1");
}
