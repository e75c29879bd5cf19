//! A local shell starts as its caller's own child would.

use std::collections::BTreeSet;

use crate::support::*;

const REPORT: &str = "env | cat -v; umask; ulimit -n; cat /proc/self/limits; echo nice $(nice)";

#[test]
fn on_demand_it_has_the_variables_mask_and_limits_of_whoever_asked_for_it() {
    let home = Home::new();
    assert_eq!(home.sh("unset LANG; PROJECT=one ONLY_FIRST=1 boxterm new local").status, 0);
    let set_up = r"umask 077; ulimit -Sn 321; ulimit -t 999; ulimit -Ss 4096; export PROJECT=two COLORTERM=truecolor TERM_PROGRAM=mine ODD=$(printf '%%41\377\nz')";
    let [child, shell] = ["", "boxterm attach local/second --"].map(|by| {
        let shown = home.sh(&format!("{set_up}; nice -n 3 {by} sh -c '{REPORT}'")).out;
        let lines = shown.lines().filter(|line| !line.starts_with("BOXTERM_"));
        lines.map(String::from).collect::<BTreeSet<_>>()
    });
    assert!(child.contains("PROJECT=two") && child.contains("321"));
    assert_eq!(shell, child);
}

#[test]
fn under_serve_and_over_tcp_only_what_describes_the_terminal_is_the_callers() {
    let mut home = Home::new();
    home.env.extend([("PROJECT".into(), "server".into()), ("LC_ALL".into(), "C".into())]);
    let mut remote = remote_user(&format!("ws://{}", serve_tcp(&home, "")));
    for (number, caller) in [&mut home, &mut remote].into_iter().enumerate() {
        caller.env.remove("LC_ALL");
        let theirs = [("PROJECT", "caller"), ("LANG", "de_DE.UTF-8"), ("COLORTERM", "truecolor")];
        caller.env.extend(theirs.map(|(name, value)| (name.into(), value.into())));
        let shown = caller.ok(&format!(
            "attach local/{number} -- sh -c 'echo $PROJECT $LC_ALL $LANG $COLORTERM'"
        ));
        assert_eq!(shown, "server de_DE.UTF-8 truecolor\r\n");
    }
}

#[test]
fn a_variable_that_is_too_long_to_pass_on_is_named() {
    let mut home = Home::new();
    home.env.extend([("HUGE".into(), "x".repeat(100_000)), ("LARGE".into(), "y".repeat(50_000))]);
    let ran = home.run("attach local -- sh -c 'echo ${#HUGE} ${#LARGE}'");
    assert_eq!(ran.out, "0 50000\r\n");
    assert_has(&ran.err, "a new shell will lack HUGE");
}

#[test]
fn its_terminal_has_the_callers_keys_and_pixels_and_follows_a_change_of_pixels() {
    let home = Home::new();
    let show = r#"perl -e '$| = 1; until ($w == 1600) { ioctl STDIN, 0x5413, $s = "x" x 8; ($r, $c, $w, $h) = unpack "S4", $s; print "${w}x$h." unless $seen{$w}++; select $a, $a, $a, 0.02 }'"#;
    home.write("show", &format!("stty -a | grep -o ' erase = ..'; {show}"));
    let mut terminal =
        Terminal::open(&home, "sh -c 'read x; stty erase ^H; boxterm attach -- sh show'", 80, 24);
    terminal.resize_with_pixels(80, 24, 800, 480);
    terminal.press("\r");
    terminal.see("erase = ^H\r\n800x480.");
    terminal.resize_with_pixels(80, 24, 1600, 960);
    terminal.see("1600x960.");
}

#[test]
#[ignore = "needs ssh-agent: run scripts/test"]
fn whoever_comes_back_brings_their_ssh_agent() {
    let home = Home::new();
    home.sh("for name in first second script; do ssh-keygen -q -t ed25519 -N '' -C $name-key -f $name; done");
    let with_key =
        |name: &str, command: &str| format!("ssh-agent sh -c 'ssh-add -q {name} && {command}'");
    assert_eq!(home.sh(&with_key("first", "boxterm new local")).status, 0);
    let mut terminal = Terminal::open(&home, &with_key("second", "exec boxterm attach"), 80, 24);
    terminal.see(PROMPT);
    // A script's agent would be gone in a moment.
    let script = with_key("script", "echo ssh-add -l | boxterm attach");
    let _script = Terminal::open(&home, &script, 80, 24);
    terminal.see("second-key");
    home.ok("kill local");
    until("the link is gone", || std::fs::read_dir(home.path("s.agents")).unwrap().count() == 0);
}

#[test]
#[ignore = "needs ssh-agent: run scripts/test"]
fn the_agent_is_followed_under_a_socket_path_as_long_as_a_macs() {
    let home = Home::new();
    home.sh(
        "for name in first second; do ssh-keygen -q -t ed25519 -N '' -C $name-key -f $name; done",
    );
    let socket = format!("{:x<100}", home.text_path("s"));
    let with_key = |name: &str, command: &str| {
        format!("ssh-agent sh -c 'ssh-add -q {name} && exec boxterm {command} --socket {socket}'")
    };
    assert_eq!(home.sh(&with_key("first", "new local")).status, 0);
    let mut terminal = Terminal::open(&home, &with_key("second", "attach"), 80, 24);
    terminal.see(PROMPT);
    terminal.press("ssh-add -l; echo listed$((1))\r");
    terminal.see("listed1");
    let shown = home.ok(&format!("capture local --socket {socket}"));
    home.ok(&format!("stop --socket {socket}"));
    assert_has(&shown, "second-key");
}
