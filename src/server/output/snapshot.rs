//! The output at one moment, with the use of its models.

use futures_util::lock::OwnedMutexGuard;

use super::{AskedQuery, Checkpoint, Eviction, MAX_UNFINISHED_ROWS_IN_BASE, ModelCache, Output};
use crate::protocol::{Cursor, Offset, ScreenState, Size};
use crate::term::emulator::{
    BLANK_SCREEN, Detail, MAX_UNFINISHED_ROWS, Model, Scrollback, pause, write_default_tabs,
};
use crate::term::{
    CANCEL, FOREGROUND_SLOT, Modes, Query, RESET_MODES, Scanner, Sequence, SequenceKind, Token,
    color_name, is_one_off, push_without_bells, put,
};

/// Leaves the alternate screen and drops the margins without moving the cursor, whether or not
/// the terminal had either. Keyboard flags are per screen, so they go first. Some terminals take that
/// sequence for "restore the cursor", so it is saved in both ways.
const TO_PRIMARY_SCREEN: &[u8] = b"\x1b7\x1b[?69l\x1b[s\x1b[<99u\x1b[?1049l\x1b[r\x1b8\x1b[0m";
const START_IS_GONE: &[u8] = b"[boxterm: earlier output was cut]\r\n";

const BACKGROUND_SLOT: u16 = FOREGROUND_SLOT + 1;
/// Modes that a program would count on, and that the next terminal to attach may not have: rare mouse
/// encodings, reports of the colour scheme, and Windows key events.
const UP_TO_THE_TERMINAL: [u16; 5] = [1005, 1015, 1016, 2031, 9001];

/// A copy of the output from which screens and replays can be made.
pub struct Snapshot {
    pub(super) output: Output,
    models: OwnedMutexGuard<ModelCache>,
}

impl Snapshot {
    /// Waits for any earlier snapshot to be dropped, which takes at most one of its steps.
    pub async fn open(mut output: Output) -> Self {
        let mut models = output.models.clone().lock_owned().await;
        if let Some(checkpoint) = &models.unbuilt {
            models.base = Some(checkpoint.build().await.into());
            models.unbuilt = None;
        }
        // An eviction that was abandoned leaves the base ahead of the ring's start.
        if let Some(base) = &mut models.base {
            base.screen.forget_scrollback_before(output.lines_end);
            output.resizes.retain(|&(at, _)| at >= base.offset());
            output.first_size = base.screen.size;
        }
        Self { output, models }
    }

    pub(super) fn base(&self) -> Option<&Model> {
        self.models.base.as_deref()
    }

    /// The offset of the first byte that the base has not seen.
    pub(super) fn start(&self) -> u64 {
        self.base().map_or(self.output.ring.start(), Model::offset)
    }

    pub(super) fn end(&self) -> u64 {
        self.output.ring.end()
    }

    /// A scanner that is ready for the byte at [`Self::start`].
    pub(super) fn first_scanner(&self) -> Scanner {
        self.base().map_or_else(|| Scanner::restore(self.start(), &[]), |base| base.scanner.clone())
    }

    pub fn forget_screen(&mut self) {
        self.models.ahead = None;
        if std::mem::take(&mut self.models.base_is_large) {
            self.models.base.iter_mut().for_each(|base| base.screen.shrink_to_fit());
        }
    }

    /// Gives the oldest bytes to the base. [`Output::evict`] then drops them.
    pub async fn prepare_eviction(&mut self) -> Eviction {
        let to = self.output.keep_from();
        if self.models.base.is_none() {
            self.models.base = Some(self.copy_of_base(0).await.into());
        }
        self.models.ahead.take_if(|(ahead, _)| ahead.offset() < to);
        // It stays in place, so that it is not lost if this is abandoned.
        let base = self.models.base.as_deref_mut().expect("it has just been made");
        let output = &self.output;
        match output.room_for_lines(to) {
            0 => base.screen.stop_collecting(),
            _ => base.screen.start_collecting(Detail::All, 0, output.lines_end),
        }
        // Lines after `to` count towards scrolling off too: the base is never shown without them.
        let is_all_scrolling =
            output.marks.scrolling_since <= base.offset() && output.resizes.is_empty();
        let horizon = if is_all_scrolling { output.scanner.boundary() } else { to };
        output.advance(base, to, Some(horizon)).await;
        let has_spare_rows = base.screen.has_history() || base.screen.scrollback_len() > 0;
        let lines = base.screen.scrollback(MAX_UNFINISHED_ROWS_IN_BASE);
        let was_resized = output.resizes.front().is_some_and(|&(at, _)| at <= to);
        if was_resized || (has_spare_rows && !output.is_small()) {
            base.screen.shrink_to_fit();
        }
        let checkpoint = Checkpoint::of(base, lines.end());
        self.models.base_is_large |= has_spare_rows;
        Eviction { checkpoint, lines }
    }

