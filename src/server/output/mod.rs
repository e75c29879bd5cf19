//! A session's output: its last bytes, and the terminal's state where those begin.
//!
//! A replay is that state plus the bytes themselves, so the user's terminal draws the real thing,
//! and the emulator matters only for what has left the buffer. It lives in shared memory,
//! where the next server finds it.
//!
//! All that [`Output`] does is quick. What needs the emulator or a scan of the buffer is done by a
//! [`snapshot::Snapshot`], in steps.

mod announced;
mod answer;
mod build;
mod capture;
mod kept_lines;
mod marks;
mod snapshot;
mod stored;
#[cfg(test)]
mod tests;
mod text;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use futures_util::lock::Mutex;
use serde::{Deserialize, Serialize};

pub use announced::{Announced, ShellStage};
pub use build::Replay;
use marks::Marks;
use stored::{Checkpoint, OutputStore};
pub use text::TextReader;

use crate::os::memory::{Memory, Ring};
use crate::protocol::{MAX_FRAME, Offset, Size};
use crate::term::emulator::{Model, Scrollback};
use crate::term::{MAX_SEQUENCE, Modes, Query, Scanner, Token};

/// Dragging a window's corner makes hundreds. Beyond this the oldest are forgotten.
const MAX_RESIZES: usize = 256;
/// Up to this many cells, drawing the whole model takes well under a millisecond.
const SMALL_SCREEN: usize = 20_000;
/// How much more than [`Output::room`] the ring takes, for bytes that a transport had held back.
const SLACK: usize = 256;

/// A query, and the offset at which it ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskedQuery {
    pub query: Query,
    pub end: Offset,
}

/// The base model has moved on to this checkpoint, and these lines have scrolled off it.
pub struct Eviction {
    checkpoint: Checkpoint,
    lines: Scrollback,
}

/// Only a snapshot touches these.
#[derive(Default)]
struct Models {
    /// The state at the ring's start. A shell that has printed little has none: it is blank.
    base: Option<Box<Model>>,
    /// The base has rows to spare. They are kept for a while, as a flood would need them again.
    base_is_large: bool,
    /// What the last server left of the base, until a snapshot needs it.
    unbuilt: Option<Checkpoint>,
    /// A model ahead of the base, kept while something keeps asking about the screen, and the
    /// `resize_count` that it was built for.
    ahead: Option<(Box<Model>, u64)>,
}

/// A clone is cheap, is only for reading, and stays as it is when the original goes on.
#[derive(Clone)]
pub struct Output {
    ring: Ring,
    store: OutputStore,
    /// At least this many bytes are kept.
    capacity: usize,
    /// The size at the ring's start.
    first_size: Size,
    /// Each change of size since then, with its offset.
    resizes: VecDeque<(u64, Size)>,
    resize_count: u64,
    size: Size,
    /// These are at the ring's end.
    scanner: Scanner,
    modes: Modes,
    marks: Marks,
    announced: Announced,
    /// The program has turned on reports of its size, and is due the first.
    awaits_size: bool,
    /// Empty, except after [`Self::with_kept_lines`].
    kept_lines: Arc<Scrollback>,
    /// Where the lines that lead up to the ring's start end.
    lines_end: u64,
    /// Where those in the memory end, once this server has written any. A crash can leave more.
    stored_lines_end: Option<u64>,
    models: Arc<Mutex<Models>>,
}

impl Output {
    /// What the ring must hold for an output that keeps `capacity` bytes.
    pub fn ring_len(capacity: usize) -> usize {
        capacity + batch_size(capacity) + SLACK
    }

    pub fn new(memory: &Arc<Memory>, capacity: usize, size: Size) -> Self {
        let mut output = Self::around(Ring::new(memory, 0), memory, capacity, size);
        output.save_sizes();
        output
    }

    fn around(ring: Ring, memory: &Arc<Memory>, capacity: usize, size: Size) -> Self {
        Self {
            ring,
            store: OutputStore::new(memory),
            capacity,
            first_size: size,
            resizes: VecDeque::new(),
            resize_count: 0,
            size,
            scanner: Scanner::default(),
            modes: Modes::default(),
            marks: Marks::default(),
            announced: Announced::default(),
            awaits_size: false,
            kept_lines: Arc::default(),
            lines_end: 0,
            stored_lines_end: None,
            models: Arc::default(),
        }
    }

    pub fn start(&self) -> Offset {
        Offset(self.ring.start())
    }

