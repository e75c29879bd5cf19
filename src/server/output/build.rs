//! What a returning client is sent.

use super::snapshot::Snapshot;
use crate::protocol::{Offset, Size};
use crate::term::emulator::{
    BLANK_SCREEN, Detail, MAX_UNFINISHED_ROWS, Model, Scrollback, write_default_tabs,
};
use crate::term::{
    CANCEL, Kind, Modes, Query, RESET_MODES, Sequence, Token, is_one_off, push_without_bells, put,
};

/// Leaves the alternate screen and drops the margins without moving the cursor, whether or not
/// the terminal had either. Keyboard flags are per screen, so they go first. Some terminals take that
/// sequence for "restore the cursor", so it is saved in both ways.
const TO_PRIMARY_SCREEN: &[u8] = b"\x1b7\x1b[?69l\x1b[s\x1b[<99u\x1b[?1049l\x1b[r\x1b8\x1b[0m";
const START_IS_GONE: &[u8] = b"[boxterm: earlier output was cut]\r\n";

/// The bytes that bring a client up to date, and the offset that they bring it to.
#[derive(Debug, Default)]
pub struct Replay {
    pub bytes: Vec<u8>,
    /// Where live output goes on from.
    pub offset: Offset,
    /// Queries that the client was in the middle of, and so will reply to.
    pub completed: Vec<Query>,
    /// The size that the bytes are for, from each index on. The first index is 0.
    pub sizes: Vec<(usize, Size)>,
    /// Those cover every change of size up to here, which may be past `offset`.
    pub sized_to: Offset,
    /// For a client that is to emulate the shell's terminal: what that showed before the bytes.
    pub screen: Option<(Size, Vec<u8>)>,
}

impl Replay {
    fn at(size: Size) -> Self {
        Self { sizes: vec![(0, size)], ..Self::default() }
    }

    /// True if any of it is for another size than the window's.
    pub fn differs_from(&self, window: Option<Size>) -> bool {
        window.is_some_and(|window| self.sizes.iter().any(|&(_, size)| size != window))
    }

    pub fn prepend(&mut self, bytes: Vec<u8>) {
        self.sizes.iter_mut().skip(1).for_each(|(index, _)| *index += bytes.len());
        self.bytes.splice(..0, bytes);
    }

    fn resize(&mut self, size: Size) {
        self.sizes.push((self.bytes.len(), size));
    }
}

impl Snapshot {
    /// The kept output and the exact state, for a terminal of `size` in any state. `left_at` is where
    /// a client left off, if that is no longer kept.
    pub async fn full_replay(&mut self, size: Size, left_at: Option<Offset>) -> Replay {
        let mut replay = Replay::at(self.output.size);
        self.scroll_away(size, &mut replay.bytes);
        let skipped = left_at.map_or(0, |offset| self.start().saturating_sub(offset.0));
        write_skipped(skipped, size, &mut replay.bytes);
        // Such a client has some of those lines already, and which is not known.
        let kept = if skipped > 0 { Scrollback::default() } else { self.kept_lines() };
        // Bytes are right only at the size that they were printed for, and only after the last wipe.
        let wiped = Some(self.output.marks.wiped).filter(|&at| at > self.start());
        let has_all_lines = self.output.room_for_lines(self.start()) > 0 && kept.start == 0;
        if self.start() > 0 && left_at.is_none() && wiped.is_none() && !has_all_lines {
            Scrollback { start: 0, bytes: START_IS_GONE.into() }
                .write(size.rows, &mut replay.bytes);
        }
        let from = match self.output.resizes.back().map(|&(at, _)| at).max(wiped) {
            Some(offset) => {
                let mut model = self.record_to(offset, &kept, Detail::All).await;
                model.screen.recorded(MAX_UNFINISHED_ROWS).write(size.rows, &mut replay.bytes);
                replay.bytes.extend(model.dump_with_history());
                model.scanner.boundary()
            }
            None => {
                kept.write(size.rows, &mut replay.bytes);
                replay.bytes.extend(self.base().map(Model::dump_with_history).unwrap_or_default());
                0
            }
        };
        self.push_from(from, false, &mut replay).await;
        self.finish(replay)
    }

