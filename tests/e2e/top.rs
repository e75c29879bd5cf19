//! `top` in a real terminal.

use crate::support::*;

fn open_top(home: &Home) -> Tmux<'_> {
    let pane = Tmux::open(home, 120, 30);
    pane.enter("boxterm top");
    pane.see("? help");
    pane
}

#[test]
fn without_a_terminal_it_points_to_ls() {
    assert_has(&Home::new().fails(1, "top"), "boxterm ls");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn watching_is_no_client_and_resets_no_timer() {
    let home = Home::new();
    home.start("local", "n=0; while sleep 0.1; do echo tick $((n += 1)); done");
    let pane = open_top(&home);
    pane.see("tick ");
    pane.see_that("the countdown running", |screen| {
        screen.contains(" 9m5") && !screen.contains(" 9m59s") && !screen.contains(" 9m58s")
    });
    pane.see_that("a sparkline", |screen| screen.contains(['▂', '▃']));
    let session = home.session("local/main");
    assert_eq!((&session["clients"], &session["cols"]), (&0.into(), &80.into()));
    pane.press("q");
    pane.see("outer$");
    assert_eq!(pane.show("#{alternate_on} #{cursor_flag}"), "0 1");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn its_keys_move_filter_attach_watch_keep_and_kill() {
    let home = Home::new();
    home.start("local/a", "echo first screen; cat");
    home.start("local/b", "echo second screen; cat");
    let pane = open_top(&home);
    pane.see("first screen");
    pane.press("Down");
    pane.see("second screen");
    pane.press("?");
    pane.see("any key closes this");
    pane.press("x / l / b Enter");
    pane.see("1/1 matching \"l/b\"");

    pane.press("w");
    home.session_when("local/b", "clients", 1);
    pane.press("ignored C-\\");
    pane.see("detached from local/b");
    pane.press("Enter");
    home.session_when("local/b", "cols", 120);
    pane.see_that("the session alone", |screen| screen.trim() == "second screen");
    pane.press("typed Enter C-\\");
    pane.see("detached from local/b");
    assert_eq!(home.see("local/b", "typed\ntyped"), "second screen\ntyped\ntyped\n");

    pane.press("t soon Enter");
    pane.see("give a unit");
    pane.press("BSpace BSpace BSpace BSpace 25s Enter");
    pane.see("s !!");
    pane.press("t never Enter");
    pane.see("is now never");
    pane.press("x n x");
    pane.see("Kill local/b?");
    assert_eq!(home.session("local/b")["state"], "detached");
    pane.press("y");
    pane.see("the session was killed");
    pane.press("Escape");
    pane.see("first screen");
    pane.press("s");
    pane.see("ENDS IN▾");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn it_outlives_the_server_and_finds_the_next() {
    let home = Home::new();
    let pane = open_top(&home);
    for name in ["before", "after"] {
        pane.see("no server; trying again");
        home.ok(&format!("new local/{name}"));
        pane.see(&format!("Preview local/{name}"));
        home.ok("stop");
    }
}
