//! SGR sequences, which set the pen.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::term::Term;
use alacritty_terminal::vte::ansi::{Attr, Handler};

use super::sequences::parse;
use super::{BLINK, Screen};

impl Screen {
    pub fn style(&mut self, sgr: &[u8]) {
        parse(&mut Pen(&mut self.term), sgr);
    }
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
