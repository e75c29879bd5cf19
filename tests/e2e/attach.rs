//! `attach` on a real PTY: leaving, reconnecting, and what it does to the terminal.

use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;

use crate::support::*;

const SET_MODES: &str =
    r"printf '\033[?1049h\033[?1002h\033[?1006h\033[?2004h\033[>1u\033[?25lset'; exec cat";

#[test]
fn every_way_out_undoes_the_programs_modes() {
    for (way, status) in [("key", 0), ("signal", 255), ("dead server", 255), ("exit", 0)] {
        let home = Home::new();
        home.serve("");
        home.start("local", SET_MODES);
        let mut terminal = Terminal::boxterm(&home, "attach");
        terminal.see("set");
        match way {
            "key" => terminal.press(DETACH),
            "signal" => signal(terminal.pid(), Signal::TERM),
            "dead server" => home.kill_server_and_keeper(),
            _ => terminal.press("\x04"),
        }
        terminal.see("\x1b[<1u\x1b[?1049l\x1b[?25h\x1b[?2004l\x1b[?1002l\x1b[?1006l");
        assert_eq!(terminal.finish(), status, "{way}");
    }
}

#[test]
fn from_a_plain_prompt_nothing_is_undone() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    terminal.press(DETACH);
    assert_eq!(terminal.see("[detached"), "\r\n[detached");
}

#[test]
fn the_detach_key_works_in_each_encoding() {
    let home = Home::new();
    home.start("local", "stty raw -echo; echo raw; exec cat -v");
    for key in ["\x1c", "\x1b[92;5u", "\x1b[92;133u", "\x1b[27;5;92~"] {
        let mut terminal = Terminal::boxterm(&home, "attach");
        terminal.see("raw");
        terminal.press(key);
        assert_eq!(terminal.finish(), 0, "{key:?}");
    }
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see("raw\n");
    terminal.press("\x1b[92;5:3u");
    assert_eq!(terminal.see("3u"), "^[[92;5:3u");
    terminal.press("\x1b");
    terminal.see("^[");
}

#[test]
fn the_detach_key_can_be_changed_or_turned_off() {
    let home = Home::new();
    home.configure("detach_key = \"ctrl-]\"");
    home.start("local", "stty raw -echo; echo raw; exec cat -v");
    let mut changed = Terminal::boxterm(&home, "attach");
    changed.see("raw");
    changed.press(DETACH);
    changed.see("^\\");
    changed.press("\x1d");
    assert_eq!(changed.finish(), 0);
    let mut off = Terminal::boxterm(&home, "attach --detach-key none");
    off.see("raw");
    off.press("\x1d\x1c");
    off.see("^]^\\");
}

#[test]
fn the_detach_key_works_behind_a_paste_that_a_frozen_server_never_takes() {
    let home = Home::new();
    let server = home.serve("");
    let mut terminal = Terminal::boxterm(
        &home,
        "attach local -- sh -c 'stty raw -echo; echo raw; exec sleep 1000'",
    );
    terminal.see("raw");
    signal(server, Signal::STOP);
    terminal.press(paste_of(1_000_000));
    terminal.press(DETACH);
    let status = terminal.finish();
    signal(server, Signal::CONT);
    assert_eq!(status, 0);
}

#[test]
fn a_new_shell_is_offered_after_a_kill_or_a_stop() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(&home, "attach");
    for (command, reason) in [("kill local", "(killed)"), ("stop", "(server_stopped)")] {
        terminal.see(PROMPT);
        home.ok(command);
        terminal.see(reason);
        terminal.see("q: quit");
        terminal.press("\r");
    }
    terminal.see(PROMPT);
    let mut never_offers = Terminal::boxterm(&home, "attach --no-create");
    never_offers.see(PROMPT);
    home.ok("kill local");
    assert_eq!(never_offers.finish(), 255);
}

#[test]
fn without_a_terminal_bytes_pass_bare_and_the_end_of_input_only_stops_input() {
    let home = Home::new();
    home.start(
        "local",
        "stty raw -echo; echo raw; head -c 3 | od -An -c; sleep 0.2; stty size; exit 5",
    );
    home.see("local", "raw");
    let ran = home.sh(r"printf 'a\034b' | boxterm attach");
    assert_eq!((ran.status, &*ran.out), (5, "raw\n   a 034   b\n24 80\n"));
}

