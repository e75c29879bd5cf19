//! A model as bytes that take a reset, empty terminal to the same state.

use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{CharsetIndex, StandardCharset};

use super::paint::{Detail, Painter, is_erased, without_wrap_gap, wraps};
use super::screen::{Screen, default_tabs};
use crate::vt::{Modes, put};

pub fn dump(screen: &Screen, modes: &Modes) -> Vec<u8> {
    let mut painter = Painter::new(Detail::StylesAndLinks);
    if modes.tabs_changed {
        write_tabs(screen.tabs.iter().copied(), &mut painter.out);
    }
    modes.write_kitty_keys(false, &mut painter.out);
    if let Some(mode) = modes.alternate.filter(|_| screen.is_alternate()) {
        draw_rows(screen.primary(), &mut painter);
        let enter = format!("\x1b7\x1b[?{mode}h");
        with_cursor(&screen.primary().saved_cursor, &enter, &mut painter);
        painter.out.extend(b"\x1b[2J");
        modes.write_kitty_keys(true, &mut painter.out);
    }
    let grid = screen.showing();
    if grid.saved_cursor != Cursor::default() || screen.is_alternate() {
        with_cursor(&grid.saved_cursor, "\x1b7", &mut painter);
    }
    let last_row = draw_rows(grid, &mut painter);
    place_cursor(screen, modes, last_row, &mut painter);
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
/// lines stay wrapped. Returns the row that it stopped on.
fn draw_rows(grid: &Grid<Cell>, painter: &mut Painter) -> i32 {
    let row = |line: i32| &grid[Line(line)][..];
    let plain = Cell::default().bg;
    let is_used = |&line: &i32| {
        let is_continuation = line > 0 && wraps(row(line - 1));
        is_continuation || row(line).iter().any(|cell| !is_erased(cell) || cell.bg != plain)
    };
    let last = (0..grid.screen_lines() as i32).rfind(is_used).unwrap_or(0);
    let last = last.max(grid.cursor.point.line.0);
    let mut continued = false;
    for line in 0..=last {
        let cells = row(line);
        if line < last && wraps(cells) {
            let wide_follows = row(line + 1)[0].flags.contains(Flags::WIDE_CHAR);
            painter.cells(if wide_follows { without_wrap_gap(cells) } else { cells });
            continued = true;
            continue;
        }
        let edge = &cells[cells.len() - 1];
        let printed = cells.iter().rposition(|cell| !is_erased(cell) || cell.bg != edge.bg);
        // A line only wraps when something is printed past its end.
        let printed = printed.map_or(usize::from(continued), |last| last + 1);
        painter.cells(&cells[..printed]);
        if printed < cells.len() && edge.bg != plain {
            painter.pen(edge);
            painter.out.extend(b"\x1b[K");
        }
        painter.plain_pen();
        painter.out.extend(if line < last { &b"\r\n"[..] } else { b"" });
        continued = false;
    }
    last
}

/// Sends `sequence` with the terminal's cursor set as `cursor`, then goes home with a plain pen.
fn with_cursor(cursor: &Cursor<Cell>, sequence: &str, painter: &mut Painter) {
    put!(&mut painter.out, "\x1b[{};{}H", cursor.point.line.0 + 1, cursor.point.column.0 + 1);
    painter.pen(&cursor.template);
    write_charsets(cursor, &mut painter.out);
    put!(&mut painter.out, "{sequence}\x1b(B\x1b)B\x1b[H");
    painter.plain_pen();
}

fn place_cursor(screen: &Screen, modes: &Modes, drawn_to: i32, painter: &mut Painter) {
    let cursor = &screen.showing().cursor;
    let (row, margins) = (screen.row(), &screen.margins);
    if screen.has_margins() {
        put!(&mut painter.out, "\x1b[{};{}r", margins.start + 1, margins.end);
    }
    let mut column = cursor.point.column.0;
    let cells = &screen.showing()[cursor.point.line][..];
    let is_pending = cursor.input_needs_wrap && column + 1 == cells.len();
    if is_pending && cells[column].flags.contains(Flags::WIDE_CHAR_SPACER) {
        column -= 1;
    }
    if modes.origin() {
        put!(&mut painter.out, "\x1b[?6h\x1b[{};{}H", (row - margins.start).max(0) + 1, column + 1);
    } else if screen.has_margins() || row != drawn_to {
        put!(&mut painter.out, "\x1b[{};{}H", row + 1, column + 1);
    } else {
        // In a terminal of another size, the row's number may differ.
        put!(&mut painter.out, "\x1b[{}G", column + 1);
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
