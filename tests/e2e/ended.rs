//! The output of sessions that have ended, and searching all that is kept.

use serde_json::json;

use crate::support::*;

fn fail_unseen(home: &Home, id: &str) {
    home.start(id, r"seq 100; printf '\033[31merror:\033[m it broke\n'; exit 2");
    home.close_of(id);
}

fn end_others(home: &Home, count: usize) {
    for number in 0..count {
        let body =
            json!({"box": "local", "session": format!("s{number}"), "cmd": ["echo", "fine"]});
        assert_eq!(home.http("POST /sessions", &body.to_string()).0, 201);
    }
    until("they have ended", || home.server_info()["sessions"] == 0);
}

#[test]
fn a_failure_outlasts_a_thousand_other_closes_a_restart_and_a_crash_and_is_shown_on_coming_back() {
    let home = Home::new();
    fail_unseen(&home, "local/build");
    end_others(&home, 1010);
    home.ok("restart");
    home.kill_server();
    let listed = home.json("ls --all --json");
    let kept = listed.as_array().unwrap().iter().filter(|one| one["kept_output"] == "unseen");
    assert_eq!(kept.count(), 64 + 256);
    assert_has(&home.fails(1, "capture local/s500"), "its output is no longer kept");
    assert_eq!(listed.as_array().unwrap().last().unwrap()["id"], "local/build");

    let mut terminal = Terminal::boxterm(&home, "attach local/build");
    terminal.see("[the last screen of local/build]\r\n79\r\n");
    assert_has(&terminal.see(" it broke\r\n"), "31merror:");
    let advice = terminal.see("--history]");
    terminal.see("(exited): the shell exited with status 2; this is a new one]");
    terminal.see(PROMPT);
    let all = home.ok(advice.split_once("boxterm ").unwrap().1.trim_end_matches(']'));
    assert_eq!(all, seq(100) + "error: it broke\n");
}

#[test]
fn it_counts_as_seen_once_someone_has_had_its_output() {
    let home = Home::new();
    for look in ["capture local/a", "attach local/a --no-create"] {
        fail_unseen(&home, "local/a");
        home.run("wait local/a");
        home.ok("grep broke");
        assert_has(&home.ok("ls --all"), " unseen ");
        assert_has(&home.run(look).out, "it broke");
        home.ok("restart");
        assert_eq!(home.session("local/a")["kept_output"], "seen");
    }
}

#[test]
fn the_bound_on_memory_gives_up_successes_first_and_says_so() {
    let home = Home::new();
    home.serve("--max-unseen 250KiB");
    fail_unseen(&home, "local/build");
    end_others(&home, 70);
    let listed = home.json("ls --all --json");
    let older = listed.as_array().unwrap()[64..].iter().map(|one| one["kept_output"].is_string());
    assert_eq!(Vec::from_iter(older), [true, false, false, false, false, false, true]);
    until("it is logged", || {
        home.read("log").contains("no room to keep an output that nobody has seen")
    });
}

#[test]
fn grep_searches_live_and_ended_sessions_with_greps_statuses() {
    let home = Home::new();
    home.configure("[boxes.other]\nlocal = true");
    assert_has(&home.fails(2, "grep error"), "no server is running");
    fail_unseen(&home, "local/build");
    let instance = home.session("local/build")["instance"].as_str().unwrap().to_owned();
    let long = format!("{} error at the end of a wrapped line", "x".repeat(70));
    home.start(
        "other/log",
        &format!(r"echo {long}; seq 50; printf '\033[?1049hERROR on top'; cat"),
    );
    home.see("other/log", "on top");

    let expected = format!("other/log:{long}\nlocal/build (ended, {instance}):error: it broke\n");
    assert_eq!(home.ok("grep 'error(:| at the end)'"), expected);
    let found = json!([{"id": "local/build", "instance": instance, "state": "closed", "line": 101, "text": "error: it broke"}]);
    assert_eq!(home.json("grep ^error local --json"), found);
    assert_eq!(home.ok("grep -i 'error on'"), "other/log:ERROR on top\n");
    let none = home.run("grep broke other --json");
    assert_eq!((none.status, &*none.out), (1, "[]\n"));
    assert_has(&home.fails(2, "grep '('"), "unclosed group");

    home.start("local/flood", "seq 200000; cat");
    home.see("local/flood", "^200000");
    assert_has(&home.fails(1, "grep ^1000$"), "the oldest output of 1 session has left its buffer");
}
