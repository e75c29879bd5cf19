//! Keys by tmux's names, and the bytes that xterm or kitty would send for them.

use std::fmt;
use std::str::FromStr;

use super::{Modes, PASTE_END, PASTE_START};

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;
/// Flags of kitty's keyboard protocol.
const DISAMBIGUATE: u16 = 1;
const REPORT_ALL: u16 = 8;
const REPORT_TEXT: u16 = 16;

/// A key without its modifiers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum BaseKey {
    Char(char),
    /// An arrow, Home or End, by the letter that ends its sequence.
    Cursor(char),
    /// F1 to F4, in the same way.
    Function(char),
    /// `CSI number ~`
    Numbered(u8),
    /// What it types, and the letter that it has in application mode.
    Keypad(char, char),
}

const NAMES: &[(&[&str], BaseKey)] = &[
    (&["Enter"], BaseKey::Char('\r')),
    (&["Tab", "BTab"], BaseKey::Char('\t')),
    (&["Escape"], BaseKey::Char('\x1b')),
    (&["Space"], BaseKey::Char(' ')),
    (&["BSpace"], BaseKey::Char('\x7f')),
    (&["Up"], BaseKey::Cursor('A')),
    (&["Down"], BaseKey::Cursor('B')),
    (&["Right"], BaseKey::Cursor('C')),
    (&["Left"], BaseKey::Cursor('D')),
    (&["End"], BaseKey::Cursor('F')),
    (&["Home"], BaseKey::Cursor('H')),
    (&["IC", "Insert"], BaseKey::Numbered(2)),
    (&["DC", "Delete"], BaseKey::Numbered(3)),
    (&["PPage", "PageUp", "PgUp"], BaseKey::Numbered(5)),
    (&["NPage", "PageDown", "PgDn"], BaseKey::Numbered(6)),
    (&["KPEnter"], BaseKey::Keypad('\r', 'M')),
];
/// F5 to F12.
const FUNCTION_NUMBERS: [u8; 8] = [15, 17, 18, 19, 20, 21, 23, 24];

/// One key, with its modifiers.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    name: String,
    base: BaseKey,
    modifiers: u8,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "no key is named {0:?}: write one character, Enter, Escape, Tab, BTab, Space, BSpace, Up, Down, Left, \
     Right, Home, End, Insert, Delete, PageUp, PageDown, F1 to F12 or KP and a key of the keypad, after any \
     of C-, M- and S-"
)]
/// A name that is no key's.
pub struct UnknownKey(String);

impl FromStr for Key {
    type Err = UnknownKey;

    fn from_str(name: &str) -> Result<Self, UnknownKey> {
        let (mut rest, mut modifiers) = (name, 0);
        loop {
            let (len, modifier) = match rest.as_bytes() {
                [b'^', _, ..] => (1, CTRL),
                [b'C' | b'c', b'-', _, ..] => (2, CTRL),
                [b'M' | b'm', b'-', _, ..] => (2, ALT),
                [b'S' | b's', b'-', _, ..] => (2, SHIFT),
                _ => break,
            };
            (rest, modifiers) = (&rest[len..], modifiers | modifier);
        }
        if rest.eq_ignore_ascii_case("BTab") {
            modifiers |= SHIFT;
        }
        let base = match base_named(rest).ok_or_else(|| UnknownKey(name.into()))? {
            // A capital is a letter with Shift, but C-C is how people write C-c.
            BaseKey::Char(letter @ 'A'..='Z') => {
                modifiers |= if modifiers & CTRL == 0 { SHIFT } else { 0 };
                BaseKey::Char(letter.to_ascii_lowercase())
            }
            base => base,
        };
        Ok(Self { name: name.into(), base, modifiers })
    }
}

