//! The `/terminal` WebSocket, as its reference describes it.

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

#[test]
fn a_connection_is_hello_replay_ready_output_exit_and_close() {
    let home = Home::new();
    home.serve("");
    let mut panel = Panel::open(
        &home,
        "box=local&session=a&cols=100&rows=30&cmd=sh&cmd=-c&cmd=echo+$A+$B;exit+7&env=A=1&env=B=2",
    );
    panel.read_to_end();
    let hello = json!({
        "type": "hello", "protocol": 1, "id": "local/a", "instance": panel.hello["instance"], "cols": 100, "rows": 30,
        "created": true, "resumed": false, "previous": null, "read_only": false, "orphan_timeout_secs": 600,
    });
    let exit = json!({"type": "exit", "code": 7, "signal": null, "reason": "exited", "message": "the shell exited with status 7"});
    assert_eq!(panel.messages, [hello, json!({"type": "ready", "offset": 0}), exit]);
    assert_eq!((&*panel.live, panel.close_code), (&b"1 2\r\n"[..], Some(1000)));
}

#[test]
fn an_ended_session_gives_its_output_and_exit_but_is_not_rerun_unasked() {
    let home = Home::new();
    let instance =
        home.start("local", "echo done; exit 3")["instance"].as_str().unwrap().to_owned();
    home.close_of("local/main");
    for query in
        ["create=0".to_owned(), format!("resume={instance}"), format!("resume={instance}:2")]
    {
        let mut panel = Panel::connect(&home, &format!("box=local&{query}"));
        assert_eq!(panel.message("exit")["code"], 3);
        assert!(panel.text().ends_with("ne\r\n") && !panel.got("ready"));
    }
    assert_eq!(
        Panel::connect(&home, "box=local&cmd=true").message("error")["code"],
        "session_ended"
    );
    let again = Panel::open(&home, "box=local&cmd=true&create=1");
    assert_eq!(again.hello["previous"]["code"], 3);
    assert_ne!(again.hello["instance"], *instance);
}

#[test]
fn a_bad_request_gets_an_error_and_a_close_and_starts_nothing() {
    let home = Home::new();
    home.serve("");
    for (query, code) in [
        ("", "bad_request"),
        ("box=nowhere", "unknown_box"),
        ("box=local&session=../x", "bad_request"),
        ("box=local&cols=wide&rows=1", "bad_request"),
        ("box=local&env=novalue", "bad_request"),
        ("box=local&cwd=%00", "bad_request"),
        ("box=local&create=0", "unknown_session"),
        ("box=local&resume=abc:0", "unknown_instance"),
    ] {
        let mut panel = Panel::connect(&home, query);
        panel.read_to_end();
        assert_eq!(
            (panel.messages.len(), &panel.messages[0]["code"]),
            (1, &code.into()),
            "{query}"
        );
        assert!(panel.close_code.is_some());
    }
    assert_eq!(home.http("GET /terminal?box=local", "").0, 426);
    assert_eq!(home.ok("ls --all --json"), "[]\n");
}

#[test]
fn unknown_and_broken_messages_do_no_harm() {
    let home = Home::new();
    home.serve("");
    let mut panel = Panel::open(&home, "box=local&ack=1");
    panel.say(&json!({"type": "wave"}));
    panel.say(&json!({"type": "ack", "offset": u64::MAX}));
    panel.socket.send(Message::text("not json")).unwrap();
    assert_eq!(panel.message("error")["code"], "bad_request");
    panel.send("echo fine$((6*7))\r");
    panel.see("fine42");
}

#[test]
fn a_resume_gets_just_the_missed_bytes_while_they_are_kept() {
    let home = Home::new();
    home.start("local", r"stty -echo; echo go; read x; printf 'a\033[3'; read x; printf '1mb\a\033[6nc\n'; read x; seq 100000; cat");
    let mut first = Panel::open(&home, "box=local");
    first.see("go");
    first.send("\r");
    first.see("a\x1b[3");
    let resume = format!("box=local&{}", first.resume_query());
    drop(first);
    home.enter("local", "");
    home.see("local", "bc");
    let resumed = Panel::open(&home, &resume);
    assert_eq!((&resumed.hello["resumed"], &*resumed.text()), (&true.into(), "1mbc\r\n"));
    drop(resumed);
    home.enter("local", "");
    home.see("local", "100000");
    let too_late = Panel::open(&home, &resume);
    assert_eq!(too_late.hello["resumed"], false);
    assert!(too_late.text().ends_with(&numbered_lines(100_000)[688_895 - 256 * 1024..]));
}

#[test]
fn the_size_follows_the_typist_and_then_returns_to_the_one_before() {
    let home = Home::new();
    home.serve("");
    let mut large = Panel::open(&home, "box=local&cols=200&rows=50");
    let mut small = Panel::open(&home, "box=local&cols=80&rows=24");
    assert_eq!(large.message("resize"), json!({"type": "resize", "cols": 80, "rows": 24}));
    large.send("stty size\r");
    small.see("50 200");
    small.send("stty size\r");
    small.see("24 80");
    drop(small);
    home.session_when("local/main", "cols", 200);
}

#[test]
fn only_attaching_resizing_and_typing_take_the_lead() {
    let home = Home::new();
    home.start("local", "stty raw -echo; echo raw; exec cat -v");
    let mut follower = Panel::open(&home, "box=local&cols=100&rows=30");
    follower.see("raw");
    let _leader = Panel::open(&home, "box=local&cols=90&rows=20");
    let _watcher = Panel::open(&home, "box=local&cols=50&rows=10&read_only=1");
    let _resumed =
        Panel::open(&home, &format!("box=local&cols=60&rows=10&{}", follower.resume_query()));
    home.ok("send local sent");
    follower.resize(100, 30);
    follower.send("\x1b[?62c\x1b[I\x1b[<35;5;5M");
    follower.see("sent^[[I^[[<35;5;5M");
    assert_eq!(home.session("local/main")["cols"], 90);
    follower.resize(101, 30);
    home.session_when("local/main", "cols", 101);
}

#[test]
fn absurd_sizes_are_clamped_or_ignored_and_the_shell_lives() {
    let home = Home::new();
    home.start("local", "while read x; do yes 世界世界 | head -n 30000; stty size; done");
    let mut panel = Panel::open(&home, "box=local");
    for (cols, rows, clamped) in
        [(1, 1, "1 2"), (0, 0, "1 2"), (65535, 65535, "500 1000"), (4_000_000, 3, "3 1000")]
    {
        panel.resize(cols, rows);
        panel.send("\r");
        panel.see(&format!("\n{clamped}\r"));
        (panel.live, panel.replay) = Default::default();
        home.ok("capture local");
    }
    assert!(!home.read("s.log").contains("ERROR"));
}
