//! A lossless client that is interrupted again before it has caught up.

use super::harness::{Harness, SECOND, request, running};
use crate::protocol::*;
use crate::server::session::core::Event;

const BUFFER: usize = 4096;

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
        session.handle(Event::Lost(id));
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
        session.handle(Event::Lost(id));
        if is_restart {
            session.handle(Event::Freeze);
            session.settle();
        }
        session.hand_over();
        flood(&mut session);
        session.happens_after(3 * SECOND, |session| !session.shell.printed.is_empty());
    }
}
