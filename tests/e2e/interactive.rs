//! What a script needs to drive an interactive program.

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
