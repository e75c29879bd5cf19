//! What is particular to Docker boxes.

use rustix::process::Signal;

use crate::support::*;

/// Opens a shell with a job in the foreground, and returns their pids in the container.
fn open_busy_shell(place: &Place) -> [u64; 2] {
    place.home.ok(&format!("new {}", place.name));
    place.home.enter(&place.name, "sh -c 'echo shell=$PPID. job=$$.; exec sleep 1000'");
    let text = place.home.see(&place.name, "job=\\d+\\.");
    ["shell=", "job="].map(|label| number_after(&text, label).unwrap())
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_container_that_stops_restarts_or_goes_is_box_stopped() {
    for action in ["stop -t 0", "restart -t 0", "rm -f"] {
        let place = Place::docker();
        open_busy_shell(&place);
        place.home.sh(&format!("docker {action} {}", place.container()));
        assert_eq!(place.home.close_of(&place.id("main"))["reason"], "box_stopped", "{action}");
    }
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_container_that_is_back_before_its_state_is_asked_for_is_box_stopped() {
    let place = Place::docker();
    open_busy_shell(&place);
    let starts_it_first = format!(
        "#!/bin/sh\nPATH=${{PATH#*:}}
        [ $2 = inspect ] && until [ -e $HOME/stopped ]; do sleep 0.02; done
        [ $2 = inspect ] && docker start {} >/dev/null
        exec docker \"$@\"",
        place.container()
    );
    place.home.write_program("bin/docker", &starts_it_first);
    place.home.sh(&format!("docker stop -t 0 {}; touch stopped", place.container()));
    assert_has(&place.home.close_of(&place.id("main")).to_string(), "was restarted");
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_stopped_or_missing_container_is_a_failed_start() {
    let place = Place::docker();
    place.home.sh(&format!("docker stop -t 0 {}", place.container()));
    assert_has(&place.home.fails(1, &format!("new {}", place.name)), "is not running");
    assert_has(&place.home.fails(255, "attach docker:nowhere"), "No such container");
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_shell_is_not_leaked_when_docker_exec_is_killed() {
    let place = Place::docker();
    let pids = open_busy_shell(&place);
    signal(place.home.session(&place.id("main"))["pid"].as_u64().unwrap(), Signal::KILL);
    assert_eq!(place.home.close_of(&place.id("main"))["reason"], "connection_lost");
    until("nothing is left", || !pids.iter().any(|&pid| place.is_running(pid)));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_session_killed_as_it_starts_leaves_nothing() {
    let place = Place::docker();
    place.home.serve("");
    let _panel = Panel::open(&place.home, &format!("box={}&cmd=sleep&cmd=777", place.name));
    assert_eq!(place.home.http(&format!("DELETE /sessions/{}", place.id("main")), "").0, 200);
    assert!(!place.processes().contains("sleep 777"));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_configured_box_has_its_user_and_its_engine() {
    let mut place = Place::docker();
    let engine = place.home.env["DOCKER_HOST"].clone();
    assert_has(&place.home.ok("boxes"), &place.name);
    place.home.configure(&format!("[boxes.db]\ndocker = \"{}\"\nuser = \"1234\"\nargs = [\"-H\", \"{engine}\", \"-w\", \"/tmp\"]", place.container()));
    place
        .home
        .env
        .insert("DOCKER_HOST".into(), format!("unix://{}", place.home.text_path("no-engine")));
    place.home.start("db", "echo $(id -u) $PWD $$.; exec sleep 1000");
    let shell = number_after(&place.home.see("db", "1234 /tmp \\d+\\."), "/tmp ").unwrap();
    place.home.ok("release db");
    place.home.env.insert("DOCKER_HOST".into(), engine);
    assert!(!place.is_running(shell));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn after_a_crash_of_server_and_keeper_the_next_server_hangs_up_what_was_left() {
    let place = Place::docker();
    place.home.serve("");
    let pids = open_busy_shell(&place);
    place.home.kill_server_and_keeper();
    place.home.server_exit();
    assert!(place.is_running(pids[0]));
    place.home.serve("");
    assert_eq!(place.home.close_of(&place.id("main"))["reason"], "server_crashed");
    until("nothing is left", || !pids.iter().any(|&pid| place.is_running(pid)));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn after_a_crash_a_process_that_reuses_the_pid_is_spared() {
    let place = Place::docker();
    place.home.serve("");
    let [shell, _] = open_busy_shell(&place);
    place.home.kill_server_and_keeper();
    place.home.server_exit();
    // Pids start again in a restarted container, so one of these gets the shell's.
    place.home.sh(&format!("docker restart -t 0 {}", place.container()));
    place.home.sh(&format!("docker exec -d {} sh -c 'for n in 1 2 3 4 5 6 7 8 9 0; do sleep 999 & sleep 999 & done; wait'", place.container()));
    let history = place.home.read("s.history");
    let bystander = until_some("a bystander runs", || {
        place
            .inside("pidof sleep")
            .out
            .split_whitespace()
            .filter_map(|pid| pid.parse::<u64>().ok())
            .find(|&pid| pid > 1)
    });
    // Which pids the runtime's own threads used up varies, so the record is pointed at one.
    place.home.write(
        "s.history",
        &history.replace(
            &format!("\"arrival\":{{\"pid\":{shell},"),
            &format!("\"arrival\":{{\"pid\":{bystander},"),
        ),
    );
    assert_has(&place.home.read("s.history"), &format!("\"pid\":{bystander},\"started\""));
    place.home.serve("");
    until("the clean-up is done", || place.home.read("s.history").contains("server_crashed"));
    assert!(place.is_running(bystander));
}
