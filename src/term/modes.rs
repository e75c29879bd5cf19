//! What a program has switched on in its terminal: all state but the cells and the cursor.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::query::{color_specs, palette_slot};
use super::{Csi, FOREGROUND_SLOT, SHIFT_OUT, Sequence, SequenceKind, color_name, put};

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

/// Puts the modes of a terminal in any state back as it starts. It moves the cursor, and leaves
/// alone what users set up themselves: colours, tab stops, blinking and the wheel.
pub const RESET_MODES: &str = "\x1b[<99u\x1b[=0u\x1b[>4m\x1b[?1l\x1b[?5l\x1b[?6l\x1b[?7h\x1b[?25h\
    \x1b[?45l\x1b[?69l\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?1015l\
    \x1b[?1016l\x1b[?2004l\x1b[?2026l\x1b[?2031l\x1b[?2048l\x1b[?9001l\x1b[4l\x1b[20l\x1b>\x1b[r\
    \x1b(B\x1b)B\x0f\x1b[0 q\x1b]8;;\x1b\\\x1b[0m";

/// More are ignored.
const MAX_SETTINGS: usize = 64;
/// A terminal is taken to start with any other mode off.
const INITIALLY_ON: [&str; 7] = ["?2", "?8", "?1034", "?1035", "?1070", "12", "34"];
/// To set one again would clear the screen, or leave the terminal unable to read what follows.
const ONLY_UNDONE: [&str; 3] = ["?2", "?3", "?38"];
const SHIFT: &str = "ESC shift";

