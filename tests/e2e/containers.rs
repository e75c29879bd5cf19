//! What must hold alike for Docker, Podman and Kubernetes.

use rustix::process::Signal;

use crate::support::*;

macro_rules! with_every_tool {
    ($($check:ident),* $(,)?) => {
        $(mod $check {
            #[test]
            #[ignore = "needs Docker: run scripts/test"]
            fn docker() {
                super::$check("docker");
            }

            #[test]
            #[ignore = "needs Podman: run scripts/test"]
            fn podman() {
                super::$check("podman");
            }

            #[test]
            #[ignore = "needs a cluster: run scripts/test"]
            fn kube() {
                super::$check("kube");
            }
        })*
    };
}

with_every_tool!(
    a_box_that_stops_restarts_or_goes_is_box_stopped,
    a_stopped_or_missing_box_is_a_failed_start,
    a_shell_is_not_leaked_when_the_tool_is_killed,
    a_session_killed_as_it_starts_leaves_nothing,
    after_a_crash_of_server_and_keeper_the_next_server_hangs_up_what_was_left,
    the_tool_adds_nothing_to_the_output,
    it_is_listed_and_completed,
    the_box_gets_a_utf8_locale_and_the_terminals_colours,
    a_command_runs_in_an_image_with_no_sh,
);

fn a_box_that_stops_restarts_or_goes_is_box_stopped(kind: &'static str) {
    let actions: &[&str] = match kind {
        "kube" => &["delete pod", "delete --force --grace-period 0 pod"],
        "podman" => &["stop -t 0", "restart -t 0", "rm -f -t 0"],
        _ => &["stop -t 0", "restart -t 0", "rm -f"],
    };
    for action in actions {
        let place = Place::with_image(kind, "box");
        open_busy_shell(&place);
        place.tool(&format!("{action} {}", place.container()));
        let close = place.home.close_of(&place.id("main"));
        assert!(
            close["reason"] == "box_stopped" && close["left_running"].is_null(),
            "{action}: {close}"
        );
    }
}

fn a_stopped_or_missing_box_is_a_failed_start(kind: &'static str) {
    let place = Place::with_image(kind, "box");
    let (stopped, missing) = match kind {
        "kube" => ("has no running container other", "pods \"nowhere\" not found"),
        "podman" => ("on running containers", "no such container"),
        _ => ("is not running", "No such container"),
    };
    let name = if kind == "kube" {
        format!("kube:other@{}", place.container())
    } else {
        place.name.clone()
    };
    if kind != "kube" {
        place.tool(&format!("stop -t 0 {}", place.container()));
    }
    assert_has(&place.home.fails(1, &format!("new {name}")), stopped);
    assert_has(&place.home.fails(255, &format!("attach {kind}:nowhere -- true")), missing);
    assert_eq!(place.home.close_of(&format!("{kind}:nowhere/main"))["reason"], "start_failed");
}

fn a_shell_is_not_leaked_when_the_tool_is_killed(kind: &'static str) {
    let place = Place::with_image(kind, "box");
    let pids = open_busy_shell(&place);
    signal(place.home.session(&place.id("main"))["pid"].as_u64().unwrap(), Signal::KILL);
    assert_eq!(place.home.close_of(&place.id("main"))["reason"], "connection_lost");
    until("nothing is left", || !pids.iter().any(|&pid| place.is_running(pid)));
}

fn a_session_killed_as_it_starts_leaves_nothing(kind: &'static str) {
    let place = Place::with_image(kind, "box");
    place.home.serve("");
    let _panel = Panel::open(&place.home, &format!("box={}&cmd=sleep&cmd=777", place.name));
    assert_eq!(place.home.http(&format!("DELETE /sessions/{}", place.id("main")), "").0, 200);
    assert!(!place.processes().contains("sleep 777"));
}

fn after_a_crash_of_server_and_keeper_the_next_server_hangs_up_what_was_left(kind: &'static str) {
    let mut place = Place::with_image(kind, "box");
    place.home.env.insert("CLOUD_KEY".into(), "hush".into());
    let pids = open_busy_shell(&place);
    until("the history has its pid", || place.home.read("s.history").contains("box_started"));
    assert!(!place.home.read("s.history").contains("hush"));
    place.home.kill_server_and_keeper();
    place.home.serve("");
    assert_eq!(place.home.close_of(&place.id("main"))["reason"], "server_crashed");
    until("nothing is left", || !pids.iter().any(|&pid| place.is_running(pid)));
}

