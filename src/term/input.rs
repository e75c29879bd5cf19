//! Splits what a terminal sends into typing, replies and reports.
//!
//! Unlike output, input has no state between reads: a lone Esc is a key, not a beginning.

use memchr::memchr;

use super::scanner::{MAX_SEQUENCE, whole_csi_len};
use super::{BEL, Csi, ESC, Reply, Sequence, SequenceKind};

const MOUSE_MOTION_BIT: u16 = 32;
const KEY_RELEASE: u16 = 3;
/// Bits of the modifiers in a key's sequence.
pub const SHIFT: u16 = 1;
pub const CTRL: u16 = 4;
/// The characters that take Shift on a US keyboard, each with its key.
const SHIFTED: [(u8, u8); 3] = [(b'^', b'6'), (b'_', b'-'), (b'@', b'2')];
/// Caps Lock and Num Lock, which kitty reports as modifiers.
const LOCKS: u16 = 64 | 128;

/// The kind of one piece of a terminal's input.
#[derive(Clone, Copy, Debug)]
pub enum InputKind<'a> {
    /// Keys and pasted text. A key that is a CSI sequence comes alone, with its parts.
    Typed(Option<Csi<'a>>),
    /// A button of the mouse, or its wheel.
    Click,
    Reply(Reply),
    /// Sent with no key pressed: focus, mouse motion, a key's release.
    Report,
    /// The input ends inside a sequence.
    Unfinished,
}

/// An iterator over those pieces.
pub struct InputPieces<'a>(pub &'a [u8]);

impl<'a> Iterator for InputPieces<'a> {
    type Item = (InputKind<'a>, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = self.0;
        let (input, len) = match bytes {
            [] => return None,
            [ESC, b'[', b'M', button, _, _, ..] => (mouse(u16::from(button.wrapping_sub(32))), 6),
            [ESC, b'[', body @ ..] => match whole_csi_len(bytes) {
                Some(len) => (classify(SequenceKind::Csi, &bytes[..len]), len),
                None if body.iter().all(|b| (0x20..=0x3f).contains(b)) => unfinished(bytes),
                None => typed(bytes),
            },
            [ESC, b']', ..] => string(SequenceKind::Osc, bytes),
            [ESC, b'P', ..] => string(SequenceKind::Dcs, bytes),
            [ESC] => unfinished(bytes),
            _ => typed(bytes),
        };
        let (piece, rest) = bytes.split_at(len);
        self.0 = rest;
        Some((input, piece))
    }
}

/// True if `csi` is Ctrl and `character`, in any encoding that a terminal may use.
pub fn is_ctrl_key(character: u8, csi: &Csi<'_>) -> bool {
    let modifiers = csi.param(1, 1).wrapping_sub(1) & !LOCKS;
    let is_key = |code: Option<u16>| {
        let is = |wanted: u8| code == Some(wanted.into());
        let is_under = SHIFTED.iter().any(|&(shifted, key)| shifted == character && is(key));
        // With a letter, Shift makes it another key. Other characters may need Shift to be typed.
        let is_shifted = is_under || (is(character) && !character.is_ascii_alphabetic());
        (modifiers == CTRL && is(character)) || (modifiers == CTRL | SHIFT && is_shifted)
    };
    match csi.name() {
        // kitty: the key in this layout, what it gives with Shift, or the key in the base layout.
        (0, 0, b'u') => (0..3).any(|index| is_key(csi.sub_param(0, index))),
        // modifyOtherKeys
        (0, 0, b'~') => csi.param(0, 0) == 27 && is_key(csi.sub_param(2, 0)),
        // Windows key events: the character, and that it went down.
        (0, 0, b'_') => {
            csi.param(3, 0) == 1
                && character & 0x1f != 0
                && csi.param(2, 0) == u16::from(character & 0x1f)
        }
        _ => false,
    }
}

fn typed(bytes: &[u8]) -> (InputKind<'_>, usize) {
    (InputKind::Typed(None), memchr(ESC, &bytes[1..]).map_or(bytes.len(), |at| at + 1))
}

fn unfinished(bytes: &[u8]) -> (InputKind<'_>, usize) {
    if bytes.len() < MAX_SEQUENCE { (InputKind::Unfinished, bytes.len()) } else { typed(bytes) }
}

fn string(kind: SequenceKind, bytes: &[u8]) -> (InputKind<'_>, usize) {
    let Some(at) = bytes[2..].iter().position(u8::is_ascii_control).map(|at| at + 2) else {
        return unfinished(bytes);
    };
    let len = match bytes[at..] {
        [BEL, ..] => at + 1,
        [ESC, b'\\', ..] => at + 2,
        [ESC] => return unfinished(bytes),
        // Alt-] or Alt-Shift-P, and more typing.
        _ => return typed(bytes),
    };
    (classify(kind, &bytes[..len]), len)
}

fn classify(kind: SequenceKind, bytes: &[u8]) -> InputKind<'_> {
    let sequence = Sequence { kind, bytes, len: bytes.len() as u64 };
    if let Some(reply) = Reply::of(&sequence) {
        return InputKind::Reply(reply);
    }
    let Some(csi) = sequence.csi() else { return InputKind::Typed(None) };
    match csi.name() {
        (0, 0, b'I' | b'O' | b't') => InputKind::Report,
        (b'<', 0, b'M' | b'm') => mouse(csi.param(0, 0)),
        (0, 0, b'M') => mouse(csi.param(0, 0).wrapping_sub(32)),
        _ if csi.sub_param(1, 1) == Some(KEY_RELEASE) => InputKind::Report,
        _ => InputKind::Typed(Some(csi)),
    }
}

fn mouse(button: u16) -> InputKind<'static> {
    if button & MOUSE_MOTION_BIT == 0 { InputKind::Click } else { InputKind::Report }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;
    use proptest::prelude::*;

    #[test]
    fn replies_and_reports_are_told_from_typing() {
        let bytes = b"ls\x1b[?62;4c\x1b[I\x1b[<35;1;1M\x1b[<0;1;1M\x1b[A\x1b]11;rgb:0/0/0\x07\x1b[97;1:3u\x1b";
        let letters: String = InputPieces(bytes)
            .map(|(input, _)| match input {
                InputKind::Typed(_) => 't',
                InputKind::Click => 'c',
                InputKind::Reply(_) => 'a',
                InputKind::Report => 'r',
                InputKind::Unfinished => 'u',
            })
            .collect();
        assert_eq!(letters, "tarrctaru");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]
        #[test]
        fn the_pieces_are_the_whole_input(bytes in noise(40)) {
            let joined: Vec<u8> = InputPieces(&bytes).flat_map(|(_, piece)| piece).copied().collect();
            prop_assert_eq!(joined, bytes);
        }
    }
}
