//! What a script needs to drive an interactive program.

use serde_json::json;

use crate::support::*;

/// A program that prints `output`, and then writes each byte that it is sent to the file `keys`.
fn recording_keys(output: &str) -> Home {
    let home = Home::new();
    home.start(
        "local",
        &format!("stty raw -echo; : >keys; printf '{output}listening'; exec cat >>keys"),
    );
    home.see("local", "listening");
    home
}

#[track_caller]
fn assert_received(home: &Home, expected: &str) {
    home.ok("send local §");
    let keys = until_some("all has come", || home.read("keys").strip_suffix('§').map(String::from));
    assert_eq!(keys, expected);
}

#[test]
fn keys_and_text_come_in_the_order_given_and_in_the_programs_modes() {
    for (output, down) in [("", "\x1b[B"), (r"\033[?1h", "\x1bOB")] {
        let home = recording_keys(output);
        home.ok("send local --key Escape --key C-c text --key Down --key F5 --enter");
        assert_eq!(home.sh("echo unread | boxterm send local --key M-x").status, 0);
        assert_has(&home.fails(2, "send local x --key Dwon"), "no key is named \"Dwon\"");
        assert_eq!(home.http("POST /sessions/local/main/input?key=Tab&key=nope", "x").0, 400);
        assert_received(&home, &format!("\x1b\x03text{down}\x1b[15~\r\x1bx"));
    }
}

#[test]
fn a_paste_is_bracketed_if_the_program_asks_and_cannot_end_itself() {
    for (output, open, close) in [("", "", ""), (r"\033[?2004h", "\x1b[200~", "\x1b[201~")] {
        let home = recording_keys(output);
        assert_eq!(home.sh("seq 50000 | boxterm send local --paste --enter").status, 0);
        assert_has(&home.fails(1, "send local --paste 'a\x1b[201~b'"), "ends a paste");
        assert_has(&home.sh("yes | boxterm send local --paste").err, "over 16 MiB");
        assert_received(&home, &format!("{open}{}{close}\r", seq(50_000).replace('\n', "\r")));
    }
}

#[test]
fn an_answer_is_not_typed_once_its_question_has_gone() {
    let home = Home::new();
    home.start(
        "local",
        "stty -echo; printf 'one? '; read a; printf 'two? '; read b; echo got $a $b",
    );
    home.see("local", "one");
    home.ok("send local first --enter --if-offset 5");
    home.see("local", "two");
    assert_has(&home.fails(1, "send local late --enter --if-offset 5"), "nothing was typed");
    assert_eq!(home.http("POST /sessions/local/main/input?if_offset=5", "late").0, 409);
    assert_has(&home.fails(1, "send local early --if-offset 11"), "past the end");
    home.ok("send local second --enter --if-offset 10");
    home.see("local", "got first second");
}

#[test]
fn output_that_the_server_has_yet_to_read_counts_as_printed() {
    let home = Home::new();
    home.start("local", "read go; exec yes");
    // It never acknowledges, so the shell is soon made to wait.
    let mut stalled = Panel::open(&home, "box=local&ack=1&lossless=1&tty=0");
    stalled.send("\r");
    let mut last = 0;
    until("the output stands still", || {
        let end = home.session("local/main")["bytes_out"].as_u64().unwrap();
        end > 10_000 && std::mem::replace(&mut last, end) == end
    });
    assert_has(&home.fails(1, &format!("send local x --if-offset {last}")), "nothing was typed");
}

#[test]
fn wait_tells_its_result_as_json() {
    let home = Home::new();
    home.start("local", "stty -echo; printf ready; read x; exit 3");
    let matched = json!({"result": "matched", "text": "ready", "offset": 5});
    assert_eq!(home.json("wait local --for 're.*' --json"), matched);
    assert_eq!(home.json("wait local --for ready --idle 50ms --json"), matched);
    assert_eq!(home.json("wait local --idle 50ms --json"), json!({"result": "idle", "offset": 5}));
    let late = home.run("wait local --idle 1h --timeout 50ms --json");
    assert_eq!((late.status, &*late.out), (124, "{\"result\":\"timeout\"}\n"));
    home.enter("local", "");
    let ended = home.run("wait local --idle 1h --json");
    assert_eq!(ended.status, 3);
    assert_has(&ended.out, r#"{"result":"ended","close":{"reason":"exited","code":3,"#);
}

#[test]
fn a_wait_for_quiet_after_a_match_lasts_through_a_restart() {
    let home = Home::new();
    home.start("local", r"echo ready; while [ ! -e stop ]; do printf '\r'; sleep 0.05; done; cat");
    home.see("local", "ready");
    let waiting = home.spawn("wait local --for ready --idle 2s --json");
    home.session_when("local/main", "orphan_secs_left", ());
    home.ok("restart");
    home.write("stop", "");
    assert_has(&finished(waiting).out, r#""result":"matched","text":"ready""#);
}

#[test]
fn a_wait_says_at_once_that_the_start_of_its_output_is_gone() {
    let home = Home::new();
    home.start("local", "echo first; seq 200000; cat");
    home.see("local", "200000");
    let mut waiting = home.spawn("wait local --for first --since 0 --json");
    assert_has(&next_line(&mut waiting.stderr), "the start of that output has left the buffer");
    home.enter("local", "first");
    let ran = finished(waiting);
    assert_eq!((ran.status, &*ran.err), (0, ""));
    assert_has(&ran.out, r#""truncated":true"#);
}

#[test]
fn capture_tells_the_cursor_the_size_and_the_screen() {
    let home = Home::new();
    home.ok(
        r#"new local --size 100x30 -- sh -c "printf '\\033[?1049h\\033[?25l\\033[5;7H界.'; cat""#,
    );
    home.see("local", "界");
    for extent in ["", "--history", "--since 0"] {
        let capture = home.json(&format!("capture local --json {extent}"));
        assert_eq!(
            ["cursor", "cols", "rows", "alternate_screen", "truncated"]
                .map(|field| capture[field].clone()),
            [
                json!({"row": 4, "col": 9, "visible": false}),
                json!(100),
                json!(30),
                json!(true),
                json!(false)
            ]
        );
    }
}

#[test]
fn a_history_whose_start_is_gone_says_so_until_the_program_erases_it() {
    let home = Home::new();
    home.start("local", r"seq 200000; read x; printf '\033[H\033[2J\033[3Jafresh'; cat");
    home.see("local", "200000");
    let ran = home.run("capture local --history --json");
    assert_has(&ran.out, r#""truncated":true"#);
    assert_has(&ran.err, "has left the buffer");
    home.enter("local", "");
    assert_eq!(home.see("local", "afresh"), "afresh\n");
    assert_eq!(home.run("capture local --history").err, "");
}
