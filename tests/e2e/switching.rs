//! Going from one session to another without leaving `attach`.

use crate::support::*;

const SWITCH: &str = "\x1d";

fn home_with_key() -> Home {
    let home = Home::new();
    home.configure("switch_key = 'ctrl-]'");
    home
}

/// Starts a shell whose prompt is its name, after 100 lines that have that name too.
fn start_named(home: &Home, name: &str) {
    let lines = format!("seq -f '{name}-%g.' 100; exec env PS1='{name}> ' sh");
    home.start(&format!("local/{name}"), &lines);
    home.see(&format!("local/{name}"), &format!("{name}>"));
}

#[track_caller]
fn see_prompt(pane: &Tmux<'_>, name: &str) {
    pane.see_that(name, |screen| screen.trim_end().ends_with(&format!("{name}>")));
}

/// Waits until the terminal has the lines of this session up to `last`, each once and in order.
#[track_caller]
fn see_once(pane: &Tmux<'_>, name: &str, last: u32) {
    let (start, lines) = (format!("{name}-"), (1..=last).map(|number| format!("{name}-{number}.")));
    until("each line is there once", || {
        pane.history().lines().filter(|line| line.starts_with(&start)).eq(lines.clone())
    });
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_picker_filters_puts_attention_first_and_starts_at_the_previous() {
    let home = home_with_key();
    ["aa", "bb", "cc"].into_iter().for_each(|name| start_named(&home, name));
    home.start("local/zz", r"printf '\033]7501;state=blocked\007zz>'; cat");
    home.status_when("local/zz", "blocked");
    let pane = Tmux::open(&home, 80, 24);
    pane.enter("boxterm attach local/aa");
    see_prompt(&pane, "aa");
    pane.press("C-]");
    let list = pane.see("> local/zz");
    assert!(list.find("* blocked") < list.find("local/aa (here)"), "{list}");
    pane.press("c c x BSpace");
    assert!(!pane.see_that("the match", |screen| screen.contains(": cc\n")).contains("local/bb"));
    pane.press("Enter");
    see_prompt(&pane, "cc");
    pane.press("C-]");
    pane.see("> local/aa");
    pane.press("Down");
    pane.see("> local/bb");
    pane.press("Escape");
    see_prompt(&pane, "cc");
    pane.press("C-] C-]");
    see_prompt(&pane, "aa");
    pane.press("C-] f r e s h");
    pane.see("> local/fresh  (start it)");
    pane.press("Enter");
    see_prompt(&pane, "ready");
    home.session_when("local/aa", "clients", 0);
    pane.press("C-\\");
    pane.see("to come back: boxterm attach local/fresh");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn coming_back_adds_only_what_is_new_through_a_restart_and_a_crash() {
    let home = home_with_key();
    ["aa", "bb"].into_iter().for_each(|name| start_named(&home, name));
    let pane = Tmux::open(&home, 80, 24);
    pane.enter("boxterm attach local/aa");
    see_prompt(&pane, "aa");
    for round in 1..=3 {
        pane.press("C-] b b Enter");
        see_prompt(&pane, "bb");
        let last = 100 + round * 30;
        home.enter("local/aa", &format!("seq -f 'aa-%g.' {} {last}", last - 29));
        home.see("local/aa", &format!("aa-{last}.\naa>"));
        pane.press("C-]");
        pane.see("> local/aa");
        match round {
            1 => drop(home.ok("restart")),
            2 => drop((home.kill_server(), home.ok("new local/other"))),
            _ => {}
        }
        pane.see("> local/aa");
        pane.press("Enter");
        see_prompt(&pane, "aa");
        pane.press("C-]");
        pane.see("> local/bb");
        pane.press("Escape");
        see_prompt(&pane, "aa");
        see_once(&pane, "aa", last);
    }
    pane.press("C-] Enter");
    see_prompt(&pane, "bb");
    see_once(&pane, "bb", 100);
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_same_holds_through_top() {
    let home = Home::new();
    ["aa", "bb"].into_iter().for_each(|name| start_named(&home, name));
    let pane = Tmux::open(&home, 100, 30);
    pane.enter("boxterm top");
    for (name, key) in [("aa", "Down"), ("bb", "Up"), ("aa", "Down"), ("bb", "Up"), ("aa", "q")] {
        pane.see(&format!("Preview local/{name}"));
        pane.press("Enter");
        see_prompt(&pane, name);
        see_once(&pane, name, 100);
        pane.press("C-\\");
        pane.see("detached from");
        pane.press(key);
    }
    pane.see("aa>\nouter$");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn modes_and_the_title_are_undone_and_restored() {
    let home = home_with_key();
    start_named(&home, "plain");
    let modes = r"\033[?1049h\033[?1000h\033[?1h\033[?25l\033[2;9r\033]2;editor\007";
    home.start("local/full", &format!("printf 'under\\n{modes}full>'; cat"));
    let pane = Tmux::open(&home, 80, 24);
    let state = || {
        pane.show("#{alternate_on}#{mouse_any_flag}#{keypad_cursor_flag}#{cursor_flag}#{wrap_flag} #{scroll_region_lower} #{pane_title}")
    };
    let before = state();
    pane.enter("boxterm attach local/full");
    for _ in 0..2 {
        see_prompt(&pane, "full");
        until("its modes are set", || state() == "11101 8 editor");
        pane.press("C-] p l a i n Enter");
        see_prompt(&pane, "plain");
        assert_eq!(state(), before);
        pane.press("C-] Enter");
    }
    see_prompt(&pane, "full");
    pane.press("C-]");
    pane.see("switch to:");
    pane.press("C-\\");
    assert_has(&pane.see("outer$\n"), "under\n");
    assert_eq!(state(), before);
}

#[test]
fn keys_typed_ahead_go_to_the_shell_that_they_were_meant_for() {
    let home = home_with_key();
    for name in ["a", "b"] {
        home.write(name, "");
        home.start(&format!("local/{name}"), &format!("echo up; cat >{name}"));
    }
    let mut terminal = Terminal::boxterm(&home, "attach local/a");
    terminal.see("up");
    terminal.press(format!("1\r{SWITCH}b\r2\r\x1b[93;5u\x1b[93;5u3\r{SWITCH}\x034\r{SWITCH}\r5\r"));
    until("all have come", || [home.read("a"), home.read("b")] == ["1\n3\n4\n", "2\n5\n"]);
}

#[test]
fn a_switch_that_fails_comes_back_and_says_why() {
    let home = Home::new();
    home.configure("switch_key = 'ctrl-]'\n[boxes.broken]\ncommand = ['/no/such/program']");
    home.start("local", "exec 3>typed; echo up; cat >&3");
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see("up");
    terminal.press(format!("{SWITCH}nowhere/x\rlost\r"));
    terminal.see("[no box named \"nowhere\"");
    terminal.see("[5 bytes of input had not been sent");
    terminal.press(format!("{SWITCH}broken/x\r"));
    terminal.see("[broken/x could not start");
    terminal.press("kept\r");
    until("it has come", || home.read("typed") == "kept\n");
}

#[test]
fn the_key_is_off_by_default_and_the_open_picker_keeps_the_shell() {
    let home = Home::new();
    let mut terminal =
        Terminal::boxterm(&home, "attach -- sh -c 'stty raw; echo up; head -c 1 | od -c'");
    terminal.see("up");
    terminal.press(SWITCH);
    terminal.see("035");

    let mut terminal = Terminal::boxterm(&home, "attach --switch-key 'ctrl-\\'");
    terminal.see("both the detach key and the switch key");

    let mut terminal = Terminal::boxterm(&home, "attach local/brief --keep 1s --switch-key ctrl-]");
    terminal.see(PROMPT);
    terminal.press(SWITCH);
    terminal.see("local/brief (here)");
    home.ok("new local/alone --keep 2s");
    home.close_of("local/alone");
    terminal.press("\x03echo still $((1 + 1))\r");
    terminal.see("still 2");
}

#[test]
fn the_command_moves_the_terminal_that_leads_and_no_other() {
    let home = Home::new();
    assert_has(&home.fails(1, "switch local/bb"), "not in a session");
    ["aa", "bb"].into_iter().for_each(|name| start_named(&home, name));
    assert_has(&home.run_in("local/aa", "boxterm switch -").out, "no terminal is attached");
    let mut panel = Panel::open(&home, "box=local&session=aa");
    panel.send("boxterm switch local/bb\r");
    panel.see("cannot switch");
    drop(panel);
    let [mut other, mut terminal] = [(); 2].map(|()| Terminal::boxterm(&home, "attach local/aa"));
    other.see("cannot switch");
    terminal.see("cannot switch");
    terminal.press("boxterm switch nowhere\r");
    terminal.see("no box named");
    home.ok("rename local/aa renamed");
    terminal.press("boxterm switch local/bb\r");
    terminal.see("bb>");
    terminal.press("boxterm switch -\r");
    terminal.see("aa>");
    terminal.press("boxterm switch local/new\r");
    terminal.see(PROMPT);
    terminal.press("exit 3\r");
    assert_eq!(terminal.finish(), 3);
    assert!(!other.output().contains("bb>"));
    home.session_when("local/renamed", "clients", 1);
}

#[test]
fn a_dash_is_the_live_session_that_was_left_last() {
    let home = Home::new();
    home.write(".local/state/boxterm/visits.json", include_str!("../formats/visits-1.json"));
    assert_has(&home.fails(255, "attach -"), "no session that you have left");
    ["aa", "bb"].into_iter().for_each(|name| start_named(&home, name));
    let visit = |target: &str, prompt: &str| {
        let mut terminal = Terminal::boxterm(&home, &format!("attach {target}"));
        terminal.see(prompt);
        terminal.press(DETACH);
        assert_eq!(terminal.finish(), 0);
    };
    visit("local/bb", "bb>");
    visit("local/aa", "aa>");
    visit("-", "aa>");
    home.ok("kill local/aa");
    visit("-", "bb>");
    assert_has(&home.read(".local/state/boxterm/visits.json"), "4908e78ad5043ab1");
}

#[test]
fn a_return_waits_for_a_server_that_is_away() {
    let home = Home::new();
    home.serve("");
    ["aa", "bb"].into_iter().for_each(|name| start_named(&home, name));
    let mut terminal = Terminal::boxterm(&home, "attach local/aa --switch-key ctrl-]");
    terminal.see("aa>");
    terminal.press(format!("{SWITCH}bb\r"));
    terminal.see("bb>");
    terminal.press(SWITCH);
    terminal.see("local/bb (here)");
    home.kill_server();
    terminal.press("\r");
    terminal.see("reconnecting");
    home.ok("new local/other");
    assert!(!terminal.see("aa>").contains("aa-1."));
}
