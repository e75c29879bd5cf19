//! Keeps the echo of what `run` types out of a session's output.

use memchr::{memmem, memrchr};

use super::{Found, Marker};
use crate::vt::{Scanner, Sequence, Token, is_one_off};

/// An echo is far shorter, so this much is something else.
const MAX_HELD: usize = 64 * 1024;

#[derive(Default)]
pub struct Echo {
    hiding: Option<Box<Hiding>>,
    /// Output that has passed, and has yet to be taken.
    passed: Vec<u8>,
}

struct Hiding {
    until: Marker,
    what: Typed,
    held: Vec<u8>,
}

#[derive(PartialEq)]
enum Typed {
    /// A line editor draws this as it likes. All is held, to be shown after all if no shell answers.
    FirstLine,
    /// The terminal echoes this as it is, so other lines can pass.
    Script,
}

impl Echo {
    pub fn hide_first_line(&mut self, until: Marker) {
        self.hide(Typed::FirstLine, until);
    }

    pub fn hide_script(&mut self, until: Marker) {
        self.hide(Typed::Script, until);
    }

    fn hide(&mut self, what: Typed, until: Marker) {
        self.stop_hiding();
        self.hiding = Some(Hiding { until, what, held: Vec::new() }.into());
    }

    pub fn stop_hiding(&mut self) {
        self.passed.extend(self.hiding.take().into_iter().flat_map(|hiding| hiding.held));
    }

    pub fn is_hiding(&self) -> bool {
        self.hiding.is_some()
    }

    /// Adds a line to the output.
    pub fn show(&mut self, line: &str) {
        self.passed.extend([line.as_bytes(), b"\r\n"].concat());
    }

    pub fn has_passed_some(&self) -> bool {
        !self.passed.is_empty()
    }

    pub fn take_passed(&mut self, most: usize) -> Vec<u8> {
        let rest = self.passed.split_off(most.min(self.passed.len()));
        std::mem::replace(&mut self.passed, rest)
    }

    pub fn sift(&mut self, bytes: &[u8]) {
        let Some(Hiding { until, what, held }) = self.hiding.as_deref_mut() else {
            return self.passed.extend(bytes);
        };
        held.extend(bytes);
        let (done, is_over) = match (until.find(held), what) {
            (Found::Whole { start, end, .. }, Typed::FirstLine) => {
                // First, so that it is in the buffer however little room that has.
                self.passed.extend(&held[start..end]);
                pass_around_first_line(&held[..start], &mut self.passed);
                (end, true)
            }
            (Found::NotBefore(_), Typed::FirstLine) => (0, false),
            (found, Typed::Script) => {
                let (end, is_over) = match found {
                    Found::Whole { start, .. } => (start, true),
                    Found::NotBefore(_) => (line_start(held), false),
                };
                let is_echo =
                    |line: &&[u8]| line.starts_with(b": '") || line.trim_ascii().is_empty();
                let lines = held[..end].split_inclusive(|&byte| byte == b'\n');
                lines.filter(|line| !is_echo(line)).for_each(|line| self.passed.extend(line));
                (end, is_over)
            }
        };
        held.drain(..done);
        if is_over || held.len() > MAX_HELD {
            self.stop_hiding();
        }
    }
}

fn line_start(bytes: &[u8]) -> usize {
    memrchr(b'\n', bytes).map_or(0, |at| at + 1)
}

/// Passes the lines that a background job printed before the echo, and the modes that the shell set.
fn pass_around_first_line(bytes: &[u8], passed: &mut Vec<u8>) {
    let (others, echo) =
        bytes.split_at(line_start(&bytes[..memmem::find(bytes, b"eval").unwrap_or(0)]));
    passed.extend(others);
    Scanner::default().scan(echo, |token, _| match token {
        Token::Sequence(sequence) if sets_mode(&sequence) => passed.extend(sequence.bytes),
        _ => {}
    });
}

/// A prompt mark counts as one, since a terminal follows those too.
fn sets_mode(sequence: &Sequence<'_>) -> bool {
    let is_mode = sequence.csi().is_some_and(|csi| csi.prefix != 0 || csi.intermediate != 0)
        || matches!(sequence.escape(), Some(b"=" | b">"))
        || sequence.osc().is_some_and(|(number, _)| number == 133);
    is_mode && sequence.is_whole() && !is_one_off(sequence)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::session::run::Markers;

    fn passed(mut echo: Echo, bytes: &str, step: usize) -> String {
        bytes.as_bytes().chunks(step).for_each(|chunk| echo.sift(chunk));
        echo.stop_hiding();
        String::from_utf8(echo.take_passed(usize::MAX)).unwrap()
    }

    #[test]
    fn only_the_echo_is_hidden_however_it_is_split() {
        let markers = Markers::random();
        let [hello, begin] =
            [markers.hello(), markers.begin()].map(|marker| marker.opener() + "\x07");
        let line =
            "log 1\r\n\x07\x1b[7m eval \"$(\r\n)\"\x1b[A\x1b[6n\x1b]0;eval\x07\r\n\x1b[?2004l\r";
        for step in 1..200 {
            let hiding = |hide: fn(&mut Echo, Marker), until| {
                let mut echo = Echo::default();
                hide(&mut echo, until);
                echo
            };
            let first = || hiding(Echo::hide_first_line, markers.hello());
            let answered = passed(first(), &format!("{line}{hello}more"), step);
            assert_eq!(answered, format!("{hello}log 1\r\n\x1b[?2004lmore"));
            assert_eq!(passed(first(), line, step), line);
            let script = format!("\r\n: 'a'\r\nlog 2\r\n: 'b'\r\n\r\n{begin}: 'out'\r\n");
            let shown = passed(hiding(Echo::hide_script, markers.begin()), &script, step);
            assert_eq!(shown, format!("log 2\r\n{begin}: 'out'\r\n"));
        }
    }
}
