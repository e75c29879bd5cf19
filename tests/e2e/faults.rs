//! Stops, crashes, limits and shortages, and what a headless server tells of itself.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[test]
fn a_stop_ends_every_shell_and_tells_every_client_whoever_resists() {
    for way in [None, Some(Signal::TERM), Some(Signal::INT)] {
        let home = Home::new();
        let server = home.serve("");
        let stubborn = home.start("local/stubborn", "trap '' HUP TERM; echo deaf; exec yes")["pid"]
            .as_u64()
            .unwrap();
        let _frozen = Panel::open(&home, "box=local&session=stubborn");
        let mut panel = Panel::open(&home, "box=local");
        let [_, keeper] = home.processes();
        match way {
            Some(way) => signal(server, way),
            None => drop(home.ok("stop")),
        }
        assert_eq!(panel.message("exit")["reason"], "server_stopped");
        assert_eq!(home.server_exit(), Some(0));
        assert!(!is_running(stubborn) && !home.path("s").exists());
        assert!(process_stat(keeper).is_none() && !home.path("s.keeper").exists());
    }
}

#[test]
fn if_server_and_keeper_both_die_the_next_server_and_a_returning_client_know_of_it() {
    let home = Home::new();
    home.serve("");
    home.start("local/earlier", "exit 3");
    home.close_of("local/earlier");
    let panel = Panel::open(&home, "box=local");
    home.kill_server_and_keeper();
    home.server_exit();
    assert_eq!(home.close_of("local/main")["reason"], "server_crashed");
    home.serve("");
    assert_eq!(home.close_of("local/earlier")["code"], 3);
    assert_eq!(
        Panel::connect(&home, &format!("box=local&{}", panel.resume_query())).message("exit")["reason"],
        "server_crashed"
    );
    Terminal::boxterm(&home, "attach").see("ago (server_crashed)");
}

#[test]
fn the_first_released_history_opens_whole_despite_torn_lines() {
    let home = Home::new();
    let released = include_str!("../formats/history-1.jsonl");
    home.write("s.history", &format!("\0\0garbage\n{released}{}", &released[..100]));
    home.ok("attach local/new -- true");
    home.ok("stop");
    let sessions = home.json("ls --all --json");
    let mut closes: Vec<_> = sessions
        .as_array()
        .unwrap()
        .iter()
        .map(|info| format!("{} {}", info["session"], info["close"]["reason"]).replace('"', ""))
        .collect();
    closes.sort();
    assert_eq!(
        closes,
        [
            "container server_crashed",
            "done exited",
            "new exited",
            "plain server_crashed",
            "remote server_crashed"
        ]
    );
}

#[test]
fn the_history_is_bounded() {
    let home = Home::new();
    let line = include_str!("../formats/history-1.jsonl")
        .lines()
        .find(|line| line.contains("\"exited\""))
        .unwrap();
    let instance = serde_json::from_str::<Value>(line).unwrap()["session"]["instance"]
        .as_str()
        .unwrap()
        .to_owned();
    home.write(
        "s.history",
        &(0..2500)
            .map(|number| line.replace(&instance, &number.to_string()) + "\n")
            .collect::<String>(),
    );
    home.serve("");
    let sessions = home.json("ls --all --json");
    assert_eq!(
        (&sessions[0]["instance"], &sessions[999]["instance"], &sessions[1000]),
        (&"2499".into(), &"1500".into(), &Value::Null)
    );
    assert_eq!(home.read("s.history").lines().count(), 1000);
}

#[test]
#[ignore = "needs root, to mount a small disk: run scripts/test"]
fn a_full_disk_costs_no_shell() {
    let home = Home::new();
    home.write("disk/file", "");
    let script = "mount -t tmpfs -o size=64k none disk && export BOXTERM_SOCKET=$PWD/disk/s
        boxterm new local/before; cat /dev/zero > disk/filler
        for n in $(seq 20); do boxterm attach local/$n -- true || exit; done
        boxterm new local/after -- sh -c 'read x; exit 7'; boxterm restart
        boxterm send local/after --enter ''; boxterm wait local/after; echo status $?
        rm disk/filler; boxterm stop; boxterm ls --all";
    let ran = home.sh(&format!("unshare -m sh -c {}", shell_words::quote(script)));
    assert_has(&ran.out, "status 7");
    assert_has(&ran.out, "server_stopped");
}

#[test]
fn each_limit_refuses_quickly_and_names_its_setting() {
    let home = Home::new();
    home.serve("--max-sessions 2 --max-clients 2 --max-message 64KiB --max-size 100x30");
    home.ok("new local/a");
    assert_has(&home.fails(1, "new local/b --size 100x31"), "--max-size");
    home.ok("new local/b --size 100x30");
    assert_has(&home.fails(1, "new local/c"), "--max-sessions");

    let [mut first, _second] =
        ["a", "b"].map(|name| Panel::open(&home, &format!("box=local&session={name}")));
    assert_has(&home.fails(255, "attach local/a"), "--max-clients");
    first.send(vec![b' '; 65 * 1024]);
    assert_has(first.message("error")["message"].as_str().unwrap(), "--max-message");
    let (status, body) = home.http("POST /sessions/local/a/input", &" ".repeat(65 * 1024));
    assert_eq!(status, 413, "{body}");
    drop(first);
    home.session_when("local/a", "clients", 0);
    home.still_works("local/a");
}

