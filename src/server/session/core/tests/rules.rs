//! One rule to a test, to the millisecond.

use std::time::Duration;

use regex::Regex;

use super::{Frame, Harness, MS, SECOND, SIZE, request, running};
use crate::protocol::*;
use crate::server::session::core::{
    ClientFrame, ClientId, CloseCause, CoreEvent, RequestId, Stage, StartSign, Transmit,
};
use crate::server::session::request::{Request, WaitRequest, *};
use crate::testing::session_info;

const SCREEN: CaptureRequest =
    CaptureRequest { extent: CaptureExtent::Screen, styled: false, peek: false };

const BUFFER: usize = 4096;

impl Harness {
    fn wait_for(
        &mut self,
        pattern: &str,
        since: Option<Offset>,
        timeout: Option<Duration>,
    ) -> RequestId {
        let pattern = Some(Regex::new(&format!("(?m){pattern}")).unwrap());
        let until = timeout.map(|timeout| self.now.instant + timeout);
        let id =
            self.ask(Request::Wait(WaitRequest { pattern, since, until, ..Default::default() }));
        self.settle();
        id
    }

    fn has_matched(&self, id: RequestId) -> bool {
        matches!(self.waited(id), Some(Waited::Matched { .. }))
    }
}

fn sized(cols: u16) -> TerminalRequest {
    TerminalRequest { size: Some(Size { cols, ..SIZE }), ..request() }
}

fn named(name: &str) -> TerminalRequest {
    TerminalRequest { client: Some(ClientName(name.into())), ..request() }
}

#[test]
fn the_orphan_timer_is_held_by_a_client_and_reset_by_a_capture_but_not_by_a_peek() {
    let mut session = running();
    session.advance(50 * SECOND);
    let client = session.attach(request());
    session.advance(20 * SECOND);
    session.handle(CoreEvent::Lost(client));
    session.advance(50 * SECOND);
    session.ask(Request::Capture(SCREEN));
    session.advance(50 * SECOND);
    session.ask(Request::Capture(CaptureRequest { peek: true, ..SCREEN }));
    session.happens_after(10 * SECOND, |session| session.shell.hung_up.is_some());
    assert_eq!(session.shell.hung_up.unwrap().reason, Reason::Orphaned);
}

#[test]
fn a_shell_is_not_orphaned_while_a_restart_has_its_client_away() {
    let mut session = Harness::new(Stage::Running, Keep(Some(Duration::ZERO)), 4096, 4096);
    session.attach(request());
    session.handle(CoreEvent::Freeze);
    session.advance(60 * SECOND);
    session.hand_over();
    session.happens_after(3 * SECOND, |session| session.shell.hung_up.is_some());
}

#[test]
fn input_is_held_while_the_transport_connects_but_for_a_lone_ctrl_c() {
    for (keys, held_for) in [("ls\r", Some(10 * SECOND)), ("\x03", None)] {
        let mut session = Harness::new(Stage::Starting(StartSign::Output), Keep(None), 4096, 4096);
        let client = session.attach(request());
        session.press(client, keys);
        held_for.into_iter().for_each(|time| {
            session.happens_after(time, |session| !session.shell.received.is_empty())
        });
        assert_eq!(session.shell.received, keys.as_bytes());
    }
}

#[test]
fn a_half_typed_line_is_not_written_once_the_session_is_ending() {
    let mut session = running();
    let client = session.attach(request());
    session.shell.is_deaf = true;
    session.press(client, "rm -r /");
    session.ask(Request::End(Close::new(Reason::Killed, "")));
    session.shell.is_deaf = false;
    session.press(client, "\r");
    assert_eq!(session.shell.received, b"");
}

