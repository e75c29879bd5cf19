//! A session's output: its last bytes, and the terminal's state where those begin.
//!
//! A replay is that state plus the bytes themselves, so the user's terminal draws the real thing,
//! and the emulator matters only for what has left the buffer. It lives in shared memory,
//! where the next server finds it.
//!
//! All that [`Output`] does is quick. What needs the emulator or a scan of the buffer is done by a
//! [`snapshot::Snapshot`], in steps.

mod shell_integration;
mod snapshot;
mod status_signal;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::lock::Mutex;
use serde::{Deserialize, Serialize};

pub use shell_integration::{ShellReport, ShellStage};
pub use snapshot::{Replay, Snapshot, guess_answer};
pub use status_signal::{StatusReport, StatusSignal};

use super::stored::{StoredSize, json_line};
use crate::os::memory::{Cell, MAX_OFFSET, Memory, Ring, Slot, damaged};
use crate::protocol::{MAX_FRAME, Offset, Size};
use crate::term::emulator::{Detail, Model, Scrollback, pause};
use crate::term::{
    BEL, HOMES, MAX_SEQUENCE, Modes, PlainText, Query, Scanner, Sequence, Token, cut_character_len,
};

/// Rows of scrollback that a change of size may draw on.
const MAX_REFLOW_HISTORY: usize = 2000;
/// The base is always in memory, so it keeps little of a line that has begun to scroll off.
const MAX_UNFINISHED_ROWS_IN_BASE: usize = 64;
/// How far ahead lines are counted, to see if those before them will scroll off.
const LOOK_AHEAD: u64 = 1 << 20;
/// Lines that cannot be skipped cost up to a row each, so a step has only so many bytes.
const SCROLLED_CELLS_PER_STEP: usize = 1 << 23;
/// Dragging a window's corner makes hundreds. Beyond this the oldest are forgotten.
const MAX_RESIZES: usize = 256;
/// Up to this many cells, drawing the whole model takes well under a millisecond.
const SMALL_SCREEN: usize = 20_000;
/// The most that a transport holds back of one read, until it has seen the next.
const MAX_HELD: usize = 128;
/// How much more than [`Output::room`] the ring takes: what is held in its read area, and as much elsewhere.
const SLACK: usize = 2 * MAX_HELD;

/// They are copied whole when they are cut.
const MAX_LEN: usize = 4 << 20;

/// How far back the start of a line or a sequence is looked for.
const MAX_LINE: u64 = 4096;

/// The next server has about this much to scan, so taking up a session does not read its buffer.
const SAVE_SCAN_EVERY: u64 = 4096;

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
struct ModelCache {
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
    shell_report: ShellReport,
    /// Those that have yet to be taken, each with the offset at which it ends.
    signals: Vec<(Offset, StatusSignal)>,
    /// The program has turned on reports of its size, and is due the first.
    awaits_size: bool,
    /// Empty, except after [`Self::with_kept_lines`].
    kept_lines: Arc<Scrollback>,
    /// Where the lines that lead up to the ring's start end.
    lines_end: u64,
    /// Where those in the memory end, once this server has written any. A crash can leave more.
    stored_lines_end: Option<u64>,
    models: Arc<Mutex<ModelCache>>,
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
            shell_report: ShellReport::default(),
            signals: Vec::new(),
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

