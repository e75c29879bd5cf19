//! The cells and the cursor: the emulator crate, guarded and brought in line with xterm.
//!
//! Only whole sequences that are known to be safe reach the crate. What it keeps private (margins,
//! tab stops, the screen that isn't showing) or gets wrong (origin mode, moves at the margins) is
//! done here.

use std::cell::Cell as Slot;
use std::ops::Range;

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi::{
    Attr, CharsetIndex, ClearMode, Handler, NamedMode, NamedPrivateMode, Processor,
};
use unicode_width::UnicodeWidthChar;

use crate::protocol::Size;
use crate::vt::{Csi, Kind, Modes, Sequence};

/// The crate has no flag for blinking, and leaves this bit free.
pub const BLINK: Flags = Flags::from_bits_retain(1 << 15);
const HALVES: Flags = Flags::WIDE_CHAR.union(Flags::WIDE_CHAR_SPACER);
const MAX_MARKS_PER_CELL: usize = 8;
/// Bounds what the links on one screen can hold, as each cell may have its own.
const MAX_LINK_LEN: usize = 2100;
const TAB_WIDTH: usize = 8;

thread_local! {
    /// A parser reserves 2 MiB. It is only given whole sequences, so all screens can share one.
    static PARSER: Slot<Option<Box<Processor>>> = const { Slot::new(None) };
}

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

pub struct Screen {
    term: Term<VoidListener>,
    /// The primary screen, while the alternate one is showing.
    parked: Option<Grid<Cell>>,
    pub size: Size,
    pub margins: Range<i32>,
    pub tabs: Vec<bool>,
    pub history_limit: usize,
    last_printed: Option<char>,
}

impl Screen {
    pub fn new(size: Size, history_limit: usize) -> Self {
        Self {
            term: term_around(Grid::new(size.rows.into(), size.cols.into(), history_limit)),
            parked: None,
            size,
            margins: 0..size.rows.into(),
            tabs: default_tabs(0..size.cols.into()).collect(),
            history_limit,
            last_printed: None,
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
        self.margins != (0..self.size.rows.into())
    }

    pub fn clear_history(&mut self) {
        self.parked.as_mut().unwrap_or(self.term.grid_mut()).clear_history();
    }

    /// Blanks the screen that is showing and goes to its top row, keeping the pen.
    pub fn forget_cells(&mut self, column: usize) {
        let pen = std::mem::take(&mut self.cursor().template);
        self.erase_screen(2);
        self.term.goto(0, column);
        self.cursor().template = pen;
    }

    /// Frees the thousand spare rows and the wider lines that the crate keeps after a resize.
    pub fn shrink_to_fit(&mut self) {
        for grid in self.parked.iter_mut().chain([self.term.grid_mut()]) {
            grid.truncate();
            *grid = grid.clone();
        }
    }

    pub fn resize(&mut self, size: Size, modes: &Modes) {
        let alternate = self.parked.take().map(|primary| self.show(primary));
        self.reflow(size);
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
        self.tabs.truncate(size.cols.into());
        self.tabs.extend(default_tabs(self.tabs.len()..size.cols.into()));
        self.size = size;
        self.set_margins(0..size.rows.into());
    }

    /// Resizes the primary screen so that it shows what a terminal of that size would, had it been
    /// sent the same text: otherwise a repaint would draw over lines that are nowhere else.
    fn reflow(&mut self, size: Size) {
        // Scrollback only comes down to fill a screen that was full.
        if self.row() + 1 < i32::from(self.size.rows) {
            self.clear_history();
        }
        let grid = self.term.grid_mut();
        let (rows, cols) = (usize::from(size.rows), usize::from(size.cols));
        grid.update_history(self.history_limit.max(rows));
        grid.resize(true, rows, cols);
        // The crate scrolls text away before it uses the blank rows under it.
        let below = (grid.cursor.point.line.0 + 1..size.rows.into()).rev();
        let blank = below.take_while(|&line| grid[Line(line)].is_clear()).count();
        grid.resize(true, rows - blank.min(grid.history_size()), cols);
        grid.resize(true, rows, cols);
        grid.update_history(self.history_limit);
    }

    pub fn text(&mut self, mut text: &[u8], modes: &Modes) {
        while !text.is_empty() {
            text = &text[self.overwrite(text, modes)..];
            // Up to the next byte that may start such a run.
            let len = text.iter().skip(1).position(is_plain).map_or(text.len(), |at| at + 1);
            self.interpret(&text[..len], modes);
            text = &text[len..];
        }
    }

    /// Puts ASCII straight into the row, as far as nothing wraps, shifts or is translated. That is
    /// most of what full-screen programs print. Returns how much it took.
    fn overwrite(&mut self, text: &[u8], modes: &Modes) -> usize {
        let grid = self.term.grid_mut();
        let Cursor { point, ref template, charsets, .. } = grid.cursor;
        if grid.cursor.input_needs_wrap
            || modes.insert
            || template.extra.is_some()
            || charsets != Default::default()
        {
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
            self.last_printed = Some(cell.c);
            len += 1;
        }
        grid.cursor.point.column += len;
        len
    }

    /// Has the crate take `text` a character at a time.
    pub(super) fn interpret(&mut self, text: &[u8], modes: &Modes) {
        for c in text.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
            match c {
                ' '..='~' => self.print(c),
                '\r' => self.term.carriage_return(),
                '\n' | '\x0b' | '\x0c' => self.line_feed(modes.newline),
                '\x08' => self.term.backspace(),
                '\t' => self.tab(1),
                #[cfg(test)]
                super::tests::FAULT => panic!("a fault in the emulator"),
                _ if c.width() == Some(0) => self.combine(c),
                _ if !c.is_control() => self.print(c),
                _ => {}
            }
        }
    }

