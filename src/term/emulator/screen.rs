//! The cells and the cursor: the emulator crate, guarded and brought in line with xterm.
//!
//! Only whole sequences that are known to be safe reach the crate. What it keeps private (margins,
//! tab stops, the screen that isn't showing) or gets wrong (origin mode, moves at the margins) is
//! done here.

use std::cell::Cell as Slot;
use std::ops::Range;

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi::{
    Attr, CharsetIndex, ClearMode, Color, Handler, LineClearMode, NamedColor, NamedMode,
    NamedPrivateMode, Processor, Rgb,
};
use unicode_width::UnicodeWidthChar;

use super::collector::Collector;
use super::paint::{self, Detail, wraps};
use super::scrollback::Scrollback;
use crate::Size;
use crate::{Csi, ESC, Modes, Sequence, SequenceKind};

/// The crate has no flag for blinking, and leaves this bit free.
pub const BLINK: Flags = Flags::from_bits_retain(1 << 15);
const HALVES: Flags = Flags::WIDE_CHAR.union(Flags::WIDE_CHAR_SPACER);
const TAB_WIDTH: usize = 8;

const MAX_MARKS_PER_CELL: usize = 8;

/// Bounds what the hyperlinks on one screen can hold, as each cell may have its own.
const MAX_LINK_LEN: usize = 2100;
/// For one cell. A command with no input or output puts four in a row.
const MAX_PROMPT_MARKS: usize = 4;

/// More than one step can scroll off, so that none is lost before it is collected.
const COLLECTING_LIMIT: usize = 1 << 16;
/// Rows are collected in batches of this many.
const BATCH: usize = 128;
/// The start of a line whose end is still on the screen stays as rows, up to this many, so that a
/// change of width wraps all of it anew.
pub const MAX_UNFINISHED_ROWS: usize = 2000;

/// Enough for a style with two colours in RGB.
const MAX_PARAMS: usize = 12;
const MAX_PARAMS_LEN: usize = 64;
const COLORS: [NamedColor; 16] = {
    use NamedColor::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        White,
        BrightBlack,
        BrightRed,
        BrightGreen,
        BrightYellow,
        BrightBlue,
        BrightMagenta,
        BrightCyan,
        BrightWhite,
    ]
};
const FOREGROUND: Color = Color::Named(NamedColor::Foreground);
const BACKGROUND: Color = Color::Named(NamedColor::Background);

/// No cell is ever given a control character.
const UNKNOWN: char = '\0';

impl Dimensions for Size {
    fn total_lines(&self) -> usize {
        self.rows.into()
    }

    fn screen_lines(&self) -> usize {
        self.rows.into()
    }

    fn columns(&self) -> usize {
        self.cols.into()
    }
}

/// The primary and the alternate screen.
pub struct Screen {
    term: Term<VoidListener>,
    /// The primary screen, while the alternate one is showing.
    parked: Option<Grid<Cell>>,
    /// The alternate screen's saved cursor, while the primary one is showing.
    pub parked_saved_cursor: Cursor<Cell>,
    pub size: Size,
    pub margins: Range<i32>,
    /// The left and right margins.
    pub sides: Range<usize>,
    pub tabs: Vec<bool>,
    pub history_limit: usize,
    collector: Option<Collector>,
    /// A program has erased the scrollback.
    pub was_wiped: bool,
    last_printed: Option<char>,
    /// False until a wide character is printed. Until then no erase need look for half of one.
    has_wide: bool,
    /// Those that wait for the next character to be printed.
    pub prompt_marks: Vec<char>,
}

impl Screen {
    pub fn new(size: Size, history_limit: usize) -> Self {
        Self {
            term: term_around(Grid::new(size.rows.into(), size.cols.into(), history_limit)),
            parked: None,
            parked_saved_cursor: Cursor::default(),
            size,
            margins: 0..size.rows.into(),
            sides: 0..size.cols.into(),
            tabs: default_tabs(0..size.cols.into()).collect(),
            history_limit,
            collector: None,
            was_wiped: false,
            last_printed: None,
            has_wide: false,
            prompt_marks: Vec::new(),
        }
    }

    pub fn showing(&self) -> &Grid<Cell> {
        self.term.grid()
    }