fn the_tool_adds_nothing_to_the_output(kind: &'static str) {
    let place = Place::with_image(kind, "box");
    place.home.serve("");
    let start = |number| {
        place.home.spawn(&format!(
            "attach {} -- sh -c 'echo out; exit 3'",
            place.id(&format!("p{number}"))
        ))
    };
    // Docker complains only of a command that ends before its size arrives, which takes a crowd.
    for attach in (0..if kind == "docker" { 20 } else { 3 }).map(start).collect::<Vec<_>>() {
        let ran = ran(attach.wait_with_output().unwrap());
        assert_eq!((ran.status, &*ran.out, &*ran.err), (3, "out\r\n", ""));
    }
}

fn it_is_listed_and_completed(kind: &'static str) {
    let place = Place::with_image(kind, "box");
    // A tool that is slow on a busy machine is left out.
    let listed = until_some("it is listed", || {
        place
            .home
            .json("boxes --json")
            .as_array()
            .unwrap()
            .iter()
            .find(|one| one["name"] == place.name)
            .cloned()
    });
    assert!(
        listed["transport"] == kind && listed["detail"].as_str().unwrap().contains("box"),
        "{listed}"
    );
    place.home.ok("new local");
    until("it is completed", || place.home.ok("completions --names boxes").contains(&place.name));
}

fn the_box_gets_a_utf8_locale_and_the_terminals_colours(kind: &'static str) {
    let mut place = Place::with_image(kind, "box");
    place.home.serve("");
    for (session, locale, options, expected) in [
        ("a", "de_DE.UTF-8", "", "C.UTF-8 truecolor"),
        ("b", "de_DE.ISO-8859-1", "", " truecolor"),
        ("c", "C.utf8", "-e LANG=own", "own truecolor"),
    ] {
        place
            .home
            .env
            .extend([("LANG".into(), locale.into()), ("COLORTERM".into(), "truecolor".into())]);
        let line =
            format!("attach {} {options} -- sh -c 'echo \"$LANG $COLORTERM\"'", place.id(session));
        assert_eq!(place.home.ok(&line), format!("{expected}\r\n"));
    }
}

fn a_command_runs_in_an_image_with_no_sh(kind: &'static str) {
    let place = Place::with_image(kind, "bare");
    let (home, name) = (&place.home, &place.name);
    assert_has(&home.fails(1, &format!("new {name}")), "has no sh; give a command");
    let mut terminal = Terminal::boxterm(home, &format!("attach {name} -- /bin/busybox sh"));
    terminal.see("has no sh, so this command cannot be hung up");
    terminal.see(PROMPT);
    terminal.press("echo runs$((6*7)); exit 3\r");
    terminal.see("runs42");
    assert_eq!(terminal.finish(), 3);

    let set_up =
        home.run(&format!("attach {name} --cwd /tmp -e A=b -- /bin/busybox sh -c 'echo $PWD $A'"));
    match kind {
        "kube" => assert_has(&set_up.err, "no directory or variable can be set"),
        _ => assert_has(&set_up.out, "/tmp b\r\n"),
    }
    assert_has(&home.fails(255, &format!("attach {name} -- /no/such")), "(start_failed)");
    assert_has(&home.run(&format!("new {name} -- sleep 1000")).err, "cannot be hung up");
    assert_has(&home.fails(1, &format!("kill {name}")), "may still be running: the box has no sh");
}

#[test]
#[ignore = "needs Podman: run scripts/test"]
fn a_session_stays_with_the_remote_podman_that_it_started_in() {
    let mut place = Place::podman();
    let [engine, nowhere] =
        ["engine", "nowhere"].map(|name| format!("unix://{}", place.home.text_path(name)));
    let mut service = place
        .home
        .program("podman")
        .args(["system", "service", "--time=30", &engine])
        .spawn()
        .unwrap();
    until("it listens", || place.home.path("engine").exists());
    place.home.sh("cp $CONTAINERS_CONF own.conf");
    place.home.env.insert("CONTAINERS_CONF".into(), place.home.text_path("own.conf"));
    place.tool(&format!("system connection add --default ours {engine}"));
    place.home.configure(&format!(
        "[boxes.far]\npodman = \"{}\"\nargs = [\"--remote\"]",
        place.container()
    ));
    place.home.start("far/keys", "stty raw -echo; echo raw; head -c 1 | od -An -to1");
    place.home.see("far/keys", "raw");
    place.home.ok("send far/keys --key C-p");
    place.home.see("far/keys", "020");
    place.home.ok("new far -- sleep 4711");
    place.tool(&format!("system connection add --default other {nowhere}"));
    let killed = place.home.run("kill far");
    service.kill().unwrap();
    service.wait().unwrap();
    assert!(killed.status == 0 && !place.processes().contains("4711"), "{killed:?}");
}
