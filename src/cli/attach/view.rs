//! Shows a shell that has another size than the window.
//!
//! Its output goes to an emulator of its size, and frames of that are drawn on the alternate screen.
//! What scrolls by is kept, and goes into the terminal's scrollback when the view is closed.

use std::time::{Duration, Instant};

use crate::protocol::Size;
use crate::term::emulator::{Detail, MAX_UNFINISHED_ROWS, Model, Scrollback, scroll_off};
use crate::term::{BEL, Modes, Query, Scanner, Sequence, Token, put};

/// Of what scrolls by, the last this many bytes are kept.
const MAX_SCROLLBACK: usize = 4 << 20;
/// Rows that a screen which grows may take back from its scrollback.
const SPARE_ROWS: usize = 1000;
/// The emulator holds all the rows that one piece scrolls off.
const PIECE: usize = 4096;
/// How long synchronised output may delay a frame.
const HOLD_FOR: Duration = Duration::from_millis(150);

const VISIBLE_CURSOR: u16 = 25;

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
        model.screen.start_collecting(Detail::All, SPARE_ROWS, 0);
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
        if self.model.screen.scrollback_len() > MAX_SCROLLBACK / 4 {
            self.collect_scrollback();
        }
        self.stale_since.get_or_insert_with(Instant::now);
    }

    fn collect_scrollback(&mut self) {
        let screen = &mut self.model.screen;
        if std::mem::take(&mut screen.was_wiped) {
            (self.was_wiped, self.skipped) = (true, 0);
        }
        self.scrollback.join(&screen.scrollback(MAX_UNFINISHED_ROWS));
        screen.forget_scrollback_before(self.scrollback.end());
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
    let is_effect =
        sequence.osc().is_some_and(|(number, _)| matches!(number, 9 | 52 | 99 | 777 | 7501));
    sequence.is_whole() && (is_query || is_effect)
}

/// What was last drawn in the window.
#[derive(Default)]
pub struct Frame {
    /// The window's size, the shell's, and whether that was on its alternate screen.
    drawn_for: Option<(Size, Size, bool)>,
    /// How many of the shell's rows are above the window, and how many columns to its left.
    top: usize,
    left: usize,
    /// As each was drawn.
    rows: Vec<Option<Vec<u8>>>,
    /// Those that the terminal has been given.
    modes: Modes,
}

impl Frame {
    pub fn fits(&self, window: Size) -> bool {
        self.drawn_for.is_some_and(|(drawn, ..)| drawn == window)
    }

    pub fn forget_rows(&mut self) {
        self.rows.clear();
    }

    pub fn draw(&mut self, model: &Model, window: Size, out: &mut Vec<u8>) {
        let cursor_row = self.follow_cursor(model, window);
        // A click would be sent for the wrong cell.
        let modes = model.modes.without_drawing((self.top, self.left) == (0, 0));
        if modes != self.modes {
            std::mem::replace(&mut self.modes, modes).write_undo(out);
            self.modes.write(out);
        }
        let (shell, rows) = (model.screen.size, usize::from(window.rows));
        let columns = self.left..(self.left + usize::from(window.cols)).min(shell.cols.into());
        let sign_row = [rows - 1, 0].into_iter().find(|&row| Some(row) != cursor_row);
        self.rows.resize(rows, None);
        put!(out, "\x1b[?{VISIBLE_CURSOR}l");
        for (row, drawn) in self.rows.iter_mut().enumerate() {
            let mut bytes = match self.top + row < usize::from(shell.rows) {
                true => model.paint_part(self.top + row, columns.clone()),
                false => Vec::new(),
            };
            if sign_row == Some(row) {
                write_sign(shell, window, &mut bytes);
            }
            if drawn.as_ref() != Some(&bytes) {
                put!(out, "\x1b[{}H\x1b[K", row + 1);
                out.extend(&*drawn.insert(bytes));
            }
        }
        if let Some(row) = cursor_row {
            put!(out, "\x1b[{}H", row + 1);
            out.extend(model.paint_way_to_cursor(self.left));
            if model.modes.shows_cursor() {
                put!(out, "\x1b[?{VISIBLE_CURSOR}h");
            }
        }
    }

