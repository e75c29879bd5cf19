//! A session's output as plain text, with no emulator.

use super::Output;
use crate::protocol::Offset;
use crate::term::emulator::pause;
use crate::term::{PlainText, Scanner, Token, cut_character_len};

/// How far back the start of a line or a sequence is looked for.
const MAX_LINE: u64 = 4096;

/// Follows the output, and adds it to `plain`.
pub struct TextReader {
    pub plain: PlainText,
    /// `None` until it has begun.
    scanner: Option<Scanner>,
    /// What comes before this is scanned, and left out.
    since: u64,
}

impl TextReader {
    pub fn since(offset: Offset, styled: bool) -> Self {
        Self { plain: PlainText::new(styled), scanner: None, since: offset.0 }
    }

    /// Reads one step further. True if there is more.
    pub async fn read_some(&mut self, output: &Output) -> bool {
        let scanner =
            match self.scanner.take().filter(|scanner| scanner.offset() >= output.ring.start()) {
                Some(scanner) => scanner,
                None => output.clone().open().await.first_scanner(),
            };
        let scanner = self.scanner.insert(scanner);
        output.scan_some(scanner, |token, end| push_after(self.since, token, end, &mut self.plain))
    }
}

impl Output {
    /// The kept output after `offset`.
    pub async fn text_since(&self, offset: Offset, styled: bool) -> String {
        let mut reader = TextReader::since(offset, styled);
        while reader.read_some(self).await {
            pause().await;
        }
        reader.plain.text
    }

    /// A reader at the end, which has the text since the last line feed, if that is recent.
    pub fn read_from_last_line(&self) -> TextReader {
        let end = self.ring.end();
        let recent = self.ring.copy(end.saturating_sub(MAX_LINE)..end);
        let line = recent.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        // With sequences in it, the line may since have been cleared or drawn over.
        let is_plain = !line.windows(2).any(|pair| pair == b"\x1b[");
        let plain = self.last_text(if is_plain { line.len() as u64 } else { 0 });
        TextReader { plain, scanner: Some(self.scanner.clone()), since: 0 }
    }

    /// The last `len` bytes as text, which should be few.
    pub fn last_text(&self, len: u64) -> PlainText {
        let (mut plain, since) = (PlainText::default(), self.ring.end().saturating_sub(len));
        let from = since.saturating_sub(MAX_LINE).max(self.ring.start());
        let mut scanner = Scanner::restore(from, &[]);
        while self.scan_some(&mut scanner, |token, end| push_after(since, token, end, &mut plain)) {
        }
        plain
    }
}

/// Adds as much of a token that stops at `end` as comes after `since`. A character or a sequence
/// counts where it ends, since a read that stopped inside it gave none of it.
fn push_after(since: u64, token: Token<'_>, end: u64, plain: &mut PlainText) {
    let before = since.saturating_sub(end - token.width()) as usize;
    match token {
        _ if end <= since => {}
        Token::Text(text) => {
            plain.push(&Token::Text(&text[before - cut_character_len(&text[..before])..]))
        }
        Token::Sequence(_) => plain.push(&token),
    }
}
