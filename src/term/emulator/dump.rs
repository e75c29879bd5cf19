//! A model as bytes that take a reset, empty terminal to the same state.

use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{CharsetIndex, StandardCharset};

use super::paint::{self, Detail, Painter, last_used_row, without_wrap_gap, wraps};
use super::screen::{Screen, default_tabs};
use crate::{Modes, put};

/// `with_history` puts the rows that have scrolled off before the screen's.
pub fn dump(screen: &Screen, modes: &Modes, with_history: bool) -> Vec<u8> {
    let mut painter = Painter::new(Detail::All);
    let first_row = if with_history { screen.primary().topmost_line().0 } else { 0 };
    if modes.tabs_changed {
        write_tabs(screen.tabs.iter().copied(), &mut painter.out);
    }
    modes.write_kitty_keys(false, &mut painter.out);
    let has_parked_cursor = screen.parked_saved_cursor != Cursor::default();
    if has_parked_cursor {
        painter.out.extend(b"\x1b[?47h");
        with_cursor(&screen.parked_saved_cursor, "\x1b7\x1b[?47l", &mut painter);
    }
    if let Some(mode) = modes.alternate.filter(|_| screen.is_alternate()) {
        draw_rows(screen.primary(), first_row, &mut painter);
        let enter = format!("\x1b7\x1b[?{mode}h");
        with_cursor(&screen.primary().saved_cursor, &enter, &mut painter);
        painter.out.extend(b"\x1b[2J");
        modes.write_kitty_keys(true, &mut painter.out);
    }
    let grid = screen.showing();
    // Some terminals have one saved cursor for both screens.
    if grid.saved_cursor != Cursor::default() || screen.is_alternate() || has_parked_cursor {
        with_cursor(&grid.saved_cursor, "\x1b7", &mut painter);
    }
    let drawn_to = draw_rows(grid, first_row.max(grid.topmost_line().0), &mut painter);
    place_cursor(screen, modes, drawn_to, &mut painter);
    screen.prompt_marks.iter().for_each(|&mark| paint::write(mark, &mut painter.out));
    modes.write(&mut painter.out);
    painter.out
}

/// Sets the tab stops, and leaves the cursor in the first column.
pub fn write_tabs(stops: impl Iterator<Item = bool>, out: &mut Vec<u8>) {
    out.extend(b"\x1b[3g");
    for (column, _) in stops.enumerate().filter(|(_, is_stop)| *is_stop) {
        put!(out, "\x1b[{}G\x1bH", column + 1);
    }
    out.push(b'\r');
}

pub fn write_default_tabs(cols: u16, out: &mut Vec<u8>) {
    write_tabs(default_tabs(0..cols.into()), out);
}

/// Prints the rows as flowing text, so that they land well in a terminal of any size, and wrapped
/// lines stay wrapped. Returns the row and column that it stopped at.
fn draw_rows(grid: &Grid<Cell>, first: i32, painter: &mut Painter) -> (i32, usize) {
    let row = |line: i32| &grid[Line(line)][..];
    let last = match first {
        0 => last_used_row(grid).unwrap_or(0).max(grid.cursor.point.line.0),
        // The rows above the screen must scroll off it.
        _ => grid.bottommost_line().0,
    };
    let mut continued = false;
    for line in first..last {
        let cells = row(line);
        if wraps(cells) {
            let wide_follows = row(line + 1)[0].flags.contains(Flags::WIDE_CHAR);
            painter.cells(if wide_follows { without_wrap_gap(cells) } else { cells });
        } else {
            // A line only wraps when something is printed past its end.
            painter.cells_to_edge(cells, continued.into());
            painter.out.extend(b"\r\n");
        }
        continued = wraps(cells);
    }
    (last, painter.cells_to_edge(row(last), continued.into()))
}

/// Sends `sequence` with the terminal's cursor set as `cursor`, then goes home with a plain pen.
fn with_cursor(cursor: &Cursor<Cell>, sequence: &str, painter: &mut Painter) {
    put!(&mut painter.out, "\x1b[{};{}H", cursor.point.line.0 + 1, cursor.point.column.0 + 1);
    painter.pen(&cursor.template);
    write_charsets(cursor, &mut painter.out);
    put!(&mut painter.out, "{sequence}\x1b(B\x1b)B\x1b[H");
    painter.plain_pen();
}

fn place_cursor(screen: &Screen, modes: &Modes, drawn_to: (i32, usize), painter: &mut Painter) {
    let cursor = &screen.showing().cursor;
    let (row, margins) = (screen.row(), &screen.margins);
    if screen.has_margins() {
        put!(&mut painter.out, "\x1b[{};{}r", margins.start + 1, margins.end);
    }
    if screen.has_sides() {
        put!(&mut painter.out, "\x1b[?69h\x1b[{};{}s", screen.sides.start + 1, screen.sides.end);
    }
    let mut column = cursor.point.column.0;
    let cells = &screen.showing()[cursor.point.line][..];
    let is_pending = cursor.input_needs_wrap && column + 1 == cells.len();
    if is_pending && cells[column].flags.contains(Flags::WIDE_CHAR_SPACER) {
        column -= 1;
    }
    if modes.origin() {
        put!(&mut painter.out, "\x1b[?6h\x1b[{};{}H", (row - margins.start).max(0) + 1, column + 1);
    } else if screen.has_margins() || screen.is_alternate() {
        put!(&mut painter.out, "\x1b[{};{}H", row + 1, column + 1);
    } else if row != drawn_to.0 {
        put!(&mut painter.out, "\x1b[{}H", row + 1);
        painter.go_past(&cells[..column]);
    } else if column < drawn_to.1 {
        // In a terminal of another size, the row's number may differ.
        painter.go_past(&cells[..column]);
    } else if column > drawn_to.1 {
        put!(&mut painter.out, "\x1b[{}C", column - drawn_to.1);
    }
    // Only printing in the last column leaves the cursor about to wrap.
    if is_pending {
        painter.cells(&cells[column..]);
    }
    painter.pen(&cursor.template);
    write_charsets(cursor, &mut painter.out);
}

fn write_charsets(cursor: &Cursor<Cell>, out: &mut Vec<u8>) {
    for (index, designator) in [(CharsetIndex::G0, '('), (CharsetIndex::G1, ')')] {
        if cursor.charsets[index] == StandardCharset::SpecialCharacterAndLineDrawing {
            put!(out, "\x1b{designator}0");
        }
    }
}