    /// The lines that had scrolled off the base, as far as they are kept.
    pub(super) fn kept_lines(&mut self) -> Scrollback {
        let Some(base) = &mut self.models.base else { return Scrollback::default() };
        let mut lines = Scrollback::clone(&self.output.kept_lines);
        lines.join(&base.screen.scrollback(MAX_UNFINISHED_ROWS_IN_BASE));
        lines
    }

    /// A model at `offset` that has collected `kept` and all that has scrolled off since.
    pub(super) async fn collect_to(
        &mut self,
        offset: u64,
        kept: &Scrollback,
        detail: Detail,
    ) -> Model {
        let (wiped, spare_rows) = (self.output.marks.wiped, self.output.history_needed());
        let mut model = Model::new(self.output.first_size, 0);
        if wiped > self.start() {
            self.draw_base(&mut model).await;
            self.output.advance(&mut model, wiped, Some(wiped)).await;
            model.screen.start_collecting(detail, spare_rows, 0);
        } else {
            let mut lines = Vec::new();
            kept.write(model.screen.size.rows, &mut lines);
            model.screen.start_collecting(detail, spare_rows, 0);
            model.feed_in_steps(&lines).await;
            self.draw_base(&mut model).await;
        }
        self.output.advance(&mut model, offset, None).await;
        model
    }

    /// A model of its own at `offset`, given the size `shown` in place of any change of size there.
    pub(super) async fn model_before(&mut self, offset: u64, shown: Option<Size>) -> Model {
        let mut earlier = self.output.clone();
        earlier.resizes.retain(|&(at, _)| at < offset);
        earlier.resizes.extend(shown.map(|size| (offset, size)));
        let mut model = self.copy_of_base(earlier.history_needed()).await;
        earlier.advance(&mut model, offset, Some(offset)).await;
        model
    }

    /// The model at `offset`, or a later one if that has been asked for already.
    pub(super) async fn model_at(&mut self, offset: u64) -> &Model {
        let (start, count) = (self.start(), self.output.resize_count);
        let is_usable =
            |(model, built_for): &(Box<Model>, u64)| *built_for == count && model.offset() >= start;
        // Taken out while it changes, so that a panic cannot leave it half-way.
        let mut model = match self.models.ahead.take().filter(is_usable) {
            Some((model, _)) => model,
            None => self.copy_of_base(self.output.history_needed()).await.into(),
        };
        self.output.advance(&mut model, offset, Some(offset)).await;
        &self.models.ahead.insert((model, count)).0
    }

    async fn copy_of_base(&mut self, history: usize) -> Model {
        let mut model = Model::new(self.output.first_size, history);
        self.draw_base(&mut model).await;
        model
    }

    async fn draw_base(&mut self, model: &mut Model) {
        let dump = self.base().map(Model::dump_with_history).unwrap_or_default();
        model.feed_in_steps(&dump).await;
        model.scanner = self.first_scanner();
    }

    /// The start of the character or sequence that `offset` is inside, if any.
    pub async fn unfinished_at(&mut self, Offset(offset): Offset) -> Vec<u8> {
        let mut scanner = self.first_scanner();
        for step in self.output.steps(self.start()..offset) {
            scanner.skim(step, |_, _| {});
            pause().await;
        }
        scanner.unfinished()
    }

