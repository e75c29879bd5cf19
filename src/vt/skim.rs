//! Gets through coloured output and redraws without making a token of each colour and move.

use memchr::{memchr, memrchr, memrchr_iter};

use super::scanner::whole_csi_len;
use super::{ESC, SHIFT_IN, SHIFT_OUT, Scanner, Token};

/// An automaton is asked whether it has failed after each block of this size.
const BLOCK: usize = 128;
/// The end of a run is scanned as usual, so that its last line is seen.
const TAIL: usize = 128;
/// The ways to the top left corner, where a redraw begins.
pub const HOMES: [&[u8]; 3] = [b"\x1b[H", b"\x1b[1H", b"\x1b[1;1H"];
const ASCII_CHARSET: &[u8] = b"\x1b(B";

// Each state of an automaton is a shift into a table entry, so a byte costs one shift and no branch.
// Failure is 0, and leads only to itself.
type Automaton = [u64; 256];
const STATE_MASK: u64 = 63;
const IN_TEXT: u64 = 6;
const AFTER_ESC: u64 = 12;
const IN_PARAMS: u64 = 18;
const IN_CHARSET: u64 = 24;

/// Accepts text and line styling.
static STYLING: Automaton = automaton(false);
/// Accepts also what moves the cursor, erases characters or chooses ASCII.
static DRAWING: Automaton = automaton(true);

const fn automaton(draws: bool) -> Automaton {
    let mut steps = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let (from_text, from_esc, from_params) = match byte as u8 {
            ESC => (AFTER_ESC, 0, 0),
            SHIFT_IN | SHIFT_OUT => (0, 0, 0),
            b'[' => (IN_TEXT, IN_PARAMS, 0),
            b'0'..=b';' => (IN_TEXT, 0, IN_PARAMS),
            b'm' | b'K' => (IN_TEXT, 0, IN_TEXT),
            b'A'..=b'D' | b'G' | b'H' | b'X' | b'd' if draws => (IN_TEXT, 0, IN_TEXT),
            b'(' if draws => (IN_TEXT, IN_CHARSET, 0),
            _ => (IN_TEXT, 0, 0),
        };
        steps[byte] = from_text << IN_TEXT | from_esc << AFTER_ESC | from_params << IN_PARAMS;
        byte += 1;
    }
    steps[b'B' as usize] |= IN_TEXT << IN_CHARSET;
    steps
}

impl Scanner {
    /// Like [`Self::scan`], but may leave out text, erases in a row, and any style, move, return
    /// home or choice of ASCII that another of its kind follows.
    pub fn skim(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Token<'_>, u64)) {
        while bytes.len() > BLOCK + TAIL {
            // Up to a sequence, scanning is as quick as anything.
            let Some(first) = memchr(ESC, bytes) else { break };
            let (text, rest) = bytes.split_at(first);
            self.scan(text, &mut emit);
            let (run, draws) = match self.is_between_tokens().then(|| run_of(&STYLING, rest)) {
                Some(0) => (run_of(&DRAWING, rest), true),
                run => (run.unwrap_or(0), false),
            };
            let skipped = memrchr(ESC, &rest[..run.saturating_sub(TAIL)]).unwrap_or(0);
            let mut done = 0;
            for (at, sequence) in last_of_each_kind(&rest[..skipped], draws) {
                self.skip(at - done);
                self.scan(sequence, &mut emit);
                done = at + sequence.len();
            }
            self.skip(skipped - done);
            let (scanned, unseen) = rest.split_at(rest.len().min(run + BLOCK));
            self.scan(&scanned[skipped..], &mut emit);
            bytes = unseen;
        }
        self.scan(bytes, emit);
    }
}

/// How many bytes, in whole blocks, the automaton accepts.
fn run_of(steps: &Automaton, bytes: &[u8]) -> usize {
    let mut state = IN_TEXT;
    let blocks = bytes.as_chunks::<BLOCK>().0.iter().take_while(|block| {
        state = block
            .iter()
            .fold(state, |state, &byte| steps[usize::from(byte)] >> (state & STATE_MASK));
        state & STATE_MASK != 0
    });
    blocks.count() * BLOCK
}

/// The sequences of a run that must not be left out, in order, each with its place.
fn last_of_each_kind(run: &[u8], draws: bool) -> Vec<(usize, &[u8])> {
    let last_csi = |is_wanted: fn(u8) -> bool| {
        let csi_at = |at| Some((at, &run[at..at + whole_csi_len(&run[at..])?]));
        memrchr_iter(ESC, run).filter_map(csi_at).find(|(_, csi)| is_wanted(csi[csi.len() - 1]))
    };
    let last_of = |ending: u8, sequences: &[&'static [u8]]| {
        memrchr_iter(ending, run).find_map(|last| {
            let found = sequences.iter().find(|sequence| run[..=last].ends_with(sequence))?;
            Some((last + 1 - found.len(), *found))
        })
    };
    let mut kept = Vec::from_iter(last_csi(|action| action == b'm'));
    if draws {
        kept.extend(last_csi(|action| !matches!(action, b'm' | b'K')));
        kept.extend(last_of(b'H', &HOMES));
        kept.extend(last_of(b'B', &[ASCII_CHARSET]));
        kept.sort_unstable();
        kept.dedup();
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vt::{Modes, noise};
    use proptest::prelude::*;

    const STYLED: &str = "\x1b\\[(0|1;31)?[mK]界 ";
    const DRAWN: &str = "(\x1b\\[(0|1|1;1|7;9)?[mKHAXd]|\x1b\\([B0]|H|B|x){1,4}";

    proptest! {
        #![proptest_config(crate::seeded(1500))]
        #[test]
        fn skimming_misses_no_mode_no_rare_sequence_and_no_last_move(
            parts in proptest::collection::vec((noise(2), 0..90usize, prop_oneof![STYLED, DRAWN]), 0..8),
            step in 200..3000usize,
        ) {
            let part = |(noise, count, styled): &(Vec<u8>, usize, String)| [noise, styled.repeat(*count).as_bytes()].concat();
            let bytes: Vec<u8> = parts.iter().flat_map(part).collect();
            let drawing = regex::bytes::Regex::new("^\x1b(\\[[0-;]*[A-DGHXd]|\\(B)$").unwrap();
            let [skimmed, scanned] = [true, false].map(|skims| {
                let (mut scanner, mut modes) = (Scanner::default(), Modes::default());
                // For each rare sequence and each read: its end, the last move's and the last home's.
                let (mut seen, mut last) = (Vec::new(), [0, 0]);
                for chunk in bytes.chunks(step) {
                    let mut note = |token: Token<'_>, end| {
                        let Token::Sequence(sequence) = token else { return };
                        modes.apply(&sequence);
                        if drawing.is_match(sequence.bytes) && sequence.is_whole() {
                            last = [end, if HOMES.contains(&sequence.bytes) { end } else { last[1] }];
                        } else if !sequence.is_line_styling() && sequence.is_whole() {
                            seen.push((end, last, modes.clone()));
                        }
                    };
                    if skims { scanner.skim(chunk, &mut note) } else { scanner.scan(chunk, &mut note) }
                    seen.push((scanner.offset(), last, modes.clone()));
                }
                (scanner.unfinished(), seen)
            });
            prop_assert_eq!(skimmed, scanned);
        }
    }
}
