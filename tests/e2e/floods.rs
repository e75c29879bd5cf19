//! Sessions that flood side by side get a thread each, and are no different for it.

use crate::support::*;

const ENDLESS: &str = "while :; do seq 100000; done";
/// It floods until there is a file `enough`, and then says how far it came.
const COUNTING: &str = "stty -echo; echo go; read x; n=0; until [ -e ~/enough ]; do \
    seq $((n + 1)) $((n += 20000)); done; echo END $n.; read x; exit 7";

fn flood_threads(home: &Home) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{}/task", home.processes()[0])).unwrap();
    let names =
        threads.flatten().flat_map(|thread| std::fs::read_to_string(thread.path().join("comm")));
    names.filter(|name| name == "flood\n").count()
}

#[test]
fn floods_leave_the_shared_thread_and_give_theirs_up_once_they_are_quiet() {
    let home = Home::new();
    home.ok("new local/quiet");
    for name in ["local/one", "local/two"] {
        home.start(name, "until [ -e ~/enough ]; do seq 100000; done; exec cat");
    }
    until("each flood has a thread", || flood_threads(&home) == 2);
    home.still_works("local/quiet");
    home.write("enough", "");
    until("none has", || flood_threads(&home) == 0);
    home.enter("local/one", "still here");
    home.see("local/one", "still here\nstill here");
}

#[test]
fn a_flood_loses_no_byte_as_it_changes_threads_and_its_end_is_told() {
    let home = Home::new();
    home.start("local/other", ENDLESS);
    home.start("local", COUNTING);
    let mut panel = Panel::open(&home, "box=local&ack=1");
    panel.see("go\r\n");
    panel.live.clear();
    panel.send("\r");
    panel.read_until("each flood has a thread", |_| flood_threads(&home) == 2);
    home.write("enough", "");
    panel.read_until("it has stopped", |panel| panel.live.ends_with(b".\r\n"));
    let text = String::from_utf8(std::mem::take(&mut panel.live)).unwrap();
    let last = number_after(&text, "END ").unwrap();
    assert!(text == numbered_lines(last as u32) + &format!("END {last}.\r\n"));
    panel.send("\r");
    assert_eq!(panel.message("exit")["code"], 7);
}

#[test]
fn floods_last_through_a_restart_and_a_crash_and_can_be_killed() {
    let home = Home::new();
    // Not on demand, or its keeper would start the next one too.
    home.serve("");
    let names = ["local/one", "local/two"];
    let started = names.map(|name| home.start(name, ENDLESS)["instance"].clone());
    let are_away = || until("each flood has a thread", || flood_threads(&home) == 2);
    are_away();
    home.ok("restart");
    are_away();
    home.kill_server();
    home.serve("");
    assert_eq!(names.map(|name| home.session(name)["instance"].clone()), started);
    are_away();
    home.ok("kill local/one");
    assert_eq!(home.close_of("local/one")["reason"], "killed");
    until("a flood that is alone goes back", || flood_threads(&home) == 0);
    home.ok("stop");
    assert_eq!(home.close_of("local/two")["reason"], "server_stopped");
}

#[test]
fn floods_share_few_threads_where_descriptors_are_few() {
    let home = Home::new();
    let mut limited = home.program("sh");
    limited.args(["-c", "ulimit -n 128; exec boxterm serve"]);
    home.serve_with(limited);
    let names = ["local/one", "local/two"];
    names.iter().for_each(|name| drop(home.start(name, ENDLESS)));
    until("a flood has a thread", || flood_threads(&home) > 0);
    let printed = |name| home.session(name)["bytes_out"].as_u64().unwrap();
    let before = names.map(printed);
    until("both have gone on", || {
        // The thread of a flood that has paused may take a moment to end.
        until("only one has a thread", || flood_threads(&home) <= 1);
        names.iter().zip(before).all(|(name, before)| printed(name) > before + 4_000_000)
    });
}

#[test]
fn a_container_shell_that_is_killed_in_a_flood_before_it_starts_is_hung_up() {
    let home = Home::new();
    // A stand-in, which floods before it starts the shell, and notes what else it is asked to run.
    let docker = "#!/bin/sh\nfor script; do :; done
        [ $2 = -it ] || { echo \"$script\" >>~/asked; exec sh -c \"$script\"; }
        yes & until [ -e ~/go ]; do sleep 0.02; done; kill $!; wait; exec sh -c \"$script\"";
    home.write_program("bin/docker", docker);
    home.start("local/other", ENDLESS);
    let start = home.spawn("new docker:box -- sleep 1000");
    until("each flood has a thread", || flood_threads(&home) == 2);
    let kill = home.spawn("kill docker:box");
    until("it is being hung up", || flood_threads(&home) < 2);
    home.write("go", "");
    assert_eq!(finished(kill).status, 0);
    assert_has(&home.read("asked"), "HUP");
    finished(start);
}

#[test]
fn a_flood_that_exits_keeps_none_of_its_threads_descriptors() {
    let home = Home::new();
    let pollers = |pid| descriptors_of(pid).iter().filter(|(_, it)| it.contains("[event")).count();
    let server = home.serve("");
    let before = pollers(server);
    let names = ["local/one", "local/two"];
    for name in names {
        home.start(name, "until [ -e ~/enough ]; do seq 100000; done");
    }
    until("each flood has a thread", || flood_threads(&home) == 2);
    home.write("enough", "");
    names.iter().for_each(|name| assert_eq!(home.close_of(name)["reason"], "exited"));
    until("their pollers are closed", || pollers(server) == before);
}
