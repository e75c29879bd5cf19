//! The most recent bytes of a stream, addressed by offset.
//!
//! A clone is a view that only reads, on any thread. Nothing that it can see is overwritten while it
//! lives, so it costs no copy.
//!
//! After its end comes a read area of zeroes, which the kernel reads into. A process is most often
//! killed inside a read, before it learns how much came; the next one takes the read area up to its
//! last byte that is not zero. So that output which ends in zeroes is found too, a read's length is
//! stored beforehand, [where that matters](Ring::needs_read_length).

use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use super::{HEADER_LEN, Memory, Word, damaged};

/// The length of the read area, and so the most that one read takes. With 4 KiB, floods are slower.
pub const MAX_READ: usize = 16 * 1024;
/// A stored offset from here on is damage. So far from overflow, sums of offsets need no checks.
pub const MAX_OFFSET: u64 = 1 << 62;

/// Written where a read is about to land. After a crash, it shows that the read did not happen.
const UNREAD_MARK: &[u8] = b"\xf8\xfd\xc0\xfb\xf6\xc1\xfe\xf9";

/// A ring buffer in a [`Memory`].
pub struct Ring {
    memory: Arc<Memory>,
    start: u64,
    end: u64,
    /// Shared by the ring and its views that have this `start`.
    lease: Arc<()>,
    /// `None` in a view.
    writer: Option<RingWriter>,
}

/// What only the ring's one writer has.
struct RingWriter {
    /// How many bytes have been read into the read area.
    uncommitted: usize,
    /// Earlier starts that a view may still have, oldest first.
    leases: Vec<(u64, Weak<()>)>,
}

impl Clone for Ring {
    fn clone(&self) -> Self {
        Self { memory: self.memory.clone(), lease: self.lease.clone(), writer: None, ..*self }
    }
}

impl Ring {
    /// An empty one, whose first byte will have the offset `start`.
    pub fn new(memory: &Arc<Memory>, start: u64) -> Self {
        memory.set(Word::RingEnd, start);
        Self::with_range(memory, start..start)
    }

