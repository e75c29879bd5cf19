//! What a session's programs report, wherever it shows.

use serde_json::{Value, json};

use crate::support::*;

/// `cargo build` on a terminal with progress reports turned on. Only its directory has been changed.
const CARGO_BUILD: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/cargo-1.95-build.out");

/// Starts a session that prints whatever [`print`] gives it, so that no key counts as seeing.
fn start_printer(home: &Home, name: &str, options: &str) {
    home.sh(&format!("mkfifo {name}.in"));
    home.ok(&format!("new local/{name} {options} -- sh -c 'stty -echo; exec cat <>{name}.in'"));
}

fn print(home: &Home, name: &str, text: impl AsRef<[u8]>) {
    std::fs::write(home.path(&format!("{name}.in")), text).unwrap();
}

fn report(home: &Home, name: &str, fields: &str) {
    print(home, name, format!("\x1b]7501;{fields}\x1b\\"));
}

fn ids(sessions: &Value) -> Vec<&str> {
    sessions.as_array().unwrap().iter().map(|info| info["id"].as_str().unwrap()).collect()
}

#[test]
fn six_agents_are_told_apart_in_ls_events_and_the_metrics() {
    let home = Home::new();
    start_printer(&home, "quiet", "");
    let events = home.events();
    let agents = [
        ("asks", "blocked", ":kind=question:app=agent:msg=V2hpY2ggZmlsZT8"),
        ("done", "done", ""),
        ("failed", "error", ""),
        ("locked", "blocked", ":kind=auth"),
        ("thinks", "working", ":progress=40"),
    ];
    for (name, state, more) in agents {
        start_printer(&home, name, "");
        report(&home, name, &format!("state={state}{more}"));
        home.status_when(&format!("local/{name}"), state);
    }
    let mut status = home.session("local/asks")["status"].clone();
    assert!(status["since"].take().is_string());
    let expected = json!({"state": "blocked", "kind": "question", "message": "Which file?", "progress": null, "app": "agent", "since": null, "attention": true});
    assert_eq!(status, expected);
    assert_eq!(home.session("local/quiet").get("status"), Some(&Value::Null));
    let table = home.ok("ls");
    for cell in ["* blocked: Which file?", "* done", "* error", "* blocked: auth", " working 40%"] {
        assert_has(&table, cell);
    }
    let wanting = ["local/asks", "local/done", "local/failed", "local/locked"];
    assert_eq!(ids(&home.json("ls --attention --json")), wanting);
    let told = events.filter(|event| event["type"] == "status").take(agents.len());
    let told = Vec::from_iter(told.map(|event| event["session"]["status"]["state"].clone()));
    assert_eq!(told, agents.map(|(_, state, _)| state));
    let metrics = home.http("GET /metrics", "").1;
    assert_has(&metrics, "boxterm_statuses{state=\"blocked\"} 2\n");
    assert_has(&metrics, "boxterm_attention 4\n");

    home.ok("capture local/done");
    Panel::open(&home, "box=local&session=asks");
    Panel::open(&home, "box=local&session=failed");
    assert_eq!(
        ids(&home.json("ls --attention --json")),
        ["local/asks", "local/done", "local/locked"]
    );
    home.ok("send local/done x");
    assert_eq!(home.session("local/done")["status"], Value::Null);
}

#[test]
fn a_status_and_a_wait_for_one_last_through_a_restart_and_a_crash() {
    let home = Home::new();
    start_printer(&home, "a", "--label role=agent");
    start_printer(&home, "b", "--label role=agent");
    print(&home, "a", "\x1b]777;notify;make;it is built\x07");
    let before = home.status_when("local/a", "done");
    let waits = ["local/b", "--label role=agent"]
        .map(|which| home.spawn(&format!("wait {which} --status error")));
    home.session_when("local/b", "orphan_secs_left", Value::Null);
    home.ok("restart");
    assert_eq!(home.session("local/a")["status"], before);
    home.kill_server();
    report(&home, "b", "state=error");
    home.ok("new local/c");
    assert_eq!(home.session("local/a")["status"], before);
    let waited = waits.map(finished);
    assert_eq!(
        waited.each_ref().map(|ran| (ran.status, &*ran.out)),
        [(0, ""), (0, "local/b\n")],
        "{waited:?}"
    );
}

