//! `send`, `capture`, `wait`, `events` and `boxes`, and the examples built on them.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_script_gets_just_the_output_of_what_it_typed() {
    let home = Home::new();
    home.ok("new local");
    home.see("local", PROMPT);
    let offset = home.json("send local 'echo out$((6*7))' --enter --json")["offset"].clone();
    home.ok(&format!("wait local --for '^out42\\n.*> ' --since {offset}"));
    assert_eq!(
        home.ok(&format!("capture local --since {offset}")),
        format!("echo out$((6*7))\nout42\n{PROMPT}")
    );
    let end = home.json("capture local --json")["offset"].clone();
    assert_has(
        &home.fails(124, &format!("wait local --for out42 --since {end} --timeout 50ms")),
        "timed out",
    );
    home.ok("wait local --for out42 --timeout 0s");
    assert_has(&home.fails(1, "capture local --since 999999"), "past the end");
}

#[test]
fn capture_gives_the_screen_the_history_or_the_styles() {
    let home = Home::new();
    home.start("local", r"seq 100; printf 'gone\r\033[K\033[1;31mred\033[m\033]52;c;aGk=\007'");
    home.ok("wait local");
    let lines = |from: u32| (from..=100).map(|number| format!("{number}\n")).collect::<String>();
    assert_eq!(home.ok("capture local"), lines(78) + "red\n");
    assert_eq!(home.ok("capture local --history"), lines(1) + "red\n");
    assert_eq!(home.ok("capture local --ansi"), lines(78) + "\x1b[0;1;31mred\x1b[0m\n");
}

#[test]
fn a_match_is_found_though_it_is_split_styled_and_scrolls_past() {
    let home = Home::new();
    home.start("local", r"stty -echo; echo go; read x; printf 'nee'; read x; printf '\033[1md\344'; read x; printf '\270\226le\n'; seq 300000; cat");
    home.session_when("local/main", "bytes_out", 4);
    let waiting = home.spawn("wait local --for 'need世le$'");
    home.session_when("local/main", "orphan_secs_left", ());
    for printed in [7, 13] {
        home.enter("local", "");
        home.session_when("local/main", "bytes_out", printed);
    }
    home.enter("local", "");
    assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 0);
    home.see("local", "300000");
    assert_has(&home.run("capture local --since 0").err, "has left the buffer");
}

#[test]
fn a_match_is_found_on_a_screen_that_was_drawn_out_of_order() {
    let home = Home::new();
    home.start("local", r"read x; printf '\033[5;6Hworld\033[5;1Hhello'; cat");
    let waiting = home.spawn("wait local --for helloworld");
    home.session_when("local/main", "orphan_secs_left", ());
    home.enter("local", "");
    assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 0);
}

#[test]
fn a_wait_with_no_time_still_looks_at_all_that_was_printed() {
    let home = Home::new();
    // Drawing this much on so large a screen takes a while.
    let script =
        r"echo found; yes $(printf '\033[2H\033[J') | head -n 300; printf '\033]2;drawn\007'; cat";
    home.ok(&format!("new local --size 1000x500 -- sh -c {}", shell_words::quote(script)));
    home.session_when("local/main", "title", "drawn");
    let result = |pattern| {
        let request = format!("GET /sessions/local/main/wait?for={pattern}&timeout=0s");
        serde_json::from_str::<Value>(&home.http(&request, "").1).unwrap()["result"].clone()
    };
    assert_eq!(["found", "missing"].map(result), ["matched", "timeout"]);
}

#[test]
fn wait_has_the_documented_statuses_also_after_the_end() {
    let home = Home::new();
    home.start("local", "echo last words; exit 9");
    assert_eq!(home.fails(9, "wait local"), "");
    home.ok("wait local --for 'last words'");
    assert_has(&home.fails(255, "wait local --for never"), "ended with no match");
    assert_has(&home.fails(1, "send local x"), "has ended");
    assert_has(&home.fails(255, "wait local/nothing"), "no session");
    assert_has(&home.fails(2, "wait local --for '('"), "unclosed group");
    home.ok("new local/killed");
    home.ok("kill local/killed");
    assert_has(&home.fails(255, "wait local/killed"), "(killed)");
}

