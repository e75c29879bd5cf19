//! What the server says when a query is its to answer.

use super::snapshot::Snapshot;
use super::{AskedQuery, Output};
use crate::protocol::Size;
use crate::term::emulator::Model;
use crate::term::{FOREGROUND_SLOT, Modes, Query, color_name};

const BACKGROUND_SLOT: u16 = FOREGROUND_SLOT + 1;
/// Modes that a program would count on, and that the next terminal to attach may not have: rare mouse
/// encodings, reports of the colour scheme, and Windows key events.
const UP_TO_THE_TERMINAL: [u16; 5] = [1005, 1015, 1016, 2031, 9001];

impl Snapshot {
    /// The reply to a query, for the moment at which it was asked.
    pub async fn answer(&mut self, AskedQuery { query, end }: AskedQuery) -> String {
        let size = self.output.size;
        let depends_on_moment = matches!(
            query,
            Query::Cursor { .. }
                | Query::Mode { .. }
                | Query::KittyKeys
                | Query::ModifyOtherKeys
                | Query::Color { .. }
        );
        if !depends_on_moment {
            return self.output.guess_answer(query);
        }
        let Model { modes, screen, .. } = self.model_at(end.0).await;
        let top = if modes.origin() { screen.margins.start } else { 0 };
        reply(query, modes, ((screen.row() - top).max(0), screen.column()), size)
    }
}

impl Output {
    /// The reply without the emulator: from the latest modes, with the cursor in the first cell.
    pub fn guess_answer(&self, query: Query) -> String {
        reply(query, &self.modes, (0, 0), self.size)
    }
}

fn reply(query: Query, modes: &Modes, (row, column): (i32, i32), size: Size) -> String {
    let mark = |private| if private { "?" } else { "" };
    match query {
        Query::Attributes => "\x1b[?62;22c".into(),
        Query::SecondaryAttributes => "\x1b[>1;10;0c".into(),
        Query::Version => format!("\x1bP>|boxterm({})\x1b\\", env!("CARGO_PKG_VERSION")),
        Query::Status => "\x1b[0n".into(),
        Query::Cursor { private } => {
            format!("\x1b[{}{};{}R", mark(private), row + 1, column + 1)
        }
        Query::Mode { private, mode } => {
            let is_set = match (private, mode) {
                (true, _) if UP_TO_THE_TERMINAL.contains(&mode) => None,
                (true, _) => modes.private(mode),
                (false, 4) => Some(modes.insert),
                (false, 20) => Some(modes.newline),
                (false, _) => None,
            };
            let state = is_set.map_or(0, |is_set| if is_set { 1 } else { 2 });
            format!("\x1b[{}{mode};{state}$y", mark(private))
        }
        Query::KittyKeys => format!("\x1b[?{}u", modes.kitty_flags()),
        Query::ModifyOtherKeys => {
            format!("\x1b[>4;{}m", modes.modify_other_keys)
        }
        Query::SizeInCells => format!("\x1b[8;{};{}t", size.rows, size.cols),
        Query::Color { slot, bell } => {
            let set = modes.color(slot).and_then(parse_color);
            let [r, g, b] =
                set.unwrap_or_else(|| default_color(slot)).map(|c| u16::from(c) * 0x101);
            let end = if bell { "\x07" } else { "\x1b\\" };
            format!("\x1b]{};rgb:{r:04x}/{g:04x}/{b:04x}{end}", color_name(slot))
        }
        Query::Setting => "\x1bP0$r\x1b\\".into(),
        Query::Capability => "\x1bP0+r\x1b\\".into(),
        Query::ForTerminal(_) => String::new(),
    }
}

/// Reads `#rrggbb` and `rgb:r/g/b`. A reply is input, so the program's own text is never echoed.
fn parse_color(spec: &str) -> Option<[u8; 3]> {
    let parts: Vec<&str> = match (spec.strip_prefix('#'), spec.strip_prefix("rgb:")) {
        (Some(hex), _) => {
            let width = hex.len() / 3;
            (0..3).map(|at| hex.get(at * width..(at + 1) * width)).collect::<Option<_>>()?
        }
        (_, parts) => parts?.split('/').collect(),
    };
    let channel = |digits: &&str| u8::from_str_radix(digits.repeat(2).get(..2)?, 16).ok();
    parts.iter().map(channel).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Light on dark, with the usual 256-colour palette.
fn default_color(slot: u16) -> [u8; 3] {
    let basic = |bits: u16, level| [1, 2, 4].map(|bit| if bits & bit != 0 { level } else { 0 });
    let cube = |step: u16| if step == 0 { 0 } else { (55 + 40 * step) as u8 };
    match slot {
        0..8 => basic(slot, 0xcd),
        8 => [0x7f; 3],
        9..16 => basic(slot, 0xff),
        16..232 => [36, 6, 1].map(|place| cube((slot - 16) / place % 6)),
        232..=255 => [(8 + 10 * (slot - 232)) as u8; 3],
        BACKGROUND_SLOT => [0; 3],
        _ => [0xe5; 3],
    }
}
