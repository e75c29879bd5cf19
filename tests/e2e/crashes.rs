//! The server is killed, and the next one has everything.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn shells_screens_sizes_timers_links_and_closes_survive() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.start("local/screen", r"printf 'under\033[?1049h\033]2;titled\007\033[?2004hframe'; for n in $(seq 40000); do printf '\033[5;5H%s' $n; done; printf 'SECRET'; cat");
    home.start("local/ended", "echo last words; exit 4");
    home.close_of("local/ended");
    home.ok("new local/timed");
    home.see("local/timed", PROMPT);
    Panel::open(&home, "box=local&session=timed&cols=101&rows=31");
    home.session_when("local/timed", "clients", 0);
    home.ok("keep local/timed 1h");
    home.see("local/screen", "SECRET");
    let link =
        format!("token={}", home.json("share local/screen --json")["token"].as_str().unwrap());
    let replay = || {
        let mut panel = Panel::over(tcp(&address), &link, &[]).unwrap();
        panel.message("ready");
        panel.replay
    };
    let replay_before = replay();
    home.session_when("local/screen", "clients", 0);
    let timed = |field: &str| home.session("local/timed")[field].as_u64().unwrap();
    until("the timer has run", || timed("orphan_secs_left") < 3598);
    let before = home.lasting();

    for _ in 0..2 {
        home.kill_server();
        assert_eq!(serve_tcp(&home, ""), address);
        assert_eq!(home.lasting(), before);
    }
    assert!((3500..3598).contains(&timed("orphan_secs_left")) && timed("idle_secs") >= 2);
    assert!(replay() == replay_before);
    assert_eq!(home.ok("capture local/ended"), "last words\n");
    let on_disk = "grep -rls -e 40000.*SECRET -e titled -D skip --exclude=s.history .; grep -c '\"title\":\"t' s.history";
    assert_eq!(home.sh(on_disk).out, "0\n");
    home.enter("local/timed", "exit 6");
    assert_eq!(home.run("wait local/timed").status, 6);
}

#[test]
fn a_shell_that_exits_meanwhile_reports_its_status_and_last_output() {
    let home = Home::new();
    home.serve("");
    let pids = [("code", "exit 42"), ("signal", "kill -TERM $$")].map(|(name, end)| {
        let script = format!("until [ -e go ]; do sleep 0.02; done; echo bye; {end}");
        home.start(&format!("local/{name}"), &script)["pid"].as_u64().unwrap()
    });
    home.kill_server();
    home.write("go", "");
    until("they have been reaped", || pids.iter().all(|&pid| process_stat(pid).is_none()));
    home.serve("");
    assert_eq!(home.run("wait local/code").status, 42);
    assert_eq!(home.close_of("local/signal")["signal"], "SIGTERM");
    assert_eq!(home.ok("capture local/code"), "bye\n");
}

#[test]
fn clients_say_that_the_server_is_away_and_go_on_with_the_next() {
    let home = Home::new();
    home.serve("");
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    terminal.press("kept=yes; echo set$((1))\r");
    terminal.see("set1");
    let mut events = Terminal::boxterm(&home, "events");
    until("it follows the events", || {
        home.ok("keep local 1h");
        events.output().contains("\"keep\"")
    });
    home.start("local/job", "read x; exit 9");
    let mut waiting = Terminal::boxterm(&home, "wait local/job");
    home.session_when("local/job", "orphan_secs_left", ());

    home.kill_server();
    terminal.see("[boxterm: the server is away, reconnecting");
    waiting.see("the server is away");
    events.see("events may be missing");
    let listed = home.run("ls");
    assert_has(&listed.err, "its shells are kept");
    assert_has(&listed.out, "local/job");
    assert!(!home.ok("ls --all").contains("server_crashed"));
    assert_has(&home.fails(1, "release local"), "is away");

    home.serve("");
    home.session_when("local/main", "clients", 1);
    terminal.press("echo kept:$kept\r");
    terminal.see("kept:yes");
    home.enter("local/job", "");
    assert_eq!(waiting.finish(), 9);
    until("it follows the events again", || {
        home.ok("keep local 2h");
        events.output().contains("7200")
    });
}