    pub fn primary(&self) -> &Grid<Cell> {
        self.parked.as_ref().unwrap_or(self.term.grid())
    }

    pub fn is_alternate(&self) -> bool {
        self.parked.is_some()
    }

    pub fn has_margins(&self) -> bool {
        self.margins != (0..self.size.rows.into()) || self.has_sides()
    }

    /// Blanks the screen that is showing and goes to its top row, keeping the pen.
    pub fn forget_cells(&mut self, column: usize) {
        let pen = std::mem::take(&mut self.cursor().template);
        self.prompt_marks.clear();
        self.erase_screen(2);
        self.term.goto(0, column);
        self.cursor().template = pen;
    }

    /// Tells the crate the three modes that change how it prints.
    fn follow(&mut self, modes: &Modes) {
        let (wrap, insert) = (NamedPrivateMode::LineWrap.into(), NamedMode::Insert.into());
        match modes.wraps() {
            false => self.term.unset_private_mode(wrap),
            true => self.term.set_private_mode(wrap),
        }
        if modes.insert {
            self.term.set_mode(insert)
        } else {
            self.term.unset_mode(insert)
        }
        let charset = if modes.shifted { CharsetIndex::G1 } else { CharsetIndex::G0 };
        self.term.set_active_charset(charset);
    }

    fn reset_margins(&mut self) {
        self.set_margins(0..self.size.rows.into());
        self.sides = 0..self.size.cols.into();
    }

    fn set_margins(&mut self, margins: Range<i32>) {
        // The crate sends the cursor home.
        let cursor = self.cursor().clone();
        self.term.set_scrolling_region(margins.start as usize + 1, Some(margins.end as usize));
        *self.cursor() = cursor;
        self.margins = margins;
    }

    /// Makes `grid` the one that is drawn on, and returns the one that was.
    fn show(&mut self, grid: Grid<Cell>) -> Grid<Cell> {
        std::mem::replace(self.term.grid_mut(), grid)
    }

    fn cursor(&mut self) -> &mut Cursor<Cell> {
        &mut self.term.grid_mut().cursor
    }

    pub fn row(&self) -> i32 {
        self.showing().cursor.point.line.0
    }

    /// The row that the cursor has on the primary screen, or will go back to.
    pub fn primary_row(&self) -> i32 {
        self.parked.as_ref().map_or(self.row(), |primary| primary.saved_cursor.point.line.0)
    }

    pub fn column(&self) -> i32 {
        self.showing().cursor.point.column.0 as i32
    }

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

