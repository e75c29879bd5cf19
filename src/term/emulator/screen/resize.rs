//! A change of size.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::Cell;

use super::{MAX_UNFINISHED_ROWS, Screen, default_tabs, term_around};
use crate::protocol::Size;
use crate::term::Modes;
use crate::term::emulator::paint::wraps;

impl Screen {
    /// `is_told` is true if the program will learn of the new size.
    pub fn resize(&mut self, size: Size, modes: &Modes, is_told: bool) {
        if is_told && modes.is_editing() {
            self.keep_rows_of_cursors_line(size.cols.into());
        }
        let alternate = self.parked.take().map(|primary| self.show(primary));
        self.reflow(size, alternate.is_some());
        self.term = term_around(self.show(Grid::new(1, 1, 0)));
        self.follow(modes);
        if let Some(mut alternate) = alternate {
            alternate.resize(false, size.rows.into(), size.cols.into());
            if size.cols > self.size.cols && std::mem::take(&mut alternate.cursor.input_needs_wrap)
            {
                alternate.cursor.point.column += 1;
            }
            self.parked = Some(self.show(alternate));
        }
        if size.cols > self.size.cols {
            self.parked.iter_mut().chain([self.term.grid_mut()]).for_each(mark_as_written);
        }
        self.tabs.truncate(size.cols.into());
        self.tabs.extend(default_tabs(self.tabs.len()..size.cols.into()));
        self.size = size;
        self.reset_margins();
        if self.is_alternate() {
            self.margins.clone().for_each(|row| self.blank_cut_characters(row));
        }
        let Point { line, column } = &mut self.parked_saved_cursor.point;
        (line.0, column.0) = (line.0.min(self.margins.end - 1), column.0.min(self.sides.end - 1));
        self.record_batch();
    }

    /// An editor draws its line again, after going up by as many rows as that had before. Were those
    /// wrapped anew, it would leave some of them behind, or draw over the lines above.
    fn keep_rows_of_cursors_line(&mut self, cols: usize) {
        if cols == usize::from(self.size.cols) {
            return;
        }
        let goes_on = |row: &i32| wraps(&self.showing()[Line(*row)][..]);
        let first = (0..self.row()).rev().take_while(goes_on).last().unwrap_or(self.row());
        let bottom = i32::from(self.size.rows) - 1;
        let last = (self.row()..bottom).find(|row| !goes_on(row)).unwrap_or(bottom);
        for row in first..=last {
            self.end_line_above(row + 1);
            let cells = &mut self.term.grid_mut()[Line(row)][..];
            cells.iter_mut().skip(cols).for_each(|cell| *cell = Cell::default());
            self.blank_cut_characters(row);
        }
        let cursor = self.cursor();
        cursor.input_needs_wrap &= cursor.point.column < cols;
        cursor.point.column = cursor.point.column.min(Column(cols - 1));
    }

    /// Resizes the primary screen so that it shows what a terminal of that size would, had it been
    /// sent the same text: otherwise a repaint would draw over lines that are nowhere else.
    fn reflow(&mut self, size: Size, is_parked: bool) {
        // Scrollback only comes down to fill a screen that was full.
        if self.row() + 1 < i32::from(self.size.rows) {
            self.record_history(0, MAX_UNFINISHED_ROWS);
        }
        let grid = self.term.grid_mut();
        // As under a full-screen program, which goes back to it.
        let is_saved_here = is_parked && grid.saved_cursor.point == grid.cursor.point;
        let (rows, cols) = (usize::from(size.rows), usize::from(size.cols));
        grid.update_history(self.history_limit.max(rows));
        // The crate cuts all lines up before it drops those that no longer fit, and each piece keeps
        // the memory of the whole rest of its line. By halves, that is never more than twice the grid.
        while grid.columns() > 2 * cols {
            grid.resize(true, rows, grid.columns().div_ceil(2));
        }
        grid.resize(true, rows, cols);
        // The crate scrolls text away before it uses the blank rows under it.
        let below = (grid.cursor.point.line.0 + 1..size.rows.into()).rev();
        let blank = below.take_while(|&line| grid[Line(line)].is_clear()).count();
        grid.resize(true, rows - blank.min(grid.history_size()), cols);
        grid.resize(true, rows, cols);
        grid.update_history(self.history_limit);
        if is_saved_here {
            grid.saved_cursor.point = grid.cursor.point;
        }
    }

    /// Frees the thousand spare rows and the wider lines that the crate keeps after a resize.
    pub fn shrink_to_fit(&mut self) {
        for grid in self.parked.iter_mut().chain([self.term.grid_mut()]) {
            grid.truncate();
            *grid = grid.clone();
        }
    }
}

/// The crate erases only the cells of a row that it has noted as written, and takes the others to have
/// the last cell's background. In a row that it has widened, they may not.
fn mark_as_written(grid: &mut Grid<Cell>) {
    for row in grid.topmost_line().0..=grid.bottommost_line().0 {
        let _ = &mut grid[Line(row)][..];
    }
}
