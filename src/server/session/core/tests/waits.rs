//! Waiting for the output to be quiet.

use regex::Regex;

use super::harness::{Harness, SECOND, request, running};
use crate::protocol::*;
use crate::server::session::core::{Event, RequestId};
use crate::server::session::request::{Request, WaitRequest};

fn wait_for_quiet(session: &mut Harness, pattern: Option<&str>) -> RequestId {
    let pattern = pattern.map(|pattern| Regex::new(pattern).unwrap());
    session.ask(Request::Wait(WaitRequest {
        pattern,
        idle: Some(2 * SECOND),
        ..WaitRequest::default()
    }))
}

#[test]
fn quiet_counts_from_the_start_of_the_wait_and_from_each_output() {
    let mut session = running();
    session.advance(10 * SECOND);
    let wait = wait_for_quiet(&mut session, None);
    session.advance(SECOND);
    session.print("more");
    session.happens_after(2 * SECOND, |session| session.waited(wait).is_some());
    assert_eq!(session.waited(wait), Some(&Waited::Idle { offset: Offset(4) }));
}

#[test]
fn with_a_pattern_the_quiet_must_follow_the_match_unless_the_shell_ends() {
    let mut session = running();
    let wait = wait_for_quiet(&mut session, Some("one"));
    session.advance(10 * SECOND);
    session.print("one");
    session.happens_after(2 * SECOND, |session| session.waited(wait).is_some());
    assert_eq!(
        session.waited(wait),
        Some(&Waited::Matched { text: "one".into(), offset: Offset(3) })
    );

    let wait = wait_for_quiet(&mut session, Some("two"));
    session.print("two");
    session.handle(Event::Ended(Close::new(Reason::Exited, "")));
    session.settle();
    assert!(matches!(session.waited(wait), Some(Waited::Matched { .. })));
}

#[test]
fn a_shell_that_waits_for_a_client_is_not_quiet() {
    let mut session = running();
    let stalled = session.attach(TerminalRequest { lossless: true, tty: false, ..request() });
    let wait = wait_for_quiet(&mut session, None);
    session.print(&"x".repeat(20_000));
    session.advance(10 * SECOND);
    assert_eq!(session.waited(wait), None);
    session.handle(Event::Lost(stalled));
    session.happens_after(2 * SECOND, |session| session.waited(wait).is_some());
}