#[test]
fn a_request_that_a_dying_server_accepts_and_drops_is_made_again() {
    let home = Home::new();
    let server = home.serve("");
    home.start("local/job", "read x; exit 9");
    let events = Terminal::boxterm(&home, "events");
    let follows = |keep: &str, secs: &str| {
        until("it follows the events", || {
            home.ok(&format!("keep local/job {keep}"));
            events.output().contains(secs)
        })
    };
    follows("1h", "3600");
    let mut waiting = Terminal::boxterm(&home, "wait local/job");
    home.session_when("local/job", "orphan_secs_left", ());

    // A process that is killed may close its connections before the socket that it listens on.
    std::fs::remove_file(home.path("s")).unwrap();
    let dying = std::os::unix::net::UnixListener::bind(home.path("s")).unwrap();
    kill(server);
    dying.set_nonblocking(true).unwrap();
    (0..12).for_each(|_| drop(until_some("a client tries again", || dying.accept().ok())));
    home.leave_stale_socket(dying);

    home.serve("");
    follows("2h", "7200");
    home.enter("local/job", "");
    assert_eq!(waiting.finish(), 9);
}

#[test]
fn wait_and_events_over_tcp_go_on_with_the_next_server() {
    let home = Home::new();
    let user = remote_user(&format!("ws://{}", serve_tcp(&home, "")));
    home.start("local/job", "read x; exit 9");
    let mut events = Terminal::boxterm(&user, "events");
    let follows = |events: &Terminal, keep: &str, secs: &str| {
        until("it follows the events", || {
            home.ok(&format!("keep local/job {keep}"));
            events.output().contains(secs)
        })
    };
    follows(&events, "1h", "3600");
    let mut waiting = Terminal::boxterm(&user, "wait local/job");
    home.session_when("local/job", "orphan_secs_left", ());

    home.kill_server();
    events.see("trying again");
    waiting.see("trying again");
    serve_tcp(&home, "");
    follows(&events, "2h", "7200");
    home.enter("local/job", "");
    assert_eq!(waiting.finish(), 9);
}

#[test]
fn a_server_that_was_started_on_demand_comes_back_by_itself_with_its_settings() {
    let mut home = Home::new();
    home.write("other.toml", "listen = \"127.0.0.1:0\"\norphan_timeout = \"3h\"");
    home.env.insert("MARK".into(), "first".into());
    assert_eq!(
        home.sh("umask 027; BOXTERM_TOKEN=secret boxterm --config other.toml new local").status,
        0
    );
    home.env.remove("MARK");
    let url = home.server_info()["url"].as_str().unwrap().to_owned();
    for round in 0..3 {
        let keeper = home.kill_server();
        assert_eq!(home.processes()[1], keeper);
        assert_eq!(http_as("secret", &url["http://".len()..], "GET /sessions", "").0, 200);
        let id = format!("local/{round}");
        let new = json!({"box": "local", "session": round.to_string(), "cmd": ["sh", "-c", "echo $MARK $(umask) $BOXTERM_TOKEN."]});
        assert_has(
            &home.http("POST /sessions", &new.to_string()).1,
            "\"orphan_timeout_secs\":10800",
        );
        assert_eq!(home.see(&id, "\\."), "first 0027 .\n");
        home.ok("restart");
    }
    assert_eq!(home.read("s.log").matches("the last server died").count(), 3);
    home.still_works("local/main");
}

#[test]
fn a_server_that_cannot_come_back_is_tried_again() {
    let home = Home::new();
    home.ok("new local");
    home.configure("bufer = 1");
    home.kill_server();
    until("it has failed twice", || home.read("s.log").matches("unknown key").count() >= 2);
    home.configure("");
    home.processes();
    home.still_works("local/main");
}

