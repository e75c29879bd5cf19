//! The part of the shell's screen that is in the window, and the bytes that bring it up to date.

use crate::protocol::Size;
use crate::term::emulator::Model;
use crate::term::{Modes, put};

const VISIBLE_CURSOR: u16 = 25;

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

/// Says why the screen is not the window's size, at the end of a row.
fn write_sign(shell: Size, window: Size, out: &mut Vec<u8>) {
    let sign = format!("[shell is {shell}]");
    if let Some(before) = usize::from(window.cols).checked_sub(sign.len()) {
        put!(out, "\x1b[{}G\x1b[2;7m{sign}\x1b[0m", before + 1);
    }
}
