//! A session's labels and buffer, and starting another like it.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn labels_are_listed_filtered_and_remembered() {
    let home = Home::new();
    home.ok("new local/a --label owner=bb --label 'note=a=b 界'");
    home.ok("run local/b --label owner=me -- true");
    home.ok("new local/c");
    let names = |filter: &str| {
        let listed = home.json(&format!("ls --all --json {filter}"));
        String::from_iter(listed.as_array().unwrap().iter().flat_map(|one| one["session"].as_str()))
    };
    let filters =
        ["", "--label owner", "--label owner=me", "--label owner --label note", "--label owner="];
    assert_eq!(filters.map(names), ["abc", "ab", "b", "a", ""]);
    let routed: Value =
        serde_json::from_str(&home.http("GET /sessions?label=owner%3Dbb", "").1).unwrap();
    assert_eq!(routed.as_array().unwrap().len(), 1);
    assert_has(&home.ok("ls"), "note=a=b 界,owner=bb\n");
    assert_eq!(home.run("run local/b --label owner=me -- true").err, "");
    assert_has(&home.run("run local/b --label owner=you -- true").err, "--label was not applied");
    home.ok("restart");
    assert_eq!(home.session("local/c")["labels"], json!({}));
    home.ok("stop");
    assert_eq!(names("--label note"), "a");
}

#[test]
fn bad_labels_are_refused() {
    let home = Home::new();
    for (label, why) in [
        ("owner", "KEY=VALUE"),
        ("'a b=c'", "invalid label name"),
        ("'a=\x1b[2J'", "no control characters"),
    ] {
        assert_has(&home.fails(2, &format!("new local --label {label}")), why);
    }
    let many = String::from_iter((0..33).map(|number| format!(" --label k{number}=v")));
    assert_has(&home.fails(1, &format!("new local{many}")), "at most 32 labels");
    let body = json!({"box": "local", "labels": {"a": "x".repeat(257)}});
    assert_eq!(home.http("POST /sessions", &body.to_string()).0, 400);
}

#[test]
fn a_session_can_have_a_buffer_of_its_own_within_the_servers_limit() {
    let home = Home::new();
    home.serve("--max-buffer 2MiB");
    assert_has(&home.fails(1, "new local --buffer 3MiB"), "over the server's limit of 2.0 MiB");
    assert_has(&home.fails(2, "new local --buffer 1"), "write 4KiB to 1GiB");
    home.ok("new local --buffer 2MiB -- sh -c 'seq 200000; cat'");
    home.see("local", "^200000");
    home.kill_server();
    home.serve("");
    assert!(home.ok("capture local --history") == seq(200_000));
    assert_eq!(home.json("new local/other --json")["buffer_capacity"], 256 << 10);
}

#[test]
fn the_new_shell_that_attach_offers_has_the_same_set_up_but_repeats_no_job() {
    for end in ["kill local", "stop"] {
        let home = Home::new();
        home.ok("new local --cwd /usr -e SECRET=hush --keep 8h --buffer 1MiB --label a=b --keep-while-busy -- sh -c 'echo job; cat'");
        home.ok("restart");
        let mut terminal = Terminal::boxterm(&home, "attach -e MORE=yes");
        terminal.see("job");
        home.ok(end);
        terminal.see("[Enter: a new shell");
        terminal.press("\r");
        terminal.see(PROMPT);
        terminal.press("echo $PWD $SECRET $MORE\r");
        terminal.see("/usr hush yes");
        let session = home.session("local/main");
        let kept = ["orphan_timeout_secs", "buffer_capacity", "labels", "keep_while_busy"]
            .map(|field| &session[field]);
        assert_eq!(json!(kept), json!([8 * 3600, 1 << 20, {"a": "b"}, true]));
        assert!(!(home.read("s.history") + &home.ok("ls --all --json")).contains("hush"));
    }
}

#[test]
fn only_one_who_could_start_a_shell_is_told_the_set_up() {
    let home = Home::new();
    let address = serve_tcp(&home, "");
    home.ok("new local -e SECRET=hush");
    assert_eq!(Panel::open(&home, "box=local&setup=1").hello["setup"]["env"]["SECRET"], "hush");
    assert_eq!(Panel::open(&home, "box=local&setup=1&read_only=1").hello["setup"], json!(null));
    let token = home.json("share local --json")["token"].as_str().unwrap().to_owned();
    let mut guest = Panel::over(tcp(&address), &format!("setup=1&token={token}"), &[]).unwrap();
    assert_eq!(guest.message("hello")["setup"], json!(null));
}
