//! A shell that is left alone: holding its timer while it is busy, and keeping its output.

use std::time::Duration;

use super::harness::{Harness, MS, SECOND, request, running};
use crate::protocol::*;
use crate::server::session::core::Event;
use crate::server::session::request::{CaptureRequest, Extent, Request};

fn kept_while_busy(keep: Duration) -> Harness {
    let mut session = running();
    session.shell.job = Some("make".into());
    session.ask(Request::Keep(SessionChange {
        keep: Some(Keep(Some(keep))),
        keep_while_busy: Some(true),
    }));
    session
}

fn is_ended(session: &Harness) -> bool {
    session.shell.hung_up.is_some()
}

#[test]
fn by_default_neither_a_job_nor_output_holds_the_timer() {
    let mut session = running();
    session.shell.job = Some("make".into());
    session.advance(50 * SECOND);
    session.print("more");
    session.happens_after(10 * SECOND, is_ended);
}

#[test]
fn a_silent_job_holds_the_timer_which_then_counts_from_the_last_output() {
    for (keep, left) in [(60 * SECOND, 60 * SECOND), (Duration::ZERO, SECOND)] {
        let mut session = kept_while_busy(keep);
        session.advance(1000 * SECOND + 500 * MS);
        session.shell.job = None;
        session.print("$ ");
        session.happens_after(left, is_ended);
        assert_eq!(session.shell.hung_up.unwrap().reason, Reason::Orphaned);
    }
}

#[test]
fn output_alone_holds_it_too() {
    let mut session = kept_while_busy(60 * SECOND);
    session.shell.job = None;
    for _ in 0..10 {
        session.advance(59 * SECOND);
        session.print(".");
    }
    session.happens_after(60 * SECOND, is_ended);
}

#[test]
fn a_late_answer_that_no_job_runs_does_not_end_a_shell_that_has_been_wanted_since() {
    let wants: [fn(&mut Harness); 2] =
        [|session| session.print("more"), |session| _ = session.attach(request())];
    for want in wants {
        let mut session = kept_while_busy(60 * SECOND);
        session.shell.is_slow_to_answer = true;
        session.advance(60 * SECOND);
        want(&mut session);
        session.handle(Event::Job { is_running: false });
        assert!(!is_ended(&session));
    }
}

fn ended_alone() -> Harness {
    let mut session = running();
    session.print("failed");
    session.handle(Event::Ended(Close::new(Reason::Exited, "")));
    session
}

#[test]
fn an_output_that_nobody_has_seen_is_kept_for_a_day_even_through_a_crash_and_a_peek() {
    let mut session = ended_alone();
    session.advance(3600 * SECOND);
    session.crash();
    session.ask(Request::Capture(CaptureRequest {
        extent: Extent::Screen,
        styled: false,
        peek: true,
    }));
    session.happens_after(23 * 3600 * SECOND, |session| session.has_expired);
}

#[test]
fn once_it_has_been_seen_it_is_kept_for_ten_minutes() {
    let looks: [fn(&mut Harness); 2] = [
        |session| _ = session.attach(request()),
        |session| {
            _ = session.ask(Request::Capture(CaptureRequest {
                extent: Extent::Screen,
                styled: false,
                peek: false,
            }))
        },
    ];
    for look in looks {
        let mut session = ended_alone();
        session.advance(3600 * SECOND);
        look(&mut session);
        session.happens_after(600 * SECOND, |session| session.has_expired);
    }
}