    pub fn style(&mut self, sgr: &[u8]) {
        match sgr {
            b"\x1b[m" | b"\x1b[0m" => self.term.terminal_attribute(Attr::Reset),
            _ => parse(&mut Pen(&mut self.term), sgr),
        }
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
        match sequence.escape() {
            Some(b"7") => self.term.save_cursor_position(),
            Some(b"8") => self.restore_cursor(),
            Some(b"D") => self.line_feed(false),
            Some(b"E") => self.line_feed(true),
            Some(b"H") => self.set_tab(true),
            Some(b"M") => {
                self.cursor().input_needs_wrap = false;
                self.term.reverse_index();
            }
            Some(b"c") => *self = Self::new(self.size, self.history_limit),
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
        let top = if modes.origin() { self.margins.start } else { 0 };
        match csi.name() {
            (0, 0, b'H' | b'f') => self.go(top + by - 1, i32::from(csi.param(1, 1)) - 1, modes),
            (0, 0, b'd') => self.go(top + by - 1, column, modes),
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
            (0, 0, b'K' | b'S' | b'T') => parse(&mut self.term, bytes),
            (0, 0, b'@' | b'X' | b'P' | b'L' | b'M') => self.edit(csi.action, count.into()),
            (0, 0, b'b') => {
                if let Some(c) = self.last_printed {
                    // Eight bytes must not be able to ask for 65,535 cells of work.
                    (0..count.min(self.size.cols)).for_each(|_| self.print(c));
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
            (0, 0, b'h' | b'l') => self.follow(modes),
            (b'?', 0, b'h' | b'l') => {
                csi.params().for_each(|mode| self.set_private(mode, csi.action == b'h', modes));
                self.follow(modes);
            }
            (0, b'!', b'p') => {
                self.set_margins(0..self.size.rows.into());
                let grid = self.term.grid_mut();
                grid.cursor = Cursor { point: grid.cursor.point, ..Cursor::default() };
                grid.saved_cursor = Cursor::default();
                self.follow(modes);
            }
            _ => {}
        }
        if matches!(csi.action, b'J' | b'K' | b'@' | b'X' | b'P') {
            self.blank_cut_characters();
        }
    }

    /// The crate leaves half of a wide character behind, and later takes it for a whole one.
    fn blank_cut_characters(&mut self) {
        let line = Line(self.row());

        for at in 0..usize::from(self.size.cols) {
            let cells = &self.showing()[line][..];
            if !cells[at].flags.intersects(HALVES) {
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
            let next = self.parked.take();
            let next =
                next.unwrap_or_else(|| Grid::new(self.size.rows.into(), self.size.cols.into(), 0));
            self.parked = Some(self.show(next)).filter(|_| on);
            *self.cursor() = cursor;
            if on {
                self.erase_screen(2);
            }
        }
        match mode {
            1048 | 1049 if !on => self.restore_cursor(),
            6 => self.go(0, 0, modes),
            _ => {}
        }
    }

    /// Tells the crate the three modes that change how it prints.
    fn follow(&mut self, modes: &Modes) {
        let (wrap, insert) = (NamedPrivateMode::LineWrap.into(), NamedMode::Insert.into());
        match modes.private(7) {
            Some(false) => self.term.unset_private_mode(wrap),
            _ => self.term.set_private_mode(wrap),
        }
        if modes.insert {
            self.term.set_mode(insert)
        } else {
            self.term.unset_mode(insert)
        }
        let charset = if modes.shifted { CharsetIndex::G1 } else { CharsetIndex::G0 };
        self.term.set_active_charset(charset);
    }

    fn print(&mut self, c: char) {
        self.last_printed = Some(c);
        self.term.input(c);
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

    fn line_feed(&mut self, with_return: bool) {
        self.cursor().input_needs_wrap = false;
        self.term.linefeed();
        if with_return {
            self.term.carriage_return();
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

    fn set_tab(&mut self, on: bool) {
        let column = self.column() as usize;
        self.tabs[column] = on;
    }

    fn edit(&mut self, action: u8, count: usize) {
        self.cursor().input_needs_wrap = false;
        let to_edge = usize::from(self.size.cols) - self.column() as usize;
        match action {
            b'@' => self.term.insert_blank(count),
            b'X' => self.term.erase_chars(count),
            b'P' => self.term.delete_chars(count.min(to_edge)),
            _ if !self.margins.contains(&self.row()) => {}
            _ => {
                let count = count.min((self.margins.end - self.row()) as usize);
                match action {
                    b'L' => self.term.insert_blank_lines(count),
                    _ => self.term.delete_lines(count),
                }
                self.term.carriage_return();
            }
        }
    }

    fn erase_screen(&mut self, part: u16) {
        let row = self.row();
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

    fn set_margins(&mut self, margins: Range<i32>) {
        // The crate sends the cursor home.
        let cursor = self.cursor().clone();
        self.term.set_scrolling_region(margins.start as usize + 1, Some(margins.end as usize));
        *self.cursor() = cursor;
        self.margins = margins;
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

    fn go(&mut self, row: i32, column: i32, modes: &Modes) {
        let rows = if modes.origin() { self.margins.clone() } else { 0..self.size.rows.into() };
        self.term.goto(row.clamp(rows.start, rows.end - 1), column.max(0) as usize);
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

    pub fn column(&self) -> i32 {
        self.showing().cursor.point.column.0 as i32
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
