//! The lines that a full-screen program has pushed out of the buffer.
//!
//! They are only in shared memory, as the number of bytes before them and then their bytes. They are
//! stored before the checkpoint that they lead up to, which says how many of them count.

use super::Output;
use crate::os::memory::{MAX_OFFSET, damaged};
use crate::term::emulator::Scrollback;

/// They are copied whole when they are cut.
const MAX_LEN: usize = 4 << 20;

impl Output {
    /// A clone that has those lines too, which a replay and the history need.
    pub fn with_kept_lines(&mut self) -> Self {
        Self { kept_lines: self.read_kept_lines().into(), ..self.clone() }
    }

    /// How many bytes of lines may be kept once the buffer begins at `start`: as many as it may have
    /// spent on redrawing.
    pub(super) fn room_for_lines(&self, start: u64) -> usize {
        let until =
            if self.modes.alternate.is_some() { self.ring.end() } else { self.marks.redrawn };
        (until.saturating_sub(start) as usize).min(MAX_LEN)
    }

    pub(super) fn keep_lines(&mut self, lines: &Scrollback, room: usize) {
        let len = self.store.lines().len().saturating_sub(size_of::<u64>());
        // With some to spare, or they would be cut at each batch of a flood.
        let fits = len + lines.bytes.len() <= room + room / 4;
        if fits && lines.bytes.is_empty() && (len == 0 || lines.end() == self.lines_end) {
            return;
        }
        if fits
            && self.stored_lines_end == Some(lines.start)
            && self.store.lines().append(&[&lines.bytes])
        {
            return self.stored_lines_end = Some(lines.end());
        }
        let mut kept = self.read_kept_lines();
        kept.join(lines);
        kept.keep_last(room);
        self.store.lines().replace(&[&kept.start.to_le_bytes(), &kept.bytes]);
        self.stored_lines_end = Some(kept.end());
    }

    fn read_kept_lines(&mut self) -> Scrollback {
        let read = self.store.lines().read().and_then(|stored| {
            let (start, bytes) = stored.split_first_chunk().unwrap_or((&[0; 8], &[]));
            let lines = Scrollback { start: u64::from_le_bytes(*start), bytes: bytes.into() };
            (lines.start < MAX_OFFSET).then_some(lines).ok_or_else(|| damaged("their offset"))
        });
        read.unwrap_or_else(|error| {
            tracing::warn!(%error, "one session has lost the lines from before its buffer");
            Scrollback::default()
        })
    }
}