#[test]
fn running_out_of_descriptors_refuses_the_new_session_and_harms_no_old_one() {
    let home = Home::new();
    let mut limited = home.program("sh");
    limited.args(["-c", "ulimit -n 64; exec boxterm serve"]);
    home.serve_with(limited);
    let refusal = (0..64)
        .map(|number| home.run(&format!("new local/{number}")))
        .find(|ran| ran.status != 0)
        .unwrap();
    assert_has(&refusal.err, "limit of 64 open files");
    let crowd: Vec<_> = (0..100)
        .map(|_| std::os::unix::net::UnixStream::connect(home.path("s")).unwrap())
        .collect();
    drop(crowd);
    home.still_works("local/0");
    home.ok("restart");
    home.ok("kill local/1");
    home.ok("new local/again");
}

#[test]
#[ignore = "needs root, to mount a small /dev/pts: run scripts/test"]
fn running_out_of_terminals_refuses_the_new_session_and_harms_no_old_one() {
    let home = Home::new();
    let mut limited = home.program("unshare");
    limited.args(["-m", "sh", "-c", "mount -t devpts -o newinstance,max=2 none /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx && exec boxterm serve"]);
    home.serve_with(limited);
    home.ok("new local/a");
    home.ok("new local/b");
    assert_has(&home.fails(1, "new local/c"), "no terminal can be opened");
    home.still_works("local/a");
    home.ok("kill local/b");
    home.ok("new local/c");
}

#[test]
fn the_server_raises_its_own_descriptor_limit_and_not_its_shells() {
    let home = Home::new();
    let mut limited = home.program("sh");
    limited.args(["-c", "ulimit -S -n 50; exec boxterm serve"]);
    home.serve_with(limited);
    (0..40).for_each(|number| drop(home.ok(&format!("new local/{number}"))));
    home.ok("restart");
    home.ok("new local/last");
    home.enter("local/last", "echo limit=$(ulimit -n).");
    assert_has(&home.see("local/last", "limit=\\d+\\."), "limit=50.");
}

#[test]
fn metrics_count_and_logs_hold_no_terminal_contents() {
    let home = Home::new();
    home.serve("--log-format json --log-level debug");
    let mut panel = Panel::open(&home, "box=local&cmd=cat");
    panel.send("\x1b]2;hidden\x07hidden\r");
    panel.see("\x07hidden");
    home.ok("attach local/done -e SECRET=hidden -- true");
    home.ok("new local/idle -- cat");
    assert_eq!(home.http("GET /healthz", ""), (200, "ok\n".into()));
    let metrics = home.http("GET /metrics", "").1;
    for sample in [
        "# TYPE boxterm_closes_total counter",
        "boxterm_sessions{state=\"attached\"} 1",
        "boxterm_sessions{state=\"detached\"} 1",
        "boxterm_clients 1",
        "boxterm_bytes_total{direction=\"in\"} 18",
        "boxterm_closes_total{reason=\"exited\"} 1",
        "boxterm_closes_total{reason=\"orphaned\"} 0",
        "boxterm_resyncs_total 0",
    ] {
        assert_has(&metrics, &format!("{sample}\n"));
    }
    let log = home.read("log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["message"] == "session ended" && line["reason"] == "exited")
    );
    assert!(!log.contains("hidden"));
}

#[test]
#[ignore = "needs systemd-analyze: run scripts/test"]
fn the_systemd_unit_is_sound() {
    let home = Home::new();
    home.sh(&format!("mkdir -p .cargo/bin; ln -s {BOXTERM} .cargo/bin/boxterm"));
    let verify = format!(
        "XDG_RUNTIME_DIR=$HOME systemd-analyze --user --man=no verify {CONTRIB}/boxterm.service"
    );
    let verified = home.sh(&verify);
    assert_eq!((verified.status, &*verified.err), (0, ""));
}

#[test]
fn lines_of_a_later_release_stay_in_the_history() {
    let home = Home::new();
    let later = "{\"version\":2,\"shell\":\"a\"}\n{\"version\":1,\"session\":\"in a new form\"}\n";
    home.write("s.history", &format!("{later}{{\"version\":1,\"sess"));
    home.serve("");
    home.ok("attach local -- true");
    home.ok("stop");
    assert!(home.read("s.history").starts_with(later), "{}", home.read("s.history"));
    assert_has(&home.read("log"), "lines of a later release");
    assert_eq!(home.session("local/main")["state"], "closed");
}

#[test]
fn systemd_is_told_when_the_server_takes_requests() {
    let home = Home::new();
    let systemd = std::os::unix::net::UnixDatagram::bind(home.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut server = home
        .command("serve")
        .env("NOTIFY_SOCKET", home.path("notify"))
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let mut told = [0; 64];
    let len = systemd.recv(&mut told).unwrap();
    assert_eq!((&told[..len], home.http("GET /server", "").0), (&b"READY=1\n"[..], 200));
    assert_has(&home.read(&format!("{CONTRIB}/boxterm.service")), "\nType=notify\n");
    home.ok("stop");
    assert!(server.wait().unwrap().success());
}
