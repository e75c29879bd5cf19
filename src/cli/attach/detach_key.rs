//! The detach key, in every form that a terminal may send it.

use std::fmt;
use std::str::FromStr;

use crate::vt::{Csi, Input, InputPieces, PASTE_END, PASTE_START};

/// Bits of the modifiers in a key's sequence.
pub const SHIFT: u16 = 1;
pub const CTRL: u16 = 4;
/// The characters that take Shift on a US keyboard, each with its key.
const SHIFTED: [(u8, u8); 3] = [(b'^', b'6'), (b'_', b'-'), (b'@', b'2')];
/// Caps Lock and Num Lock, which kitty reports as modifiers.
const LOCKS: u16 = 64 | 128;
/// No encoding of a key is longer.
const MAX_KEY_LEN: usize = 32;

/// Ctrl and a character, or no key at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DetachKey(Option<u8>);

impl Default for DetachKey {
    fn default() -> Self {
        Self(Some(b'\\'))
    }
}

impl DetachKey {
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

    fn control_byte(self) -> Option<u8> {
        self.0.map(|character| character & 0x1f)
    }

    pub fn is(self, csi: &Csi<'_>) -> bool {
        let Some(character) = self.0 else { return false };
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
                    && self
                        .control_byte()
                        .is_some_and(|byte| byte != 0 && csi.param(2, 0) == u16::from(byte))
            }
            _ => false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidKey {
    #[error("{0} is the same as Esc, Tab or Enter: choose another key")]
    Ambiguous(String),
    #[error("invalid key {0:?}: write ctrl- and a letter or one of \\ ] ^ _ @, or none")]
    Unknown(String),
}

impl FromStr for DetachKey {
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

impl fmt::Display for DetachKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ctrl-{}", char::from(self.0.unwrap_or(b'c').to_ascii_uppercase()))
    }
}

/// Looks at input as it passes, and holds none of it back.
pub struct KeyWatcher {
    pub key: DetachKey,
    in_paste: bool,
    /// The start of a sequence that the last read ended in.
    context: Vec<u8>,
}

impl KeyWatcher {
    pub fn new(key: DetachKey) -> Self {
        Self { key, in_paste: false, context: Vec::new() }
    }

    /// How many bytes of `input` come before the key, if it is there.
    pub fn find(&mut self, input: &[u8]) -> Option<usize> {
        let byte = self.key.control_byte()?;
        // Alone, it was pressed, even if a paste never said that it had ended.
        if input == [byte] {
            return Some(0);
        }
        let mut joined = std::mem::take(&mut self.context);
        let earlier = joined.len();
        joined.extend(input);
        let mut at = 0;
        for (piece, bytes) in InputPieces(&joined) {
            let found = match piece {
                Input::Typed(Some(_))
                    if [PASTE_START, PASTE_END].map(str::as_bytes).contains(&bytes) =>
                {
                    self.in_paste = bytes == PASTE_START.as_bytes();
                    None
                }
                Input::Typed(Some(csi)) => self.key.is(&csi).then_some(0),
                Input::Typed(None) => memchr::memchr(byte, bytes),
                Input::Unfinished if bytes.len() < MAX_KEY_LEN => {
                    self.context = bytes.into();
                    None
                }
                _ => None,
            };
            if let Some(found) = found.filter(|_| !self.in_paste) {
                return Some((at + found).saturating_sub(earlier));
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
        reads.iter().find_map(|read| watcher.find(read.as_bytes()))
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
