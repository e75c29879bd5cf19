//! Escape sequences.

use std::cell::Cell as Slot;

use alacritty_terminal::grid::{Cursor, Grid};
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{ClearMode, Handler, LineClearMode, Processor};

use super::{HALVES, Screen};
use crate::term::emulator::prompt_mark;
use crate::term::{Csi, Kind, Modes, Sequence};

/// Bounds what the links on one screen can hold, as each cell may have its own.
const MAX_LINK_LEN: usize = 2100;
/// For one cell. A command with no input or output puts four in a row.
const MAX_PROMPT_MARKS: usize = 4;

thread_local! {
    /// A parser reserves 2 MiB. It is only given whole sequences, so all screens can share one.
    static PARSER: Slot<Option<Box<Processor>>> = const { Slot::new(None) };
}

impl Screen {
    /// `modes` already has the sequence applied.
    pub fn sequence(&mut self, sequence: &Sequence<'_>, modes: &Modes) {
        if let Some(csi) = sequence.csi() {
            return self.csi(&csi, sequence.bytes, modes);
        }
        if sequence.osc().is_some_and(|(number, _)| number == 8) {
            self.term.set_hyperlink(None);
            if sequence.bytes.len() <= MAX_LINK_LEN {
                parse(&mut self.term, &[b"\x1b]", sequence.payload(), b"\x07"].concat());
            }
        }
        if let Some(mark) = prompt_mark::from_sequence(sequence) {
            self.prompt_marks.push(mark);
            self.prompt_marks.drain(..self.prompt_marks.len().saturating_sub(MAX_PROMPT_MARKS));
        }
        match sequence.escape() {
            Some(b"7") => self.term.save_cursor_position(),
            Some(b"8") => self.restore_cursor(),
            Some(b"D") => self.line_feed(false),
            Some(b"E") => self.line_feed(true),
            Some(b"H") => self.set_tab(true),
            Some(b"M") => self.reverse_line_feed(),
            Some(b"c") => {
                self.record_history(0, 0);
                self.start_again(self.size);
            }
            Some(b"#8" | b"(0" | b")0") => parse(&mut self.term, sequence.bytes),
            Some([set @ (b'(' | b')'), _]) => parse(&mut self.term, &[0x1b, *set, b'B']),
            _ if sequence.kind == Kind::Shift => self.follow(modes),
            _ => {}
        }
    }

    fn csi(&mut self, csi: &Csi<'_>, bytes: &[u8], modes: &Modes) {
        if csi.name() == (0, 0, b'm') {
            return self.style(bytes);
        }
        let count = csi.param(0, 1);
        let (row, column, by) = (self.row(), self.column(), i32::from(count));
        match csi.name() {
            (0, 0, b'H' | b'f') => self.go_to_address(count, csi.param(1, 1), modes),
            (0, 0, b'd') => self.go_to_address(count, column as u16 + 1, modes),
            (0, 0, b'G' | b'`') => self.go(row, by - 1, modes),
            (0, 0, b'C' | b'a') => self.go(row, column + by, modes),
            (0, 0, b'D') => self.go(row, column - by, modes),
            (0, 0, b'A') => self.go(self.row_within_margins(-by), column, modes),
            (0, 0, b'B' | b'e') => self.go(self.row_within_margins(by), column, modes),
            (0, 0, b'E') => self.go(self.row_within_margins(by), 0, modes),
            (0, 0, b'F') => self.go(self.row_within_margins(-by), 0, modes),
            (0, 0, b'I') => self.tab(by),
            (0, 0, b'Z') => self.tab(-by),
            (0, 0, b'g') if csi.param(0, 0) == 0 => self.set_tab(false),
            (0, 0, b'g') if count == 3 => self.tabs.fill(false),
            (0 | b'?', 0, b'J') => self.erase_screen(csi.param(0, 0)),
            (0 | b'?', 0, b'K') => self.erase_line(csi.param(0, 0), modes),
            (0, 0, b'S') => self.scroll(by),
            (0, 0, b'T') => self.scroll(-by),
            (0, 0, b'M') => self.scroll_from_cursor(by),
            (0, 0, b'L') => self.scroll_from_cursor(-by),
            (0, 0, b'@' | b'X' | b'P') => self.edit(csi.action, count.into()),
            (0, 0, b'b') => {
                if let Some(c) = self.last_printed {
                    // Eight bytes must not be able to ask for 65,535 cells of work.
                    (0..count.min(self.size.cols)).for_each(|_| self.print(c, modes));
                }
            }
            (0, 0, b's') if modes.allows_side_margins() => {
                let right = csi.param(1, u16::MAX).min(self.size.cols);
                if count < right {
                    self.sides = usize::from(count) - 1..right.into();
                    self.go(0, 0, modes);
                }
            }
            (0, 0, b's') => self.term.save_cursor_position(),
            (0, 0, b'u') => self.restore_cursor(),
            (0, 0, b'r') => {
                let bottom = i32::from(csi.param(1, u16::MAX).min(self.size.rows));
                if by < bottom {
                    self.set_margins(by - 1..bottom);
                    self.go(0, 0, modes);
                }
            }
            (0, 0, b'h' | b'l') | (b'?', 0, b'r') => self.follow(modes),
            (b'?', 0, b'h' | b'l') => {
                csi.params().for_each(|mode| self.set_private(mode, csi.action == b'h', modes));
                self.follow(modes);
            }
            (0, b'!', b'p') => {
                self.reset_margins();
                let grid = self.term.grid_mut();
                grid.cursor = Cursor { point: grid.cursor.point, ..Cursor::default() };
                grid.saved_cursor = Cursor::default();
                self.follow(modes);
            }
            _ => {}
        }
        if matches!(csi.action, b'J' | b'K' | b'@' | b'X' | b'P') {
            self.blank_cut_characters(self.row());
        }
    }

