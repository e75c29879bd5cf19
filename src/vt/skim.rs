//! Gets through coloured output without making a token of each colour.

use memchr::{memchr, memrchr_iter};

use super::scanner::whole_csi_len;
use super::{ESC, SHIFT_IN, SHIFT_OUT, Scanner, Token};

/// The automaton is asked whether it has failed after each block of this size.
const BLOCK: usize = 128;
/// The end of a run is scanned as usual, so that its last style and its last line are seen.
const TAIL: usize = 128;

// An automaton that accepts text and line styling. Each state is a shift into a table entry, so a
// byte costs one shift and no branch. Failure is 0, and leads only to itself.
const STATE_MASK: u64 = 63;
const IN_TEXT: u64 = 6;
const AFTER_ESC: u64 = 12;
const IN_PARAMS: u64 = 18;

static STEPS: [u64; 256] = {
    let mut steps = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let (from_text, from_esc, from_params) = match byte as u8 {
            ESC => (AFTER_ESC, 0, 0),
            SHIFT_IN | SHIFT_OUT => (0, 0, 0),
            b'[' => (IN_TEXT, IN_PARAMS, 0),
            b'0'..=b';' => (IN_TEXT, 0, IN_PARAMS),
            b'm' | b'K' => (IN_TEXT, 0, IN_TEXT),
            _ => (IN_TEXT, 0, 0),
        };
        steps[byte] = from_text << IN_TEXT | from_esc << AFTER_ESC | from_params << IN_PARAMS;
        byte += 1;
    }
    steps
};

impl Scanner {
    /// Like [`Self::scan`], but may leave out text and line styling that a later style follows.
    pub fn skim(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Token<'_>, u64)) {
        while bytes.len() > BLOCK + TAIL {
            // Up to a sequence, scanning is as quick as anything.
            let Some(first) = memchr(ESC, bytes) else { break };
            let (text, rest) = bytes.split_at(first);
            self.scan(text, &mut emit);
            let run = if self.is_between_tokens() { styled_run(rest) } else { 0 };
            let is_style = |&at: &usize| {
                whole_csi_len(&rest[at..]).is_some_and(|len| rest[at + len - 1] == b'm')
            };
            let skipped =
                memrchr_iter(ESC, &rest[..run.saturating_sub(TAIL)]).find(is_style).unwrap_or(0);
            let (scanned, unseen) = rest.split_at(rest.len().min(run + BLOCK));
            self.skip(skipped);
            self.scan(&scanned[skipped..], &mut emit);
            bytes = unseen;
        }
        self.scan(bytes, emit);
    }
}

/// How many bytes, in whole blocks, are nothing but text and line styling.
fn styled_run(bytes: &[u8]) -> usize {
    let mut state = IN_TEXT;
    let blocks = bytes.as_chunks::<BLOCK>().0.iter().take_while(|block| {
        state = block
            .iter()
            .fold(state, |state, &byte| STEPS[usize::from(byte)] >> (state & STATE_MASK));
        state & STATE_MASK != 0
    });
    blocks.count() * BLOCK
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vt::{Modes, noise};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn skimming_misses_no_other_sequence_and_no_mode(
            parts in proptest::collection::vec((noise(4), 0..60usize, "\x1b\\[(0|1;31)?[mK]界 "), 0..8),
            step in 200..3000usize,
        ) {
            let part = |(noise, count, styled): &(Vec<u8>, usize, String)| [noise, styled.repeat(*count).as_bytes()].concat();
            let bytes: Vec<u8> = parts.iter().flat_map(part).collect();
            let [skimmed, scanned] = [true, false].map(|skims| {
                let (mut scanner, mut modes, mut others) = (Scanner::default(), Modes::default(), Vec::new());
                let mut note = |token: Token<'_>, end| {
                    if let Token::Sequence(sequence) = token {
                        modes.apply(&sequence);
                        others.extend((!sequence.is_line_styling() && sequence.is_whole()).then_some(end));
                    }
                };
                for chunk in bytes.chunks(step) {
                    if skims { scanner.skim(chunk, &mut note) } else { scanner.scan(chunk, &mut note) }
                }
                (scanner.offset(), scanner.unfinished(), modes, others)
            });
            prop_assert_eq!(skimmed, scanned);
        }
    }
}