    /// True if a character is neither inserted, translated, marked nor part of a hyperlink.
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
    fn overwrite(&mut self, text: &[u8]) -> usize {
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
                #[cfg(any(test, feature = "testing"))]
                crate::emulator::FAULT => std::panic::panic_any(c),
                _ if paint::is_mark(c) => {}
                _ if c.width() == Some(0) => self.combine(c),
                _ if !c.is_control() => self.print(c, modes),
                _ => {}
            }
        }
    }

    fn print(&mut self, c: char, modes: &Modes) {
        let follows_gap = c.width() == Some(2) && self.is_at_gap(modes);
        self.put_in_cell(c, modes);
        // The crate forgets the gap if a wide character was there before, as when a line is drawn again.
        // A gap has no style, like one that a resize makes, since a dump cannot tell the two apart.
        if follows_gap && let Some(gap) = self.wrap_above(self.row()).filter(|cell| cell.c == ' ') {
            *gap = Cell {
                flags: Flags::WRAPLINE | Flags::LEADING_WIDE_CHAR_SPACER,
                ..Cell::default()
            };
        }
        // Below the margins, the last row wraps onto itself.
        if self.row() >= self.margins.end {
            self.end_line_above(self.size.rows.into());
        }
        for mark in std::mem::take(&mut self.prompt_marks) {
            self.term.input(mark);
        }
    }

    /// True if a wide character that is printed now will start a row, after an unused last column.
    fn is_at_gap(&mut self, modes: &Modes) -> bool {
        match self.column() {
            0 => (self.wrap_above(self.row()))
                .is_some_and(|cell| cell.flags.contains(Flags::LEADING_WIDE_CHAR_SPACER)),
            column => {
                column + 1 == i32::from(self.size.cols)
                    && modes.wraps()
                    && !self.cursor().input_needs_wrap
            }
        }
    }

    fn put_in_cell(&mut self, c: char, modes: &Modes) {
        self.last_printed = Some(c);
        let (row, width) = (Line(self.row()), c.width().unwrap_or(1));
        self.has_wide |= width > 1;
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

    fn tab(&mut self, stops: i32) {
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
        if let Some(mark) = paint::from_sequence(sequence) {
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
                self.collect_history(0, 0);
                self.start_again(self.size);
            }
            Some(b"#8" | b"(0" | b")0") => parse(&mut self.term, sequence.bytes),
            Some([set @ (b'(' | b')'), _]) => parse(&mut self.term, &[0x1b, *set, b'B']),
            _ if sequence.kind == SequenceKind::Shift => self.follow(modes),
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
    fn blank_cut_characters(&mut self, row: i32) {
        if !self.has_wide {
            return;
        }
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

    fn erase_screen(&mut self, part: u16) {
        let (row, column) = (self.row(), self.column());
        match (part, row, column) {
            (3, ..) => self.wipe_history(),
            (2, ..) if !self.is_alternate() => self.collect_before_clear("\x1b[2J"),
            (0, 0, 0) if !self.is_alternate() => self.collect_before_clear("\x1b[J"),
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
    fn go_to_address(&mut self, row: u16, column: u16, modes: &Modes) {
        let top = if modes.origin() { self.margins.start } else { 0 };
        self.go(top + i32::from(row) - 1, i32::from(column) - 1, modes);
    }

    fn go(&mut self, row: i32, column: i32, modes: &Modes) {
        let rows = if modes.origin() { self.margins.clone() } else { 0..self.size.rows.into() };
        self.term.goto(row.clamp(rows.start, rows.end - 1), column.max(0) as usize);
    }

    pub fn style(&mut self, sgr: &[u8]) {
        parse(&mut Pen(&mut self.term), sgr);
    }

    pub fn has_sides(&self) -> bool {
        self.sides != (0..self.size.cols.into())
    }

    fn carriage_return(&mut self) {
        let left = Some(self.sides.start).filter(|&left| left <= self.column() as usize);
        let cursor = self.cursor();
        (cursor.point.column, cursor.input_needs_wrap) = (Column(left.unwrap_or(0)), false);
    }

    fn line_feed(&mut self, with_return: bool) {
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

    fn reverse_line_feed(&mut self) {
        self.cursor().input_needs_wrap = false;
        if self.row() != self.margins.start {
            self.term.reverse_index();
        } else if self.is_between_sides() {
            self.scroll(-1);
        }
    }

    /// Moves all inside the margins up, or down if `by` is negative.
    fn scroll(&mut self, by: i32) {
        match by {
            _ if self.has_sides() => self.move_cells(self.margins.start, by),
            1.. => self.term.scroll_up(by as usize),
            _ => self.term.scroll_down(-by as usize),
        }
        self.end_last_line(by);
    }

    /// Deletes lines at the cursor, or inserts them if `by` is negative.
    fn scroll_from_cursor(&mut self, by: i32) {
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
    fn end_line_above(&mut self, row: i32) {
        if let Some(cell) = self.wrap_above(row) {
            cell.flags.remove(Flags::WRAPLINE);
        }
    }

    /// The last cell of the row above `row`, if its line goes on in `row`.
    fn wrap_above(&mut self, row: i32) -> Option<&mut Cell> {
        let grid = self.term.grid_mut();
        let column = grid.last_column();
        let goes_on = row > grid.topmost_line().0 && wraps(&grid[Line(row - 1)][..]);
        goes_on.then(|| &mut grid[Line(row - 1)][column])
    }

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
        self.parked.iter_mut().chain([self.term.grid_mut()]).for_each(drop_stray_wraps);
        self.tabs.truncate(size.cols.into());
        self.tabs.extend(default_tabs(self.tabs.len()..size.cols.into()));
        self.size = size;
        self.reset_margins();
        if self.is_alternate() {
            self.margins.clone().for_each(|row| self.blank_cut_characters(row));
        }
        let Point { line, column } = &mut self.parked_saved_cursor.point;
        (line.0, column.0) = (line.0.min(self.margins.end - 1), column.0.min(self.sides.end - 1));
        self.collect_batch();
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
            self.collect_history(0, MAX_UNFINISHED_ROWS);
        }
        let grid = self.term.grid_mut();
        blank_unused_gaps(grid);
        // A dump cannot keep a wrap that is pending on a hidden screen, so a resize must not go by it.
        grid.cursor.input_needs_wrap &= !is_parked;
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

    /// Collects what scrolls off from now on, unless it does already. `start` bytes came before.
    pub fn start_collecting(&mut self, detail: Detail, spare_rows: usize, start: u64) {
        self.collector.get_or_insert_with(|| Collector::new(detail, spare_rows, start));
        self.limit_history(COLLECTING_LIMIT);
    }

    pub fn stop_collecting(&mut self) {
        if self.collector.take().is_some() {
            self.limit_history(0);
        }
    }

    /// True if lines that scroll off now are wanted.
    pub fn is_collecting(&self) -> bool {
        self.collector.is_some() && !self.is_alternate()
    }

    fn limit_history(&mut self, limit: usize) {
        self.history_limit = limit;
        self.primary_mut().update_history(limit);
    }

    /// All that has scrolled off, but for the start of a line whose end is on the screen. One with
    /// over `max_unfinished` rows is cut in two instead.
    pub fn scrollback(&mut self, max_unfinished: usize) -> Scrollback {
        self.collect_history(0, max_unfinished);
        self.collector.as_mut().map(Collector::scrollback).unwrap_or_default()
    }

    /// All that has scrolled off, and then the screen that is showing.
    pub fn into_all_lines(mut self) -> Vec<u8> {
        self.collect_history(0, 0);
        let Some(mut collector) = self.collector.take() else { return Vec::new() };
        if self.is_alternate() {
            collector.end_line();
        }
        (0..self.size.rows.into())
            .for_each(|row| collector.add_row(&self.showing()[Line(row)][..]));
        collector.into_bytes()
    }

    pub fn has_history(&self) -> bool {
        self.primary().history_size() > 0
    }

    pub fn scrollback_len(&self) -> usize {
        self.collector.as_ref().map_or(0, Collector::len)
    }

    pub fn forget_scrollback_before(&mut self, index: u64) {
        self.collector.iter_mut().for_each(|collector| collector.forget_before(index));
    }

    /// Call it after anything that may have scrolled.
    #[inline]
    pub fn collect_batch(&mut self) {
        if let Some(Collector { spare_rows, .. }) = self.collector
            && self.primary().history_size() >= spare_rows + BATCH
        {
            self.collect_history(spare_rows, MAX_UNFINISHED_ROWS);
        }
    }

    /// Takes all rows out of the history but the last `spare`, and those that begin their first line.
    fn collect_history(&mut self, spare: usize, max_unfinished: usize) {
        let grid = self.parked.as_mut().unwrap_or(self.term.grid_mut());
        let (oldest, first_spare) =
            (grid.topmost_line().0, -(spare.min(grid.history_size()) as i32));
        let unfinished = (oldest..first_spare).rev().take_while(|&row| wraps(&grid[Line(row)][..]));
        let unfinished = Some(unfinished.count()).filter(|&rows| rows <= max_unfinished);
        let first_left = first_spare - unfinished.unwrap_or(0) as i32;
        if let Some(collector) = &mut self.collector {
            (oldest..first_left).for_each(|row| collector.add_row(&grid[Line(row)][..]));
        }
        grid.update_history(-first_left as usize);
        grid.update_history(self.history_limit);
    }

    /// The primary screen, which is showing, is about to be erased with `sequence`.
    fn collect_before_clear(&mut self, sequence: &str) {
        self.collect_history(0, MAX_UNFINISHED_ROWS);
        if let Some(collector) = &mut self.collector {
            collector.add_cleared(self.term.grid(), sequence);
        }
        self.primary_mut().clear_history();
    }

    fn wipe_history(&mut self) {
        self.primary_mut().clear_history();
        self.was_wiped = true;
        self.collector.iter_mut().for_each(Collector::wipe);
    }

    /// A blank screen of `size`, which goes on with this one's scrollback.
    pub fn start_again(&mut self, size: Size) {
        let mut collector = self.collector.take();
        collector.iter_mut().for_each(Collector::end_line);
        *self =
            Self { collector, was_wiped: self.was_wiped, ..Self::new(size, self.history_limit) };
    }

    fn primary_mut(&mut self) -> &mut Grid<Cell> {
        self.parked.as_mut().unwrap_or(self.term.grid_mut())
    }

    /// Takes ASCII, common styles, moves and erases in a row from the start of `bytes`, which is
    /// between two tokens. Returns how much that was. None of it scrolls.
    ///
    /// This is a shortcut past the scanner. Without it, recordings of real programs are relayed 18% slower.
    pub fn draw(&mut self, bytes: &[u8], modes: &mut Modes) -> usize {
        if !self.prints_plainly(modes) {
            return 0;
        }
        let mut rest = bytes;
        loop {
            let len = match rest {
                [ESC, b'[', ..] => self.draw_csi(rest, modes),
                // Curses begins each reset of the pen with it.
                [ESC, b'(', b'B', ..] if !modes.has_charsets[0] => 3,
                [b' '..=b'~', ..] => self.overwrite(rest),
                _ => 0,
            };
            if len == 0 {
                return bytes.len() - rest.len();
            }
            rest = &rest[len..];
        }
    }

    /// Returns the sequence's length, or 0 if it has left it alone.
    // Inlined, its loops take LLVM 30 s to analyse.
    #[inline(never)]
    fn draw_csi(&mut self, bytes: &[u8], modes: &mut Modes) -> usize {
        let (mut params, mut last, mut len) = ([0u16; MAX_PARAMS], 0, 2);
        let mut number = 0;
        let action = loop {
            let Some(&byte) = bytes.get(len).filter(|_| len < MAX_PARAMS_LEN) else { return 0 };
            len += 1;
            match byte {
                b'0'..=b'9' if number < 1000 => number = number * 10 + u16::from(byte - b'0'),
                b';' if last + 1 < MAX_PARAMS => {
                    params[last] = std::mem::take(&mut number);
                    last += 1;
                }
                _ => break byte,
            }
        };
        params[last] = number;
        let bytes = &bytes[..len];
        match action {
            b'm' if self.set_pen(&params[..=last]).is_some() => modes.note_style(bytes),
            b'H' => self.go_to_address(params[0].max(1), params[1].max(1), modes),
            b'A'..=b'D' | b'G' | b'd' | b'K' | b'X' => {
                self.sequence(&Sequence::whole_csi(bytes), modes)
            }
            _ => return 0,
        }
        len
    }

    /// `None`, with nothing changed, if any attribute is a rare one.
    fn set_pen(&mut self, mut params: &[u16]) -> Option<()> {
        let pen = &mut self.cursor().template;
        let (mut fg, mut bg, mut flags) = (pen.fg, pen.bg, pen.flags);
        let named = |index: u16| Color::Named(COLORS[usize::from(index)]);
        while let Some(&param) = params.split_off_first() {
            match param {
                0 => (fg, bg, flags) = (FOREGROUND, BACKGROUND, Flags::empty()),
                1 => flags.insert(Flags::BOLD),
                2 => flags.insert(Flags::DIM),
                3 => flags.insert(Flags::ITALIC),
                4 => flags = flags.difference(Flags::ALL_UNDERLINES) | Flags::UNDERLINE,
                7 => flags.insert(Flags::INVERSE),
                22 => flags.remove(Flags::BOLD | Flags::DIM),
                23 => flags.remove(Flags::ITALIC),
                24 => flags.remove(Flags::ALL_UNDERLINES),
                27 => flags.remove(Flags::INVERSE),
                30..=37 => fg = named(param - 30),
                38 => fg = take_color(&mut params)?,
                39 => fg = FOREGROUND,
                40..=47 => bg = named(param - 40),
                48 => bg = take_color(&mut params)?,
                49 => bg = BACKGROUND,
                90..=97 => fg = named(param - 90 + 8),
                _ => return None,
            }
        }
        (pen.fg, pen.bg, pen.flags) = (fg, bg, flags);
        Some(())
    }

    /// A screen with these settings whose cells are all unknown, for trying what some output draws.
    pub fn stand_in(&self, modes: &Modes, rows_wrap: bool) -> Self {
        let mut screen = Self::new(self.size, 0);
        (screen.sides, screen.tabs) = (self.sides.clone(), self.tabs.clone());
        screen.last_printed = Some(UNKNOWN);
        screen.set_margins(self.margins.clone());
        screen.follow(modes);
        *screen.cursor() = self.showing().cursor.clone();
        let edge = screen.showing().last_column();
        for line in self.lines() {
            let row = &mut screen.term.grid_mut()[line];
            row[..].iter_mut().for_each(|cell| cell.c = UNKNOWN);
            row[edge].flags.set(Flags::WRAPLINE, rows_wrap);
        }
        screen
    }

    /// True once a stand-in knows which character a repeat would print.
    pub fn has_printed(&self) -> bool {
        self.last_printed != Some(UNKNOWN)
    }

    /// True once no cell is left of those that a stand-in began with.
    pub fn is_known(&self) -> bool {
        self.lines().all(|line| self.showing()[line][..].iter().all(|cell| cell.c != UNKNOWN))
    }

    pub fn wrapped_rows(&self) -> Vec<Line> {
        self.lines().filter(|&line| wraps(&self.showing()[line][..])).collect()
    }

    /// Takes over what was drawn on a stand-in.
    pub fn take_from(&mut self, mut drawn: Self) {
        for line in self.lines() {
            std::mem::swap(&mut self.term.grid_mut()[line], &mut drawn.term.grid_mut()[line]);
        }
        self.set_margins(drawn.margins.clone());
        *self.cursor() = drawn.cursor().clone();
        self.last_printed = drawn.last_printed;
        self.has_wide |= drawn.has_wide;
    }

    pub fn keeps_history(&self) -> bool {
        self.history_limit > 0 && !self.is_alternate()
    }

    /// True if it has no margins, and its top row does not go on from one that has scrolled off.
    pub fn is_plain(&self) -> bool {
        let goes_on = self.has_history() && wraps(&self.showing()[Line(-1)][..]);
        !self.has_margins() && !goes_on
    }

    fn lines(&self) -> impl Iterator<Item = Line> + use<> {
        (0..self.size.rows.into()).map(Line)
    }
}

/// The crate's second grid and its tab stops are never used, so it is told of a narrow screen.
fn term_around(grid: Grid<Cell>) -> Term<VoidListener> {
    let narrow = Size { cols: 2, rows: grid.screen_lines() as u16 };
    let mut term = Term::new(Config::default(), &narrow, VoidListener);
    *term.grid_mut() = grid;
    term
}

pub fn default_tabs(columns: Range<usize>) -> impl Iterator<Item = bool> {
    columns.map(|column| column % TAB_WIDTH == 0)
}

fn is_plain(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

thread_local! {
    /// A parser reserves 2 MiB. It is only given whole sequences, so all screens can share one.
    static PARSER: Slot<Option<Box<Processor>>> = const { Slot::new(None) };
}

fn parse(handler: &mut impl Handler, sequence: &[u8]) {
    // Taken out while in use, so that a panic cannot leave it half-way for another session.
    let mut parser = PARSER.take().unwrap_or_default();
    parser.advance(handler, sequence);
    PARSER.set(Some(parser));
}

/// Takes SGR attributes, with those that the crate drops or misreads.
struct Pen<'a>(&'a mut Term<VoidListener>);

impl Handler for Pen<'_> {
    fn terminal_attribute(&mut self, attribute: Attr) {
        let flags = &mut self.0.grid_mut().cursor.template.flags;
        match attribute {
            Attr::BlinkSlow | Attr::BlinkFast => flags.insert(BLINK),
            Attr::CancelBlink => flags.remove(BLINK),
            Attr::CancelBold => self.0.terminal_attribute(Attr::DoubleUnderline),
            _ => self.0.terminal_attribute(attribute),
        }
    }
}

/// A resize can leave a wrap noted in the middle of a row, or in the last row, where it would later join
/// unrelated lines.
fn drop_stray_wraps(grid: &mut Grid<Cell>) {
    let bottom = grid.bottommost_line().0;
    for row in grid.topmost_line().0..=bottom {
        // This also notes all of the row as written. The crate erases only such cells, and takes the
        // others to have the last cell's background, which in a row that it has widened they may not.
        let cells = &mut grid[Line(row)][..];
        let end = cells.len() - usize::from(row < bottom);
        cells[..end]
            .iter_mut()
            .for_each(|cell| cell.flags.remove(Flags::WRAPLINE | Flags::LEADING_WIDE_CHAR_SPACER));
    }
    grid.cursor.input_needs_wrap &= grid.cursor.point.column == grid.last_column();
}

/// The crate drops the gap that a wide character left by wrapping, even if that character has gone.
fn blank_unused_gaps(grid: &mut Grid<Cell>) {
    let edge = grid.last_column();
    for row in grid.topmost_line().0..=grid.bottommost_line().0 {
        let is_used = row < grid.bottommost_line().0
            && grid[Line(row + 1)][Column(0)].flags.contains(Flags::WIDE_CHAR);
        if !is_used {
            grid[Line(row)][edge].flags.remove(Flags::LEADING_WIDE_CHAR_SPACER);
        }
    }
}

fn take_color(params: &mut &[u16]) -> Option<Color> {
    let mut next = || u8::try_from(*params.split_off_first()?).ok();
    match next()? {
        2 => Some(Color::Spec(Rgb { r: next()?, g: next()?, b: next()? })),
        5 => Some(Color::Indexed(next()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::Size;
    use crate::emulator::Model;
    use crate::testing::noise;

    const NUMBER: &str =
        "(|0|1|2|3|4|4:3|5|7|2[2347]|3[0-9]|4[0-9]|9[0-9]|[34]8;5|[34]8;2;9|255|256|70000)";
    const SETTING: &str =
        "\x1b(\\([B0]|\\[4[hl]|\\[\\?(6|7|69)[hl]|\\[2;4[rs]|\\]8;;u?\x07|\\[58;5;1m|7|8|\\[3b)";

    #[test]
    fn a_full_row_under_the_alternate_screen_is_resized_alike_after_a_dump() {
        for cols in [6, 9] {
            let [mut model, mut copy] = [cols, 6].map(|cols| Model::new(Size { cols, rows: 3 }, 0));
            model.feed(b"abcdef\x1b[?1049h\x1b[H");
            model.resize(Size { cols: 6, rows: 3 });
            copy.feed(&model.dump());
            let [kept, copied] = [model, copy].map(|mut model| {
                model.resize(Size { cols: 4, rows: 3 });
                model.dump().escape_ascii().to_string()
            });
            assert_eq!(kept, copied, "from {cols} columns");
        }
    }

    #[test]
    fn a_line_that_a_resize_pushes_off_the_bottom_is_resized_alike_after_a_dump() {
        let [mut model, mut copy] = [12, 8].map(|cols| Model::new(Size { cols, rows: 3 }, 9));
        model.feed(b"\x1b[2Hsecond line\r\nthird line\x1b[H");
        model.resize(Size { cols: 8, rows: 3 });
        model.resize(Size { cols: 8, rows: 2 });
        copy.resize(Size { cols: 8, rows: 2 });
        copy.feed(&model.dump_with_history());
        let [kept, copied] = [model, copy].map(|mut model| {
            model.resize(Size { cols: 8, rows: 6 });
            model.feed(b"\x1b[4Hnew");
            model.resize(Size { cols: 20, rows: 6 });
            model.dump().escape_ascii().to_string()
        });
        assert_eq!(kept, copied);
    }

    #[test]
    fn the_colour_of_a_line_that_wraps_as_a_dump_scrolls_does_not_run_to_the_edge() {
        let [mut model, mut copy] = [(); 2].map(|()| Model::new(Size { cols: 6, rows: 2 }, 9));
        model.feed(b"first\r\n\r\n\x1b[A\x1b[41mabcdefg\x1b[m");
        copy.feed(&model.dump_with_history());
        assert_eq!(copy.dump().escape_ascii().to_string(), model.dump().escape_ascii().to_string());
    }

    #[test]
    fn the_gap_before_a_wide_character_that_has_gone_is_a_blank_after_a_resize() {
        let mut model = Model::new(Size { cols: 4, rows: 3 }, 0);
        model.feed("abc界\x1b[Lde".as_bytes());
        model.resize(Size { cols: 8, rows: 3 });
        assert_eq!(model.dump().escape_ascii().to_string().get(..6), Some("abc de"));
    }

    #[test]
    fn a_line_that_is_cut_off_as_the_screen_widens_joins_no_later_row() {
        let mut model = Model::new(Size { cols: 4, rows: 3 }, 0);
        model.feed(b"abcdef\x1b[H");
        model.resize(Size { cols: 6, rows: 1 });
        model.resize(Size { cols: 6, rows: 3 });
        model.feed(b"\x1b[2Hnew");
        model.resize(Size { cols: 4, rows: 3 });
        assert_eq!(model.dump().escape_ascii().to_string(), r"abcd\r\nnew");
    }

    #[test]
    fn a_line_that_is_widened_with_the_cursor_in_its_middle_joins_no_later_row() {
        let mut model = Model::new(Size { cols: 4, rows: 2 }, 9);
        model.feed(b"abcdefghi\x1b[H");
        model.resize(Size { cols: 12, rows: 2 });
        model.feed(b"X\x1b[2Hnew");
        model.resize(Size { cols: 4, rows: 6 });
        let dump = model.dump_with_history().escape_ascii().to_string();
        assert!(dump.ends_with(r"\r\nnew"), "{dump}");
    }

    #[test]
    fn the_gap_before_a_wide_character_that_is_drawn_again_is_no_blank_after_a_resize() {
        for text in ["abc界\r界", "abc界\x1b[Habc界"] {
            let mut model = Model::new(Size { cols: 4, rows: 3 }, 0);
            model.feed(text.as_bytes());
            model.resize(Size { cols: 8, rows: 3 });
            assert_eq!(String::from_utf8(model.dump()).unwrap(), "abc界", "{text:?}");
        }
    }

    #[test]
    fn a_gap_that_a_resize_made_is_alike_after_a_dump_once_its_wide_character_has_gone() {
        let [mut model, mut copy] = [8, 4].map(|cols| Model::new(Size { cols, rows: 3 }, 0));
        model.feed("\x1b[41mabc界\x1b[m".as_bytes());
        model.resize(Size { cols: 4, rows: 3 });
        copy.feed(&model.dump_with_history());
        let [kept, copied] = [model, copy].map(|mut model| {
            model.feed(b"\x1b[2Hde");
            model.dump().escape_ascii().to_string()
        });
        assert_eq!(kept, copied);
    }

    #[test]
    fn a_last_row_that_wraps_onto_itself_joins_no_later_row() {
        let mut model = Model::new(Size { cols: 4, rows: 3 }, 0);
        model.feed(b"\x1b[1;2r\x1b[3Habcde\x1b[r\x1b[M\x1b[3Hnew");
        assert_eq!(model.dump().escape_ascii().to_string(), r"\r\nebcd\r\nnew");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]
        #[test]
        fn the_short_cut_draws_what_tokens_do(
            pieces in proptest::collection::vec(prop_oneof![
                6 => proptest::string::bytes_regex(
                    &format!("\x1b\\[{NUMBER}(;{NUMBER}){{0,3}}[mmmHABCDGdKX][ab界]{{0,9}}")
                ).unwrap(),
                1 => proptest::string::bytes_regex(SETTING).unwrap(),
                1 => noise(2),
            ], 0..25),
            step in 1..200usize,
        ) {
            let bytes = pieces.concat();
            let [mut quick, mut plain] = [(); 2].map(|()| Model::new(Size { cols: 12, rows: 5 }, 0));
            bytes.chunks(step).for_each(|chunk| quick.feed(chunk));
            plain.feed_tokens(&bytes);
            prop_assert_eq!(quick.dump().escape_ascii().to_string(), plain.dump().escape_ascii().to_string());
            prop_assert_eq!((quick.offset(), quick.modes), (plain.offset(), plain.modes));
        }
    }
}
