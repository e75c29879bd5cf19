//! Splits a program's output into text and escape sequences, however it was cut into reads.

use memchr::memchr3;

use super::{BEL, CANCEL, ESC, SHIFT_IN, SHIFT_OUT, Sequence, SequenceKind};

/// Of a longer sequence only the start is kept. Titles and links fit; images need not.
pub const MAX_SEQUENCE: usize = 4096;
const SUBSTITUTE: u8 = 0x1a;

/// A run of text, or one escape sequence.
#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    /// Whole characters and simple controls.
    Text(&'a [u8]),
    Sequence(Sequence<'a>),
}

impl Token<'_> {
    /// How many bytes of the stream it took.
    pub fn width(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::Sequence(sequence) => sequence.len,
        }
    }
}

/// The kind of token that the scanner is inside.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum ScanState {
    #[default]
    Ground,
    Character,
    Escape,
    Intermediate,
    Csi,
    String(SequenceKind),
    /// After an ESC in a string, which ends it whatever follows.
    StringEnd(SequenceKind),
}

/// The parser's state between two reads.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    state: ScanState,
    /// The start of the unfinished token.
    held: Vec<u8>,
    held_len: u64,
    offset: u64,
}

impl Scanner {
    /// A scanner at `offset`, in the state that [`Self::unfinished`] described.
    pub fn restore(offset: u64, unfinished: &[u8]) -> Self {
        let mut scanner = Self::default();
        scanner.scan(unfinished, |_, _| {});
        scanner.offset = offset.max(scanner.held_len);
        scanner
    }

    /// The offset of the next byte.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The offset at which the last whole token ended.
    pub fn boundary(&self) -> u64 {
        self.offset - self.held_len
    }

    pub fn is_between_tokens(&self) -> bool {
        self.state == ScanState::Ground
    }

    /// Bytes that put a parser where this one is.
    pub fn unfinished(&self) -> Vec<u8> {
        let mut bytes = self.held.clone();
        if matches!(self.state, ScanState::StringEnd(_)) && bytes.last() != Some(&ESC) {
            bytes.push(ESC);
        }
        bytes
    }

