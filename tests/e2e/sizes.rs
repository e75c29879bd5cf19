//! Clients of different sizes, and coming back at another size, with real programs in tmux.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

const SHELLS: [&str; 3] = [
    "-e PS1='ready> ' -- bash --norc",
    "-e PS1='ready> ' -- zsh -f",
    "-- fish -C 'function fish_prompt; echo -n \"ready> \"; end'",
];
const SIGN: &str = "[shell is ";
const LASTING: &str = "alt=#{alternate_on} #{scroll_region_upper}-#{scroll_region_lower} \
    wrap=#{wrap_flag} mouse=#{mouse_any_flag} keys=#{keypad_cursor_flag}";

fn cursor(pane: &Tmux<'_>) -> [usize; 2] {
    ["#{cursor_x}", "#{cursor_y}"].map(|format| pane.show(format).parse().unwrap())
}

/// Waits until `follower` has the rows of `leader`, around the same cursor, and a sign.
#[track_caller]
fn assert_follows(follower: &Tmux<'_>, leader: &Tmux<'_>) {
    let cols: usize = follower.show("#{pane_width}").parse().unwrap();
    let sign = format!("{SIGN}{}]", leader.show("#{pane_width}x#{pane_height}"));
    follower.see_that("what the leader does", |screen| {
        let ([x, y], [leader_x, leader_y]) = match leader.show("#{cursor_flag}") == "1" {
            true => (cursor(follower), cursor(leader)),
            false => Default::default(),
        };
        let whole = leader.screen();
        let is_true = |(row, shown): (usize, &str)| {
            let Some(row) = (row + leader_y).checked_sub(y) else { return true };
            let line = whole.lines().nth(row).unwrap_or("").chars();
            let part: String = line.skip(leader_x.saturating_sub(x)).take(cols).collect();
            shown == part.trim_end() || shown.ends_with(&sign)
        };
        screen.contains(&sign) && screen.lines().enumerate().all(is_true)
    });
}

/// The lines of a pane's scrollback and screen that have `label`.
fn lines_with(pane: &Tmux<'_>, label: &str) -> Vec<String> {
    let has_label = |line: &&str| line.contains(label);
    pane.history().lines().filter(has_label).map(|line| line.trim_end().into()).collect()
}

#[track_caller]
fn assert_numbered(pane: &Tmux<'_>, last: u64) {
    let numbers = || {
        let numbered = |line: &String| line.strip_prefix("line-")?.parse().ok();
        lines_with(pane, "line-").iter().filter_map(numbered).collect::<Vec<u64>>()
    };
    pane.see_that("the last line", |_| numbers().last() == Some(&last));
    assert_eq!(numbers(), Vec::from_iter(1..=last));
}

fn pair(home: &Home) -> [Tmux<'_>; 2] {
    [(150, 45), (104, 28)].map(|(cols, rows)| {
        let pane = Tmux::open(home, cols, rows);
        pane.attach("local");
        pane
    })
}

#[test]
#[ignore = "needs tmux, zsh and fish: run scripts/test"]
fn two_clients_take_turns_in_a_shell_and_each_sees_the_line_that_would_run() {
    for shell in SHELLS {
        let home = Home::new();
        // Or fish would begin to make them.
        home.write(".local/share/fish/generated_completions/none", "");
        home.ok(&format!("new local {shell}"));
        let [large, small] = &pair(&home);
        let mut words = String::new();
        for turn in 0..6 {
            let (leader, follower) = if turn % 2 == 0 { (large, small) } else { (small, large) };
            leader.enter(&format!("seq -f line-%g {} {}", turn * 50 + 1, turn * 50 + 50));
            leader.see(&format!("line-{}\nready>", turn * 50 + 50));
            assert_follows(follower, leader);
        }
        for turn in 0..6 {
            let (leader, follower) = if turn % 2 == 0 { (large, small) } else { (small, large) };
            let more = format!("{}{}.{turn}", if turn == 0 { "echo " } else { "" }, "w".repeat(60));
            leader.ask(&["send-keys", "-l", &more]);
            words += &more;
            leader.see_that(&format!("the whole line, once, in {shell}"), |screen| {
                screen.replace('\n', "").ends_with(&format!("line-300ready> {words}"))
            });
            assert_follows(follower, leader);
        }
        for pane in [large, small] {
            pane.press("C-e");
            pane.see_that("no sign", |screen| !screen.contains(SIGN));
            assert_numbered(pane, 300);
        }
    }
}

