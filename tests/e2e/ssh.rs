//! What is particular to ssh boxes.

use rustix::process::Signal;

use crate::support::*;

/// Opens a shell, and returns the pid of the sshd process that serves it.
fn open_shell(place: &Place, session: &str) -> u64 {
    let id = place.id(session);
    place.home.ok(&format!("new {id}"));
    place.home.enter(&id, "echo sshd=$PPID.");
    number_after(&place.home.see(&id, "sshd=\\d+\\."), "sshd=").unwrap()
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_lost_host_is_told_from_an_exit_however_ssh_is_set_up() {
    for place in [Place::ssh(), Place::ssh_shared(), Place::ssh_with("LogLevel QUIET")] {
        signal(open_shell(&place, "lost"), Signal::KILL);
        assert_eq!(place.home.close_of(&place.id("lost"))["reason"], "connection_lost");
        open_shell(&place, "own");
        place.home.enter(&place.id("own"), "exit 255");
        assert_eq!(place.home.close_of(&place.id("own"))["reason"], "exited");
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_silent_host_is_given_up() {
    let place = Place::ssh_with("ServerAliveInterval 1\nServerAliveCountMax 1");
    let sshd = open_shell(&place, "main");
    signal(sshd, Signal::STOP);
    let close = place.home.close_of(&place.id("main"));
    signal(sshd, Signal::KILL);
    assert_eq!(close["reason"], "connection_lost");
    assert_has(close["message"].as_str().unwrap(), "not responding");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn killing_the_first_session_spares_those_that_could_have_shared_its_connection() {
    let place = Place::ssh_with("ControlMaster auto\nControlPath ${HOME}/master");
    open_shell(&place, "first");
    open_shell(&place, "second");
    place.home.ok(&format!("kill {}", place.id("first")));
    place.home.enter(&place.id("second"), "echo alive$((6*7))");
    assert_has(&place.home.see(&place.id("second"), "alive42"), "alive42");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_refused_login_or_connection_is_a_failed_start() {
    let place = Place::ssh();
    assert_has(&place.home.fails(1, "new ssh:keyless"), "Permission denied");
    assert_has(&place.home.fails(255, "attach ssh:keyless --cwd /"), "Permission denied");
    assert_has(&place.home.fails(1, "new ssh:testbox:1"), "Connection refused");
    assert_eq!(place.home.close_of("ssh:testbox:1/main")["reason"], "start_failed");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn host_key_and_passphrase_prompts_work() {
    let place = Place::ssh_with(&format!(
        "UserKnownHostsFile ${{HOME}}/known\nIdentityFile {}/locked_key",
        ssh_dir()
    ));
    let mut terminal = Terminal::boxterm(&place.home, "attach ssh:keyless");
    terminal.see("[fingerprint])? ");
    terminal.press("yes\r");
    terminal.see("locked_key': ");
    terminal.press("open sesame\r");
    assert!(!terminal.see(PROMPT).contains("sesame"));
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_password_can_be_retyped_and_is_not_kept() {
    let place = Place::ssh_with("PasswordAuthentication yes");
    let password = place.home.read(&format!("{}/password", ssh_dir()));
    for (session, options) in [("plain", ""), ("scripted", "--cwd /")] {
        let id = format!("ssh:keyless/{session}");
        let mut terminal = Terminal::boxterm(&place.home, &format!("attach {id} {options}"));
        for attempt in ["wrong", &password] {
            terminal.see("password: ");
            terminal.press(format!("{attempt}\r"));
        }
        let kept = place.home.see(&id, PROMPT);
        assert!(kept.contains("please try again") && !kept.contains(&password), "{kept}");
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn an_old_server_uses_the_callers_new_agent() {
    let place = Place::ssh();
    place.home.ok("new local");
    let script = format!("ssh-add -q {}/key && boxterm new ssh:keyless", ssh_dir());
    let ran = place.home.sh(&format!("ssh-agent sh -c '{script}'"));
    assert_eq!((ran.status, &*ran.out), (0, "ssh:keyless/main\n"), "{ran:?}");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_configured_box_passes_its_arguments_and_a_plain_one_sends_no_command() {
    let place = Place::ssh();
    let args = format!("args = [\"-i\", \"{}/key\"]", ssh_dir());
    place
        .home
        .write(".config/boxterm/boxes.d/web.toml", &format!("ssh = \"root@keyless\"\n{args}\n"));
    let pid = place.home.json("new web --json")["pid"].clone();
    assert!(place.home.read(&format!("/proc/{pid}/cmdline")).ends_with("\0--\0keyless\0"));
    assert_has(&place.home.ok("boxes"), "ssh:testbox");
}

#[test]
fn a_transport_that_listens_for_resizes_too_late_still_learns_the_size() {
    let home = Home::new();
    // The real ones do this only on a busy machine.
    let late_listener = "#!/bin/sh\n[ $1 = -G ] && exit 1
        stty raw; echo connected
        until [ \"$(stty size)\" = '43 132' ]; do sleep 0.02; done
        trap 'echo heard' WINCH
        while :; do sleep 0.02; done";
    home.write_program("bin/ssh", late_listener);
    home.serve("");
    let mut panel = Panel::open(&home, "box=ssh:late");
    panel.see("connected");
    panel.resize(132, 43);
    panel.see("heard");
}

#[test]
fn a_missing_ssh_or_docker_is_named() {
    let mut home = Home::new();
    home.env.insert("PATH".into(), home.text_path("bin"));
    assert_has(&home.fails(1, "new ssh:localhost"), "ssh is not installed");
    assert_has(&home.fails(1, "new docker:box"), "docker is not installed");
}
