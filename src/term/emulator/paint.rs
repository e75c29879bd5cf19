//! Cells as bytes: characters, with the sequences that give them their styles and links.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags, Hyperlink};
use alacritty_terminal::vte::ansi::Color;

use super::screen::BLINK;
use crate::{Sequence, put};

const ATTRIBUTES: [(Flags, &str); 12] = [
    (Flags::BOLD, "1"),
    (Flags::DIM, "2"),
    (Flags::ITALIC, "3"),
    (Flags::UNDERLINE, "4"),
    (Flags::DOUBLE_UNDERLINE, "4:2"),
    (Flags::UNDERCURL, "4:3"),
    (Flags::DOTTED_UNDERLINE, "4:4"),
    (Flags::DASHED_UNDERLINE, "4:5"),
    (BLINK, "5"),
    (Flags::INVERSE, "7"),
    (Flags::HIDDEN, "8"),
    (Flags::STRIKEOUT, "9"),
];
/// Flags that say where a cell is, not how it looks.
const LAYOUT: Flags = Flags::WRAPLINE
    .union(Flags::WIDE_CHAR)
    .union(Flags::WIDE_CHAR_SPACER)
    .union(Flags::LEADING_WIDE_CHAR_SPACER);
/// How the emulator marks an id that it made up for a hyperlink.
const MADE_UP_ID: &str = "_alacritty";
/// The letters of flags, and then skin tones.
const FIRST_EMOJI_PART: char = '\u{1f1e6}';

const FIRST: u32 = 0xe0e00;
/// From here on, each is the end of a command with an exit status.
const FIRST_WITH_STATUS: u32 = FIRST + 0x100;

/// A cell's colours and attributes.
#[derive(Clone, Copy, PartialEq)]
struct Style {
    flags: Flags,
    foreground: Color,
    background: Color,
    underline: Option<Color>,
}

impl Style {
    fn of(cell: &Cell) -> Self {
        let flags = cell.flags.difference(LAYOUT);
        Self { flags, foreground: cell.fg, background: cell.bg, underline: cell.underline_color() }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(b"\x1b[0");
        for (_, code) in ATTRIBUTES.iter().filter(|(flag, _)| self.flags.contains(*flag)) {
            out.push(b';');
            out.extend(code.bytes());
        }
        for (color, base) in [(self.foreground, 30), (self.background, 40)] {
            match color {
                Color::Named(named) => match u8::try_from(named as u16).unwrap_or(u8::MAX) {
                    // The usual case, and formatting is slow.
                    index @ 0..8 => out.extend([b';', b'0' + base / 10, b'0' + index]),
                    index @ 8..16 => put!(out, ";{}", base + 60 + index - 8),
                    _ => {}
                },
                Color::Indexed(index) => put!(out, ";{};5;{index}", base + 8),
                Color::Spec(rgb) => put!(out, ";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
            }
        }
        out.push(b'm');
        // On its own and with colons, so that a terminal without it skips it whole.
        match self.underline {
            Some(Color::Indexed(index)) => put!(out, "\x1b[58:5:{index}m"),
            Some(Color::Spec(rgb)) => put!(out, "\x1b[58:2::{}:{}:{}m", rgb.r, rgb.g, rgb.b),
            _ => {}
        }
    }
}

/// How much of a cell is written, beside its character.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Text,
    Styles,
    StylesAndLinks,
    /// Prompt marks too. A terminal counts each that it is sent, so this is not for a redraw.
    All,
}

/// Writes to a terminal whose pen starts out plain.
pub struct Painter {
    pub out: Vec<u8>,
    detail: Detail,
    style: Style,
    link: Option<Hyperlink>,
}

impl Painter {
    pub fn new(detail: Detail) -> Self {
        Self { out: Vec::new(), detail, style: Style::of(&Cell::default()), link: None }
    }

    pub fn plain_pen(&mut self) {
        self.pen(&Cell::default());
    }

