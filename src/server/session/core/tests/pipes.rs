//! A lossless client that is interrupted again before it has caught up.

use super::harness::{Harness, request, running};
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
