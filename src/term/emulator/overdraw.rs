//! Skips output that later output erases or draws over, which is most of a flood of redraws.
//!
//! Only the end of a piece is drawn, on a stand-in for the screen whose cells are all unknown. If
//! none of those is left, or the alternate screen is about to be, whatever was drawn before does not
//! matter. Otherwise nothing is skipped.
//! Without this shortcut, a flood of redraws is relayed 22% slower.

use std::ops::Range;

use memchr::{memchr_iter, memrchr, memrchr_iter, memrchr3};

use super::Model;
use super::skip::pen_after;
use super::steps::pause;
use crate::Size;
use crate::{BEL, ESC, Scanner, Sequence, Token};

/// So much is skimmed in one step.
const PIECE: usize = 64 * 1024;
/// How much of a piece's end is tried, for each cell of the screen.
const BYTES_PER_CELL: [usize; 2] = [2, 7];
/// Trying is only worth it on an end that is at most this part of the piece.
const LEAST_GAIN: usize = 4;
/// How programs go home and erase the screen.
const CLEARS: [&[u8]; 2] = [b"\x1b[H\x1b[2J", b"\x1b[H\x1b[J"];
/// It discards the alternate screen's cells, and restores the cursor.
const LEAVE_ALTERNATE: &[u8] = b"\x1b[?1049l";
/// The private modes that change where or how the screen draws.
const SCREEN_MODES: [u16; 7] = [6, 7, 47, 69, 1047, 1048, 1049];

/// What a sequence changes.
enum Change {
    /// The pen, or cells or the cursor in a way that [`cannot_scroll`] allows for.
    Draws,
    /// Cells or the cursor in any other way.
    Moves,
    /// A setting that takes nothing from the cells or the cursor.
    Sets,
    SetsMargins,
    Other,
}

/// A part of a piece that has no sequence of [`Change::Other`]. Each number is an index into the piece.
#[derive(Default)]
struct Span {
    range: Range<usize>,
    /// Where the last sequence that moves ends.
    moves_until: usize,
    /// Each setting, and where it ends.
    settings: Vec<(usize, Vec<u8>)>,
}

impl Model {
    /// Like [`Self::feed_in_steps`], and with the same result.
    pub async fn feed_redraws(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(PIECE) {
            let (start, least) =
                (self.offset(), LEAST_GAIN * BYTES_PER_CELL[0] * self.screen.size.cells());
            for span in Span::all_in(piece, self.scanner.clone(), least) {
                self.feed_in_steps(&piece[(self.offset() - start) as usize..span.range.start])
                    .await;
                self.skip_what_is_drawn_over(piece, &span).await;
                pause().await;
            }
            self.feed_in_steps(&piece[(self.offset() - start) as usize..]).await;
        }
    }

    /// Takes all of `span`, or only some of its start.
    async fn skip_what_is_drawn_over(&mut self, piece: &[u8], span: &Span) {
        let (piece, following) = piece.split_at(span.range.end);
        // Rows that scroll off are then wanted, so only what cannot scroll may be skipped.
        let keeps_history = self.screen.keeps_history();
        let moved = span.range.start.max(span.moves_until);
        let from = match keeps_history {
            true => moved + controls_until(&piece[moved..]),
            false => span.range.start,
        };
        let Some(from) = addresses(&piece[from..]).next().map(|first| from + first.at) else {
            return;
        };
        self.feed_in_steps(&piece[span.range.start..from]).await;
        let rest = &piece[from..];
        if !self.scanner.is_between_tokens()
            || self.modes.has_charsets[0]
            || !self.screen.prints_plainly(&self.modes)
            || (keeps_history && !(self.screen.is_plain() && cannot_scroll(rest, self.screen.size)))
        {
            return;
        }
        let is_leaving = self.screen.is_alternate() && following.starts_with(LEAVE_ALTERNATE);
        for at in ends_to_try(rest, self.screen.size) {
            let mut lasting = pen_after(&rest[..at]);
            let skipped =
                span.settings.iter().filter(|(end, _)| (from + 1..=from + at).contains(end));
            lasting.extend(skipped.flat_map(|(_, setting)| setting));
            if let Some(drawn) = self.draw_end(&lasting, at, &rest[at..], is_leaving).await {
                self.screen.take_from(drawn.screen);
                (self.scanner, self.modes) = (drawn.scanner, drawn.modes);
                // With no pause, so that nothing ever sees an unknown cell.
                return self.feed(if is_leaving { LEAVE_ALTERNATE } else { b"" });
            }
        }
    }

