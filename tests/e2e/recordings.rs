//! Recordings: what they hold, what they last through, and their limits.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

/// The header, and each event as its code and its data. Times are checked never to go back.
fn recording(home: &Home, id: &str) -> (Value, Vec<(String, String)>) {
    let text = home.ok(&format!("recordings {}", home.session(id)["instance"]));
    let header = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    let events = text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap());
    let events: Vec<(f64, String, String)> = events.collect();
    assert!(events.is_sorted_by(|a, b| a.0 <= b.0));
    (header, events.into_iter().map(|(_, code, data)| (code, data)).collect())
}

fn all_of(code: &str, home: &Home, id: &str) -> Vec<String> {
    recording(home, id).1.into_iter().filter(|event| event.0 == code).map(|event| event.1).collect()
}

/// Checks that the output and the gaps that are marked come to all of `printed`. Returns the bytes missing.
fn missing_from(home: &Home, id: &str, printed: &str) -> usize {
    let (mut at, mut missing) = (0, 0);
    for (code, data) in recording(home, id).1 {
        let gap = number_after(&data, "boxterm: ").filter(|_| code == "m").unwrap_or(0) as usize;
        (at, missing) = (at + gap, missing + gap);
        if code == "o" {
            assert!(printed[at..].starts_with(&data), "it differs after {at} bytes");
            at += data.len();
        }
    }
    assert_eq!(at, printed.len());
    missing
}

fn metric(home: &Home, name: &str) -> u64 {
    number_after(&home.http("GET /metrics", "").1, &format!("\nboxterm_{name} ")).unwrap()
}

#[test]
#[ignore = "needs asciinema: run scripts/test"]
fn asciinema_plays_the_output_which_has_the_sizes_and_no_input() {
    let home = Home::new();
    let script = r"stty -echo; printf '\033[1mone \347'; read secret; printf '\225\214 \377\n'; read secret; printf 'two\360'";
    let mut terminal = Terminal::boxterm(&home, &format!("attach --record -- sh -c \"{script}\""));
    terminal.see("[this session is recorded]");
    terminal.see("one ");
    terminal.resize(100, 30);
    home.session_when("local/main", "cols", 100);
    terminal.press("hush\r");
    home.see("local", "界");
    assert_has(&home.ok("recordings"), " live ");
    terminal.press("hush\r");
    terminal.finish();

    let (header, events) = recording(&home, "local/main");
    assert_eq!(
        json!([header["version"], header["width"], header["height"], header["title"]]),
        json!([2, 80, 24, "local/main"])
    );
    assert_eq!(all_of("r", &home, "local/main"), ["100x30"]);
    assert!(!format!("{events:?}").contains("hush"));
    let listed = &home.json("recordings --json")[0];
    let instance = listed["instance"].as_str().unwrap();
    let file = home.path(&format!("s.recordings/{instance}.cast")).metadata().unwrap();
    assert_eq!(
        json!([listed["id"], listed["live"], listed["bytes"]]),
        json!(["local/main", false, file.len()])
    );
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    let mut player = Terminal::open(
        &home,
        &format!("sh -c 'boxterm recordings {instance} | asciinema play -i 0.1 -'"),
        80,
        24,
    );
    assert_eq!(player.finish(), 0);
    assert_has(&player.output(), "\x1b[1mone 界 \u{fffd}\r\ntwo\u{fffd}");
    assert_has(&home.fails(1, "recordings ../s.token"), "no recording has that instance");
}

