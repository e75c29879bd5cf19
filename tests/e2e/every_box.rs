//! What must hold alike in every kind of box.

use crate::support::*;

crate::in_places!(
    [local, command],
    [ssh, ssh_shared, docker, podman, kube, durable_ssh, durable_kube],
    a_home_whose_name_is_not_utf8_works_like_any_other,
    a_shell_is_resized_left_found_again_and_killed,
    the_first_size_is_right,
    sessions_have_their_own_cwd_variables_and_command,
    no_key_is_stolen,
    a_half_typed_line_is_not_run_when_the_session_is_killed,
    a_job_that_ignores_the_hang_up_lives,
    a_shells_own_status_is_never_taken_for_the_transports,
    a_shell_that_cannot_start_says_why,
    a_five_megabyte_paste_arrives_whole,
    a_terminal_type_that_the_box_lacks_is_replaced,
    a_shell_lives_through_a_restart_and_can_still_be_hung_up,
    a_command_of_several_lines_and_a_script_with_an_odd_first_line_run,
    run_gives_the_exact_output_and_status,
    run_waits_for_a_prompt,
    a_program_has_its_probe_answered_and_its_status_shown,
    a_pipe_gets_the_commands_output_and_nothing_else,
    a_command_for_a_session_that_runs_another_is_said_not_to_have_run,
);

fn a_shell_is_resized_left_found_again_and_killed(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    let mut terminal = Terminal::boxterm(home, &format!("attach {}", place.name));
    terminal.see(PROMPT);
    terminal.press("kept=yes; echo shell=$$ mark$((6*7))\r");
    let shell = number_after(&terminal.see("mark42"), "shell=").unwrap();
    terminal.resize(132, 43);
    terminal.press(
        "until [ \"$(stty size)\" = '43 132' ]; do sleep 0.05; done; echo resized$((6*7))\r",
    );
    terminal.see("resized42");
    terminal.press(DETACH);
    assert_eq!(terminal.finish(), 0);
    assert_has(
        &terminal.output(),
        &format!("is kept for 10m]\r\n[to come back: boxterm attach {id}]"),
    );

    let left = || home.session_when(&id, "state", "detached")["orphan_secs_left"].as_u64().unwrap();
    until("the timer has run", || left() < 600);
    assert_has(&home.ok("ls"), " 9m5");

    let mut terminal = Terminal::boxterm(home, &format!("attach {id}"));
    terminal.see("mark42");
    terminal.press("echo still=$kept; sh -c 'echo job=$$ mark$((6*8)); exec sleep 1000'\r");
    terminal.see("still=yes");
    let job = number_after(&terminal.see("mark48"), "job=").unwrap();
    assert!(place.is_running(shell) && place.is_running(job));
    home.ok(&format!("kill {id}"));
    terminal.see("ended (killed)");
    terminal.see("q: quit");
    terminal.press("q");
    assert_eq!(terminal.finish(), 255);
    until("nothing is left in the box", || !place.is_running(shell) && !place.is_running(job));
}

fn the_first_size_is_right(place: &Place) {
    let mut terminal = Terminal::open(
        &place.home,
        &format!("boxterm attach {} -- stty size", place.name),
        111,
        33,
    );
    terminal.see("33 111");
    assert_eq!(terminal.finish(), 0);
}

fn sessions_have_their_own_cwd_variables_and_command(place: &Place) {
    let awkward = "it's \"$HOME\" `x` \\ ! ; -o";
    let dir = place.scratch("a dir's $name");
    place.inside(&format!("mkdir {}", shell_words::quote(&dir)));
    for (name, cwd, value) in [("one", &*dir, awkward), ("two", "/", "plain")] {
        let words = [
            "--cwd",
            cwd,
            "-e",
            &format!("VALUE={value}"),
            "--",
            "sh",
            "-c",
            "printf '<%s>\\n' \"$PWD\" \"$VALUE\" \"$1\"; cat",
            "sh",
            awkward,
        ];
        place.home.ok(&format!("new {} {}", place.id(name), shell_words::join(words)));
        assert_eq!(
            place.home.see(&place.id(name), "(<.*>\n){3}"),
            format!("<{cwd}>\n<{value}>\n<{awkward}>\n")
        );
    }
    assert_eq!(place.home.json(&format!("ls {} --json", place.name)).as_array().unwrap().len(), 2);
}