#[test]
fn access_ends_at_the_instant_of_expiry_even_after_the_machine_has_slept() {
    let mut session = running();
    let expires_at = session.now.wall + 3 * SECOND;
    let [typist, idle] = [(); 2].map(|()| session.join(request(), Some(expires_at)));
    session.socket_room = 1;
    session.advance(3 * SECOND - MS);
    session.press(typist, "in time");
    // Only the wall clock goes on, and no timer has had its chance.
    session.now.wall += MS;
    session.handle(CoreEvent::Received(typist, ClientFrame::Input(b", too late")));
    assert!(session.core.poll_transmit(idle, session.now).is_none());
    session.settle();
    assert_eq!(session.shell.received, b"in time");
    for id in [typist, idle] {
        assert!(
            matches!(&session.socket(id).cause, Some(CloseCause::Error(error)) if error.code == ErrorCode::Unauthorized)
        );
    }
}

#[test]
fn the_shell_waits_2_s_for_a_terminal_and_for_a_lossless_pipe_as_long_as_its_link_lives() {
    for (lossless, patience) in [(false, 2 * SECOND), (true, DEAD_LINK_AFTER)] {
        let mut session = running();
        session.attach(TerminalRequest { lossless, tty: !lossless, ack: false, ..request() });
        session.print(&"x".repeat(20_000));
        session.happens_after(patience, |session| session.shell.unread.is_empty());
    }
}

#[test]
fn what_a_lossless_client_lacks_is_kept_for_5_s_after_a_cut() {
    let mut session = running();
    let pipe = session.attach(TerminalRequest { lossless: true, tty: false, ..named("pipe") });
    session.handle(CoreEvent::Lost(pipe));
    session.print(&"x".repeat(20_000));
    assert_eq!(session.shell.printed.len(), 4096);
    session.happens_after(5 * SECOND, |session| session.shell.unread.is_empty());
}

#[test]
fn a_client_that_replaces_its_connection_keeps_the_lead_and_the_size() {
    let mut session = running();
    session.attach(sized(30));
    session.attach(TerminalRequest { client: named("me").client, ..sized(40) });
    let resume = Some(Resume { instance: Instance(String::new()), offset: None });
    session.attach(TerminalRequest { client: named("me").client, resume, ..sized(40) });
    assert_eq!(session.shell.sizes.iter().map(|size| size.cols).collect::<Vec<_>>(), [30, 40]);
}

#[test]
fn a_restart_waits_for_a_silent_client_only_if_its_input_would_be_lost() {
    for (request, patience) in [(request(), 2 * SECOND), (named("me"), 500 * MS)] {
        let mut session = running();
        session.attach(request);
        session.handle(CoreEvent::Freeze);
        session.happens_after(patience, |session| session.core.is_frozen());
    }
}

#[test]
fn neither_kill_nor_restart_waits_for_a_job() {
    let stuck = || {
        let mut session = running();
        session.holds_jobs = true;
        session.print("\x1b[6n");
        assert!(session.job.is_some());
        session
    };
    let mut killed = stuck();
    let kill = killed.ask(Request::End(Close::new(Reason::Killed, "")));
    let close = killed.shell.hung_up.clone().unwrap();
    killed.handle(CoreEvent::Ended(close));
    killed.settle();
    assert!(killed.replies[&kill].is_ok() && killed.job.is_none());

    let mut restarted = stuck();
    restarted.handle(CoreEvent::Freeze);
    restarted.happens_after(500 * MS, |session| session.core.is_frozen());
    restarted.hand_over();
    restarted.settle();
    assert_eq!(restarted.shell.received, b"\x1b[1;1R");
}

#[test]
fn a_request_that_is_abandoned_takes_its_job_with_it() {
    let mut session = running();
    session.holds_jobs = true;
    let capture = session.ask(Request::Capture(SCREEN));
    session.settle();
    assert!(session.job.is_some());
    session.handle(CoreEvent::Abandoned(capture));
    assert!(session.job.is_none());
}