#[test]
fn a_wait_for_several_says_which_and_ends_when_none_can_come_to_that() {
    let home = Home::new();
    start_printer(&home, "a", "--label role=agent");
    start_printer(&home, "other", "");
    report(&home, "other", "state=done");
    home.status_when("local/other", "done");
    home.fails(124, "wait --label role=agent --status blocked,done --timeout 50ms");
    assert_has(
        &home.fails(255, "wait --label role=none --status done"),
        "no session has that label",
    );
    assert_has(&home.fails(2, "wait local/a --status asleep"), "write idle, working");

    let wait = home.spawn("wait --label role=agent --status blocked,done --json");
    start_printer(&home, "late", "--label role=agent");
    report(&home, "late", "state=blocked");
    let waited: Value = serde_json::from_str(&finished(wait).out).unwrap();
    assert_eq!(
        (&waited["id"], &waited["status"]["state"]),
        (&"local/late".into(), &"blocked".into())
    );

    let waits = ["local/a", "--label role=agent"]
        .map(|which| home.spawn(&format!("wait {which} --status done")));
    home.ok("kill local/a local/late");
    for ran in waits.map(finished) {
        assert_eq!(ran.status, 255);
        assert_has(&ran.err, "ended without that status");
    }
}

#[test]
fn notify_gets_plain_text_and_json_for_those_unwatched_and_holds_nothing_up() {
    let home = Home::new();
    let program = "#!/bin/sh\n{ printf '%s|' \"$@\"; cat; } >>~/told\ncase $2 in */stuck*) exec sleep 600; esac\n";
    home.write_program("tell", program);
    home.configure("notify = ['~/tell', 'first word']");
    let told = || home.read_if_there("told").unwrap_or_default();
    ["watched", "alone", "stuck"].into_iter().for_each(|name| start_printer(&home, name, ""));
    let _panel = Panel::open(&home, "box=local&session=watched");
    report(&home, "watched", "state=blocked");
    home.status_when("local/watched", "blocked");
    print(&home, "alone", format!("\x1b]9;$(touch x)\u{9b}; --y\x07{}", "\x07".repeat(1000)));
    until("it is told", || told().ends_with('\n'));
    let line = told();
    let session = line.strip_prefix("first word|local/alone: done: $(touch x); --y|").expect(&line);
    assert_eq!(serde_json::from_str::<Value>(session).unwrap()["status"]["attention"], true);

    report(&home, "stuck", "state=error");
    until("it is told again", || told().contains("local/stuck: error"));
    home.ok("new local");
    home.still_works("local");
    assert_eq!(told().matches("first word").count(), 2);
}

#[test]
fn random_output_gives_a_status_that_is_short_and_plain() {
    let home = Home::new();
    start_printer(&home, "a", "");
    let mut text = random_bytes(1 << 20);
    text.extend(b"\x18\x1bc\x1b]9;x");
    text.extend(random_bytes(3000).into_iter().filter(|&byte| byte >= b' '));
    print(&home, "a", [&text[..], b"\x07the end"].concat());
    home.see("local/a", "the end");
    let message = home.status_when("local/a", "done")["message"].as_str().unwrap().to_owned();
    assert!(message.ends_with('…') && message.chars().count() <= 256, "{message}");
    assert!(!message.contains(char::is_control), "{message:?}");
}

#[test]
fn cargo_shows_its_progress_and_leaves_none() {
    let home = Home::new();
    start_printer(&home, "a", "");
    let recording = std::fs::read_to_string(CARGO_BUILD).unwrap();
    let (first, rest) = recording.split_at(recording.find("5/10").unwrap());
    print(&home, "a", first);
    home.see("local/a", "4/10(?s:.*)Building");
    assert_eq!(home.status_when("local/a", "working")["progress"], 40);
    print(&home, "a", rest);
    home.session_when("local/a", "status", Value::Null);
}

#[test]
fn the_report_of_a_local_job_goes_when_the_job_is_killed() {
    let home = Home::new();
    home.ok("new local");
    home.enter(
        "local",
        r#"sh -c 'echo $$ >pid; printf "\033]7501;state=blocked\007"; exec sleep 600'"#,
    );
    home.status_when("local", "blocked");
    kill(home.read("pid").trim().parse().unwrap());
    home.session_when("local/main", "status", Value::Null);
}

#[test]
#[ignore = "needs fish 4: run scripts/test"]
fn the_end_of_a_long_command_shows_in_bash_in_conda_fish_and_for_a_sessions_own() {
    let (home, command) = (Home::new(), "sh -c 'sleep 16; exit 3'");
    home.ok(&format!("new local/own -- {command}"));
    for (id, shell, prompt) in [
        ("local/bash", "bash --norc".into(), "bash-"),
        ("local/fish", extra_program("fish -N"), "[#>] *$"),
    ] {
        home.ok(&format!("new {id} -- {shell}"));
        home.see(id, prompt);
        home.enter(id, command);
    }
    for (id, state, message) in [
        ("local/own", "error", "exited with status 3 after"),
        ("local/fish", "error", "exited with status 3 after"),
        ("local/bash", "done", "ended after"),
    ] {
        assert_has(home.status_when(id, state)["message"].as_str().unwrap(), message);
    }
}
