//! Lines that have scrolled off, as bytes that a terminal of any width can take: each is whole, and
//! the terminal wraps it for itself.

use bytesize::ByteSize;
use memchr::memchr;

/// Stands where the lines before it must have left the screen, which depends on the terminal's height.
pub(super) const PAGE_BREAK: u8 = 0x0c;
/// In two parts, since many terminals copy the screen to scrollback when all of it is erased.
pub const BLANK_SCREEN: &[u8] = b"\x1b[1;2H\x1b[J\x1b[2K\r\x1b7";

/// A range of such lines, addressed by offset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scrollback {
    /// How many bytes came before these. It tells where two parts meet.
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Scrollback {
    /// The line that stands for output which is not there.
    pub fn skipped(len: u64) -> Self {
        let line = format!("[boxterm: {} of output was skipped]\r\n", ByteSize(len));
        Self { start: 0, bytes: line.into() }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Goes on with `later`, from where that starts. If there is a gap, only `later` is left.
    pub fn join(&mut self, later: &Self) {
        if !(self.start..=self.end()).contains(&later.start) {
            self.start = later.start;
        }
        self.bytes.truncate((later.start - self.start) as usize);
        self.bytes.extend(&later.bytes);
    }

    /// Drops whole lines from the start, to leave at most `len` bytes.
    pub fn keep_last(&mut self, len: usize) {
        let Some(last_dropped) = self.bytes.len().checked_sub(len.saturating_add(1)) else {
            return;
        };
        let line_end = memchr(b'\n', &self.bytes[last_dropped..]);
        let cut = line_end.map_or(self.bytes.len(), |at| last_dropped + at + 1);
        self.bytes.drain(..cut);
        self.start += cut as u64;
    }

    /// Puts the lines into the scrollback of a terminal with this many rows, whose screen is blank
    /// from the cursor on. It is left blank, with the cursor at home.
    pub fn write(&self, rows: u16, out: &mut Vec<u8>) {
        for page in self.bytes.split(|&byte| byte == PAGE_BREAK).filter(|page| !page.is_empty()) {
            out.extend(page);
            scroll_off(rows, out);
            out.extend(BLANK_SCREEN);
        }
    }
}

/// Moves the rows above the cursor into the scrollback, and goes home.
pub fn scroll_off(rows: u16, out: &mut Vec<u8>) {
    out.resize(out.len() + usize::from(rows) - 1, b'\n');
    out.extend(b"\x1b[H");
}
