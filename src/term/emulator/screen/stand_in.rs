//! A screen with another's settings and unknown cells, for trying what some output draws.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Flags;

use super::Screen;
use crate::term::Modes;
use crate::term::emulator::paint::wraps;

/// No cell is ever given a control character.
const UNKNOWN: char = '\0';

impl Screen {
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

    /// True once nothing is left of what a stand-in began with.
    pub fn is_known(&self) -> bool {
        let is_known = |line: Line| self.showing()[line][..].iter().all(|cell| cell.c != UNKNOWN);
        self.last_printed != Some(UNKNOWN) && self.lines().all(is_known)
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