    /// Moves the window as little as keeps the cursor in it. Returns the cursor's row there.
    fn follow_cursor(&mut self, model: &Model, window: Size) -> Option<usize> {
        let screen = &model.screen;
        let drawn_for = Some((window, screen.size, screen.is_alternate()));
        if std::mem::replace(&mut self.drawn_for, drawn_for) != drawn_for {
            (self.top, self.left) = (0, 0);
        }
        // A full-screen program that hides its cursor leaves it wherever it last drew.
        if screen.is_alternate() && !model.modes.shows_cursor() {
            return None;
        }
        let (row, column) = (screen.row() as usize, screen.column() as usize);
        let (rows, cols) = (usize::from(window.rows), usize::from(window.cols));
        self.top = match screen.is_alternate() {
            false if row < rows => 0,
            _ => self.top.clamp((row + 1).saturating_sub(rows), row),
        };
        if column < cols {
            self.left = 0;
        } else if !(self.left..self.left + cols).contains(&column) {
            // By half a window, or the whole screen would move with each key.
            self.left = (column - cols / 2).min(usize::from(screen.size.cols) - cols);
        }
        Some(row - self.top)
    }
}

/// Shows the shell's size at the end of a row.
fn write_sign(shell: Size, window: Size, out: &mut Vec<u8>) {
    let sign = format!("[shell is {shell}]");
    if let Some(before) = usize::from(window.cols).checked_sub(sign.len()) {
        put!(out, "\x1b[{}G\x1b[2;7m{sign}\x1b[0m", before + 1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::term::testing::noise;

    fn size() -> impl Strategy<Value = Size> {
        (2..30u16, 1..9u16).prop_map(|(cols, rows)| Size { cols, rows })
    }

    fn output() -> impl Strategy<Value = Vec<u8>> {
        let sequence =
            "\x1b\\[([0-3](;[1-9])?[@ABHJKLMPSTXrs]|4[hl]|\\?(6|7|47|69|1049|2004)[hl])|\x1b[78Mc]";
        let text = prop_oneof!["(界|x|👍🏽| |\r\n){1,20}", sequence].prop_map(String::into_bytes);
        proptest::collection::vec(prop_oneof![9 => text, 1 => noise(3)], 0..40)
            .prop_map(|pieces| pieces.concat())
    }

    fn lines_after(bytes: &[u8], size: Size) -> String {
        let mut terminal = Model::new(size, 0);
        terminal.screen.start_collecting(Detail::Text, 0, 0);
        bytes.chunks(PIECE).for_each(|piece| terminal.feed(piece));
        String::from_utf8(terminal.screen.into_all_lines()).unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn no_output_at_any_sizes_makes_it_fail_or_leaves_another_screen(
            window in size(),
            steps in proptest::collection::vec((output(), size()), 1..5),
        ) {
            let mut out = Vec::new();
            let mut view = View::open(window, None, Scanner::default(), window, &mut out);
            for (bytes, size) in steps {
                view.resize(size);
                view.feed(&bytes, &mut out);
                view.draw(window, Instant::now() + HOLD_FOR, &mut out);
            }
            view.resize(window);
            let rows = |model: &Model| String::from_utf8(model.paint_screen(Detail::Text, false)).unwrap();
            let (expected, mut terminal, mut out) = (rows(&view.model), Model::new(window, 0), Vec::new());
            view.close(window, false, &mut out);
            terminal.feed(&out);
            prop_assert_eq!(rows(&terminal), expected);
        }
    }

    #[test]
    fn past_its_limit_a_line_says_how_much_has_not_been_kept() {
        let (window, line) = (Size::DEFAULT, "x".repeat(78) + "\r\n");
        let mut view = View::open(window, None, Scanner::default(), window, &mut Vec::new());
        (0..70).for_each(|_| view.feed(line.repeat(1000).as_bytes(), &mut Vec::new()));
        let mut out = Vec::new();
        view.close(window, false, &mut out);
        assert!(out.len() < MAX_SCROLLBACK + 4096);
        assert!(
            lines_after(&out[..200], window)
                .starts_with("[boxterm: 1.3 MiB of output was skipped]\nxxx")
        );
    }
}
