//! What full-screen programs mostly print, taken in one pass with no tokens made of it.

use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::vte::ansi::{Color, NamedColor, Rgb};

use super::Screen;
use crate::term::{ESC, Modes, Sequence};

/// Enough for a style with two colours in RGB.
const MAX_PARAMS: usize = 12;
const MAX_PARAMS_LEN: usize = 64;
const COLORS: [NamedColor; 16] = {
    use NamedColor::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        White,
        BrightBlack,
        BrightRed,
        BrightGreen,
        BrightYellow,
        BrightBlue,
        BrightMagenta,
        BrightCyan,
        BrightWhite,
    ]
};
const FOREGROUND: Color = Color::Named(NamedColor::Foreground);
const BACKGROUND: Color = Color::Named(NamedColor::Background);

impl Screen {
    /// Takes ASCII, common styles, moves and erases in a row from the start of `bytes`, which is
    /// between two tokens. Returns how much that was. None of it scrolls.
    pub fn draw(&mut self, bytes: &[u8], modes: &mut Modes) -> usize {
        if !self.prints_plainly(modes) {
            return 0;
        }
        let mut rest = bytes;
        loop {
            let len = match rest {
                [ESC, b'[', ..] => self.draw_csi(rest, modes),
                // Curses begins each reset of the pen with it.
                [ESC, b'(', b'B', ..] if !modes.has_charsets[0] => 3,
                [b' '..=b'~', ..] => self.overwrite(rest),
                _ => 0,
            };
            if len == 0 {
                return bytes.len() - rest.len();
            }
            rest = &rest[len..];
        }
    }

    /// Returns the sequence's length, or 0 if it has left it alone.
    fn draw_csi(&mut self, bytes: &[u8], modes: &mut Modes) -> usize {
        let (mut params, mut last, mut len) = ([0u16; MAX_PARAMS], 0, 2);
        let mut number = 0;
        let action = loop {
            let Some(&byte) = bytes.get(len).filter(|_| len < MAX_PARAMS_LEN) else { return 0 };
            len += 1;
            match byte {
                b'0'..=b'9' if number < 1000 => number = number * 10 + u16::from(byte - b'0'),
                b';' if last + 1 < MAX_PARAMS => {
                    params[last] = std::mem::take(&mut number);
                    last += 1;
                }
                _ => break byte,
            }
        };
        params[last] = number;
        let bytes = &bytes[..len];
        match action {
            b'm' if self.set_pen(&params[..=last]).is_some() => modes.note_style(bytes),
            b'H' => self.go_to_address(params[0].max(1), params[1].max(1), modes),
            b'A'..=b'D' | b'G' | b'd' | b'K' | b'X' => {
                self.sequence(&Sequence::whole_csi(bytes), modes)
            }
            _ => return 0,
        }
        len
    }

    /// `None`, with nothing changed, if any attribute is a rare one.
    fn set_pen(&mut self, mut params: &[u16]) -> Option<()> {
        let pen = &mut self.cursor().template;
        let (mut fg, mut bg, mut flags) = (pen.fg, pen.bg, pen.flags);
        let named = |index: u16| Color::Named(COLORS[usize::from(index)]);
        while let Some(&param) = params.split_off_first() {
            match param {
                0 => (fg, bg, flags) = (FOREGROUND, BACKGROUND, Flags::empty()),
                1 => flags.insert(Flags::BOLD),
                2 => flags.insert(Flags::DIM),
                3 => flags.insert(Flags::ITALIC),
                4 => flags = flags.difference(Flags::ALL_UNDERLINES) | Flags::UNDERLINE,
                7 => flags.insert(Flags::INVERSE),
                22 => flags.remove(Flags::BOLD | Flags::DIM),
                23 => flags.remove(Flags::ITALIC),
                24 => flags.remove(Flags::ALL_UNDERLINES),
                27 => flags.remove(Flags::INVERSE),
                30..=37 => fg = named(param - 30),
                38 => fg = take_color(&mut params)?,
                39 => fg = FOREGROUND,
                40..=47 => bg = named(param - 40),
                48 => bg = take_color(&mut params)?,
                49 => bg = BACKGROUND,
                90..=97 => fg = named(param - 90 + 8),
                _ => return None,
            }
        }
        (pen.fg, pen.bg, pen.flags) = (fg, bg, flags);
        Some(())
    }
}

fn take_color(params: &mut &[u16]) -> Option<Color> {
    let mut next = || u8::try_from(*params.split_off_first()?).ok();
    match next()? {
        2 => Some(Color::Spec(Rgb { r: next()?, g: next()?, b: next()? })),
        5 => Some(Color::Indexed(next()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::protocol::Size;
    use crate::term::emulator::Model;
    use crate::term::noise;

    const NUMBER: &str =
        "(|0|1|2|3|4|4:3|5|7|2[2347]|3[0-9]|4[0-9]|9[0-9]|[34]8;5|[34]8;2;9|255|256|70000)";
    const SETTING: &str =
        "\x1b(\\([B0]|\\[4[hl]|\\[\\?(6|7|69)[hl]|\\[2;4[rs]|\\]8;;u?\x07|\\[58;5;1m|7|8|\\[3b)";

    proptest! {
        #![proptest_config(crate::seeded(3000))]
        #[test]
        fn the_short_cut_draws_what_tokens_do(
            pieces in proptest::collection::vec(prop_oneof![
                6 => proptest::string::bytes_regex(
                    &format!("\x1b\\[{NUMBER}(;{NUMBER}){{0,3}}[mmmHABCDGdKX][ab界]{{0,9}}")
                ).unwrap(),
                1 => proptest::string::bytes_regex(SETTING).unwrap(),
                1 => noise(2),
            ], 0..25),
            step in 1..200usize,
        ) {
            let bytes = pieces.concat();
            let [mut quick, mut plain] = [(); 2].map(|()| Model::new(Size { cols: 12, rows: 5 }, 0));
            bytes.chunks(step).for_each(|chunk| quick.feed(chunk));
            plain.feed_tokens(&bytes);
            prop_assert_eq!(quick.dump().escape_ascii().to_string(), plain.dump().escape_ascii().to_string());
            prop_assert_eq!((quick.offset(), quick.modes), (plain.offset(), plain.modes));
        }
    }
}
