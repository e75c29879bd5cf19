//! The sequences by which a shell says how far a run has got. Terminals ignore them.

use memchr::{memchr, memmem, memrchr};
use serde::{Deserialize, Serialize};

use crate::os::random_hex;
use crate::protocol::Offset;
use crate::server::replay::Output;
use crate::vt::{BEL, ESC};

/// Beside the greeting's.
const OSC: u16 = 7771;
/// What a marker says is a status, or shorter.
const MAX_WORD: usize = 3;
const SEARCH_STEP: u64 = 128 << 10;

/// Those of one run. The end has a secret of its own, which is not in the shell's history or in any
/// earlier output, so nothing that the command prints can pass for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Markers {
    nonce: String,
    secret: String,
}

impl Markers {
    pub fn random() -> Self {
        Self { nonce: random_hex::<4>(), secret: random_hex::<12>() }
    }

    pub fn hello(&self) -> Marker {
        Marker(format!("h{}", self.nonce))
    }

    pub fn begin(&self) -> Marker {
        Marker(format!("b{}", self.nonce))
    }

    pub fn end(&self) -> Marker {
        Marker(format!("e{}", self.secret))
    }
}

pub struct Marker(String);

#[derive(Debug, PartialEq)]
pub enum Found<At> {
    Whole {
        start: At,
        end: At,
        word: Vec<u8>,
    },
    /// It may yet turn out to begin here.
    NotBefore(At),
}

impl Marker {
    /// A command for any shell that prints it, with `word`. It goes to the terminal by way of the
    /// standard input, since the output may have been redirected.
    pub fn command(&self, word: &str) -> String {
        format!(r#"printf "\033]{OSC};%s;%s\007" {} "{word}" >&0"#, self.0)
    }

    pub fn opener(&self) -> String {
        format!("\x1b]{OSC};{};", self.0)
    }

    pub fn find(&self, bytes: &[u8]) -> Found<usize> {
        let opener = self.opener();
        for start in memmem::find_iter(bytes, &opener) {
            let rest = &bytes[start + opener.len()..];
            match memchr(BEL, &rest[..rest.len().min(MAX_WORD + 1)]) {
                Some(len) => {
                    let end = start + opener.len() + len + 1;
                    return Found::Whole { start, end, word: rest[..len].into() };
                }
                None if rest.len() <= MAX_WORD => return Found::NotBefore(start),
                None => {}
            }
        }
        let last = bytes.len().saturating_sub(opener.len());
        let cut = memrchr(ESC, &bytes[last..]).map(|at| last + at);
        let cut = cut.filter(|&at| opener.as_bytes().starts_with(&bytes[at..]));
        Found::NotBefore(cut.unwrap_or(bytes.len()))
    }

    pub fn find_after(&self, from: Offset, output: &Output) -> Found<Offset> {
        let mut from = from.max(output.start());
        loop {
            let to = output.end().min(from + SEARCH_STEP);
            let at = |index: usize| from + index as u64;
            match self.find(&output.bytes(from..to)) {
                Found::Whole { start, end, word } => {
                    return Found::Whole { start: at(start), end: at(end), word };
                }
                Found::NotBefore(index) if to == output.end() => {
                    return Found::NotBefore(at(index));
                }
                Found::NotBefore(index) => from = at(index),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vt::noise;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn a_marker_is_found_however_it_is_split_and_whatever_imitates_it(
            before in noise(10),
            cut in 0..60usize,
            step in 1..50usize,
        ) {
            let marker = Markers::random().end();
            let whole = marker.opener() + "130\x07";
            let other = Markers::random().end().opener() + "0\x07";
            let before = [&before, other.as_bytes(), &whole.as_bytes()[..cut.min(whole.len() - 1)], b"...."].concat();
            let bytes = [&before, whole.as_bytes(), b"$ "].concat();
            let (mut from, mut to) = (0, 0);
            let found = loop {
                prop_assert!(to < bytes.len());
                to = bytes.len().min(to + step);
                match marker.find(&bytes[from..to]) {
                    Found::Whole { start, end, word } => break (from + start, from + end, word),
                    Found::NotBefore(index) => from += index,
                }
            };
            prop_assert_eq!(found, (before.len(), before.len() + whole.len(), b"130".to_vec()));
        }
    }
}