#[test]
fn only_the_last_64_ended_sessions_keep_their_output() {
    let home = Home::new();
    for number in 0..65 {
        assert_eq!(
            home.ok(&format!("attach local/{number} -- echo {number}")),
            format!("{number}\r\n")
        );
    }
    assert_eq!(home.ok("capture local/1"), "1\n");
    assert_has(&home.fails(1, "capture local/0"), "no longer kept");
    home.ok("wait local/0");
}

#[test]
fn send_and_capture_reset_the_timer_and_a_peek_does_not() {
    let home = Home::new();
    home.ok("new local");
    let left = || home.session("local/main")["orphan_secs_left"].as_u64().unwrap();
    for command in ["send local x", "capture local"] {
        until("the timer has run", || left() <= 597);
        home.http("GET /sessions/local/main/capture?peek=1", "");
        assert!(left() <= 597);
        home.ok(command);
        assert!(left() > 597, "{command}");
    }
}

#[test]
fn send_takes_a_large_standard_input_whole() {
    let home = Home::new();
    std::fs::write(home.path("paste"), paste_of(3_000_000)).unwrap();
    home.start("local", "stty raw -echo; echo raw; head -c 3000000 | cmp - paste");
    home.see("local", "raw");
    assert_eq!(home.sh("boxterm send local < paste && boxterm wait local").status, 0);
}

#[test]
fn events_follow_a_session_through_a_restart_to_the_servers_end() {
    let home = Home::new();
    home.serve("");
    home.ok("new local/probe");
    let mut events = home.spawn("events");
    let lines = BufReader::new(events.stdout.take().unwrap()).lines();
    let (sender, received) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        lines.for_each(|line| {
            drop(sender.send(serde_json::from_str::<Value>(&line.unwrap()).unwrap()))
        })
    });
    let until_listening = || {
        until("events listens", || {
            home.ok("keep local/probe 1h").is_empty()
                && received.try_iter().any(|event| event["type"] == "keep")
        })
    };
    let next = || received.iter().find(|event| event["session"]["id"] != "local/probe").unwrap();

    until_listening();
    home.start("local", r"read x; printf '\033]2;new\007'; cat");
    assert_eq!(next()["type"], "created");
    let mut panel = Panel::open(&home, "box=local");
    assert_eq!(next()["session"]["clients"], 1);
    panel.resize(100, 30);
    assert_eq!(next()["type"], "resized");
    panel.send("\r");
    assert_eq!(next()["session"]["title"], "new");
    drop(panel);
    assert_eq!(next()["type"], "detached");
    home.ok("restart");
    assert_eq!(next()["type"], "restarting");
    until_listening();
    home.ok("stop");
    assert_eq!(next()["session"]["close"]["reason"], "server_stopped");
    assert!(events.wait().unwrap().success());
}

