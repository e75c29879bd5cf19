//! Gets through coloured output and redraws without making a token of each colour and move.
//!
//! Without this shortcut, recordings of real programs are relayed 38% slower.

use memchr::{memchr, memrchr};
use wide::u8x64;

use super::{ESC, SHIFT_IN, SHIFT_OUT, Scanner, Token};

/// This many bytes are looked at together, each as one bit of a mask.
const BLOCK: usize = u64::BITS as usize;
/// The end of a stretch is scanned as usual, so that its last line is seen.
const TAIL: usize = 128;
/// The ways to the top left corner, where a redraw begins.
pub const HOMES: [&[u8]; 3] = [b"\x1b[H", b"\x1b[1H", b"\x1b[1;1H"];

/// The kinds of sequence of which only the last in a stretch matters to those who skim.
#[derive(Clone, Copy)]
enum Common {
    Style,
    Home,
    Address,
    /// Any other move, or a change of cells that is more than an erase in a row.
    Edit,
    Ascii,
    CursorVisibility,
}

impl Scanner {
    /// Like [`Self::scan`], but may leave out text, erases in a row, and a [common](Common) sequence
    /// that another of its kind follows with nothing rare in between.
    pub fn skim(&mut self, bytes: &[u8], mut emit: impl FnMut(Token<'_>, u64)) {
        self.skim_with(bytes, &mut emit);
    }

    /// Like [`Self::skim`], but each stretch that is left out comes as one text.
    pub fn skim_all(&mut self, bytes: &[u8], mut emit: impl FnMut(Token<'_>, u64)) {
        let (first, mut done) = (self.offset(), self.boundary());
        self.skim(bytes, |token, end| {
            let start = end - token.width();
            if done < start {
                emit(Token::Text(&bytes[(done - first) as usize..(start - first) as usize]), start);
            }
            emit(token, end);
            done = end;
        });
    }

    /// Not generic, so that it is compiled with this crate's optimisation and not the caller's.
    fn skim_with(&mut self, mut bytes: &[u8], mut emit: &mut dyn FnMut(Token<'_>, u64)) {
        while bytes.len() > BLOCK + TAIL {
            // Up to a sequence, scanning is as quick as anything.
            let Some(first) = memchr(ESC, bytes) else { break };
            let (text, rest) = bytes.split_at(first);
            self.scan(text, &mut emit);
            let mut stretch =
                if self.is_between_tokens() { Stretch::of(rest) } else { Stretch::default() };
            let skipped = memrchr(ESC, &rest[..stretch.len.saturating_sub(TAIL)]).unwrap_or(0);
            let mut done = 0;
            stretch.last_ends.sort_unstable();
            for end in stretch.last_ends.into_iter().filter(|&end| end <= skipped) {
                let Some(start) = memrchr(ESC, &rest[..end]) else { continue };
                self.skip(start - done);
                self.scan(&rest[start..end], &mut emit);
                done = end;
            }
            self.skip(skipped - done);
            let (scanned, unseen) = rest.split_at(rest.len().min(stretch.len + BLOCK));
            self.scan(&scanned[skipped..], &mut emit);
            bytes = unseen;
        }
        self.scan(bytes, emit);
    }
}

/// Text, erases in a row and common sequences.
#[derive(Default)]
struct Stretch {
    len: usize,
    /// Where the last of each kind ends, or 0.
    last_ends: [usize; 6],
}

impl Stretch {
    fn of(bytes: &[u8]) -> Self {
        let mut stretch = Self::default();
        while stretch.extend(&bytes[stretch.len..]).is_some() {}
        stretch
    }

    /// Takes a block from the start of `rest`, which is not inside a sequence. `None` if the stretch is
    /// over.
    #[inline]
    fn extend(&mut self, rest: &[u8]) -> Option<()> {
        let block = u8x64::from_array(*rest.first_chunk()?);
        let are = |byte| block.simd_eq(u8x64::splat(byte));
        let escapes = are(ESC).to_bitmask();
        let brackets = are(b'[').to_bitmask() & escapes << 1;
        let params = (block - u8x64::splat(b'0')).simd_le(u8x64::splat(b';' - b'0')).to_bitmask();
        // Adding one to the first of a sequence's parameters carries over them all, to its last byte.
        let actions = params.wrapping_add(brackets << 1) & !params;
        let mut styles = actions & are(b'm').to_bitmask();
        let shifts = (are(SHIFT_IN) | are(SHIFT_OUT)).to_bitmask();
        let mut others =
            (actions & !styles & !are(b'K').to_bitmask()) | (escapes << 1 & !brackets) | shifts;
        let mut rare_at = None;
        while others != 0 && rare_at.is_none() {
            let at = others.trailing_zeros() as usize;
            let is_shift = shifts >> at & 1 == 1;
            let start = if is_shift { at } else { last_bit(escapes & bits_before(at)) };
            match common(&rest[start..], at - start) {
                Some((kind, len)) => self.last_ends[kind as usize] = self.len + start + len,
                None => (rare_at, styles) = (Some(start), styles & bits_before(start)),
            }
            others &= others - 1;
        }
        if styles != 0 {
            self.last_ends[Common::Style as usize] = self.len + last_bit(styles) + 1;
        }
        // The next block begins with the last sequence, which this one may have cut.
        self.len += match (rare_at, escapes) {
            (Some(at), _) => at,
            (None, 1) if brackets != 0 && actions == 0 => return None,
            (None, 0 | 1) => BLOCK,
            (None, _) => last_bit(escapes),
        };
        rare_at.is_none().then_some(())
    }
}

/// The kind and length of the sequence that `bytes` starts with. The byte `at` is the first that is
/// no parameter.
#[inline]
fn common(bytes: &[u8], at: usize) -> Option<(Common, usize)> {
    Some(match (bytes, bytes[at]) {
        ([ESC, b'[', ..], b'H') if HOMES.contains(&&bytes[..=at]) => (Common::Home, at + 1),
        ([ESC, b'[', ..], b'H') => (Common::Address, at + 1),
        ([ESC, b'[', ..], b'@'..=b'G' | b'L' | b'M' | b'P' | b'X' | b'd')
        | ([ESC, b'M', ..], _) => (Common::Edit, at + 1),
        ([ESC, b'(', b'B', ..], _) => (Common::Ascii, 3),
        ([ESC, b'[', b'?', b'2', b'5', b'h' | b'l', ..], _) => (Common::CursorVisibility, 6),
        _ => return None,
    })
}

fn bits_before(at: usize) -> u64 {
    (1 << at) - 1
}

fn last_bit(mask: u64) -> usize {
    mask.ilog2() as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Modes;
    use crate::testing::noise;
    use proptest::prelude::*;
    use regex::bytes::RegexSet;

    const STYLED: &str = "\x1b\\[(0|1;31|1{70})?[mK]界 ";
    const DRAWN: &str =
        "(\x1b\\[(0|1|1;1|7;9)?[mKHAXdL]|\x1b\\([B0]|\x1bM|\x1b\\[\\?25[hl]|H|B|x){1,4}";
    const KINDS: [&str; 6] = [
        r"^\x1b\[[0-;]*m$",
        r"^\x1b\[(1|1;1)?H$",
        r"^\x1b\[[0-;]*H$",
        r"^\x1b(\[[0-;]*[@-GLMPXd]|M)$",
        r"^\x1b\(B$",
        r"^\x1b\[\?25[hl]$",
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded(1500))]
        #[test]
        fn skimming_misses_no_mode_no_rare_sequence_and_no_last_of_a_kind(
            parts in proptest::collection::vec((noise(2), 0..90usize, prop_oneof![STYLED, DRAWN]), 0..8),
            step in 200..3000usize,
        ) {
            thread_local!(static KIND: RegexSet = RegexSet::new(KINDS).unwrap());
            let part = |(noise, count, styled): &(Vec<u8>, usize, String)| [noise, styled.repeat(*count).as_bytes()].concat();
            let bytes: Vec<u8> = parts.iter().flat_map(part).collect();
            let [skimmed, scanned] = [true, false].map(|skims| {
                let (mut scanner, mut modes) = (Scanner::default(), Modes::default());
                // For each rare sequence and each read: its end, and that of the last of each kind.
                let (mut seen, mut last) = (Vec::new(), [0; KINDS.len()]);
                for chunk in bytes.chunks(step) {
                    let mut note = |token: Token<'_>, end| {
                        let Token::Sequence(sequence) = token else { return };
                        modes.apply(&sequence);
                        match KIND.with(|kinds| kinds.matches(sequence.bytes)).iter().next() {
                            Some(kind) => last[kind] = end,
                            None if sequence.is_line_styling() => {}
                            None => seen.push((end, last, modes.clone())),
                        }
                    };
                    if skims { scanner.skim(chunk, &mut note) } else { scanner.scan(chunk, &mut note) }
                    seen.push((scanner.offset(), last, modes.clone()));
                }
                (scanner.unfinished(), seen)
            });
            prop_assert_eq!(skimmed, scanned);

            let (mut scanner, mut joined) = (Scanner::default(), Vec::<u8>::new());
            for chunk in bytes.chunks(step) {
                scanner.skim_all(chunk, |token, end| {
                    joined.extend(match token {
                        Token::Text(text) => text,
                        Token::Sequence(sequence) => &bytes[(end - sequence.len) as usize..end as usize],
                    })
                });
            }
            prop_assert_eq!(&joined, &bytes[..scanner.boundary() as usize]);
        }
    }
}
