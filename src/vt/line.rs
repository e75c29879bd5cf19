//! Makes sure that a line which has lost some of its keys is never run.
//!
//! `rm -r /tmp/x` is a far cry from `rm -r /tmp/x/old`. So the rest of such a line is dropped too,
//! and what the shell already has of it is erased.

use std::collections::VecDeque;

use super::{CTRL_C, CTRL_U, Input, InputPieces, is_ctrl_key};

/// Ctrl-E and Ctrl-U: to the end of the line, and erase all before. A plain terminal, which has no
/// use for the first, erases that too.
const ERASE_LINE: &[u8] = b"\x05\x15";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineNotice {
    Dropped,
    DroppedWithLine,
    /// Keys are still being dropped.
    Blocked,
}

impl LineNotice {
    pub fn text(self) -> &'static str {
        match self {
            Self::Dropped => "[boxterm: keys that could not be sent were dropped]",
            Self::DroppedWithLine => {
                "[boxterm: keys that could not be sent were dropped, with their line]"
            }
            Self::Blocked => "[boxterm: keys were dropped; press Ctrl-C or Ctrl-U to type again]",
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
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
enum End {
    Enter,
    /// Ctrl-C or Ctrl-U.
    Cancel,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    state: State,
    /// A full-screen program may give the erasing keys another meaning, so it is sent none.
    pub is_full_screen: bool,
    pub notice: Option<LineNotice>,
    pub has_moved_on: bool,
}

impl Line {
    pub fn begun() -> Self {
        Self { state: State::Begun, ..Self::default() }
    }

    /// Goes back to an earlier point in the typing.
    pub fn rewind(&mut self, earlier: Self) {
        self.state = earlier.state;
    }

    /// Adds `input` to `out`, less the rest of a broken line.
    pub fn pass(&mut self, input: &[u8], out: &mut VecDeque<u8>) {
        for (piece, mut bytes) in InputPieces(input) {
            if !is_keys(piece) {
                out.extend(bytes);
                continue;
            }
            while let (State::Broken { has_head }, [_, ..]) = (self.state, bytes) {
                let (len, end) = first_line(piece, bytes);
                match end {
                    Some((End::Cancel, key_len)) => {
                        out.extend(&bytes[len - key_len..len]);
                        (self.state, self.has_moved_on) = (State::Empty, true);
                    }
                    Some((End::Enter, _)) => self.end_broken(has_head, out),
                    None => {}
                }
                bytes = &bytes[len..];
            }
            if !bytes.is_empty() {
                out.extend(bytes);
                self.state = if ends_line(piece, bytes) { State::Empty } else { State::Begun };
                self.has_moved_on = true;
            }
        }
    }

    /// `lost` will never reach the shell. Anything that must instead is added to `out`.
    pub fn lose(&mut self, lost: &[u8], out: &mut VecDeque<u8>) {
        let Some((piece, bytes)) = InputPieces(lost).filter(|&(piece, _)| is_keys(piece)).last()
        else {
            return;
        };
        let has_head = matches!(self.state, State::Begun | State::Broken { has_head: true });
        self.state = State::Broken { has_head };
        self.tell(LineNotice::Blocked);
        if ends_line(piece, bytes) {
            self.end_broken(has_head, out);
        }
    }

    fn end_broken(&mut self, has_head: bool, out: &mut VecDeque<u8>) {
        if has_head && self.is_full_screen {
            return self.tell(LineNotice::Blocked);
        }
        out.extend(if has_head { ERASE_LINE } else { b"" });
        self.state = State::Empty;
        self.tell(if has_head { LineNotice::DroppedWithLine } else { LineNotice::Dropped });
    }

    fn tell(&mut self, notice: LineNotice) {
        (self.notice, self.has_moved_on) = (Some(notice), false);
    }
}

/// Replies and reports are the terminal's own doing, and no part of a line.
fn is_keys(piece: Input<'_>) -> bool {
    matches!(piece, Input::Typed(_) | Input::Unfinished)
}

/// How many of `bytes` there are up to the end of a line, and the key that ends it, with its length.
fn first_line(piece: Input<'_>, bytes: &[u8]) -> (usize, Option<(End, usize)>) {
    if let Input::Typed(Some(csi)) = piece {
        let is_cancel = [b'c', b'u'].into_iter().any(|letter| is_ctrl_key(letter, &csi));
        let is_enter = csi.name() == (0, 0, b'u') && csi.param(0, 0) == u16::from(b'\r');
        let end = is_cancel.then_some(End::Cancel).or(is_enter.then_some(End::Enter));
        return (bytes.len(), end.map(|end| (end, bytes.len())));
    }
    let end_of = |(at, byte): (usize, &u8)| match *byte {
        b'\r' | b'\n' => Some((at + 1, Some((End::Enter, 1)))),
        CTRL_C | CTRL_U => Some((at + 1, Some((End::Cancel, 1)))),
        _ => None,
    };
    bytes.iter().enumerate().find_map(end_of).unwrap_or((bytes.len(), None))
}

fn ends_line(piece: Input<'_>, bytes: &[u8]) -> bool {
    first_line(piece, &bytes[bytes.len() - 1..]).1.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the shell gets when `lost` goes missing between `before` and `after`.
    fn received(
        is_full_screen: bool,
        [before, lost, after]: [&str; 3],
    ) -> (String, Option<LineNotice>) {
        let (mut line, mut out) = (Line { is_full_screen, ..Line::default() }, VecDeque::new());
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
            (["a", "b\r", "c\r"], "a\x05\x15c\r", Some(DroppedWithLine)),
            (["a", "b", "c\rd\r"], "a\x05\x15d\r", Some(DroppedWithLine)),
            (["", "b", "c\rd\r"], "d\r", Some(Dropped)),
            (["a", "b", "c\x1b[1;1R\x03d"], "a\x1b[1;1R\x03d", Some(Blocked)),
            (["a", "b", "c\x1b[99;5ud"], "a\x1b[99;5ud", Some(Blocked)),
            (["a", "\x1b[I\x1b[O", "b\r"], "ab\r", None),
        ] {
            assert_eq!(received(false, keys), (shell.into(), notice), "{keys:?}");
        }
    }

    #[test]
    fn a_full_screen_program_is_sent_no_key_that_the_user_did_not_press() {
        let shell = received(true, [":!rm a", "/b\r", "\r\x03:q\r"]);
        assert_eq!(shell, (":!rm a\x03:q\r".into(), Some(LineNotice::Blocked)));
    }
}