fn no_key_is_stolen(place: &Place) {
    place.home.start(&place.id("main"), "stty raw -echo; echo raw; exec cat");
    let mut panel = Panel::open(&place.home, &format!("box={}", place.name));
    panel.see("raw\n");
    panel.live.clear();
    let mut typed = Vec::<u8>::new();
    // Each must come back before the next is sent: ssh's escape, Docker's, and then every byte.
    for keys in [&b"\r~."[..], b"\x10", b"\x11", &(0..=255).collect::<Vec<u8>>()] {
        panel.send(keys);
        typed.extend(keys);
        panel.read_until("the keys", |panel| panel.live.len() >= typed.len());
    }
    assert_eq!(panel.live, typed);
}

fn a_half_typed_line_is_not_run_when_the_session_is_killed(place: &Place) {
    let (home, id, file) = (&place.home, place.id("main"), place.scratch("ran"));
    home.ok(&format!("new {id}"));
    home.see(&id, PROMPT);
    home.enter(&id, "echo shell=$$.");
    let shell = number_after(&home.see(&id, "shell=\\d+\\.\n.*> "), "shell=").unwrap();
    home.ok(&format!("send {id} 'touch {file}'"));
    home.see(&id, "/ran");
    home.ok(&format!("kill {id}"));
    until("the shell is gone", || !place.is_running(shell));
    assert_eq!(place.inside(&format!("test -e {file}")).status, 1);
}

fn a_job_that_ignores_the_hang_up_lives(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    home.start(&id, "sh -c 'trap \"\" HUP; echo shell=$PPID. job=$$.; exec sleep 1000 >/dev/null 2>&1 </dev/null' & wait");
    let text = home.see(&id, "job=\\d+\\.");
    let [shell, job] = ["shell=", "job="].map(|label| number_after(&text, label).unwrap());
    home.ok(&format!("kill {id}"));
    until("the shell is gone", || !place.is_running(shell));
    assert!(place.is_running(job));
    place.inside(&format!("kill {job}"));
}

fn a_shells_own_status_is_never_taken_for_the_transports(place: &Place) {
    for status in [0, 1, 126, 127, 137, 255] {
        let id = place.id(&format!("exit{status}"));
        place.home.ok(&format!("new {id}"));
        place.home.enter(&id, &format!("exit {status}"));
        assert_eq!(place.home.run(&format!("wait {id}")).status, status);
        let close = place.home.close_of(&id);
        assert_eq!(
            (&close["reason"], &close["code"]),
            (&"exited".into(), &status.into()),
            "{close}"
        );
    }
}

fn a_shell_that_cannot_start_says_why(place: &Place) {
    let (home, script) = (&place.home, place.scratch("script"));
    home.ok(&format!("new {}", place.id("bystander")));
    place.inside(&format!("echo '#!/no/such/interpreter' > {script}; chmod +x {script}"));
    let mut cases = vec![("--cwd /no/such/dir".to_owned(), "/no/such/dir")];
    // What a configured command does with its arguments is its own affair.
    if place.name != "pod" {
        cases.extend([
            ("-- no-such-program".into(), "no-such-program"),
            (format!("-- {script}"), "/no/such/interpreter"),
        ]);
    }
    for (options, cause) in cases {
        assert_has(&home.fails(1, &format!("new {} {options}", place.name)), cause);
        assert_eq!(home.close_of(&place.id("main"))["reason"], "start_failed");
        assert_has(&home.fails(255, &format!("attach {} {options}", place.name)), cause);
    }
    assert_eq!(home.session(&place.id("bystander"))["state"], "detached");
}

