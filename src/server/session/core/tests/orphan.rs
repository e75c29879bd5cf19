//! A shell that is left alone: holding its timer while it is busy, and keeping its output.

use std::time::Duration;

use super::{Harness, MS, SECOND, request, running};
use crate::protocol::*;
use crate::server::session::core::{CoreEvent, Stage};
use crate::server::session::request::{CaptureExtent, CaptureRequest, Request};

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

const TEN_MINUTES: Duration = Duration::from_mins(10);
const HOUR: Duration = Duration::from_hours(1);

fn by_default(job: Option<&str>) -> Harness {
    let rule = KeepRule::new(SessionChange::default());
    let mut session = Harness::with_rule(Stage::Running, rule, 4096, 4096);
    session.shell.job = job.map(Into::into);
    session
}

#[test]
fn by_default_a_shell_at_its_prompt_ends_after_ten_minutes_whatever_it_prints() {
    let mut session = by_default(None);
    session.advance(TEN_MINUTES / 2);
    session.print("a clock in the prompt");
    session.crash();
    session.happens_after(TEN_MINUTES / 2, is_ended);
}

#[test]
fn by_default_a_shell_is_kept_until_ten_minutes_after_its_job_is_seen_to_end() {
    for crashes in [false, true] {
        let mut session = by_default(Some("vim"));
        session.advance(5 * HOUR + 123 * SECOND);
        session.shell.job = None;
        session.print("$ ");
        if crashes {
            session.crash();
        }
        session.happens_after(TEN_MINUTES + SECOND * u32::from(!crashes), is_ended);
    }
}

#[test]
fn by_default_a_job_is_kept_for_a_day_from_its_last_client_through_a_crash() {
    let mut session = by_default(Some("make"));
    session.advance(20 * HOUR);
    let id = session.attach(request());
    session.handle(CoreEvent::Lost(id));
    session.advance(20 * HOUR);
    session.print("more");
    session.crash();
    session.happens_after(4 * HOUR, is_ended);
    assert!(session.shell.hung_up.unwrap().message.contains("the longest that a job is kept"));
}

#[test]
fn by_default_output_counts_as_a_job_where_nothing_else_tells() {
    let mut session = by_default(None);
    session.shell.is_opaque = true;
    for _ in 0..10 {
        session.advance(TEN_MINUTES - 2 * SECOND);
        session.print(".");
    }
    session.advance(SECOND);
    session.happens_after(TEN_MINUTES, is_ended);
}

#[test]
fn a_timeout_that_is_given_later_or_a_refusal_of_while_busy_replaces_the_default() {
    let changes = [(Some(Keep(Some(TEN_MINUTES))), None), (None, Some(false))];
    for (keep, keep_while_busy) in changes {
        let mut session = by_default(Some("make"));
        session.ask(Request::Keep(SessionChange { keep, keep_while_busy }));
        session.happens_after(TEN_MINUTES, is_ended);
    }
}

#[test]
fn neither_a_job_nor_output_holds_a_timeout_that_was_given() {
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
        session.handle(CoreEvent::Job { is_running: Some(false) });
        assert!(!is_ended(&session));
    }
}

fn ended_alone() -> Harness {
    let mut session = running();
    session.print("failed");
    session.handle(CoreEvent::Ended(Close::new(Reason::Exited, "")));
    session
}

#[test]
fn an_output_that_nobody_has_seen_is_kept_for_a_day_even_through_a_crash_and_a_peek() {
    let mut session = ended_alone();
    session.advance(3600 * SECOND);
    session.crash();
    session.ask(Request::Capture(CaptureRequest {
        extent: CaptureExtent::Screen,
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
                extent: CaptureExtent::Screen,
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
