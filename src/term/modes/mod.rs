//! What a program has switched on in its terminal: all state but the cells and the cursor.

mod settings;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use settings::OtherSettings;
pub use settings::is_remembered;
pub use write::RESET_MODES;

use super::query::{color_specs, palette_slot};
use super::{Csi, FOREGROUND_SLOT, Kind, SHIFT_OUT, Sequence};

/// Deeper pushes drop the oldest entry, as in kitty.
const MAX_KITTY_DEPTH: usize = 16;
/// As in xterm.
const MAX_TITLE_DEPTH: usize = 10;
const MAX_TITLE_CHARS: usize = 512;
const MAX_COLOR_SPEC: usize = 64;
const MAX_SAVED_MODES: usize = 32;

/// Private modes that are a plain switch, and how a terminal starts.
const SWITCHES: [(u16, bool); 14] = [
    (1, false),    // application cursor keys
    (5, false),    // reverse video
    (6, false),    // origin
    (7, true),     // autowrap
    (12, false),   // blinking cursor
    (25, true),    // visible cursor
    (45, false),   // reverse wraparound
    (1004, false), // focus reports
    (1007, false), // the wheel sends arrows
    (2004, false), // bracketed paste
    (2026, false), // synchronised output
    (2031, false), // colour scheme reports
    (2048, false), // size reports
    (9001, false), // Windows key events
];
const MOUSE_TRACKING: [u16; 4] = [9, 1000, 1002, 1003];
const MOUSE_ENCODINGS: [u16; 4] = [1005, 1006, 1015, 1016];
const ALTERNATE_SCREENS: [u16; 3] = [47, 1047, 1049];
const CURSOR_KEYS: u16 = 1;
/// 132 columns, which clears the screen.
const WIDE_SCREEN: u16 = 3;
const ORIGIN: u16 = 6;
const AUTOWRAP: u16 = 7;
const VISIBLE_CURSOR: u16 = 25;
const REVERSE_WRAP: u16 = 45;
const KEYPAD: u16 = 66;
const SIDE_MARGINS: u16 = 69;
/// It saves or restores the cursor, and does not stay set.
const SAVE_CURSOR: u16 = 1048;
const BRACKETED_PASTE: u16 = 2004;
const SYNCHRONISED: u16 = 2026;
const SIZE_REPORTS: u16 = 2048;

/// The kitty keyboard flags of one screen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct KittyKeys {
    current: u16,
    pushed_over: Vec<u16>,
}

/// A restart passes it on as it is. So if a field comes to mean something else, rename it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modes {
    /// The switches that are not as a terminal starts.
    switched: BTreeMap<u16, bool>,
    mouse_tracking: Option<u16>,
    mouse_encoding: Option<u16>,
    /// The mode that entered the alternate screen.
    pub alternate: Option<u16>,
    keypad: bool,
    pub insert: bool,
    pub newline: bool,
    cursor_shape: u16,
    pub modify_other_keys: u16,
    /// For the primary and the alternate screen.
    kitty: [KittyKeys; 2],
    pub title: String,
    title_stack: Vec<String>,
    /// `None` for a colour that was set and then reset.
    colors: BTreeMap<u16, Option<String>>,
    pub shifted: bool,
    pub has_margins: bool,
    pub tabs_changed: bool,
    pub has_charsets: [bool; 2],
    styled: bool,
    in_link: bool,
    /// Private modes as `CSI ? s` found them, for `CSI ? r`.
    saved: BTreeMap<u16, bool>,
    others: OtherSettings,
}

impl Modes {
    /// Modes that make a terminal send something when set, or hold its screen back. A replay
    /// skips their history and sets the last value alone.
    pub const SET_LAST: [u16; 4] = [1004, 2031, SIZE_REPORTS, SYNCHRONISED];

    /// Whether a private mode is set, if it is one that is followed here.
    pub fn private(&self, mode: u16) -> Option<bool> {
        if let Some(&(_, initial)) = SWITCHES.iter().find(|switch| switch.0 == mode) {
            return Some(self.switched.get(&mode).copied().unwrap_or(initial));
        }
        let known = MOUSE_TRACKING.iter().chain(&MOUSE_ENCODINGS).chain(&ALTERNATE_SCREENS);
        let set = [self.mouse_tracking, self.mouse_encoding, self.alternate];
        known.into_iter().any(|&known| known == mode).then(|| set.contains(&Some(mode)))
    }

    pub fn origin(&self) -> bool {
        self.switched.contains_key(&ORIGIN)
    }

    /// True at a shell's prompt. Bracketed paste is the one sign of that which all modern shells give.
    pub fn is_editing(&self) -> bool {
        self.alternate.is_none() && self.brackets_pastes()
    }

    pub fn wraps(&self) -> bool {
        !self.switched.contains_key(&AUTOWRAP)
    }