fn a_five_megabyte_paste_arrives_whole(place: &Place) {
    let (home, paste) = (&place.home, paste_of(5_000_000));
    std::fs::write(home.path("paste"), &paste).unwrap();
    let script = "stty raw -echo; echo raw; head -c 5000000 | tee $0; md5sum < $0; cat";
    let line = format!("attach {} -- sh -c '{script}' {}", place.name, place.scratch("pasted"));
    let mut terminal = Terminal::boxterm(home, &line);
    terminal.see("raw\n");
    terminal.press(&paste);
    let checksum = home.sh("md5sum < paste").out;
    assert!(
        terminal.see(&checksum).as_bytes() == [&paste[..], checksum.as_bytes()].concat(),
        "the echo differs"
    );
}

fn a_terminal_type_that_the_box_lacks_is_replaced(place: &Place) {
    place.home.serve("");
    for (session, term, expected) in [
        ("a", "", "xterm-256color"),
        ("b", "xterm-unheard-of", "xterm-256color"),
        ("c", "vt100", "vt100"),
    ] {
        let mut panel =
            Panel::open(&place.home, &format!("box={}&session={session}&term={term}", place.name));
        panel.see(PROMPT);
        panel.send("echo \"<$TERM>\"\r");
        panel.see(&format!("<{expected}>"));
    }
}

fn a_shell_lives_through_a_restart_and_can_still_be_hung_up(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    home.ok(&format!("new {id}"));
    home.ok("restart");
    home.see(&id, PROMPT);
    home.enter(&id, "echo shell=$$.");
    let shell = number_after(&home.see(&id, "shell=\\d+\\."), "shell=").unwrap();
    home.ok("stop");
    until("the shell is gone", || !place.is_running(shell));
    assert_eq!(home.close_of(&id)["reason"], "server_stopped");
}

fn a_command_of_several_lines_and_a_script_with_an_odd_first_line_run(place: &Place) {
    let (home, script) = (&place.home, place.scratch("script"));
    place.inside(&format!(
        "printf '#! \\t /bin/sh -e\\necho \"<$1|$TWO>\"' > {script}; chmod +x {script}"
    ));
    // With this PATH the box has no `tr` or `head`.
    let path = if place.name == "pod" { "" } else { "-e PATH=/none" };
    let shown = home.ok(&format!("attach {} {path} -e 'TWO=c\nd' -- {script} 'a\nb'", place.name));
    assert!(shown.starts_with("<a\r\nb|c\r\nd>\r\n"), "{shown:?}");
}

fn run_gives_the_exact_output_and_status(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    let ran = home.run_in(&id, "cd /; kept=yes # note\nseq 100000; printf 'a\\r\\n'; (exit 9)");
    assert!(ran.status == 9 && ran.out == seq(100_000) + "a\r\n", "{}", ran.err);
    let (script, output) = large_script();
    assert!(home.output_of(&id, &script) == output);
    let ran = finished(
        home.start_run(&format!("{id} --timeout 2s"), "echo before; sleep 1000; echo after"),
    );
    assert_eq!((ran.status, &*ran.out), (124, "before\n"));
    let ran = home.run_in(&id, "printf $PWD$kept; exit 3");
    assert_eq!((ran.status, &*ran.out), (3, "/yes"));
    assert_eq!(home.run_in(&id, "set -e; false; echo after").status, 1);
    let bytes = random_bytes(300_000);
    std::fs::write(home.path("bytes"), &bytes).unwrap();
    let ran = home.sh(&format!("boxterm run {id} --stdin -- 'cat; printf $kept' < bytes > copy"));
    assert!(std::fs::read(home.path("copy")).unwrap() == [&bytes, &b"yes"[..]].concat(), "{ran:?}");
    let ran = home.run_in(&id, "exec sh -c 'printf last; exit 4'");
    assert_eq!((ran.status, &*ran.out), (4, "last"));
}

