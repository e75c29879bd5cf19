//! Undoes what a terminal added to a command's output.

use memchr::memchr3;
use serde::{Deserialize, Serialize};

use crate::protocol::Offset;
use crate::term::{ESC, cut_character_len};

/// What a terminal echoes for Ctrl-C and `Ctrl-\`, with what some shells add. The longer come first.
const INTERRUPT_ECHOES: [&str; 5] = ["^C\x1b]133;D;130\x07", "^C\r\n", "^C", "^\\\r\n", "^\\"];
/// Past this, a run's queries go unanswered.
const MAX_ECHOES: usize = 256;

/// What is in a run's part of the buffer, and was not printed by its command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TtyAdditions {
    /// From here on, there may be [`INTERRUPT_ECHOES`].
    interrupted_at: Option<Offset>,
    /// Each is left out from its offset on. It begins with `^` or ESC.
    echoes: Vec<(Offset, String)>,
    /// Where the terminal stopped putting a carriage return before each line feed, began again, and so on.
    line_end_changes: Vec<Offset>,
}

impl TtyAdditions {
    pub fn is_full(&self) -> bool {
        self.echoes.len() >= MAX_ECHOES
    }

    pub fn add(&mut self, from: Offset, text: String) {
        if self.echoes.iter().all(|(_, other)| *other != text) {
            self.echoes.push((from, text));
        }
    }

    pub fn add_interrupt(&mut self, from: Offset) {
        self.interrupted_at.get_or_insert(from);
    }

    /// Returns what a terminal would echo for `keys`.
    pub fn add_echo_of(&mut self, from: Offset, keys: &str) -> String {
        let shown = |c: char| match c {
            '\0'..' ' => format!("^{}", char::from(c as u8 + b'@')),
            _ => c.into(),
        };
        let echo = String::from_iter(keys.chars().map(shown));
        self.add(from, echo.clone());
        echo
    }

    pub fn adds_returns(&self, at: Offset) -> bool {
        self.line_end_changes.partition_point(|&change| change <= at).is_multiple_of(2)
    }

    pub fn set_adds_returns(&mut self, from: Offset, adds_returns: bool) {
        if self.adds_returns(from) != adds_returns {
            self.line_end_changes.push(from);
        }
    }

    /// Returns the command's own part of `bytes`, which begin at `start`, and how many of them that took.
    /// Unless they are the last, it leaves an end that more bytes could change.
    pub fn remove_from(&self, bytes: &[u8], start: Offset, is_last: bool) -> (Vec<u8>, usize) {
        let (mut own, mut at) = (Vec::with_capacity(bytes.len()), 0);
        while let Some(len) = memchr3(b'\r', b'^', ESC, &bytes[at..]) {
            own.extend(&bytes[at..at + len]);
            at += len;
            let (rest, offset) = (&bytes[at..], start + at as u64);
            let echoes = self.echoes.iter().filter(|(from, _)| *from <= offset);
            let is_interrupted = self.interrupted_at.is_some_and(|from| from <= offset);
            let interrupts = INTERRUPT_ECHOES.into_iter().filter(|_| is_interrupted);
            let mut echoes = interrupts.chain(echoes.map(|(_, echo)| &**echo)).map(str::as_bytes);
            let is_cut = |echo: &[u8]| echo.len() > rest.len() && echo.starts_with(rest);
            if !is_last && (rest == b"\r" || echoes.clone().any(is_cut)) {
                return (own, at);
            }
            at += match echoes.find(|echo| rest.starts_with(echo)) {
                Some(echo) => echo.len(),
                None if rest.starts_with(b"\r\n") && self.adds_returns(offset) => 1,
                None => {
                    own.push(rest[0]);
                    1
                }
            };
        }
        let rest = &bytes[at..];
        let len = rest.len() - if is_last { 0 } else { cut_character_len(rest) };
        own.extend(&rest[..len]);
        (own, at + len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn in_steps(additions: &TtyAdditions, bytes: &[u8], step: usize) -> Vec<Vec<u8>> {
        let (mut pieces, mut from) = (Vec::new(), 0);
        for to in (0..bytes.len()).step_by(step).chain([bytes.len()]) {
            let (piece, len) =
                additions.remove_from(&bytes[from..to], Offset(from as u64), to == bytes.len());
            pieces.push(piece);
            from += len;
        }
        pieces
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn what_was_printed_comes_back_in_whole_characters(
            before in "[\r\n^Cx界\\\\\x1b]{0,20}\\.",
            after in "[\r\n^Cx界\\\\\x1b]{0,20}",
            step in 1..9usize,
        ) {
            let (mut additions, cooked) = (TtyAdditions::default(), before.replace('\n', "\r\n"));
            additions.set_adds_returns(Offset(cooked.len() as u64), false);
            let pieces = in_steps(&additions, (cooked + &after).as_bytes(), step);
            let pieces = pieces.into_iter().map(|piece| String::from_utf8(piece).unwrap());
            prop_assert_eq!(pieces.collect::<String>(), before + &after);
        }
    }

    #[test]
    fn only_the_echo_of_what_was_typed_is_dropped() {
        let mut additions = TtyAdditions::default();
        additions.add_interrupt(Offset(5));
        additions.add_echo_of(Offset(5), "\x1b[1;2R");
        for step in 1..30 {
            let own = in_steps(&additions, b"^C\xff\r\n^C\r\nbye^[[1;2R^[[1R^\\^", step).concat();
            assert_eq!(own, b"^C\xff\nbye^[[1R^");
        }
    }
}
