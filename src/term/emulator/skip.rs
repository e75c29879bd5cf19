//! Finds the lines of a flood that a model need not read, because they will scroll off anyway.
//!
//! Without this shortcut, a coloured log is relayed 35% slower.

use memchr::{memchr_iter, memrchr, memrchr_iter};

use crate::{ESC, Scanner, Token};

/// How many bytes of `text` can be skipped, leaving at least `lines` lines, and the cursor's column
/// after them. `text` is only text and line styling, and starts a line at `column`, where that is
/// known to go on by simple wrapping at `cols`.
pub fn skippable(
    text: &[u8],
    lines: usize,
    column: Option<usize>,
    cols: usize,
) -> Option<(usize, usize)> {
    let len = memrchr_iter(b'\n', text).nth(lines)? + 1;
    if let Some(at) = memrchr(b'\r', &text[..len]) {
        return Some((at, 0));
    }
    // From a raw terminal, each line starts where the last one ended.
    let (mut column, mut start) = (column?, 0);
    for end in memchr_iter(b'\n', &text[..len]) {
        if let width @ 1.. = ascii_width(&text[start..end])? {
            column = ((column + width - 1) % cols + 1).min(cols - 1);
        }
        start = end + 1;
    }
    Some((len, column))
}

/// `None` for a line with a tab, a wide character or anything else that takes a model to place.
fn ascii_width(line: &[u8]) -> Option<usize> {
    // Folded with no early exit, so that it is vectorised.
    let is_simple = |byte: &u8| (b' '..=b'~').contains(byte) | (*byte == ESC);
    if !line.iter().fold(true, |all, byte| all & is_simple(byte)) {
        return None;
    }
    let sequence_len =
        |at| line[at..].iter().position(|byte| b"mK".contains(byte)).map(|last| last + 1);
    line.len().checked_sub(memchr_iter(ESC, line).map(sequence_len).sum::<Option<usize>>()?)
}

/// The styles in `skipped` that still matter after it, which are those since its last reset.
pub fn pen_after(skipped: &[u8]) -> Vec<u8> {
    let is_reset =
        |&at: &usize| matches!(skipped[at + 1..], [b'[', b'm', ..] | [b'[', b'0', b'm', ..]);
    let from = memrchr_iter(ESC, skipped).find(is_reset).unwrap_or(0);
    let mut styles = Vec::new();
    Scanner::default().scan(&skipped[from..], |token, _| match token {
        Token::Sequence(sequence) if sequence.is_style() => styles.extend(sequence.bytes),
        _ => {}
    });
    styles
}