    /// Where the last whole character or sequence ends.
    pub fn scanned_to(&self) -> Offset {
        Offset(self.scanner.boundary())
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

    pub fn shell_report(&self) -> &ShellReport {
        &self.shell_report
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
        let left = (self.capacity + batch).saturating_sub(self.ring.len());
        batch.min(left).min(free)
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
        let slices = self.ring.slices(self.scanner.offset()..to);
        // A skim leaves out text, so it is stopped at each byte that may be the bell.
        for bytes in slices.into_iter().flat_map(before_each_bell) {
            if bytes.first() == Some(&BEL) && self.scanner.is_between_tokens() {
                self.signals.pop_if(|(_, last)| *last == StatusSignal::Bell);
                self.signals.push((Offset(self.scanner.offset() + 1), StatusSignal::Bell));
            }
            self.scanner.skim(bytes, |token, end| {
                let Token::Sequence(sequence) = token else { return };
                let was_alternate = self.modes.alternate.is_some();
                self.modes.apply(&sequence);
                if !sequence.is_line_styling() {
                    self.marks.note(&sequence, end, was_alternate);
                    let command = self.shell_report.note(&sequence, end, was_alternate);
                    for signal in [command, StatusSignal::of(&sequence)] {
                        self.signals.extend(signal.map(|signal| (Offset(end), signal)));
                    }
                    self.awaits_size |= Modes::asks_for_size_reports(&sequence);
                    Query::find(&sequence, |query| {
                        queries.push(AskedQuery { query, end: Offset(end) })
                    });
                }
            });
        }
        self.shell_report.copy_command_line(&self.ring);
        self.marks.last_query = queries.last().map_or(self.last_query(), |asked| asked.end);
        queries
    }

    pub fn take_signals(&mut self) -> Vec<(Offset, StatusSignal)> {
        std::mem::take(&mut self.signals)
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

    /// A clone that has those lines too, which a replay and the history need.
    pub fn with_kept_lines(&mut self) -> Self {
        Self { kept_lines: self.read_kept_lines().into(), ..self.clone() }
    }

    /// How many bytes of lines may be kept once the buffer begins at `start`: as many as it may have
    /// spent on redrawing.
    fn room_for_lines(&self, start: u64) -> usize {
        let until =
            if self.modes.alternate.is_some() { self.ring.end() } else { self.marks.redrawn };
        (until.saturating_sub(start) as usize).min(MAX_LEN)
    }

    /// The lines that a full-screen program has pushed out of the buffer.
    ///
    /// They are only in shared memory, as the number of bytes before them and then their bytes. They are
    /// stored before the checkpoint that they lead up to, which says how many of them count.
    fn keep_lines(&mut self, lines: &Scrollback, room: usize) {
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

    /// The kept output after `offset`.
    pub async fn text_since(&self, offset: Offset, styled: bool) -> String {
        let mut reader = TextReader::since(offset, styled);
        while reader.read_some(self).await {
            pause().await;
        }
        reader.plain.text
    }

    /// A reader at the end, which has the text since the last line feed, if that is recent.
    pub fn read_from_last_line(&self) -> TextReader {
        let end = self.ring.end();
        let recent = self.ring.copy(end.saturating_sub(MAX_LINE)..end);
        let line = recent.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        // With sequences in it, the line may since have been cleared or drawn over.
        let is_plain = !line.windows(2).any(|pair| pair == b"\x1b[");
        let plain = self.last_text(if is_plain { line.len() as u64 } else { 0 });
        TextReader { plain, scanner: Some(self.scanner.clone()), since: 0 }
    }

    /// The last `len` bytes as text, which should be few.
    pub fn last_text(&self, len: u64) -> PlainText {
        let (mut plain, since) = (PlainText::default(), self.ring.end().saturating_sub(len));
        let from = since.saturating_sub(MAX_LINE).max(self.ring.start());
        let mut scanner = Scanner::restore(from, &[]);
        while self.scan_some(&mut scanner, |token, end| push_after(since, token, end, &mut plain)) {
        }
        plain
    }

    /// A terminal that grows, or joins wrapped lines, fills the room from its scrollback.
    fn history_needed(&self) -> usize {
        let sizes = || self.resizes.iter().map(|&(_, size)| size);
        let narrowest = sizes().map(|size| size.cols).fold(self.first_size.cols, u16::min);
        let rows = |size: Size| usize::from(size.rows) * usize::from(size.cols.div_ceil(narrowest));
        // The first line that comes down must be whole, to be wrapped at the right places.
        sizes()
            .map(rows)
            .max()
            .map_or(0, |rows| rows.min(MAX_REFLOW_HISTORY) + MAX_UNFINISHED_ROWS_IN_BASE)
    }

    /// The bytes of `range`, in pieces that are quick to scan.
    fn steps(&self, range: Range<u64>) -> impl Iterator<Item = &[u8]> {
        self.ring
            .slices(range)
            .into_iter()
            .flat_map(|bytes| bytes.chunks(batch_size(self.capacity).max(1)))
    }

    /// Takes `scanner` one step towards the end. True if there is more.
    fn scan_some(&self, scanner: &mut Scanner, mut emit: impl FnMut(Token<'_>, u64)) -> bool {
        let step = scanner.offset()..scanner.offset() + batch_size(self.capacity) as u64;
        self.ring.slices(step).into_iter().for_each(|bytes| scanner.scan(bytes, &mut emit));
        scanner.offset() < self.ring.end()
    }

    /// Feeds `model` the bytes and resizes up to `to`. With a `horizon`, it skips the lines that
    /// will have scrolled off by that offset.
    async fn advance(&self, model: &mut Model, to: u64, horizon: Option<u64>) {
        let from = model.offset();
        for &(at, size) in self.resizes.iter().filter(|(at, _)| (from..=to).contains(at)) {
            self.feed(model, at, horizon.map(|_| at)).await;
            if size != model.screen.size {
                model.resize(size);
                pause().await;
            }
        }
        self.feed(model, to, horizon).await;
    }

    async fn feed(&self, model: &mut Model, to: u64, horizon: Option<u64>) {
        if let Some(horizon) = horizon {
            self.feed_all(model, self.marks.scrolling_since.min(to)).await;
            let whole = self.scanner.boundary();
            if !model.screen.is_collecting() {
                self.feed_scrolling(model, whole.min(to), whole.min(horizon)).await;
            }
        }
        self.feed_all(model, to).await;
    }

    async fn feed_all(&self, model: &mut Model, to: u64) {
        for bytes in self.ring.slices(model.offset()..to) {
            model.feed_redraws(bytes).await;
        }
    }

    async fn feed_scrolling(&self, model: &mut Model, to: u64, horizon: u64) {
        let Size { cols, rows } = model.screen.size;
        let step = SCROLLED_CELLS_PER_STEP / (usize::from(cols) + usize::from(rows));
        while model.offset() < to {
            let end = to.min(model.offset() + step.min(batch_size(self.capacity)) as u64);
            let following = self.ring.slices(end..horizon.min(end + LOOK_AHEAD));
            let mut line_ends =
                following.iter().flat_map(|bytes| memchr::memchr_iter(b'\n', bytes));
            let is_passing = line_ends.nth(model.lines_to_scroll_off()).is_some();
            for bytes in self.ring.slices(model.offset()..end) {
                if is_passing { model.feed_passing(bytes) } else { model.feed_scrolling(bytes) }
            }
            pause().await;
        }
    }

    /// Takes up what the last server left in `memory`.
    pub fn recover(memory: &Arc<Memory>, capacity: usize) -> io::Result<Self> {
        let sizes: Sizes =
            Cell::new(memory, Slot::Sizes).read_json()?.ok_or_else(|| damaged("its size"))?;
        let checkpoint = Checkpoint::parse(&Cell::new(memory, Slot::Checkpoint).read()?)?;
        let checkpoint = checkpoint.unwrap_or_else(|| Checkpoint::blank(0, sizes.first.into()));
        if checkpoint.lines_end >= MAX_OFFSET {
            return Err(damaged("its checkpoint"));
        }
        let mut ring = Ring::open(memory, checkpoint.start)?;
        let cut_off = ring.uncommitted().len();
        if ring.len() + ring.room() < Self::ring_len(capacity)
            || (cut_off > 0 && cut_off + MAX_HELD > ring.room())
        {
            return Err(damaged("its buffer"));
        }
        let mut output = Self::around(ring, memory, capacity, sizes.first.into());
        let scan = output.store.cells().scan.read_json().ok().flatten();
        output.go_on_from(checkpoint, sizes.later, scan);
        Ok(output)
    }

    fn go_on_from(
        &mut self,
        checkpoint: Checkpoint,
        resizes: Vec<(u64, StoredSize)>,
        scan: Option<Scan<Modes, ShellReport>>,
    ) {
        self.resizes = VecDeque::from_iter(resizes.into_iter().map(|(at, size)| (at, size.into())));
        self.first_size = checkpoint.size.into();
        self.resizes.retain(|&(at, _)| at >= checkpoint.start);
        self.resizes.pop_front_if(|first| *first == (checkpoint.start, self.first_size));
        self.size = self.resizes.back().map_or(self.first_size, |&(_, size)| size);
        match scan.filter(|scan| (self.ring.start()..=self.ring.end()).contains(&scan.offset)) {
            Some(Scan { offset, modes, marks, shell_report }) => {
                (self.scanner, self.modes) = (Scanner::restore(offset, &[]), modes);
                (self.marks, self.shell_report) = (marks, shell_report);
                self.store.cells().scan_saved_at = offset;
            }
            None => {
                self.scanner = Scanner::restore(checkpoint.start, &checkpoint.unfinished);
                self.modes = checkpoint.modes();
            }
        }
        self.catch_up();
        (self.awaits_size, self.lines_end) = (false, checkpoint.lines_end);
        let unbuilt = (checkpoint.start > 0).then_some(checkpoint);
        self.models = Arc::new(ModelCache { unbuilt, ..ModelCache::default() }.into());
    }

    fn save_sizes(&mut self) {
        let later = self.resizes.iter().map(|&(at, size)| (at, size.into())).collect();
        self.store.cells().sizes.replace_json(&Sizes { first: self.first_size.into(), later });
    }

    fn save_scan(&mut self) {
        let Self { scanner, modes, marks, shell_report, .. } = self;
        let (cells, offset) = (self.store.cells(), scanner.offset());
        if offset >= cells.scan_saved_at + SAVE_SCAN_EVERY && scanner.is_between_tokens() {
            cells.scan.replace_json(&Scan { offset, modes, marks: *marks, shell_report });
            cells.scan_saved_at = offset;
        }
    }
}

/// Cuts `bytes` so that each BEL begins a piece.
fn before_each_bell(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (cuts, mut start) = (memchr::memchr_iter(BEL, bytes).chain([bytes.len()]), 0);
    cuts.map(move |cut| &bytes[std::mem::replace(&mut start, cut)..cut])
}

/// Old bytes leave in batches, which is what lets the model skip most of a flood.
fn batch_size(capacity: usize) -> usize {
    (capacity / 4).min(MAX_FRAME)
}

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

/// Follows the output, and adds it to `plain`.
pub struct TextReader {
    pub plain: PlainText,
    /// `None` until it has begun.
    scanner: Option<Scanner>,
    /// What comes before this is scanned, and left out.
    since: u64,
}

impl TextReader {
    pub fn since(offset: Offset, styled: bool) -> Self {
        Self { plain: PlainText::new(styled), scanner: None, since: offset.0 }
    }

    /// Reads one step further. True if there is more.
    pub async fn read_some(&mut self, output: &Output) -> bool {
        let scanner =
            match self.scanner.take().filter(|scanner| scanner.offset() >= output.ring.start()) {
                Some(scanner) => scanner,
                None => Snapshot::open(output.clone()).await.first_scanner(),
            };
        let scanner = self.scanner.insert(scanner);
        output.scan_some(scanner, |token, end| push_after(self.since, token, end, &mut self.plain))
    }
}

/// Adds as much of a token that stops at `end` as comes after `since`. A character or a sequence
/// counts where it ends, since a read that stopped inside it gave none of it.
fn push_after(since: u64, token: Token<'_>, end: u64, plain: &mut PlainText) {
    let before = since.saturating_sub(end - token.width()) as usize;
    match token {
        _ if end <= since => {}
        Token::Text(text) => {
            plain.push(&Token::Text(&text[before - cut_character_len(&text[..before])..]))
        }
        Token::Sequence(_) => plain.push(&token),
    }
}

/// The terminal at `start`. It is stored as a line of JSON, and then `dump`.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub start: u64,
    pub size: StoredSize,
    /// The beginning of any sequence that the ring's first bytes complete.
    unfinished: Vec<u8>,
    /// Where the lines that had scrolled off it end, among those that are kept.
    #[serde(default)]
    pub lines_end: u64,
    /// The sequences that draw it.
    #[serde(skip)]
    dump: Vec<u8>,
}

impl Checkpoint {
    pub fn of(model: &Model, lines_end: u64) -> Self {
        let (unfinished, dump) = (model.scanner.unfinished(), model.dump_with_history());
        Self { unfinished, dump, lines_end, ..Self::blank(model.offset(), model.screen.size) }
    }

    pub fn blank(start: u64, size: Size) -> Self {
        Self { start, size: size.into(), unfinished: Vec::new(), lines_end: 0, dump: Vec::new() }
    }

    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let Some(end) = memchr::memchr(b'\n', bytes) else { return Ok(None) };
        Ok(Some(Self { dump: bytes[end + 1..].into(), ..serde_json::from_slice(&bytes[..end])? }))
    }

    pub async fn build(&self) -> Model {
        let mut model = Model::new(self.size.into(), 0);
        model.screen.start_collecting(Detail::All, 0, self.lines_end);
        model.feed_in_steps(&self.dump).await;
        model.screen.shrink_to_fit();
        model.scanner = Scanner::restore(self.start, &self.unfinished);
        model
    }

    fn modes(&self) -> Modes {
        let mut modes = Modes::default();
        Scanner::default().scan(&self.dump, |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.apply(&sequence);
            }
        });
        modes
    }
}