/// How each OSC that is remembered begins, and the one that undoes it. The user's own shell announces
/// its directory again by itself.
const STRINGS: [(&str, Option<&str>); 16] = [
    ("1;", None),
    ("7;", None),
    ("9;4;", Some("9;4;0")),
    ("9;9;", None),
    ("13;", Some("113")),
    ("14;", Some("114")),
    ("15;", Some("115")),
    ("16;", Some("116")),
    ("17;", Some("117")),
    ("18;", Some("118")),
    ("19;", Some("119")),
    ("22;", Some("22;")),
    ("633;P;Cwd=", None),
    ("1337;CurrentDir=", None),
    ("1337;RemoteHost=", None),
    ("1337;SetBadgeFormat=", Some("1337;SetBadgeFormat=")),
];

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
        } else if sequence.kind == SequenceKind::Shift {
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

    /// Sets the keyboard flags of the screen that the terminal is on.
    pub fn write_kitty_keys(&self, alternate: bool, out: &mut Vec<u8>) {
        let kitty = &self.kitty[usize::from(alternate)];
        for (depth, &flags) in kitty.pushed_over.iter().chain([&kitty.current]).enumerate() {
            match (depth, flags) {
                (0, 0) => {}
                (0, _) => put!(out, "\x1b[={flags}u"),
                _ => put!(out, "\x1b[>{flags}u"),
            }
        }
    }

    /// Takes a reset terminal to these modes, but for those that go with drawing a screen: the
    /// alternate screen, its keyboard flags, margins, origin, charsets and the pen.
    pub fn write(&self, out: &mut Vec<u8>) {
        for (&mode, &on) in &self.saved {
            write_private(out, mode, on);
            put!(out, "\x1b[?{mode}s");
            write_private(out, mode, Self::default().is_on(mode));
        }
        let switches = self.switched.iter().map(|(&mode, &on)| (mode, on));
        let mouse = [self.mouse_tracking, self.mouse_encoding].into_iter().flatten();
        for (mode, on) in switches.chain(mouse.map(|mode| (mode, true))) {
            if mode != ORIGIN && mode != SYNCHRONISED {
                write_private(out, mode, on);
            }
        }
        for (is_set, set, _) in self.flags() {
            out.extend(if is_set { set.as_bytes() } else { &[] });
        }
        if self.cursor_shape != 0 {
            put!(out, "\x1b[{} q", self.cursor_shape);
        }
        if self.modify_other_keys != 0 {
            put!(out, "\x1b[>4;{}m", self.modify_other_keys);
        }
        for title in &self.title_stack {
            put!(out, "\x1b]2;{title}\x1b\\\x1b[22;2t");
        }
        if !self.title.is_empty() || !self.title_stack.is_empty() {
            put!(out, "\x1b]2;{}\x1b\\", self.title);
        }
        for (&slot, color) in &self.colors {
            match color {
                Some(spec) => put!(out, "\x1b]{};{spec}\x1b\\", color_name(slot)),
                None => write_color_reset(out, slot),
            }
        }
        self.others.write(out);
    }

    /// Takes a reset terminal to these modes and to their screen, with nothing drawn.
    pub fn write_with_screen(&self, out: &mut Vec<u8>) {
        self.write_kitty_keys(false, out);
        if let Some(mode) = self.alternate {
            write_private(out, mode, true);
            self.write_kitty_keys(true, out);
        }
        self.write(out);
    }

    /// Sets one of [`Self::SET_LAST`] to its present value. A screen is never left held back.
    pub fn write_last(&self, mode: u16, out: &mut Vec<u8>) {
        write_private(out, mode, mode != SYNCHRONISED && self.private(mode) == Some(true));
    }

    /// Resets each colour that the program ever set.
    pub fn write_color_resets(&self, out: &mut Vec<u8>) {
        self.colors.keys().for_each(|&slot| write_color_reset(out, slot));
    }

    /// Undoes what is set, and nothing else. On the primary screen the cursor stays.
    pub fn write_undo(&self, out: &mut Vec<u8>) {
        let undo_kitty = |kitty: &KittyKeys, out: &mut Vec<u8>| {
            if !kitty.pushed_over.is_empty() {
                put!(out, "\x1b[<{}u", kitty.pushed_over.len());
            }
            if *kitty.pushed_over.first().unwrap_or(&kitty.current) != 0 {
                out.extend(b"\x1b[=0u");
            }
        };
        self.others.write_undo(out);
        if let Some(mode) = self.alternate {
            undo_kitty(&self.kitty[1], out);
            write_private(out, mode, false);
        }
        undo_kitty(&self.kitty[0], out);
        // Both send the cursor home.
        if self.has_margins {
            out.extend(b"\x1b7\x1b[r\x1b8");
        }
        if self.origin() {
            out.extend(b"\x1b[?6l\x1b[9999H");
        }
        for (&mode, &on) in self.switched.iter().filter(|(mode, _)| **mode != ORIGIN) {
            write_private(out, mode, !on);
        }
        for mode in [self.mouse_tracking, self.mouse_encoding].into_iter().flatten() {
            write_private(out, mode, false);
        }
        let others = [
            (self.cursor_shape != 0, "\x1b[0 q"),
            (self.modify_other_keys != 0, "\x1b[>4m"),
            (self.has_charsets[0], "\x1b(B"),
            (self.has_charsets[1], "\x1b)B"),
            (self.in_link, "\x1b]8;;\x1b\\"),
            // Leaving the alternate screen brings back an older pen.
            (self.styled || self.alternate.is_some(), "\x1b[0m"),
        ];
        for (is_set, undo) in self.flags().map(|(on, _, undo)| (on, undo)).into_iter().chain(others)
        {
            out.extend(if is_set { undo.as_bytes() } else { &[] });
        }
        out.extend(b"\x1b[23;2t".repeat(self.title_stack.len()));
        for (&slot, _) in self.colors.iter().filter(|(_, color)| color.is_some()) {
            write_color_reset(out, slot);
        }
    }

    /// (is set, how to set it, how to undo it)
    fn flags(&self) -> [(bool, &'static str, &'static str); 4] {
        [
            (self.keypad, "\x1b=", "\x1b>"),
            (self.insert, "\x1b[4h", "\x1b[4l"),
            (self.newline, "\x1b[20h", "\x1b[20l"),
            (self.shifted, "\x0e", "\x0f"),
        ]
    }
}

fn push_bounded<T>(stack: &mut Vec<T>, entry: T, limit: usize) {
    if stack.len() == limit {
        stack.remove(0);
    }
    stack.push(entry);
}

fn write_private(out: &mut Vec<u8>, mode: u16, on: bool) {
    put!(out, "\x1b[?{mode}{}", if on { 'h' } else { 'l' });
}

fn write_color_reset(out: &mut Vec<u8>, slot: u16) {
    match slot.checked_sub(FOREGROUND_SLOT) {
        Some(dynamic) => put!(out, "\x1b]{}\x1b\\", 110 + dynamic),
        None => put!(out, "\x1b]104;{slot}\x1b\\"),
    }
}

/// One setting of a terminal: the sequences that set it and undo it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TerminalSetting {
    set: String,
    undo: String,
}

/// What a terminal remembers that boxterm itself has no use for: any other mode, the working
/// directory, the pointer's shape and so on. Each is kept as the sequence that set it.
///
/// Those that are not as a terminal starts. A name begins with `OSC` for a string, and with `ESC` for
/// what changes how characters are drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherSettings(BTreeMap<String, TerminalSetting>);

