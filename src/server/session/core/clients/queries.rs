//! The replies that one client's terminal owes, so that each query gets exactly one answer.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::protocol::Offset;
use crate::server::output::AskedQuery;
use crate::term::{InputKind, InputPieces, Query, Reply, ReplyKind, SIZE_REPORT};

/// How long a leader has before the server answers for it.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// How long the first part of a reply waits for the rest.
const JOIN_WITHIN: Duration = Duration::from_millis(250);
/// How long a client that has come back takes to resend what was on its way, once it has begun.
const RESENT_WITHIN: Duration = Duration::from_secs(10);
/// More than this many unanswered queries, and the oldest are forgotten.
const MAX_PENDING: usize = 4096;

/// What is to become of the reply to a query.
#[derive(Clone, Copy, PartialEq)]
enum Responder {
    /// This client's reply is the answer; the server steps in if none comes.
    Awaited,
    /// The same, but the terminal may well not know the query, so nobody steps in.
    Optional,
    /// Someone else answers.
    Surplus,
}

/// A query that a client has been sent, and has not replied to.
struct PendingQuery {
    asked: AskedQuery,
    due: Instant,
    duty: Responder,
}

/// Whether a reply to no pending query may be to one that the client's last connection was asked,
/// which the server has answered since.
#[derive(Clone, Copy, Default, PartialEq)]
enum StaleReplies {
    #[default]
    No,
    InFirstInput,
    Until(Instant),
}

/// The queries that one client has been sent and has not answered.
#[derive(Default)]
pub struct PendingQueries {
    pending: VecDeque<PendingQuery>,
    /// InputKind that ended inside what may be a reply, and when to stop waiting.
    partial: Option<(Vec<u8>, Instant)>,
    stale: StaleReplies,
}

/// A client's input, less the replies that were not its to give.
#[derive(Debug, Default, PartialEq)]
pub struct SortedInput {
    pub for_shell: Vec<u8>,
    /// A person did this, so the client takes the lead.
    pub typed: bool,
}

impl PendingQueries {
    /// The client is being sent a query. `answers` says that its reply is the one that counts.
    pub fn add(&mut self, asked: AskedQuery, answers: bool, now: Instant) {
        if self.pending.len() >= MAX_PENDING {
            self.pending.pop_front();
        }
        let duty = if answers { Responder::Awaited } else { Responder::Surplus };
        self.pending.push_back(PendingQuery { asked, due: now + ANSWER_WITHIN, duty });
    }

    /// The client's replay completes these, which it was in the middle of. They have been answered.
    pub fn add_completed(&mut self, queries: Vec<Query>, now: Instant) {
        for query in queries.into_iter().rev() {
            let asked = AskedQuery { query, end: Offset(0) };
            self.pending.push_front(PendingQuery {
                asked,
                due: now + ANSWER_WITHIN,
                duty: Responder::Surplus,
            });
        }
    }

    /// Drops the replies that are not this client's to give.
    pub fn sort_input(&mut self, input: &[u8], is_leader: bool, now: Instant) -> SortedInput {
        if self.stale == StaleReplies::InFirstInput {
            self.stale = StaleReplies::Until(now + RESENT_WITHIN);
        }
        let joined = self.partial.take().map(|(first, _)| [&first, input].concat());
        let mut sorted = SortedInput::default();
        for (input, bytes) in InputPieces(joined.as_deref().unwrap_or(input)) {
            let expects_reply = self.pending.back().is_some_and(|pending| now < pending.due);
            let (passes, typed) = match input {
                InputKind::Unfinished if expects_reply => {
                    self.partial = Some((bytes.into(), now + JOIN_WITHIN));
                    (false, false)
                }
                InputKind::Typed(_) | InputKind::Unfinished => (true, true),
                // If it took the lead, the program would have another size by the time it got the click.
                InputKind::Click => (true, false),
                // The server reports the shell's size, which may not be this terminal's.
                InputKind::Report => (!bytes.starts_with(SIZE_REPORT.as_bytes()), false),
                InputKind::Reply(reply) => match self.settle(reply) {
                    Some(duty) => (duty != Responder::Surplus, false),
                    None if self.expects_stale(now) => (false, false),
                    // Shift-F3 and its kin look like a cursor report.
                    None if reply.kind == ReplyKind::Cursor && bytes.starts_with(b"\x1b[1;") => {
                        (true, true)
                    }
                    None => (is_leader || sorted.typed, false),
                },
            };
            sorted.for_shell.extend(if passes { bytes } else { &[] });
            sorted.typed |= typed;
        }
        sorted
    }

    /// The client has come back, and may resend replies that were on their way.
    pub fn expect_stale(&mut self) {
        self.stale = StaleReplies::InFirstInput;
    }

    fn expects_stale(&self, now: Instant) -> bool {
        match self.stale {
            StaleReplies::No => false,
            StaleReplies::InFirstInput => true,
            StaleReplies::Until(until) => now < until,
        }
    }

    /// True if a reply may still be on its way.
    pub fn expects_any(&self, now: Instant) -> bool {
        !self.pending.is_empty() || self.expects_stale(now)
    }

    /// The queries for which this client's reply is the answer.
    pub fn awaited(&self) -> impl Iterator<Item = &AskedQuery> {
        let awaited = self.pending.iter().filter(|pending| pending.duty == Responder::Awaited);
        awaited.map(|pending| &pending.asked)
    }

