//! Turns the rows that scroll off a screen into a [`Scrollback`].

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Cell;

use super::paint::{Detail, Painter, last_used_row, wraps};
use super::scrollback::{PAGE_BREAK, Scrollback};

/// The whole lines that have scrolled off so far, and the start of the next.
pub(super) struct Collector {
    painter: Painter,
    /// How many bytes of lines came before the painter's.
    start: u64,
    /// This many rows are left in the history, for a screen that grows to take back.
    pub spare_rows: usize,
    /// The last line goes on in the next row.
    is_in_line: bool,
}

impl Collector {
    pub fn new(detail: Detail, spare_rows: usize, start: u64) -> Self {
        Self { painter: Painter::new(detail), start, spare_rows, is_in_line: false }
    }

    pub fn add_row(&mut self, row: &[Cell]) {
        self.is_in_line = wraps(row);
        self.painter.line(row, true);
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_in_line) {
            self.painter.line(&[], false);
        }
    }

    /// `grid` is about to be erased with `sequence`. Some terminals then keep its lines, and some don't,
    /// so the scrollback has them and the same sequence.
    pub fn add_cleared(&mut self, grid: &Grid<Cell>, sequence: &str) {
        let (mut row, last) = (grid.topmost_line().0, last_used_row(grid));
        let is_drawn = self.painter.draws();
        // A line that has begun to scroll off is kept whole.
        while row < 0 || (is_drawn && self.is_in_line && row < grid.screen_lines() as i32) {
            self.add_row(&grid[Line(row)][..]);
            row += 1;
        }
        self.end_line();
        if let Some(last) = last.filter(|&last| is_drawn && last >= row) {
            self.painter.out.push(PAGE_BREAK);
            (row..=last).for_each(|row| self.add_row(&grid[Line(row)][..]));
            self.end_line();
            // To end the last line could scroll the first off.
            self.painter.out.truncate(self.len() - "\r\n".len());
            self.painter.out.extend(["\x1b[H", sequence].concat().bytes());
        }
    }

    pub fn len(&self) -> usize {
        self.painter.out.len()
    }

    pub fn scrollback(&mut self) -> Scrollback {
        self.end_line();
        Scrollback { start: self.start, bytes: self.painter.out.clone() }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.painter.out
    }

    pub fn forget_before(&mut self, index: u64) {
        let len = index.saturating_sub(self.start).min(self.len() as u64);
        self.painter.out = self.painter.out.split_off(len as usize);
        self.start += len;
    }

    pub fn wipe(&mut self) {
        self.end_line();
        // With a gap, so that it is not joined to what was taken earlier.
        self.start += std::mem::take(&mut self.painter.out).len() as u64 + 1;
    }
}
