//! The output at one moment, with the use of its models.

use futures_util::lock::OwnedMutexGuard;

use super::stored::Checkpoint;
use super::{Eviction, Models, Output, batch_size};
use crate::protocol::{Offset, Size};
use crate::term::emulator::{Detail, Model, Scrollback, pause};
use crate::term::{Scanner, Token};

/// Rows of scrollback that a change of size may draw on.
const MAX_REFLOW_HISTORY: usize = 2000;
/// The base is always in memory, so it keeps little of a line that has begun to scroll off.
const MAX_UNFINISHED_ROWS_IN_BASE: usize = 64;
/// How far ahead lines are counted, to see if those before them will scroll off.
const LOOK_AHEAD: u64 = 1 << 20;
/// Lines that cannot be skipped cost up to a row each, so a step has only so many bytes.
const SCROLLED_CELLS_PER_STEP: usize = 1 << 23;

/// A copy of the output from which screens and replays can be made.
pub struct Snapshot {
    pub(super) output: Output,
    models: OwnedMutexGuard<Models>,
}

impl Output {
    /// Waits for any earlier snapshot to be dropped, which takes at most one of its steps.
    pub async fn open(mut self) -> Snapshot {
        let mut models = self.models.clone().lock_owned().await;
        if let Some(checkpoint) = &models.unbuilt {
            models.base = Some(checkpoint.build().await.into());
            models.unbuilt = None;
        }
        // An eviction that was abandoned leaves the base ahead of the ring's start.
        if let Some(base) = &mut models.base {
            base.screen.forget_recorded_before(self.lines_end);
            self.resizes.retain(|&(at, _)| at >= base.offset());
            self.first_size = base.screen.size;
        }
        Snapshot { output: self, models }
    }
}

impl Snapshot {
    pub(super) fn base(&self) -> Option<&Model> {
        self.models.base.as_deref()
    }

    /// The offset of the first byte that the base has not seen.
    pub(super) fn start(&self) -> u64 {
        self.base().map_or(self.output.ring.start(), Model::offset)
    }

    pub(super) fn end(&self) -> u64 {
        self.output.ring.end()
    }

    /// A scanner that is ready for the byte at [`Self::start`].
    pub(super) fn first_scanner(&self) -> Scanner {
        self.base().map_or_else(|| Scanner::restore(self.start(), &[]), |base| base.scanner.clone())
    }

    pub fn forget_screen(&mut self) {
        self.models.ahead = None;
        if std::mem::take(&mut self.models.base_is_large) {
            self.models.base.iter_mut().for_each(|base| base.screen.shrink_to_fit());
        }
    }

    /// Gives the oldest bytes to the base. [`Output::evict`] then drops them.
    pub async fn prepare_eviction(&mut self) -> Eviction {
        let to = self.output.keep_from();
        if self.models.base.is_none() {
            self.models.base = Some(self.copy_of_base(0).await.into());
        }
        self.models.ahead.take_if(|(ahead, _)| ahead.offset() < to);
        // It stays in place, so that it is not lost if this is abandoned.
        let base = self.models.base.as_deref_mut().expect("it has just been made");
        let output = &self.output;
        match output.room_for_lines(to) {
            0 => base.screen.stop_recording(),
            _ => base.screen.record(Detail::All, 0, output.lines_end),
        }
        // Lines after `to` count towards scrolling off too: the base is never shown without them.
        let is_all_scrolling =
            output.marks.scrolling_since <= base.offset() && output.resizes.is_empty();
        let horizon = if is_all_scrolling { output.scanner.boundary() } else { to };
        output.advance(base, to, Some(horizon)).await;
        let has_spare_rows = base.screen.has_history() || base.screen.recorded_len() > 0;
        let lines = base.screen.recorded(MAX_UNFINISHED_ROWS_IN_BASE);
        let was_resized = output.resizes.front().is_some_and(|&(at, _)| at <= to);
        if was_resized || (has_spare_rows && !output.is_small()) {
            base.screen.shrink_to_fit();
        }
        let checkpoint = Checkpoint::of(base, lines.end());
        self.models.base_is_large |= has_spare_rows;
        Eviction { checkpoint, lines }
    }

    /// The lines that had scrolled off the base, as far as they are kept.
    pub(super) fn kept_lines(&mut self) -> Scrollback {
        let Some(base) = &mut self.models.base else { return Scrollback::default() };
        let mut lines = Scrollback::clone(&self.output.kept_lines);
        lines.join(&base.screen.recorded(MAX_UNFINISHED_ROWS_IN_BASE));
        lines
    }