    /// How much input is held as what may be the start of a reply.
    pub fn held_len(&self) -> usize {
        self.partial.as_ref().map_or(0, |(bytes, _)| bytes.len())
    }

    fn settle(&mut self, reply: Reply) -> Option<Responder> {
        let expected = || self.pending.iter().map(|pending| pending.asked.query.reply());
        // Some terminals leave out a `?`, or put a report's number differently.
        let index = (expected().position(|expected| expected == reply))
            .or_else(|| expected().position(|expected| expected.kind == reply.kind))?;
        let duty = self.pending.remove(index)?.duty;
        // Terminals reply in order, so this one doesn't know the queries that it passed over.
        for earlier in (0..index).rev() {
            if !self.pending[earlier].asked.query.is_universal() {
                self.pending.remove(earlier);
            }
        }
        Some(duty)
    }

    /// The client left or stalled: returns the queries that the server must now answer.
    pub fn take_unanswered(&mut self) -> Vec<AskedQuery> {
        let awaited = self.pending.iter_mut().filter(|pending| pending.duty == Responder::Awaited);
        awaited
            .map(|pending| {
                pending.duty = Responder::Surplus;
                pending.asked
            })
            .collect()
    }

    /// Returns the overdue queries that the server must answer, given how far the client has read.
    pub fn overdue(&mut self, received: Offset, now: Instant) -> Vec<AskedQuery> {
        let mut ours = Vec::new();
        for pending in self
            .pending
            .iter_mut()
            .filter(|pending| pending.duty == Responder::Awaited && now >= pending.due)
        {
            // A late answer to an optional query would be typed at whatever runs by then.
            pending.duty = Responder::Optional;
            if pending.asked.query.is_universal() || received < pending.asked.end {
                pending.duty = Responder::Surplus;
                ours.push(pending.asked);
            }
        }
        ours
    }

    /// Input that was held as the start of a reply, and has turned out to be keys.
    pub fn overdue_input(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.partial.take_if(|(_, until)| now >= *until).map(|(bytes, _)| bytes)
    }

    /// The same, for a client that is leaving.
    pub fn take_held_input(&mut self) -> Vec<u8> {
        self.partial.take().map(|(bytes, _)| bytes).unwrap_or_default()
    }

    /// The client will never be sent the output after `offset`. Returns the queries in that part
    /// which the server must now answer.
    pub fn forget_after(&mut self, offset: Offset) -> Vec<AskedQuery> {
        let seen = self.pending.iter().take_while(|pending| pending.asked.end <= offset).count();
        let awaited =
            self.pending.drain(seen..).filter(|pending| pending.duty == Responder::Awaited);
        awaited.map(|pending| pending.asked).collect()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let awaited = self.pending.iter().find(|pending| pending.duty == Responder::Awaited);
        awaited
            .map(|pending| pending.due)
            .into_iter()
            .chain(self.partial.as_ref().map(|held| held.1))
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURSOR: AskedQuery =
        AskedQuery { query: Query::Cursor { private: false }, end: Offset(10) };
    const KITTY: AskedQuery = AskedQuery { query: Query::KittyKeys, end: Offset(5) };

    fn pending(asked: &[AskedQuery], answers: bool, now: Instant) -> PendingQueries {
        let mut queries = PendingQueries::default();
        asked.iter().for_each(|&asked| queries.add(asked, answers, now));
        queries
    }

    #[test]
    fn shift_f3_is_a_reply_only_from_a_client_that_owes_one() {
        let now = Instant::now();
        let mut queries = pending(&[CURSOR], false, now);
        assert_eq!(queries.sort_input(b"\x1b[1;2R", false, now), SortedInput::default());
        let key = SortedInput { for_shell: b"\x1b[1;2R".into(), typed: true };
        assert_eq!(queries.sort_input(b"\x1b[1;2R", false, now), key);
    }

    #[test]
    fn a_reply_in_two_parts_is_still_a_reply() {
        let now = Instant::now();
        let mut queries = pending(&[CURSOR], false, now);
        assert_eq!(queries.sort_input(b"\x1b[5", false, now), SortedInput::default());
        assert_eq!(queries.sort_input(b";9R", false, now), SortedInput::default());
    }

    #[test]
    fn an_escape_key_that_was_held_for_a_reply_comes_through() {
        let now = Instant::now();
        let mut queries = pending(&[CURSOR], true, now);
        queries.sort_input(b"\x1b", true, now);
        assert_eq!(queries.overdue_input(now + JOIN_WITHIN), Some(b"\x1b".into()));
    }

    #[test]
    fn once_the_server_has_answered_the_leaders_late_reply_is_dropped() {
        let now = Instant::now();
        let mut queries = pending(&[KITTY, CURSOR], true, now);
        assert_eq!(queries.overdue(Offset(10), now + ANSWER_WITHIN), [CURSOR]);
        assert_eq!(queries.sort_input(b"\x1b[?1u\x1b[3;4R", true, now).for_shell, b"\x1b[?1u");
    }

    #[test]
    fn a_query_that_the_terminal_passed_over_is_not_answered_for_it() {
        let now = Instant::now();
        let mut queries = pending(&[KITTY, CURSOR], true, now);
        queries.sort_input(b"\x1b[3;4R", true, now);
        assert_eq!(queries.take_unanswered(), []);
    }
}