    /// A stand-in that has drawn `end`, if nothing then depends on what was before it. Of the `skipped`
    /// bytes in between, it is given what is `lasting`.
    async fn draw_end(
        &self,
        lasting: &[u8],
        skipped: usize,
        end: &[u8],
        is_leaving: bool,
    ) -> Option<Self> {
        let draw = async |rows_wrap| {
            let screen = self.screen.stand_in(&self.modes, rows_wrap);
            let mut model = Self { scanner: Scanner::default(), modes: self.modes.clone(), screen };
            model.feed_in_steps(lasting).await;
            model.scanner = Scanner::restore(self.offset() + skipped as u64, &[]);
            model.feed_in_steps(end).await;
            model
        };
        let drawn = Some(draw(true).await).filter(|drawn| drawn.screen.has_printed())?;
        if is_leaving {
            return Some(drawn);
        }
        let drawn = Some(drawn).filter(|drawn| drawn.screen.is_known())?;
        // A row that is written over still wraps if it did, so those that wrap must do so either way.
        let wrapped = drawn.screen.wrapped_rows();
        (wrapped.is_empty() || wrapped == draw(false).await.screen.wrapped_rows()).then_some(drawn)
    }
}

impl Span {
    /// Those of `piece` that have at least `least` bytes.
    fn all_in(piece: &[u8], mut scanner: Scanner, least: usize) -> Vec<Self> {
        let (mut spans, mut span, first) = (Vec::new(), Self::default(), scanner.offset());
        if piece.len() < least {
            return spans;
        }
        let mut close = |mut span: Self, end| {
            span.range.end = end;
            spans.extend((span.range.len() >= least).then_some(span));
        };
        scanner.skim(piece, |token, end| {
            let Token::Sequence(sequence) = token else { return };
            // A sequence may have begun in the last piece, and a string that an ESC cut short ended there.
            let [start, end] =
                [end - sequence.len, end].map(|at| at.saturating_sub(first) as usize);
            match change(&sequence) {
                Change::Draws => {}
                Change::Moves => span.moves_until = end,
                Change::Sets => span.settings.push((end, sequence.bytes.into())),
                Change::SetsMargins => {
                    span.settings.push((end, sequence.bytes.into()));
                    span.moves_until = end;
                }
                Change::Other => {
                    let next = Self { range: end..end, ..Self::default() };
                    close(std::mem::replace(&mut span, next), start)
                }
            }
        });
        close(span, piece.len());
        spans
    }
}

/// Where the ends of `bytes` begin that may draw over all the rest, the shortest first.
fn ends_to_try(bytes: &[u8], size: Size) -> Vec<usize> {
    let cleared = last_clear(bytes);
    let worst_len = bytes.len() - cleared.unwrap_or(0);
    let lens = BYTES_PER_CELL.map(|bytes| bytes * size.cells());
    let lens = lens.into_iter().filter(|len| len * LEAST_GAIN <= worst_len);
    let guesses = lens.filter_map(|len| addresses(&bytes[..bytes.len() - len]).next_back());
    guesses.map(|address| address.at).chain(cleared).collect()
}

fn last_clear(bytes: &[u8]) -> Option<usize> {
    memrchr_iter(b'J', bytes).find_map(|last| {
        CLEARS.iter().find_map(|clear| Some(bytes[..=last].strip_suffix(*clear)?.len()))
    })
}

