//! Unacknowledged input. It is kept until the server has it, so that a cut loses none.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::protocol::{InputOffset, InputState, MAX_FRAME};
use crate::term::{KeyReader, LineGuard, LineNotice};

/// A terminal is always read, or the detach key could be stuck behind a paste. So this much can
/// wait for the server, and the rest is dropped.
const MAX_TYPED: usize = 256 << 20;
/// A pipe can be made to wait.
const MAX_PIPED: usize = 1 << 20;

/// The server no longer knows how much of what was sent it has.
pub struct CountLost;

/// A queue of input: first what has been sent and not acknowledged, and then what has not been sent.
pub struct Outbox {
    bytes: VecDeque<u8>,
    /// How many of `bytes` have been sent.
    sent: usize,
    /// The offset of the first of them. `None` for a read-only client, whose input the server
    /// ignores, and which forgets it once it is sent.
    start: Option<InputOffset>,
    /// `None` for a pipe, whose input is never dropped.
    line: Option<LineGuard>,
    /// During an outage: how many bytes there were when it began, and the line as it was then.
    before_outage: Option<(usize, LineGuard)>,
}

impl Outbox {
    pub fn new(is_terminal: bool) -> Self {
        Self {
            bytes: VecDeque::new(),
            sent: 0,
            start: None,
            line: is_terminal.then(LineGuard::default),
            before_outage: None,
        }
    }

    /// True if a pipe must wait.
    pub fn is_full(&self) -> bool {
        self.line.is_none() && self.bytes.len() >= MAX_PIPED
    }

    pub fn unsent(&self) -> usize {
        self.bytes.len() - self.sent
    }

    pub fn push(&mut self, input: &[u8]) {
        match &mut self.line {
            None => self.bytes.extend(input),
            Some(line) if self.bytes.len() >= MAX_TYPED => line.lose(input, &mut self.bytes),
            Some(line) => line.pass(input, &mut self.bytes),
        }
    }

    pub fn next_frame(&mut self) -> Option<Bytes> {
        let (front, back) = self.bytes.as_slices();
        let unsent = front.get(self.sent..).filter(|rest| !rest.is_empty());
        let unsent = unsent.unwrap_or_else(|| &back[self.sent - front.len()..]);
        let frame = Bytes::copy_from_slice(&unsent[..unsent.len().min(MAX_FRAME)]);
        self.sent += frame.len();
        if self.start.is_none() {
            self.forget(self.sent);
        }
        (!frame.is_empty()).then_some(frame)
    }

    /// The server has all before `offset`.
    pub fn ack(&mut self, offset: InputOffset) {
        if let Some(start) =
            self.start.filter(|&start| (start..=start + self.sent as u64).contains(&offset))
        {
            self.forget((offset - start) as usize);
        }
    }

    fn forget(&mut self, len: usize) {
        self.bytes.drain(..len);
        self.sent -= len;
        self.start = self.start.map(|start| start + len as u64);
        if let Some((before, _)) = &mut self.before_outage {
            *before -= len;
        }
    }

    pub fn begin_outage(&mut self) {
        self.before_outage = self.before_outage.or(self.line.map(|line| (self.bytes.len(), line)));
    }

    /// Call it on `hello`. Resends the input that the server lacks. If `is_stale`, what was typed
    /// during the outage is dropped.
    pub fn resume(&mut self, state: Option<InputState>, is_stale: bool) -> Result<(), CountLost> {
        let mut is_count_lost = false;
        match state {
            Some(state) if state.resumed => self.ack(state.received),
            Some(_) => is_count_lost = self.sent > 0,
            None => {}
        }
        (self.start, self.sent) = (state.map(|state| state.received), 0);
        let before_outage = self.before_outage.take();
        let Some(line) = &mut self.line else {
            return if is_count_lost { Err(CountLost) } else { Ok(()) };
        };
        let (kept, before) = match before_outage {
            _ if is_count_lost => (0, LineGuard::begun()),
            Some(before) if is_stale => before,
            _ => return Ok(()),
        };
        let lost = Vec::from(self.bytes.split_off(kept));
        line.state = before.state;
        line.lose(&lost, &mut self.bytes);
        Ok(())
    }

    pub fn set_reader(&mut self, reader: KeyReader) {
        self.line.iter_mut().for_each(|line| line.reader = reader);
    }

    /// For keys that the server has dropped.
    pub fn tell(&mut self, notice: LineNotice) {
        self.line.iter_mut().for_each(|line| line.tell(notice));
    }

    pub fn take_notice(&mut self) -> Option<LineNotice> {
        self.line.as_mut()?.notice.take()
    }

    /// True if a key has gone through since the last notice.
    pub fn has_moved_on(&self) -> bool {
        self.line.is_some_and(|line| line.has_moved_on)
    }

    /// Takes all that is here, and starts afresh for another shell.
    pub fn take_all(&mut self) -> Vec<u8> {
        std::mem::replace(self, Self::new(self.line.is_some())).bytes.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn hello(received: usize, resumed: bool) -> Option<InputState> {
        Some(InputState { received: InputOffset(received as u64), resumed })
    }

    fn drain(outbox: &mut Outbox) -> Vec<u8> {
        std::iter::from_fn(|| outbox.next_frame()).flatten().collect()
    }

    #[test]
    fn a_pipe_fails_and_a_terminal_erases_its_line_if_the_server_has_forgotten_the_count() {
        let [pipe, terminal] = [false, true].map(|is_terminal| {
            let mut outbox = Outbox::new(is_terminal);
            assert!(outbox.resume(hello(0, false), false).is_ok());
            outbox.push(b"rm -r a/b\r");
            drain(&mut outbox);
            outbox.begin_outage();
            outbox.resume(hello(0, false), false).ok().map(|()| drain(&mut outbox))
        });
        assert_eq!((pipe, terminal), (None, Some(b"\x05\x15".into())));
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        /// Each step types some keys, of which the link carries a share, and then has an outage
        /// during which more are typed.
        #[test]
        fn only_whole_lines_are_run_and_none_twice(
            steps in proptest::collection::vec((0..12usize, any::<prop::sample::Index>(), 0..12usize, any::<bool>()), 1..12),
        ) {
            let script: Vec<u8> = (10..99).flat_map(|number| format!("<{number}>\r").into_bytes()).collect();
            let (mut keys, mut outbox, mut shell) = (script.iter(), Outbox::new(true), Vec::new());
            prop_assert!(outbox.resume(hello(0, false), false).is_ok());
            for &(typed, carried, typed_away, is_stale) in &steps {
                keys.by_ref().take(typed).for_each(|&key| outbox.push(&[key]));
                let sent = drain(&mut outbox);
                shell.extend(&sent[..carried.index(sent.len() + 1)]);
                outbox.begin_outage();
                keys.by_ref().take(typed_away).for_each(|&key| outbox.push(&[key]));
                prop_assert!(outbox.resume(hello(shell.len(), true), is_stale).is_ok());
            }
            outbox.push(keys.as_slice());
            shell.extend(drain(&mut outbox));

            let shell = String::from_utf8(shell).unwrap();
            let run: Vec<&str> = shell.split_terminator('\r').map(|line| line.rsplit('\x15').next().unwrap()).collect();
            let whole = regex::Regex::new(r"^<\d\d>$").unwrap();
            prop_assert!(run.iter().all(|line| whole.is_match(line)) && run.is_sorted_by(|a, b| a < b), "{run:?}");
            prop_assert!(steps.iter().any(|step| step.3) || shell.as_bytes() == script);
        }
    }
}
