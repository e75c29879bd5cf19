//! What a shell is running, and keeping it for that.

use serde_json::{Value, json};

use crate::support::*;

/// A box whose shell the system does not show, as a relay stands between.
fn far_box(home: &Home, shell: &str) {
    home.configure(&format!(
        "[boxes.far]\ncommand = [\"python3\", \"-c\", \"import pty, sys; pty.spawn(sys.argv[1:])\"]\nshell = {:?}",
        shell_words::split(shell).unwrap()
    ));
}

#[track_caller]
fn see_activity(home: &Home, id: &str, expected: &Value) {
    let now = || {
        let session = home.session(id);
        json!([session["foreground"], session["cwd"], session["busy"]])
    };
    until(&format!("{id} has {expected}"), || now() == *expected);
}

#[test]
fn the_system_says_what_a_local_shell_is_running_and_where() {
    let home = Home::new();
    home.ok("new local --cwd /usr");
    see_activity(&home, "local/main", &json!(["sh", "/usr", false]));
    home.enter("local", "cd /etc; sleep 1000");
    see_activity(&home, "local/main", &json!(["sleep 1000", "/etc", true]));
    assert_has(&home.ok("ls"), "/etc       sleep 1000\n");
    home.ok("send local --key C-c");
    home.enter("local", r#"true | perl -e 'sleep 1000' "$(printf 'a\033[2J\nb')""#);
    see_activity(&home, "local/main", &json!(["perl -e sleep 1000 a[2J b", "/etc", true]));
    home.ok("kill local");
    see_activity(&home, "local/main", &json!([null, null, null]));
}

#[test]
#[ignore = "needs zsh and fish: run scripts/test"]
fn a_shell_that_is_out_of_sight_is_known_by_what_it_announces_even_after_a_flood_and_a_crash() {
    for (shell, cwd) in [("bash", json!("/etc")), ("zsh -f", json!(null)), ("fish", json!(null))] {
        let home = Home::new();
        home.write(".bashrc", r"PS1='\[\e]0;\u@\h: \w\a\]\u@\h:\w\$ '");
        far_box(&home, shell);
        home.ok("new far");
        home.session_when("far/main", "busy", false);
        home.enter("far", "cd /etc");
        home.see("far", "cd /etc.*\n(?s:.*)[$#%>] ");
        home.enter("far", "seq 200000; sleep 1000");
        home.see("far", "^200000");
        let running = json!(["seq 200000; sleep 1000", cwd, true]);
        see_activity(&home, "far/main", &running);
        home.kill_server();
        see_activity(&home, "far/main", &running);
        home.ok("send far --key C-c");
        see_activity(&home, "far/main", &json!([null, cwd, false]));
        assert_has(&home.ok("ls"), "(prompt)");
    }
}

#[test]
fn with_nothing_announced_there_is_the_start_command_a_run_or_the_last_line() {
    let home = Home::new();
    far_box(&home, "sh -l");
    home.ok("new far/job -- sleep 1000");
    see_activity(&home, "far/job", &json!(["sleep 1000", null, true]));
    home.ok("new far");
    let mut run = home.start_run("far", "read line");
    see_activity(&home, "far/main", &json!(["read line", null, true]));
    home.enter("far", "answer");
    assert!(run.wait().unwrap().success());
    home.enter("far", "echo step $((3)) of 9; sleep 1000");
    home.session_when("far/main", "last_line", "step 3 of 9");
    see_activity(&home, "far/main", &json!([null, null, null]));
    assert_has(&home.ok("ls"), "\"step 3 of 9\"\n");
    assert_has(
        &home.run("detach far").err,
        "a silent job may be running, and will be ended with the shell",
    );
}

#[test]
fn ls_drops_columns_to_fit_a_terminal() {
    let home = Home::new();
    home.ok("new local/a-rather-long-name --cwd /usr/share -- sleep 1000");
    let mut terminal = Terminal::boxterm(&home, "ls");
    assert!(terminal.see("/usr/share  sleep 1000").lines().all(|line| line.len() <= 80));
    assert!(home.ok("ls").contains("SIZE") && !terminal.output().contains("SIZE"));
}

#[test]
fn by_default_a_job_has_a_day_and_a_prompt_ten_minutes_and_each_view_says_which() {
    let home = Home::new();
    let left = || home.session("local/main")["orphan_secs_left"].as_u64().unwrap();
    assert_eq!(home.json("new local --json")["keep_while_busy"], true);
    home.see("local", PROMPT);
    assert!((500..=600).contains(&left()));
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    terminal.press("cat\r");
    home.session_when("local/main", "busy", true);
    terminal.press(DETACH);
    assert!(!terminal.see("until 10m after its job ends, for at most 24h]").contains("warning"));
    for change in ["ls", "restart"] {
        home.ok(change);
        assert!((86_000..=86_400).contains(&left()));
    }
    assert_has(&home.ok("ls"), " busy 24h ");
    Terminal::boxterm(&home, "top").see("24h");
    home.ok("send local --key C-d");
    home.session_when("local/main", "busy", false);
    assert!((500..=600).contains(&left()));
}

#[test]
fn a_shell_that_waits_for_its_background_job_is_busy() {
    let home = Home::new();
    home.ok("new local -e PS1='ready> ' -- bash --norc");
    home.see("local", PROMPT);
    home.enter("local", "sleep 1000 & echo waiting$((6*7)); wait");
    home.see("local", "waiting42");
    assert_eq!(home.session("local/main")["busy"], true);
}

#[test]
fn a_timeout_that_is_given_anywhere_is_fixed() {
    let cases = [
        ("", "local --keep 10m"),
        ("", "local --no-keep-while-busy"),
        ("orphan_timeout = '10m'", "local"),
        ("keep_while_busy = false", "local"),
        ("[boxes.b]\nlocal = true\nkeep = '10m'", "b"),
    ];
    for (config, line) in cases {
        let home = Home::new();
        home.configure(config);
        let id = home.ok(&format!("new {line} -- cat"));
        let session = home.session_when(id.trim(), "busy", true);
        assert_eq!(session["keep_while_busy"], false, "{config} {line}");
        assert!(session["orphan_secs_left"].as_u64().unwrap() <= 600);
    }
}

#[test]
fn detaching_from_a_job_that_a_timeout_will_end_warns_and_the_advice_keeps_it() {
    let home = Home::new();
    home.configure("orphan_timeout = '10m'");
    let detach = || {
        let mut terminal = Terminal::boxterm(&home, "attach");
        terminal.see(PROMPT);
        terminal.press(DETACH);
        assert_eq!(terminal.finish(), 0);
        terminal.output()
    };
    assert!(!detach().contains("warning"));
    home.enter("local", "sleep 1000");
    home.session_when("local/main", "busy", true);
    let said = detach();
    assert_has(&said, "[warning: `sleep 1000` is running, and will be ended with the shell]");
    home.ok(said.split_once("[to keep it: boxterm ").unwrap().1.split_once(']').unwrap().0);
    assert!(!detach().contains("warning"));
    assert_has(&home.ok("ls"), " held ");
    home.ok("keep local --no-while-busy");
    assert!(home.session("local/main")["orphan_secs_left"].is_u64());
}

#[test]
fn a_busy_shell_outlasts_its_timeout_even_with_no_server_and_is_ended_once_it_is_idle() {
    let home = Home::new();
    home.configure("keep_while_busy = true\n[boxes.strict]\nlocal = true\nkeep_while_busy = false");
    home.serve("");
    home.ok("new local/kept");
    home.enter("local/kept", "cat");
    let pid = home.session_when("local/kept", "busy", true)["pid"].as_u64().unwrap();
    home.ok("keep local/kept 1s");
    home.ok("new strict/flagged --keep 1s --keep-while-busy -- cat");
    for other in ["strict/plain", "local/plain --no-keep-while-busy"] {
        home.ok(&format!("new {other} --keep 2s -- cat"));
    }
    for id in ["strict/plain", "local/plain"] {
        assert_eq!(home.close_of(id)["reason"], "orphaned");
    }
    let clock = home.json("new strict/clock --keep 3s --json -- cat")["pid"].as_u64().unwrap();
    home.kill_server();
    until("the keeper has ended a shell with a longer timeout", || !is_running(clock));
    assert!(is_running(pid));
    home.serve("");
    assert_eq!(home.session("strict/flagged")["state"], "detached");
    home.ok("send local/kept --key C-d");
    assert_has(home.close_of("local/kept")["message"].as_str().unwrap(), "it was not busy");
}
