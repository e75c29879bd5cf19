//! Where the output last did each of a few things.

use serde::{Deserialize, Serialize};

use crate::protocol::Offset;
use crate::term::{HOMES, Sequence};

/// Each is the offset at which a sequence ended.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Marks {
    /// Since then there has been nothing but text and line styling.
    pub scrolling_since: u64,
    pub last_query: Offset,
    /// It was on the alternate screen, or went home to draw the primary one again.
    pub redrawn: u64,
    /// It erased the scrollback.
    pub wiped: u64,
}

impl Marks {
    /// For any sequence but line styling. `was_alternate` is as it was before the sequence.
    pub fn note(&mut self, sequence: &Sequence<'_>, end: u64, was_alternate: bool) {
        self.scrolling_since = end;
        if was_alternate || HOMES.contains(&sequence.bytes) {
            self.redrawn = end;
        }
        if matches!(sequence.bytes, b"\x1b[3J" | b"\x1b[?3J") {
            self.wiped = end;
        }
    }
}
