//! Durable shells: nothing is leaked, and nothing on this side of the link can cost the shell.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

fn until_gone(pids: [u64; 2], dir: &std::path::Path) {
    until("the shell and its holder are gone", || {
        !pids.into_iter().any(is_running) && !dir.exists()
    });
}

fn bridge_of(far: &Far) -> u64 {
    far.home().session(FAR)["pid"].as_u64().unwrap()
}

/// Nothing on this machine gets to do anything more.
fn lose_power(far: &Far) {
    let bridge = bridge_of(far);
    signal(bridge, Signal::STOP);
    far.route.freeze();
    far.home().kill_server_and_keeper();
    if is_running(bridge) {
        kill(bridge);
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_session_killed_while_its_link_is_down_is_hung_up_when_it_is_back_by_whichever_server() {
    for meanwhile in ["ls", "restart", "stop"] {
        let far = Far::new();
        let (home, pids, dir) = (far.home(), far.open(), far.holder_dir());
        far.go_down(FAR);
        let killed = home.run(&format!("kill {FAR}"));
        assert_eq!((killed.status, &home.close_of(FAR)["left_running"]), (0, &true.into()));
        assert_has(&killed.err, "will be hung up when its box can be reached");
        home.ok(meanwhile);
        home.ok("new local");
        let tries = far.route.tries();
        until("it keeps trying", || far.route.tries() > tries);
        assert!(pids.into_iter().all(is_running));
        far.route.refuse(false);
        until_gone(pids, &dir);
        until("the close says so", || home.close_of(FAR)["left_running"].is_null());
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_hang_up_that_needs_a_password_tries_none() {
    let far = Far::with("PasswordAuthentication yes\nIdentityFile ${HOME}/key", "");
    let (home, id) = (far.home(), "ssh:keyless/main");
    home.sh(&format!("cp {}/key key", ssh_dir()));
    home.ok(&format!("new {id}"));
    let [_, holder] = far.pids(id);
    far.go_down(id);
    home.sh("rm key");
    home.ok(&format!("kill {id}"));
    far.route.refuse(false);
    until("it gives up", || home.read("s.log").contains("cannot log in to hang up"));
    signal(holder, Signal::TERM);
    assert_eq!(far.route.logins(), 2);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_holder_that_hears_nothing_for_its_timeout_hangs_up_and_an_idle_link_is_not_that() {
    let far = Far::with("", "durable_timeout = \"3s\"");
    let (home, pids, dir) = (far.home(), far.open(), far.holder_dir());
    home.fails(124, &format!("wait {FAR} --timeout 5s"));
    far.route.refuse(true);
    far.route.freeze();
    until_gone(pids, &dir);
    let close = home.close_of(FAR);
    assert_eq!(close["reason"], "connection_lost");
    assert_has(close["message"].as_str().unwrap(), "durable_timeout");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_host_that_was_rebooted_or_shut_down_is_box_stopped() {
    for end in [Signal::KILL, Signal::TERM] {
        let far = Far::new();
        let (pids, dir) = (far.open(), far.holder_dir());
        far.go_down(FAR);
        signal(pids[1], end);
        far.route.refuse(false);
        assert_eq!(far.home().close_of(FAR)["reason"], "box_stopped");
        until_gone(pids, &dir);
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn the_host_has_only_a_socket_that_no_other_user_can_reach_or_stand_in_for() {
    let far = Far::new();
    let (home, [_, holder], dir) = (far.home(), far.open(), far.holder_dir());
    let names: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(
        (names, dir.metadata().unwrap().permissions().mode() & 0o777),
        (vec!["socket".into()], 0o700)
    );
    let as_nobody = |code: &str| {
        let mut command = home.program("/usr/bin/python3");
        std::os::unix::process::CommandExt::uid(&mut command, 65534).current_dir("/");
        command.args([
            "-c",
            &format!("import os, socket; s = socket.socket(1); d = '{}'; {code}", dir.display()),
        ]);
        command
    };
    assert_has(
        &ran(as_nobody("s.connect(d + '/socket')").output().unwrap()).err,
        "Permission denied",
    );

    far.go_down(FAR);
    signal(holder, Signal::TERM);
    until("the holder has gone", || !is_running(holder));
    let mut other =
        as_nobody("os.mkdir(d); s.bind(d + '/socket'); s.listen(1); s.accept()").spawn().unwrap();
    until("the other user listens", || dir.join("socket").exists());
    far.route.refuse(false);
    let (close, was_called) = (home.close_of(FAR), other.try_wait().unwrap().is_some());
    other.kill().unwrap();
    other.wait().unwrap();
    std::fs::remove_dir_all(dir).unwrap();
    assert_eq!((&close["reason"], was_called), (&"box_stopped".into(), false));
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn sockets_that_are_cleaned_away_on_either_side_cost_nothing() {
    let far = Far::new();
    let (pids, dir) = (far.open(), far.holder_dir());
    std::fs::remove_dir_all(&dir).unwrap();
    std::fs::remove_dir_all(far.home().path("s.bridges")).unwrap();
    far.home().ok("restart");
    far.go_down(FAR);
    far.come_back(FAR);
    assert_eq!(far.pids(FAR), pids);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn after_a_loss_of_power_the_next_server_picks_the_shell_up_with_its_output() {
    let far = Far::new();
    let (home, pids) = (far.home(), far.open());
    home.ok(&format!("keep {FAR} 7h"));
    home.enter(FAR, "printf '\\033[6n'; read -d R; echo asked$((6*7))");
    home.see(FAR, "asked42");
    let mut panel = Panel::open(home, "box=ssh:testbox");
    let (before, resume) = (home.session(FAR), panel.resume_query());
    until("the history has the timeout", || home.read("s.history").contains("25200"));
    lose_power(&far);

    let listed = home.run("ls");
    assert_has(&listed.out, FAR);
    assert_has(&listed.err, "the next picks up");
    home.ok("new local");
    let after = home.session_when(FAR, "link", "up");
    for field in ["instance", "created_at", "command", "orphan_timeout_secs"] {
        assert_eq!(after[field], before[field]);
    }
    // The old query is not answered again, into this line.
    assert_eq!(far.pids(FAR), pids);
    assert!(!home.see(FAR, "asked42").contains("not found"));
    panel = Panel::open(home, &format!("box=ssh:testbox&{resume}"));
    assert_eq!(panel.hello["resumed"], false);
    assert_eq!(home.json("ls --all --json").as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_shutdown_leaves_the_shell_for_the_next_server_whichever_process_it_reaches_first() {
    let far = Far::new();
    let home = far.home();
    home.ok(&format!("new {FAR} --label team=a --keep 7h"));
    let (pids, dir) = (far.pids(FAR), far.holder_dir());
    for order in [&[0][..], &[0, 1, 2], &[2, 1, 0]] {
        let ([server, keeper], bridge) = (home.processes(), bridge_of(&far));
        for &which in order {
            let pid = rustix::process::Pid::from_raw([server, keeper, bridge][which] as i32);
            // It may have gone already.
            let _ = rustix::process::kill_process(pid.unwrap(), Signal::TERM);
        }
        until("all have gone", || ![server, keeper, bridge].into_iter().any(is_running));
        assert!(pids.into_iter().all(is_running));

        home.ok("new local");
        home.session_when(FAR, "state", "detached");
        let after = home.session_when(FAR, "link", "up");
        assert_eq!(after["labels"]["team"], "a");
        assert_eq!(after["orphan_timeout_secs"], 7 * 3600);
        assert_eq!(far.pids(FAR), pids);
    }

    let [server, _] = home.processes();
    signal(server, Signal::TERM);
    until("it has gone", || !is_running(server));
    assert_has(&home.run("stop").err, "ended 1 shell");
    until_gone(pids, &dir);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_silent_job_that_is_picked_up_is_still_known_to_be_one() {
    let far = Far::new();
    let home = far.home();
    home.ok(&format!("new {FAR} -- sleep 1000"));
    let [server, _] = home.processes();
    signal(server, Signal::TERM);
    until("it has gone", || !is_running(server));
    home.ok("new local");
    let after = home.session_when(FAR, "link", "up");
    assert!(after["busy"] == true && after["orphan_secs_left"].as_u64() > Some(80_000), "{after}");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn the_death_of_the_server_its_keeper_or_both_costs_no_shell() {
    let far = Far::new();
    let (home, pids) = (far.home(), far.open());
    home.kill_server();
    far.go_down(FAR);
    kill(home.processes()[1]);
    far.come_back(FAR);
    assert_eq!(far.pids(FAR), pids);
    home.kill_server_and_keeper();
    Terminal::boxterm(home, &format!("attach {FAR}")).see("holder=");
    assert_eq!(far.pids(FAR), pids);
    let dir = far.holder_dir();
    home.ok("stop");
    until_gone(pids, &dir);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_bridge_that_is_killed_is_replaced_in_a_new_session() {
    let far = Far::new();
    let (home, pids) = (far.home(), far.open());
    for fault in [Signal::KILL, Signal::HUP] {
        let instance = home.session(FAR)["instance"].clone();
        signal(bridge_of(&far), fault);
        until("there is another", || home.session(FAR)["instance"] != instance);
        assert_eq!(far.pids(FAR), pids);
    }
    home.ok("restart");
    assert_eq!(far.pids(FAR), pids);
    assert_has(&home.ok("ls --all"), "its bridge to the box was killed by SIGKILL");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn with_no_server_the_keeper_hangs_it_up_at_its_timeout_and_an_exit_is_not_lost() {
    let far = Far::new();
    let (home, go) = (far.home(), far.home().text_path("go"));
    home.serve("");
    let (pids, dir) = (far.open(), far.holder_dir());
    let job = home.start(
        "ssh:testbox/job",
        &format!("until [ -e {go} ]; do sleep 0.02; done; kill -TERM $$"),
    );
    home.ok(&format!("keep {FAR} 2s"));
    home.kill_server();
    home.write("go", "");
    until_gone(pids, &dir);
    until("the other has exited", || !is_running(job["pid"].as_u64().unwrap()));
    home.serve("");
    assert_eq!(home.close_of(FAR)["reason"], "orphaned");
    assert_eq!(home.close_of("ssh:testbox/job")["signal"], "SIGTERM");
    assert_eq!(home.close_of("ssh:testbox/job")["left_running"], Value::Null);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_holder_of_version_1_is_picked_up_from_a_released_record() {
    let far = Far::new();
    let (home, formats) = (far.home(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats"));
    let id = format!("{:016x}", fastrand::u64(..));
    let started = home
        .sh(&format!("/usr/bin/python3 {formats}/start-holder-1.py {formats}/holder-1.py {id}"));
    let holder = number_after(&started.out, "holder=").unwrap_or_else(|| panic!("{started:?}"));
    let record = home.read(&format!("{formats}/history-1-durable.jsonl"));
    home.write(
        "s.history",
        &record.replace("/home/user", &home.text_path("")).replace("0123456789abcdef", &id),
    );

    home.ok("new local");
    let pids = far.pids(FAR);
    assert_eq!(pids[1], holder);
    home.enter(FAR, "seq 1000000; echo after$((6*7))");
    far.go_down(FAR);
    far.come_back(FAR);
    home.see(FAR, "after42");
    home.ok(&format!("kill {FAR}"));
    until_gone(pids, format!("/tmp/boxterm-{id}").as_ref());
}