fn change(sequence: &Sequence<'_>) -> Change {
    match sequence.bytes {
        // Nothing is skipped while another charset is chosen.
        b"\x1b(B" => return Change::Draws,
        b"\x1bD" | b"\x1bM" => return Change::Moves,
        b"\x1b=" | b"\x1b>" => return Change::Sets,
        // A title.
        [ESC, b']', b'0'..=b'2', b';', .., BEL] if sequence.is_whole() => return Change::Sets,
        _ if sequence.is_line_styling() => return Change::Draws,
        _ => {}
    }
    let is_clean = sequence.embedded_controls().next().is_none();
    let Some(csi) = sequence.csi().filter(|_| is_clean) else { return Change::Other };
    match csi.name() {
        (0, 0, b'H') if is_params(&sequence.bytes[2..sequence.bytes.len() - 1]) => Change::Draws,
        (0, 0, b'@'..=b'G' | b'L' | b'M' | b'P' | b'S' | b'T' | b'X' | b'd') => Change::Moves,
        (0, 0, b'J') if csi.param(0, 0) < 3 => Change::Moves,
        (0, 0, b'r') => Change::SetsMargins,
        (0, 0, b't') | (b'>', 0, b'm') => Change::Sets,
        (b'?', 0, b'h' | b'l') if !csi.params().any(|mode| SCREEN_MODES.contains(&mode)) => {
            Change::Sets
        }
        _ => Change::Other,
    }
}

fn is_params(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b'0'..=b';').contains(byte))
}

/// Where the last line feed or tab ends.
fn controls_until(bytes: &[u8]) -> usize {
    memrchr3(b'\n', 0x0b, 0x0c, bytes).max(memrchr(b'\t', bytes)).map_or(0, |at| at + 1)
}

/// A sequence that sends the cursor to a row and a column, and its place.
struct Address<'a> {
    at: usize,
    bytes: &'a [u8],
}

fn addresses(bytes: &[u8]) -> impl DoubleEndedIterator<Item = Address<'_>> {
    memchr_iter(b'H', bytes).filter_map(|last| {
        let params = bytes[..last].iter().rev().take_while(|&&byte| is_params(&[byte])).count();
        let at = bytes[..last - params].strip_suffix(b"\x1b[")?.len();
        Some(Address { at, bytes: &bytes[at..=last] })
    })
}

/// True if the text after each address in `bytes` ends before the screen does.
fn cannot_scroll(bytes: &[u8], size: Size) -> bool {
    let mut end = bytes.len();
    addresses(bytes).rev().all(|Address { at, bytes: address }| {
        let Some(csi) = Sequence::whole_csi(address).csi() else { return false };
        let rows_below = usize::from(size.rows.saturating_sub(csi.param(0, 1)));
        let in_row = usize::from(size.cols.saturating_sub(csi.param(1, 1))) + 1;
        let room = rows_below * usize::from(size.cols) + in_row;
        // No character takes more cells than it has bytes.
        let drawn = &bytes[at..std::mem::replace(&mut end, at)];
        drawn.len() <= room || text_len(drawn) <= room
    })
}

