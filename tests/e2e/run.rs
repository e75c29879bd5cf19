//! `run`: its options, its turns, and what it lasts through.

use std::io::Read;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_starts_the_session_with_the_shell_options_and_says_when_they_come_too_late() {
    let home = Home::new();
    let line = "run local/job --cwd /usr -e WHO=me --keep 1h -- 'pwd; echo $WHO; cd /'";
    let (first, second) = (home.run(line), home.run(&line.replace("1h", "2h")));
    assert_eq!((&*first.out, &*first.err, &*second.out), ("/usr\nme\n", "", "/\nme\n"));
    assert_has(&second.err, "local/job was running already, so --cwd was not applied");
    assert_eq!(home.session("local/job")["orphan_timeout_secs"], 7200);
    assert_has(&home.fails(255, "run local/bad --cwd /nowhere -- true"), "/nowhere");
    assert_has(&home.fails(255, "run nobox -- true"), "no box named");
}

#[test]
fn json_has_the_output_the_status_and_the_time() {
    let home = Home::new();
    let json = |status, line: &str| {
        let ran = home.run(&format!("run local --json {line}"));
        assert_eq!(ran.status, status, "{ran:?}");
        serde_json::from_str::<Value>(&ran.out).unwrap()
    };
    let ran = json(255, "-- 'echo 界; sleep 0.2; (exit 255)'");
    assert_eq!(
        json!([ran["output"], ran["status"], ran["timed_out"], ran["failed"]]),
        json!(["界\n", 255, false, false])
    );
    assert!(ran["duration_ms"].as_u64().unwrap() >= 150);
    let ran = json(124, "--timeout 1s -- 'echo so far; sleep 1000'");
    assert_eq!(
        json!([ran["output"], ran["status"], ran["timed_out"]]),
        json!(["so far\n", 124, true])
    );
    let ran = json(255, "-- 'echo so far; boxterm kill local; sleep 1000'");
    assert_eq!(json!([ran["output"], ran["failed"]]), json!(["so far\n", true]));
    assert_has(
        ran["message"].as_str().unwrap(),
        "the session ended while the command ran (killed)",
    );
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn no_query_in_the_data_is_answered_into_it_by_the_server_or_a_terminal() {
    let (home, bytes) = (Home::new(), random_bytes(3_000_000));
    std::fs::write(home.path("bytes"), &bytes).unwrap();
    let copy = || home.start_run("local --timeout 60s", "cat bytes").wait_with_output().unwrap();
    assert!(copy().stdout == bytes);
    let tmux = Tmux::open(&home, 80, 24);
    tmux.enter("boxterm attach");
    home.session_when("local/main", "clients", 1);
    assert!(copy().stdout == bytes);
    assert_eq!(home.output_of("local", "echo next"), "next\n");
}

#[test]
fn every_line_of_a_background_job_stays_in_the_buffer_and_the_recording() {
    let home = Home::new();
    let started = home.json("new local --json --record --buffer 4MiB -- bash --norc");
    home.output_of(
        "local",
        "for n in $(seq 4000); do echo \"<$n>\"; ((n % 10)) || sleep 0.01; done &",
    );
    (0..40).for_each(|_| assert_has(&home.output_of("local", "echo ran"), "ran\n"));
    home.see("local", "<4000>");
    let recording = format!("recordings {}", started["instance"].as_str().unwrap());
    until("it is recorded", || home.ok(&recording).contains("<4000>"));
    let events = home.ok(&recording);
    let events = events.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let recorded = String::from_iter(events.map(|event| event[2].as_str().unwrap().to_owned()));
    for text in [home.ok("capture local --since 0"), recorded] {
        let missing = (1..=4000).find(|number| !text.contains(&format!("<{number}>")));
        assert_eq!(missing, None);
    }
}

#[test]
fn input_that_is_not_used_is_said_to_be_and_is_left_unread() {
    let home = Home::new();
    for input in ["echo hello", "sleep 0.2; echo hello"] {
        let ran = home.sh(&format!("({input}) | (boxterm run local -- sleep 1; cat)"));
        assert!(ran.out == "hello\n" && ran.err.contains("standard input is not used"), "{ran:?}");
    }
    assert_eq!(home.sh(": | boxterm run local -- true").err, "");
    let ran = home.sh("yes | boxterm run local --stdin -- touch ran");
    assert!(ran.status == 255 && ran.err.contains("over 12 MiB") && !home.path("ran").exists());
    home.fails(2, "run local --stdin");
}

#[test]
fn a_script_that_an_editor_saved_runs_as_the_clean_one_does() {
    let home = Home::new();
    assert_eq!(home.output_of("local", "\u{feff}cd /tmp\r\npwd\r\n"), "/tmp\n");
    assert_eq!(home.output_of("local", "echo 'a\r\nb'\n"), "a\r\nb\n");
}

#[test]
#[ignore = "needs git, man and less: run scripts/test"]
fn no_pager_waits_for_a_key() {
    let home = Home::new();
    let commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m";
    home.sh(&format!("git init -q; git config core.pager less; {commit} \"$(seq 100)\""));
    home.ok("new local -e PAGER=less -e MANPAGER=less");
    assert_has(&home.output_of("local", "git log"), "100\n");
    assert_has(&home.output_of("local", &format!("man -l {CONTRIB}/../man/boxterm.1")), "attach");
}

#[test]
#[ignore = "needs sshd and Docker: run scripts/test"]
fn it_refuses_a_shell_that_has_moved_and_follows_one_that_has_changed_its_user() {
    let container = Place::docker();
    let docker = format!(
        "docker -H {} exec -it {} sh",
        container.home.env["DOCKER_HOST"],
        container.container()
    );
    let ssh = format!("ssh -F {}/ssh_config testbox", ssh_dir());
    // With no run before, nothing is known of the machine but how it was reached.
    for (place, has_run) in [
        (Place::local(), false),
        (Place::ssh(), false),
        (Place::ssh(), true),
        (Place::durable_ssh(), false),
    ] {
        let (home, id, ran) = (&place.home, place.id("main"), place.scratch("ran"));
        home.ok(&format!("new {id}"));
        home.see(&id, PROMPT);
        if has_run {
            home.output_of(&id, "true");
        }
        let enter = |line: &str| {
            let since =
                home.json(&format!("send {id} --json --enter -- '{line}'"))["offset"].clone();
            home.ok(&format!(
                "wait {id} --since {since} --for '\\n.*[>#] (\\x1b.*)?$' --timeout 60s"
            ));
        };
        for away in [&ssh, &docker] {
            enter(away);
            let refused = home.run_in(&id, &format!("touch {ran}"));
            let why = if place.name == "local" {
                "is at the prompt"
            } else {
                "another host or container"
            };
            assert!(refused.status == 255 && refused.err.contains(why), "{away}: {refused:?}");
            assert!(!home.path("ran").exists());
            enter("exit");
        }
        for here in ["sudo -i", "exec bash --norc"] {
            enter(here);
            assert_eq!(home.output_of(&id, "echo here"), "here\n", "{here}");
        }
    }
}
#[test]
fn a_bad_script_is_refused_before_anything_starts() {
    let home = Home::new();
    for (script, why) in
        [(b"echo a\0b".to_vec(), "NUL at byte 6"), (vec![b'#'; 5 << 20], "over 4 MiB")]
    {
        let ran = finished(home.start_run("local", script));
        assert_eq!(ran.status, 255);
        assert_has(&ran.err, why);
    }
    assert!(!home.path("s").exists());
    assert_has(
        &home.run_in("local", "boxterm run local -- true").out,
        "this terminal is inside local/main",
    );
}

#[test]
fn output_cannot_fake_the_end() {
    let home = Home::new();
    home.ok("new local");
    let mut panel = Panel::open(&home, "box=local");
    home.output_of("local", "echo earlier");
    panel.see("earlier\r\n\x1b]7771;e");
    panel.see(PROMPT);
    std::fs::write(home.path("seen"), &panel.live).unwrap();
    let ran = home.run_in(
        "local",
        r"cat seen; printf '\033]133;D;0\007\033[?2004h\nready> '; sleep 0.5; echo real; (exit 9)",
    );
    assert!(ran.status == 9 && ran.out.ends_with("ready> real\n"), "{ran:?}");
}

#[test]
fn callers_take_turns_and_each_gets_its_own() {
    let home = Home::new();
    let script = |number| format!("echo {number}; seq 20000; echo {number}; (exit {number})");
    let runs =
        Vec::from_iter((1..=8).map(|number| home.start_run("local --timeout 60s", script(number))));
    let readers = Vec::from_iter(runs.into_iter().map(|run| std::thread::spawn(|| finished(run))));
    for (number, reader) in (1..).zip(readers) {
        let ran = reader.join().unwrap();
        assert!(
            ran.status == number && ran.out == format!("{number}\n{}{number}\n", seq(20_000)),
            "{}",
            ran.err
        );
    }
}

#[test]
fn a_command_whose_caller_has_gone_before_its_turn_is_never_run() {
    let home = Home::new();
    home.ok("new local");
    home.enter("local", "cat");
    for how in [Signal::INT, Signal::TERM, Signal::KILL] {
        let mut run = home.start_run("local", "touch ran");
        assert_has(&next_line(&mut run.stderr), "waiting for local/main: a job is running: cat");
        signal(run.id().into(), how);
        assert_ne!(finished(run).status, 0);
        until("the run is forgotten", || !home.session("local/main")["orphan_secs_left"].is_null());
    }
    home.ok("send local \x04");
    assert_eq!(home.run_in("local", "test -e ran").status, 1);
}

#[test]
fn a_command_that_ignores_ctrl_c_is_stopped_too_or_else_said_to_be_running() {
    let home = Home::new();
    home.output_of("local", "ulimit -c 0; kept=yes");
    let ran = home.run("run local --timeout 1s -- sh -c 'trap \"\" INT; exec sleep 1000'");
    assert_eq!((ran.status, home.output_of("local", "echo $kept")), (124, "yes\n".into()));
    let stubborn = "sh -c 'trap \"\" INT QUIT; until [ -e go ]; do sleep 0.05; done'";
    assert_has(
        &home.fails(124, &format!("run local --timeout 1s -- {stubborn}")),
        "may still be running",
    );
    let mut next = home.start_run("local --timeout 60s", "echo $kept");
    assert_has(&next_line(&mut next.stderr), "a job is running: sh");
    home.write("go", "");
    assert_eq!(finished(next).out, "yes\n");
}

#[test]
fn a_reader_that_pauses_slows_the_command_and_one_that_leaves_stops_it() {
    let home = Home::new();
    let run = home.start_run("local", "seq 1000000; touch done");
    until("it has begun", || {
        home.run("capture local --since 0").out.contains("\n1000\n")
            || home.run("capture local --since 0").err.contains("left")
    });
    until("the shell is held", || home.session("local/main")["idle_secs"].as_u64() > Some(1));
    assert!(!home.path("done").exists());
    assert!(finished(run).out == seq(1_000_000));
    assert_eq!(home.sh("boxterm run local -- yes | head -n 1").out, "y\n");
    assert_eq!(home.output_of("local", "echo free"), "free\n");
}

#[test]
fn a_command_can_be_answered_and_keys_for_the_prompt_are_not_lost() {
    let home = Home::new();
    let mut run = home.start_run("local", "echo name?; read name; echo hello $name");
    assert_eq!(next_line(&mut run.stdout), "name?\n");
    home.ok("send local 'me\rtouch ty'");
    assert_has(&finished(run).out, "hello me\n");
    let mut next = home.start_run("local --timeout 60s", "ls typed");
    assert_has(&next_line(&mut next.stderr), "half typed");
    home.enter("local", "ped");
    assert_eq!(finished(next).out, "typed\n");
}

#[test]
fn a_session_that_runs_no_shell_is_never_typed_into() {
    let home = Home::new();
    home.start("local", "printf '$ '; cat > caught");
    assert_has(&home.fails(124, "run local --timeout 500ms -- true"), "a job is running: sh");
    assert_has(&home.fails(255, "run local -- true"), "cat > caught` is at the prompt");
    assert_eq!(home.session("local/main")["bytes_in"], 0);
}

#[test]
fn a_run_and_those_behind_it_last_through_restarts_and_crashes() {
    let home = Home::new();
    home.serve("");
    let mut first = home.start_run("local", "echo once >> log1; seq 1500000; (exit 5)");
    let mut output = next_line(&mut first.stdout).into_bytes();
    let mut second = home.start_run("local", "echo once >> log1; echo second");
    assert_has(&next_line(&mut second.stderr), "another run has its turn");
    for round in 0..6 {
        first.stdout.as_mut().unwrap().take(1_000_000).read_to_end(&mut output).unwrap();
        if round % 2 == 0 {
            home.ok("restart");
        } else {
            // The shell is held meanwhile, so the kill cannot land inside a read.
            until("the shell is held", || {
                home.session("local/main")["idle_secs"].as_u64() > Some(0)
            });
            home.kill_server();
            home.serve("");
        }
    }
    let ran = finished(first);
    assert!(
        ran.status == 5 && [&output, ran.out.as_bytes()].concat() == seq(1_500_000).as_bytes(),
        "{}",
        ran.err
    );
    assert_eq!((&*finished(second).out, &*home.read("log1")), ("second\n", "once\nonce\n"));
}

#[test]
fn each_command_runs_once_and_comes_whole_though_its_link_keeps_being_cut() {
    let home = Home::new();
    home.serve("");
    let (proxy, mut random) = (Proxy::start(&home), fastrand::Rng::with_seed(15));
    proxy.bytes_per_sec.store(4_000_000, SeqCst);
    for number in 1..=12 {
        let last = if number % 4 == 0 { 200_000 } else { 10 };
        let run =
            home.start_run("local --socket link", format!("echo {number} >> ran; seq {last}"));
        let reader = std::thread::spawn(|| finished(run));
        for _ in 0..6 {
            std::thread::sleep(std::time::Duration::from_millis(
                random.u64(..if last > 10 { 250 } else { 12 }),
            ));
            proxy.cut();
        }
        let ran = reader.join().unwrap();
        assert!(ran.status == 0 && ran.out == seq(last), "{number}: {}", ran.err);
    }
    assert_eq!(home.read("ran"), seq(12));
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_run_lasts_through_a_cut_of_a_durable_shells_link() {
    let far = Far::new();
    let (home, dir) = (far.home(), far.home().text_path(""));
    let script = format!(
        "cd {dir}; echo before; until [ -e go ]; do sleep 0.02; done; seq 100000; touch printed; (exit 4)"
    );
    let mut first = home.start_run(FAR, script);
    assert_eq!(next_line(&mut first.stdout), "before\n");
    far.go_down(FAR);
    let mut second = home.start_run(FAR, "echo second");
    assert_has(&next_line(&mut second.stderr), "the link to its box is down");
    home.write("go", "");
    far.until_file("printed");
    far.come_back(FAR);
    let ran = finished(first);
    assert!(ran.status == 4 && ran.out == seq(100_000), "{}", ran.err);
    assert_eq!(finished(second).out, "second\n");

    let mut flood = home.start_run(
        FAR,
        "echo before; while [ -e go ]; do sleep 0.02; done; seq 3000000; touch flooded",
    );
    assert_eq!(next_line(&mut flood.stdout), "before\n");
    far.go_down(FAR);
    home.sh("rm go");
    far.until_file("flooded");
    far.come_back(FAR);
    let ran = finished(flood);
    assert_eq!(ran.status, 255);
    assert_has(&ran.err, "bytes of output were lost while a link was down; the status was 0");
}

#[test]
fn the_route_needs_nothing_but_a_script() {
    let home = Home::new();
    home.serve("");
    let (status, body) =
        home.http("POST /sessions/local/job/run?cwd=/usr", "pwd; printf '\\377' | cat; false");
    let lines =
        Vec::from_iter(body.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(
        (status, &lines[0]["created"], &lines.last().unwrap()["status"]),
        (200, &json!(true), &json!(1))
    );
    assert!(lines.iter().any(|line| line["base64"].is_string()), "{body}");
    assert_has(
        &home.http("POST /sessions/local/job/run", "pwd").1,
        r#"{"type":"output","text":"/usr\n","offset":"#,
    );
    let id = lines[0]["id"].as_str().unwrap();
    assert_eq!(home.http(&format!("GET /sessions/local/job/run?id={id}"), "").0, 404);
    assert_eq!(home.http("POST /sessions/local/job/run?timeout=soon", "").0, 400);
}
