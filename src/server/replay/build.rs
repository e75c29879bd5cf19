//! What a returning client is sent.

use super::snapshot::Snapshot;
use crate::emulator::{Model, write_default_tabs};
use crate::protocol::{Offset, Size};
use crate::vt::{
    CANCEL, Kind, Modes, Query, RESET_MODES, Sequence, Token, is_one_off, push_without_bells, put,
};

/// Leaves the alternate screen and drops the margins without moving the cursor, whether or not
/// the terminal had either. Keyboard flags are per screen, so they go first.
const TO_PRIMARY_SCREEN: &[u8] = b"\x1b[<99u\x1b7\x1b[?1049l\x1b[r\x1b8\x1b[0m";
/// In two parts, since many terminals copy the screen to scrollback when all of it is erased.
const BLANK_SCREEN: &[u8] = b"\x1b[1;2H\x1b[J\x1b[2K\r\x1b7";

#[derive(Debug, Default)]
pub struct Replay {
    pub bytes: Vec<u8>,
    /// Where live output goes on from.
    pub offset: Offset,
    /// Queries that the client was in the middle of, and so will reply to.
    pub completed: Vec<Query>,
}

impl Snapshot {
    /// The kept output and the exact state, for a terminal of `size` in any state.
    pub async fn full_replay(&mut self, size: Size) -> Replay {
        let mut replay = Replay::default();
        self.scroll_away(size, &mut replay.bytes);
        self.push_kept(&mut replay).await;
        if !self.output.resizes.is_empty() {
            let rescued = self.rows_above_repaint(&replay.bytes).await;
            self.repaint(rescued, &mut replay.bytes).await;
        }
        self.finish(replay)
    }

    /// The kept output with nothing added, for a client that is no terminal.
    pub async fn bare_replay(&mut self) -> Replay {
        let mut replay = Replay::default();
        self.push_from(0, false, &mut replay).await;
        self.finish(replay)
    }

    /// The screen and modes alone, for a client that fell behind.
    pub async fn screen_replay(&mut self, size: Size) -> Replay {
        let mut replay = Replay::default();
        self.scroll_away(size, &mut replay.bytes);
        replay.bytes.extend(self.model_at(self.end()).await.dump());
        self.finish(replay)
    }

    /// What a client at `offset` has missed, if all of it is kept.
    pub async fn resume_replay(&mut self, Offset(offset): Offset, repaint: bool) -> Option<Replay> {
        if !(self.start()..=self.end()).contains(&offset) {
            return None;
        }
        let mut replay = Replay::default();
        let resized = self.output.resizes.back().is_some_and(|&(at, _)| at >= offset);
        if offset > self.output.scanner.boundary() && !repaint {
            // The client is inside the very sequence that is still being printed.
            return Some(Replay { offset: Offset(offset), ..replay });
        }
        self.push_from(offset, true, &mut replay).await;
        if offset > self.output.scanner.boundary() {
            replay.bytes.push(CANCEL);
        }
        let missed_resize = resized && offset < self.end();
        if repaint || missed_resize && self.output.modes.alternate.is_some() {
            self.repaint(0, &mut replay.bytes).await;
        }
        Some(self.finish(replay))
    }

    async fn push_kept(&mut self, replay: &mut Replay) {
        if let Some(base) = self.base() {
            replay.bytes.extend(base.dump());
        }
        self.push_from(0, false, replay).await;
    }

    /// Appends the whole tokens that end after `from`, less their one-off effects.
    async fn push_from(&mut self, from: u64, resuming: bool, replay: &mut Replay) {
        let out = &mut replay.bytes;
        out.reserve((self.end() - from.max(self.start())) as usize);
        let (ring, first, mut set_last) = (self.output.ring.clone(), self.start(), Vec::new());
        self.scan_kept(|token, end| {
            let start = end - token.width();
            let sequence = match token {
                _ if end <= from => return,
                Token::Text(text) => {
                    return push_without_bells(out, &text[from.saturating_sub(start) as usize..]);
                }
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
        set_last.into_iter().for_each(|mode| self.output.modes.write_last(mode, out));
    }

    /// Resets a terminal, and moves what it shows into its scrollback.
    fn scroll_away(&self, size: Size, out: &mut Vec<u8>) {
        out.push(CANCEL);
        out.extend(TO_PRIMARY_SCREEN);
        out.push(b'\r');
        out.resize(out.len() + usize::from(size.rows.max(self.output.size.rows)), b'\n');
        self.output.modes.write_color_resets(out);
        self.blank(size, out);
    }

    /// Cursor moves that were meant for another size can leave a terminal showing earlier lines than
    /// the repaint begins with. Counts those, by playing what the terminal is `sent`.
    async fn rows_above_repaint(&mut self, sent: &[u8]) -> usize {
        const ROWS_TO_MATCH: usize = 3;
        let mut terminal = Model::new(self.output.size, 0);
        terminal.feed_in_steps(sent).await;
        let (shown, painted) =
            (terminal.primary_rows(), self.model_at(self.end()).await.primary_rows());
        let first = &painted[..painted.len().min(ROWS_TO_MATCH)];
        let has_text = first.iter().any(|row| row != b"\n");
        shown.windows(first.len()).position(|rows| has_text && rows == first).unwrap_or(0)
    }

    /// Draws the present state over a terminal that has been sent all the output, once its top
    /// `rescued` rows are in its scrollback.
    async fn repaint(&mut self, rescued: usize, out: &mut Vec<u8>) {
        self.output.modes.write_undo(out);
        if rescued > 0 {
            put!(out, "\x1b[{}H{}", self.output.size.rows, "\n".repeat(rescued));
        }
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
        replay.offset = Offset(self.output.scanner.boundary());
        if replay.offset.0 < self.start() {
            replay.bytes.extend(self.output.scanner.inert_opener());
            replay.offset = self.output.end();
        }
        replay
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