impl OtherSettings {
    /// `mark` is `?` for a private mode, and otherwise empty.
    pub fn set_mode(&mut self, mark: &str, mode: u16, on: bool) {
        let name = format!("{mark}{mode}");
        let sequence = |on| match (name.as_str(), on) {
            ("?2", true) => "\x1b<".into(),
            _ => format!("\x1b[{name}{}", if on { 'h' } else { 'l' }),
        };
        self.put(&name, sequence(on), sequence(INITIALLY_ON.contains(&name.as_str())));
    }

    pub fn private_mode(&self, mode: u16) -> bool {
        let name = format!("?{mode}");
        self.0.contains_key(&name) != INITIALLY_ON.contains(&name.as_str())
    }

    pub fn apply(&mut self, sequence: &Sequence<'_>) {
        let text = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, "");
        let mut put = |name: &str, undo: &str| {
            self.put(name, format!("\x1b{}", text(sequence.bytes)), format!("\x1b{undo}"))
        };
        match (sequence.csi().map(|csi| (csi.name(), csi.param(0, 0))), sequence.escape()) {
            (Some(((b'>', 0, b'm'), resource @ (1..=3 | 5..))), _) => {
                put(&format!(">{resource}m"), &format!("[>{resource}m"))
            }
            (Some(((b'>', 0, b's'), _)), _) => put("shift and mouse", "[>0s"),
            (Some(((b'>', 0, b'p'), _)), _) => put("pointer", "[>1p"),
            (Some(((0, b'"', b'q'), _)), _) => put("ESC protection", "[0\"q"),
            (Some(((0, b'!', b'p'), _)), _) => self.0.retain(|name, _| !name.starts_with("ESC")),
            (_, Some(b" F" | b" G")) => put("8-bit replies", " F"),
            (_, Some(b"%@" | b"%G")) => put("ESC encoding", "%G"),
            // The emulator has line drawing in these two.
            (_, Some(&[set @ (b'(' | b')'), b'0'])) => {
                self.0.remove(&format!("ESC {}", char::from(set)));
            }
            (_, Some(&[set @ b'('..=b'+', ..])) => {
                put(&format!("ESC {}", char::from(set)), &format!("{}B", char::from(set)))
            }
            (_, Some(b"n" | b"o")) => {
                self.put(SHIFT, format!("\x1b{}", text(sequence.bytes)), "\x0f".into())
            }
            (_, Some(b"<")) => self.set_mode("?", 2, true),
            (_, Some(b"c")) => self.0.retain(|name, _| name.starts_with("OSC")),
            _ if sequence.kind == SequenceKind::Shift => drop(self.0.remove(SHIFT)),
            _ => {
                let Some((start, undo)) = string_of(sequence) else { return };
                let osc = |payload: &str| format!("\x1b]{payload}\x1b\\");
                let (set, undo) = (osc(&text(sequence.payload())), undo.map(osc));
                self.put(&format!("OSC {start}"), set, undo.unwrap_or_default());
            }
        }
    }

    fn put(&mut self, name: &str, set: String, undo: String) {
        self.0.remove(name);
        if set != undo && self.0.len() < MAX_SETTINGS {
            self.0.insert(name.into(), TerminalSetting { set, undo });
        }
    }

    /// Keeps those that do not affect where or how characters are drawn.
    pub fn forget_drawing(&mut self) {
        self.0.retain(|name, _| {
            !name.starts_with("ESC") && name != "?69" && !ONLY_UNDONE.contains(&name.as_str())
        });
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let settings = self.0.iter().filter(|(name, _)| !ONLY_UNDONE.contains(&name.as_str()));
        settings.for_each(|(_, setting)| out.extend(setting.set.bytes()));
    }

    pub fn write_undo(&self, out: &mut Vec<u8>) {
        self.0.values().for_each(|setting| out.extend(setting.undo.bytes()));
    }
}

/// True for an OSC that sets something which lasts, or undoes that.
pub fn is_remembered(sequence: &Sequence<'_>) -> bool {
    string_of(sequence).is_some()
}

