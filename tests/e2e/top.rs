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
    home.ok("keep local 10m");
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

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn it_starts_a_session_from_a_list_of_boxes_even_with_no_server() {
    let home = Home::new();
    home.configure("[boxes.warehouse]\nlocal = true\ncwd = \"/usr\"\nkeep = \"10m\"");
    let pane = open_top(&home);
    for id in ["warehouse/main", "warehouse/2"] {
        pane.press("n");
        pane.see_that("the boxes", |screen| {
            screen.contains("New session") && screen.contains("warehouse")
        });
        pane.press("Down Enter");
        pane.see(PROMPT.trim_end());
        pane.enter("sleep 1000");
        assert_eq!(home.session_when(id, "busy", true)["cols"], 120);
        pane.press("C-\\");
        pane.see(&format!("detached from {id}; its timer will end any job"));
        pane.see_that("its job", |screen| {
            screen
                .lines()
                .any(|line| line.starts_with(id) && line.ends_with("/usr           sleep 1000"))
        });
    }
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn it_shows_the_clients_and_sends_them_away() {
    let home = Home::new();
    let mut other = Terminal::boxterm(&home, "attach");
    other.see(PROMPT);
    let pane = open_top(&home);
    pane.see(&format!(" from pid {} for ", other.pid()));
    pane.see("80x24, leads");
    pane.press("d y");
    assert_eq!(other.finish(), 0);
    pane.see_that("no client", |screen| !screen.contains("leads"));
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn it_scrolls_and_searches_the_output_of_a_live_session_and_an_ended_one() {
    let home = Home::new();
    home.start("local/build", "echo the cause; seq 500; echo it broke; exit 2");
    home.close_of("local/build");
    home.start("local/log", "seq -f 'line %g.' 500; cat");
    let pane = open_top(&home);
    pane.see("line 500.");
    pane.press("o");
    pane.see("Output local/log  500/500");
    home.enter("local/log", "later");
    pane.see("later");
    pane.press("Home");
    pane.see("line 1.");
    pane.press("q Down");
    pane.see("it broke");
    assert_has(&pane.screen(), " unseen ");
    assert_eq!(home.session("local/build")["kept_output"], "unseen");
    pane.press("Enter / cause Enter");
    pane.see("the cause\n1\n");
    assert_eq!(home.session("local/build")["kept_output"], "seen");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn with_no_server_it_shows_the_stored_closes_and_each_filter_starts_afresh() {
    let home = Home::new();
    home.ok("new local/one");
    home.ok("new local/two");
    home.ok("stop");
    let pane = open_top(&home);
    let shows = |name, other| {
        pane.see_that(name, |screen| screen.contains(name) && !screen.contains(other));
    };
    pane.see("server_stopped");
    pane.press("/ o n e Enter");
    shows("local/one", "local/two");
    pane.press("/ t w o Enter");
    shows("local/two", "local/one");
}
