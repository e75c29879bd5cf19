//! Input exactly once, over cuts and restarts, and pipes that lose nothing.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Longer than keys are kept for in an outage that is no restart. The length is the case being tested.
const LONG_OUTAGE: Duration = Duration::from_millis(5500);

/// A terminal on a shell, by way of a link that can be cut.
fn attach_by_proxy(home: &Home) -> (Terminal, Arc<Proxy>) {
    let proxy = Proxy::start(home);
    let terminal = Terminal::boxterm(home, "attach --socket link");
    home.session_when("local/main", "clients", 1);
    (terminal, proxy)
}

fn type_during_outage(terminal: &mut Terminal, proxy: &Proxy, keys: &str, length: Duration) {
    proxy.refuses.store(true, SeqCst);
    proxy.cut();
    terminal.see("reconnecting");
    terminal.press(keys);
    std::thread::sleep(length);
    proxy.refuses.store(false, SeqCst);
}

#[test]
fn the_server_says_how_much_it_has_drops_repeats_and_replaces_the_stale_connection() {
    let home = Home::new();
    home.start("local", "stty raw -echo; echo raw; exec cat");
    let mut stale = Panel::open(&home, "box=local&client=me");
    assert_eq!(stale.hello["input"], json!({"received": 0, "resumed": false}));
    stale.see("raw");
    stale.send("abc");
    stale.see("abc");

    let mut again = Panel::open(&home, "box=local&client=me&input=1");
    assert_eq!(again.hello["input"], json!({"received": 3, "resumed": true}));
    stale.send("late");
    assert_eq!(stale.message("error")["code"], "replaced");
    assert_eq!(home.session("local/main")["clients"], 1);
    again.send("b");
    again.send("cde");
    again.see("de");
    assert_eq!(home.ok("capture local --since 0"), "raw\nabcde");

    let gap = Panel::connect(&home, "box=local&client=me&input=6").message("error");
    assert_has(gap["message"].as_str().unwrap(), "the server has 5 bytes");
    again.send(vec![b'.'; 20_000]);
    assert_eq!(again.message("input_ack")["offset"], 20_005);
    home.ok("restart");
    assert_eq!(Panel::open(&home, "box=local&client=me").hello["input"]["received"], 20_005);
    assert_eq!(Panel::open(&home, "box=local").hello["input"], json!(null));
}

#[test]
fn piped_lines_that_a_link_swallowed_arrive_once() {
    let home = Home::new();
    home.start("local", "stty raw -echo; echo raw; head -n 3000 > got");
    home.see("local", "raw");
    let proxy = Proxy::start(&home);
    let mut attach = home.command("attach --socket link");
    let mut attach = attach.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let thirds = [0, 1000, 2000]
        .map(|first| (first..first + 1000).map(|n| format!("{n}\n")).collect::<String>());
    let mut pipe = attach.stdin.take().unwrap();

    pipe.write_all(thirds[0].as_bytes()).unwrap();
    home.session_when("local/main", "bytes_in", thirds[0].len());
    proxy.go_silent();
    pipe.write_all(thirds[1].as_bytes()).unwrap();
    until("the link has swallowed it", || proxy.swallowed.load(SeqCst) >= thirds[1].len());
    proxy.cut();
    pipe.write_all(thirds[2].as_bytes()).unwrap();
    drop(pipe);
    assert_eq!(until_some("attach exits", || attach.try_wait().unwrap()).code(), Some(0));
    assert!(home.read("got") == thirds.concat());
}

#[test]
fn a_line_typed_across_a_short_cut_runs_whole() {
    let home = Home::new();
    home.ok("new local");
    let (mut terminal, proxy) = attach_by_proxy(&home);
    terminal.see(PROMPT);
    terminal.press("echo ran:/tmp/x");
    terminal.see("/tmp/x");
    proxy.go_silent();
    terminal.press("/only");
    until("the link has swallowed it", || proxy.swallowed.load(SeqCst) >= 5);
    type_during_outage(&mut terminal, &proxy, "/this", Duration::ZERO);
    terminal.press("\r");
    assert_has(&home.see("local", "^ran:.*\n"), "\nran:/tmp/x/only/this\n");
}