    pub fn end(&self) -> Offset {
        Offset(self.ring.end())
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// The size for which the byte at `offset` was printed.
    pub fn size_at(&self, offset: Offset) -> Size {
        let resized = self.resizes.iter().rfind(|&&(at, _)| at <= offset.0);
        resized.map_or(self.first_size, |&(_, size)| size)
    }

    /// How far the output from `offset` on is for one size.
    pub fn same_size_until(&self, offset: Offset) -> Offset {
        let next = self.resizes.iter().find(|&&(at, _)| at > offset.0);
        next.map_or(self.end(), |&(at, _)| Offset(at))
    }

    /// True if the program is to be told its size in its input, now that it `has_changed` or not.
    pub fn take_size_report(&mut self, has_changed: bool) -> bool {
        (std::mem::take(&mut self.awaits_size) || has_changed) && self.modes.wants_size_reports()
    }

    pub fn modes(&self) -> &Modes {
        &self.modes
    }

    pub fn announced(&self) -> &Announced {
        &self.announced
    }

    pub fn title(&self) -> &str {
        &self.modes.title
    }

    pub fn kept(&self) -> usize {
        self.ring.len().min(self.capacity)
    }

    pub fn bytes(&self, range: Range<Offset>) -> Vec<u8> {
        self.ring.copy(range.start.0..range.end.0)
    }

    /// Puts the last `len` bytes in `tail`, without allocating if that has room.
    pub fn copy_tail(&self, len: u64, tail: &mut Vec<u8>) {
        let end = self.ring.end();
        tail.clear();
        self.ring.slices(end.saturating_sub(len)..end).iter().for_each(|part| tail.extend(*part));
    }

    pub fn last_byte(&self) -> Option<u8> {
        let end = self.ring.end();
        self.ring.slices(end.saturating_sub(1)..end)[0].first().copied()
    }

    /// True if the oldest bytes must be given to the model before any more are appended.
    pub fn needs_room(&self) -> bool {
        self.room() == 0
    }

    /// The most that may be added at once.
    pub fn room(&self) -> usize {
        let batch = batch_size(self.capacity);
        // A job that was abandoned can still be reading bytes that have been evicted.
        let free = self.ring.room().saturating_sub(SLACK);
        batch.min((self.capacity + batch).saturating_sub(self.ring.len())).min(free)
    }

    /// How much more can be appended with `offset` still sure to be kept.
    pub fn room_keeping(&self, offset: Offset) -> usize {
        self.capacity.saturating_sub((self.end() - offset) as usize)
    }

    /// True if the model is small now, and will be at each resize on its way.
    pub fn is_small(&self) -> bool {
        let mut sizes = self.resizes.iter().map(|&(_, size)| size).chain([self.first_size]);
        sizes.all(|size| size.cells() <= SMALL_SCREEN)
    }

    /// For reading the shell straight into shared memory, ahead of [`Self::catch_up`].
    pub fn ring_mut(&mut self) -> &mut Ring {
        &mut self.ring
    }

    /// Takes in what has been added to the ring, and returns the queries in it.
    pub fn catch_up(&mut self) -> Vec<AskedQuery> {
        let queries = self.scan_to(self.ring.end());
        self.save_scan();
        queries
    }

    pub fn append(&mut self, bytes: &[u8]) -> Vec<AskedQuery> {
        self.ring.push(bytes);
        self.catch_up()
    }

    fn scan_to(&mut self, to: u64) -> Vec<AskedQuery> {
        let mut queries = Vec::new();
        for bytes in self.ring.slices(self.scanner.offset()..to) {
            self.scanner.skim(bytes, |token, end| {
                let Token::Sequence(sequence) = token else { return };
                let was_alternate = self.modes.alternate.is_some();
                self.modes.apply(&sequence);
                if !sequence.is_line_styling() {
                    self.marks.note(&sequence, end, was_alternate);
                    self.announced.note(&sequence, end, was_alternate);
                    self.awaits_size |= Modes::asks_for_size_reports(&sequence);
                    Query::find(&sequence, |query| {
                        queries.push(AskedQuery { query, end: Offset(end) })
                    });
                }
            });
        }
        self.announced.copy_command_line(&self.ring);
        self.marks.last_query = queries.last().map_or(self.last_query(), |asked| asked.end);
        queries
    }

    pub fn last_query(&self) -> Offset {
        self.marks.last_query
    }

    /// The queries that end after `offset`.
    pub fn queries_after(&self, offset: Offset) -> Vec<AskedQuery> {
        let from = offset.0.saturating_sub(MAX_SEQUENCE as u64).max(self.ring.start());
        let mut again = Self { scanner: Scanner::restore(from, &[]), ..self.clone() };
        let mut queries = again.scan_to(self.last_query().0);
        queries.retain(|asked| asked.end > offset);
        queries
    }

    pub fn resize(&mut self, size: Size) {
        let end = self.ring.end();
        self.size = size;
        self.resize_count += 1;
        // With nothing printed in between, only the last of several sizes shows.
        self.resizes.pop_back_if(|(at, _)| *at == end);
        if self.resizes.len() == MAX_RESIZES {
            self.resizes.pop_front();
        }
        if end == 0 {
            self.first_size = size;
        } else if size != self.resizes.back().map_or(self.first_size, |&(_, size)| size) {
            self.resizes.push_back((end, size));
        }
        self.save_sizes();
    }

    /// Drops the bytes that a snapshot has given to the model.
    pub fn evict(&mut self, Eviction { checkpoint, lines }: Eviction) {
        self.keep_lines(&lines, self.room_for_lines(checkpoint.start));
        self.lines_end = checkpoint.lines_end;
        // Now, since the bytes that the last one needs are about to be overwritten.
        self.store.save_checkpoint(&checkpoint);
        self.ring.drop_before(checkpoint.start);
        self.resizes.retain(|&(at, _)| at > checkpoint.start);
        self.first_size = checkpoint.size.into();
    }

    /// For when the model has failed: drops the oldest bytes, and what they drew.
    pub fn evict_unread(&mut self) {
        let to = self.keep_from();
        self.models = Arc::default();
        let checkpoint = Checkpoint::blank(to, self.size_at(Offset(to)));
        self.evict(Eviction { checkpoint, lines: Scrollback::default() });
    }

    /// True if a snapshot's `forget_screen` would free something.
    pub fn holds_screen(&self) -> bool {
        self.models.try_lock().is_none_or(|models| models.ahead.is_some() || models.base_is_large)
    }

    /// The oldest byte that must be kept.
    fn keep_from(&self) -> u64 {
        self.ring.end().saturating_sub(self.capacity as u64).max(self.ring.start())
    }
}

/// Old bytes leave in batches, which is what lets the model skip most of a flood.
fn batch_size(capacity: usize) -> usize {
    (capacity / 4).min(MAX_FRAME)
}
