//! Makes sure that a line which has lost some of its keys is never run.
//!
//! `rm -r /tmp/x` is a far cry from `rm -r /tmp/x/old`. So the rest of such a line is dropped too,
//! and what the shell already has of it is erased.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CTRL_C, CTRL_U, InputKind, InputPieces, Modes, is_ctrl_key};

/// Keys that were typed during an outage this long are dropped, since by then they may do harm.
pub const STALE_AFTER: Duration = Duration::from_secs(5);

/// The mode by which a Windows console asks for key events.
const WINDOWS_KEYS: u16 = 9001;

/// What reads the keys, which decides how a line is erased.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KeyReader {
    #[default]
    Plain,
    LineEditor,
    WindowsConsole,
    FullScreen,
}

impl KeyReader {
    /// `is_windows` if the box's config says so. A recent Windows console says so itself.
    pub fn of(modes: &Modes, is_windows: bool) -> Self {
        match modes.alternate {
            Some(_) => Self::FullScreen,
            None if is_windows || modes.private(WINDOWS_KEYS) == Some(true) => Self::WindowsConsole,
            None if modes.brackets_pastes() => Self::LineEditor,
            None => Self::Plain,
        }
    }

    /// Ctrl-E goes to the end of the line, and Ctrl-U erases all before. In an editor's vi mode it
    /// takes Esc and S, which do no harm in its other modes. A full-screen program may give any key
    /// another meaning, so it is sent none.
    fn erasing_keys(self) -> Option<&'static [u8]> {
        match self {
            Self::Plain => Some(b"\x05\x15"),
            Self::LineEditor => Some(b"\x1bS\x05\x15"),
            // Ctrl-End and Ctrl-Home erase there. Ctrl-E and Ctrl-U follow for Git Bash, and two
            // backspaces for a console that took those as text.
            Self::WindowsConsole => Some(b"\x1b[1;5F\x1b[1;5H\x05\x15\x7f\x7f"),
            Self::FullScreen => None,
        }
    }
}

/// The notice about keys that were lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineNotice {
    Dropped,
    /// Keys are still being dropped.
    Blocked,
}

impl LineNotice {
    pub fn text(self) -> &'static str {
        match self {
            Self::Dropped => "[boxterm: keys that could not be sent were dropped, with their line]",
            Self::Blocked => "[boxterm: keys were dropped; press Ctrl-C or Ctrl-U to type again]",
        }
    }
}

/// How much of a line has been typed.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineState {
    #[default]
    Empty,
    Begun,
    /// Keys were dropped from it. `has_head` if the shell has its beginning.
    Broken {
        has_head: bool,
    },
}

/// The keys that end a line.
#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Enter,
    /// Ctrl-C or Ctrl-U.
    Cancel,
}

/// The line that is being typed.
#[derive(Clone, Copy, Default)]
pub struct LineGuard {
    pub state: LineState,
    pub reader: KeyReader,
    pub notice: Option<LineNotice>,
    /// A key has gone through since the last notice.
    pub has_moved_on: bool,
}

impl LineGuard {
    pub fn begun() -> Self {
        Self { state: LineState::Begun, ..Self::default() }
    }

    /// For keys that go to the shell by another way, and are never dropped.
    pub fn note(&mut self, input: &[u8]) {
        if let (Some((piece, bytes)), LineState::Empty | LineState::Begun) =
            (last_keys(input), self.state)
        {
            self.state = if ends_line(piece, bytes) { LineState::Empty } else { LineState::Begun };
        }
    }

    /// Adds `input` to `out`, less the rest of a broken line.
    pub fn pass(&mut self, input: &[u8], out: &mut VecDeque<u8>) {
        for (piece, mut bytes) in InputPieces(input) {
            if !is_keys(piece) {
                out.extend(bytes);
                continue;
            }
            while let (LineState::Broken { has_head }, [_, ..]) = (self.state, bytes) {
                let (len, end) = first_line(piece, bytes);
                match end {
                    Some((LineEnd::Cancel, key_len)) => {
                        out.extend(&bytes[len - key_len..len]);
                        (self.state, self.has_moved_on) = (LineState::Empty, true);
                    }
                    Some((LineEnd::Enter, _)) => self.break_line(has_head, true, out),
                    None => {}
                }
                bytes = &bytes[len..];
            }
            if !bytes.is_empty() {
                out.extend(bytes);
                self.state =
                    if ends_line(piece, bytes) { LineState::Empty } else { LineState::Begun };
                self.has_moved_on = true;
            }
        }
    }