#[test]
fn a_flood_loses_nothing_to_a_crash() {
    const CRASHES: usize = 12;
    let home = Home::new();
    let script = "n=0; until [ -e stop ]; do seq $((n + 1)) $((n += 20000)); done; echo $n > last";
    let mut attach = home.command(&format!("attach local -- sh -c '{script}'"));
    attach.stderr(Stdio::null());
    let mut attach =
        attach.stdout(std::fs::File::create(home.path("got")).unwrap()).spawn().unwrap();
    let received = || home.path("got").metadata().unwrap().len();
    for _ in 0..CRASHES {
        let before = received();
        until("it floods", || received() > before + 400_000);
        home.kill_server();
    }
    home.processes();
    home.write("stop", "");
    assert!(attach.wait().unwrap().success());
    let (got, printed) =
        (home.read("got"), numbered_lines(home.read("last").trim().parse().unwrap()));
    assert!(got == printed);
    assert_eq!(home.session("local/main")["bytes_out"], got.len());
}

#[test]
fn input_that_is_queued_or_on_its_way_arrives_once() {
    let home = Home::new();
    let paste = paste_of(3_000_000);
    home.start(
        "local",
        "stty raw -echo; echo raw; until [ -e go ]; do sleep 0.05; done; head -c 3000004 > got",
    );
    home.see("local", "raw");
    home.ok("send local sent");
    let mut attach = home
        .command("attach local")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut pipe = attach.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| pipe.write_all(&paste).unwrap());
        until("the queue is full", || {
            home.session("local/main")["bytes_in"].as_u64() > Some(1 << 20)
        });
        home.kill_server();
        home.session_when("local/main", "clients", 1);
        home.write("go", "");
    });
    assert!(attach.wait().unwrap().success());
    assert!(home.read("got").as_bytes() == [b"sent", &paste[..]].concat());
}

#[test]
fn a_query_that_a_client_had_yet_to_answer_is_answered() {
    let home = Home::new();
    home.serve("");
    let script = r"stty raw -echo; printf 'ab\033[6n'; head -c 6 > answer; exec cat";
    home.start("local", &format!("until [ -e go ]; do sleep 0.02; done; {script}"));
    let mut panel = Panel::open(&home, "box=local");
    home.write("go", "");
    panel.see("\x1b[6n");
    home.kill_server();
    home.serve("");
    until("it is answered", || home.read_if_there("answer").as_deref() == Some("\x1b[1;3R"));
}

#[test]
fn a_shell_that_was_being_ended_is_ended() {
    let home = Home::new();
    home.serve("");
    let script = "trap 'touch told' HUP; echo deaf; while :; do sleep 0.02; done";
    let pid = home.start("local", script)["pid"].as_u64().unwrap();
    home.see("local", "deaf");
    let mut killing = home.spawn("kill local");
    until("it has been hung up", || home.path("told").exists());
    home.kill_server();
    killing.wait().unwrap();
    until("it is gone", || process_stat(pid).is_none());
    home.serve("");
    assert_eq!(home.close_of("local/main")["reason"], "killed");
}

#[test]
fn memory_that_cannot_be_read_costs_only_that_sessions_output() {
    for (from, len) in [(0, 8), (16, 64), (0, 400_000), (345_000, 20_000)] {
        let home = Home::new();
        home.serve("");
        for name in ["damaged", "sound"] {
            home.ok(&format!("new local/{name} --size 90x30 --keep never"));
            home.enter(&format!("local/{name}"), &format!("echo {name}$((1))"));
            home.see(&format!("local/{name}"), &format!("{name}1"));
        }
        let keeper = home.kill_server();
        let holds_it = |(path, what): &(_, String)| {
            what.contains("memfd")
                && memchr::memmem::find(&std::fs::read(path).unwrap(), b"damaged1").is_some()
        };
        let (memory, _) = descriptors_of(keeper).into_iter().find(holds_it).unwrap();
        let memory = std::fs::File::options().write(true).open(memory).unwrap();
        memory.write_all_at(&vec![0xa5; len], from).unwrap();

        home.serve("");
        assert_has(&home.ok("capture local/sound"), "sound1");
        assert_eq!(
            home.ok("capture local/damaged"),
            "[boxterm: the output before this could not be recovered]\n"
        );
        let session = home.session("local/damaged");
        assert!(session["cols"] == 90 && session["orphan_timeout_secs"].is_null(), "{session}");
        home.still_works("local/damaged");
        let screen = home.ok("capture local/damaged");
        home.kill_server();
        home.serve("");
        assert_has(&home.ok("capture local/damaged"), screen.lines().nth(1).unwrap());
    }
}