#[test]
fn a_wait_outlives_backspaces_that_erase_all_its_text() {
    let mut session = running();
    let wait = session.wait_for("^found", Some(Offset(0)), None);
    for text in ["é".repeat(20_000), "\x08".repeat(40_000), "界\nfound".into()] {
        assert!(!session.replies.contains_key(&wait));
        session.print(&text);
    }
    assert!(session.has_matched(wait));
}

#[test]
fn a_line_does_not_end_just_because_a_search_paused_there() {
    let mut session = running();
    session.print(&format!("{}\ndone.\n", "x".repeat(1019)));
    let [cut, whole] =
        ["^done$", "^done\\.$"].map(|pattern| session.wait_for(pattern, Some(Offset(0)), None));
    assert_eq!([cut, whole].map(|wait| session.has_matched(wait)), [false, true]);
}

#[test]
fn a_wait_takes_a_last_look_before_it_times_out_but_not_for_ever() {
    let mut session = running();
    session.print("\x1b[Hb\x1b[Ha\x1b[1;2Hb");
    let looked = session.wait_for("ab", None, Some(Duration::ZERO));
    assert!(session.has_matched(looked));
    session.holds_jobs = true;
    let stuck = session.wait_for("ab", None, Some(SECOND));
    session.happens_after(6 * SECOND, |session| session.waited(stuck) == Some(&Waited::Timeout));
}

#[test]
fn only_the_counts_of_the_last_1024_clients_are_remembered() {
    let mut session = running();
    for number in 0..=1024 {
        let id = session.join(named(&number.to_string()), None);
        session.handle(CoreEvent::Lost(id));
    }
    let counts = session.core.clients.counts();
    assert_eq!((counts.len(), &*counts[0].name.0), (1024, "1"));
}

#[test]
fn keys_typed_ahead_are_dropped_only_for_a_password_and_a_pipe_waits_for_the_shell() {
    for (is_hidden, answer) in [(true, "yes"), (false, "ahead yes")] {
        let mut session = Harness::new(Stage::Starting(StartSign::Silent), Keep(None), 4096, 4096);
        let [terminal, pipe] =
            [true, false].map(|tty| session.attach(TerminalRequest { tty, ..request() }));
        for (client, keys) in [(terminal, "ahead "), (pipe, " piped")] {
            session.socket(client).to_server.push_back(Frame::Input(keys.into()));
        }
        session.settle();
        session.handle(CoreEvent::Prompted { is_hidden });
        session.socket(terminal).to_server.push_back(Frame::Input("yes".into()));
        session.advance(15 * SECOND);
        assert_eq!(session.shell.received, answer.as_bytes());
        session.handle(CoreEvent::Connected);
        session.settle();
        assert_eq!(session.shell.received, format!("{answer} piped").as_bytes());
    }
}

#[test]
fn only_a_terminal_is_shown_a_login_prompt_and_a_watcher_cannot_answer_or_retry_it() {
    let mut harness = Harness::durable();
    let clients = [request(), TerminalRequest { read_only: true, ..request() }];
    let [typist, watcher] = clients.map(|request| harness.attach(request));
    harness.shell.wakes.clear();
    let prompt = Some(Prompt { text: "Password:".into(), wants_answer: true });
    let down =
        LinkReport { message: "cut".into(), needs_person: true, prompt, ..Default::default() };
    for id in [typist, watcher] {
        harness.socket(id).to_client.clear();
    }
    harness.handle(CoreEvent::Link(down.clone()));
    for (id, text) in
        [(watcher, "guess"), (typist, &"x".repeat(MAX_ANSWER + 1)), (typist, "secret")]
    {
        let answer = serde_json::to_string(&ClientMessage::Answer { text: text.into() }).unwrap();
        harness.settle();
        harness.socket(id).to_server.push_back(Frame::Text(answer));
    }
    harness.press(watcher, "w");
    harness.press(typist, "t");

    let [to_typist, to_watcher] =
        [typist, watcher].map(|id| match &harness.socket(id).to_client[0] {
            Transmit::Message(ServerMessage::Link(report)) => report.clone(),
            _ => panic!("it was not told of the link"),
        });
    assert_eq!(to_typist, down);
    assert_eq!((to_watcher.prompt, to_watcher.needs_person), (None, false));
    assert_eq!(harness.shell.answers, ["secret"]);
    assert_eq!(harness.shell.wakes, [true]);
}

