//! The keys that are typed into a durable shell while the link to its box is down. They follow the
//! rule that `attach` has for its own link: see [`crate::term::LineGuard`].

use std::collections::VecDeque;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::term::{
    InputPieces, KeyReader, LineGuard, LineNotice, LineState, Modes, STALE_AFTER, is_keys,
};

/// With more than this typed during an outage, all of it is dropped.
const MAX_HELD: usize = 1 << 20;

/// Every key of a durable session passes through this.
pub struct HeldKeys {
    line: LineGuard,
    /// When the link went down, by the wall clock, which goes on while this machine sleeps.
    since: Option<SystemTime>,
    /// What has been typed since then.
    held: Vec<u8>,
    /// The start of that has been lost already.
    is_stale: bool,
}

/// What the next server needs to drop the keys that were held, and the rest of their line.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedHeldKeys {
    line: LineState,
    last_held: Option<u8>,
}

impl HeldKeys {
    pub fn new(SavedHeldKeys { line, last_held }: SavedHeldKeys) -> Self {
        let (line, held) =
            (LineGuard { state: line, ..LineGuard::default() }, Vec::from_iter(last_held));
        Self { line, since: None, is_stale: !held.is_empty(), held }
    }

    pub fn to_saved(&self) -> SavedHeldKeys {
        SavedHeldKeys { line: self.line.state, last_held: self.held.last().copied() }
    }

    pub fn is_under_way(&self) -> bool {
        self.since.is_some() || self.is_stale
    }

    pub fn begin(&mut self, now: SystemTime) {
        self.since.get_or_insert(now);
    }

    /// The link is up. Returns what the shell is to get of the keys that were held.
    pub fn end(&mut self, modes: &Modes, now: SystemTime) -> Vec<u8> {
        let is_long = |since| now.duration_since(since).is_ok_and(|long| long >= STALE_AFTER);
        let is_stale = std::mem::take(&mut self.is_stale) | self.since.take().is_some_and(is_long);
        let (held, mut out) = (std::mem::take(&mut self.held), VecDeque::new());
        self.line.reader = KeyReader::of(modes, false);
        if is_stale {
            self.line.lose(&held, &mut out)
        } else {
            self.line.pass(&held, &mut out)
        }
        out.into()
    }

    /// Returns what the shell is to get now of what a terminal has sent.
    pub fn press(&mut self, input: &[u8], modes: &Modes) -> Vec<u8> {
        let mut out = VecDeque::new();
        if !self.is_under_way() {
            self.line.reader = KeyReader::of(modes, false);
            self.line.pass(input, &mut out);
            return out.into();
        }
        // A program that has asked a query waits for the reply, however late that is.
        for (piece, bytes) in InputPieces(input) {
            if is_keys(piece) { self.held.extend(bytes) } else { out.extend(bytes) }
        }
        if self.held.len() > MAX_HELD {
            (self.held, self.is_stale) = (self.held.split_off(self.held.len() - 1), true);
        }
        out.into()
    }

    /// For what `send` or a pipe has typed.
    pub fn note(&mut self, input: &[u8]) {
        self.line.note(input);
    }

    /// Someone has attached, whose first keys are not the rest of an earlier line.
    pub fn note_newcomer(&mut self) {
        if self.line.state == (LineState::Broken { has_head: false }) {
            self.line = LineGuard::default();
        }
    }

    pub fn take_notice(&mut self) -> Option<LineNotice> {
        self.line.notice.take()
    }
}