#[test]
fn after_a_long_outage_the_user_is_told_and_no_line_runs_with_a_piece_missing() {
    for (away, after) in [("/only/this\r", ""), ("/only", "/this\r")] {
        let home = Home::new();
        home.ok("new local");
        let (mut terminal, proxy) = attach_by_proxy(&home);
        terminal.see(PROMPT);
        terminal.press("echo ran:/tmp/x");
        terminal.see("/tmp/x");
        type_during_outage(&mut terminal, &proxy, away, LONG_OUTAGE);
        terminal.see("were dropped");
        terminal.press(format!("{after}echo next$((6*7))\r"));
        let text = home.see("local", "^next42");
        assert!(
            !text.contains("\nran:") && !text.contains("only") && !text.contains("this"),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs PowerShell: run scripts/test"]
fn conda_powershell_erases_a_broken_line_with_the_keys_of_windows() {
    let home = Home::new();
    let setup = "Set-PSReadLineOption -EditMode Windows; \
        Set-PSReadLineKeyHandler Ctrl+Home BackwardDeleteInput; \
        Set-PSReadLineKeyHandler Ctrl+End ForwardDeleteInput; \
        Write-Host \"`e[?9001hset$(1)up\"";
    home.ok(&format!("new local -- {} -NoExit -c '{setup}'", extra_program("pwsh")));
    home.see("local", "set1up\\s+PS ");
    let (mut terminal, proxy) = attach_by_proxy(&home);
    terminal.see("PS ");
    terminal.press("touch ran head");
    home.see("local", "head");
    type_during_outage(&mut terminal, &proxy, "tail\r", LONG_OUTAGE);
    terminal.see("were dropped");
    terminal.press("touch next\r");
    until_some("the next line to run", || home.read_if_there("next"));
    assert_eq!(home.read_if_there("ran"), None);
}

#[test]
#[ignore = "needs zsh and fish: run scripts/test"]
fn the_start_of_a_broken_line_is_erased_in_every_editing_mode() {
    let shells = [
        ("zsh -f", "bindkey -v"),
        ("zsh -f", "bindkey -e"),
        ("bash --norc", "set -o vi"),
        ("bash --norc", "set -o emacs"),
        ("fish", "fish_vi_key_bindings"),
        ("fish", "fish_default_key_bindings"),
    ];
    let check = |(shell, setup): (&str, &str)| {
        let home = Home::new();
        home.ok(&format!("new local -- {shell}"));
        let (mut terminal, proxy) = attach_by_proxy(&home);
        terminal.see("\x1b[?2004h");
        terminal.press(format!("{setup}; printf 'set%s\\n' up\r"));
        terminal.see("setup");
        terminal.see("\x1b[?2004h");
        terminal.press("touch ran ");
        home.see("local", "touch ran");
        // In vi mode, Ctrl-U erases no further back than this.
        terminal.press(if setup.contains(" -v") || setup.contains(" vi") { "\x1bA" } else { "" });
        terminal.press("head");
        home.see("local", "head");
        type_during_outage(&mut terminal, &proxy, "tail\r", LONG_OUTAGE);
        terminal.see("were dropped");
        terminal.press("printf 'next%s\\n' 42\r");
        terminal.see("next42");
        assert!(!home.path("ran").exists(), "{shell}: {setup}");
    };
    std::thread::scope(|scope| {
        shells.into_iter().for_each(|it| _ = scope.spawn(move || check(it)))
    });
}

#[test]
fn over_a_full_screen_program_the_notice_is_painted_away_when_typing_goes_on() {
    let home = Home::new();
    home.start("local", r"stty raw -echo; printf '\033[?1049hframe:'; exec cat -v");
    let (mut terminal, proxy) = attach_by_proxy(&home);
    terminal.see("frame:");
    terminal.press("a");
    home.see("local", "frame:a");
    type_during_outage(&mut terminal, &proxy, "b\r", LONG_OUTAGE);
    terminal.see("press Ctrl-C or Ctrl-U");
    terminal.press("c\r\x03");
    terminal.see("frame:a");
    terminal.press("d");
    home.see("local", "d");
    assert_eq!(home.ok("capture local"), "frame:a^Cd\n");
}

#[test]
fn keys_typed_during_a_long_restart_arrive_once() {
    let home = Home::new();
    home.serve("");
    home.start("local", "stty raw -echo; echo raw; exec cat");
    let mut terminal = Terminal::boxterm(&home, "attach");
    terminal.see("raw");
    let slow = format!(
        "#!/bin/sh\n[ -n \"$BOXTERM_TAKE_OVER\" ] && until [ -e go ]; do sleep 0.05; done\nexec {BOXTERM} \"$@\""
    );
    home.write_program("bin/boxterm", &slow);
    let restart = home.spawn("restart");
    terminal.see("reconnecting");
    terminal.press("kept");
    home.write("go", "");
    assert_eq!(ran(restart.wait_with_output().unwrap()).status, 0);
    terminal.see("\x1b[M");
    terminal.press(".");
    home.see("local", "\\.");
    assert_eq!(home.ok("capture local --since 0"), "raw\nkept.");
}

#[test]
fn a_reply_that_is_resent_after_the_server_has_answered_is_dropped() {
    let home = Home::new();
    home.start(
        "local",
        r"stty raw -echo; echo raw; head -c 1 >/dev/null; printf '\033[c'; exec cat -v",
    );
    let mut cut = Panel::open(&home, "box=local&client=me");
    cut.see("raw");
    cut.send("x");
    cut.see("\x1b[c");
    let mut again = Panel::open(&home, &format!("box=local&client=me&{}", cut.resume_query()));
    again.see("22c");
    again.send("\x1b[?6c");
    again.send(".");
    again.see(".");
    assert_eq!(home.ok("capture local --since 0"), "raw\n^[[?62;22c.");
}

#[test]
fn a_pipe_whose_reader_pauses_slows_the_shell_and_loses_nothing_to_a_restart_or_a_cut() {
    let home = Home::new();
    home.serve("");
    let proxy = Proxy::start(&home);
    let mut attach = home.spawn("attach local/big --socket link -- seq 2000000");
    home.session_when("local/big", "clients", 1);
    // Longer than the shell waits for a terminal. The length is the case being tested.
    std::thread::sleep(Duration::from_secs(4));
    assert!(home.session("local/big")["bytes_out"].as_u64() < Some(1_000_000));
    home.ok("restart");
    let mut first = vec![0; 5_000_000];
    attach.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    proxy.cut();
    let rest = ran(attach.wait_with_output().unwrap());
    assert_eq!(rest.status, 0, "{}", rest.err);
    assert!(String::from_utf8(first).unwrap() + &rest.out == numbered_lines(2_000_000));
}

#[test]
fn a_pipe_that_is_cut_during_a_replay_loses_and_repeats_nothing() {
    let home = Home::new();
    home.start("local", "seq 10000; read x; until [ -e go ]; do sleep 0.02; done; seq 10001 20000");
    home.see("local", "10000");
    let proxy = Proxy::start(&home);
    let expected = numbered_lines(20_000).replace("\n10000\r\n", "\n10000\r\nlive\r\n");

    // Past `hello`, and short of `ready`: in the first replay, and then in that of a resume.
    proxy.cuts_next_after.store(30_000, SeqCst);
    let mut attach = home.command("attach --socket link");
    let got = std::fs::File::create(home.path("got")).unwrap();
    let attach = attach.stdout(got).stderr(Stdio::piped()).spawn().unwrap();
    until("it has the first replay", || home.read("got").ends_with("\n10000\r\n"));
    home.enter("local", "live");
    until("it has what came after", || home.read("got").ends_with("live\r\n"));
    signal(attach.id().into(), Signal::STOP);
    proxy.cut();
    home.write("go", "");
    home.close_of("local/main");
    proxy.cuts_next_after.store(30_000, SeqCst);
    signal(attach.id().into(), Signal::CONT);

    let ran = finished(attach);
    assert_eq!((ran.status, proxy.accepted.load(SeqCst)), (0, 4), "{}", ran.err);
    assert!(home.read("got") == expected);
}

#[test]
fn a_pipe_that_did_miss_output_fails() {
    let home = Home::new();
    home.start("local", "until [ -e go ]; do sleep 0.02; done; seq 200000");
    let proxy = Proxy::start(&home);
    let mut attach = home.spawn("attach --socket link");
    home.session_when("local/main", "clients", 1);
    // It has had its `hello` once its own output comes back.
    home.ok("send local x");
    attach.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(attach.id().into(), Signal::STOP);
    proxy.cut();
    home.write("go", "");
    home.close_of("local/main");
    signal(attach.id().into(), Signal::CONT);
    let ran = ran(attach.wait_with_output().unwrap());
    assert_eq!(ran.status, 255);
    assert_has(&ran.err, "some output was skipped; the shell exited with status 0");
}

#[test]
fn all_that_a_client_sent_before_it_hung_up_is_typed_though_it_cannot_be_written_to() {
    let home = Home::new();
    home.start("local", "echo ready; head -n 1 >typed; exec cat");
    home.see("local", "ready");
    let (mut panel, [server, _]) = (Panel::open(&home, "box=local"), home.processes());
    // So that the echo of the first keys is due while the rest are still in the socket.
    signal(server, Signal::STOP);
    let line = "k".repeat(200) + "\n";
    line.bytes().for_each(|key| panel.send([key]));
    drop(panel);
    signal(server, Signal::CONT);
    home.session_when("local/main", "clients", 0);
    assert_eq!(home.session("local/main")["bytes_in"], line.len());
    until("it is all typed", || home.read("typed") == line);
}