    /// All that the last process wrote, from `start` on.
    pub fn open(memory: &Arc<Memory>, start: u64) -> io::Result<Self> {
        let end = memory.get(Word::RingEnd);
        if end >= MAX_OFFSET
            || start > end
            || end - start + MAX_READ as u64 > memory.ring_len as u64
        {
            return Err(damaged("its buffer"));
        }
        let mut ring = Self::with_range(memory, start..end);
        let area = ring.ahead(0..MAX_READ).concat();
        // It is nearly always empty, which is quicker to tell.
        let seen = match area == [0; MAX_READ] {
            true => 0,
            false => area.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1),
        };
        let expected = memory.get(Word::ReadEnd).saturating_sub(end).min(MAX_READ as u64);
        ring.writer().uncommitted = seen.max(expected as usize);
        let from = memory.get(Word::ReadStart).saturating_sub(end).min(seen as u64) as usize;
        if from < seen && UNREAD_MARK.starts_with(&area[from..seen]) {
            ring.truncate_read_area(from);
        }
        Ok(ring)
    }

    fn with_range(memory: &Arc<Memory>, Range { start, end }: Range<u64>) -> Self {
        assert!(!memory.is_ring_taken.swap(true, Ordering::Relaxed), "a memory has one ring");
        let writer = Some(RingWriter { uncommitted: 0, leases: Vec::new() });
        Self { memory: memory.clone(), start, end, lease: Arc::default(), writer }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    /// How much more can be pushed.
    pub fn room(&self) -> usize {
        let mut leases = self.writer.iter().flat_map(|writer| &writer.leases);
        let oldest = leases.find(|(_, lease)| lease.strong_count() > 0);
        // A view that has gone has finished reading.
        fence(Ordering::Acquire);
        self.memory.ring_len
            - MAX_READ
            - (self.end - oldest.map_or(self.start, |&(start, _)| start)) as usize
    }

    /// Reads up to `most` bytes into the read area, after any that are there.
    pub fn read(&mut self, fd: BorrowedFd<'_>, most: usize) -> rustix::io::Result<usize> {
        let from = self.writer().uncommitted;
        let len = match self.ahead(from..MAX_READ.min(from + most)) {
            [whole, []] => rustix::io::read(fd, whole),
            pieces => rustix::io::readv(fd, &mut pieces.map(IoSliceMut::new)),
        }?;
        self.writer().uncommitted += len;
        let has_zero = |bytes: &&mut [u8]| memchr::memchr(0, bytes).is_some();
        if !self.keeps_zeroes() && self.ahead(from..from + len).iter().any(has_zero) {
            self.keep_zeroes();
        }
        Ok(len)
    }

    /// False if nobody could miss zeroes at the end of a read: a terminal ignores them, and a pipe that
    /// comes once the start has gone fails anyway. Finding out the length makes a flood 20% slower.
    pub fn needs_read_length(&self) -> bool {
        self.start == 0 || self.keeps_zeroes()
    }

    fn keeps_zeroes(&self) -> bool {
        self.memory.get(Word::KeepsZeroes) != 0
    }

    /// For a reader of the very bytes, or output that is no text.
    pub fn keep_zeroes(&mut self) {
        self.memory.set(Word::KeepsZeroes, 1);
    }

    /// Like [`Self::read`], for a descriptor that is known to have `len` bytes or more.
    pub fn read_known(&mut self, fd: BorrowedFd<'_>, len: usize) -> rustix::io::Result<usize> {
        let from = self.writer().uncommitted;
        let mark_end = self.expect_read(len.min(MAX_READ - from));
        let read = self.read(fd, len);
        let to = self.writer().uncommitted;
        self.memory.set(Word::ReadEnd, self.end + to as u64);
        self.ahead(to.min(mark_end)..mark_end).into_iter().for_each(|bytes| bytes.fill(0));
        read
    }

    /// Returns where its mark ends in the read area.
    pub(super) fn expect_read(&mut self, len: usize) -> usize {
        let (from, mark) = (self.writer().uncommitted, &UNREAD_MARK[..len.min(UNREAD_MARK.len())]);
        self.memory.set(Word::ReadStart, self.end + from as u64);
        self.write_ahead(from, mark);
        self.memory.set(Word::ReadEnd, self.end + (from + len) as u64);
        from + mark.len()
    }

    fn truncate_read_area(&mut self, len: usize) {
        self.memory.set(Word::ReadEnd, self.end + len as u64);
        let stale = len..std::mem::replace(&mut self.writer().uncommitted, len);
        self.ahead(stale).into_iter().for_each(|bytes| bytes.fill(0));
    }

    /// What is in the read area: just after [`Self::open`], the read that a crash cut off.
    pub fn uncommitted(&mut self) -> Vec<u8> {
        let len = self.writer().uncommitted;
        self.ahead(0..len).concat()
    }

    pub fn has_uncommitted(&mut self) -> bool {
        self.writer().uncommitted > 0
    }

    /// Adds what is in the read area to the ring.
    pub fn commit(&mut self) {
        self.commit_all_but(0);
    }

    /// The same, but the last `held` bytes stay in the read area.
    pub fn commit_all_but(&mut self, held: usize) {
        let len = std::mem::replace(&mut self.writer().uncommitted, held) - held;
        self.ahead(MAX_READ..MAX_READ + len).into_iter().for_each(|bytes| bytes.fill(0));
        self.end += len as u64;
        self.memory.set(Word::RingEnd, self.end);
    }

    /// Adds `bytes` in the place of what is in the read area.
    pub fn push(&mut self, bytes: &[u8]) {
        self.truncate_read_area(0);
        for piece in bytes.chunks(MAX_READ) {
            self.put_in_read_area(piece);
            self.commit();
        }
    }

    /// As if they had been read into it. It must be empty.
    pub fn put_in_read_area(&mut self, bytes: &[u8]) {
        self.write_ahead(0, bytes);
        self.writer().uncommitted = bytes.len();
    }

    fn write_ahead(&mut self, from: usize, bytes: &[u8]) {
        let [first, second] = self.ahead(from..from + bytes.len());
        let (front, back) = bytes.split_at(first.len());
        first.copy_from_slice(front);
        second.copy_from_slice(back);
    }

    /// Free memory, counted from the ring's end, in up to two pieces.
    fn ahead(&mut self, range: Range<usize>) -> [&mut [u8]; 2] {
        assert!(self.writer.is_some() && range.end <= self.room() + MAX_READ, "the ring is full");
        let pieces = self.pieces(self.end + range.start as u64, range.len());
        // SAFETY: they are inside the ring's part of the map, and outside what any view can see.
        pieces.map(|(bytes, len)| unsafe { std::slice::from_raw_parts_mut(bytes, len) })
    }

    /// The part of `range` that is held, in up to two pieces.
    pub fn slices(&self, range: Range<u64>) -> [&[u8]; 2] {
        let to = range.end.clamp(self.start, self.end);
        let from = range.start.clamp(self.start, to);
        // SAFETY: they are inside the ring's part of the map, and `ahead` keeps clear of them.
        let slice = |(bytes, len): (*mut u8, _)| unsafe { std::slice::from_raw_parts(bytes, len) };
        self.pieces(from, (to - from) as usize).map(slice)
    }

    pub fn copy(&self, range: Range<u64>) -> Vec<u8> {
        self.slices(range).concat()
    }

    pub fn drop_before(&mut self, offset: u64) {
        let old = (self.start, Arc::downgrade(&std::mem::take(&mut self.lease)));
        let leases = &mut self.writer().leases;
        leases.push(old);
        leases.retain(|(_, lease)| lease.strong_count() > 0);
        self.start = offset.clamp(self.start, self.end);
    }

    fn writer(&mut self) -> &mut RingWriter {
        self.writer.as_mut().expect("a view is not written to")
    }

    /// Where `len` bytes from `offset` on are. `len` is no more than the ring's length.
    fn pieces(&self, offset: u64, len: usize) -> [(*mut u8, usize); 2] {
        let index = (offset % self.memory.ring_len as u64) as usize;
        let first = len.min(self.memory.ring_len - index);
        let bytes = self.memory.map.as_mut_ptr().wrapping_add(HEADER_LEN);
        [(bytes.wrapping_add(index), first), (bytes, len - first)]
    }
}