#[test]
fn an_offset_from_before_a_shell_was_picked_up_gets_a_full_replay() {
    let mut harness = running();
    harness.print("printed");
    let resume = Resume { instance: session_info().instance, offset: Some(Offset(3)) };
    let resumes = |harness: &mut Harness| {
        let id = harness.attach(TerminalRequest { resume: Some(resume.clone()), ..request() });
        let hello = &harness.socket(id).to_client[0];
        matches!(hello, Transmit::Message(ServerMessage::Hello(hello)) if hello.resumed)
    };
    assert!(resumes(&mut harness));
    harness.handle(CoreEvent::PickedUp);
    assert!(!resumes(&mut harness));
}

#[test]
fn one_who_came_by_a_shared_link_resizes_nothing_until_it_types() {
    let mut harness = running();
    let request = TerminalRequest { fit: Some(Fit::Resize), ..sized(30) };
    let guest = harness.join(request, Some(harness.now.wall + 60 * SECOND));
    let resize = ClientMessage::Resize { cols: 40, rows: 6, pixels: Pixels::default() };
    harness.socket(guest).to_server.push_back(Frame::Text(serde_json::to_string(&resize).unwrap()));
    harness.press(guest, "\x1b[I");
    assert_eq!(harness.shell.sizes, []);
    harness.press(guest, "k");
    assert_eq!(harness.shell.sizes, [Size { cols: 40, rows: 6 }]);
}

#[test]
fn a_key_that_takes_the_lead_waits_until_the_program_has_drawn_for_its_size_or_40_ms() {
    let mut harness = running();
    let [first, second] = [30, 40].map(|cols| harness.attach(sized(cols)));
    harness.press(first, "a");
    harness.happens_after(40 * MS, |harness| harness.shell.received == b"a");
    harness.press(second, "b");
    assert_eq!(harness.shell.received, b"a");
    harness.print("redrawn");
    assert_eq!(harness.shell.received, b"ab");
}

#[test]
fn a_client_that_fits_gets_each_size_in_its_place_however_far_behind_it_is() {
    let mut harness = running();
    let follower =
        harness.attach(TerminalRequest { fit: Some(Fit::Resize), ack: false, ..sized(20) });
    harness.print("A");
    harness.socket_room = 0;
    harness.print("B");
    // Once it has stalled, the shell goes on without it.
    harness.advance(3 * SECOND);
    for (cols, text) in [(30, "CC"), (40, "DD"), (20, "EE")] {
        harness.attach(sized(cols));
        harness.print(text);
        harness.advance(3 * SECOND);
    }
    harness.socket_room = 99;
    harness.settle();
    let told = harness.socket(follower).to_client.iter().map(|frame| match frame {
        Transmit::Output(bytes) => String::from_utf8_lossy(bytes).into(),
        Transmit::Message(ServerMessage::Resize(size)) => format!("<{}>", size.cols),
        Transmit::Message(ServerMessage::View { .. }) => "<view>".into(),
        Transmit::Message(ServerMessage::Raw) => "<raw>".into(),
        _ => String::new(),
    });
    let told: String = told.collect();
    assert!(told.ends_with("AB<view><30>CC<40>DD<20>EE<raw>"), "{told:?}");
}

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
    session.handle(CoreEvent::Ended(Close::new(Reason::Exited, "")));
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
    session.handle(CoreEvent::Lost(stalled));
    session.happens_after(2 * SECOND, |session| session.waited(wait).is_some());
}

fn pipe() -> TerminalRequest {
    let client = Some(ClientName("pipe".into()));
    TerminalRequest { lossless: true, tty: false, client, ..request() }
}

