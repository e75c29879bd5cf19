//! Durable shells: logging in, and logging in again.

use serde_json::json;

use crate::support::*;

const KEYLESS: &str = "ssh:keyless/main";

/// Opens a shell on a host that wants a password, and returns that.
fn log_in(far: &Far, tmux: &Tmux<'_>) -> String {
    let password = far.home().read(&format!("{}/password", ssh_dir()));
    tmux.enter(&format!("boxterm attach {KEYLESS}"));
    tmux.see("password:");
    tmux.enter(&password);
    tmux.see(PROMPT.trim_end());
    password
}

fn survives_a_cut(far: &Far, id: &str) {
    far.home().enter(id, "kept=yes");
    far.home().still_works(id);
    far.go_down(id);
    far.come_back(id);
    far.home().enter(id, "echo kept:$kept");
    far.home().see(id, "kept:yes");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_password_is_asked_for_over_vim_which_gets_none_of_it() {
    let far = Far::with("PasswordAuthentication yes", "");
    let (home, tmux) = (far.home(), Tmux::open(far.home(), 80, 24));
    let password = log_in(&far, &tmux);
    tmux.enter(&format!("vim -u NONE -N {}", home.text_path("text")));
    tmux.see("[New]");
    tmux.press("i one");
    let before = tmux.see("one\n~");

    far.route.cut();
    tmux.see("[boxterm: to reconnect] root@127.0.0.1's password:");
    // Or sshd could refuse it before the notice has been seen.
    far.route.freeze();
    tmux.enter("wrong");
    tmux.see("keys are ignored for now] logging in");
    far.route.thaw();
    tmux.see("password:");
    tmux.enter(&password);
    tmux.see_that("vim as it was", |screen| screen == before);
    tmux.press("two Escape :wq Enter");
    until("vim has written", || home.read_if_there("text").as_deref() == Some("onetwo\n"));
    let kept = home.ok(&format!("capture {KEYLESS} --since 0"));
    assert!(!kept.contains(&password) && kept.matches("password:").count() == 1, "{kept}");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn with_nobody_there_one_login_waits_and_only_one_who_may_type_can_answer() {
    let far = Far::with("PasswordAuthentication yes", "");
    let (home, tmux) = (far.home(), Tmux::open(far.home(), 80, 24));
    let password = log_in(&far, &tmux);
    tmux.press("C-\\");
    tmux.see("[detached");
    far.route.cut();
    until("it has asked", || {
        home.session(KEYLESS)["link_message"].to_string().contains("someone must attach")
    });
    Panel::open(home, "box=ssh:keyless&tty=0").send("echo queued$((6*7))\r");

    let mut watcher = Panel::open(home, "box=ssh:keyless&read_only=1");
    assert_eq!(watcher.message("link")["prompt"], json!(null));
    watcher.say(&json!({"type": "answer", "text": "guess"}));
    // The host gives up on that login, which ssh learns only when it is answered.
    far.route.cut();
    assert_eq!(far.route.logins(), 2);

    tmux.enter(&format!("clear; boxterm attach {KEYLESS}"));
    until("the shell is back", || {
        if tmux.screen().contains("to reconnect] root@") {
            tmux.enter(&password);
            tmux.see_that("it is taken", |screen| !screen.contains("to reconnect]"));
        }
        tmux.screen().contains("queued42")
    });
    assert_eq!(far.route.logins(), 3);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_key_that_is_refused_is_not_tried_again_until_someone_attaches() {
    let far = Far::with("IdentityFile ${HOME}/key", "");
    let home = far.home();
    home.sh(&format!("cp {}/key key", ssh_dir()));
    home.ok(&format!("new {KEYLESS}"));
    home.sh("mv key aside");
    far.route.cut();
    until("it was refused", || {
        home.session(KEYLESS)["link_message"].to_string().contains("Permission denied")
    });
    home.sh("mv aside key");
    // Long enough for five tries, if a script's input or the backoff brought any.
    assert_has(&home.fails(1, &format!("send {KEYLESS} x")), "someone must attach");
    assert_eq!(far.route.logins(), 2);
    let _attached = Terminal::boxterm(home, &format!("attach {KEYLESS}"));
    home.session_when(KEYLESS, "link", "up");
    home.still_works(KEYLESS);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn an_attached_user_is_told_to_touch_a_key() {
    let far = Far::new();
    let (home, tmux) = (far.home(), Tmux::open(far.home(), 100, 24));
    tmux.attach(FAR);
    // As ssh does for a security key, of which there is none here.
    let ssh = "#!/bin/sh\nSSH_ASKPASS_PROMPT=none \"$SSH_ASKPASS\" 'Confirm user presence for key' >/dev/null &\n\
        until [ -e ~/touched ]; do sleep 0.02; done; kill $!; exec /usr/bin/ssh -F ~/.ssh/config \"$@\"\n";
    home.write_program("bin/ssh", ssh);
    far.route.cut();
    tmux.see("Confirm user presence for key");
    home.write("touched", "");
    tmux.see_that("the notice gone", |screen| !screen.contains("[boxterm"));
    home.still_works(FAR);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_forwarded_agent_works_after_a_reconnect_and_is_that_of_whoever_came_back() {
    let far = Far::with("ForwardAgent yes", "");
    let home = far.home();
    let with_agent = |name: &str| {
        let script = format!(
            "ssh-keygen -q -t ed25519 -N '' -C {name} -f {name}; ssh-add -q {name}; exec boxterm attach {FAR}"
        );
        let mut terminal = Terminal::open(home, &format!("ssh-agent sh -c \"{script}\""), 120, 24);
        terminal.see(PROMPT);
        far.go_down(FAR);
        far.come_back(FAR);
        terminal.press("ssh-add -l\r");
        terminal.see(&format!("{name} (ED25519)"));
        terminal.press(DETACH);
        assert_eq!(terminal.finish(), 0);
    };
    with_agent("first-login");
    with_agent("second-login");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_forwarded_agent_works_after_tmp_is_cleaned_out() {
    let far = Far::with("ForwardAgent yes", "");
    let script = format!(
        "ssh-keygen -q -t ed25519 -N '' -C mine -f key; ssh-add -q key; exec boxterm attach {FAR}"
    );
    let mut terminal =
        Terminal::open(far.home(), &format!("ssh-agent sh -c \"{script}\""), 120, 24);
    terminal.see(PROMPT);
    terminal.press("rm $SSH_AUTH_SOCK; until ssh-add -l 2>/dev/null; do sleep 0.2; done\r");
    terminal.see("mine (ED25519)");
}

#[test]
#[ignore = "needs sshd, tcsh, fish and nushell: run scripts/test"]
fn it_works_through_a_noisy_login_script_and_any_login_shell() {
    let noise = r#"printf 'Welcome\n\000\377[boxterm link: '; echo warning >&2"#;
    for shell in ["sh", "tcsh -f", "fish -N", &extra_program("nu -n")] {
        let far = Far::with("IdentityFile ${HOME}/forced", "");
        far.place.force(&format!("{noise}; exec {shell} -c \"$SSH_ORIGINAL_COMMAND\""));
        far.home().ok(&format!("new {KEYLESS}"));
        survives_a_cut(&far, KEYLESS);
        let text = far.home().see(KEYLESS, "kept:yes");
        assert_eq!(
            (text.matches("Welcome").count(), text.matches("warning").count()),
            (1, 1),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs sshd, tcsh and fish: run scripts/test"]
fn the_users_own_login_shell_is_the_one_that_is_kept() {
    for (shell, version) in [("tcsh", "$tcsh"), ("fish", "$FISH_VERSION")] {
        let far = Far::with("IdentityFile ${HOME}/forced", "");
        let dir = far.home().text_path("");
        far.place.force(&format!(
            "export HOME={dir} SHELL=/usr/bin/{shell}; exec $SHELL -c \"$SSH_ORIGINAL_COMMAND\""
        ));
        far.home().ok(&format!("new {KEYLESS}"));
        far.go_down(KEYLESS);
        far.come_back(KEYLESS);
        far.home().enter(KEYLESS, &format!("echo version={version}"));
        far.home().see(KEYLESS, "version=\\d");
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn it_works_through_a_jump_host_and_leaves_no_ssh_behind() {
    let sshd = std::fs::read_to_string(format!("{}/sshd_config", ssh_dir())).unwrap();
    let port = number_after(&sshd, "Port ").unwrap();
    let far = Far::with(
        &format!("IdentityFile {}/key\nHost testbox\nProxyJump jump\nPort {port}", ssh_dir()),
        "",
    );
    far.open();
    survives_a_cut(&far, FAR);
    far.route.freeze();
    far.home().still_works(FAR);
    far.home().ok(&format!("kill {FAR}"));
    until("every ssh has gone", || processes_with(&far.home().text_path(".ssh/config")).is_empty());
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_master_saves_the_login_and_is_passed_over_when_its_own_link_is_dead() {
    let far = Far::with("ControlPath ${HOME}/master", "");
    assert_eq!(far.home().sh("ssh -MNf testbox >/dev/null 2>&1").status, 0);
    far.open();
    assert_eq!(far.route.logins(), 1);
    far.route.freeze();
    far.home().still_works(FAR);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_forwarded_port_is_forwarded_again_after_a_silent_link() {
    let sshd = std::fs::read_to_string(format!("{}/sshd_config", ssh_dir())).unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let far = Far::with(
        &format!(
            "LocalForward 127.0.0.1:{port} 127.0.0.1:{}",
            number_after(&sshd, "Port ").unwrap()
        ),
        "",
    );
    far.open();
    far.route.freeze();
    far.home().still_works(FAR);
    let mut banner = [0; 4];
    std::io::Read::read_exact(&mut tcp(&format!("127.0.0.1:{port}")), &mut banner).unwrap();
    assert_eq!(&banner, b"SSH-");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_start_that_fails_says_why_and_a_forced_command_is_sent_nothing() {
    let far = Far::with("Host keyless\nIdentityFile ${HOME}/forced", "");
    let home = far.home();
    assert_has(&home.fails(1, "new ssh:other"), "Permission denied");
    let sent = home.text_path("sent");
    far.place.force(&format!(
        "timeout 1 cat >{sent}; PATH=/none; eval \"/bin/${{SSH_ORIGINAL_COMMAND#exec }}\""
    ));
    assert_has(&home.fails(1, &format!("new {KEYLESS}")), "needs Python 3.6 or later in the box");
    assert_eq!(home.read("sent"), "");
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn a_shim_in_place_of_python_leaves_nothing_in_the_shells_environment() {
    let far = Far::with("IdentityFile ${HOME}/forced", "");
    let home = far.home();
    home.write_program("bin/python3", "#!/bin/sh\nSHIM=here exec /usr/bin/python3 \"$@\"");
    let bin = home.text_path("bin");
    far.place.force(&format!("PATH={bin}:$PATH; exec sh -c \"$SSH_ORIGINAL_COMMAND\""));
    home.start(KEYLESS, "echo shim=$SHIM.; read x");
    assert_has(&home.see(KEYLESS, "shim="), "shim=.");
}