fn string_of(sequence: &Sequence<'_>) -> Option<(&'static str, Option<&'static str>)> {
    let payload = sequence.payload();
    let is_query = payload.windows(2).any(|pair| pair == b";?");
    if sequence.kind != SequenceKind::Osc || !sequence.is_whole() || is_query {
        return None;
    }
    STRINGS.into_iter().find(|(start, undo)| {
        payload.starts_with(start.as_bytes()) || undo.is_some_and(|undo| payload == undo.as_bytes())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Scanner, Token};

    const EVERYTHING: &str = "\x1b[>1u\x1b[?1;2004;1002;1006;1004;6h\x1b[?25;7l\x1b=\x1b[4h\x1b[>4;2m\
        \x1b[5 q\x1b[2;9r\x1b(0\x0e\x1b[31m\x1b]8;;http://x\x07\x1b[?1049h\x1b[>3u\x1b[?2026h";

    fn feed(modes: &mut Modes, bytes: &[u8]) {
        Scanner::default().scan(bytes, |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.apply(&sequence);
            }
        });
    }

    fn after(output: &str) -> Modes {
        let mut modes = Modes::default();
        feed(&mut modes, output.as_bytes());
        modes
    }

    fn undo(modes: &Modes) -> String {
        let mut out = Vec::new();
        modes.write_undo(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn undoing_leaves_nothing_set() {
        let undone = after(&format!("{EVERYTHING}{}", undo(&after(EVERYTHING))));
        assert_eq!(undone, Modes::default());
    }

    #[test]
    fn only_what_is_set_is_undone() {
        assert_eq!(undo(&after("\x1b[?1049h\x1b[?1000h\x1b[?1000;1049l\x1b[1mx\x1b[m")), "");
        assert_eq!(undo(&after("\x1b[?2004h\x1b]11;#102030\x07")), "\x1b[?2004l\x1b]111\x1b\\");
    }

    #[test]
    fn the_blind_reset_covers_every_mode() {
        let reset = after(&format!("{EVERYTHING}\x1b[<99u\x1b[?1049l{RESET_MODES}"));
        assert_eq!(reset, Modes::default());
    }

    #[test]
    fn each_screen_has_its_own_keyboard_flags() {
        assert_eq!(after("\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[=8;2u").kitty_flags(), 11);
        assert_eq!(after("\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[?1049l").kitty_flags(), 1);
    }

    #[test]
    fn stacks_are_bounded() {
        let modes = after(&"\x1b[>1u\x1b[22t".repeat(5000));
        assert_eq!(modes.kitty[0].pushed_over.len(), MAX_KITTY_DEPTH);
        assert_eq!(modes.title_stack.len(), MAX_TITLE_DEPTH);
    }

    #[test]
    fn a_popped_title_comes_back() {
        assert_eq!(after("\x1b]0;shell\x07\x1b[22;0t\x1b]2;vim\x07\x1b[23;0t").title, "shell");
    }

    const UNLISTED: &str = "\x1b[?69;7727h\x1b[?8l\x1b[2h\x1b[12l\x1b[>1;2m\x1b[>1s\x1b G\x1b(A\x1b*0\x1bn\
        \x1b]22;pointer\x07\x1b]17;#102030\x07\x1b]9;4;1;50\x07";

    #[test]
    fn modes_that_are_on_no_list_are_undone_too() {
        let undo = undo(&after(UNLISTED));
        for part in ["[?69l", "[?7727l", "[?8h", "[2l", "[12h", "[>1m", " F", "(B", "*B", "]9;4;0"]
        {
            assert!(undo.contains(&format!("\x1b{part}")), "{part} in {undo:?}");
        }
        assert_eq!(after(&format!("{UNLISTED}{undo}")), Modes::default());
    }

    #[test]
    fn all_that_is_remembered_is_set_again() {
        let set = format!(
            "\x1b[?1000h\x1b[?1000;7s\x1b[?1000l\x1b]7;file:///old\x07\x1b]7;file:///srv\x07{UNLISTED}"
        );
        let mut written = Vec::new();
        after(&set).write(&mut written);
        let written = String::from_utf8(written).unwrap();
        assert!(written.contains("\x1b]7;file:///srv\x1b\\") && !written.contains("old"));
        assert_eq!(after(&written), after(&set));
        assert_eq!(after(&format!("{written}\x1b[?1000r")).private(1000), Some(true));
    }

    #[test]
    fn a_query_or_a_control_is_never_remembered() {
        let mut written = Vec::new();
        after("\x1b]17;?\x07\x1b]22;?pointer\x07\x1b]7;a\u{9b}6n\x07\x1b[?3h").write(&mut written);
        assert_eq!(written, b"\x1b]7;a6n\x1b\\");
    }
}