fn flood(session: &mut Harness) {
    session.print(&"x".repeat(5 * BUFFER));
}

#[test]
fn what_it_lacks_is_kept_if_it_is_cut_before_its_replay_is_built_or_acknowledged() {
    let printed = [false, true].map(|is_built| {
        let mut session = running();
        session.print(&"x".repeat(BUFFER - 100));
        session.holds_jobs = !is_built;
        let resume = Some(Resume { instance: Instance(String::new()), offset: Some(Offset(0)) });
        let id = session.attach(TerminalRequest { resume, ..pipe() });
        session.handle(CoreEvent::Lost(id));
        (session.job, session.holds_jobs) = (None, false);
        flood(&mut session);
        session.shell.printed.len()
    });
    assert_eq!(printed, [BUFFER; 2]);
}

#[test]
fn the_next_server_waits_for_one_that_had_just_been_cut() {
    for is_restart in [false, true] {
        let mut session = running();
        let id = session.attach(pipe());
        session.handle(CoreEvent::Lost(id));
        if is_restart {
            session.handle(CoreEvent::Freeze);
            session.settle();
        }
        session.hand_over();
        flood(&mut session);
        session.happens_after(3 * SECOND, |session| !session.shell.printed.is_empty());
    }
}

fn report(session: &mut Harness, state: LinkState) {
    session.handle(CoreEvent::Link(LinkReport {
        state,
        message: "why".into(),
        ..Default::default()
    }));
    session.settle();
}

/// A client has typed `rm a`, and then `away` with the link down.
fn typed_into_outage(absent: &str) -> (Harness, ClientId) {
    let mut session = Harness::durable();
    session.socket_room = 100;
    let id = session.attach(request());
    report(&mut session, LinkState::Up);
    session.press(id, "rm a");
    report(&mut session, LinkState::Down);
    session.press(id, absent);
    (session, id)
}

fn was_told(session: &mut Harness, id: ClientId) -> bool {
    let is_notice =
        |frame: &_| matches!(frame, Transmit::Message(ServerMessage::KeysDropped { .. }));
    session.socket(id).to_client.iter().any(is_notice)
}

#[test]
fn keys_are_kept_through_a_short_outage_and_dropped_with_their_line_after_a_long_one() {
    for (length, received) in
        [(5 * SECOND - MS, "rm a/b/c\rls\r"), (5 * SECOND, "rm a\x05\x15ls\r")]
    {
        let (mut session, id) = typed_into_outage("/b");
        session.advance(length);
        report(&mut session, LinkState::Up);
        session.press(id, "/c\rls\r");
        assert_eq!(session.shell.received, received.as_bytes());
        assert_eq!(was_told(&mut session, id), length == 5 * SECOND);
    }
}

#[test]
fn the_time_that_this_machine_sleeps_counts() {
    let (mut session, _) = typed_into_outage("/b\r");
    session.now.wall += Duration::from_hours(8);
    report(&mut session, LinkState::Up);
    assert_eq!(session.shell.received, b"rm a\x05\x15");
}

#[test]
fn a_crash_drops_the_held_keys_with_their_line_and_the_next_client_is_told() {
    let (mut session, _) = typed_into_outage("/b\r");
    session.crash();
    report(&mut session, LinkState::Up);
    let id = session.attach(request());
    session.press(id, "ls\r");
    assert_eq!(session.shell.received, b"rm a\x05\x15ls\r");
    assert!(was_told(&mut session, id));
}

#[test]
fn a_pipe_has_the_length_of_each_read_stored_and_a_terminal_does_not() {
    for (tty, lossless) in [(true, false), (false, false), (true, true)] {
        let mut session = running();
        session.print(&"a line\r\n".repeat(100_000));
        session.attach(TerminalRequest { tty, lossless, ..request() });
        assert_eq!(session.core.ring_mut().needs_read_length(), lossless || !tty);
    }
}
