//! SGR sequences, which set the pen.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::term::Term;
use alacritty_terminal::vte::ansi::{Attr, Color, Handler, NamedColor};

use super::sequences::parse;
use super::{BLINK, Screen};

const COLORS: [NamedColor; 8] = {
    use NamedColor::*;
    [Black, Red, Green, Yellow, Blue, Magenta, Cyan, White]
};

impl Screen {
    pub fn style(&mut self, sgr: &[u8]) {
        let params = || sgr[2..sgr.len() - 1].split(|&byte| byte == b';').map(common_attribute);
        if params().all(|attribute| attribute.is_some()) {
            params().flatten().for_each(|attribute| self.term.terminal_attribute(attribute));
        } else {
            parse(&mut Pen(&mut self.term), sgr);
        }
    }
}

/// What most coloured output consists of. The crate's parser takes several times as long.
fn common_attribute(param: &[u8]) -> Option<Attr> {
    Some(match param {
        b"" | b"0" | b"00" => Attr::Reset,
        b"1" | b"01" => Attr::Bold,
        [b'3', digit @ b'0'..=b'7'] => {
            Attr::Foreground(Color::Named(COLORS[usize::from(digit - b'0')]))
        }
        _ => return None,
    })
}

/// Takes SGR attributes, with those that the crate drops or misreads.
struct Pen<'a>(&'a mut Term<VoidListener>);

impl Handler for Pen<'_> {
    fn terminal_attribute(&mut self, attribute: Attr) {
        let flags = &mut self.0.grid_mut().cursor.template.flags;
        match attribute {
            Attr::BlinkSlow | Attr::BlinkFast => flags.insert(BLINK),
            Attr::CancelBlink => flags.remove(BLINK),
            Attr::CancelBold => self.0.terminal_attribute(Attr::DoubleUnderline),
            _ => self.0.terminal_attribute(attribute),
        }
    }
}
