//! Scrolling, which left and right margins confine to some columns.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::Handler;

use super::Screen;

impl Screen {
    pub fn has_sides(&self) -> bool {
        self.sides != (0..self.size.cols.into())
    }

    pub(super) fn carriage_return(&mut self) {
        let left = Some(self.sides.start).filter(|&left| left <= self.column() as usize);
        let cursor = self.cursor();
        (cursor.point.column, cursor.input_needs_wrap) = (Column(left.unwrap_or(0)), false);
    }

    pub(super) fn line_feed(&mut self, with_return: bool) {
        self.cursor().input_needs_wrap = false;
        if !self.has_sides() || self.row() + 1 != self.margins.end {
            self.term.linefeed();
        } else if self.is_between_sides() {
            self.scroll(1);
        }
        if with_return {
            self.carriage_return();
        }
    }

    pub(super) fn reverse_line_feed(&mut self) {
        self.cursor().input_needs_wrap = false;
        if self.row() != self.margins.start {
            self.term.reverse_index();
        } else if self.is_between_sides() {
            self.scroll(-1);
        }
    }

    /// Moves all inside the margins up, or down if `by` is negative.
    pub(super) fn scroll(&mut self, by: i32) {
        match by {
            _ if self.has_sides() => self.move_cells(self.margins.start, by),
            1.. => self.term.scroll_up(by as usize),
            _ => self.term.scroll_down(-by as usize),
        }
        self.end_last_line(by);
    }

    /// Deletes lines at the cursor, or inserts them if `by` is negative.
    pub(super) fn scroll_from_cursor(&mut self, by: i32) {
        self.cursor().input_needs_wrap = false;
        if !self.margins.contains(&self.row()) || !self.is_between_sides() {
            return;
        }
        let count = by.abs().min(self.margins.end - self.row()) as usize;
        // The crate would take lines that are deleted from the top for scrollback.
        match by {
            _ if self.has_sides() || (self.keeps_history() && self.row() == 0) => {
                self.move_cells(self.row(), by)
            }
            1.. => self.term.delete_lines(count),
            _ => self.term.insert_blank_lines(count),
        }
        self.carriage_return();
        self.end_last_line(by);
    }

    fn is_between_sides(&self) -> bool {
        self.sides.contains(&(self.column() as usize))
    }

    fn move_cells(&mut self, top: i32, by: i32) {
        let (rows, columns) =
            (top..self.margins.end, Column(self.sides.start)..Column(self.sides.end));
        let blank = vec![Cell::from(self.cursor().template.bg); self.sides.len()];
        for step in rows.clone() {
            // Each row is read before it is written.
            let row = if by > 0 { step } else { rows.end - 1 - (step - top) };
            let grid = self.term.grid_mut();
            let cells = match rows.contains(&(row + by)) {
                true => grid[Line(row + by)][columns.clone()].to_vec(),
                false => blank.clone(),
            };
            grid[Line(row)][columns.clone()].clone_from_slice(&cells);
            self.blank_cut_characters(row);
        }
    }

    /// A wrapped line whose rest was pushed off the screen would join whatever comes below it next.
    fn end_last_line(&mut self, scrolled_by: i32) {
        if scrolled_by < 0 {
            self.end_line_above(self.size.rows.into());
        }
    }

    /// Makes `row` the start of a line.
    pub(super) fn end_line_above(&mut self, row: i32) {
        let grid = self.term.grid_mut();
        let column = grid.last_column();
        if row > grid.topmost_line().0
            && grid[Line(row - 1)][column].flags.contains(Flags::WRAPLINE)
        {
            grid[Line(row - 1)][column].flags.remove(Flags::WRAPLINE);
        }
    }
}
