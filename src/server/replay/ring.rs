//! The most recent bytes of a stream, addressed by offset.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone)]
pub struct Ring {
    bytes: VecDeque<u8>,
    start: u64,
    /// It never allocates more than this.
    limit: usize,
}

impl Ring {
    pub fn new(start: u64, limit: usize) -> Self {
        Self { bytes: VecDeque::new(), start, limit }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let needed = self.len() + bytes.len();
        if needed > self.bytes.capacity() {
            let grown = needed.next_power_of_two().min(self.limit).max(needed);
            self.bytes.reserve_exact(grown - self.len());
        }
        self.bytes.extend(bytes);
    }

    /// The part of `range` that is held, in up to two pieces.
    pub fn slices(&self, range: Range<u64>) -> [&[u8]; 2] {
        let index = |offset: u64| (offset.clamp(self.start, self.end()) - self.start) as usize;
        let to = index(range.end);
        let from = index(range.start).min(to);
        let (front, back) = self.bytes.as_slices();
        let seam = front.len();
        [&front[from.min(seam)..to.min(seam)], &back[from.max(seam) - seam..to.max(seam) - seam]]
    }

    pub fn copy(&self, range: Range<u64>) -> Vec<u8> {
        self.slices(range).concat()
    }

    pub fn drop_before(&mut self, offset: u64) {
        self.bytes.drain(..(offset - self.start) as usize);
        self.start = offset;
    }
}