#[test]
fn a_read_only_client_neither_types_nor_resizes() {
    let home = Home::new();
    home.ok("new local");
    let mut watcher = Terminal::open(&home, "boxterm attach --read-only", 100, 30);
    watcher.see(PROMPT);
    watcher.press(format!("exit\r{DETACH}"));
    assert_eq!(watcher.finish(), 0);
    let session = home.session_when("local/main", "clients", 0);
    assert_eq!((&session["cols"], &session["bytes_in"]), (&80.into(), &0.into()));
}

#[test]
fn attaching_from_inside_the_session_is_refused_even_by_way_of_another() {
    let home = Home::new();
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see(PROMPT);
    terminal.press("boxterm attach\r");
    terminal.see("feed its output back");
    terminal.see(PROMPT);
    terminal.press("boxterm attach local/inner\r");
    terminal.see(PROMPT);
    terminal.press("boxterm attach local/main\r");
    terminal.see("feed its output back");
}

#[test]
fn after_a_cut_it_says_so_and_resumes_exactly() {
    let home = Home::new();
    home.start(
        "local",
        r"stty -echo; seq 100; until [ -e go ]; do sleep 0.02; done; seq 101 200; exec cat",
    );
    let proxy = Proxy::start(&home);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    terminal.see("100\r\n");
    proxy.refuses.store(true, SeqCst);
    proxy.cut();
    terminal.see("reconnecting");
    let tries = proxy.accepted.load(SeqCst);
    home.write("go", "");
    home.see("local", "200");
    until("it has tried again", || proxy.accepted.load(SeqCst) > tries);
    proxy.refuses.store(false, SeqCst);
    let missed = terminal.see("200\r\n");
    assert_eq!(
        missed.rsplit_once("\x1b8").unwrap().1,
        &numbered_lines(200)[numbered_lines(100).len()..]
    );
    terminal.press("typed\r");
    assert_eq!(terminal.see("typed"), "typed");
}

#[test]
fn a_notice_never_lands_inside_a_sequence() {
    let home = Home::new();
    home.start("local", r"stty -echo; read x; printf 'a\033[3'; until [ -e go ]; do sleep 0.02; done; printf '1mred'; cat");
    let proxy = Proxy::start(&home);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    home.session_when("local/main", "clients", 1);
    terminal.press("\r");
    terminal.see("a\x1b[3");
    proxy.refuses.store(true, SeqCst);
    proxy.cut();
    assert!(terminal.see("reconnecting").starts_with('\x18'));
    home.write("go", "");
    proxy.refuses.store(false, SeqCst);
    terminal.see("\x1b[31mred");
}

#[test]
fn both_ends_notice_a_silent_link() {
    let home = Home::new();
    home.ok("new local");
    let proxy = Proxy::start(&home);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    terminal.see(PROMPT);
    proxy.go_silent();
    terminal.see("reconnecting");
    terminal.see("\x1b[M");
    home.session_when("local/main", "clients", 1);
    terminal.press("echo back$((6*7))\r");
    terminal.see("back42");
}

#[test]
fn over_a_slow_link_little_output_is_queued_ahead_of_ctrl_c() {
    let home = Home::new();
    home.ok("new local");
    let proxy = Proxy::start(&home);
    proxy.bytes_per_sec.store(100_000, SeqCst);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    terminal.see(PROMPT);
    terminal.press("yes\r");
    until("the window has had time to open", || terminal.output().len() > 400_000);
    let before = terminal.output().len();
    terminal.press("\x03");
    terminal.see(PROMPT);
    let queued = terminal.output().len() - before;
    assert!(queued < 300_000, "{queued} bytes is over three seconds of this link");
    assert_has(&home.http("GET /metrics", "").1, "boxterm_resyncs_total 0");
}

#[test]
fn the_terminal_may_be_given_as_dev_tty() {
    let home = Home::new();
    let mut terminal = Terminal::open(&home, "sh -c 'exec boxterm attach </dev/tty'", 80, 24);
    terminal.see(PROMPT);
    terminal.press("exit 3\r");
    assert_eq!(terminal.finish(), 3);
}
