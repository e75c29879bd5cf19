//! The cells and the cursor: the emulator crate, guarded and brought in line with xterm.
//!
//! Only whole sequences that are known to be safe reach the crate. What it keeps private (margins,
//! tab stops, the screen that isn't showing) or gets wrong (origin mode, moves at the margins) is
//! done here.

mod draw;
mod history;
mod resize;
mod scroll;
mod sequences;
mod stand_in;
mod style;
mod text;

use std::ops::Range;

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi::{CharsetIndex, Handler, NamedMode, NamedPrivateMode};

pub use history::MAX_UNFINISHED_ROWS;
use history::Recorder;

use crate::protocol::Size;
use crate::term::Modes;

/// The crate has no flag for blinking, and leaves this bit free.
pub const BLINK: Flags = Flags::from_bits_retain(1 << 15);
const HALVES: Flags = Flags::WIDE_CHAR.union(Flags::WIDE_CHAR_SPACER);
const TAB_WIDTH: usize = 8;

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
    recorder: Option<Recorder>,
    /// A program has erased the scrollback.
    pub was_wiped: bool,
    last_printed: Option<char>,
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
            recorder: None,
            was_wiped: false,
            last_printed: None,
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