    /// The very bytes that were printed, for a client that is no terminal. `from` must be kept.
    pub fn bare_replay(&self, from: Offset) -> Replay {
        let end = self.output.end();
        let bytes = self.output.bytes(from..end);
        Replay { bytes, offset: end, sized_to: end, ..Replay::at(self.output.size) }
    }

    /// The screen and modes alone, for a client that fell behind.
    pub async fn screen_replay(&mut self, size: Size, left_at: Option<Offset>) -> Replay {
        let mut replay = Replay::at(self.output.size);
        self.scroll_away(size, &mut replay.bytes);
        write_skipped(left_at.map_or(0, |offset| self.end() - offset.0), size, &mut replay.bytes);
        replay.bytes.extend(self.model_at(self.end()).await.dump());
        self.finish(replay)
    }

    /// What a client at `offset` has missed, if all of it is kept. One that `takes_sizes` follows the
    /// shell's, and so needs no repaint for having missed a change.
    pub async fn resume_replay(
        &mut self,
        from: Offset,
        repaint: bool,
        takes_sizes: bool,
    ) -> Option<Replay> {
        let Offset(offset) = from;
        if !(self.start()..=self.end()).contains(&offset) {
            return None;
        }
        let mut replay = Replay::at(self.output.size_at(from));
        let resized = self.output.resizes.back().is_some_and(|&(at, _)| at >= offset);
        if offset > self.output.scanner.boundary() && !repaint {
            // The client is inside the very sequence that is still being printed.
            return Some(Replay { offset: from, sized_to: from, ..replay });
        }
        self.push_from(offset, true, &mut replay).await;
        if offset > self.output.scanner.boundary() {
            replay.bytes.push(CANCEL);
        }
        let missed_resize = resized && offset < self.end() && !takes_sizes;
        if repaint || missed_resize && self.output.modes.alternate.is_some() {
            self.repaint(&mut replay.bytes).await;
        }
        Some(self.finish(replay))
    }

    /// The screen of a client that has been sent all before `offset`, and last had the size `shown`.
    pub async fn screen_before(&mut self, offset: Offset, shown: Option<Size>) -> (Size, Vec<u8>) {
        let model = self.model_before(offset.0, shown).await;
        (model.screen.size, model.dump())
    }