#[test]
fn boxes_lists_the_config_and_ssh_hosts_with_or_without_a_server() {
    let home = Home::new();
    home.configure("[boxes.web]\nssh = \"deploy@web1\"");
    home.write(".config/boxterm/boxes.d/bad.toml", "dokcer = 1");
    home.write(".ssh/config", "Host one two *.wild !not\nInclude conf.d/*\n");
    home.write(".ssh/conf.d/more", "host=three # comment\n");
    let expected = ["local", "bad", "web", "ssh:one", "ssh:three", "ssh:two"];
    let names = || {
        home.json("boxes --json")
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(names(), expected);
    home.ok("new local");
    assert_eq!(names(), expected);
    assert_eq!(home.json("boxes --json")[0]["sessions"], 1);
    assert_has(&home.ok("boxes"), "bad.toml:1: unknown key");
}

#[test]
#[ignore = "needs curl: run scripts/test"]
fn curl_can_do_what_the_commands_do() {
    let home = Home::new();
    home.serve("");
    let curl = |arguments: &str| -> Value {
        serde_json::from_str(&home.sh(&format!("curl -s --unix-socket s {arguments}")).out).unwrap()
    };
    assert_eq!(
        curl(r#"-d '{"box":"local","session":"c","cmd":["cat"],"keep":"1h"}' localhost/sessions"#)
            ["id"],
        "local/c"
    );
    assert_eq!(curl("-d hello 'localhost/sessions/local/c/input?enter=1'"), json!({"offset": 0}));
    assert_eq!(
        curl("'localhost/sessions/local/c/wait?for=(hello%5Cn)%7B2%7D&since=0'")["result"],
        "matched"
    );
    assert_eq!(
        curl("localhost/sessions/local/c/capture"),
        json!({"text": "hello\nhello\n", "offset": 14, "truncated": false, "cols": 80, "rows": 24,
            "cursor": {"row": 2, "col": 0, "visible": true}, "alternate_screen": false})
    );
    assert_eq!(
        curl(r#"-X PATCH -d '{"keep":"never"}' localhost/sessions/local/c"#)["orphan_timeout_secs"],
        Value::Null
    );
    assert_eq!(curl("localhost/boxes")[0]["name"], "local");
    assert_eq!(curl("-X DELETE localhost/sessions/local/c")["close"]["reason"], "killed");
    assert_eq!(curl("-d '{' localhost/sessions")["code"], "bad_request");
    assert_eq!(curl("localhost/nowhere")["code"], "not_found");
}

#[test]
fn a_script_gets_a_commands_output_and_status() {
    let home = Home::new();
    home.ok("new local");
    let run_in = |command| home.sh(&format!("boxterm run local -- '{command}'"));
    assert_eq!(run_in("cd /; kept=yes").status, 0);
    let ran = run_in("pwd; printf $kept; (exit 3)");
    assert_eq!((ran.status, &*ran.out), (3, "/\nyes"));
    for command in ["echo a!b # note", "sleep 1 & echo \"a!b\"", "cat <<END\na!b\nEND"] {
        assert_eq!(run_in(command).out, "a!b\n", "{command}");
    }
    let ran = run_in("seq 100000; false");
    assert!(ran.status == 1 && ran.out == seq(100_000), "{}: {}", ran.status, ran.err);
    std::thread::scope(|scope| {
        for (command, last) in [("seq 1000", 1000), ("seq 2000", 2000), ("seq 3000", 3000)] {
            scope.spawn(move || assert_eq!(run_in(command).out, seq(last)));
        }
    });
}

#[test]
fn the_guides_examples_run_as_written() {
    let guide = include_str!("../../docs/scripting.md");
    let example = |heading: &str| {
        let section = guide.split_once(&format!("# {heading}\n")).unwrap().1;
        let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
        let ran = Home::new().sh(&format!("set -e\n{script}"));
        assert_eq!(ran.status, 0, "{heading}: {ran:?}");
        ran.out
    };
    assert!(example("Running a command").starts_with("/etc\nhello from /etc\n{"));
    assert_has(&example("A REPL"), "\n1267650600228229401496703205376\n>>> ");
    assert!(example("A full-screen program").ends_with("\nfirst line\nsecond line!\n"));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn the_example_wrapper_registers_attaches_and_releases() {
    let place = Place::docker();
    let (home, name) = (&place.home, place.container());
    for (action, reason) in [("stop", "(box_stopped)"), ("rm", "(box_released)")] {
        home.sh(&format!("docker start {name}"));
        let mut terminal =
            Terminal::open(home, &format!("{CONTRIB}/bb box terminal {name}"), 80, 24);
        terminal.see(PROMPT);
        assert_has(&home.ok("ls"), &format!("bb-{name}/main"));
        assert_eq!(home.sh(&format!("{CONTRIB}/bb box {action} {name}")).status, 0);
        terminal.see(reason);
    }
    assert!(!home.ok("boxes").contains(name));
}

#[test]
fn an_earlier_shell_of_a_name_is_reached_by_its_instance_or_as_the_previous() {
    let home = Home::new();
    let first = home.start("local", "echo first; exit 1")["instance"].clone();
    home.close_of("local/main");
    assert_has(&home.fails(1, "capture local --previous"), "no earlier shell of local/main");
    for (id, script) in [("local/main", "echo second; exit 2"), ("local/other", "exit 7")] {
        home.start(id, script);
        home.close_of(id);
    }
    assert_eq!(home.ok("capture local --previous"), "first\n");
    let third = home.start("local", "cat")["instance"].clone();
    assert_eq!(home.ok("capture local --previous"), "second\n");
    assert_eq!(home.ok(&format!("capture local --instance {first}")), "first\n");
    home.fails(2, "wait local --previous");
    home.fails(1, &format!("wait local --instance {first}"));
    assert_has(&home.fails(1, &format!("send local x --instance {first}")), "has ended");
    home.ok(&format!("send local x --instance {third}"));
    assert_has(&home.fails(1, &format!("capture local/other --instance {third}")), "does not know");
}