fn text_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    Scanner::default()
        .scan(bytes, |token, _| len += if let Token::Text(text) = token { text.len() } else { 0 });
    len
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::bytes_regex;

    use super::*;
    use crate::emulator::{Detail, FAULT, finish};

    const SIZE: Size = Size { cols: 6, rows: 3 };
    const ROW: &str =
        "\x1b\\[[123](;[12])?H(\x1b\\[(|1|3[12]|44)m|\x1b\\(B|[ab]{1,3}|界){0,3}(\x1b\\[K)?";
    const MOVE: &str = "\r?\n|\t|\x08|abcdefg|\u{301}|\x1b[DM]|\x1b\\[[12]?[@A-GJKLMPSTXbd]|\x1b\\[H\x1b\\[2?J|\x1b\\[(2;3|1;2|)r|\x1b\\(0|\x1b\\[\\?(25|2004)[hl]|\x1b([=>]|\\]2;[tu]\x07|\\[2[23]t|\\[>4;[02]m)";
    const OTHER: &str = "\x1b(\\[\\?(6|7|69|1049)[hl]|\\[4[hl]|\\[2;4s|7|8|\\(0\x1b7\x1b\\(B\x1b8|\\(%5|\\[3J|\\]8;;u?\x07|\\]0;t|\\[1\n)|\x0e";

    fn pieces(rows: u32, moves: u32, others: u32) -> impl Strategy<Value = Vec<u8>> {
        let [row, moving, other] = [ROW, MOVE, OTHER].map(|regex| bytes_regex(regex).unwrap());
        let piece = prop_oneof![rows => row, moves => moving, others => other];
        proptest::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]
        #[test]
        fn skipping_changes_neither_the_screen_nor_what_has_scrolled_off(
            before in pieces(4, 3, 2),
            flood in prop_oneof![pieces(1, 0, 0), pieces(10, 3, 0), pieces(100, 10, 1)],
            (cut, collects) in (0..4usize, any::<bool>()),
            (enter, leave) in ("(\x1b\\[\\?(47|1049)h)?", "(\x1b\\[\\?1049l)?"),
        ) {
            let (enter, leave) = (enter.as_bytes(), leave.as_bytes());
            let bytes = [&before[..], enter, &flood, &flood, leave, b"\x1b[2b\x1b[2b"].concat();
            let [skipped, drawn] = [true, false].map(|skips| {
                let mut model = Model::new(SIZE, 0);
                collects.then(|| model.screen.start_collecting(Detail::StylesAndLinks, 0, 0));
                let (head, rest) = bytes.split_at(before.len().saturating_sub(cut));
                let (body, tail) = rest.split_at(rest.len().saturating_sub(4 + cut));
                model.feed(head);
                if skips { finish(model.feed_redraws(body)) } else { model.feed(body) }
                model.feed(tail);
                let text = [model.screen.scrollback(9).bytes, model.dump_with_history()].concat();
                (text.escape_ascii().to_string(), model.offset(), model.modes)
            });
            prop_assert_eq!(skipped, drawn);
        }
    }

    #[test]
    fn what_is_drawn_over_never_reaches_the_emulator() {
        let frames = "\x1b[1Ha\x1b[K\x1b[2Hb\x1b[K\x1b[3Hc\x1b[K".repeat(20);
        let mut model = Model::new(SIZE, 0);
        model.screen.start_collecting(Detail::Text, 0, 0);
        // The fault would blank the screen and the saved cursor with it.
        finish(model.feed_redraws(format!("\x1b[2H\x1b7\x1b[H{FAULT}{frames}").as_bytes()));
        model.feed(b"\x1b8x");
        assert_eq!(String::from_utf8_lossy(&model.paint_screen(Detail::Text, false)), "a\nx\nc\n");
    }

    #[test]
    fn an_alternate_screen_that_is_left_never_reaches_the_emulator() {
        let (updates, mut model) = ("\x1b[1Ha\x1b]2;title\x07".repeat(60), Model::new(SIZE, 0));
        let program = format!("\x1b[?1049h\x1b[H{FAULT}{updates}\x1b>\x1b[?1049l");
        finish(model.feed_redraws(format!("$ {program}x{program}y").as_bytes()));
        assert_eq!(String::from_utf8_lossy(&model.paint_screen(Detail::Text, false)), "$ xy\n\n\n");
    }

    #[test]
    fn what_is_erased_never_reaches_the_emulator() {
        let updates = "\x1b[1Ha".repeat(60);
        let mut model = Model::new(SIZE, 0);
        let erased = format!("\x1b[2H\x1b7\x1b[H{FAULT}{updates}");
        finish(model.feed_redraws(format!("{erased}\x1b[H\x1b[2J{updates}").as_bytes()));
        model.feed(b"\x1b8x");
        assert_eq!(String::from_utf8_lossy(&model.paint_screen(Detail::Text, false)), "a\nx\n\n");
    }
}
