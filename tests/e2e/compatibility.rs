//! Against a build of the first release, which `scripts/build-release` makes from git history.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use crate::support::*;

fn released() -> String {
    std::env::var("BOXTERM_TEST_RELEASE")
        .expect("BOXTERM_TEST_RELEASE is not set: run scripts/test")
}

/// Makes `boxterm` in this home the given binary, for the commands and restarts that follow.
fn install(home: &Home, binary: &str) {
    assert_eq!(home.sh(&format!("ln -sf {binary} bin/boxterm")).status, 0);
}

fn use_every_command(server: &str, client: &str) {
    let home = Home::new();
    install(&home, server);
    serve_tcp(&home, "");
    install(&home, client);

    home.ok("new local/job --keep 1h -e A=b --size 100x30");
    let offset = &home.json("send local/job 'echo $A$((6*7))' --enter --json")["offset"];
    home.ok(&format!("wait local/job --for b42 --since {offset}"));
    assert_has(home.json("capture local/job --json")["text"].as_str().unwrap(), "b42");
    home.ok("keep local/job never");
    assert_has(&home.ok("ls"), "never");
    assert_has(&home.ok("boxes"), "local");
    assert_has(&home.ok("share local/job"), "#token=");
    assert_has(&home.fails(1, "new local/job"), "is already running\n  attach to it");
    assert_eq!(
        home.sh("echo piped | boxterm attach local/pipe -- sh -c 'read x; exit ${#x}'").status,
        5
    );
    assert!(home.ok("attach local/bulk -- seq 200000") == numbered_lines(200_000));

    let proxy = Proxy::start(&home);
    let mut terminal = Terminal::boxterm(&home, "attach local/job --socket link");
    terminal.see("b42");
    proxy.refuses.store(true, SeqCst);
    proxy.cut();
    terminal.see("reconnecting");
    home.enter("local/job", "echo missed$((1))");
    proxy.refuses.store(false, SeqCst);
    terminal.see("missed1");
    // It falls behind, and is sent the screen alone.
    signal(terminal.pid(), rustix::process::Signal::STOP);
    home.enter("local/job", "seq 200000; echo end$((1))");
    home.see("local/job", "end1");
    signal(terminal.pid(), rustix::process::Signal::CONT);
    terminal.see("end1");
    terminal.press("stty size\r");
    terminal.see("24 80");
    home.ok("kill local/job");
    terminal.see("(killed)");
    home.ok("release local");
    home.ok("stop");
    assert_eq!(home.server_exit(), Some(0));
    assert_eq!(home.close_of("local/pipe")["code"], 5);
}

#[test]
#[ignore = "needs the first release: run scripts/test"]
fn the_released_client_works_with_our_server() {
    use_every_command(BOXTERM, &released());
}

#[test]
#[ignore = "needs the first release: run scripts/test"]
fn our_client_works_with_the_released_server() {
    use_every_command(&released(), BOXTERM);
}

#[test]
#[ignore = "needs the first release, sshd and Docker: run scripts/test"]
fn a_released_server_upgrades_with_its_shells_clients_and_links() {
    for place in [Place::local(), Place::ssh(), Place::docker()] {
        let (home, id) = (&place.home, place.id("main"));
        install(home, &released());
        let address = serve_tcp(home, "");
        let mut old_client = Terminal::boxterm(home, &format!("attach {id}"));
        old_client.see(PROMPT);
        old_client.press("kept=yes; seq 60000; printf '\\033]2;titled\\007'; echo shell=$$.\r");
        let shell = number_after(&home.see(&id, "shell=\\d+\\."), "shell=").unwrap();
        home.start("local/ended", "echo last words; exit 4");
        home.close_of("local/ended");
        let link = format!(
            "token={}",
            home.json(&format!("share {id} --json"))["token"].as_str().unwrap()
        );
        let waiting = home.spawn(&format!("wait {id} --for 'new:yes'"));
        install(home, BOXTERM);
        let mut new_client = Terminal::boxterm(home, &format!("attach {id}"));
        new_client.see("60000");
        let lasting = |session: Value| {
            ["instance", "pid", "title", "cols", "created_at"].map(|field| session[field].clone())
        };
        let (before, screen) = (lasting(home.session(&id)), home.ok(&format!("capture {id}")));

        home.ok("restart");
        let running =
            std::fs::read_link(format!("/proc/{}/exe", home.server_info()["pid"])).unwrap();
        assert_eq!(running, std::fs::canonicalize(BOXTERM).unwrap());
        assert_eq!(
            (lasting(home.session_when(&id, "clients", 2)), home.ok(&format!("capture {id}"))),
            (before, screen)
        );
        assert_eq!(home.ok("capture local/ended"), "last words\n");
        for (client, name) in [(&mut old_client, "old"), (&mut new_client, "new")] {
            client.press(format!("echo {name}:$kept\r"));
            client.see(&format!("{name}:yes"));
        }
        assert_eq!(ran(waiting.wait_with_output().unwrap()).status, 0);
        let mut holder = Panel::over(tcp(&address), &link, &[]).unwrap();
        holder.see("new:yes");
        home.ok(&format!("kill {id}"));
        until("the shell is hung up", || !place.is_running(shell));
    }
}

#[test]
#[ignore = "needs the first release: run scripts/test"]
fn a_restart_into_a_release_without_a_keeper_is_refused_and_costs_nothing() {
    let home = Home::new();
    home.serve("");
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    terminal.press("n=$((n+1)); echo n=$n.\r");
    terminal.see("n=1.");
    install(&home, &released());
    assert_has(&home.fails(1, "restart"), "has version 2, and this binary reads version 1");
    terminal.press("n=$((n+1)); echo n=$n.\r");
    terminal.see("n=2.");
}

#[test]
#[ignore = "needs the first release: run scripts/test"]
fn shells_from_a_released_server_outlive_a_crash_and_leave_no_zombie() {
    let home = Home::new();
    install(&home, &released());
    home.serve("");
    let pids = ["first", "second"].map(|name| {
        home.start(&format!("local/{name}"), "seq 90000; read x; exit $x")["pid"].as_u64().unwrap()
    });
    home.see("local/second", "90000");
    let kept = home.ok("capture local/second --history");
    install(&home, BOXTERM);
    home.ok("restart");
    home.enter("local/first", "5");
    assert_eq!(home.run("wait local/first").status, 5);
    assert_eq!(process_stat(pids[0]), None);

    home.kill_server();
    home.serve("");
    assert!(home.ok("capture local/second --history") == kept);
    home.enter("local/second", "6");
    let status = home.run("wait local/second").status;
    assert!(status == 6 || (status == 255 && !status_outlives_parent()), "{status}");
}

#[test]
#[ignore = "needs the first release: run scripts/test"]
fn what_the_released_server_would_ignore_is_refused() {
    let home = Home::new();
    install(&home, &released());
    home.ok("new local");
    install(&home, BOXTERM);
    for (status, line) in [
        (255, "run local -- true"),
        (1, "send local x --key Enter"),
        (1, "send local x --paste"),
        (255, "wait local --idle 1s"),
        (1, "send local x --if-offset 0"),
        (1, "new local/other --label a=b"),
        (255, "attach local/other --buffer 1MiB"),
        (1, "keep local --while-busy"),
        (1, "detach local"),
        (1, "new local/other --record"),
        (1, "token add oncall"),
    ] {
        assert_has(&home.fails(status, line), "the server is too old for");
    }
    assert_eq!(home.session("local/main")["bytes_in"], 0);
}