#[test]
fn the_setting_and_the_box_key_record_whatever_a_client_says() {
    let home = Home::new();
    home.configure("record = true\nrecordings_dir = \"~/casts\"\n[boxes.private]\nlocal = true\nrecord = false");
    home.serve("");
    assert_eq!(Panel::open(&home, "box=local&record=0").hello["recorded"], true);
    assert_eq!(
        home.http("POST /sessions", r#"{"box": "local", "session": "b", "record": false}"#).0,
        201
    );
    assert_eq!(home.json("new private --json")["recorded"], false);
    assert_has(&home.run("run private --record -- true").err, "so it is not recorded");
    assert_has(&home.ok("ls"), "RECORDED");
    assert_eq!(home.json("recordings --json").as_array().unwrap().len(), 2);
    assert_eq!(home.path("casts").read_dir().unwrap().count(), 2);
}

#[test]
fn a_recording_lasts_through_restarts_and_crashes_with_no_byte_lost_or_repeated() {
    let home = Home::new();
    let script =
        "n=0; until [ -e stop ]; do seq $((n + 1)) $((n += 50)); sleep 0.001; done; echo $n > last";
    home.ok(&format!("new local --record --buffer 16MiB -- sh -c '{script}'"));
    for round in 0..12 {
        let printed = || home.session("local/main")["bytes_out"].as_u64();
        let before = printed();
        until("it prints more", || printed() > before);
        if round % 3 == 0 { drop(home.ok("restart")) } else { _ = home.kill_server() }
    }
    home.write("stop", "");
    home.close_of("local/main");
    home.kill_server();
    assert_eq!(
        missing_from(
            &home,
            "local/main",
            &numbered_lines(home.read("last").trim().parse().unwrap())
        ),
        0
    );
}

#[test]
#[ignore = "needs root, to mount a disk: run scripts/test"]
fn a_full_disk_never_stalls_the_shell_and_the_gap_is_marked_logged_and_counted() {
    let home = Home::new();
    let mut serve = home.program("unshare");
    serve.args(["-m", "sh", "-c", "mkdir disk; mount -t tmpfs -o size=200k none disk; exec boxterm serve --recordings-dir disk"]);
    home.serve_with(serve);
    let script = "seq 10; read go; cat /dev/zero > disk/filler 2>/dev/null; seq 11 200000; read go; rm disk/filler; seq 200001 200010";
    home.ok(&format!("new local --record -- sh -c 'stty -echo; {script}'"));
    for last in ["^10\n", "^200000\n"] {
        home.see("local", last);
        home.ok("recordings");
        home.enter("local", "");
    }
    home.close_of("local/main");
    let missing = missing_from(&home, "local/main", &numbered_lines(200_010)) as u64;
    assert!(
        missing > 1_000_000 && all_of("o", &home, "local/main").concat().ends_with("200010\r\n")
    );
    assert_eq!(metric(&home, "recording_lost_bytes_total"), missing);
    assert!(metric(&home, "recording_gaps_total") >= 1);
    assert_has(&home.read("log"), "No space left on device");
}

#[test]
fn a_disk_that_hangs_never_stalls_the_shell_and_the_gap_is_marked() {
    let home = Home::new();
    home.ok("new local --record -- sh -c 'stty -echo; echo 1; read go; seq 2 3000000; read go; echo 3000001'");
    home.see("local", "1");
    let instance = home.json("recordings --json")[0]["instance"].as_str().unwrap().to_owned();
    // Whoever opens a file waits for the holder of a lease on it.
    let lease = "import fcntl, signal, sys; signal.signal(signal.SIGIO, signal.SIG_IGN); f = open(sys.argv[1]); \
        fcntl.fcntl(f, fcntl.F_SETLEASE, fcntl.F_RDLCK); print(flush=True); signal.pause()";
    let mut holder = home.program("python3");
    holder
        .args(["-c", lease, &format!("s.recordings/{instance}.cast")])
        .stdout(std::process::Stdio::piped());
    let mut holder = holder.spawn().unwrap();
    next_line(&mut holder.stdout);
    home.enter("local", "");
    home.ok("wait local --for '^3000000\\n' --timeout 60s");
    let lost = metric(&home, "recording_lost_bytes_total");
    holder.kill().and_then(|()| holder.wait()).unwrap();
    until("the queue is written", || {
        home.json("recordings --json")[0]["bytes"].as_u64() > Some(10 << 20)
    });
    home.enter("local", "");
    home.close_of("local/main");
    until("its end is written", || {
        all_of("m", &home, "local/main").iter().any(|marker| marker.contains("missing"))
    });
    assert!(
        lost > 0 && missing_from(&home, "local/main", &numbered_lines(3_000_001)) as u64 >= lost
    );
    assert_has(&home.read("s.log"), "the disk is too slow");
}

#[test]
fn the_limits_on_size_end_a_session_at_its_own_and_remove_the_oldest_but_never_a_live_one() {
    let home = Home::new();
    home.serve("--max-recording 64KiB --max-recordings 100KiB");
    home.write("s.recordings/notes.cast", "not ours");
    let record = |name: &str, command: &str| {
        home.ok(&format!("new local/{name} --record -- sh -c '{command}; echo done; cat'"));
        home.see(&format!("local/{name}"), "done");
        home.ok("recordings")
    };
    record("live", "true");
    home.ok("new local/flood --record -- sh -c 'seq 100000; cat'");
    let close = home.close_of("local/flood");
    assert_eq!(close["reason"], "recording_full");
    assert_has(close["message"].as_str().unwrap(), "max_recording");
    assert_has(&all_of("m", &home, "local/flood")[0], "so its session is ended");
    for name in ["a", "b", "c"] {
        record(name, "seq 5000");
        home.ok(&format!("kill local/{name}"));
    }
    let listed = home.json("recordings --json");
    let mut left =
        Vec::from_iter(listed.as_array().unwrap().iter().flat_map(|one| one["id"].as_str()));
    left.sort_unstable();
    assert_eq!(left, ["local/b", "local/c", "local/live"]);
    assert_eq!(missing_from(&home, "local/c", &(numbered_lines(5000) + "done\r\n")), 0);
    assert_eq!(home.read("s.recordings/notes.cast"), "not ours");
}

#[test]
fn when_live_recordings_fill_the_store_the_largest_ends_and_the_others_lose_nothing() {
    let home = Home::new();
    home.serve("--max-recordings 100KiB");
    for (name, last) in [("large", 9000), ("small", 6000)] {
        home.ok(&format!("new local/{name} --record -- sh -c 'seq {last}; cat'"));
        home.see(&format!("local/{name}"), &format!("^{last}\n"));
        home.ok("recordings");
    }
    assert_eq!(home.close_of("local/large")["reason"], "recording_full");
    assert_eq!(home.session("local/small")["state"], "detached");
    assert_eq!(missing_from(&home, "local/small", &numbered_lines(6000)), 0);
}

#[test]
fn a_released_recording_is_listed_and_old_ones_are_removed() {
    let (home, sample) = (Home::new(), include_str!("../formats/recording-1.cast"));
    home.write("s.recordings/9c1e07a2b3d45f68.cast", &format!("{sample}[9.0, \"o\", \"torn"));
    home.serve("");
    assert_eq!(home.ok("recordings 9c1e07a2b3d45f68"), sample);
    assert_has(&home.ok("recordings"), "9c1e07a2b3d45f68  web/main  2026-12-26T");
    home.ok("new local --record");
    home.configure("keep_recordings = \"1s\"");
    home.ok("restart");
    let count = || home.json("recordings --json").as_array().unwrap().len();
    until("only the live one is left", || count() == 1);
    home.ok("kill local");
    until("that has gone too", || count() == 0);
}
