//! A change of size.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;

use super::{Screen, default_tabs, term_around};
use crate::protocol::Size;
use crate::vt::Modes;

impl Screen {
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
    }

    /// Frees the thousand spare rows and the wider lines that the crate keeps after a resize.
    pub fn shrink_to_fit(&mut self) {
        for grid in self.parked.iter_mut().chain([self.term.grid_mut()]) {
            grid.truncate();
            *grid = grid.clone();
        }
    }
}