    /// The crate leaves half of a wide character behind, and later takes it for a whole one.
    pub(super) fn blank_cut_characters(&mut self, row: i32) {
        let line = Line(row);
        let is_half = |cell: &Cell| cell.flags.intersects(HALVES);
        let Some(first) = self.showing()[line][..].iter().position(is_half) else { return };
        for at in first..usize::from(self.size.cols) {
            let cells = &self.showing()[line][..];
            if !is_half(&cells[at]) {
                continue;
            }
            let has = |at: usize, half| cells.get(at).is_some_and(|cell| cell.flags.contains(half));
            let head = if has(at, Flags::WIDE_CHAR) { at } else { at.wrapping_sub(1) };
            if !(has(head, Flags::WIDE_CHAR) && has(head + 1, Flags::WIDE_CHAR_SPACER)) {
                let blank = cells[at].bg.into();
                self.term.grid_mut()[line][Column(at)] = blank;
            }
        }
    }

    fn set_private(&mut self, mode: u16, on: bool, modes: &Modes) {
        if matches!(mode, 1048 | 1049) && on {
            self.term.save_cursor_position();
        }
        if matches!(mode, 47 | 1047 | 1049) && on != self.is_alternate() {
            let cursor = self.cursor().clone();
            if let Some(primary) = self.parked.take() {
                self.parked_saved_cursor = self.show(primary).saved_cursor;
            } else {
                let mut alternate = Grid::new(self.size.rows.into(), self.size.cols.into(), 0);
                alternate.saved_cursor = std::mem::take(&mut self.parked_saved_cursor);
                self.parked = Some(self.show(alternate));
            }
            *self.cursor() = cursor;
            if on {
                self.erase_screen(2);
            }
        }
        match mode {
            1048 | 1049 if !on => self.restore_cursor(),
            6 => self.go(0, 0, modes),
            69 if !on => self.sides = 0..self.size.cols.into(),
            _ => {}
        }
    }

    fn set_tab(&mut self, on: bool) {
        let column = self.column() as usize;
        self.tabs[column] = on;
    }

    fn edit(&mut self, action: u8, count: usize) {
        self.cursor().input_needs_wrap = false;
        let to_edge = usize::from(self.size.cols) - self.column() as usize;
        // The crate notes a wrap in the last cell, which is about to move.
        let (row, edge) = (Line(self.row()), Column(usize::from(self.size.cols) - 1));
        let wrap = self.showing()[row][edge].flags & Flags::WRAPLINE;
        self.term.grid_mut()[row][edge].flags.remove(wrap);
        match action {
            b'@' => self.term.insert_blank(count),
            b'X' => self.term.erase_chars(count),
            _ => self.term.delete_chars(count.min(to_edge)),
        }
        self.term.grid_mut()[row][edge].flags.insert(wrap);
    }

    fn erase_line(&mut self, part: u16, modes: &Modes) {
        match part {
            0 => self.term.clear_line(LineClearMode::Right),
            1 => self.term.clear_line(LineClearMode::Left),
            2 => self.term.clear_line(LineClearMode::All),
            _ => {}
        }
        // A line editor erases each row that it wraps onto, and its line goes on there.
        if (part == 2 || (part == 0 && self.column() == 0)) && !modes.is_editing() {
            self.end_line_above(self.row());
        }
    }

    pub(super) fn erase_screen(&mut self, part: u16) {
        let (row, column) = (self.row(), self.column());
        match (part, row, column) {
            (3, ..) => self.wipe_history(),
            (2, ..) if !self.is_alternate() => self.record_clear("\x1b[2J"),
            (0, 0, 0) if !self.is_alternate() => self.record_clear("\x1b[J"),
            (0, _, 0) => self.end_line_above(row),
            _ => {}
        }
        match part {
            0 if !self.cursor().input_needs_wrap => self.term.clear_screen(ClearMode::Below),
            0 if row + 1 < i32::from(self.size.rows) => {
                self.term.grid_mut().reset_region(Line(row + 1)..)
            }
            1 => {
                if row > 0 {
                    self.term.grid_mut().reset_region(..Line(row));
                }
                self.term.clear_screen(ClearMode::Above);
            }
            2 => self.term.grid_mut().reset_region(..),
            _ => {}
        }
    }

    fn restore_cursor(&mut self) {
        self.term.restore_cursor_position();
        self.cursor().input_needs_wrap = false;
    }

    /// The row `by` rows away, stopping at a margin that is in the way.
    fn row_within_margins(&self, by: i32) -> i32 {
        match self.row() {
            row if by < 0 && row >= self.margins.start => (row + by).max(self.margins.start),
            row if by > 0 && row < self.margins.end => (row + by).min(self.margins.end - 1),
            row => row + by,
        }
    }

    /// Both count from 1.
    pub(super) fn go_to_address(&mut self, row: u16, column: u16, modes: &Modes) {
        let top = if modes.origin() { self.margins.start } else { 0 };
        self.go(top + i32::from(row) - 1, i32::from(column) - 1, modes);
    }

    fn go(&mut self, row: i32, column: i32, modes: &Modes) {
        let rows = if modes.origin() { self.margins.clone() } else { 0..self.size.rows.into() };
        self.term.goto(row.clamp(rows.start, rows.end - 1), column.max(0) as usize);
    }
}

pub(super) fn parse(handler: &mut impl Handler, sequence: &[u8]) {
    // Taken out while in use, so that a panic cannot leave it half-way for another session.
    let mut parser = PARSER.take().unwrap_or_default();
    parser.advance(handler, sequence);
    PARSER.set(Some(parser));
}