#[test]
#[ignore = "needs sshd and Docker: run scripts/test"]
fn a_shell_in_any_box_survives_and_can_still_be_hung_up() {
    for place in [Place::ssh(), Place::docker()] {
        let (home, id) = (&place.home, place.id("main"));
        let mut terminal = Terminal::boxterm(home, &format!("attach {id}"));
        terminal.see(PROMPT);
        terminal.press("echo shell=$$.\r");
        let shell = number_after(&home.see(&id, "shell=\\d+\\."), "shell=").unwrap();
        home.kill_server();
        kill(home.processes()[1]);
        home.kill_server();
        home.session_when(&id, "clients", 1);
        terminal.press("echo same=$$.\r");
        terminal.see(&format!("same={shell}."));
        home.ok(&format!("kill {id}"));
        until("the shell is hung up", || !place.is_running(shell));
    }
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_container_shell_that_starts_while_the_server_is_away_can_be_hung_up() {
    let place = Place::docker();
    let (home, id) = (&place.home, place.id("main"));
    let slow = "#!/bin/sh\n[ \"$2\" = -it ] && until [ -e $HOME/go ]; do sleep 0.02; done\nPATH=${PATH#*:} exec docker \"$@\"";
    home.write_program("bin/docker", slow);
    let server = home.serve("");
    let mut starting = home.spawn(&format!("new {id} -- sleep 4711"));
    home.session_when(&id, "state", "detached");
    signal(server, Signal::KILL);
    starting.wait().unwrap();
    home.write("go", "");
    until("it runs", || place.processes().contains("sleep 4711"));
    home.serve("");
    home.ok(&format!("kill {id}"));
    assert!(!place.processes().contains("4711"));
}

#[test]
#[ignore = "needs root and systemd: run scripts/test"]
fn under_systemd_the_unit_brings_the_server_back_and_a_stop_leaves_nothing() {
    let home = Home::new();
    home.configure("autostart = false");
    let script = format!(
        r#"set -e
        install -Dm644 -t .config/systemd/user {CONTRIB}/boxterm.service
        mkdir -p .cargo/bin; ln -s {BOXTERM} .cargo/bin/boxterm
        systemctl --user daemon-reload; systemctl --user start boxterm
        until boxterm new local 2>/dev/null; do sleep 0.05; done
        boxterm send local --enter kept=yes
        for round in 1 2 3 4 5 6 7; do
            kill -KILL "$(systemctl --user show -P MainPID boxterm)"
            until boxterm keep local ${{round}}h 2>/dev/null && [ "$(systemctl --user show -P NRestarts boxterm)" = $round ]; do sleep 0.05; done
        done
        systemctl --user reload boxterm
        boxterm send local --enter 'echo kept:$kept'; boxterm wait local --for kept:yes
        systemctl --user stop boxterm
        echo "left: $(cat /proc/[0-9]*/comm | grep -c boxterm)"; boxterm ls --all"#
    );
    home.write("script", &script);
    let ran = home.sh(&format!("timeout 60 {CONTRIB}/../scripts/with-systemd sh script"));
    assert!(ran.out.contains("left: 0\n") && ran.out.contains("server_stopped"), "{ran:?}");
}