    /// `lost` will never reach the shell. Anything that must instead is added to `out`.
    pub fn lose(&mut self, lost: &[u8], out: &mut VecDeque<u8>) {
        let Some((piece, bytes)) = last_keys(lost) else { return };
        let has_head =
            matches!(self.state, LineState::Begun | LineState::Broken { has_head: true });
        self.break_line(has_head, ends_line(piece, bytes), out);
    }

    /// Its head is erased at once, so that nobody else's Enter can run it.
    fn break_line(&mut self, has_head: bool, has_ended: bool, out: &mut VecDeque<u8>) {
        let erase = self.reader.erasing_keys().filter(|_| has_head);
        out.extend(erase.unwrap_or_default());
        let has_head = has_head && erase.is_none();
        let is_over = has_ended && !has_head;
        self.state = if is_over { LineState::Empty } else { LineState::Broken { has_head } };
        self.tell(if is_over { LineNotice::Dropped } else { LineNotice::Blocked });
    }

    pub fn tell(&mut self, notice: LineNotice) {
        (self.notice, self.has_moved_on) = (Some(notice), false);
    }
}

fn last_keys(input: &[u8]) -> Option<(InputKind<'_>, &[u8])> {
    InputPieces(input).filter(|&(piece, _)| is_keys(piece)).last()
}

/// Replies and reports are the terminal's own doing, and no part of a line.
pub fn is_keys(piece: InputKind<'_>) -> bool {
    matches!(piece, InputKind::Typed(_) | InputKind::Click | InputKind::Unfinished)
}

/// How many of `bytes` there are up to the end of a line, and the key that ends it, with its length.
fn first_line(piece: InputKind<'_>, bytes: &[u8]) -> (usize, Option<(LineEnd, usize)>) {
    if let InputKind::Typed(Some(csi)) = piece {
        let is_cancel = [b'c', b'u'].into_iter().any(|letter| is_ctrl_key(letter, &csi));
        let is_enter = csi.name() == (0, 0, b'u') && csi.param(0, 0) == u16::from(b'\r');
        let end = is_cancel.then_some(LineEnd::Cancel).or(is_enter.then_some(LineEnd::Enter));
        return (bytes.len(), end.map(|end| (end, bytes.len())));
    }
    let end_of = |(at, byte): (usize, &u8)| match *byte {
        b'\r' | b'\n' => Some((at + 1, Some((LineEnd::Enter, 1)))),
        CTRL_C | CTRL_U => Some((at + 1, Some((LineEnd::Cancel, 1)))),
        _ => None,
    };
    bytes.iter().enumerate().find_map(end_of).unwrap_or((bytes.len(), None))
}

fn ends_line(piece: InputKind<'_>, bytes: &[u8]) -> bool {
    first_line(piece, &bytes[bytes.len() - 1..]).1.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the shell gets when `lost` goes missing between `before` and `after`.
    fn received(
        reader: KeyReader,
        [before, lost, after]: [&str; 3],
    ) -> (String, Option<LineNotice>) {
        let (mut line, mut out) = (LineGuard { reader, ..LineGuard::default() }, VecDeque::new());
        line.pass(before.as_bytes(), &mut out);
        line.lose(lost.as_bytes(), &mut out);
        line.pass(after.as_bytes(), &mut out);
        (String::from_utf8(out.into()).unwrap(), line.notice)
    }

    #[test]
    fn a_line_that_lost_keys_is_dropped_whole() {
        use LineNotice::*;
        for (keys, shell, notice) in [
            (["a\r", "b\r", "c\r"], "a\rc\r", Some(Dropped)),
            (["a", "b\r", "c\r"], "a\x05\x15c\r", Some(Dropped)),
            (["a", "b", "c\rd\r"], "a\x05\x15d\r", Some(Dropped)),
            (["", "b", "c\rd\r"], "d\r", Some(Dropped)),
            (["a", "b", "c\x1b[1;1R\x03d"], "a\x05\x15\x1b[1;1R\x03d", Some(Blocked)),
            (["a", "b", "c\x1b[99;5ud"], "a\x05\x15\x1b[99;5ud", Some(Blocked)),
            (["a", "\x1b[I\x1b[O", "b\r"], "ab\r", None),
        ] {
            assert_eq!(received(KeyReader::Plain, keys), (shell.into(), notice), "{keys:?}");
        }
    }

    #[test]
    fn a_full_screen_program_is_sent_no_key_that_the_user_did_not_press() {
        let shell = received(KeyReader::FullScreen, [":!rm a", "/b\r", "\r\x03:q\r"]);
        assert_eq!(shell, (":!rm a\x03:q\r".into(), Some(LineNotice::Blocked)));
    }
}
