//! Runs: their turns, their timeouts, and callers that come and go. The test plays the shell.

use std::time::Duration;

use super::{Harness, MS, SECOND, request, running};
use crate::protocol::*;
use crate::server::session::core::{CoreEvent, RequestId};
use crate::server::session::request::{CallerPosition, Request, Response, RunControl, RunRequest};
use crate::server::session::run::{Markers, Script};

struct Caller {
    id: RunId,
    request: RequestId,
    markers: Markers,
    told: CallerPosition,
}

impl Caller {
    fn ask(session: &mut Harness, name: &str, timeout: Option<Duration>) -> Self {
        let (id, script) = (RunId(name.into()), Script::new(name.as_bytes(), None).unwrap());
        let markers = script.markers.clone();
        let run = RunRequest { id: id.clone(), script: Some(script), timeout, acks: true };
        let request = session.ask(Request::Run(run));
        session.settle();
        Self { id, request, markers, told: CallerPosition::default() }
    }

    fn come_back(&mut self, session: &mut Harness) {
        let run = RunRequest { id: self.id.clone(), script: None, timeout: None, acks: true };
        self.request = session.ask(Request::Run(run));
    }

    fn has_turn(&self, session: &Harness) -> bool {
        let typed = String::from_utf8_lossy(&session.shell.received);
        [self.markers.hello(), self.markers.begin()]
            .iter()
            .any(|marker| typed.contains(marker.id()))
    }

    /// The shell answers the first line, and begins the script.
    fn begin(&self, session: &mut Harness) {
        assert!(self.has_turn(session));
        session.print(&format!("{}\\\\\x07", self.markers.hello().opener()));
        session.print(&format!("{}bash,i,\r\n\x07", self.markers.begin().opener()));
        session.shell.received.clear();
    }

    fn end(&self, session: &mut Harness, status: u8) {
        session.print(&format!("{}{status}\x07$ ", self.markers.end().opener()));
    }

    fn next(&mut self, session: &mut Harness) -> Option<RunMessage> {
        let reader = session.ask(Request::ReadRun(self.id.clone(), self.told.clone()));
        session.settle();
        let Some(reply) = session.replies.remove(&reader) else {
            session.handle(CoreEvent::Abandoned(reader));
            return None;
        };
        let Ok(Response::Ran(message)) = reply else { panic!("{reply:?}") };
        if let RunMessage::Started { offset } | RunMessage::Output { offset, .. } = message {
            self.told.offset = Some(offset);
            session.ask(Request::SteerRun(self.id.clone(), RunControl::Ack(offset)));
        }
        Some(message)
    }

    fn reason(&mut self, session: &mut Harness) -> Option<String> {
        let RunMessage::Waiting { reason, .. } = self.next(session)? else { panic!("it began") };
        Some(reason)
    }

    /// All that there is to read now.
    fn read(&mut self, session: &mut Harness) -> (String, Option<RunEnd>) {
        let mut output = Vec::new();
        loop {
            match self.next(session) {
                Some(RunMessage::Output { data, .. }) => output.extend(data.into_bytes().unwrap()),
                Some(RunMessage::Started { .. }) => {}
                Some(RunMessage::End(end)) => {
                    return (String::from_utf8(output).unwrap(), Some(end));
                }
                None => return (String::from_utf8(output).unwrap(), None),
                Some(other) => panic!("{other:?}"),
            }
        }
    }
}

fn at_a_prompt() -> Harness {
    let mut session = running();
    session.print("$ ");
    session
}

#[test]
fn callers_take_turns_in_the_order_in_which_they_came() {
    let mut session = at_a_prompt();
    let [mut first, mut second, third] =
        ["first", "second", "third"].map(|name| Caller::ask(&mut session, name, None));
    first.begin(&mut session);
    session.print("one\r\n");
    session.advance(299 * MS);
    assert_eq!(second.reason(&mut session), None);
    session.advance(MS);
    assert_eq!(second.reason(&mut session).unwrap(), "turn");
    assert!(session.shell.received.is_empty());
    first.end(&mut session, 3);
    assert!(second.has_turn(&session) && !third.has_turn(&session));
    let (output, end) = first.read(&mut session);
    assert_eq!((&*output, end.map(|end| (end.status, end.duration_ms))), ("one\n", Some((3, 300))));
}

#[test]
fn nothing_is_typed_into_a_half_typed_line_or_a_job() {
    let mut session = at_a_prompt();
    let person = session.attach(request());
    session.press(person, "make");
    session.print("make");
    let mut caller = Caller::ask(&mut session, "run", None);
    session.advance(5 * SECOND);
    assert_eq!(caller.reason(&mut session).unwrap(), "typing");
    session.press(person, "\r");
    session.shell.job = Some("make".into());
    session.print("\r\n");
    session.advance(5 * SECOND);
    assert_eq!(caller.reason(&mut session).unwrap(), "job");
    assert_eq!(session.shell.received, b"make\r");
    session.shell.job = None;
    session.print("$ ");
    session.advance(100 * MS);
    assert!(caller.has_turn(&session));
}

