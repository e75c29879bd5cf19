//! The replies that one client's terminal owes, so that each query gets exactly one answer.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::vt::{Input, InputPieces, Query, ReplyKind};

/// How long a leader has before the server answers for it.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// How long the first part of a reply waits for the rest.
const JOIN_WITHIN: Duration = Duration::from_millis(250);
/// More than this many unanswered queries, and the oldest are forgotten.
const MAX_DEBTS: usize = 4096;

/// A query, and the offset at which it ends.
pub type Asked = (Query, u64);

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// This client's reply is the answer; the server steps in if none comes.
    Awaited,
    /// The same, but the terminal may well not know the query, so nobody steps in.
    Optional,
    /// Someone else answers.
    Surplus,
}

struct Debt {
    asked: Asked,
    due: Instant,
    standing: Standing,
}

#[derive(Default)]
pub struct Debts {
    owed: VecDeque<Debt>,
    /// Input that ended inside what may be a reply, and when to stop waiting.
    partial: Option<(Vec<u8>, Instant)>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Sifted {
    pub for_shell: Vec<u8>,
    /// A person did this, so the client takes the lead.
    pub typed: bool,
}

impl Debts {
    /// The client is being sent a query. `answers` says that its reply is the one that counts.
    pub fn incur(&mut self, asked: Asked, answers: bool, now: Instant) {
        if self.owed.len() == MAX_DEBTS {
            self.owed.pop_front();
        }
        let standing = if answers { Standing::Awaited } else { Standing::Surplus };
        self.owed.push_back(Debt { asked, due: now + ANSWER_WITHIN, standing });
    }

    /// Drops the replies that are not this client's to give.
    pub fn sift(&mut self, input: &[u8], is_leader: bool, now: Instant) -> Sifted {
        let joined = self.partial.take().map(|(first, _)| [&first, input].concat());
        let mut sifted = Sifted::default();
        for (input, bytes) in InputPieces(joined.as_deref().unwrap_or(input)) {
            let expects_reply = self.owed.back().is_some_and(|debt| now < debt.due);
            let (passes, typed) = match input {
                Input::Unfinished if expects_reply => {
                    self.partial = Some((bytes.into(), now + JOIN_WITHIN));
                    (false, false)
                }
                Input::Typed(_) | Input::Unfinished => (true, true),
                Input::Report => (true, false),
                Input::Reply(kind) => match self.settle(kind) {
                    Some(standing) => (standing != Standing::Surplus, false),
                    // Shift-F3 and its kin look like a cursor report.
                    None if kind == ReplyKind::Cursor && bytes.starts_with(b"\x1b[1;") => {
                        (true, true)
                    }
                    None => (is_leader || sifted.typed, false),
                },
            };
            sifted.for_shell.extend(if passes { bytes } else { &[] });
            sifted.typed |= typed;
        }
        sifted
    }

    fn settle(&mut self, kind: ReplyKind) -> Option<Standing> {
        let index = self.owed.iter().position(|debt| debt.asked.0.reply_kind() == kind)?;
        let standing = self.owed.remove(index)?.standing;
        // Terminals reply in order, so this one doesn't know the queries that it passed over.
        for earlier in (0..index).rev() {
            if !self.owed[earlier].asked.0.is_universal() {
                self.owed.remove(earlier);
            }
        }
        Some(standing)
    }

    /// The client left or stalled: returns the queries that the server must now answer.
    pub fn surrender(&mut self) -> Vec<Asked> {
        let awaited = self.owed.iter_mut().filter(|debt| debt.standing == Standing::Awaited);
        awaited
            .map(|debt| {
                debt.standing = Standing::Surplus;
                debt.asked
            })
            .collect()
    }

    /// Returns the overdue queries that the server must answer, given how far the client has read.
    pub fn overdue(&mut self, received: u64, now: Instant) -> Vec<Asked> {
        let mut ours = Vec::new();
        for debt in self
            .owed
            .iter_mut()
            .filter(|debt| debt.standing == Standing::Awaited && now >= debt.due)
        {
            // A late answer to an optional query would be typed at whatever runs by then.
            debt.standing = Standing::Optional;
            if debt.asked.0.is_universal() || received < debt.asked.1 {
                debt.standing = Standing::Surplus;
                ours.push(debt.asked);
            }
        }
        ours
    }

    /// Input that was held as the start of a reply, and has turned out to be keys.
    pub fn overdue_input(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.partial.take_if(|(_, until)| now >= *until).map(|(bytes, _)| bytes)
    }

    /// The client will never be sent the output after `offset`.
    pub fn forget_after(&mut self, offset: u64) {
        self.owed.retain(|debt| debt.asked.1 <= offset);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let awaited = self.owed.iter().find(|debt| debt.standing == Standing::Awaited);
        awaited
            .map(|debt| debt.due)
            .into_iter()
            .chain(self.partial.as_ref().map(|held| held.1))
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURSOR: Asked = (Query::Cursor { private: false }, 10);
    const KITTY: Asked = (Query::KittyKeys, 5);

    fn owing(asked: &[Asked], answers: bool, now: Instant) -> Debts {
        let mut debts = Debts::default();
        asked.iter().for_each(|&asked| debts.incur(asked, answers, now));
        debts
    }

    #[test]
    fn shift_f3_is_a_reply_only_from_a_client_that_owes_one() {
        let now = Instant::now();
        let mut debts = owing(&[CURSOR], false, now);
        assert_eq!(debts.sift(b"\x1b[1;2R", false, now), Sifted::default());
        let key = Sifted { for_shell: b"\x1b[1;2R".into(), typed: true };
        assert_eq!(debts.sift(b"\x1b[1;2R", false, now), key);
    }

    #[test]
    fn a_reply_in_two_parts_is_still_a_reply() {
        let now = Instant::now();
        let mut debts = owing(&[CURSOR], false, now);
        assert_eq!(debts.sift(b"\x1b[5", false, now), Sifted::default());
        assert_eq!(debts.sift(b";9R", false, now), Sifted::default());
    }

    #[test]
    fn an_escape_key_that_was_held_for_a_reply_comes_through() {
        let now = Instant::now();
        let mut debts = owing(&[CURSOR], true, now);
        debts.sift(b"\x1b", true, now);
        assert_eq!(debts.overdue_input(now + JOIN_WITHIN), Some(b"\x1b".into()));
    }

    #[test]
    fn once_the_server_has_answered_the_leaders_late_reply_is_dropped() {
        let now = Instant::now();
        let mut debts = owing(&[KITTY, CURSOR], true, now);
        assert_eq!(debts.overdue(10, now + ANSWER_WITHIN), [CURSOR]);
        assert_eq!(debts.sift(b"\x1b[?1u\x1b[3;4R", true, now).for_shell, b"\x1b[?1u");
    }

    #[test]
    fn a_query_that_the_terminal_passed_over_is_not_answered_for_it() {
        let now = Instant::now();
        let mut debts = owing(&[KITTY, CURSOR], true, now);
        debts.sift(b"\x1b[3;4R", true, now);
        assert_eq!(debts.surrender(), []);
    }
}