    /// Appends the whole tokens that end after `from`, less their one-off effects. Only when
    /// `resuming` may that be inside one.
    async fn push_from(&mut self, from: u64, resuming: bool, replay: &mut Replay) {
        replay.bytes.reserve((self.end() - from.max(self.start())) as usize);
        let (ring, first, mut set_last) = (self.output.ring.clone(), self.start(), Vec::new());
        let mut resizes = self.output.resizes.clone();
        resizes.retain(|&(at, _)| resuming && at > from);
        self.scan_kept(if resuming { 0 } else { from }, |token, end| {
            let start = end - token.width();
            if end <= from {
                return;
            }
            let mut done = from.saturating_sub(start) as usize;
            while let Some((at, size)) = resizes.pop_front_if(|(at, _)| *at < end) {
                if let Token::Text(text) = token {
                    let to = at.saturating_sub(start) as usize;
                    push_without_bells(
                        &mut replay.bytes,
                        &text[std::mem::replace(&mut done, to)..to],
                    );
                }
                replay.resize(size);
            }
            let out = &mut replay.bytes;
            let sequence = match token {
                Token::Text(text) => return push_without_bells(out, &text[done..]),
                Token::Sequence(sequence) => sequence,
            };
            if start < from {
                Query::find(&sequence, |query| replay.completed.push(query));
                return out.extend(ring.copy(from..end));
            }
            if sequence.is_line_styling() {
                return out.extend(sequence.bytes);
            }
            out.extend(sequence.embedded_controls());
            match sequence.csi() {
                _ if is_one_off(&sequence) => {}
                Some(csi) if matches!(csi.name(), (b'?', 0, b'h' | b'l')) => {
                    for mode in csi.params() {
                        if !Modes::SET_LAST.contains(&mode) {
                            put!(out, "\x1b[?{mode}{}", char::from(csi.action));
                        } else if !set_last.contains(&mode) {
                            set_last.push(mode);
                        }
                    }
                }
                // The scrollback that these would wipe is the user's, not the program's.
                Some(csi) if !resuming && csi.action == b'J' && csi.param(0, 0) == 3 => {}
                None if !resuming
                    && sequence.bytes.ends_with(b"c")
                    && sequence.kind == Kind::Escape =>
                {
                    out.extend([TO_PRIMARY_SCREEN, RESET_MODES.as_bytes(), BLANK_SCREEN].concat());
                    set_last.clear();
                }
                _ if sequence.is_whole() => push_sequence(&sequence, out),
                _ if start >= first => out.extend(ring.copy(start..end)),
                _ => {}
            }
        })
        .await;
        resizes.into_iter().for_each(|(_, size)| replay.resize(size));
        set_last.into_iter().for_each(|mode| self.output.modes.write_last(mode, &mut replay.bytes));
    }

    /// Resets a terminal, and moves what it shows into its scrollback.
    fn scroll_away(&self, size: Size, out: &mut Vec<u8>) {
        out.push(CANCEL);
        out.extend(TO_PRIMARY_SCREEN);
        out.push(b'\r');
        out.resize(out.len() + usize::from(size.rows.max(self.output.size.rows)), b'\n');
        self.output.modes.write_color_resets(out);
        self.blank(size, out);
        // The alternate screen has a saved cursor of its own.
        out.extend(b"\x1b[?47h\x1b7\x1b[?47l");
    }

    /// Draws the present state over a terminal that has been sent all the output.
    async fn repaint(&mut self, out: &mut Vec<u8>) {
        self.output.modes.write_undo(out);
        self.blank(self.output.size, out);
        out.extend(self.model_at(self.end()).await.dump());
    }

    fn blank(&self, size: Size, out: &mut Vec<u8>) {
        out.extend(RESET_MODES.as_bytes());
        if self.output.modes.tabs_changed {
            write_default_tabs(size.cols.max(self.output.size.cols), out);
        }
        out.extend(BLANK_SCREEN);
    }

    /// An unfinished sequence follows live, unless its start has left the buffer.
    fn finish(&self, mut replay: Replay) -> Replay {
        (replay.offset, replay.sized_to) =
            (Offset(self.output.scanner.boundary()), self.output.end());
        if replay.offset.0 < self.start() {
            replay.bytes.extend(self.output.scanner.inert_opener());
            replay.offset = self.output.end();
        }
        replay
    }
}

fn write_skipped(len: u64, size: Size, out: &mut Vec<u8>) {
    if len > 0 {
        Scrollback::skipped(len).write(size.rows, out);
    }
}

fn push_sequence(sequence: &Sequence<'_>, out: &mut Vec<u8>) {
    match (sequence.kind, sequence.bytes) {
        (Kind::Escape | Kind::Csi, [escape, rest @ ..]) => {
            out.push(*escape);
            out.extend(rest.iter().filter(|byte| !byte.is_ascii_control()));
        }
        (Kind::Shift, bytes) | (Kind::Osc, bytes @ [.., 0x07]) | (_, bytes @ [.., 0x1b, b'\\']) => {
            out.extend(bytes);
        }
        // The sequence that cut this string short may be one that is dropped.
        (_, bytes) => out.extend([bytes, b"\x1b\\"].concat()),
    }
}