#[test]
#[ignore = "needs tmux and vim: run scripts/test"]
fn two_clients_take_turns_in_vim_and_the_last_is_left_with_its_whole_screen() {
    let home = Home::new();
    let [large, small] = pair(&home);
    small.enter(
        "seq -f line-%g 60; seq -f '%0140g' 900 >text; vim -u NONE -N -c 'set mouse=a ruler' text",
    );
    small.see("00001");
    for (turn, keys) in ["C-f", "G", "3 0 k $", "C-y C-y g g"].into_iter().enumerate() {
        let (leader, follower) = if turn % 2 == 0 { (&large, &small) } else { (&small, &large) };
        leader.press(keys);
        home.session_when("local/main", "rows", if turn % 2 == 0 { 45 } else { 28 });
        assert_follows(follower, leader);
    }
    small.enter(":q");
    small.see("line-60\nready>");
    small.press("C-\\");
    large.see_that("no sign", |screen| !screen.contains(SIGN));
    assert_eq!(large.show(LASTING), "alt=0 0-44 wrap=1 mouse=0 keys=0");
    large.enter("seq -f line-%g 61 200");
    assert_numbered(&large, 200);
    large.see_that("all 45 rows", |screen| screen.lines().nth(43) == Some("line-200"));
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn a_watcher_follows_through_cuts_and_a_restart_and_leaves_with_the_lines_in_its_scrollback() {
    let home = Home::new();
    let leader = Tmux::open(&home, 100, 30);
    leader.attach("local");
    let (proxy, watcher) = (Proxy::start(&home), Tmux::open(&home, 100, 30));
    watcher.attach("--read-only --socket link");
    let print = |first: u64| {
        leader.enter(&format!("seq -f line-%g {first} {}", first + 39));
        leader.see(&format!("line-{}\nready>", first + 39));
    };
    print(1);
    for (first, (cols, rows)) in
        [(41, (60, 12)), (81, (120, 50)), (121, (100, 30)), (161, (70, 20))]
    {
        proxy.refuses.store(true, SeqCst);
        proxy.cut();
        watcher.see("reconnecting");
        leader.resize(cols, rows);
        home.session_when("local/main", "cols", cols);
        print(first);
        proxy.refuses.store(false, SeqCst);
        watcher.see_that("no notice", |screen| !screen.contains("reconnecting"));
        watcher.see(&format!("line-{}\nready>", first + 39));
    }
    home.ok("restart");
    print(201);
    assert_follows(&watcher, &leader);
    watcher.press("C-\\");
    watcher.see("[detached");
    assert_numbered(&watcher, 240);
    assert_eq!(watcher.show("#{alternate_on} #{wrap_flag}"), "0 1");
}

#[test]
#[ignore = "needs tmux and zsh: run scripts/test"]
fn zsh_leaves_no_stray_marks_for_one_who_comes_back_narrower() {
    let home = Home::new();
    home.ok(&format!("new local --size 120x24 {}", SHELLS[1]));
    for number in 1..=30 {
        home.enter("local", &format!("seq -f line-%g {number} {number}"));
        let shown = format!("\nline-{number}\nready>");
        until("it has run", || home.ok("capture local").contains(&shown));
    }
    let pane = Tmux::open(&home, 80, 24);
    pane.attach("local");
    assert_numbered(&pane, 30);
    let history = pane.history();
    assert!(!history.lines().any(|line| matches!(line.trim(), "%" | "#")), "{history}");
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn a_command_that_wrapped_is_there_once_and_whole_for_one_who_comes_back_wider() {
    let home = Home::new();
    home.ok(&format!("new local {}", SHELLS[0]));
    let command = format!("seq -f line-%g 60 # {}", "wraps ".repeat(15).trim_end());
    home.enter("local", &format!("X{command}\x01\x04"));
    home.see("local", "line-60\nready>");
    for (cols, rows, keys) in
        [(140, 45, "C-e"), (140, 45, "C-l"), (50, 10, "C-e"), (100, 60, "C-e")]
    {
        let pane = Tmux::open(&home, cols, rows);
        pane.attach("local");
        pane.press(keys);
        pane.see_that("the effect of the key", |screen| keys != "C-l" || !screen.contains("line-"));
        assert_numbered(&pane, 60);
        assert_eq!(lines_with(&pane, "wraps"), [format!("ready> {command}")]);
    }
}

#[test]
#[ignore = "needs tmux and vim: run scripts/test"]
fn vim_does_not_use_up_the_shells_scrollback_nor_does_a_crash() {
    let home = Home::new();
    home.ok("new local");
    // Or the prompt could follow the command's echo, and share a row with the first line.
    home.see("local", PROMPT);
    home.enter("local", "seq -f 'text %0100g' 9000 >text; seq -f line-%g 200; vim -u NONE -N text");
    home.see("local", "text 0");
    home.enter(
        "local",
        ":for n in range(400) | exe \"norm \\<C-F>\" | redraw! | endfor | echo 'pag' . 'ed'",
    );
    home.see("local", "paged");
    assert!(home.session("local/main")["bytes_out"].as_u64() > Some(330_000));
    home.kill_server();
    until("the next server is up", || home.run("send local :q --enter").status == 0);
    until("vim has gone", || home.ok("capture local").ends_with("line-200\nready>\n"));
    let numbered: String = (1..=200).map(|number| format!("line-{number}\n")).collect();
    assert_has(&home.ok("capture local --history"), &numbered);
    for (cols, rows) in [(80, 24), (110, 40)] {
        let pane = Tmux::open(&home, cols, rows);
        pane.attach("local");
        assert_numbered(&pane, 200);
    }
}

#[test]
fn a_client_that_does_not_ask_to_fit_gets_the_bytes_and_a_resize_as_ever() {
    let home = Home::new();
    home.serve("");
    let mut plain = Panel::open(&home, "box=local&cols=80&rows=24");
    let mut leader = Panel::open(&home, "box=local&cols=50&rows=10&fit=emulate");
    assert_eq!(plain.message("resize")["cols"], 50);
    leader.send("echo one$((1))\r");
    plain.see("one1");
    assert!(!plain.got("view") && !plain.got("raw") && !plain.got("resync") && !leader.got("view"));
}
