//! The sequences that set modes again, and those that undo them.

use super::{KittyKeys, Modes, ORIGIN, SYNCHRONISED};
use crate::term::{FOREGROUND_SLOT, color_name, put};

/// Puts the modes of a terminal in any state back as it starts. It moves the cursor, and leaves
/// alone what users set up themselves: colours, tab stops, blinking and the wheel.
pub const RESET_MODES: &str = "\x1b[<99u\x1b[=0u\x1b[>4m\x1b[?1l\x1b[?5l\x1b[?6l\x1b[?7h\x1b[?25h\
    \x1b[?45l\x1b[?69l\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?1015l\
    \x1b[?1016l\x1b[?2004l\x1b[?2026l\x1b[?2031l\x1b[?2048l\x1b[?9001l\x1b[4l\x1b[20l\x1b>\x1b[r\
    \x1b(B\x1b)B\x0f\x1b[0 q\x1b]8;;\x1b\\\x1b[0m";

impl Modes {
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

fn write_private(out: &mut Vec<u8>, mode: u16, on: bool) {
    put!(out, "\x1b[?{mode}{}", if on { 'h' } else { 'l' });
}

fn write_color_reset(out: &mut Vec<u8>, slot: u16) {
    match slot.checked_sub(FOREGROUND_SLOT) {
        Some(dynamic) => put!(out, "\x1b]{}\x1b\\", 110 + dynamic),
        None => put!(out, "\x1b]104;{slot}\x1b\\"),
    }
}