    /// Calls `emit` with all that follows the base, as [`Scanner::skim_all`] does. It may leave out what
    /// is before `boundary`, which must be between two tokens.
    async fn skim_kept(&mut self, boundary: u64, mut emit: impl FnMut(Token<'_>, u64)) {
        let mut scanner = if boundary > self.start() {
            Scanner::restore(boundary, &[])
        } else {
            self.first_scanner()
        };
        for step in self.output.steps(scanner.offset()..self.end()) {
            scanner.skim_all(step, &mut emit);
            pause().await;
        }
    }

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
                let mut model = self.collect_to(offset, &kept, Detail::All).await;
                model.screen.scrollback(MAX_UNFINISHED_ROWS).write(size.rows, &mut replay.bytes);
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

    /// Draws the screen as it was at `offset`, on a terminal of `size` in any state.
    pub async fn redraw_before(&mut self, offset: Offset, size: Size) -> Vec<u8> {
        let mut out = Vec::new();
        self.scroll_away(size, &mut out);
        out.extend(self.screen_before(offset, Some(self.output.size_at(offset))).await.1);
        out
    }

    /// Appends the whole tokens that end after `from`, less their one-off effects. Only when
    /// `resuming` may that be inside one.
    async fn push_from(&mut self, from: u64, resuming: bool, replay: &mut Replay) {
        replay.bytes.reserve((self.end() - from.max(self.start())) as usize);
        let (ring, first, mut set_last) = (self.output.ring.clone(), self.start(), Vec::new());
        let mut resizes = self.output.resizes.clone();
        resizes.retain(|&(at, _)| resuming && at > from);
        self.skim_kept(if resuming { 0 } else { from }, |token, end| {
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
                    && sequence.kind == SequenceKind::Escape =>
                {
                    out.extend([TO_PRIMARY_SCREEN, RESET_MODES.as_bytes(), BLANK_SCREEN].concat());
                    set_last.clear();
                }
                _ if sequence.is_whole() => push_sequence(&sequence, out),
                _ if start >= first => {
                    push_sequence(&Sequence { bytes: &ring.copy(start..end), ..sequence }, out)
                }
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

    /// The screen, without the blank rows at its end. `join` keeps a wrapped line in one piece.
    pub async fn screen_text(&mut self, styled: bool, join: bool) -> String {
        into_text(&self.model_at(self.end()).await.paint_screen(detail(styled), join))
    }

    pub async fn screen_state(&mut self) -> ScreenState {
        let Model { screen, modes, .. } = self.model_at(self.end()).await;
        let cursor = Cursor {
            row: screen.row() as u16,
            col: screen.column() as u16,
            visible: modes.shows_cursor(),
        };
        ScreenState { cursor, size: screen.size, alternate_screen: screen.is_alternate() }
    }

    /// False if lines may have left the buffer that a terminal would still have.
    pub fn has_whole_history(&self) -> bool {
        self.start() == 0 || self.output.marks.wiped > self.start()
    }

    /// All that a terminal would show after a replay: its scrollback, then its screen.
    pub async fn history_text(&mut self, styled: bool) -> String {
        let kept = self.kept_lines();
        into_text(&self.collect_to(self.end(), &kept, detail(styled)).await.screen.into_all_lines())
    }

    /// The reply to a query, for the moment at which it was asked.
    pub async fn answer(&mut self, AskedQuery { query, end }: AskedQuery) -> String {
        let size = self.output.size;
        let depends_on_moment = matches!(
            query,
            Query::Cursor { .. }
                | Query::Mode { .. }
                | Query::KittyKeys
                | Query::ModifyOtherKeys
                | Query::Color { .. }
        );
        if !depends_on_moment {
            return guess_answer(&self.output, query);
        }
        let Model { modes, screen, .. } = self.model_at(end.0).await;
        let top = if modes.origin() { screen.margins.start } else { 0 };
        reply(query, modes, ((screen.row() - top).max(0), screen.column()), size)
    }
}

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

fn write_skipped(len: u64, size: Size, out: &mut Vec<u8>) {
    if len > 0 {
        Scrollback::skipped(len).write(size.rows, out);
    }
}

fn push_sequence(sequence: &Sequence<'_>, out: &mut Vec<u8>) {
    match (sequence.kind, sequence.bytes) {
        (SequenceKind::Escape | SequenceKind::Csi, [escape, rest @ ..]) => {
            out.push(*escape);
            out.extend(rest.iter().filter(|byte| !byte.is_ascii_control()));
        }
        (SequenceKind::Shift, bytes)
        | (SequenceKind::Osc, bytes @ [.., 0x07])
        | (_, bytes @ [.., 0x1b, b'\\']) => {
            out.extend(bytes);
        }
        // The sequence that cut this string short may be one that is dropped.
        (_, bytes) => out.extend([bytes, b"\x1b\\"].concat()),
    }
}

fn detail(styled: bool) -> Detail {
    if styled { Detail::Styles } else { Detail::Text }
}

fn into_text(lines: &[u8]) -> String {
    match String::from_utf8_lossy(lines).trim_end_matches('\n') {
        "" => String::new(),
        lines => format!("{lines}\n"),
    }
}

/// The reply without the emulator: from the latest modes, with the cursor in the first cell.
pub fn guess_answer(output: &Output, query: Query) -> String {
    reply(query, &output.modes, (0, 0), output.size)
}

fn reply(query: Query, modes: &Modes, (row, column): (i32, i32), size: Size) -> String {
    let mark = |private| if private { "?" } else { "" };
    let end = |bell| if bell { "\x07" } else { "\x1b\\" };
    match query {
        Query::Attributes => "\x1b[?62;22c".into(),
        Query::SecondaryAttributes => "\x1b[>1;10;0c".into(),
        Query::Version => format!("\x1bP>|boxterm({})\x1b\\", env!("CARGO_PKG_VERSION")),
        Query::Status => "\x1b[0n".into(),
        Query::Cursor { private } => {
            format!("\x1b[{}{};{}R", mark(private), row + 1, column + 1)
        }
        Query::Mode { private, mode } => {
            let is_set = match (private, mode) {
                (true, _) if UP_TO_THE_TERMINAL.contains(&mode) => None,
                (true, _) => modes.private(mode),
                (false, 4) => Some(modes.insert),
                (false, 20) => Some(modes.newline),
                (false, _) => None,
            };
            let state = is_set.map_or(0, |is_set| if is_set { 1 } else { 2 });
            format!("\x1b[{}{mode};{state}$y", mark(private))
        }
        Query::KittyKeys => format!("\x1b[?{}u", modes.kitty_flags()),
        Query::ModifyOtherKeys => {
            format!("\x1b[>4;{}m", modes.modify_other_keys)
        }
        Query::SizeInCells => format!("\x1b[8;{};{}t", size.rows, size.cols),
        Query::Color { slot, bell } => {
            let set = modes.color(slot).and_then(parse_color);
            let [r, g, b] =
                set.unwrap_or_else(|| default_color(slot)).map(|c| u16::from(c) * 0x101);
            format!("\x1b]{};rgb:{r:04x}/{g:04x}/{b:04x}{}", color_name(slot), end(bell))
        }
        Query::ProgramStatus { bell } => format!("\x1b]7501;?{}", end(bell)),
        Query::Setting => "\x1bP0$r\x1b\\".into(),
        Query::Capability => "\x1bP0+r\x1b\\".into(),
        Query::ForTerminal(_) => String::new(),
    }
}

/// Reads `#rrggbb` and `rgb:r/g/b`. A reply is input, so the program's own text is never echoed.
fn parse_color(spec: &str) -> Option<[u8; 3]> {
    let parts: Vec<&str> = match (spec.strip_prefix('#'), spec.strip_prefix("rgb:")) {
        (Some(hex), _) => {
            let width = hex.len() / 3;
            (0..3).map(|at| hex.get(at * width..(at + 1) * width)).collect::<Option<_>>()?
        }
        (_, parts) => parts?.split('/').collect(),
    };
    let channel = |digits: &&str| u8::from_str_radix(digits.repeat(2).get(..2)?, 16).ok();
    parts.iter().map(channel).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Light on dark, with the usual 256-colour palette.
fn default_color(slot: u16) -> [u8; 3] {
    let basic = |bits: u16, level| [1, 2, 4].map(|bit| if bits & bit != 0 { level } else { 0 });
    let cube = |step: u16| if step == 0 { 0 } else { (55 + 40 * step) as u8 };
    match slot {
        0..8 => basic(slot, 0xcd),
        8 => [0x7f; 3],
        9..16 => basic(slot, 0xff),
        16..232 => [36, 6, 1].map(|place| cube((slot - 16) / place % 6)),
        232..=255 => [(8 + 10 * (slot - 232)) as u8; 3],
        BACKGROUND_SLOT => [0; 3],
        _ => [0xe5; 3],
    }
}
