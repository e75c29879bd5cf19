//! `capture --follow`.

use serde_json::Value;

use crate::support::*;

#[test]
fn it_goes_on_from_the_screen_the_history_or_an_offset_until_the_end() {
    let home = Home::new();
    home.start(
        "local",
        r"stty -echo; seq 30; printf 'half '; read x; printf '\033[1mline\033[m\n'; seq 300000",
    );
    home.see("local", "half");
    let followers = ["", "--history", "--since 3"].map(|extent| {
        let file = std::fs::File::create(home.path(&format!("out{extent}"))).unwrap();
        (
            extent,
            home.command(&format!("capture local --follow {extent}")).stdout(file).spawn().unwrap(),
        )
    });
    home.session_when("local/main", "clients", 3);
    home.enter("local", "");
    let all = seq(30) + "half line\n" + &seq(300_000);
    for ((extent, mut follower), first) in followers.into_iter().zip(["8\n", "1\n", "2\n"]) {
        assert!(follower.wait().unwrap().success());
        assert!(home.read(&format!("out{extent}")) == all[all.find(first).unwrap()..], "{extent}");
    }
    let ended = home.run("capture local --follow --history");
    assert!(ended.status == 0 && ended.out.ends_with("\n300000\n"));
    assert_has(&ended.err, "has left the buffer");
    assert_has(&home.fails(1, "capture local --follow --since 99999999"), "past the end");
}

#[test]
fn it_misses_and_repeats_nothing_over_a_cut_a_restart_and_a_crash() {
    let home = Home::new();
    home.serve("");
    home.start("local", "stty -echo; echo 0; exec cat");
    home.see("local", "0");
    let proxy = Proxy::start(&home);
    let mut follower = home.spawn("capture local --follow --history --json --socket link");
    let mut text = String::new();
    for number in 1..=3 {
        match number {
            1 => proxy.cut(),
            2 => drop(home.ok("restart")),
            _ => drop((home.kill_server(), home.serve(""))),
        }
        home.enter("local", &number.to_string());
        while !text.ends_with(&format!("{number}\n")) {
            let line: Value = serde_json::from_str(&next_line(&mut follower.stdout)).unwrap();
            text += line["text"].as_str().unwrap();
            assert_eq!(line["truncated"], false);
        }
        home.session_when("local/main", "clients", 1);
    }
    home.ok("kill local");
    assert_eq!((finished(follower).status, &*text), (0, "0\n1\n2\n3\n"));
}

#[test]
fn it_is_refused_where_it_would_follow_its_own_output() {
    let home = Home::new();
    home.ok("new local");
    home.enter("local", "boxterm capture local --follow");
    home.see("local", "feed its output back");
}

#[test]
fn a_start_inside_a_sequence_or_a_character_adds_and_loses_nothing() {
    for (start, rest, text) in [(r"\033[3", "1mred", "red"), (r"\347", r"\225\214", "界")] {
        let home = Home::new();
        home.start("local", &format!("stty -echo; printf 'a{start}'; read x; printf '{rest}'"));
        home.see("local", "a");
        let followers =
            ["", "--since 2"].map(|extent| home.spawn(&format!("capture local --follow {extent}")));
        home.session_when("local/main", "clients", 2);
        home.enter("local", "");
        assert_eq!(followers.map(|follower| finished(follower).out), [&format!("a{text}"), text]);
        assert_eq!(home.ok("capture local --follow --since 2"), text);
        assert_eq!(home.ok("capture local --since 2").trim_end(), text);
    }
}
