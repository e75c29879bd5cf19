//! Nothing that a session, a client, a log or a disk does holds up the rest.
//!
//! Each fault here lasts for minutes or for ever, so a test passes by finishing at all.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

/// A session whose emulator has minutes of work to do before it can answer a query.
fn start_costly(home: &Home, name: &str) {
    let script = r#"yes "$(printf '\033c\033#8')" | head -n 40000; printf '\033[6n'; exec cat"#;
    home.ok(&format!("new local/{name} --size 1000x500 -- sh -c {}", shell_words::quote(script)));
    home.session_when(&format!("local/{name}"), "bytes_out", 280_004);
}

#[test]
fn minutes_of_emulation_hold_up_no_other_session_and_no_kill_restart_or_stop() {
    let home = Home::new();
    home.serve("");
    ["killed", "kept"].into_iter().for_each(|name| start_costly(&home, name));
    let mut capture = home.spawn("capture local/kept");
    home.ok("new local/other");
    home.still_works("local/other");
    home.ok("kill local/killed");
    home.ok("restart");
    home.still_works("local/other");
    assert_eq!(
        capture.try_wait().unwrap(),
        None,
        "the emulation was not slow enough to test anything"
    );
    home.ok("stop");
    capture.wait().unwrap();
    assert_eq!(home.close_of("local/kept")["reason"], "server_stopped");
}

#[test]
fn an_echo_does_not_wait_for_the_captures_of_a_hundred_other_sessions() {
    const SESSIONS: usize = 100;
    let home = Home::new();
    home.serve("");
    (0..SESSIONS)
        .for_each(|number| drop(home.start(&format!("local/{number}"), "seq 40000; exec cat")));
    (0..SESSIONS).for_each(|number| {
        drop(home.session_when(&format!("local/{number}"), "bytes_out", 268_894))
    });
    let mut typist = Panel::open(&home, "box=local&cmd=cat");
    let captured = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for number in 0..SESSIONS {
            let stream =
                home.send_request(&format!("GET /sessions/local/{number}/capture?history=1"));
            scope.spawn(|| {
                assert_has(&std::io::read_to_string(stream).unwrap(), "39999\\n40000\\n");
                captured.fetch_add(1, SeqCst);
            });
        }
        for round in 0..20 {
            typist.send(format!("<{round}>"));
            typist.see(&format!("<{round}>"));
        }
        assert_has(&home.ok("capture local"), "<19>");
        assert!(captured.load(SeqCst) < SESSIONS / 2, "it waited for the captures");
    });
}

#[test]
fn a_log_that_takes_nothing_costs_lines_which_are_counted() {
    let home = Home::new();
    let mut server =
        home.command("serve --log-level debug").stderr(Stdio::piped()).spawn().unwrap();
    until("it is up", || home.path("s").exists());
    home.ok("new local");
    // Each is a line of the log, which nobody reads.
    until("lines are dropped", || {
        (0..500).for_each(|_| drop(std::io::read_to_string(home.send_request("nonsense"))));
        number_after(&home.http("GET /metrics", "").1, "dropped_lines_total{from=\"log\"} ")
            > Some(0)
    });
    home.ok("attach local/ends -- true");
    home.still_works("local/main");
    let mut lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("log lines were dropped") && line.contains("count=")));

    until("it is stuck again", || {
        let dropped = || number_after(&home.http("GET /metrics", "").1, "{from=\"log\"} ");
        let before = dropped();
        (0..500).for_each(|_| drop(std::io::read_to_string(home.send_request("nonsense"))));
        dropped() > before
    });
    home.ok("restart");
    home.still_works("local/main");
    signal(server.id().into(), Signal::TERM);
    assert!(until_some("it exits", || server.try_wait().unwrap()).success());
}

#[test]
fn a_disk_that_never_answers_costs_only_what_is_on_it() {
    let home = Home::new();
    home.serve("");
    home.ok("new local");
    // To open a named pipe blocks, as a file on a hung disk does.
    let made = home.sh("mkdir -p .config/boxterm/boxes.d; rm s.history; mkfifo s.history .config/boxterm/boxes.d/hung.toml");
    assert_eq!(made.status, 0);
    home.ok("restart");
    let hung: Vec<_> = (0..80).map(|number| home.spawn(&format!("new hung/{number}"))).collect();
    home.ok("attach local/other -- true");
    home.still_works("local/main");
    for start in hung {
        assert_has(
            &ran(start.wait_with_output().unwrap()).err,
            "the config could not be read in 10 s",
        );
    }
    home.ok("restart");
    home.ok("kill local");
    home.ok("stop");
    assert_eq!(home.server_exit(), Some(0));
    assert_has(&home.read("log"), "the close history lacks its last records");
}

#[test]
fn sigterm_stops_a_server_that_is_restarting() {
    for is_at_last_check in [false, true] {
        let home = Home::new();
        let server = home.serve("");
        let mut terminal = Terminal::boxterm(&home, "attach");
        terminal.see(PROMPT);
        signal(terminal.pid(), Signal::STOP);
        let hangs_if = if is_at_last_check { "grep -q local/main state" } else { "true" };
        let hangs = format!(
            "#!/bin/sh\ncat > state; {hangs_if} && touch checking && exec sleep 1000\nexec {BOXTERM} \"$@\" < state"
        );
        home.write_program("bin/boxterm", &hangs);
        signal(server, Signal::HUP);
        until("the restart is under way", || home.path("checking").exists());
        signal(server, Signal::TERM);
        assert_eq!(home.server_exit(), Some(0));
        assert!(!home.read("log").contains("did not finish its check"));
        assert_has(&home.read("s.history"), "server_stopped");
    }
}

