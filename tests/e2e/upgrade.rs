//! Taking over from the current release, which `scripts/build-release` makes from git history.

use serde_json::Value;

use crate::support::*;

/// Makes `boxterm` in this home the given binary, for the commands and servers that follow.
fn install(home: &Home, binary: &str) {
    assert_eq!(home.sh(&format!("ln -sf {binary} bin/boxterm")).status, 0);
}

fn install_release(home: &Home) {
    install(home, &std::env::var("BOXTERM_TEST_RELEASE").expect("scripts/test sets it"));
}

fn restart(home: &Home) {
    home.ok("restart");
}

fn crash(home: &Home) {
    home.kill_server();
    home.serve("--listen 127.0.0.1:0");
}

/// The release keeps a shell in `place`, with all that can go with one. `replace` then brings in our server.
fn upgrade(place: &Place, replace: fn(&Home)) {
    let (home, id) = (&place.home, place.id("main"));
    install_release(home);
    serve_tcp(home, "");
    let instance = home.json(&format!("new {id} --record --label a=b --json"))["instance"].clone();
    let mut old_client = Terminal::boxterm(home, &format!("attach {id}"));
    old_client.see(PROMPT);
    old_client.press("kept=yes; seq 60000; printf '\\033]2;titled\\007'; echo shell=$$.\r");
    let shell = number_after(&home.see(&id, "shell=\\d+\\."), "shell=").unwrap();
    home.start("local/ended", "echo last words; exit 4");
    home.close_of("local/ended");
    let link = home.json(&format!("share {id} --json"))["token"].as_str().unwrap().to_owned();
    let token = home.ok("token add oncall").trim().to_owned();
    let waiting = home.spawn(&format!("wait {id} --for 'new:yes'"));
    install(home, BOXTERM);
    let mut new_client = Terminal::boxterm(home, &format!("attach {id}"));
    new_client.see("60000");
    let lasting = |session: Value| {
        let fields =
            ["instance", "pid", "title", "cols", "created_at", "labels", "recorded", "link"];
        (fields.map(|field| session[field].clone()), home.ok(&format!("capture {id}")))
    };
    let before = lasting(home.session(&id));

    replace(home);
    let server = home.server_info();
    let running = std::fs::read_link(format!("/proc/{}/exe", server["pid"])).unwrap();
    assert_eq!(running, std::fs::canonicalize(BOXTERM).unwrap());
    home.session_when(&id, "clients", 2);
    assert_eq!(lasting(home.session_when(&id, "link", before.0[7].clone())), before);
    assert_eq!(home.ok("capture local/ended"), "last words\n");
    for (client, name) in [(&mut old_client, "old"), (&mut new_client, "new")] {
        client.press(format!("echo {name}:$kept\r"));
        client.see(&format!("{name}:yes"));
    }
    assert_eq!(finished(waiting).status, 0);
    assert_eq!(home.output_of(&id, "echo $kept"), "yes\n");
    let address =
        server["url"].as_str().unwrap().trim_start_matches("http://").trim_end_matches('/');
    Panel::over(tcp(address), &format!("token={link}"), &[]).unwrap().see("new:yes");
    assert_eq!(http_as(&token, address, "GET /sessions", "").0, 200);
    home.ok(&format!("kill {id}"));
    until("the shell is hung up", || !place.is_running(shell));
    until("the recording has both sides of the upgrade", || {
        let recorded = home.ok(&format!("recordings {}", instance.as_str().unwrap()));
        recorded.contains(&format!("shell={shell}.")) && recorded.contains("new:yes")
    });
}

#[test]
#[ignore = "needs the release, sshd and Docker: run scripts/test"]
fn a_restart_keeps_its_shells_clients_tokens_links_and_recordings() {
    for place in [Place::local(), Place::ssh(), Place::docker(), Place::durable_ssh()] {
        upgrade(&place, restart);
    }
}

#[test]
#[ignore = "needs the release and sshd: run scripts/test"]
fn so_does_a_crash() {
    for place in [Place::local(), Place::durable_ssh()] {
        upgrade(&place, crash);
    }
}

#[test]
#[ignore = "needs the release: run scripts/test"]
fn a_run_that_is_under_way_ends_as_it_should() {
    let home = Home::new();
    install_release(&home);
    let mut run = home.start_run(
        "local",
        "echo began; until [ -e ~/go ]; do sleep 0.05; done; echo ended; (exit 3)",
    );
    assert_eq!(next_line(&mut run.stdout), "began\n");
    install(&home, BOXTERM);
    assert_has(&home.fails(255, "run local --stdin -- cat"), "the server is too old for --stdin");
    restart(&home);
    home.write("go", "");
    let ran = finished(run);
    assert_eq!((ran.status, &*ran.out), (3, "ended\n"));
    assert_eq!(home.output_of("local", "echo next"), "next\n");
}