fn run_waits_for_a_prompt(place: &Place) {
    let (home, id, caught) = (&place.home, place.id("main"), place.scratch("caught"));
    home.ok(&format!("new {id}"));
    home.see(&id, PROMPT);
    for (keys, why, last_keys) in [
        (format!("cd /; printf 'Name: '; cat > {caught}\r"), "a job", "\x04"),
        ("echo half".into(), "half typed", "\x15"),
    ] {
        home.ok(&format!("send {id} {}", shell_words::quote(&keys)));
        let mut run = home.start_run(&format!("{id} --timeout 60s"), format!("pwd; cat {caught}"));
        while !next_line(&mut run.stderr).contains(why) {}
        home.ok(&format!("send {id} {last_keys}"));
        assert_eq!(finished(run).out, "/\n", "{why}");
    }
    let program = place.id("cat");
    home.ok(&format!("new {program} -- cat"));
    assert_has(&home.fails(124, &format!("run {program} --timeout 3s -- true")), "a job");
    assert_eq!(home.session(&program)["bytes_in"], 0);
}

fn a_pipe_gets_the_commands_output_and_nothing_else(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    let ran = home.run(&format!("attach {id} -- sh -c 'seq 50000; printf Conn; exit 3'"));
    assert!(
        ran.status == 3 && ran.out == numbered_lines(50_000) + "Conn",
        "{:?}",
        &ran.out[ran.out.len() - 60..]
    );
    assert!(home.ok(&format!("capture {id}")).ends_with("50000\nConn\n"));
}

fn a_command_for_a_session_that_runs_another_is_said_not_to_have_run(place: &Place) {
    let (home, id) = (&place.home, place.id("main"));
    let attach = |command: &str| {
        let mut terminal = Terminal::boxterm(home, &format!("attach {id} -- {command}"));
        terminal.see("first");
        let typed = format!("typed{}", fastrand::u32(..));
        terminal.press(&typed);
        terminal.see(&typed);
        terminal.output()
    };
    let first = "sh -c 'echo first; exec cat'";
    home.ok(&format!("new {id} -- {first}"));
    assert!(!attach(first).contains("warning"));
    assert_has(&attach("echo second"), "was running already, so your command was not run]");
}

fn a_home_whose_name_is_not_utf8_works_like_any_other(place: &Place) {
    let name = &place.name;
    let ran = place.home.sh(&format!(
        r#"odd=$HOME/$(printf 'caf\351'); mkdir "$odd"; cp .config/boxterm/config.toml "$odd" 2>/dev/null
        export BOXTERM_SOCKET="$odd/s" BOXTERM_CONFIG="$odd/config.toml"
        trap 'boxterm stop' EXIT; set -e
        boxterm run {name} --timeout 60s -- kept=yes
        boxterm restart
        boxterm run {name} --timeout 60s -- 'echo $kept'
        boxterm stop
        boxterm ls --all"#
    ));
    assert_eq!((ran.status, ran.out.lines().next()), (0, Some("yes")), "{ran:?}");
    assert_has(&ran.out, "server_stopped");
}

fn a_program_has_its_probe_answered_and_its_status_shown(place: &Place) {
    let (home, id) = (&place.home, place.id("agent"));
    let probe =
        r#"stty raw -echo; printf '\033]7501;?\007'; head -c 9 | grep -qF '7501;?' || exit"#;
    let report = r"printf '\033]7501;state=blocked:kind=question:msg=U3VyZT8\007'; head -c 1";
    home.start(
        &id,
        &format!(r"{probe}; {report}; printf '\033]9;finished\033\\\033]7501;state=done\007'; cat"),
    );
    let status = home.status_when(&id, "blocked");
    assert_eq!((&status["message"], &status["attention"]), (&"Sure?".into(), &true.into()));
    home.ok(&format!("send {id} y"));
    assert_eq!(home.status_when(&id, "done")["attention"], true);
}
