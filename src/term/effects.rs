//! Output that does something once, and so must not be replayed.

use memchr::memchr3;

use super::modes::is_remembered;
use super::{BEL, Sequence, SequenceKind};

const ENQUIRY: u8 = 0x05;
/// The first byte of a C1 control in UTF-8.
const C1_LEAD: u8 = 0xc2;

/// True for a query, a clipboard write, a notification, a window operation and the like.
pub fn is_one_off(sequence: &Sequence<'_>) -> bool {
    match sequence.kind {
        SequenceKind::Shift => false,
        SequenceKind::Escape => sequence.bytes.ends_with(b"Z"),
        SequenceKind::Csi => sequence.csi().is_none_or(|csi| match csi.name() {
            (_, 0, b'c' | b'n' | b'i' | b'x') => csi.name() != (b'>', 0, b'n'),
            (0, 0, b't') => !matches!(csi.param(0, 0), 22 | 23),
            (b'?', 0, b'u' | b'm' | b'S' | b'g') | (b'>', 0, b'q') => true,
            (_, b'$', b'p' | b'u' | b'w') | (_, b'*', b'y') | (_, b'\'', b'|') => true,
            (_, b'"', b'v') | (_, b'&', b'u') | (_, b'#', b'|' | b'R') | (_, b',', b'~') => true,
            _ => false,
        }),
        // Terminals keep inventing strings, so only those known to draw are let through.
        SequenceKind::Osc if is_remembered(sequence) => false,
        SequenceKind::Osc => sequence.osc().is_none_or(|(number, text)| match number {
            0..=2 | 7 | 8 | 104 | 110..=119 | 133 => false,
            4 | 10..=19 | 22 => text.contains(&b'?'),
            _ => true,
        }),
        SequenceKind::Dcs => {
            let mut after_params =
                sequence.payload().iter().skip_while(|b| matches!(b, b'0'..=b';'));
            let is_sixel = after_params.next() == Some(&b'q');
            !is_sixel
        }
        SequenceKind::Private | SequenceKind::Broken | SequenceKind::Cancelled => true,
    }
}

/// Appends text less its bells, answerback requests and C1 controls, which can start a query.
pub fn push_without_bells(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = memchr3(BEL, ENQUIRY, C1_LEAD, text) {
        let (kept, dropped) = match text[at..] {
            [C1_LEAD, 0x80..=0x9f, ..] => (0, 2),
            [C1_LEAD, 0xa0..=0xbf, ..] => (2, 0),
            _ => (0, 1),
        };
        out.extend_from_slice(&text[..at + kept]);
        text = &text[at + kept + dropped..];
    }
    out.extend_from_slice(text);
}
