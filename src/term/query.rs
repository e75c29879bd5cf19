//! The questions that a program asks its terminal, and the replies that it gets.

use serde::{Deserialize, Serialize};

use super::{Sequence, SequenceKind};

/// The colours that OSC 10, 11 and 12 name come after the 256 of the palette.
pub const FOREGROUND_SLOT: u16 = 256;

/// The queries that get exactly one answer. Those that await it are stored, so keep the names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Attributes,
    SecondaryAttributes,
    Version,
    Status,
    Cursor {
        private: bool,
    },
    Mode {
        private: bool,
        mode: u16,
    },
    KittyKeys,
    ModifyOtherKeys,
    SizeInCells,
    Color {
        slot: u16,
        bell: bool,
    },
    Setting,
    Capability,
    /// Whether OSC 7501 is understood. With `bell`, that byte ends the sequence.
    ProgramStatus {
        bell: bool,
    },
    /// One that only a real terminal can answer, such as its size in pixels.
    ForTerminal(Reply),
}

/// What a reply looks like, which is how it is paired with its query.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyKind {
    Attributes,
    SecondaryAttributes,
    Version,
    Status,
    Cursor,
    Mode,
    KittyKeys,
    ModifyOtherKeys,
    Window,
    Color,
    Setting,
    Capability,
    Clipboard,
    Graphics,
    ProgramStatus,
}

/// A reply, or the one that a query expects.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub kind: ReplyKind,
    /// Tells replies of one kind apart: whether it is private, and the mode, colour or report.
    subject: (bool, u16),
}

impl Query {
    /// Calls `found` for each query in `sequence`; one OSC can hold several.
    pub fn find(sequence: &Sequence<'_>, mut found: impl FnMut(Self)) {
        if let Some((number, text)) = sequence.osc() {
            let bell = sequence.bytes.ends_with(b"\x07");
            for (slot, _) in color_specs(number, text).filter(|(_, spec)| *spec == b"?") {
                found(Self::Color { slot, bell });
            }
            if number == 52 && text.ends_with(b";?") {
                found(Self::ForTerminal(ReplyKind::Clipboard.about(false, 0)));
            }
            if number == 7501 && text == b"?" {
                found(Self::ProgramStatus { bell });
            }
        } else if let Some(query) = Self::single(sequence) {
            found(query);
        }
    }

    fn single(sequence: &Sequence<'_>) -> Option<Self> {
        match (sequence.kind, sequence.payload()) {
            (SequenceKind::Escape, _) if sequence.bytes == b"\x1bZ" => {
                return Some(Self::Attributes);
            }
            (SequenceKind::Dcs, [b'$', b'q', ..]) => return Some(Self::Setting),
            (SequenceKind::Dcs, [b'+', b'q', ..]) => return Some(Self::Capability),
            _ => {}
        }
        let csi = sequence.csi()?;
        let private = csi.prefix == b'?';
        Some(match (csi.name(), csi.param(0, 0)) {
            ((0, 0, b'c'), 0) => Self::Attributes,
            ((b'>', 0, b'c'), 0) => Self::SecondaryAttributes,
            ((b'>', 0, b'q'), 0) => Self::Version,
            ((0, 0, b'n'), 5) => Self::Status,
            ((0 | b'?', 0, b'n'), 6) => Self::Cursor { private },
            ((b'?', 0, b'n'), _) => Self::ForTerminal(ReplyKind::Status.about(true, 0)),
            ((0 | b'?', b'$', b'p'), mode) => Self::Mode { private, mode },
            // With a parameter it is the reply, which a program may well echo.
            ((b'?', 0, b'u'), _) if sequence.len == 4 => Self::KittyKeys,
            ((b'?', 0, b'm'), 4) => Self::ModifyOtherKeys,
            ((0, 0, b't'), 18) => Self::SizeInCells,
            ((0, 0, b't'), report @ (11 | 13..=16 | 19)) => {
                Self::ForTerminal(ReplyKind::Window.about(false, report - 10))
            }
            ((b'?', 0, b'S'), _) => Self::ForTerminal(ReplyKind::Graphics.about(false, 0)),
            _ => return None,
        })
    }

