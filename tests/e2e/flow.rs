//! Flow control: who the shell waits for, and what a slow client costs.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::support::*;

const FLOOD: &str = "stty -echo; echo go; read x; seq 400000; echo END; exec cat";

#[test]
fn a_slow_client_that_can_type_gets_every_byte() {
    for query in ["box=local", "box=local&ack=1"] {
        let home = Home::new();
        home.start("local", FLOOD);
        let mut panel = Panel::open(&home, query);
        panel.see("go\r\n");
        panel.live.clear();
        panel.send("\r");
        while !panel.live.ends_with(b"END\r\n") {
            let before = panel.live.len();
            assert!(panel.step());
            std::thread::sleep(std::time::Duration::from_micros(
                panel.live.len().saturating_sub(before) as u64,
            ));
        }
        assert!(
            panel.live == (numbered_lines(400_000) + "END\r\n").as_bytes() && !panel.got("resync"),
            "{query}"
        );
    }
}

#[test]
fn a_frozen_client_holds_up_nobody_and_ends_with_the_right_screen() {
    for query in ["box=local", "box=local&ack=1", "box=local&read_only=1"] {
        let home = Home::new();
        home.start("local", FLOOD);
        let mut frozen = Panel::open(&home, query);
        let mut reading = Panel::open(&home, "box=local&ack=1");
        reading.see("go\r\n");
        reading.send("\r");
        reading.see("END\r\n");
        assert!(
            reading.live.ends_with((numbered_lines(400_000) + "END\r\n").as_bytes())
                && !reading.got("resync")
        );
        assert_eq!(home.session("local/main")["clients"], 2);
        frozen.message("resync");
        frozen.message("ready");
        assert_has(&frozen.text(), "399999\r\n400000\r\nEND\r\n");
        reading.send("after\r");
        frozen.see("after");
    }
}

#[test]
fn without_acks_the_server_sends_only_a_window() {
    let home = Home::new();
    home.start("local", FLOOD);
    let mut panel = Panel::open(&home, "box=local&ack=1");
    panel.see("go\r\n");
    panel.acks = false;
    panel.send("\r");
    home.see("local", "END");
    panel.socket.get_ref().set_nonblocking(true).unwrap();
    panel.read_to_end();
    assert!((1..=64 * 1024).contains(&panel.live.len()), "{} bytes", panel.live.len());
}

#[test]
fn memory_is_bounded_whatever_is_printed_to_a_frozen_client() {
    let home = Home::new();
    let server = home.serve("");
    let script = r#"read x
        printf '\033]0;'; head -c 20000000 /dev/zero | tr '\0' x; printf '\007e'
        yes "$(printf '\314\201')" | tr -d '\n' | head -c 4000000
        yes "$(printf '\033[>1u\033[22t\033[6n')" | head -c 4000000
        printf '\030\nthe end\n'; exec sleep 1000"#;
    home.start("local", &format!("stty -echo -icanon; {script}"));
    let mut frozen = Panel::open(&home, "box=local");
    let before = resident_kib(server);
    frozen.send("\n");
    home.see("local", "the end");
    let grown = resident_kib(server).saturating_sub(before);
    assert!(grown < 12_000, "the server grew by {grown} KiB");
}

#[test]
fn a_stream_of_captures_does_not_starve_the_shell_or_its_clients() {
    let home = Home::new();
    home.start("local", "seq 60000; exec cat");
    let mut panel = Panel::open(&home, "box=local");
    panel.see("60000");
    let (captures, is_answered) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_answered.load(SeqCst) && captures.fetch_add(1, SeqCst) < 100 {
                    assert_eq!(home.http("GET /sessions/local/main/capture?history=1", "").0, 200);
                }
            });
        }
        until("the captures have begun", || captures.load(SeqCst) > 4);
        panel.send("typed\r");
        panel.see("typed\r\ntyped");
        is_answered.store(true, SeqCst);
    });
    assert!(captures.load(SeqCst) < 100, "the echo waited for all of them");
}