#[test]
fn a_restart_does_not_wait_for_a_shell_that_is_being_ended_and_the_next_server_ends_it() {
    let home = Home::new();
    home.serve("");
    // A stand-in, whose first `exec` to hang up the shell never returns.
    let docker = "#!/bin/sh\nfor script; do :; done
        [ $2 = -it ] || [ -e asked ] || { touch asked; exec sleep 1000; }
        exec sh -c \"$script\"";
    home.write_program("bin/docker", docker);
    let pid = home.start("docker:box", "exec sleep 1000")["pid"].as_u64().unwrap();
    let keeps_state = format!(
        "#!/bin/sh\n[ -n \"$BOXTERM_CHECK_TAKE_OVER\" ] || exec {BOXTERM} \"$@\"\ntee state | {BOXTERM} \"$@\""
    );
    home.write_program("bin/boxterm", &keeps_state);
    let kill = home.spawn("kill docker:box");
    until("it is being hung up", || home.path("asked").exists());
    home.ok("restart");
    assert_has(&home.read("state"), "\"ending\":{\"reason\":\"killed\"");
    assert_eq!(ran(kill.wait_with_output().unwrap()).status, 0);
    assert_eq!(home.close_of("docker:box/main")["reason"], "killed");
    assert!(process_stat(pid).is_none());
}

#[test]
fn nothing_is_taken_from_a_link_after_it_expires_though_it_never_reads() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.start("local", "stty raw -echo; yes & exec cat > got");
    let token = home.json("share local --ttl 3s --json")["token"].as_str().unwrap().to_owned();
    let mut holder = Panel::over(tcp(&address), &format!("token={token}"), &[]).unwrap();
    holder.send("early");
    until("the link has expired", || {
        let _ = holder.socket.send(Message::Pong(Default::default()));
        http_as(&token, &address, "GET /terminal", "").0 == 401
    });
    let _ = holder.socket.send(Message::binary(&b"late"[..]));
    assert_eq!(home.session_when("local/main", "clients", 0)["bytes_in"], 5);
}

#[test]
fn a_wait_goes_on_when_backspaces_erase_all_that_it_had() {
    let home = Home::new();
    let script = r"read x; yes é | head -n 20000 | tr -d '\n'; read x; head -c 40000 /dev/zero | tr '\0' '\b'; read x; echo found; cat";
    home.start("local", &format!("stty -echo; echo go; {script}"));
    home.see("local", "go");
    let waiting = home.spawn("wait local --for found");
    home.session_when("local/main", "orphan_secs_left", ());
    for printed in [40_004, 80_004, 80_011] {
        home.enter("local", "");
        home.session_when("local/main", "bytes_out", printed);
    }
    assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 0);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_costs_the_request_and_not_the_shell() {
    let script =
        r"stty raw -echo; seq 80000; printf '\033[6n'; head -c 6 > answer; exec sleep 1000";
    for (place, command) in [
        ("capture", Some("capture local")),
        ("search", Some("wait local --for x")),
        ("request", Some("keep local 1h")),
        ("replay", Some("attach")),
        ("client", Some("attach")),
        ("answer", None),
        ("make_room", None),
    ] {
        let home = Home::new();
        home.serve("");
        let pid =
            home.start("local", &format!("until [ -e go ]; do sleep 0.02; done; {script}"))["pid"]
                .clone();
        home.write_program(
            "bin/boxterm",
            &format!("#!/bin/sh\nBOXTERM_TEST_PANIC={place} exec {BOXTERM} \"$@\""),
        );
        home.ok("restart");
        home.write("go", "");
        until("the query is answered", || {
            home.read_if_there("answer").is_some_and(|answer| answer.len() == 6)
        });
        if let Some(command) = command {
            assert_has(&home.run(command).err, "its shells are unharmed");
        }
        until("the panic is logged", || home.read("log").contains("boxterm panicked"));
        let session = home.session("local/main");
        assert!(
            session["close"].is_null() && is_running(pid.as_u64().unwrap()),
            "{place}: {session}"
        );
        // `stop` is a request too.
        home.write_program(
            "bin/boxterm",
            &format!("#!/bin/sh\nunset BOXTERM_TEST_PANIC; exec {BOXTERM} \"$@\""),
        );
        home.ok("restart");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_session_that_panics_is_recovered_and_its_pipe_misses_nothing() {
    let home = Home::new();
    let mut serve = home.command("serve");
    serve.env("BOXTERM_TEST_PANIC", "update");
    home.serve_with(serve);
    let script = "for n in $(seq 100); do seq 1000; sleep 0.01; done; exit 7";
    let ran = home.run(&format!("attach local --buffer 1MiB -- sh -c '{script}'"));
    assert!(ran.status == 7 && ran.out == numbered_lines(1000).repeat(100), "{}", ran.err);
    assert_eq!(home.read("log").matches("recovered from a panic").count(), 3);
}
