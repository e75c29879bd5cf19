//! Rows that have scrolled off the primary screen, and their record as whole lines.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Cell;

use super::Screen;
use crate::protocol::Size;
use crate::term::emulator::paint::{Detail, Painter, last_used_row, wraps};
use crate::term::emulator::scrollback::{PAGE_BREAK, Scrollback};

/// More than one step can scroll off, so that none is lost before it is recorded.
const RECORDING_LIMIT: usize = 1 << 16;
/// Rows are recorded in batches of this many.
const BATCH: usize = 128;
/// The start of a line whose end is still on the screen stays as rows, up to this many, so that a
/// change of width wraps all of it anew.
pub const MAX_UNFINISHED_ROWS: usize = 2000;

/// Turns rows that scroll off into whole lines.
pub(super) struct Recorder {
    painter: Painter,
    start: u64,
    /// This many rows are left unrecorded, for a screen that grows to take back.
    spare_rows: usize,
    /// The last line goes on in the next row.
    is_in_line: bool,
}

impl Recorder {
    fn add_row(&mut self, row: &[Cell]) {
        self.is_in_line = wraps(row);
        self.painter.line(row, true);
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_in_line) {
            self.painter.line(&[], false);
        }
    }
}

impl Screen {
    /// Records what scrolls off from now on, unless it does already. `start` bytes came before.
    pub fn record(&mut self, detail: Detail, spare_rows: usize, start: u64) {
        let painter = Painter::new(detail);
        self.recorder.get_or_insert(Recorder { painter, start, spare_rows, is_in_line: false });
        self.limit_history(RECORDING_LIMIT);
    }

    pub fn stop_recording(&mut self) {
        if self.recorder.take().is_some() {
            self.limit_history(0);
        }
    }

    /// True if lines that scroll off now are wanted.
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some() && !self.is_alternate()
    }

    fn limit_history(&mut self, limit: usize) {
        self.history_limit = limit;
        self.primary_mut().update_history(limit);
    }

    /// All that has scrolled off, but for the start of a line whose end is on the screen. One with
    /// over `max_unfinished` rows is cut in two instead.
    pub fn recorded(&mut self, max_unfinished: usize) -> Scrollback {
        self.record_history(0, max_unfinished);
        let Some(recorder) = &mut self.recorder else { return Scrollback::default() };
        recorder.end_line();
        Scrollback { start: recorder.start, bytes: recorder.painter.out.clone() }
    }

    /// All that has scrolled off, and then the screen that is showing.
    pub fn into_all_lines(mut self) -> Vec<u8> {
        self.record_history(0, 0);
        let Some(mut recorder) = self.recorder.take() else { return Vec::new() };
        if self.is_alternate() {
            recorder.end_line();
        }
        (0..self.size.rows.into()).for_each(|row| recorder.add_row(&self.showing()[Line(row)][..]));
        recorder.painter.out
    }

    pub fn has_history(&self) -> bool {
        self.primary().history_size() > 0
    }

    pub fn recorded_len(&self) -> usize {
        self.recorder.as_ref().map_or(0, |recorder| recorder.painter.out.len())
    }

    pub fn forget_recorded_before(&mut self, index: u64) {
        let Some(Recorder { painter, start, .. }) = &mut self.recorder else { return };
        let len = index.saturating_sub(*start).min(painter.out.len() as u64);
        painter.out = painter.out.split_off(len as usize);
        *start += len;
    }

    /// Call it after anything that may have scrolled.
    #[inline]
    pub fn record_batch(&mut self) {
        if let Some(Recorder { spare_rows, .. }) = self.recorder
            && self.primary().history_size() >= spare_rows + BATCH
        {
            self.record_history(spare_rows, MAX_UNFINISHED_ROWS);
        }
    }

    /// Takes all rows out of the history but the last `spare`, and those that begin their first line.
    pub(super) fn record_history(&mut self, spare: usize, max_unfinished: usize) {
        let grid = self.parked.as_mut().unwrap_or(self.term.grid_mut());
        let (oldest, first_spare) =
            (grid.topmost_line().0, -(spare.min(grid.history_size()) as i32));
        let unfinished = (oldest..first_spare).rev().take_while(|&row| wraps(&grid[Line(row)][..]));
        let unfinished = Some(unfinished.count()).filter(|&rows| rows <= max_unfinished);
        let first_left = first_spare - unfinished.unwrap_or(0) as i32;
        if let Some(recorder) = &mut self.recorder {
            (oldest..first_left).for_each(|row| recorder.add_row(&grid[Line(row)][..]));
        }
        grid.update_history(-first_left as usize);
        grid.update_history(self.history_limit);
    }

    /// The primary screen is about to be erased with `sequence`. Some terminals then keep its lines,
    /// and some don't, so the record has them and the same sequence.
    pub(super) fn record_clear(&mut self, sequence: &str) {
        self.record_history(0, MAX_UNFINISHED_ROWS);
        if let Some(mut recorder) = self.recorder.take() {
            let grid = self.primary();
            let (mut row, last) = (grid.topmost_line().0, last_used_row(grid));
            let is_drawn = recorder.painter.draws();
            // A line that has begun to scroll off is kept whole.
            while row < 0 || (is_drawn && recorder.is_in_line && row < grid.screen_lines() as i32) {
                recorder.add_row(&grid[Line(row)][..]);
                row += 1;
            }
            recorder.end_line();
            if let Some(last) = last.filter(|&last| is_drawn && last >= row) {
                recorder.painter.out.push(PAGE_BREAK);
                (row..=last).for_each(|row| recorder.add_row(&grid[Line(row)][..]));
                recorder.end_line();
                // To end the last line could scroll the first off.
                recorder.painter.out.truncate(recorder.painter.out.len() - "\r\n".len());
                recorder.painter.out.extend(["\x1b[H", sequence].concat().bytes());
            }
            self.recorder = Some(recorder);
        }
        self.primary_mut().clear_history();
    }

    pub(super) fn wipe_history(&mut self) {
        self.primary_mut().clear_history();
        self.was_wiped = true;
        if let Some(recorder) = &mut self.recorder {
            recorder.end_line();
            // With a gap, so that it is not joined to what was taken earlier.
            recorder.start += std::mem::take(&mut recorder.painter.out).len() as u64 + 1;
        }
    }

    /// A blank screen of `size`, which goes on with this one's record.
    pub fn start_again(&mut self, size: Size) {
        let mut recorder = self.recorder.take();
        recorder.iter_mut().for_each(Recorder::end_line);
        *self = Self { recorder, was_wiped: self.was_wiped, ..Self::new(size, self.history_limit) };
    }

    pub(super) fn primary_mut(&mut self) -> &mut Grid<Cell> {
        self.parked.as_mut().unwrap_or(self.term.grid_mut())
    }
}