#[derive(Serialize, Deserialize)]
struct Sizes {
    first: StoredSize,
    later: Vec<(u64, StoredSize)>,
}

/// What a scan of the output had found by `offset`, which is between two tokens. It only saves time:
/// a release that cannot read it scans the whole buffer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scan<M, A> {
    offset: u64,
    modes: M,
    marks: Marks,
    #[serde(default)]
    #[serde(rename = "announced")]
    shell_report: A,
}

/// Writes to the memory. A clone has nothing to write to.
pub struct OutputStore(Option<Box<Cells>>);

struct Cells {
    checkpoint: Cell,
    sizes: Cell,
    scan: Cell,
    lines: Cell,
    scan_saved_at: u64,
}

impl Clone for OutputStore {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl OutputStore {
    pub fn new(memory: &Arc<Memory>) -> Self {
        let [checkpoint, sizes, scan, lines] =
            [Slot::Checkpoint, Slot::Sizes, Slot::Scan, Slot::Lines]
                .map(|slot| Cell::new(memory, slot));
        Self(Some(Cells { checkpoint, sizes, scan, lines, scan_saved_at: 0 }.into()))
    }

    fn cells(&mut self) -> &mut Cells {
        self.0.as_mut().expect("a clone is not written to")
    }

    pub fn lines(&mut self) -> &mut Cell {
        &mut self.cells().lines
    }

    pub fn save_checkpoint(&mut self, checkpoint: &Checkpoint) {
        self.cells().checkpoint.replace(&[&json_line(checkpoint), &checkpoint.dump]);
    }
}