    /// A model at `offset` that has recorded `kept` and all that has scrolled off since.
    pub(super) async fn record_to(
        &mut self,
        offset: u64,
        kept: &Scrollback,
        detail: Detail,
    ) -> Model {
        let (wiped, spare_rows) = (self.output.marks.wiped, self.output.history_needed());
        let mut model = Model::new(self.output.first_size, 0);
        if wiped > self.start() {
            self.draw_base(&mut model).await;
            self.output.advance(&mut model, wiped, Some(wiped)).await;
            model.screen.record(detail, spare_rows, 0);
        } else {
            let mut lines = Vec::new();
            kept.write(model.screen.size.rows, &mut lines);
            model.screen.record(detail, spare_rows, 0);
            model.feed_in_steps(&lines).await;
            self.draw_base(&mut model).await;
        }
        self.output.advance(&mut model, offset, None).await;
        model
    }

    /// A model of its own at `offset`, given the size `shown` in place of any change of size there.
    pub(super) async fn model_before(&mut self, offset: u64, shown: Option<Size>) -> Model {
        let mut earlier = self.output.clone();
        earlier.resizes.retain(|&(at, _)| at < offset);
        earlier.resizes.extend(shown.map(|size| (offset, size)));
        let mut model = self.copy_of_base(earlier.history_needed()).await;
        earlier.advance(&mut model, offset, Some(offset)).await;
        model
    }

    /// The model at `offset`, or a later one if that has been asked for already.
    pub(super) async fn model_at(&mut self, offset: u64) -> &Model {
        let (start, count) = (self.start(), self.output.resize_count);
        let is_usable =
            |(model, built_for): &(Box<Model>, u64)| *built_for == count && model.offset() >= start;
        // Taken out while it changes, so that a panic cannot leave it half-way.
        let mut model = match self.models.ahead.take().filter(is_usable) {
            Some((model, _)) => model,
            None => self.copy_of_base(self.output.history_needed()).await.into(),
        };
        self.output.advance(&mut model, offset, Some(offset)).await;
        &self.models.ahead.insert((model, count)).0
    }

    async fn copy_of_base(&mut self, history: usize) -> Model {
        let mut model = Model::new(self.output.first_size, history);
        self.draw_base(&mut model).await;
        model
    }

    async fn draw_base(&mut self, model: &mut Model) {
        let dump = self.base().map(Model::dump_with_history).unwrap_or_default();
        model.feed_in_steps(&dump).await;
        model.scanner = self.first_scanner();
    }

    /// The start of the character or sequence that `offset` is inside, if any.
    pub async fn unfinished_at(&mut self, Offset(offset): Offset) -> Vec<u8> {
        let mut scanner = self.first_scanner();
        for bytes in self.output.ring.slices(self.start()..offset) {
            for step in bytes.chunks(batch_size(self.output.capacity)) {
                scanner.scan(step, |_, _| {});
                pause().await;
            }
        }
        scanner.unfinished()
    }

    /// Calls `emit` with each whole token after the base, and the offset at which it ends. It may leave
    /// out those before `boundary`, which must be between two.
    pub(super) async fn scan_kept(&mut self, boundary: u64, mut emit: impl FnMut(Token<'_>, u64)) {
        let mut scanner = if boundary > self.start() {
            Scanner::restore(boundary, &[])
        } else {
            self.first_scanner()
        };
        while self.output.scan_some(&mut scanner, &mut emit) {
            pause().await;
        }
    }
}

impl Output {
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

    /// Takes `scanner` one step towards the end. True if there is more.
    pub(super) fn scan_some(
        &self,
        scanner: &mut Scanner,
        mut emit: impl FnMut(Token<'_>, u64),
    ) -> bool {
        let step = scanner.offset()..scanner.offset() + batch_size(self.capacity) as u64;
        self.ring.slices(step).into_iter().for_each(|bytes| scanner.scan(bytes, &mut emit));
        scanner.offset() < self.ring.end()
    }

    /// Feeds `model` the bytes and resizes up to `to`. With a `horizon`, it skips the lines that
    /// will have scrolled off by that offset.
    pub(super) async fn advance(&self, model: &mut Model, to: u64, horizon: Option<u64>) {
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
            if !model.screen.is_recording() {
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
}
