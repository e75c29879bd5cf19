//! Characters and simple controls.

use alacritty_terminal::grid::{Cursor, Dimensions};
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::Handler;
use unicode_width::UnicodeWidthChar;

use super::{HALVES, Screen};
use crate::term::Modes;
use crate::term::emulator::prompt_mark;

const MAX_MARKS_PER_CELL: usize = 8;

impl Screen {
    pub fn text(&mut self, mut text: &[u8], modes: &Modes) {
        while !text.is_empty() {
            if self.prints_plainly(modes) {
                text = &text[self.overwrite(text)..];
            }
            // Up to the next byte that may start such a run.
            let len = text.iter().skip(1).position(is_plain).map_or(text.len(), |at| at + 1);
            self.interpret(&text[..len], modes);
            text = &text[len..];
        }
    }

    /// True if a character is neither inserted, translated, marked nor part of a link.
    pub fn prints_plainly(&self, modes: &Modes) -> bool {
        let Cursor { template, charsets, .. } = &self.showing().cursor;
        !modes.insert
            && template.extra.is_none()
            && *charsets == Default::default()
            && self.prompt_marks.is_empty()
    }

    /// Puts ASCII straight into the row, as far as nothing wraps, on a screen that
    /// [prints plainly](Self::prints_plainly). Returns how much it took.
    #[inline]
    pub(super) fn overwrite(&mut self, text: &[u8]) -> usize {
        let grid = self.term.grid_mut();
        let Cursor { point, ref template, input_needs_wrap, .. } = grid.cursor;
        if input_needs_wrap {
            return 0;
        }
        let (fg, bg, flags) = (template.fg, template.bg, template.flags);
        let end = (point.column + text.len()).min(grid.last_column());
        let mut len = 0;
        for (cell, byte) in grid[point.line][point.column..end].iter_mut().zip(text) {
            if !is_plain(byte) || cell.flags.intersects(HALVES) {
                break;
            }
            *cell = Cell { c: char::from(*byte), fg, bg, flags, extra: None };
            len += 1;
        }
        self.last_printed = text[..len].last().map(|&byte| byte.into()).or(self.last_printed);
        grid.cursor.point.column += len;
        len
    }

    /// Has the crate take `text` a character at a time.
    pub fn interpret(&mut self, text: &[u8], modes: &Modes) {
        for c in text.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
            match c {
                ' '..='~' => self.print(c, modes),
                '\r' => self.carriage_return(),
                '\n' | '\x0b' | '\x0c' => self.line_feed(modes.newline),
                '\x08' => self.term.backspace(),
                '\t' => self.tab(1),
                #[cfg(test)]
                crate::term::emulator::FAULT => std::panic::panic_any(c),
                _ if prompt_mark::is_mark(c) => {}
                _ if c.width() == Some(0) => self.combine(c),
                _ if !c.is_control() => self.print(c, modes),
                _ => {}
            }
        }
    }

    pub(super) fn print(&mut self, c: char, modes: &Modes) {
        self.put_in_cell(c, modes);
        for mark in std::mem::take(&mut self.prompt_marks) {
            self.term.input(mark);
        }
    }

    fn put_in_cell(&mut self, c: char, modes: &Modes) {
        self.last_printed = Some(c);
        let (row, width) = (Line(self.row()), c.width().unwrap_or(1));
        let (column, cols) = (self.column() as usize, usize::from(self.size.cols));
        let is_at_edge = column + width == cols && !self.cursor().input_needs_wrap;
        if !modes.insert && !is_at_edge {
            return self.term.input(c);
        }
        // The crate notes a wrap in the last cell, which is about to be replaced.
        let cells = &mut self.term.grid_mut()[row][..];
        let wrap = cells[cols - 1].flags & Flags::WRAPLINE;
        if column + width < cols {
            // It brings what is pushed off the row round to the cursor, where half of a wide character
            // would take its new neighbour with it.
            cells[cols - width..].iter_mut().for_each(|cell| cell.flags.remove(HALVES | wrap));
        }
        let stays_on_row = column + width <= cols && !self.cursor().input_needs_wrap;
        self.term.input(c);
        if stays_on_row {
            self.term.grid_mut()[row][Column(cols - 1)].flags.insert(wrap);
        }
        if modes.insert {
            self.blank_cut_characters(self.row());
        }
    }

    fn combine(&mut self, mark: char) {
        let grid = self.showing();
        let (row, column) = (&grid[grid.cursor.point.line], grid.cursor.point.column.0);
        // It lands on one of the last three cells.
        let marks = |column| row[Column(column)].zerowidth().map_or(0, <[char]>::len);
        if (column.saturating_sub(2)..=column).all(|column| marks(column) < MAX_MARKS_PER_CELL) {
            self.term.input(mark);
        }
    }

    pub(super) fn tab(&mut self, stops: i32) {
        if self.cursor().input_needs_wrap {
            return;
        }
        let (at, last) = (self.column() as usize, self.tabs.len() - 1);
        let skipped = stops.unsigned_abs() as usize - 1;
        let is_stop = |&column: &usize| self.tabs[column];
        let column = if stops > 0 {
            (at + 1..last).filter(is_stop).nth(skipped).unwrap_or(last)
        } else {
            (0..at).rev().filter(is_stop).nth(skipped).unwrap_or(0)
        };
        self.cursor().point.column = Column(column);
    }
}

fn is_plain(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}
