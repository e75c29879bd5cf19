//! A session's status.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use proptest::prelude::*;

use super::*;
use crate::os::memory::{Cell, Slot};
use crate::protocol::{ProgramState, Status};
use crate::server::session::request::{SendRequest, WaitRequest};

const PROMPT: &str = "\x1b]133;A\x07";
const COMMAND: &str = "\x1b]133;C\x07";
const BASH_PROMPT: &str = "\x1b[?2004h";
const BASH_COMMAND: &str = "\x1b[?2004l";

impl Harness {
    fn status(&self) -> Option<&Status> {
        self.core.io.status.current()
    }

    fn summary(&self) -> String {
        self.status().map_or("-".into(), Status::summary)
    }

    fn report(&mut self, fields: &str) -> String {
        self.print(&report(fields));
        self.summary()
    }

    fn send(&mut self, text: &'static str) {
        self.ask(Request::Send(SendRequest { text: text.into(), ..Default::default() }));
        self.settle();
    }
}

fn report(fields: &str) -> String {
    format!("\x1b]7501;{fields}\x1b\\")
}

fn encoded(text: &str) -> String {
    STANDARD_NO_PAD.encode(text)
}

fn after(printed: &str) -> String {
    let mut session = running();
    session.print(printed);
    session.summary()
}

#[test]
fn a_notification_that_the_next_sequence_ends_counts_though_a_read_ends_in_between() {
    let mut session = running();
    session.print("\x1b]9;built\x1b");
    session.print("[m");
    assert_eq!(session.summary(), after("\x1b]9;built\x1b[m"));
    assert_eq!(session.summary(), "* done: built");
}

#[test]
fn each_kind_of_signal_gives_its_status() {
    for (printed, summary) in [
        ("error: it is blocked and done\r\n", "-"),
        ("\x1b]0;a title\x07\x1bP\x07\x1b\\", "-"),
        ("a\x07b", "* done"),
        ("\x1b]9;built\x07", "* done: built"),
        ("\x1b]9;42 tests failed\x07", "* done: 42 tests failed"),
        ("\x1b]9;9;/tmp\x07\x1b]9;12\x07", "-"),
        ("\x1b]9;4;1;40\x07", "working 40%"),
        ("\x1b]9;4;3\x07", "working"),
        ("\x1b]9;4;2;40\x07", "* error"),
        ("\x1b]9;4;1;40\x07\x1b]9;4;0\x07", "-"),
        ("\x1b]777;notify;make;a;b\x1b\\", "* done: make: a;b"),
        ("\x1b]777;precmd\x1b\\", "-"),
        ("\x1b]99;;hello\x1b\\", "* done: hello"),
        ("\x1b]99;i=1:d=0;he\x1b\\\x1b]99;i=1:d=0;llo\x1b\\", "-"),
        (
            "\x1b]99;i=1:d=0;hello\x1b\\\x1b]99;i=1:p=body:e=1;dGhlcmU=\x1b\\",
            "* done: hello: there",
        ),
        ("\x1b]99;i=1:p=?;\x1b\\\x1b]99;i=1:p=close;\x1b\\", "-"),
        ("\x1b]9;a\u{9b}\u{202e}\tb\x07", "* done: a b"),
        ("\x07\x1bc", "-"),
    ] {
        assert_eq!(after(printed), summary, "{printed:?}");
    }
}