    /// Bytes that make a terminal swallow the rest of the unfinished sequence.
    pub fn inert_opener(&self) -> &'static [u8] {
        match self.state {
            ScanState::Ground | ScanState::Character => b"",
            ScanState::Escape | ScanState::StringEnd(_) => b"\x1b",
            ScanState::Intermediate => b"\x1b   ",
            ScanState::Csi => b"\x1b[0?",
            ScanState::String(SequenceKind::Osc) => b"\x1b]99999;",
            ScanState::String(_) => b"\x1bP0?",
        }
    }

    /// Passes over whole tokens.
    pub fn skip(&mut self, len: usize) {
        self.offset += len as u64;
    }

    /// Calls `emit` with each token that `bytes` completes, and the offset at which it ends.
    pub fn scan(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Token<'_>, u64)) {
        while let Some(&byte) = bytes.first() {
            let used = match self.state {
                ScanState::Ground => self.ground(bytes, &mut emit),
                ScanState::Character => self.character(byte, &mut emit),
                ScanState::String(kind) => self.string(kind, bytes, &mut emit),
                ScanState::StringEnd(kind) => self.string_end(kind, byte, &mut emit),
                ScanState::Escape | ScanState::Intermediate | ScanState::Csi => {
                    self.control(byte, &mut emit)
                }
            };
            bytes = &bytes[used..];
        }
    }

    /// The hot path: text and well-formed CSI sequences, emitted in place.
    fn ground(&mut self, bytes: &[u8], emit: &mut impl FnMut(Token<'_>, u64)) -> usize {
        let mut rest = bytes;
        loop {
            let stop = match rest {
                [ESC, ..] => Some(0),
                _ => memchr3(ESC, SHIFT_OUT, SHIFT_IN, rest),
            };
            let text_len = stop.unwrap_or_else(|| rest.len() - cut_character_len(rest));
            if text_len > 0 {
                self.offset += text_len as u64;
                emit(Token::Text(&rest[..text_len]), self.offset);
                rest = &rest[text_len..];
            }
            let (kind, len) = match rest {
                [] => return bytes.len(),
                [SHIFT_OUT | SHIFT_IN, ..] => (SequenceKind::Shift, 1),
                [ESC, ..] => match whole_csi_len(rest) {
                    Some(len) => (SequenceKind::Csi, len),
                    None => {
                        self.enter(ScanState::Escape, &[ESC]);
                        return bytes.len() - rest.len() + 1;
                    }
                },
                _ => {
                    self.enter(ScanState::Character, rest);
                    return bytes.len();
                }
            };
            self.offset += len as u64;
            let sequence = Sequence { kind, bytes: &rest[..len], len: len as u64 };
            emit(Token::Sequence(sequence), self.offset);
            rest = &rest[len..];
        }
    }

    fn character(&mut self, byte: u8, emit: &mut impl FnMut(Token<'_>, u64)) -> usize {
        let continues = is_continuation(byte);
        if continues {
            self.hold(&[byte]);
        }
        if !continues || cut_character_len(&self.held) == 0 {
            emit(Token::Text(&self.held), self.offset);
            self.reset();
        }
        usize::from(continues)
    }

    fn control(&mut self, byte: u8, emit: &mut impl FnMut(Token<'_>, u64)) -> usize {
        if matches!(byte, ESC | CANCEL | SUBSTITUTE | 0x80..) {
            self.finish(SequenceKind::Broken, emit);
            return 0;
        }
        self.hold(&[byte]);
        match (self.state, byte) {
            (ScanState::Escape, b'[') => self.state = ScanState::Csi,
            (ScanState::Escape, b']') => self.state = ScanState::String(SequenceKind::Osc),
            (ScanState::Escape, b'P') => self.state = ScanState::String(SequenceKind::Dcs),
            (ScanState::Escape, b'X' | b'^' | b'_') => {
                self.state = ScanState::String(SequenceKind::Private)
            }
            (ScanState::Escape, 0x20..=0x2f) => self.state = ScanState::Intermediate,
            (ScanState::Csi, 0x40..=0x7e) => self.finish(SequenceKind::Csi, emit),
            (ScanState::Escape | ScanState::Intermediate, 0x30..=0x7e) => {
                self.finish(SequenceKind::Escape, emit)
            }
            _ => {}
        }
        1
    }

    fn string(
        &mut self,
        kind: SequenceKind,
        bytes: &[u8],
        emit: &mut impl FnMut(Token<'_>, u64),
    ) -> usize {
        let ends = |&byte: &u8| {
            matches!(byte, ESC | CANCEL | SUBSTITUTE) || (byte == BEL && kind == SequenceKind::Osc)
        };
        let Some(at) = bytes.iter().position(ends) else {
            self.hold(bytes);
            return bytes.len();
        };
        self.hold(&bytes[..=at]);
        match bytes[at] {
            ESC => self.state = ScanState::StringEnd(kind),
            BEL => self.finish(kind, emit),
            _ => self.finish(SequenceKind::Cancelled, emit),
        }
        at + 1
    }

    fn string_end(
        &mut self,
        kind: SequenceKind,
        byte: u8,
        emit: &mut impl FnMut(Token<'_>, u64),
    ) -> usize {
        if byte == b'\\' {
            self.hold(&[byte]);
            self.finish(kind, emit);
            return 1;
        }
        // The ESC that ended the string also starts the next sequence.
        self.offset -= 1;
        self.held_len -= 1;
        self.held.truncate(usize::try_from(self.held_len).unwrap_or(usize::MAX));
        self.finish(kind, emit);
        self.enter(ScanState::Escape, &[ESC]);
        0
    }

    fn enter(&mut self, state: ScanState, bytes: &[u8]) {
        self.state = state;
        self.hold(bytes);
    }

    fn hold(&mut self, bytes: &[u8]) {
        // One byte over the limit, so that a restored scanner knows that it was passed.
        let room = MAX_SEQUENCE + 1 - self.held.len();
        self.held.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.held_len += bytes.len() as u64;
        self.offset += bytes.len() as u64;
    }

    fn finish(&mut self, kind: SequenceKind, emit: &mut impl FnMut(Token<'_>, u64)) {
        let bytes = &self.held[..self.held.len().min(MAX_SEQUENCE)];
        emit(Token::Sequence(Sequence { kind, bytes, len: self.held_len }), self.offset);
        self.reset();
    }

    fn reset(&mut self) {
        self.state = ScanState::Ground;
        self.held.clear();
        self.held_len = 0;
    }
}

/// The length of the CSI sequence that `bytes` starts with, if all of it is there and in order.
pub(super) fn whole_csi_len(bytes: &[u8]) -> Option<usize> {
    let body = bytes.strip_prefix(b"\x1b[")?;
    let at = body.iter().position(|byte| !(0x20..=0x3f).contains(byte))?;
    ((0x40..=0x7e).contains(&body[at]) && at + 3 <= MAX_SEQUENCE).then_some(at + 3)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// How many bytes at the end are a UTF-8 character that isn't complete yet.
pub fn cut_character_len(bytes: &[u8]) -> usize {
    let mut tail = bytes.iter().rev().take(3).enumerate();
    let Some((after, &first)) = tail.find(|&(_, &byte)| !is_continuation(byte)) else { return 0 };
    let needed = first.leading_ones() as usize;
    if (2..=4).contains(&needed) && after + 1 < needed { after + 1 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;
    use proptest::prelude::*;

    /// Tokens as (kind, bytes, end), with neighbouring text joined.
    fn tokens<'a>(
        chunks: impl Iterator<Item = &'a [u8]>,
    ) -> Vec<(Option<SequenceKind>, Vec<u8>, u64)> {
        let mut found: Vec<(Option<SequenceKind>, Vec<u8>, u64)> = Vec::new();
        let mut scanner = Scanner::default();
        for chunk in chunks {
            scanner.scan(chunk, |token, end| {
                assert_eq!(end - token.width(), found.last().map_or(0, |last| last.2));
                match (token, found.last_mut()) {
                    (Token::Text(text), Some((None, joined, at))) => {
                        joined.extend(text);
                        *at = end;
                    }
                    (Token::Text(text), _) => found.push((None, text.into(), end)),
                    (Token::Sequence(s), _) => found.push((Some(s.kind), s.bytes.into(), end)),
                }
            });
            assert_eq!(scanner.boundary(), found.last().map_or(0, |last| last.2));
        }
        found
    }

    #[test]
    fn each_kind_of_sequence_is_told_apart() {
        let bytes = b"a\x1b[1m\x1b(0\x1b]0;t\x07\x1bP$qm\x1b\\\x0e\x1b[1\x1b]2;x\x1b7\xe7\x95";
        let kinds: Vec<_> = tokens([&bytes[..]].into_iter()).iter().map(|token| token.0).collect();
        use SequenceKind::*;
        assert_eq!(kinds[0], None);
        assert_eq!(kinds[1..], [Csi, Escape, Osc, Dcs, Shift, Broken, Osc, Escape].map(Some));
    }

    #[test]
    fn an_endless_string_takes_bounded_memory() {
        let mut scanner = Scanner::default();
        scanner.scan(b"\x1b]0;", |_, _| {});
        scanner.scan(&vec![b'x'; 1 << 20], |_, _| panic!("nothing has ended"));
        assert_eq!(scanner.held.len(), MAX_SEQUENCE + 1);
        assert_eq!(scanner.boundary(), 0);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn any_bytes_split_anywhere_give_the_same_tokens(bytes in noise(60), step in 1..12usize) {
            prop_assert_eq!(tokens(bytes.chunks(step)), tokens([&bytes[..]].into_iter()));
        }

        #[test]
        fn a_restored_scanner_is_in_the_same_state(bytes in noise(20)) {
            let mut scanner = Scanner::default();
            scanner.scan(&bytes, |_, _| {});
            let restored = Scanner::restore(scanner.offset(), &scanner.unfinished());
            prop_assert_eq!((restored.state, restored.offset), (scanner.state, scanner.offset));
        }
    }
}
