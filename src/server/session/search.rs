//! Looks for a pattern in a session's output, as it comes.

use regex::Regex;

use crate::protocol::Offset;
use crate::server::output::{Output, TextReader};
use crate::term::emulator::pause;

/// A match may be spread over this much text, however many reads that took.
const MAX_MATCH: usize = 16 * 1024;
/// Room for the character before a match.
const CONTEXT: usize = 8;

/// The state of one `wait --for`.
pub struct Search {
    pattern: Regex,
    reader: TextReader,
    /// Earlier text was dropped. The first character is then only there so that `^` and `\b` are
    /// judged rightly.
    is_cut: bool,
}

impl Search {
    /// Without `since`, it starts on the line that is being printed, where a match may have begun.
    pub fn new(pattern: Regex, since: Option<Offset>, output: &Output) -> Self {
        let reader = match since {
            Some(offset) => TextReader::since(offset, false),
            None => output.read_from_last_line(),
        };
        Self { pattern, reader, is_cut: false }
    }

    /// Searches what has been printed since the last time. Returns the text that matched.
    pub async fn run(&mut self, output: Output, screen_too: bool) -> Option<String> {
        loop {
            let has_more = self.reader.read_some(&output).await;
            if let Some(found) = self.find(has_more) {
                return Some(found);
            }
            if !has_more {
                break;
            }
            pause().await;
        }
        if !screen_too {
            return None;
        }
        let screen = output.open().await.screen_text(false, true).await;
        self.pattern.find(&screen).map(|found| found.as_str().into())
    }

    fn find(&mut self, has_more: bool) -> Option<String> {
        let text = &mut self.reader.plain.text;
        // Worked out each time, since backspaces can take the text back to nothing.
        let from = if self.is_cut { text.ceil_char_boundary(1) } else { 0 };
        // Where the text stops only for now, `$` or `\b` would match by mistake.
        let is_sure = |found: &regex::Match<'_>| !has_more || found.end() < text.len();
        let found = self.pattern.find_at(text, from).filter(is_sure);
        let found = found.map(|found| found.as_str().into());
        if text.len() > 2 * MAX_MATCH {
            text.drain(..text.floor_char_boundary(text.len() - MAX_MATCH - CONTEXT));
            self.is_cut = true;
        }
        found
    }
}
