//! The marks of OSC 133, by which a terminal finds a shell's prompts, commands and their output.
//!
//! A cell has no field for them. So each is stored as a combining character, from a range that Unicode
//! leaves unassigned, on the first cell that was printed after it.

use crate::term::{Sequence, put};

const FIRST: u32 = 0xe0e00;
/// From here on, each is the end of a command with an exit status.
const FIRST_WITH_STATUS: u32 = FIRST + 0x100;

/// The character that stands for `sequence`, if that is a mark.
pub fn from_sequence(sequence: &Sequence<'_>) -> Option<char> {
    let (133, payload) = sequence.osc()? else { return None };
    let mut fields = std::str::from_utf8(payload).ok()?.split(';');
    let code = match fields.next()?.as_bytes() {
        b"D" if let Some(Ok(status)) = fields.next().map(str::parse::<u8>) => {
            FIRST_WITH_STATUS + u32::from(status)
        }
        // The prompt for a command's second line is no place to jump to.
        b"A" if fields.any(|field| field == "k=s" || field == "k=c") => return None,
        &[letter @ b'A'..=b'D'] => FIRST + u32::from(letter),
        _ => return None,
    };
    char::from_u32(code)
}

pub fn is_mark(c: char) -> bool {
    (FIRST..FIRST_WITH_STATUS + 0x100).contains(&c.into())
}

pub fn write(mark: char, out: &mut Vec<u8>) {
    match u32::from(mark).checked_sub(FIRST_WITH_STATUS) {
        Some(status) => put!(out, "\x1b]133;D;{status}\x07"),
        None => put!(out, "\x1b]133;{}\x07", char::from(mark as u8)),
    }
}
