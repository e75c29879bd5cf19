//! A session's output as text.

use super::Output;
use super::paint::{Detail, Painter};
use crate::vt::{PlainText, Token};

/// Scrolled-off lines are collected after each step, so the emulator never holds many.
const HISTORY_STEP: usize = 512;
/// Room for a step of line feeds, or for a whole screen pushed off by a resize.
const HISTORY_LINES: usize = 4096;
/// How far back the line that is being printed is looked for.
const MAX_LINE: u64 = 4096;

impl Output {
    /// The screen, without the blank rows at its end. `join` keeps a wrapped line in one piece.
    pub fn screen_text(&mut self, styled: bool, join: bool) -> String {
        let mut painter = painter(styled);
        self.model_at(self.end()).paint_screen(&mut painter, join);
        into_text(painter)
    }

    /// All that a terminal would show after a replay: its scrollback, then its screen.
    pub fn history_text(&self, styled: bool) -> String {
        let mut painter = painter(styled);
        let mut model = self.copy_of_base(HISTORY_LINES);
        loop {
            let to = self.end().min(model.offset() + HISTORY_STEP as u64);
            self.advance(&mut model, to, false);
            model.drain_history(&mut painter);
            if to == self.end() {
                break;
            }
        }
        model.paint_screen(&mut painter, true);
        into_text(painter)
    }

    /// The text since the last line feed, if that is recent.
    pub fn line_so_far(&self) -> PlainText {
        let recent = self.bytes(self.end().saturating_sub(MAX_LINE)..self.end());
        let len = recent.iter().rev().take_while(|&&byte| byte != b'\n').count();
        let is_plain = !recent[recent.len() - len..].windows(2).any(|pair| pair == b"\x1b[");
        // With sequences in it, the line may since have been cleared or drawn over.
        self.text_since(self.end() - if is_plain { len as u64 } else { 0 }, false)
    }

    /// The kept output after `offset`.
    pub fn text_since(&self, offset: u64, styled: bool) -> PlainText {
        let mut plain = PlainText::new(styled);
        self.scan_kept(|token, end| {
            let before = offset.saturating_sub(end - token.width()) as usize;
            match token {
                _ if end <= offset => {}
                Token::Text(text) => plain.push(&Token::Text(&text[before..])),
                Token::Sequence(_) => plain.push(&token),
            }
        });
        plain
    }
}

fn painter(styled: bool) -> Painter {
    Painter::new(if styled { Detail::Styles } else { Detail::Text })
}

fn into_text(painter: Painter) -> String {
    let text = String::from_utf8_lossy(&painter.out);
    match text.trim_end_matches('\n') {
        "" => String::new(),
        lines => format!("{lines}\n"),
    }
}
