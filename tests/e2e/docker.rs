//! What is particular to Docker boxes.

use crate::support::*;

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
fn a_configured_box_has_its_user_and_its_engine() {
    let mut place = Place::docker();
    let engine = place.home.env["DOCKER_HOST"].clone();
    assert_has(&place.home.ok("boxes"), &place.name);
    place.home.configure(&format!("[boxes.db]\ndocker = \"{}\"\nuser = \"1234\"\nargs = [\"-H\", \"{engine}\", \"-w\", \"/tmp\", \"-e\", \"TERM=own\"]", place.container()));
    place
        .home
        .env
        .insert("DOCKER_HOST".into(), format!("unix://{}", place.home.text_path("no-engine")));
    place.home.start("db", "echo $TERM $(id -u) $PWD $$.; exec sleep 1000");
    let shell = number_after(&place.home.see("db", "own 1234 /tmp \\d+\\."), "/tmp ").unwrap();
    place.home.ok("release db");
    place.home.env.insert("DOCKER_HOST".into(), engine);
    assert!(!place.is_running(shell));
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

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_session_stays_with_the_context_that_it_started_in() {
    let mut place = Place::docker();
    let engine = place.home.env.remove("DOCKER_HOST").unwrap();
    place.tool(&format!("context create ours --docker host={engine}"));
    place.tool(&format!(
        "context create other --docker host=unix://{}",
        place.home.text_path("no-engine")
    ));
    place.tool("context use ours");
    let pids = open_busy_shell(&place);
    place.tool("context use other");
    place.home.ok(&format!("kill {}", place.name));
    place.home.env.insert("DOCKER_HOST".into(), engine);
    assert!(!pids.iter().any(|&pid| place.is_running(pid)));
}

#[test]
#[ignore = "needs sshd and Docker: run scripts/test"]
fn an_engine_over_ssh_is_reached_with_the_callers_agent_to_hang_up_too() {
    let place = Place::docker();
    let (home, engine) = (&place.home, &place.home.env["DOCKER_HOST"]);
    let remote = format!("RemoteCommand=docker -H {engine} system dial-stdio");
    Place::set_up_ssh(home, "");
    home.write_program(
        "bin/ssh",
        &format!("#!/bin/sh\nexec /usr/bin/ssh -F $HOME/.ssh/config -o '{remote}' keyless"),
    );
    home.configure(&format!(
        "[boxes.far]\ndocker = \"{}\"\nargs = [\"-H\", \"ssh://keyless\"]",
        place.container()
    ));
    home.serve("");
    let script = format!(
        "ssh-add -q {}/key && boxterm new far -- sleep 4711 && boxterm kill far",
        ssh_dir()
    );
    let ran = home.sh(&format!("ssh-agent sh -c '{script}'"));
    assert_eq!(ran.status, 0, "{ran:?}");
    assert!(!place.processes().contains("4711"));
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_shell_that_cannot_be_hung_up_is_said_to_be_left() {
    let place = Place::docker();
    open_busy_shell(&place);
    place.tool(&format!("pause {}", place.container()));
    assert_has(&place.home.fails(1, &format!("kill {}", place.name)), "may still be running: ");
    place.home.ok("stop");
    let close = place.home.close_of(&place.id("main"));
    assert!(close["reason"] == "killed" && close["left_running"] == true, "{close}");
    assert_has(close["message"].as_str().unwrap(), "paused");
}

#[test]
fn an_engine_whose_host_cannot_be_resolved_is_a_lost_connection() {
    let home = Home::new();
    // A stand-in, with the words of Docker 29.
    let docker = "#!/bin/sh\nfor script; do :; done\n[ $2 = -it ] && exec sh -c \"$script\"
        echo 'failed to connect to the docker API at tcp://far:2375: lookup far: no such host' >&2; exit 1";
    home.write_program("bin/docker", docker);
    home.start("docker:box", "exit 1");
    let close = home.close_of("docker:box/main");
    assert_eq!(close["reason"], "connection_lost");
    assert_has(close["message"].as_str().unwrap(), "no such host");
}
