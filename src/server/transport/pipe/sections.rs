//! Finds a command's own output in what its transport prints.
//!
//! Our script writes a random mark four times on each stream, around a header and a trailer:
//!
//! ```text
//! banner MARK header MARK output MARK status MARK output of a daemon
//! ```
//!
//! So a login's banner is not taken for output. And a stream with no trailer is known to be short, though
//! docker and kubectl may exit with 0 when their connection is cut.

use memchr::memmem;

use crate::os::random_hex;
use crate::server::transport::mark::{FIRST_BYTE, unfinished_start};

/// How much is kept of the banner, the header and the trailer.
const MAX_KEPT: usize = 8 * 1024;

pub fn new_mark() -> Vec<u8> {
    [&[FIRST_BYTE], random_hex::<12>().as_bytes()].concat()
}

/// One stream, split at its marks.
#[derive(Default)]
pub struct Sections {
    mark: Vec<u8>,
    marks_seen: usize,
    /// The end of what has come, if a mark may begin there.
    held: Vec<u8>,
    pub banner: Vec<u8>,
    header: Vec<u8>,
    trailer: Vec<u8>,
    /// What has yet to be taken of the command's output.
    pub output: Vec<u8>,
}

impl Sections {
    pub fn new(mark: &[u8]) -> Self {
        Self { mark: mark.into(), ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let joined = (!self.held.is_empty()).then(|| [&self.held, bytes].concat());
        let mut bytes = joined.as_deref().unwrap_or(bytes);
        while let Some(at) = memmem::find(bytes, &self.mark).filter(|_| self.marks_seen < 4) {
            self.add(&bytes[..at]);
            self.marks_seen += 1;
            bytes = &bytes[at + self.mark.len()..];
        }
        let cut = unfinished_start(bytes, &self.mark).filter(|_| self.marks_seen < 4);
        let (done, held) = bytes.split_at(cut.unwrap_or(bytes.len()));
        self.add(done);
        self.held = held.into();
    }

    fn add(&mut self, bytes: &[u8]) {
        let kept = match self.marks_seen {
            0 => &mut self.banner,
            1 => &mut self.header,
            3 => &mut self.trailer,
            _ => return self.output.extend_from_slice(bytes),
        };
        kept.extend_from_slice(bytes);
        kept.drain(..kept.len().saturating_sub(MAX_KEPT));
    }

    /// True if the end of the output is held back, in case it is the start of the trailer.
    pub fn holds_output(&self) -> bool {
        self.marks_seen == 2 && !self.held.is_empty()
    }

    /// Takes what is held for no mark after all.
    pub fn release(&mut self) {
        let held = std::mem::take(&mut self.held);
        self.add(&held);
    }

    pub fn header(&self) -> Option<&[u8]> {
        (self.marks_seen >= 2).then_some(&self.header)
    }

    pub fn status(&self) -> Option<u8> {
        str::from_utf8(&self.trailer).ok().filter(|_| self.marks_seen == 4)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const MARK: &[u8] = b"\xf5mark";

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn output_is_exact_however_it_is_split_and_a_cut_stream_has_no_status(
            parts in vec(vec(prop::sample::select(&b"\xf5mar\n\0"[..]), 0..30), 3),
            step in 1..40usize,
            cut in any::<prop::sample::Index>(),
        ) {
            let whole = [&parts[0], MARK, b"header", MARK, &parts[1], MARK, b"42", MARK].concat();
            let read = |bytes: &[u8]| {
                let mut sections = Sections::new(MARK);
                bytes.chunks(step).for_each(|chunk| sections.push(chunk));
                sections
            };
            let all = read(&[&whole[..], &parts[2]].concat());
            prop_assert_eq!((&all.banner, all.header(), all.status()), (&parts[0], Some(&b"header"[..]), Some(42)));
            prop_assert_eq!(all.output, parts[1..].concat());
            prop_assert_eq!(read(&whole[..cut.index(whole.len())]).status(), None);
        }
    }
}
