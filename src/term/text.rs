//! Output as lines of text, for scripts.

use super::{SequenceKind, Token};

/// A move to the right stands for spaces, up to this many.
const MAX_GAP: u16 = 256;

/// Turns tokens into text. Nothing is overwritten: what a carriage return would draw over stays,
/// on a line of its own, so that a script can find every state of a progress bar.
#[derive(Default)]
pub struct PlainText {
    pub text: String,
    keep_styles: bool,
    /// The cursor has left the end of the line, so more text starts a new one.
    moved: bool,
    /// The text that has been taken stopped inside a line.
    is_in_line: bool,
}

impl PlainText {
    pub fn new(keep_styles: bool) -> Self {
        Self { keep_styles, ..Self::default() }
    }

    /// Hands over the text so far. What follows goes on from it.
    pub fn take(&mut self) -> String {
        self.is_in_line = !self.is_at_line_start();
        std::mem::take(&mut self.text)
    }

    fn is_at_line_start(&self) -> bool {
        if self.text.is_empty() { !self.is_in_line } else { self.text.ends_with('\n') }
    }

    pub fn push(&mut self, token: &Token<'_>) {
        let sequence = match token {
            Token::Text(text) => {
                let characters = text.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
                return characters.for_each(|c| self.push_char(c));
            }
            Token::Sequence(sequence) if sequence.kind == SequenceKind::Csi => sequence,
            Token::Sequence(_) => return,
        };
        let Some(csi) = sequence.csi() else { return };
        match csi.name() {
            (0, 0, b'm') if self.keep_styles => {
                self.text.push_str(&String::from_utf8_lossy(sequence.bytes));
            }
            (0, 0, b'C') => (0..csi.param(0, 1).min(MAX_GAP)).for_each(|_| self.push_char(' ')),
            (0, 0, b'H' | b'f' | b'd' | b'A' | b'B' | b'E' | b'F' | b'G') => self.moved = true,
            _ => {}
        }
    }

    fn push_char(&mut self, c: char) {
        let at_line_start = self.is_at_line_start();
        match c {
            '\r' => self.moved = true,
            '\n' => self.text.push('\n'),
            // With styles kept, the last character may be the end of one.
            '\x08' if !at_line_start && !self.keep_styles => {
                self.moved |= self.text.pop().is_none()
            }
            _ if c.is_control() && c != '\t' => {}
            _ => {
                if std::mem::take(&mut self.moved) && !at_line_start {
                    self.text.push('\n');
                }
                self.text.push(c);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scanner;

    #[test]
    fn sequences_go_and_overwritten_text_stays() {
        let mut plain = PlainText::new(false);
        let output = b"\x1b]0;t\x07\r\x1b[31mred\x1b[m\r\n10%\r20%\r\nax\x08b\x1b[2Cc";
        Scanner::default().scan(output, |token, _| plain.push(&token));
        assert_eq!(plain.text, "red\n10%\n20%\nab  c");
    }
}