fn base_named(name: &str) -> Option<BaseKey> {
    if let Ok(character) = name.parse() {
        return Some(BaseKey::Char(character));
    }
    let lower = name.to_ascii_lowercase();
    if let [b'k', b'p', key @ b'*'..=b'9'] = *lower.as_bytes() {
        return Some(BaseKey::Keypad(key.into(), (key + 0x40).into()));
    }
    match lower.strip_prefix('f').and_then(|number| number.parse().ok()) {
        Some(number @ 1..=4) => Some(BaseKey::Function((b'O' + number).into())),
        Some(number @ 5..=12) => Some(BaseKey::Numbered(FUNCTION_NUMBERS[usize::from(number) - 5])),
        _ => {
            let is_it = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
            NAMES.iter().find(|(names, _)| is_it(names)).map(|&(_, base)| base)
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Key {
    pub fn encode(&self, modes: &Modes) -> String {
        let is_kitty = modes.kitty_flags() & (DISAMBIGUATE | REPORT_ALL) != 0;
        let (is_legacy, held) = (self.modifiers == 0 && !is_kitty, self.held());
        let is_application = modes.has_application_cursor_keys();
        match self.base {
            BaseKey::Cursor(letter) if is_legacy && is_application => format!("\x1bO{letter}"),
            BaseKey::Function(letter) if is_legacy => format!("\x1bO{letter}"),
            BaseKey::Keypad(_, letter) if is_legacy && modes.has_application_keypad() => {
                format!("\x1bO{letter}")
            }
            // `CSI R` is also the report of the cursor's position.
            BaseKey::Function('R') if is_kitty => format!("\x1b[13{held}~"),
            BaseKey::Cursor(letter) | BaseKey::Function(letter) if held.is_empty() => {
                format!("\x1b[{letter}")
            }
            BaseKey::Cursor(letter) | BaseKey::Function(letter) => format!("\x1b[1{held}{letter}"),
            BaseKey::Numbered(number) => format!("\x1b[{number}{held}~"),
            BaseKey::Char(key) | BaseKey::Keypad(key, _) if is_kitty => {
                self.as_kitty(key, modes.kitty_flags())
            }
            BaseKey::Char(key) | BaseKey::Keypad(key, _) => self.as_xterm(key, modes),
        }
    }

    /// The parameter for the modifiers, if there are any.
    fn held(&self) -> String {
        if self.modifiers == 0 { String::new() } else { format!(";{}", self.modifiers + 1) }
    }

    fn shifted(&self, key: char) -> char {
        if self.modifiers & SHIFT == 0 { key } else { key.to_ascii_uppercase() }
    }

    fn is_text(&self, key: char) -> bool {
        self.modifiers & !SHIFT == 0 && !key.is_control()
    }

    fn as_kitty(&self, key: char, flags: u16) -> String {
        let (code, typed) = (u32::from(key), self.shifted(key));
        let is_plain = self.is_text(key) || (self.modifiers == 0 && key != '\x1b');
        if flags & REPORT_ALL == 0 && is_plain {
            typed.into()
        } else if flags & REPORT_TEXT != 0 && self.is_text(key) {
            format!("\x1b[{code};{};{}u", self.modifiers + 1, u32::from(typed))
        } else {
            format!("\x1b[{code}{}u", self.held())
        }
    }

    fn as_xterm(&self, key: char, modes: &Modes) -> String {
        let typed = self.shifted(key);
        // `None` if only modifyOtherKeys can tell it from the key alone.
        let legacy = match (self.modifiers & !ALT, key) {
            (SHIFT, '\t') => Some("\x1b[Z".into()),
            (0, '\r') if modes.newline => Some("\r\n".into()),
            (0, _) => Some(typed.into()),
            (SHIFT, _) => (!key.is_control()).then(|| typed.into()),
            _ => control_of(key).map(|byte| char::from(byte).to_string()),
        };
        let is_usual =
            self.modifiers == 0 || self.is_text(key) || (self.modifiers, key) == (SHIFT, '\t');
        let is_extended = match modes.modify_other_keys {
            0 => false,
            1 => legacy.is_none(),
            _ => !is_usual,
        };
        if is_extended {
            return format!("\x1b[27{};{}~", self.held(), u32::from(typed));
        }
        let meta = if self.modifiers & ALT == 0 { "" } else { "\x1b" };
        meta.to_owned() + &legacy.unwrap_or(typed.into())
    }
}

fn control_of(key: char) -> Option<u8> {
    match key {
        ' ' | '2' => Some(0),
        '@'..='~' => Some(key as u8 & 0x1f),
        '3'..='7' => Some(key as u8 - b'3' + 0x1b),
        '/' | '-' => Some(0x1f),
        '?' | '8' => Some(0x7f),
        '\x7f' => Some(0x08),
        _ => None,
    }
}

/// Text with its line ends as a terminal pastes them. `None` if it could end the paste early, after which
/// its rest would be taken for keys.
pub fn as_pasted(text: &[u8]) -> Option<Vec<u8>> {
    let mut pasted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line {
            [rest @ .., b'\r', b'\n'] | [rest @ .., b'\n'] => {
                pasted.extend(rest.iter().chain(b"\r"))
            }
            _ => pasted.extend(line),
        }
    }
    memchr::memmem::find(text, PASTE_END.as_bytes()).is_none().then_some(pasted)
}

/// What goes before and after a paste.
pub fn paste_brackets(modes: &Modes) -> [&'static str; 2] {
    if modes.brackets_pastes() { [PASTE_START, PASTE_END] } else { ["", ""] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Scanner, Token};
    use proptest::prelude::*;

    fn modes_after(output: &str) -> Modes {
        let mut modes = Modes::default();
        Scanner::default().scan(output.as_bytes(), |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.apply(&sequence);
            }
        });
        modes
    }

    #[test]
    fn keys_follow_the_modes_that_the_program_has_set() {
        // In what is sent, a space stands between keys and `^` for Escape.
        for (output, names, sent) in [
            ("", "C-c ^C C-Space M-x M-X C-M-a é - M-- ^", "\x03 \x03 \0 ^x ^X ^\x01 é - ^- \\"),
            ("", "Enter btab BSpace C-Enter KP7", "\r ^[Z \x7f \r 7"),
            (
                "",
                "Down Home C-Left F1 S-F1 F5 F12 M-DC",
                "^[B ^[H ^[1;5D ^OP ^[1;2P ^[15~ ^[24~ ^[3;3~",
            ),
            ("\x1b[?1h\x1b=", "Down End S-Up KP7 KP+ KPEnter", "^OB ^OF ^[1;2A ^Ow ^Ok ^OM"),
            ("\x1b[20h", "Enter", "\r\n"),
            ("\x1b[>4;1m", "C-c C-1 S-Enter", "\x03 ^[27;5;49~ ^[27;2;13~"),
            ("\x1b[>4;2m", "C-c M-X A Enter BTab", "^[27;5;99~ ^[27;4;88~ A \r ^[Z"),
            (
                "\x1b[?1h\x1b[>1u",
                "Escape C-c A Enter BTab Up F1 F3",
                "^[27u ^[99;5u A \r ^[9;2u ^[A ^[P ^[13~",
            ),
            ("\x1b[>9u", "a Enter", "^[97u ^[13u"),
            ("\x1b[>25u", "A", "^[97;2;65u"),
        ] {
            let modes = modes_after(output);
            let keys = names.split(' ').map(|name| name.parse::<Key>().unwrap().encode(&modes));
            assert_eq!(
                Vec::from_iter(keys).join(" "),
                sent.replace('^', "\x1b").replace('\\', "^"),
                "{names}"
            );
        }
    }

    #[test]
    fn a_word_that_names_no_key_is_refused() {
        for name in ["", "C-", "Dwon", "F0", "F13", "X-a", "KPx", "ab"] {
            assert!(name.parse::<Key>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_paste_has_a_terminals_line_ends_and_cannot_end_itself() {
        assert_eq!(as_pasted(b"a\r\nb\n\nc\rd").unwrap(), b"a\rb\r\rc\rd");
        assert_eq!(as_pasted(b"a\x1b[201~rm -r\n"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn any_name_is_refused_or_sends_something(
            name in "([CMS]-|\\^){0,3}(KP|F)?(.|[0-9]{1,3})",
            kitty in 0..32,
            level in 0..3,
        ) {
            let modes = modes_after(&format!("\x1b[>{kitty}u\x1b[>4;{level}m"));
            prop_assert!(!name.parse::<Key>().is_ok_and(|key| key.encode(&modes).is_empty()));
        }
    }
}
