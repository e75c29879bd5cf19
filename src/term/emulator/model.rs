//! A headless terminal at one offset of a session's output.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use memchr::memchr;

use super::dump::dump;
use super::paint::{Detail, Painter};
use super::screen::Screen;
use super::skip::{pen_after, skippable};
use super::steps::{emulated_step, pause};
use crate::Size;
use crate::{ESC, Modes, Scanner, Token};

/// The parser, the modes and the screen together.
pub struct Model {
    pub scanner: Scanner,
    pub modes: Modes,
    pub screen: Screen,
}

impl Model {
    pub fn new(size: Size, history_limit: usize) -> Self {
        let screen = Screen::new(size, history_limit);
        Self { scanner: Scanner::default(), modes: Modes::default(), screen }
    }

    pub fn offset(&self) -> u64 {
        self.scanner.offset()
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let mut drawn = 0;
            if self.scanner.is_between_tokens() {
                guarded(&mut self.screen, |screen| drawn = screen.draw(bytes, &mut self.modes));
            }
            self.scanner.skip(drawn);
            let Some((_, after)) = bytes[drawn..].split_first() else { return };
            let end = memchr(ESC, after).map_or(bytes.len(), |at| drawn + 1 + at);
            self.feed_tokens(&bytes[drawn..end]);
            bytes = &bytes[end..];
        }
    }

    /// What [`Self::feed`] does, with no short cut.
    pub fn feed_tokens(&mut self, bytes: &[u8]) {
        let Self { scanner, modes, screen } = self;
        scanner.scan(bytes, |token, _| match token {
            Token::Text(text) => guarded(screen, |screen| {
                screen.text(text, modes);
                screen.collect_batch();
            }),
            Token::Sequence(sequence) if sequence.is_style() => {
                modes.apply(&sequence);
                guarded(screen, |screen| screen.style(sequence.bytes));
            }
            Token::Sequence(sequence) => {
                modes.apply(&sequence);
                guarded(screen, |screen| {
                    sequence.embedded_controls().for_each(|byte| screen.text(&[byte], modes));
                    screen.sequence(&sequence, modes);
                    screen.collect_batch();
                });
            }
        });
    }

    pub async fn feed_in_steps(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (step, rest) = bytes.split_at(emulated_step(bytes, self.screen.size));
            self.feed(step);
            bytes = rest;
            pause().await;
        }
    }

    /// Like [`Self::feed`], for bytes known to be only text and line styling. Lines that must
    /// scroll off anyway are skipped, which is most of a flood.
    pub fn feed_scrolling(&mut self, bytes: &[u8]) {
        self.feed_last_lines(bytes, self.lines_to_scroll_off());
    }

    /// Like [`Self::feed_scrolling`], when so many more such lines follow that these too will
    /// scroll off. Until then the screen is blank, and not wrong.
    pub fn feed_passing(&mut self, bytes: &[u8]) {
        self.feed_last_lines(bytes, 0);
    }

    /// One screenful brings the cursor to the bottom, and the next replaces every row.
    pub fn lines_to_scroll_off(&self) -> usize {
        let history = if self.screen.is_alternate() { 0 } else { self.screen.history_limit };
        2 * usize::from(self.screen.size.rows) + history
    }

    fn feed_last_lines(&mut self, bytes: &[u8], lines: usize) {
        // The first line may begin inside a token.
        let (head, rest) = bytes.split_at(memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1));
        self.feed(head);
        let wraps_simply = self.modes.wraps() && !self.modes.newline;
        let column = wraps_simply.then(|| self.screen.column() as usize);
        let skip = skippable(rest, lines, column, self.screen.size.cols.into());
        let Some((len, column)) = skip.filter(|_| !self.screen.has_margins()) else {
            return self.feed(rest);
        };
        let (skipped, tail) = rest.split_at(len);
        self.screen.forget_cells(column);
        let after = self.offset() + skipped.len() as u64;
        self.feed(&pen_after(skipped));
        self.scanner = Scanner::restore(after, &[]);
        self.feed(tail);
    }

    pub fn resize(&mut self, size: Size) {
        self.change_size(size, true);
    }

    /// A change of size that the program does not learn of.
    pub fn rewrap(&mut self, size: Size) {
        self.change_size(size, false);
    }

    fn change_size(&mut self, size: Size, is_told: bool) {
        if size != self.screen.size {
            guarded(&mut self.screen, |screen| screen.resize(size, &self.modes, is_told));
        }
        // It has failed.
        if size != self.screen.size {
            self.screen.start_again(size);
        }
    }

    /// Takes a reset, empty terminal to this state.
    pub fn dump(&self) -> Vec<u8> {
        self.guarded_dump(false)
    }

    /// The same, after the rows that have scrolled off and have not been collected.
    pub fn dump_with_history(&self) -> Vec<u8> {
        self.guarded_dump(true)
    }

    fn guarded_dump(&self, with_history: bool) -> Vec<u8> {
        let whole = || dump(&self.screen, &self.modes, with_history);
        catch_unwind(AssertUnwindSafe(whole)).unwrap_or_else(|fault| {
            report(&*fault);
            dump(&Screen::new(self.screen.size, 0), &self.modes, false)
        })
    }

    /// The screen as lines. `join` keeps a wrapped line in one piece.
    pub fn paint_screen(&self, detail: Detail, join: bool) -> Vec<u8> {
        let (grid, mut painter) = (self.screen.showing(), Painter::new(detail));
        (0..grid.screen_lines() as i32).for_each(|line| painter.line(&grid[Line(line)][..], join));
        painter.out
    }

    /// The cursor's row, as the text before the cursor and the text from there on.
    pub fn text_around_cursor(&self) -> (String, String) {
        let cells = &self.screen.showing()[Line(self.screen.row())][..];
        let (before, after) = cells.split_at(cells.len().min(self.screen.column() as usize));
        [before, after].map(|cells| cells.iter().map(|cell| cell.c).collect()).into()
    }

    /// Draws some of a row's columns from where the terminal is, less blanks at their end that the
    /// cursor has not passed.
    pub fn paint_part(&self, row: usize, columns: Range<usize>) -> Vec<u8> {
        let mut painter = Painter::new(Detail::StylesAndLinks);
        let typed = if self.screen.row() == row as i32 { self.screen.column() as usize } else { 0 };
        let least = typed.clamp(columns.start, columns.end) - columns.start;
        painter.used_cells(&self.screen.showing()[Line(row as i32)][..][columns], least);
        painter.out
    }

    /// Moves along a row that was drawn from the column `left` on, to where the cursor is.
    pub fn paint_way_to_cursor(&self, left: usize) -> Vec<u8> {
        let (screen, mut painter) = (&self.screen, Painter::new(Detail::StylesAndLinks));
        painter.go_past(&screen.showing()[Line(screen.row())][..][left..screen.column() as usize]);
        painter.plain_pen();
        painter.out
    }
}

/// A fault in the emulator costs what was on the screen, and nothing else.
#[inline]
fn guarded(screen: &mut Screen, work: impl FnOnce(&mut Screen)) {
    if let Err(fault) = catch_unwind(AssertUnwindSafe(|| work(screen))) {
        report(&*fault);
        screen.start_again(screen.size);
    }
}

fn report(fault: &(dyn std::any::Any + Send)) {
    // The guard must not hide from the tests any fault but the one that they cause.
    assert!(
        !cfg!(any(test, fuzzing, feature = "testing")) || fault.is::<char>(),
        "the emulator failed"
    );
    tracing::error!("the terminal emulator failed; one session's saved screen starts blank");
}