#[test]
fn a_timeout_tries_three_keys_and_then_gives_up() {
    let mut session = at_a_prompt();
    let mut caller = Caller::ask(&mut session, "run", Some(5 * SECOND));
    caller.begin(&mut session);
    for (after, keys) in [(5, "\x03"), (2, "\x03\x03"), (1, "\x03\x03\x1c")] {
        session.happens_after(after * SECOND, |session| session.shell.received == keys.as_bytes());
    }
    session.advance(SECOND - MS);
    assert_eq!(caller.read(&mut session).1, None);
    session.advance(MS);
    let end = caller.read(&mut session).1.unwrap();
    assert_eq!((end.status, end.timed_out), (STATUS_TIMEOUT, true));
    assert!(end.message.unwrap().contains("may still be running"));
}

#[test]
fn a_run_whose_caller_has_gone_before_its_turn_never_begins() {
    let mut session = at_a_prompt();
    let [first, second] = ["first", "second"].map(|name| Caller::ask(&mut session, name, None));
    first.begin(&mut session);
    session.handle(CoreEvent::Abandoned(second.request));
    first.end(&mut session, 0);
    session.advance(30 * SECOND);
    assert!(session.shell.received.is_empty());
}

#[test]
fn only_a_shell_that_the_last_run_left_at_its_prompt_gets_the_script_with_no_round_trip() {
    let mut session = at_a_prompt();
    let has_script = |caller: &Caller, session: &Harness| {
        String::from_utf8_lossy(&session.shell.received).contains(caller.markers.begin().id())
    };
    for (is_typed_into, is_at_once) in [(false, false), (false, true), (true, false), (false, true)]
    {
        if is_typed_into {
            let person = session.attach(request());
            session.press(person, "ls\r");
            session.print("ls\r\n$ ");
            session.handle(CoreEvent::Lost(person));
        }
        let caller = Caller::ask(&mut session, &fastrand::u64(..).to_string(), None);
        session.advance(200 * MS);
        assert_eq!(has_script(&caller, &session), is_at_once);
        caller.begin(&mut session);
        caller.end(&mut session, 0);
    }
}

#[test]
fn a_query_is_answered_only_if_the_command_then_waits_and_its_echo_is_no_output() {
    let mut session = at_a_prompt();
    let mut caller = Caller::ask(&mut session, "run", None);
    caller.begin(&mut session);
    session.print("\x1b[c and more data");
    session.advance(SECOND);
    session.print("\x1b[5n");
    session.happens_after(100 * MS, |session| session.shell.received == b"\x1b[0n");
    session.print("^[[0n.");
    caller.end(&mut session, 0);
    assert_eq!(caller.read(&mut session).0, "\x1b[c and more data\x1b[5n.");
    session.happens_after(100 * MS, |session| session.shell.received == b"\x1b[0n\x03");
}

#[test]
fn a_prompt_that_stays_in_the_output_fails_the_run() {
    let mut session = at_a_prompt();
    let mut caller = Caller::ask(&mut session, "run", None);
    caller.begin(&mut session);
    session.print("Name: ");
    session.advance(60 * SECOND);
    session.print("\r\nbash-5.2$ ");
    session.advance(3 * SECOND - MS);
    assert_eq!(caller.read(&mut session).1, None);
    session.advance(MS);
    assert!(caller.read(&mut session).1.unwrap().failed);
}

#[test]
fn a_shell_that_never_answers_fails_the_run() {
    let mut session = at_a_prompt();
    let mut caller = Caller::ask(&mut session, "run", None);
    session.print("eval: unknown");
    session.advance(2 * SECOND);
    session.advance(8 * SECOND - MS);
    assert_eq!(caller.reason(&mut session).unwrap(), "no_answer");
    session.advance(MS);
    assert!(caller.read(&mut session).1.unwrap().failed);
}

#[test]
fn the_shell_waits_a_minute_for_a_caller_that_was_cut_off_and_then_the_loss_is_said() {
    let flood = "x".repeat(50_000);
    for (absent, is_whole) in [(60 * SECOND - MS, true), (60 * SECOND, false)] {
        let mut session = at_a_prompt();
        let mut caller = Caller::ask(&mut session, "run", None);
        caller.begin(&mut session);
        session.handle(CoreEvent::Abandoned(caller.request));
        session.print(&flood);
        caller.end(&mut session, 0);
        session.advance(absent);
        caller.come_back(&mut session);
        let (output, end) = caller.read(&mut session);
        assert_eq!((output == flood, end.unwrap().failed), (is_whole, !is_whole));
    }
}

#[test]
fn a_run_and_its_timeout_go_on_after_a_crash() {
    let mut session = at_a_prompt();
    let mut caller = Caller::ask(&mut session, "run", Some(20 * SECOND));
    caller.begin(&mut session);
    session.print("before\r\n");
    assert_eq!(caller.read(&mut session), ("before\n".into(), None));
    session.advance(5 * SECOND);
    session.crash();
    session.print("after\r\n");
    caller.come_back(&mut session);
    session.happens_after(15 * SECOND, |session| session.shell.received == b"\x03");
    caller.end(&mut session, 130);
    let (output, end) = caller.read(&mut session);
    assert_eq!((&*output, end.unwrap().status), ("after\n", STATUS_TIMEOUT));
}
