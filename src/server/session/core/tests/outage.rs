//! Keys for a durable shell whose link is down.

use std::time::Duration;

use super::harness::{Harness, MS, SECOND, request};
use crate::protocol::*;
use crate::server::session::core::{ClientId, Event, Transmit};

fn report(session: &mut Harness, state: LinkState) {
    session.handle(Event::Link(LinkReport { state, message: "why".into(), ..Default::default() }));
    session.settle();
}

/// A client has typed `rm a`, and then `away` with the link down.
fn typed_into_outage(away: &str) -> (Harness, ClientId) {
    let mut session = Harness::durable();
    session.socket_room = 100;
    let id = session.attach(request());
    report(&mut session, LinkState::Up);
    session.press(id, "rm a");
    report(&mut session, LinkState::Down);
    session.press(id, away);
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