#[test]
fn a_resize_that_has_left_the_buffer_costs_no_memory() {
    const SESSIONS: u64 = 20;
    let home = Home::new();
    let server = home.serve("--buffer 4KiB");
    let before = resident_kib(server);
    for number in 0..SESSIONS {
        home.ok(&format!(
            "new local/{number} --size 200x24 -- sh -c 'echo go; read x; seq 5000; cat'"
        ));
        let mut panel = Panel::open(&home, &format!("box=local&session={number}"));
        panel.see("go");
        panel.resize(200, 50);
        panel.send("\r");
        panel.see("5000");
    }
    let each = resident_kib(server).saturating_sub(before) / SESSIONS;
    assert!(each < 2000, "the server grew by {each} KiB for each");
}

#[test]
fn redraws_are_followed_exactly_whether_they_are_cheap_or_costly() {
    let home = Home::new();
    // The first is emulated in the session's turn, and the second in a thread of its own.
    for (size, redraw) in [("80x24", r"\033[9Hsome text"), ("200x100", r"\033[9H\033[J\033[9L")] {
        let script = format!(
            r"printf 'first\033[3Hthird'; yes '{redraw}' | head -n 32000 | xargs -d '\n' printf %b
            printf '\033[9H\033[Jlast'"
        );
        let script = shell_words::quote(&script);
        home.ok(&format!("new local/{size} --size {size} -- sh -c {script}"));
        home.ok(&format!("wait local/{size}"));
        assert!(home.session(&format!("local/{size}"))["bytes_out"].as_u64() > Some(330_000));
        assert_eq!(home.ok(&format!("capture local/{size}")), "first\n\nthird\n\n\n\n\n\nlast\n");
    }
}

#[test]
fn a_paste_into_a_program_that_does_not_read_waits_without_spinning() {
    let home = Home::new();
    let server = home.serve("--max-input 64KiB");
    let paste = paste_of(2_000_000);
    let script = "stty raw -echo; echo raw; until [ -e go ]; do sleep 0.05; done; head -c 2000000 > got; echo done; cat";
    let mut terminal = Terminal::boxterm(&home, &format!("attach local -- sh -c '{script}'"));
    terminal.see("raw");
    terminal.press(&paste);
    let is_asleep = |pid: u64| {
        let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        tasks
            .filter_map(|task| process_stat(task.file_name().to_str()?.parse().ok()?))
            .all(|stat| stat[0] == "S")
    };
    until("both sleep", || (0..50).all(|_| is_asleep(server) && is_asleep(terminal.pid())));
    assert!(home.session("local/main")["bytes_in"].as_u64() < Some(300_000));
    assert_has(&home.fails(1, "send local more"), "--max-input");
    home.write("go", "");
    terminal.see("done");
    assert!(home.read("got").as_bytes() == paste);
}

#[test]
fn a_resize_to_almost_nothing_and_back_stays_within_the_documented_memory() {
    for (cols, rows) in [(200, 50), (1000, 500)] {
        let home = Home::new();
        let server = home.serve("");
        let script = "seq -f %0900g 200; echo done; exec cat";
        home.ok(&format!("new local --size {cols}x{rows} -- sh -c '{script}'"));
        let mut panel = Panel::open(&home, "box=local");
        panel.see("done");
        let before = peak_resident_kib(server);
        panel.resize(2, 1);
        panel.send("k");
        panel.see("k");
        panel.resize(cols, rows);
        home.session_when("local/main", "cols", cols);
        assert_has(&home.ok("capture local"), "done");
        assert_has(&home.ok("capture local --history"), "done");
        let grown = peak_resident_kib(server) - before;
        let bound = u64::from((2 * rows + 6000) * cols) * 24 / 1024;
        assert!(grown < bound, "at {cols}x{rows} the server grew by {grown} KiB, over {bound}");
    }
}

#[test]
fn output_goes_on_after_a_read_that_a_nearly_full_buffer_cut_short() {
    let home = Home::new();
    home.serve("--buffer 4KiB");
    // The buffer takes 5 KiB before it makes room.
    home.start("local", "stty -echo; printf %05110d 0; read x; printf %0100dend 0; exec cat");
    home.session_when("local/main", "bytes_out", 5110);
    home.enter("local", "");
    home.session_when("local/main", "bytes_out", 5213);
}
