//! Each query gets exactly one answer, and no one-off effect is replayed.

use crate::support::*;

/// Asks when it reads a key, then shows all its input.
fn asking(home: &Home, queries: &str) {
    home.start(
        "local",
        &format!(
            "stty raw -echo; echo raw; head -c 1 >/dev/null; printf '{queries}asked:'; exec cat -v"
        ),
    );
    home.see("local", "raw");
}

/// All the input that the program has had.
fn answers(home: &Home) -> String {
    home.ok("send local :end");
    home.see("local", ":end");
    let text = home.ok("capture local --since 0");
    text.split_once("asked:").unwrap().1.trim_end_matches(":end").into()
}

#[test]
fn with_no_client_the_server_answers_and_a_replay_does_not_ask_again() {
    let home = Home::new();
    asking(&home, r"\033[c\033[5;7H\033[6n\033]11;?\007\007\033]52;c;aGk=\007\033]9;note\007");
    home.ok("send local x");
    home.see("local", "rgb");
    for _ in 0..3 {
        let replay = Panel::open(&home, "box=local").text();
        for effect in ["\x1b[c", "\x1b[6n", "\x1b]11;?", "\x07", "\x1b]52", "\x1b]9;"] {
            assert!(!replay.contains(effect), "{effect:?} is in {replay:?}");
        }
    }
    assert_eq!(answers(&home), "^[[?62;22c^[[5;7R^[]11;rgb:0000/0000/0000^G");
}

#[test]
fn with_two_clients_only_the_leaders_reply_counts() {
    let home = Home::new();
    asking(&home, r"\033[c\033[6n");
    let mut other = Panel::open(&home, "box=local&cols=50&rows=10");
    let mut leader = Panel::open(&home, "box=local&cols=80&rows=24");
    leader.send("x");
    other.see("\x1b[c\x1b[6nasked");
    other.send("\x1b[?1;2c\x1b[1;2R\x1b[O");
    leader.see("^[[O");
    leader.send("\x1b[?6c\x1b[9;9R");
    leader.see("9R");
    assert_eq!(answers(&home), "^[[O^[[?6c^[[9;9R");
    assert_eq!(home.session("local/main")["cols"], 80);
    // Owing nothing now, it has pressed Shift-F3.
    other.send("\x1b[1;2R");
    home.session_when("local/main", "cols", 50);
}

#[test]
fn the_server_answers_for_a_leader_that_leaves_or_stays_silent() {
    for leaves in [true, false] {
        let home = Home::new();
        asking(&home, r"\033[c");
        let mut leader = Panel::open(&home, "box=local");
        leader.send("x");
        leader.see("asked");
        let leader = (!leaves).then_some(leader);
        home.see("local", "62;22c");
        if let Some(mut leader) = leader {
            leader.send("\x1b[?6c.");
            leader.see("c.");
        }
        assert_eq!(answers(&home).trim_end_matches('.'), "^[[?62;22c");
    }
}

#[test]
fn with_only_a_watcher_and_a_pipe_the_server_answers() {
    let home = Home::new();
    asking(&home, r"\033[5n");
    let mut watcher = Panel::open(&home, "box=local&read_only=1");
    Panel::open(&home, "box=local&tty=0").send("x");
    watcher.see("^[[0n");
    watcher.send("\x1b[0n");
    assert_eq!(answers(&home), "^[[0n");
}

#[test]
fn a_reply_is_not_taken_for_that_to_a_like_query_which_the_terminal_ignored() {
    for (ignored, asked, reply) in [
        ("[?996n", "[5n", "[0n"),
        ("[?6n", "[6n", "[4;4R"),
        ("[14t", "[18t", "[8;24;80t"),
        ("[?2026$p", "[?25$p", "[?25;1$y"),
        (r"]12;?\007", r"]11;?\007", "]11;rgb:1/2/3\x07"),
    ] {
        let home = Home::new();
        asking(&home, &format!(r"\033{ignored}\033{asked}"));
        let mut leader = Panel::open(&home, "box=local");
        leader.send("x");
        leader.see("asked");
        leader.send(format!("\x1b{reply}."));
        leader.see(".");
        // The server now answers all that it thinks the leader owed.
        drop(leader);
        home.session_when("local/main", "clients", 0);
        home.ok("capture local");
        assert_eq!(answers(&home), format!("^[{}.", reply.replace('\x07', "^G")));
    }
}