    pub fn reply(self) -> Reply {
        let plain = |kind: ReplyKind| kind.about(false, 0);
        match self {
            Self::Attributes => plain(ReplyKind::Attributes),
            Self::SecondaryAttributes => plain(ReplyKind::SecondaryAttributes),
            Self::Version => plain(ReplyKind::Version),
            Self::Status => plain(ReplyKind::Status),
            Self::Cursor { private } => ReplyKind::Cursor.about(private, 0),
            Self::Mode { private, mode } => ReplyKind::Mode.about(private, mode),
            Self::KittyKeys => plain(ReplyKind::KittyKeys),
            Self::ModifyOtherKeys => plain(ReplyKind::ModifyOtherKeys),
            Self::SizeInCells => ReplyKind::Window.about(false, 8),
            Self::Color { slot, .. } => ReplyKind::Color.about(false, slot),
            Self::Setting => plain(ReplyKind::Setting),
            Self::Capability => plain(ReplyKind::Capability),
            Self::ProgramStatus { .. } => plain(ReplyKind::ProgramStatus),
            Self::ForTerminal(reply) => reply,
        }
    }

    /// The server answers these whatever the terminal knows, since it acts on them itself.
    pub fn is_for_server(self) -> bool {
        matches!(self, Self::ProgramStatus { .. })
    }

    /// Every terminal answers these, so programs wait for them without a timeout.
    pub fn is_universal(self) -> bool {
        matches!(self, Self::Attributes | Self::Status | Self::Cursor { private: false })
    }
}

impl Reply {
    /// The reply that a piece of input looks like.
    pub fn of(sequence: &Sequence<'_>) -> Option<Self> {
        let kind = ReplyKind::of(sequence)?;
        let (private, first) =
            sequence.csi().map_or((false, 0), |csi| (csi.prefix == b'?', csi.param(0, 0)));
        let slot = |(number, text)| color_specs(number, text).next().map(|(slot, _)| slot);
        Some(match kind {
            ReplyKind::Status | ReplyKind::Cursor => kind.about(private, 0),
            ReplyKind::Mode => kind.about(private, first),
            ReplyKind::Window => kind.about(false, first),
            ReplyKind::Color => {
                kind.about(false, sequence.osc().and_then(slot).unwrap_or(u16::MAX))
            }
            _ => kind.about(false, 0),
        })
    }
}

impl ReplyKind {
    fn about(self, private: bool, number: u16) -> Reply {
        Reply { kind: self, subject: (private, number) }
    }

    fn of(sequence: &Sequence<'_>) -> Option<Self> {
        if let Some((number, _)) = sequence.osc() {
            return match number {
                4 | 10..=19 => Some(Self::Color),
                52 => Some(Self::Clipboard),
                7501 => Some(Self::ProgramStatus),
                _ => None,
            };
        }
        match (sequence.kind, sequence.payload()) {
            (SequenceKind::Dcs, [b'>', b'|', ..]) => return Some(Self::Version),
            (SequenceKind::Dcs, [_, b'$', b'r', ..]) => return Some(Self::Setting),
            (SequenceKind::Dcs, [_, b'+', b'r', ..]) => return Some(Self::Capability),
            _ => {}
        }
        let csi = sequence.csi()?;
        Some(match csi.name() {
            (b'?', 0, b'c') => Self::Attributes,
            (b'>', 0, b'c') => Self::SecondaryAttributes,
            (0 | b'?', 0, b'n') => Self::Status,
            (0 | b'?', 0, b'R') if csi.params().count() >= 2 => Self::Cursor,
            (0 | b'?', b'$', b'y') => Self::Mode,
            (b'?', 0, b'u') => Self::KittyKeys,
            (b'>', 0, b'm') => Self::ModifyOtherKeys,
            // 48 is a resize notification, which nothing asked for.
            (0, 0, b't') if csi.param(0, 0) != 48 => Self::Window,
            (b'?', 0, b'S') => Self::Graphics,
            _ => return None,
        })
    }
}

/// The (slot, specification) pairs of an OSC that sets or asks for colours.
pub(super) fn color_specs(number: u16, text: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut parts = text.split(|&byte| byte == b';');
    let mut dynamic = number..=12;
    std::iter::from_fn(move || {
        let slot = match number {
            4 => palette_slot(parts.next()?)?,
            10..=12 => FOREGROUND_SLOT + dynamic.next()? - 10,
            _ => return None,
        };
        Some((slot, parts.next()?))
    })
}

pub(super) fn palette_slot(text: &[u8]) -> Option<u16> {
    std::str::from_utf8(text).ok()?.parse::<u8>().ok().map(Into::into)
}

/// How an OSC names a slot: `4;N`, `10`, `11` or `12`.
pub fn color_name(slot: u16) -> String {
    match slot.checked_sub(FOREGROUND_SLOT) {
        Some(dynamic) => (10 + dynamic).to_string(),
        None => format!("4;{slot}"),
    }
}