    pub fn has_application_cursor_keys(&self) -> bool {
        self.switched.contains_key(&CURSOR_KEYS)
    }

    pub fn shows_cursor(&self) -> bool {
        !self.switched.contains_key(&VISIBLE_CURSOR)
    }

    pub fn brackets_pastes(&self) -> bool {
        self.switched.contains_key(&BRACKETED_PASTE)
    }

    pub fn has_application_keypad(&self) -> bool {
        self.keypad
    }

    pub fn allows_side_margins(&self) -> bool {
        self.others.private_mode(SIDE_MARGINS)
    }

    pub fn asks_for_size_reports(sequence: &Sequence<'_>) -> bool {
        let sets_it = |csi: Csi<'_>| {
            csi.name() == (b'?', 0, b'h') && csi.params().any(|mode| mode == SIZE_REPORTS)
        };
        sequence.bytes.ends_with(b"h") && sequence.csi().is_some_and(sets_it)
    }

    pub fn wants_size_reports(&self) -> bool {
        self.switched.contains_key(&SIZE_REPORTS)
    }

    /// True while the program is in the middle of a frame, and has asked that it not be shown.
    pub fn holds_screen_back(&self) -> bool {
        self.switched.contains_key(&SYNCHRONISED)
    }

    /// What a terminal needs if something else draws the screen on it: how keys are sent, the title,
    /// the colours and the like.
    pub fn without_drawing(&self, has_mouse: bool) -> Self {
        let Self { mouse_encoding, keypad, cursor_shape, modify_other_keys, .. } = *self;
        let mut modes = Self {
            switched: self.switched.clone(),
            mouse_tracking: self.mouse_tracking.filter(|_| has_mouse),
            mouse_encoding,
            keypad,
            cursor_shape,
            modify_other_keys,
            title: self.title.clone(),
            colors: self.colors.clone(),
            others: self.others.clone(),
            ..Self::default()
        };
        modes
            .switched
            .retain(|mode, _| ![ORIGIN, AUTOWRAP, VISIBLE_CURSOR, SYNCHRONISED].contains(mode));
        modes.kitty[0].current = self.kitty_flags();
        modes.others.forget_drawing();
        modes
    }

    pub fn kitty_flags(&self) -> u16 {
        self.kitty[usize::from(self.alternate.is_some())].current
    }

    pub fn color(&self, slot: u16) -> Option<&str> {
        self.colors.get(&slot)?.as_deref()
    }

    #[inline]
    pub fn apply(&mut self, sequence: &Sequence<'_>) {
        if sequence.is_style() {
            self.note_style(sequence.bytes);
        } else {
            self.apply_rare(sequence);
        }
    }

    pub fn note_style(&mut self, sgr: &[u8]) {
        self.styled = !matches!(sgr, b"\x1b[m" | b"\x1b[0m");
    }

    fn apply_rare(&mut self, sequence: &Sequence<'_>) {
        if let Some(csi) = sequence.csi() {
            self.apply_csi(&csi);
            // Cursor moves and the like, which must be quick.
            if csi.prefix == 0 && csi.intermediate == 0 {
                return;
            }
        } else if let Some((number, text)) = sequence.osc().filter(|_| sequence.is_whole()) {
            self.apply_osc(number, text);
        } else if sequence.kind == Kind::Shift {
            self.shifted = sequence.bytes == [SHIFT_OUT];
        }
        self.others.apply(sequence);
        match sequence.escape() {
            Some(b"=") => self.keypad = true,
            Some(b">") => self.keypad = false,
            Some(b"H") => self.tabs_changed = true,
            Some([set @ (b'(' | b')'), charset @ ..]) => {
                self.has_charsets[usize::from(*set == b')')] = charset != b"B";
            }
            Some(b"c") => {
                let Self { title, title_stack, colors, tabs_changed, others, .. } =
                    std::mem::take(self);
                *self =
                    Self { title, title_stack, colors, tabs_changed, others, ..Self::default() };
            }
            _ => {}
        }
    }

    fn apply_csi(&mut self, csi: &Csi<'_>) {
        let on = csi.action == b'h';
        let first = csi.param(0, 0);
        let kitty = &mut self.kitty[usize::from(self.alternate.is_some())];
        match csi.name() {
            (b'?', 0, b'h' | b'l') => csi.params().for_each(|mode| self.set_private(mode, on)),
            (0, 0, b'h' | b'l') => csi.params().for_each(|mode| match mode {
                4 => self.insert = on,
                20 => self.newline = on,
                _ => self.others.set_mode("", mode, on),
            }),
            (b'?', 0, b's') => csi.params().for_each(|mode| self.save(mode)),
            (b'?', 0, b'r') => csi.params().for_each(|mode| {
                if let Some(&on) = self.saved.get(&mode) {
                    self.set_private(mode, on);
                }
            }),
            (0, 0, b'r') => self.has_margins = first > 1 || csi.param(1, 0) > 0,
            (0, 0, b'g') => self.tabs_changed = true,
            (0, b' ', b'q') => self.cursor_shape = first,
            (b'>', 0, b'm') if matches!(first, 0 | 4) => self.modify_other_keys = csi.param(1, 0),
            (b'>', 0, b'n') if first == 4 => self.modify_other_keys = 0,
            (b'>', 0, b'u') => {
                push_bounded(&mut kitty.pushed_over, kitty.current, MAX_KITTY_DEPTH);
                kitty.current = first;
            }
            (b'<', 0, b'u') => {
                for _ in 0..usize::from(first).clamp(1, MAX_KITTY_DEPTH + 1) {
                    kitty.current = kitty.pushed_over.pop().unwrap_or(0);
                }
            }
            (b'=', 0, b'u') => match csi.param(1, 1) {
                2 => kitty.current |= first,
                3 => kitty.current &= !first,
                _ => kitty.current = first,
            },
            // A second parameter of 1 means the icon's name alone.
            (0, 0, b't') if csi.param(1, 0) == 1 => {}
            (0, 0, b't') if first == 22 => {
                push_bounded(&mut self.title_stack, self.title.clone(), MAX_TITLE_DEPTH);
            }
            (0, 0, b't') if first == 23 => {
                if let Some(title) = self.title_stack.pop() {
                    self.title = title;
                }
            }
            (0, b'!', b'p') => self.soft_reset(),
            _ => {}
        }
    }

    fn set_private(&mut self, mode: u16, on: bool) {
        if let Some(&(_, initial)) = SWITCHES.iter().find(|switch| switch.0 == mode) {
            if on == initial {
                self.switched.remove(&mode)
            } else {
                self.switched.insert(mode, on)
            };
        } else if MOUSE_TRACKING.contains(&mode) {
            self.mouse_tracking = on.then_some(mode);
        } else if MOUSE_ENCODINGS.contains(&mode) {
            self.mouse_encoding =
                on.then_some(mode).or(self.mouse_encoding.filter(|&set| set != mode));
        } else if ALTERNATE_SCREENS.contains(&mode) {
            self.alternate = on.then(|| self.alternate.unwrap_or(mode));
        } else if mode == KEYPAD {
            self.keypad = on;
        } else if mode != SAVE_CURSOR {
            self.others.set_mode("?", mode, on);
        }
    }

    /// Not those that move the cursor or change screens, which the emulator would have to follow.
    fn save(&mut self, mode: u16) {
        let is_plain = !ALTERNATE_SCREENS.contains(&mode) && ![WIDE_SCREEN, ORIGIN].contains(&mode);
        if is_plain && (self.saved.len() < MAX_SAVED_MODES || self.saved.contains_key(&mode)) {
            self.saved.insert(mode, self.is_on(mode));
        }
    }

    fn is_on(&self, mode: u16) -> bool {
        self.private(mode).unwrap_or_else(|| self.others.private_mode(mode))
    }

    fn soft_reset(&mut self) {
        let reset = [CURSOR_KEYS, ORIGIN, AUTOWRAP, VISIBLE_CURSOR, REVERSE_WRAP];
        self.switched.retain(|mode, _| !reset.contains(mode));
        (self.keypad, self.insert, self.shifted) = (false, false, false);
        (self.has_margins, self.has_charsets, self.styled) = (false, [false; 2], false);
    }

    fn apply_osc(&mut self, number: u16, text: &[u8]) {
        let clean = |text: &[u8], limit| -> String {
            String::from_utf8_lossy(text).chars().filter(|c| !c.is_control()).take(limit).collect()
        };
        match number {
            0 | 2 => self.title = clean(text, MAX_TITLE_CHARS),
            8 => self.in_link = !text.ends_with(b";") && !text.is_empty(),
            104 | 110..=112 => {
                let named: Vec<_> =
                    text.split(|&byte| byte == b';').filter_map(palette_slot).collect();
                let is_reset = |slot: u16| match number {
                    104 => slot < FOREGROUND_SLOT && (text.is_empty() || named.contains(&slot)),
                    _ => slot == FOREGROUND_SLOT + number - 110,
                };
                let reset = self.colors.iter_mut().filter(|(slot, _)| is_reset(**slot));
                reset.for_each(|(_, color)| *color = None);
            }
            _ => {
                for (slot, spec) in
                    color_specs(number, text).filter(|(_, spec)| !spec.contains(&b'?'))
                {
                    self.colors.insert(slot, Some(clean(spec, MAX_COLOR_SPEC)));
                }
            }
        }
    }
}

fn push_bounded<T>(stack: &mut Vec<T>, entry: T, limit: usize) {
    if stack.len() == limit {
        stack.remove(0);
    }
    stack.push(entry);
}
