//! Coming back, judged by tmux: a pane that left and returned against one that never left.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

const MODES: &str = "#{cursor_x},#{cursor_y} alt=#{alternate_on} cursor=#{cursor_flag} keys=#{keypad_cursor_flag} \
    keypad=#{keypad_flag} mouse=#{mouse_any_flag},#{mouse_sgr_flag} region=#{scroll_region_upper}-#{scroll_region_lower} \
    wrap=#{wrap_flag} insert=#{insert_flag}";

fn state(pane: &Tmux<'_>) -> String {
    format!("{}\n{}", pane.show(MODES), pane.ask(&["capture-pane", "-p", "-e"]))
}

#[track_caller]
fn assert_alike(returned: &Tmux<'_>, stayed: &Tmux<'_>) {
    until(&format!("it looks like\n{}", state(stayed)), || state(returned) == state(stayed));
}

#[test]
#[ignore = "needs tmux and vim: run scripts/test"]
fn vim_is_exact_long_after_its_set_up_has_left_the_buffer() {
    let home = Home::new();
    let stayed = Tmux::open(&home, 90, 25);
    stayed.attach("local");
    stayed.enter("echo before vim; seq -f 'line %g with some text after it' 9000 > text; vim -u NONE -N -c 'set number mouse=a hls' -c /some text");
    stayed.see("line 20 ");
    stayed.enter(
        ":for n in range(250) | exe \"norm \\<C-F>\" | redraw! | endfor | echo 'pag' . 'ed'",
    );
    stayed.see("paged");
    assert!(home.session("local/main")["bytes_out"].as_u64() > Some(330_000));
    let returned = Tmux::open(&home, 90, 25);
    returned.enter("echo old text; boxterm attach");
    assert_alike(&returned, &stayed);
    returned.enter(":q");
    returned.see("before vim");
    assert_alike(&returned, &stayed);
    assert_has(&returned.history(), "\nold text");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_scrollback_is_whole_in_a_terminal_of_any_size() {
    let home = Home::new();
    home.start("local", "seq -f 'line %g, long enough to wrap when narrow' 3000; exec cat");
    home.see("local", "line 3000");
    for (cols, rows) in [(80, 24), (120, 50), (30, 10), (80, 24)] {
        let pane = Tmux::open(&home, cols, rows);
        pane.enter("boxterm attach");
        home.session_when("local/main", "cols", cols);
        until("every line is there once, in order", || {
            let history = pane.history();
            history.lines().filter_map(|line| number_after(line, "line ")).eq(1..=3000)
        });
    }
}

#[test]
fn a_terminal_that_is_cut_during_its_replay_gets_its_scrollback_once() {
    let home = Home::new();
    home.start("local", "seq -f line%g. 10000; exec cat");
    home.see("local", "line10000");
    let proxy = Proxy::start(&home);
    proxy.cuts_next_after.store(80_000, std::sync::atomic::Ordering::SeqCst);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    assert_eq!(terminal.see("line10000.").matches("line1.").count(), 1);
    assert_eq!(proxy.accepted.load(std::sync::atomic::Ordering::SeqCst), 2);
}

#[test]
#[ignore = "needs tmux and less: run scripts/test"]
fn a_reconnect_leaves_no_mark_on_the_screen() {
    for program in ["seq 100", "seq 100 | less"] {
        let home = Home::new();
        let stayed = Tmux::open(&home, 80, 20);
        stayed.attach("local");
        let proxy = Proxy::start(&home);
        let cut = Tmux::open(&home, 80, 20);
        cut.attach("--socket link");
        cut.enter(program);
        cut.see(if program.ends_with("less") { "19\n:" } else { "100\nready>" });
        proxy.refuses.store(true, SeqCst);
        proxy.cut();
        cut.see("reconnecting");
        stayed.press("Enter Enter");
        proxy.refuses.store(false, SeqCst);
        cut.see_that("no notice", |screen| !screen.contains("reconnecting"));
        assert_alike(&cut, &stayed);
    }
}

#[test]
#[ignore = "needs tmux and vim: run scripts/test"]
fn detaching_from_vim_gives_the_terminal_back_as_it_was() {
    let home = Home::new();
    let pane = Tmux::open(&home, 80, 20);
    let modes = || pane.show(MODES).split_once(' ').unwrap().1.to_owned();
    let before = modes();
    pane.attach("local");
    pane.enter("vim -u NONE -N -c 'set mouse=a'");
    pane.see("VIM");
    pane.resize(100, 30);
    home.session_when("local/main", "cols", 100);
    pane.resize(80, 20);
    assert_ne!(modes(), before);
    pane.press("C-\\");
    pane.see("outer$");
    assert_eq!(modes(), before);
}
