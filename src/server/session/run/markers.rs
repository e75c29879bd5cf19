//! The sequences by which a shell says how far a run has got. Terminals ignore them.

use memchr::{memchr, memmem, memrchr};
use serde::{Deserialize, Serialize};

use crate::os::random_hex;
use crate::protocol::Offset;
use crate::server::output::Output;
use crate::term::{BEL, ESC};

/// The handshake uses 7770.
const OSC: u16 = 7771;
/// The longest payload of a marker has a host's name in it.
const MAX_WORD: usize = 300;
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

/// One of a run's markers, by its id.
pub struct Marker(String);

/// The payload of a marker.
#[derive(Debug, PartialEq)]
pub struct LoaderReport {
    pub word: String,
    /// Whether the terminal puts a carriage return before each line feed. A marker shows that by a line
    /// feed after its word, or by one after its end, which `+` announces.
    pub adds_returns: Option<bool>,
}

impl LoaderReport {
    /// From what is `inside` a marker and what comes `after` it, with how much of the latter belongs to it.
    /// `None` if that has yet to come.
    fn read(inside: &[u8], after: &[u8]) -> Option<(Self, usize)> {
        let text = String::from_utf8_lossy(inside);
        let (word, adds_returns, len) = match (text.strip_suffix('+'), text.split_once('\n'), after)
        {
            // A job may have printed behind the line feed.
            (_, Some((word, _)), _) => (word.trim_end(), Some(word.ends_with('\r')), 0),
            (Some(_), _, [] | [b'\r']) => return None,
            (Some(word), _, [b'\r', ..]) => (word, Some(true), 2),
            (Some(word), ..) => (word, Some(false), 1),
            _ => (&*text, None, 0),
        };
        Some((Self { word: word.into(), adds_returns }, len))
    }
}

/// The result of looking for a marker.
#[derive(Debug, PartialEq)]
pub enum Found<At> {
    Whole {
        start: At,
        end: At,
        report: LoaderReport,
    },
    /// It may yet turn out to begin here.
    NotBefore(At),
}

impl Marker {
    pub fn id(&self) -> &str {
        &self.0
    }

    /// A command that prints it, with `word`. Its own echo is no marker.
    pub fn command(&self, word: &str) -> String {
        format!(r#"printf "\33]{OSC};{};%s\7" "{word}">&0"#, self.0)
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
                    let Some((report, more)) = LoaderReport::read(&rest[..len], &rest[len + 1..])
                    else {
                        return Found::NotBefore(start);
                    };
                    return Found::Whole {
                        start,
                        end: start + opener.len() + len + 1 + more,
                        report,
                    };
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
                Found::Whole { start, end, report } => {
                    return Found::Whole { start: at(start), end: at(end), report };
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
    use proptest::prelude::*;

    use super::*;
    use crate::term::testing::noise;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn a_marker_is_found_however_it_is_split_and_whatever_imitates_it(
            before in noise(10),
            cut in 0..30usize,
            step in 1..50usize,
            rest in prop::sample::select(&["130\x07", "130+\x07\r\n", "130+\x07\n", "130\r\na job\r\n\x07"]),
        ) {
            let marker = Markers::random().end();
            let whole = marker.opener() + rest;
            let other = Markers::random().end().opener() + "0\x07";
            let before = [&before, other.as_bytes(), &whole.as_bytes()[..cut.min(whole.len() - 1)], b"...."].concat();
            let bytes = [&before, whole.as_bytes(), b"$ "].concat();
            let (mut from, mut to) = (0, 0);
            let found = loop {
                prop_assert!(to < bytes.len());
                to = bytes.len().min(to + step);
                match marker.find(&bytes[from..to]) {
                    Found::Whole { start, end, report } => break (from + start, from + end, report.word),
                    Found::NotBefore(index) => from += index,
                }
            };
            prop_assert_eq!(found, (before.len(), before.len() + whole.len(), "130".into()));
        }
    }
}
