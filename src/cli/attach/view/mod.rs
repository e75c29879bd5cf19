//! Shows a shell that has another size than the window.
//!
//! Its output goes to an emulator of its size, and frames of that are drawn on the alternate screen.
//! What scrolls by is kept, and goes into the terminal's scrollback when the view is closed.

mod frame;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use frame::Frame;

use crate::protocol::Size;
use crate::term::emulator::{Detail, MAX_UNFINISHED_ROWS, Model, Scrollback, scroll_off};
use crate::term::{BEL, Modes, Query, Scanner, Sequence, Token, put};

/// Of what scrolls by, the last this many bytes are kept.
const MAX_SCROLLBACK: usize = 4 << 20;
/// Rows that a screen which grows may take back from its scrollback.
const SPARE_ROWS: usize = 1000;
/// The emulator holds all the rows that one piece scrolls off.
const PIECE: usize = 4096;
/// How long a program may hold its frame back.
const HOLD_FOR: Duration = Duration::from_millis(150);

/// An emulated copy of the shell's screen, from which the window is drawn.
pub struct View {
    model: Model,
    frame: Frame,
    /// Since when the model has had changes that are not drawn.
    stale_since: Option<Instant>,
    scrollback: Scrollback,
    /// How much has been dropped from its start.
    skipped: u64,
    was_wiped: bool,
}

impl View {
    /// Takes over a terminal that has no mode set. `screen` draws what that shows, and is `None` if
    /// that is not the shell's. `scanner` has read the output so far.
    pub fn open(
        size: Size,
        screen: Option<&[u8]>,
        scanner: Scanner,
        window: Size,
        out: &mut Vec<u8>,
    ) -> Self {
        let mut model = Model::new(size.within(Size::MAX), 0);
        model.feed(screen.unwrap_or_default());
        model.screen.record(Detail::All, SPARE_ROWS, 0);
        model.scanner = scanner;
        match (screen, model.screen.primary_row()) {
            (None, _) => {
                out.extend(b"\r\n");
                scroll_off(window.rows, out);
            }
            (_, 0) => {}
            // Counted from the cursor, as a terminal that has grown may show more above.
            (_, rows) => put!(out, "\x1b[{rows}A"),
        }
        // These rows come back from the model. They are erased in a way that leaves the first joined to
        // a line in the scrollback.
        out.extend(b"\r\x1b[C\x1b[J\r\x1b[X\x1b[?1049h\x1b[?7l");
        Self {
            model,
            frame: Frame::default(),
            stale_since: Some(Instant::now()),
            scrollback: Scrollback::default(),
            skipped: 0,
            was_wiped: false,
        }
    }

    /// What draws nothing, such as a bell or a query, goes on to the terminal.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        self.model.scanner.clone().scan(bytes, |token, _| match token {
            Token::Text(text) => out.extend(memchr::memchr(BEL, text).map(|_| BEL)),
            Token::Sequence(sequence) if is_for_terminal(&sequence) => out.extend(sequence.bytes),
            Token::Sequence(_) => {}
        });
        bytes.chunks(PIECE).for_each(|piece| self.model.feed(piece));
        if self.model.screen.recorded_len() > MAX_SCROLLBACK / 4 {
            self.collect_scrollback();
        }
        self.stale_since.get_or_insert_with(Instant::now);
    }

    fn collect_scrollback(&mut self) {
        let screen = &mut self.model.screen;
        if std::mem::take(&mut screen.was_wiped) {
            (self.was_wiped, self.skipped) = (true, 0);
        }
        self.scrollback.join(&screen.recorded(MAX_UNFINISHED_ROWS));
        screen.forget_recorded_before(self.scrollback.end());
        let start = self.scrollback.start;
        self.scrollback.keep_last(MAX_SCROLLBACK);
        self.skipped += self.scrollback.start - start;
    }

    pub fn resize(&mut self, size: Size) {
        self.model.resize(size.within(Size::MAX));
        self.stale_since.get_or_insert_with(Instant::now);
    }

    /// Takes back all that the program had set, before a replay that starts afresh.
    pub fn undo(&mut self) {
        let mut undo = Vec::new();
        self.model.modes.write_undo(&mut undo);
        self.model.scanner = Scanner::default();
        self.model.feed(&undo);
    }

    pub fn modes(&self) -> &Modes {
        &self.model.modes
    }

    /// Something has drawn over the frame.
    pub fn redraw(&mut self) {
        self.frame.forget_rows();
        self.stale_since.get_or_insert_with(Instant::now);
    }

    /// Draws what has changed. If that must wait, returns when to call again.
    pub fn draw(&mut self, window: Size, now: Instant, out: &mut Vec<u8>) -> Option<Instant> {
        if !self.frame.fits(window) {
            self.redraw();
        }
        let due = self.stale_since? + HOLD_FOR;
        if self.model.modes.holds_screen_back() && now < due {
            return Some(due);
        }
        self.stale_since = None;
        self.frame.draw(&self.model, window, out);
        None
    }

    /// Leaves a terminal that has no mode set as if it had been sent all the output. With `rewraps`,
    /// that is as if it had then been given the window's size.
    pub fn close(mut self, window: Size, rewraps: bool, out: &mut Vec<u8>) {
        if rewraps {
            self.model.rewrap(window.within(Size::MAX));
        }
        self.collect_scrollback();
        out.extend(b"\r");
        scroll_off(window.rows, out);
        out.extend(if self.was_wiped { &b"\x1b[3J"[..] } else { b"" });
        if self.skipped > 0 {
            Scrollback::skipped(self.skipped).write(window.rows, out);
        }
        self.scrollback.write(window.rows, out);
        out.extend(b"\x1b7");
        out.extend(self.model.dump_with_history());
        out.extend(self.model.scanner.unfinished());
    }
}

/// A query, whose reply the server expects, a notification or the clipboard.
fn is_for_terminal(sequence: &Sequence<'_>) -> bool {
    let mut is_query = false;
    Query::find(sequence, |_| is_query = true);
    let is_effect = sequence.osc().is_some_and(|(number, _)| matches!(number, 9 | 52 | 99 | 777));
    sequence.is_whole() && (is_query || is_effect)
}
