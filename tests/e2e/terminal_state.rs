//! What a terminal remembers beside its cells: it comes back, it is undone, and what we claim is so.

use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn the_directory_and_modes_on_no_list_come_back_long_after_they_were_set_and_are_undone() {
    let home = Home::new();
    let set = r"\033]7;file://box/srv\007\033[?7727h\033[?69h\033[10;40s\033]22;text\007\033[3g";
    home.start("local", &format!("printf '{set}'; yes '' | head -n 200000; echo end; exec cat"));
    home.see("local", "end");
    let mut terminal = Terminal::boxterm(&home, "attach");
    let replay = terminal.see("end\r\n");
    for part in
        ["\x1b]7;file://box/srv\x1b\\", "\x1b[?7727h", "\x1b[?69h\x1b[10;40s", "\x1b]22;text"]
    {
        assert_has(&replay, part);
    }
    terminal.press(DETACH);
    let undo = terminal.see("[detached");
    for part in ["\x1b[?69l", "\x1b[?7727l", "\x1b]22;\x1b\\", "\x1b[9G\x1bH"] {
        assert_has(&undo, part);
    }
}

#[test]
fn a_program_that_is_told_that_we_report_sizes_gets_one_report_of_each() {
    let home = Home::new();
    home.start(
        "local",
        r"stty raw -echo; printf '\033[?2048$p\033[?2031$p\033[?2048h'; exec cat -v",
    );
    home.see("local", r"\[48;24;80;0;0t");
    let mut panel = Panel::open(&home, "box=local&cols=132&rows=43&width=1320&height=860");
    // As a terminal that has the mode would.
    panel.send("\x1b[48;43;132;860;1320t.");
    panel.see(".");
    let told = home.ok("capture local --since 0");
    assert_eq!(told.matches("^[[48;").count(), 2, "{told}");
    for part in ["^[[?2048;2$y", "^[[?2031;0$y", "^[[48;43;132;860;1320t."] {
        assert_has(&told, part);
    }
}

#[test]
#[ignore = "needs tmux and vim: run scripts/test"]
fn the_terminal_is_given_back_while_attach_is_stopped_and_then_repainted() {
    const MODES: &str = "alt=#{alternate_on} mouse=#{mouse_any_flag} keys=#{keypad_cursor_flag}";
    for stop in [Signal::TSTP, Signal::STOP] {
        let home = Home::new();
        let pane = Tmux::running(&home, 80, 20, "PS1='outer$ ' exec bash --norc", "outer$");
        pane.attach("local");
        pane.enter("seq 100 >text; vim -u NONE -N -c 'set mouse=a' text");
        let screen = pane.see("19\n\"text\"");
        let attach = children_of(pane.show("#{pane_pid}").parse().unwrap())[0];
        signal(attach, stop);
        pane.see("Stopped");
        if stop == Signal::TSTP {
            assert_eq!(pane.show(MODES), "alt=0 mouse=0 keys=0");
        }
        pane.enter("fg");
        pane.see_that("vim as it was", |now| now == screen);
        assert_eq!(pane.show(MODES), "alt=1 mouse=1 keys=1");
        // With no Enter, which a terminal that is not raw would wait for.
        pane.press("G");
        pane.see("100");
        pane.press("C-\\");
        pane.see("[detached");
        assert_eq!(pane.show(MODES), "alt=0 mouse=0 keys=0");
    }
}

#[test]
fn a_line_says_that_output_was_skipped_when_an_outage_outlasts_the_buffer() {
    let home = Home::new();
    home.ok("new local");
    let proxy = Proxy::start(&home);
    let mut terminal = Terminal::boxterm(&home, "attach --socket link");
    terminal.see(PROMPT);
    proxy.refuses.store(true, SeqCst);
    proxy.cut();
    terminal.see("reconnecting");
    home.enter("local", "seq 100000");
    home.see("local", "^100000$");
    proxy.refuses.store(false, SeqCst);
    terminal.see("KiB of output was skipped]\r\n");
    terminal.see("\n100000\r\n");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn attach_that_was_sent_to_the_background_leaves_the_terminal_with_its_settings() {
    let home = Home::new();
    let pane = Tmux::running(&home, 80, 20, "PS1='outer$ ' exec bash --norc", "outer$");
    // Inside the job, since bash puts the settings right after it.
    pane.enter("sh -c 'stty -g >before; boxterm attach; stty -g >after; echo left$((1))'");
    pane.see("ready>");
    let job = children_of(pane.show("#{pane_pid}").parse().unwrap())[0];
    let attach = children_of(job)[0];
    let until_stopped = || until("it stops", || process_stat(attach).unwrap()[0] == "T");
    signal(attach, Signal::TSTP);
    until_stopped();
    signal(job, Signal::TSTP);
    pane.see_that("a prompt", |screen| screen.trim_end().ends_with("outer$"));
    // It goes on while bash has the terminal set up for editing a line.
    signal(attach, Signal::CONT);
    until_stopped();
    pane.enter("fg");
    pane.see_that("the shell", |screen| screen.starts_with("ready>"));
    pane.press("C-\\");
    pane.see("left1");
    assert_eq!(home.read("after"), home.read("before"));
}
