//! Replacing the server without losing a shell.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn shells_screens_timers_links_and_closes_survive() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    let server = home.server_info()["pid"].as_u64().unwrap();
    home.start("local/screen", r"printf 'under\033[?1049h\033]2;titled\007\033[?2004hframe'; for n in $(seq 30000); do printf '\033[5;5H%s' $n; done; printf 'SECRET'; cat");
    home.start("local/ended", "echo last words; exit 4");
    home.ok("new local/timed --keep 1h");
    home.see("local/screen", "SECRET");
    home.see("local/timed", PROMPT);
    home.close_of("local/ended");
    let link =
        format!("token={}", home.json("share local/screen --json")["token"].as_str().unwrap());
    let replay = || {
        let mut panel = Panel::over(tcp(&address), &link, &[]).unwrap();
        panel.message("ready");
        panel.replay
    };
    let replay_before = replay();
    home.session_when("local/screen", "clients", 0);
    let left = || home.session("local/timed")["orphan_secs_left"].as_u64().unwrap();
    until("the timer has run", || left() < 3598);
    let (before, processes) = (home.lasting(), home.processes());

    home.ok("restart");
    signal(server, Signal::HUP);
    until("SIGHUP has restarted it too", || {
        home.run("ls").status == 0 && home.read("log").contains("restarts=2")
    });
    assert_eq!(home.processes(), processes);
    assert_eq!(home.lasting(), before);
    assert!((3500..3598).contains(&left()));
    assert!(replay() == replay_before);
    assert_eq!(home.ok("capture local/ended"), "last words\n");
    assert_eq!(home.sh("grep -rls -e 30000 -e titled -D skip --exclude=s.history .; grep -c '\"title\":\"t' s.history").out, "0\n");
    home.enter("local/timed", "exit 6");
    assert_eq!(home.run("wait local/timed").status, 6);
}

#[test]
fn a_new_shell_inherits_nothing_from_the_handover() {
    let home = Home::new();
    home.ok("new local");
    home.ok("restart");
    assert_eq!(
        home.ok("attach local/new -- sh -c 'env | grep TAKE_OVER; ls -1 /proc/self/fd'"),
        "0\r\n1\r\n2\r\n3\r\n"
    );
}

#[test]
fn a_client_in_a_flood_loses_and_repeats_nothing() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(
        &home,
        "attach local -- sh -c 'echo BEGIN; n=0; until [ -e stop ]; do seq $((n + 1)) $((n += 50000)); done; echo END'",
    );
    terminal.see("BEGIN\r\n");
    for _ in 0..4 {
        let printed = home.session("local/main")["bytes_out"].as_u64().unwrap();
        until("it floods", || {
            home.session("local/main")["bytes_out"].as_u64().unwrap() > printed + 300_000
        });
        home.ok("restart");
    }
    home.write("stop", "");
    let flood = terminal.see("END");
    assert!(flood == numbered_lines(flood.matches('\n').count() as u32) + "END");
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn input_that_is_queued_or_on_its_way_survives() {
    let home = Home::new();
    let paste = paste_of(3_000_000);
    let script =
        "stty raw -echo; echo raw; until [ -e go ]; do sleep 0.05; done; head -c 3000000 > got";
    let mut terminal = Terminal::boxterm(&home, &format!("attach local -- sh -c '{script}'"));
    terminal.see("raw");
    terminal.press(&paste);
    home.ok("restart");
    home.write("go", "");
    assert_eq!(terminal.finish(), 0);
    assert!(home.read("got").as_bytes() == paste);
}

#[test]
fn a_shell_that_exits_during_the_handover_reports_its_status() {
    let home = Home::new();
    home.serve("");
    let pid = home.start("local", "until [ -e go ]; do sleep 0.02; done; echo bye; exit 42")["pid"]
        .as_u64()
        .unwrap();
    let waiting = home.spawn("wait local");
    home.session_when("local/main", "orphan_secs_left", ());
    // The state has been taken by the time it is checked: then the shell is let go, and waited for.
    let wrapper = format!(
        "#!/bin/sh
        [ -n \"$BOXTERM_CHECK_TAKE_OVER\" ] || exec {BOXTERM} \"$@\"
        cat > state
        grep -q local/main state && touch go && while [ -e /proc/{pid} ]; do sleep 0.02; done
        exec {BOXTERM} \"$@\" < state"
    );
    home.write_program("bin/boxterm", &wrapper);
    home.ok("restart");
    assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 42);
    assert_eq!(home.ok("capture local"), "bye\n");
}

#[test]
fn a_socket_that_was_removed_comes_back_with_its_shells() {
    let home = Home::new();
    let server = home.serve("");
    let instance = home.json("new local --json")["instance"].clone();
    home.sh("rm s");
    assert_has(&home.fails(255, "attach"), "send it SIGHUP");
    for removed in ["s", "s s.lock"] {
        home.sh(&format!("rm -f {removed}"));
        signal(server, Signal::HUP);
        until("it can be reached", || home.run("keep local 1h").status == 0);
        assert_eq!(home.session("local/main")["instance"], instance);
        assert_eq!(home.read("s.lock"), format!("{server}\n"));
    }
}

#[test]
fn the_new_binary_and_the_new_config_are_used() {
    let home = Home::new();
    let server = home.serve("");
    home.ok("new local/old");
    home.sh(&format!("cp {BOXTERM} upgraded && ln -sf ../upgraded bin/boxterm"));
    home.configure("orphan_timeout = \"3h\"\nlisten = \"127.0.0.1:0\"");
    home.ok("restart");
    assert_eq!(std::fs::read_link(format!("/proc/{server}/exe")).unwrap(), home.path("upgraded"));
    assert_eq!(home.json("new local/new --json")["orphan_timeout_secs"], 10_800);
    assert_has(&home.ok("share local/old"), "http://127.0.0.1:");
}

#[test]
fn with_a_bad_binary_or_config_the_old_server_carries_on() {
    let home = Home::new();
    home.serve("");
    let mut panel = Panel::open(&home, "box=local");
    let restart_error = || ran(home.program(BOXTERM).arg("restart").output().unwrap()).err;
    home.configure("\nbufer = \"1MiB\"");
    assert_has(&restart_error(), "carries on: ");
    assert_has(&restart_error(), "config.toml:2: unknown key");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    home.configure(&format!("listen = \"{}\"", taken.local_addr().unwrap()));
    assert_has(&restart_error(), "cannot use --listen");
    home.configure("");
    let newer_format =
        format!("#!/bin/sh\nsed '1s/\"version\":2/\"version\":99/' | {BOXTERM} \"$@\"");
    for (program, why) in [
        ("#!/bin/sh\n", "not a working boxterm"),
        ("#!/no/such\n", "cannot run"),
        (&*newer_format, "has version 99"),
    ] {
        home.write_program("bin/boxterm", program);
        assert_has(&restart_error(), why);
    }
    panel.send("echo same$((6*7))\r");
    panel.see("same42");
}

#[test]
fn a_restart_that_fails_at_the_last_check_lets_the_sessions_go_on() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    home.write_program(
        "bin/boxterm",
        &format!("#!/bin/sh\nsed '2s/\"info\"/\"what\"/' | {BOXTERM} \"$@\""),
    );
    assert_has(
        &ran(home.program(BOXTERM).arg("restart").output().unwrap()).err,
        "cannot read the running server's state",
    );
    terminal.press("echo on$((6*7))\r");
    terminal.see("on42");
}
