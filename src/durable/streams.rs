//! The bytes each way, counted so that a new link goes on where the last left off. No I/O.

use std::collections::VecDeque;

use bytesize::ByteSize;

use crate::term::{Scanner, Token, is_one_off, push_without_bells, put};

/// Input that the shell has yet to take. Past this it waits in the session.
const MAX_UNACKED: usize = 256 * 1024;
const MAX_FRAME: usize = 16 * 1024;
/// Output is acknowledged in steps of this size, and otherwise with the next ping.
const ACK_EVERY: u64 = 128 * 1024;

/// Input that the holder has yet to acknowledge.
#[derive(Default)]
pub struct InputStream {
    unacked: VecDeque<u8>,
    /// The offset of the first of them. A bridge that picks a holder up learns it from that.
    start: Option<u64>,
    /// How many of them the present link has been given.
    sent: usize,
}

impl InputStream {
    pub fn room(&self) -> usize {
        MAX_UNACKED.saturating_sub(self.unacked.len())
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.unacked.extend(bytes);
    }

    pub fn ack(&mut self, typed: u64) {
        let Some(start) = &mut self.start else { return };
        let len = typed.saturating_sub(*start).min(self.sent as u64);
        self.unacked.drain(..len as usize);
        (*start, self.sent) = (*start + len, self.sent - len as usize);
    }

    /// On a new link, the holder has dropped all that its shell had not taken.
    pub fn resume(&mut self, typed: u64) {
        self.ack(typed);
        (self.start, self.sent) = (Some(typed), 0);
    }

    pub fn next_frame(&mut self) -> Option<&[u8]> {
        let unsent = &self.unacked.make_contiguous()[self.sent..];
        let frame = &unsent[..unsent.len().min(MAX_FRAME)];
        self.sent += frame.len();
        (!frame.is_empty()).then_some(frame)
    }
}

/// Output from the holder that has yet to be written to the session's PTY, with the counts.
#[derive(Default)]
pub struct OutputStream {
    unwritten: VecDeque<u8>,
    received: u64,
    acked: u64,
    skipped: u64,
    /// For output that an earlier bridge may have shown: where that ends, and a scanner to find what
    /// must not happen twice. A query would be answered again, at the prompt.
    past: Option<(u64, Scanner)>,
}

impl OutputStream {
    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    pub fn mark_as_past(&mut self, end: u64) {
        self.past = Some((end, Scanner::default()));
    }

    pub fn receive(&mut self, mut bytes: &[u8]) {
        if let Some((end, scanner)) = &mut self.past {
            let len = end.saturating_sub(self.received).min(bytes.len() as u64);
            let mut kept = Vec::new();
            scanner.scan(
                bytes.split_off(..len as usize).unwrap_or_default(),
                |token, _| match token {
                    Token::Text(text) => push_without_bells(&mut kept, text),
                    Token::Sequence(sequence) if is_one_off(&sequence) => {}
                    Token::Sequence(sequence) => kept.extend(sequence.bytes),
                },
            );
            self.received += len;
            if self.received >= *end {
                kept.extend(scanner.unfinished());
                self.past = None;
            }
            self.unwritten.extend(kept);
        }
        self.received += bytes.len() as u64;
        self.unwritten.extend(bytes);
    }

    /// The line goes on the primary screen, where it stays in the scrollback. To leave the alternate
    /// screen restores the cursor, so that is saved first, in case the terminal is not on it.
    pub fn skip(&mut self, offset: u64, modes: &str) {
        let len = offset.saturating_sub(self.received);
        (self.received, self.skipped) = (offset, self.skipped.saturating_add(len));
        self.past.iter_mut().for_each(|(_, scanner)| *scanner = Scanner::default());
        let line =
            format!("[boxterm: {} of output was skipped while the link was down]", ByteSize(len));
        put!(
            &mut self.unwritten,
            "\x18\x1b7\x1b[?1049l\x1b[r\x1b8\x1b[0m\r\n{line}\r\n\x1b7{modes}"
        );
    }

    /// What is not the shell's, and is not counted.
    pub fn show(&mut self, bytes: &[u8]) {
        self.unwritten.extend(bytes);
    }

    /// The next piece for our terminal.
    pub fn unwritten(&self) -> &[u8] {
        self.unwritten.as_slices().0
    }

    pub fn consume(&mut self, len: usize) {
        self.unwritten.drain(..len);
    }

    fn written(&self) -> u64 {
        self.received.saturating_sub(self.unwritten.len() as u64).max(self.acked)
    }

    pub fn needs_ack(&self) -> bool {
        self.written() - self.acked >= ACK_EVERY
    }

    /// The offset to put in a frame.
    pub fn take_ack(&mut self) -> u64 {
        self.acked = self.written();
        self.acked
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_an_earlier_bridge_showed_asks_and_rings_no_more() {
        let mut output = OutputStream::default();
        let past = "a\x1b[6n\x07\x1b[31mb\x1b[3";
        output.mark_as_past(past.len() as u64);
        format!("{past}2m\x1b[6n\x07").as_bytes().chunks(3).for_each(|piece| output.receive(piece));
        assert_eq!(output.unwritten.make_contiguous(), b"a\x1b[31mb\x1b[32m\x1b[6n\x07");
        assert_eq!(output.received(), past.len() as u64 + 7);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn input_arrives_once_wherever_links_are_cut(steps: Vec<(Vec<u8>, u8, bool, bool)>) {
            let (mut input, mut typed, mut shell) = (InputStream::default(), Vec::<u8>::new(), Vec::new());
            let mut on_its_way = VecDeque::<u8>::new();
            input.resume(0);
            for (keys, taken, is_acked, is_cut) in steps {
                typed.extend(&keys);
                input.push(&keys);
                on_its_way.extend(input.next_frame().unwrap_or_default());
                shell.extend(on_its_way.drain(..on_its_way.len().min(taken.into())));
                if is_acked {
                    input.ack(shell.len() as u64);
                }
                if is_cut {
                    on_its_way.clear();
                    input.resume(shell.len() as u64);
                }
            }
            on_its_way.extend(input.next_frame().unwrap_or_default());
            shell.extend(on_its_way);
            prop_assert_eq!(shell, typed);
        }
    }
}
