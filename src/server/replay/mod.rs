//! A session's output: its last bytes, and the terminal's state where those begin.
//!
//! A replay is that state plus the bytes themselves, so the user's terminal draws the real thing,
//! and the emulator matters only for what has left the buffer. No I/O.

mod answer;
mod build;
mod capture;
mod dump;
mod model;
mod paint;
mod ring;
mod screen;
mod skip;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

pub use build::Replay;
use model::Model;
use ring::Ring;

use crate::protocol::{MAX_FRAME, Size};
use crate::vt::{Modes, Query, Scanner, Token};

/// Dragging a window's corner makes hundreds. Beyond this the oldest are forgotten.
const MAX_RESIZES: usize = 256;
/// Rows of scrollback that a change of size may draw on.
const MAX_REFLOW_HISTORY: usize = 2000;
/// Up to this many cells, scrolling a batch off the model takes well under a millisecond.
const SMALL_SCREEN: usize = 20_000;
/// Output that cannot be skipped comes in batches of this size, so that each is soon done.
const EMULATED_BATCH: usize = 16 * 1024;
/// On a small screen, even this much of the costliest sequences takes only milliseconds.
const EMULATED_STEP: u64 = 1024;

pub struct Output {
    ring: Ring,
    /// At least this many bytes are kept.
    capacity: usize,
    /// The state at the ring's start. A shell that has printed little has none: it is blank.
    base: Option<Box<Model>>,
    first_size: Size,
    /// Each change of size since the ring's start, with its offset.
    resizes: VecDeque<(u64, Size)>,
    size: Size,
    /// These two are at the ring's end.
    scanner: Scanner,
    modes: Modes,
    /// Since this offset there has been nothing but text and line styling.
    scrolling_since: u64,
    /// A model ahead of the base, kept while something keeps asking about the screen.
    ahead: Option<Box<Model>>,
}

impl Output {
    pub fn new(capacity: usize, size: Size) -> Self {
        Self {
            ring: Ring::new(0, capacity + batch_size(capacity)),
            capacity,
            base: None,
            first_size: size,
            resizes: VecDeque::new(),
            size,
            scanner: Scanner::default(),
            modes: Modes::default(),
            scrolling_since: 0,
            ahead: None,
        }
    }

    pub fn start(&self) -> u64 {
        self.ring.start()
    }

