//! A key that `attach` takes for itself, in every form that a terminal may send it.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::term::{Csi, InputKind, InputPieces, PASTE_END, PASTE_START, is_ctrl_key};

/// No encoding of a key is longer.
const MAX_KEY_LEN: usize = 32;

/// Ctrl and a character, or no key at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CtrlKey(Option<u8>);

impl CtrlKey {
    pub const OFF: Self = Self(None);
    pub const USUAL_DETACH: Self = Self(Some(b'\\'));

    pub fn ctrl(letter: u8) -> Self {
        Self(Some(letter))
    }

    /// One that a client which has this key passes on.
    pub fn other(self) -> Option<Self> {
        self.0.map(|own| Self::ctrl(if own == b']' { b'^' } else { b']' }))
    }

    pub fn is_off(self) -> bool {
        self.0.is_none()
    }

    pub fn control_byte(self) -> Option<u8> {
        self.0.map(|character| character & 0x1f)
    }

    pub fn is(self, csi: &Csi<'_>) -> bool {
        self.0.is_some_and(|character| is_ctrl_key(character, csi))
    }
}

/// Why a text names no such key.
#[derive(Debug, thiserror::Error)]
pub enum InvalidKey {
    #[error("{0} is the same as Esc, Tab or Enter: choose another key")]
    Ambiguous(String),
    #[error("invalid key {0:?}: write ctrl- and a letter or one of \\ ] ^ _ @, or none")]
    Unknown(String),
}

impl FromStr for CtrlKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let lower = text.trim().to_lowercase();
        let key =
            ["ctrl-", "ctrl+", "c-", "^"].iter().find_map(|prefix| lower.strip_prefix(prefix));
        match key.map(str::as_bytes) {
            _ if lower == "none" || lower == "off" => Ok(Self(None)),
            Some(b"[" | b"i" | b"j" | b"m") => Err(InvalidKey::Ambiguous(text.into())),
            Some(&[character @ (b'a'..=b'z' | b'\\' | b']' | b'^' | b'_' | b'@')]) => {
                Ok(Self(Some(character)))
            }
            _ => Err(InvalidKey::Unknown(text.into())),
        }
    }
}

impl fmt::Display for CtrlKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ctrl-{}", char::from(self.0.unwrap_or(b'c').to_ascii_uppercase()))
    }
}

/// Watches input for one key, without delaying any of it.
pub struct KeyWatcher {
    pub key: CtrlKey,
    in_paste: bool,
    /// The start of a sequence that the last read ended in.
    context: Vec<u8>,
}

impl KeyWatcher {
    pub fn new(key: CtrlKey) -> Self {
        Self { key, in_paste: false, context: Vec::new() }
    }

    /// Where in `input` the key is, if it is there.
    pub fn find(&mut self, input: &[u8]) -> Option<Range<usize>> {
        let byte = self.key.control_byte()?;
        // A read of this byte alone is a key press, even inside a paste that was never closed.
        if input == [byte] {
            return Some(0..1);
        }
        let mut joined = std::mem::take(&mut self.context);
        let earlier = joined.len();
        joined.extend(input);
        let mut at = 0;
        for (piece, bytes) in InputPieces(&joined) {
            let found = match piece {
                InputKind::Typed(Some(_))
                    if [PASTE_START, PASTE_END].map(str::as_bytes).contains(&bytes) =>
                {
                    self.in_paste = bytes == PASTE_START.as_bytes();
                    None
                }
                InputKind::Typed(Some(csi)) => self.key.is(&csi).then_some(0..bytes.len()),
                InputKind::Typed(None) => memchr::memchr(byte, bytes).map(|at| at..at + 1),
                InputKind::Unfinished if bytes.len() < MAX_KEY_LEN => {
                    self.context = bytes.into();
                    None
                }
                _ => None,
            };
            if let Some(found) = found.filter(|_| !self.in_paste) {
                let in_input = |index: usize| (at + index).saturating_sub(earlier);
                return Some(in_input(found.start)..in_input(found.end));
            }
            at += bytes.len();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(key: &str, reads: &[&str]) -> Option<usize> {
        let mut watcher = KeyWatcher::new(key.parse().unwrap());
        reads.iter().find_map(|read| Some(watcher.find(read.as_bytes())?.start))
    }

    #[test]
    fn every_encoding_of_the_key_is_found() {
        for key in [
            "\x1c",
            "\x1b[92;5u",
            "\x1b[92;133u",
            "\x1b[92;5:1u",
            "\x1b[27;5;92~",
            "\x1b[220;43;28;1;8;1_",
        ] {
            assert_eq!(find("ctrl-\\", &[&format!("ls{key}x")]), Some(2), "{key:?}");
        }
        assert_eq!(find("^A", &["\x1b[97;", "5u"]), Some(0));
    }

    #[test]
    fn a_key_that_takes_shift_is_found_with_it() {
        for key in ["\x1b[54;6u", "\x1b[27;6;94~", "\x1b[94;5u", "\x1b[176:94;6u"] {
            assert_eq!(find("ctrl-^", &[key]), Some(0), "{key:?}");
        }
        assert_eq!(find("ctrl-_", &["\x1b[45;6u"]), Some(0));
        assert_eq!(find("ctrl-a", &["\x1b[97;6u"]), None);
    }

    #[test]
    fn a_release_another_modifier_or_a_paste_is_not_the_key() {
        for input in ["\x1b[92;5:3u", "\x1b[92;7u", "\x1b[92u", "\x1b", "\x1b[200~a\x1cb\x1b[201~"]
        {
            assert_eq!(find("ctrl-\\", &[input]), None, "{input:?}");
        }
        assert_eq!(find("none", &["\x1c"]), None);
    }

    #[test]
    fn the_key_works_after_a_paste_whose_end_was_split() {
        assert_eq!(find("ctrl-\\", &["\x1b[200~text\x1b[2", "01~\x1c"]), Some(3));
    }
}