#[test]
fn a_report_is_taken_skipped_or_discarded_as_its_specification_says() {
    let with_message = |text: &str| format!("state=done:msg={}", encoded(text));
    for (fields, summary) in [
        ("state=idle".into(), "idle"),
        ("state=working:progress=7:kind=auth".into(), "working 7%"),
        ("state=working:progress=101".into(), "working"),
        ("state=idle:state=blocked:kind=auth:oops:later=1".into(), "* blocked: auth"),
        ("state=blocked:kind=other".into(), "* blocked"),
        ("state=error:progress=5:title=YQ==:msg=Yg".into(), "* error: a: b"),
        ("progress=5".into(), "-"),
        ("state=asleep".into(), "-"),
        ("state=done:id=a//b".into(), "-"),
        ("state=done:id=a b".into(), "-"),
        (format!("state=done:id={}", "a/".repeat(8) + "a"), "-"),
        (format!("state=done:app={}", "a".repeat(33)), "-"),
        (format!("state=done:{}=1", "k".repeat(17)), "-"),
        ("state=done:msg=Y".into(), "-"),
        (with_message("a\x1b[2J"), "-"),
        (with_message(&"a".repeat(2049)), "-"),
        (format!("state=done:{}", "a=1:".repeat(1024)), "-"),
    ] {
        assert_eq!(running().report(&fields), summary, "{fields}");
    }
    let longest = running().report(&with_message(&"界".repeat(682)));
    assert_eq!(longest, format!("* done: {}…", "界".repeat(255)));
}

#[test]
fn of_several_tasks_the_one_that_needs_someone_shows() {
    let mut session = running();
    session.report("state=working:app=deploy");
    assert_eq!(session.report("state=done:id=eu"), "working");
    assert_eq!(session.report("state=blocked:id=us/east:kind=auth"), "* blocked: auth");
    assert_eq!(session.status().unwrap().app.as_deref(), Some("deploy"));
    assert_eq!(session.report("state=working:id=usa:progress=5"), "* blocked: auth");
    assert_eq!(session.report("state=clear:id=us"), "working 5%");
    for task in 0..100 {
        session.report(&format!("state=working:id=t{task}"));
    }
    assert_eq!(session.report("state=error"), "* error");
    assert_eq!((&*session.report("state=clear"), session.notified), ("-", 2));
}

#[test]
fn a_bell_or_a_progress_bar_takes_nothing_from_a_report() {
    for state in ["blocked", "error", "done"] {
        let reported = report(&format!("state={state}:msg={}", encoded("why")));
        assert_eq!(after(&format!("{reported}\x07\x1b]9;other\x07")), format!("* {state}: why"));
    }
    let working = report("state=working:progress=1");
    assert_eq!(after(&format!("\x1b]9;4;3\x07{working}\x1b]9;4;1;9\x07")), "working 1%");
    assert_eq!(after(&format!("{working}\x07")), "* done");
    assert_eq!(after(&format!("\x07{working}")), "* working 1%");
}

#[test]
fn only_a_command_of_over_15_seconds_has_its_end_shown() {
    for (begin, end, summary) in [
        (COMMAND, "\x1b]133;D;0\x07", "* done: exited with status 0 after 15s"),
        (COMMAND, "\x1b]133;D;2;aid=7\x07", "* error: exited with status 2 after 15s"),
        (COMMAND, PROMPT, "* done: ended after 15s"),
        (BASH_COMMAND, BASH_PROMPT, "* done: ended after 15s"),
    ] {
        for (took, summary) in [(15 * SECOND, "-"), (15 * SECOND + 2 * MS, summary)] {
            let mut session = running();
            session.print(&format!("{BASH_PROMPT}{begin}"));
            session.advance(took / 2);
            session.crash();
            session.advance(took / 2);
            session.print(end);
            assert_eq!(session.summary(), summary);
        }
    }
}

#[test]
fn a_prompt_ends_work_and_a_question_but_not_a_result() {
    for (state, left) in [("working", "-"), ("blocked", "-"), ("error", "* error")] {
        assert_eq!(after(&(report(&format!("state={state}")) + PROMPT)), left);
    }
    let mut session = running();
    session.report("state=blocked");
    session.print(BASH_PROMPT);
    assert_eq!(session.summary(), "* blocked", "that may be its own question");
    session.send("\x03");
    assert_eq!(session.summary(), "* blocked");
    session.print(BASH_PROMPT);
    assert_eq!(session.summary(), "-");
}