    pub fn pen(&mut self, cell: &Cell) {
        let (style, link) = (Style::of(cell), cell.hyperlink());
        if self.detail >= Detail::Styles && style != self.style {
            style.write(&mut self.out);
            self.style = style;
        }
        if self.detail >= Detail::StylesAndLinks && link != self.link {
            match &link {
                Some(link) if !link.id().ends_with(MADE_UP_ID) => {
                    put!(&mut self.out, "\x1b]8;id={};{}\x1b\\", link.id(), link.uri());
                }
                Some(link) => put!(&mut self.out, "\x1b]8;;{}\x1b\\", link.uri()),
                None => self.out.extend(b"\x1b]8;;\x1b\\"),
            }
            self.link = link;
        }
    }

    /// Prints `cells`, moving the cursor by exactly their number.
    pub fn cells(&mut self, mut cells: &[Cell]) {
        while let [cell, rest @ ..] = cells {
            self.pen(cell);
            // Most come in runs of ASCII with one style, which need no more looking at.
            let is_alike = |next: &&Cell| {
                (next.flags, next.fg, next.bg) == (cell.flags, cell.fg, cell.bg)
                    && next.c.is_ascii()
                    && next.extra.is_none()
            };
            let before = self.out.len();
            self.out.extend(cells.iter().take_while(is_alike).map(|cell| cell.c as u8));
            if let run @ 1.. = self.out.len() - before {
                cells = &cells[run..];
                continue;
            }
            let has_spacer =
                rest.first().is_some_and(|c| c.flags.contains(Flags::WIDE_CHAR_SPACER));
            let is_wide = cell.flags.contains(Flags::WIDE_CHAR);
            // Half of a wide character, whose other half was overwritten, shows as a blank.
            let c = if is_wide && !has_spacer { ' ' } else { cell.c };
            let combining = cell.zerowidth().unwrap_or_default().iter();
            for &mark in combining.clone().filter(|&&c| is_mark(c) && self.detail == Detail::All) {
                write(mark, &mut self.out);
            }
            for c in [c].iter().chain(combining.filter(|&&c| !is_mark(c))) {
                self.out.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
            cells = &rest[usize::from(is_wide && has_spacer)..];
        }
    }

    /// True if it is for a terminal, and not text.
    pub fn draws(&self) -> bool {
        self.detail >= Detail::StylesAndLinks
    }

    /// Prints a row as a line, or as the start of one if `join` is set and it wraps.
    pub fn line(&mut self, cells: &[Cell], join: bool) {
        if join && wraps(cells) {
            self.cells(without_wrap_gap(cells));
        } else if self.draws() {
            self.cells_to_edge(cells, 0);
            self.out.extend(b"\r\n");
        } else {
            self.used_cells(cells, 0);
            self.out.push(b'\n');
        }
    }

    /// Prints `cells` less the blanks at their end, but at least `least`, and leaves the pen plain.
    pub fn used_cells(&mut self, cells: &[Cell], least: usize) {
        let shows = |cell: &Cell| match self.detail {
            Detail::Text => cell.c != ' ' || cell.flags.contains(Flags::WIDE_CHAR_SPACER),
            _ => is_used(cell),
        };
        self.cells(&cells[..cells.iter().rposition(shows).map_or(0, |last| last + 1).max(least)]);
        self.plain_pen();
    }

    /// The same, but a background that runs to the edge does so in a terminal of any width. Returns
    /// how many cells it printed. `least` is 0 unless a line has wrapped onto them.
    pub fn cells_to_edge(&mut self, cells: &[Cell], least: usize) -> usize {
        let plain = Cell::default();
        let edge = cells.last().unwrap_or(&plain);
        let printed = cells.iter().rposition(|cell| !is_erased(cell) || cell.bg != edge.bg);
        let printed = printed.map_or(least, |last| last + 1);
        self.cells(&cells[..printed]);
        // A wrap that scrolls fills the new row with the background of its first cell.
        let may_be_filled = least > 0 && cells[0].bg != plain.bg;
        if printed < cells.len() && (edge.bg != plain.bg || may_be_filled) {
            self.pen(edge);
            self.out.extend(b"\x1b[K");
        }
        self.plain_pen();
        printed
    }

    /// Moves the cursor along its row, to just after `before`. Terminals differ on how wide an emoji
    /// sequence is, so if there is one they are left to count.
    pub fn go_past(&mut self, before: &[Cell]) {
        let may_join = |cell: &Cell| {
            cell.c >= FIRST_EMOJI_PART
                || cell.zerowidth().is_some_and(|all| !all.iter().all(|&c| is_mark(c)))
        };
        let cuts_character =
            before.last().is_some_and(|cell| cell.flags.contains(Flags::WIDE_CHAR));
        if before.iter().any(may_join) && !cuts_character {
            self.out.push(b'\r');
            self.cells(before);
        } else {
            put!(&mut self.out, "\x1b[{}G", before.len() + 1);
        }
    }
}

/// The last row of the screen that shows anything, or that a line has wrapped onto.
pub fn last_used_row(grid: &Grid<Cell>) -> Option<i32> {
    let row = |line: i32| &grid[Line(line)][..];
    let is_continuation = |line| line > 0 && wraps(row(line - 1));
    (0..grid.screen_lines() as i32)
        .rfind(|&line| is_continuation(line) || row(line).iter().any(is_used))
}

fn is_used(cell: &Cell) -> bool {
    !is_erased(cell) || cell.bg != Cell::default().bg
}

pub fn wraps(row: &[Cell]) -> bool {
    row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

/// A wrapped row, less the cell left empty because a wide character did not fit in it.
pub fn without_wrap_gap(row: &[Cell]) -> &[Cell] {
    match row {
        [cells @ .., gap] if gap.flags.contains(Flags::LEADING_WIDE_CHAR_SPACER) => cells,
        _ => row,
    }
}

/// True for what erasing leaves: nothing but a background.
fn is_erased(cell: &Cell) -> bool {
    let looks_plain = cell.flags.difference(Flags::WRAPLINE).is_empty() && cell.extra.is_none();
    cell.c == ' ' && looks_plain && cell.fg == Cell::default().fg
}

/// The marks of OSC 133, by which a terminal finds a shell's prompts, commands and their output.
///
/// A cell has no field for them. So each is stored as a combining character, from a range that Unicode
/// leaves unassigned, on the first cell that was printed after it.
///
/// The character that stands for `sequence`, if that is a mark.
pub fn from_sequence(sequence: &Sequence<'_>) -> Option<char> {
    let (133, payload) = sequence.osc()? else { return None };
    let mut fields = std::str::from_utf8(payload).ok()?.split(';');
    let code = match fields.next()?.as_bytes() {
        b"D" => match fields.next().map(str::parse::<u8>) {
            Some(Ok(status)) => FIRST_WITH_STATUS + u32::from(status),
            _ => FIRST + u32::from(b'D'),
        },
        // The prompt for a command's second line is no place to jump to.
        b"A" if fields.any(|field| field == "k=s" || field == "k=c") => return None,
        &[letter @ b'A'..=b'D'] => FIRST + u32::from(letter),
        _ => return None,
    };
    char::from_u32(code)
}

pub fn is_mark(c: char) -> bool {
    (FIRST..FIRST_WITH_STATUS + 0x100).contains(&c.into())
}

pub fn write(mark: char, out: &mut Vec<u8>) {
    match u32::from(mark).checked_sub(FIRST_WITH_STATUS) {
        Some(status) => put!(out, "\x1b]133;D;{status}\x07"),
        None => put!(out, "\x1b]133;{}\x07", char::from(mark as u8)),
    }
}