    pub fn end(&self) -> u64 {
        self.ring.end()
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// A scanner that is ready for the next bytes.
    pub fn scanner(&self) -> Scanner {
        self.scanner.clone()
    }

    pub fn title(&self) -> &str {
        &self.modes.title
    }

    pub fn kept(&self) -> usize {
        self.ring.len().min(self.capacity)
    }

    /// The most that one call of [`Self::append`] may be given.
    pub fn batch_size(&self) -> usize {
        batch_size(self.capacity).min(if self.can_skip() { MAX_FRAME } else { EMULATED_BATCH })
    }

    pub fn bytes(&self, range: Range<u64>) -> Vec<u8> {
        self.ring.copy(range)
    }

    /// True if appending `len` bytes will run the emulator for long enough to be felt.
    pub fn append_is_slow(&self, len: usize) -> bool {
        self.overflows(len) && !(self.can_skip() && self.is_small())
    }

    /// Does a quick part of what would make appending `len` bytes slow. False if there is none.
    pub fn make_some_room(&mut self, len: usize) -> bool {
        let has_step = self.append_is_slow(len) && self.is_small();
        if has_step {
            self.evict(self.keep_from(len).min(self.start() + EMULATED_STEP));
        }
        has_step
    }

    /// Keeps `bytes`, and returns the queries in them, each with the offset at which it ends.
    pub fn append(&mut self, bytes: &[u8]) -> Vec<(Query, u64)> {
        if self.overflows(bytes.len()) {
            self.evict(self.keep_from(bytes.len()));
        }
        self.ring.push(bytes);
        let mut queries = Vec::new();
        self.scanner.skim(bytes, |token, end| {
            let Token::Sequence(sequence) = token else { return };
            self.modes.apply(&sequence);
            if !sequence.is_line_styling() {
                self.scrolling_since = end;
                Query::find(&sequence, |query| queries.push((query, end)));
            }
        });
        queries
    }

    pub fn resize(&mut self, size: Size) {
        let end = self.end();
        self.size = size;
        self.ahead = None;
        if end == 0 {
            self.first_size = size;
            return;
        }
        // With nothing printed in between, only the last of several sizes shows.
        self.resizes.pop_back_if(|(at, _)| *at == end);
        if self.resizes.len() == MAX_RESIZES {
            self.resizes.pop_front();
        }
        if size != self.resizes.back().map_or(self.first_size, |&(_, size)| size) {
            self.resizes.push_back((end, size));
        }
    }

    /// True if [`Self::forget_screen`] would free something.
    pub fn holds_screen(&self) -> bool {
        self.ahead.is_some()
    }

    pub fn forget_screen(&mut self) {
        self.ahead = None;
    }

    fn overflows(&self, len: usize) -> bool {
        self.ring.len() + len > self.capacity + batch_size(self.capacity)
    }

    /// The oldest byte that must be kept once `len` more have come.
    fn keep_from(&self, len: usize) -> u64 {
        self.end().min(self.end() + len as u64 - self.capacity as u64)
    }

    /// True if the oldest bytes are lines that just scroll.
    fn can_skip(&self) -> bool {
        self.scrolling_since <= self.start()
    }

    /// True if the model is small now, and will be at each resize on its way.
    fn is_small(&self) -> bool {
        let mut sizes = self.resizes.iter().map(|&(_, size)| size).chain([self.first_size]);
        sizes.all(|size| usize::from(size.cols) * usize::from(size.rows) <= SMALL_SCREEN)
    }

    fn evict(&mut self, to: u64) {
        let mut base = self.base.take().unwrap_or_else(|| Box::new(Model::new(self.first_size, 0)));
        let following = self.ring.slices(to..self.scanner.boundary());
        let mut line_ends = following.iter().flat_map(|bytes| memchr::memchr_iter(b'\n', bytes));
        let is_all_scrolling = self.can_skip() && self.resizes.is_empty();
        if is_all_scrolling && line_ends.nth(base.lines_to_scroll_off()).is_some() {
            self.ring
                .slices(self.start()..to)
                .into_iter()
                .for_each(|bytes| base.feed_passing(bytes));
        }
        self.advance(&mut base, to, true);
        if self.resizes.front().is_some_and(|&(at, _)| at <= to) {
            self.resizes.retain(|&(at, _)| at > to);
            base.screen.shrink_to_fit();
        }
        self.first_size = base.screen.size;
        self.base = Some(base);
        self.ring.drop_before(to);
        self.ahead.take_if(|ahead| ahead.offset() < to);
    }

    /// The model at `offset`, or a later one if that has been asked for already.
    fn model_at(&mut self, offset: u64) -> &Model {
        let mut model =
            self.ahead.take().unwrap_or_else(|| Box::new(self.copy_of_base(self.history_needed())));
        self.advance(&mut model, offset, true);
        self.ahead.insert(model)
    }

    /// A terminal that grows, or joins wrapped lines, fills the room from its scrollback.
    fn history_needed(&self) -> usize {
        let sizes = || self.resizes.iter().map(|&(_, size)| size);
        let narrowest = sizes().map(|size| size.cols).fold(self.first_size.cols, u16::min);
        let rows = |size: Size| usize::from(size.rows) * usize::from(size.cols.div_ceil(narrowest));
        sizes().map(rows).max().unwrap_or(0).min(MAX_REFLOW_HISTORY)
    }

    fn copy_of_base(&self, history: usize) -> Model {
        match &self.base {
            Some(base) => {
                Model::restore(self.first_size, history, &base.dump(), base.scanner.clone())
            }
            None => Model::new(self.first_size, history),
        }
    }

    /// Feeds `model` the bytes and resizes up to `to`.
    fn advance(&self, model: &mut Model, to: u64, may_skip: bool) {
        let from = model.offset();
        for &(at, size) in self.resizes.iter().filter(|(at, _)| (from..=to).contains(at)) {
            self.feed(model, at, may_skip);
            if size != model.screen.size {
                model.resize(size);
            }
        }
        self.feed(model, to, may_skip);
    }

    fn feed(&self, model: &mut Model, to: u64, may_skip: bool) {
        if may_skip {
            self.feed(model, self.scrolling_since.min(to), false);
            let scrolling = model.offset()..self.scanner.boundary().min(to);
            self.ring.slices(scrolling).into_iter().for_each(|bytes| model.feed_scrolling(bytes));
        }
        self.ring.slices(model.offset()..to).into_iter().for_each(|bytes| model.feed(bytes));
    }

    /// Calls `emit` with each whole token in the ring, and the offset at which it ends.
    fn scan_kept(&self, mut emit: impl FnMut(Token<'_>, u64)) {
        let mut scanner = self.base.as_ref().map(|base| base.scanner.clone()).unwrap_or_default();
        for bytes in self.ring.slices(self.start()..self.end()) {
            scanner.scan(bytes, &mut emit);
        }
    }
}

/// Old bytes leave in batches, which is what lets the model skip most of a flood.
fn batch_size(capacity: usize) -> usize {
    (capacity / 4).min(MAX_FRAME)
}