#[test]
fn a_terminal_in_sight_sees_an_end_and_typing_clears_it() {
    let mut session = running();
    session.socket_room = usize::MAX;
    session.attach(TerminalRequest { tty: false, ack: false, ..request() });
    let tab = session.attach(TerminalRequest { hidden: true, ..request() });
    assert_eq!((&*session.report("state=error"), session.notified), ("* error", 1));
    session.press(tab, "\x1b[I");
    assert_eq!(session.summary(), "* error", "a report of focus is no key");
    let shown = r#"{"type":"visibility","hidden":false}"#.into();
    session.socket(tab).to_server.push_back(Frame::Text(shown));
    session.settle();
    assert_eq!(session.summary(), "error");
    session.press(tab, "x");
    assert_eq!(session.summary(), "-");
    assert_eq!(session.report("state=done"), "done");
    assert_eq!((&*session.report("state=blocked"), session.notified), ("* blocked", 1));
}

#[test]
fn a_crash_neither_loses_a_signal_nor_repeats_one_that_was_dealt_with() {
    let mut session = running();
    session.print("\x07");
    session.send("x");
    session.crash();
    assert_eq!(session.summary(), "-");
    session.core.ring_mut().push(b"\x07");
    session.crash();
    assert_eq!((&*session.summary(), session.notified), ("* done", 2));
    session.crash();
    assert_eq!((&*session.summary(), session.notified), ("* done", 2));
}

#[test]
fn the_stored_sample_is_read() {
    let mut session = running();
    let sample = include_bytes!("../../../../../tests/formats/memory-1-status.json");
    Cell::new(&session.memory, Slot::Status).replace(&[sample]);
    session.crash();
    assert_eq!(session.summary(), "* blocked 5%: Sign in");
    assert_eq!(session.report("state=clear"), "* error: exited with status 2 after 16s");
}

#[test]
fn a_wait_returns_when_the_status_is_one_of_its_own() {
    let mut session = running();
    let states = vec![ProgramState::Blocked, ProgramState::Done];
    let wait = session.ask(Request::Wait(WaitRequest { states, ..Default::default() }));
    session.report("state=working");
    assert_eq!(session.waited(wait), None);
    session.report("state=done");
    assert!(
        matches!(session.waited(wait), Some(Waited::Status { status, .. }) if status.attention)
    );
}

#[test]
fn the_probe_gets_one_answer_before_that_to_the_attributes_whatever_the_terminal_knows() {
    let (probe, attributes) = ("\x1b]7501;?\x07", "\x1b[?62;22c");
    for reply in [None, Some(attributes.into()), Some(format!("\x1b]7501;?:a=b\x07{attributes}"))] {
        let mut session = running();
        let terminal = reply.as_ref().map(|_| session.attach(request()));
        session.print(&format!("{probe}\x1b[c"));
        terminal.zip(reply).into_iter().for_each(|(id, reply)| session.press(id, &reply));
        session.advance(5 * SECOND);
        assert_eq!(session.shell.received, format!("{probe}{attributes}").as_bytes());
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]
    #[test]
    fn the_status_is_plain_text_and_the_same_however_the_output_is_cut_by_reads_and_crashes(
        parts in proptest::collection::vec((
            crate::term::testing::noise(2),
            "\x07|\x1b\\](7501;(state=(working|blocked|done|error|clear):|id=[ab/]{1,3}:|msg=[A-Za-z]{0,8}:){1,3}|9;(4;[0-4];[0-9]|.{0,5})|99;(d=0|p=body|e=1)?;.{0,5}|133;[A-D])\x07",
        ), 0..10),
        (step, crashes) in (1..40usize, any::<bool>()),
    ) {
        let printed = Vec::from_iter(parts.iter().flat_map(|(noise, signal)| [noise, signal.as_bytes()].concat()));
        prop_assume!(printed.len() < 4000);
        let [whole, cut] = [(4000, false), (step, crashes)].map(|(step, crashes)| {
            let mut session = running();
            for chunk in printed.chunks(step) {
                session.shell.unread.extend(chunk);
                session.settle();
                crashes.then(|| session.crash());
            }
            session.status().cloned()
        });
        prop_assert!(!whole.iter().any(|status| status.summary().contains(char::is_control)));
        prop_assert_eq!(whole, cut);
    }
}
