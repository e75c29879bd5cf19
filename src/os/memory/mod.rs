//! Memory that outlives a process, if another holds its descriptor. It has no name, and is on no disk.
//!
//! It is a header of words, then a [`Ring`], then the contents of [`Cell`]s. Each change ends with
//! the store of one word, so a process that is killed at any instant leaves the old state or the new.
//! One process at a time writes it. Later releases must read this layout: add, never change.

#![allow(unsafe_code)]

mod cell;
mod ring;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};

use memmap2::{MmapOptions, MmapRaw};

pub use cell::{Cell, Slot};
pub use ring::{MAX_OFFSET, MAX_READ, Ring};

use super::platform::{FIRST_CELLS_LEN, shared_memory};

/// The first word: the format, and its version.
const MAGIC: u64 = u64::from_le_bytes(*b"boxterm1");
const HEADER_LEN: usize = 1024;

/// The words of the header, by their index. Those from 32 on describe the cells.
#[derive(Clone, Copy)]
pub enum Word {
    Magic = 0,
    /// When the session is to be ended or forgotten, in milliseconds on the monotonic clock. 0 while
    /// no timer runs. It is the only word that the keeper uses.
    Deadline = 1,
    RingLen = 2,
    RingEnd = 3,
    /// The offset of the first byte that no cell has taken.
    Free = 4,
    /// When there was last input or output, in seconds since 1970.
    ActiveAt = 5,
    /// How many clients the next server should wait for.
    ExpectedBack = 6,
    /// How much input the shell has been given, and how much it will have after the write that is
    /// under way.
    InputWritten = 7,
    InputWriting = 8,
    /// How far its recording has got: the file's length, and the low half of the offset in the output.
    Recorded = 9,
    /// Where the output will end after the read that is under way, if that is known.
    ReadEnd = 10,
    /// Like `Deadline`, for when the session is to be ended unless it is busy.
    IdleDeadline = 11,
    /// One more than the offset up to which the output has counted towards the status. 0 if none has.
    StatusAt = 12,
    /// When the shell's command began, in milliseconds since 1970. 0 if none is being timed.
    CommandBegan = 13,
    /// 1 once zero bytes in the output are known to matter.
    KeepsZeroes = 14,
    /// Where the read that is under way begins. That is after any bytes that a transport holds back.
    ReadStart = 15,
}

/// One mapping: a header, a ring buffer, and cells.
pub struct Memory {
    /// `None` if it is private to this process.
    fd: Option<Arc<OwnedFd>>,
    /// As large as the memory was when it was opened.
    map: Arc<MmapRaw>,
    ring_len: usize,
    is_ring_taken: AtomicBool,
}

impl Memory {
    /// With a ring that holds `capacity` bytes.
    pub fn shared(capacity: usize) -> io::Result<Arc<Self>> {
        let ring_len = capacity + MAX_READ;
        let fd = shared_memory(HEADER_LEN + ring_len + FIRST_CELLS_LEN)?;
        Ok(Self::format(MmapRaw::map_raw(&fd)?, Some(fd.into()), ring_len))
    }

    /// For what need not outlive the process. Its cells keep nothing.
    pub fn private(capacity: usize) -> Arc<Self> {
        let ring_len = capacity + MAX_READ;
        let map = MmapOptions::new().len(HEADER_LEN + ring_len).map_anon();
        Self::format(map.expect("there is address space").into(), None, ring_len)
    }

    fn format(map: MmapRaw, fd: Option<Arc<OwnedFd>>, ring_len: usize) -> Arc<Self> {
        let memory = Self { fd, map: map.into(), ring_len, is_ring_taken: false.into() };
        memory.set(Word::RingLen, ring_len as u64);
        memory.set(Word::Free, memory.cells_start() as u64);
        memory.set(Word::Magic, MAGIC);
        memory.into()
    }

    /// Maps memory that another process has written.
    pub fn open(fd: Arc<OwnedFd>) -> io::Result<Arc<Self>> {
        let map = MmapRaw::map_raw(&fd.as_fd())?;
        let most = map.len().checked_sub(HEADER_LEN).ok_or_else(|| damaged("its header"))?;
        let mut memory =
            Self { fd: Some(fd), map: map.into(), ring_len: 0, is_ring_taken: false.into() };
        memory.ring_len = memory.get(Word::RingLen) as usize;
        let is_sound = memory.get(Word::Magic) == MAGIC
            && (MAX_READ..=most).contains(&memory.ring_len)
            && (memory.cells_start()..=memory.map.len())
                .contains(&(memory.get(Word::Free) as usize));
        if is_sound { Ok(memory.into()) } else { Err(damaged("its header")) }
    }

    pub fn fd(&self) -> Option<Arc<OwnedFd>> {
        self.fd.clone()
    }

    pub fn get(&self, word: Word) -> u64 {
        self.word(word as usize).load(Relaxed)
    }

    pub fn set(&self, word: Word, value: u64) {
        self.commit(word as usize, value);
    }

    /// Stores a word after all that was written before, and before all that is written after.
    fn commit(&self, index: usize, value: u64) {
        self.word(index).store(value, Release);
        compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        assert!(index < HEADER_LEN / size_of::<u64>());
        // SAFETY: the map is aligned to a page and holds the header, which is only used as atomics.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().cast::<u64>().add(index)) }
    }

    fn cells_start(&self) -> usize {
        HEADER_LEN + self.ring_len
    }

    /// Takes `len` more bytes for a cell. Returns their offset, and a map that reaches their end.
    fn allocate(&self, len: usize) -> io::Result<(usize, Arc<MmapRaw>)> {
        let fd = self.fd.as_ref().ok_or(io::ErrorKind::Unsupported)?.as_fd();
        let offset = self.get(Word::Free) as usize;
        let mut map = self.map.clone();
        if offset + len > map.len() {
            if (offset + len) as i64 > rustix::fs::fstat(fd)?.st_size {
                rustix::fs::ftruncate(fd, (offset + len) as u64)?;
            }
            map = MmapRaw::map_raw(&fd)?.into();
        }
        self.set(Word::Free, (offset + len) as u64);
        Ok((offset, map))
    }

    /// For when a change could not be stored: the next reader must not take the rest for the truth.
    fn spoil(&self, error: &io::Error) {
        if self.fd.is_some() && self.word(Word::Magic as usize).swap(0, Release) != 0 {
            tracing::error!(%error, "shared memory is full; this output will not outlive the server");
        }
    }
}

pub fn damaged(part: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{part} is damaged"))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Write;
    use std::os::unix::fs::{FileExt, MetadataExt};

    use proptest::prelude::*;

    use super::*;

    fn reopen(memory: &Memory) -> io::Result<Arc<Memory>> {
        Memory::open(memory.fd().unwrap())
    }

    fn file_of(memory: &Memory) -> File {
        memory.fd().unwrap().try_clone().unwrap().into()
    }

    #[test]
    fn a_view_keeps_its_bytes_from_being_overwritten() {
        let mut ring = Ring::new(&Memory::private(8), 0);
        ring.push(b"abcdef");
        let view = ring.clone();
        ring.drop_before(4);
        ring.push(b"gh");
        assert_eq!((ring.room(), view.copy(0..8)), (0, b"abcdef".into()));
        drop(view);
        ring.push(b"ijkl");
        assert_eq!(ring.copy(0..12), b"efghijkl");
    }

    #[test]
    fn a_read_is_there_for_the_next_process_even_if_it_was_not_committed() {
        let (memory, (reader, mut writer)) = (Memory::shared(100).unwrap(), io::pipe().unwrap());
        let mut ring = Ring::new(&memory, 0);
        // Often enough to go round, so that the window is over old bytes, and in two pieces.
        for round in 0..1500 {
            let start = ring.end();
            ring.drop_before(start);
            for bytes in [&b"committed"[..], b"cut\0off"] {
                ring.commit();
                writer.write_all(bytes).unwrap();
                assert_eq!(ring.read(reader.as_fd(), 64), Ok(bytes.len()));
            }
            ring = Ring::open(&reopen(&memory).unwrap(), start).unwrap();
            assert_eq!(
                (ring.copy(0..u64::MAX), ring.uncommitted()),
                (b"committed".into(), b"cut\0off".into())
            );
            ring.push(&b"in its place, and maybe shorter"[..round % 30]);
            assert_eq!(Ring::open(&reopen(&memory).unwrap(), start).unwrap().uncommitted(), b"");
        }
    }

    #[test]
    fn a_read_that_ends_in_zeroes_is_found_whole_and_one_that_never_took_place_is_not() {
        for bytes in [&b"\0"[..], b"a\0\0", &[0; 50]] {
            let (memory, (reader, mut writer)) =
                (Memory::shared(100).unwrap(), io::pipe().unwrap());
            writer.write_all(bytes).unwrap();
            Ring::new(&memory, 0).expect_read(bytes.len());
            let mut ring = Ring::open(&reopen(&memory).unwrap(), 0).unwrap();
            assert_eq!(ring.uncommitted(), b"");
            ring.expect_read(bytes.len());
            ring.read(reader.as_fd(), bytes.len()).unwrap();
            assert_eq!(Ring::open(&reopen(&memory).unwrap(), 0).unwrap().uncommitted(), bytes);
        }
    }

    #[test]
    fn a_read_after_bytes_that_are_held_back_is_found_whole_too() {
        let (memory, (reader, mut writer)) = (Memory::shared(100).unwrap(), io::pipe().unwrap());
        writer.write_all(b"a\0\0").unwrap();
        let mut ring = Ring::new(&memory, 0);
        ring.put_in_read_area(b"out, held");
        ring.commit_all_but(4);
        ring.expect_read(3);
        let mut ring = Ring::open(&reopen(&memory).unwrap(), 0).unwrap();
        assert_eq!(ring.uncommitted(), b"held");
        ring.expect_read(3);
        ring.read(reader.as_fd(), 3).unwrap();
        assert_eq!(Ring::open(&reopen(&memory).unwrap(), 0).unwrap().uncommitted(), b"helda\0\0");
    }

    #[test]
    fn lengths_are_stored_while_all_output_is_kept_and_for_good_once_zeroes_matter() {
        for is_asked in [true, false] {
            let (memory, (reader, mut writer)) =
                (Memory::shared(100).unwrap(), io::pipe().unwrap());
            let mut ring = Ring::new(&memory, 0);
            ring.push(b"text");
            assert!(ring.needs_read_length());
            ring.drop_before(1);
            assert!(!ring.needs_read_length());
            if is_asked {
                ring.keep_zeroes();
            } else {
                writer.write_all(b"a\0b").unwrap();
                ring.read(reader.as_fd(), 3).unwrap();
            }
            assert!(Ring::open(&reopen(&memory).unwrap(), 1).unwrap().needs_read_length());
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_cell_gives_back_the_pages_of_a_large_content() {
        let memory = Memory::shared(0).unwrap();
        let mut cell = Cell::new(&memory, Slot::Input);
        cell.replace(&[&vec![1; 1 << 20]]);
        assert!(file_of(&memory).metadata().unwrap().blocks() * 512 > 1 << 20);
        cell.replace(&[b"little"]);
        assert!(file_of(&memory).metadata().unwrap().blocks() * 512 < 64 << 10);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn cells_hold_what_was_last_written_however_they_grow(
            writes in proptest::collection::vec((0..2usize, any::<bool>(), 0..18u32, any::<u8>()), 0..30),
        ) {
            let slots = [Slot::Input, Slot::Sizes];
            let (mut memory, mut contents) = (Memory::shared(100).unwrap(), [Vec::new(), Vec::new()]);
            let mut cells = slots.map(|slot| Cell::new(&memory, slot));
            for (index, appends, size, byte) in writes {
                let bytes = vec![byte; (1 << size) - 1];
                if !(appends && cells[index].append(&[&bytes])) {
                    cells[index].replace(&[&bytes]);
                    contents[index].clear();
                }
                contents[index].extend(bytes);
                if byte % 2 == 0 {
                    memory = reopen(&memory).unwrap();
                    cells = slots.map(|slot| Cell::new(&memory, slot));
                }
                prop_assert!(cells.iter().map(|cell| cell.read().unwrap()).eq(contents.clone()));
            }
        }

        #[test]
        #[cfg(target_os = "linux")]
        fn damage_is_found_or_does_no_harm(
            damage in proptest::collection::vec((prop_oneof![0..48u64, 370..420u64, 17508..17528u64], any::<u8>()), 1..4),
        ) {
            let memory = Memory::shared(100).unwrap();
            Ring::new(&memory, 0).push(b"output");
            Cell::new(&memory, Slot::Input).replace(&[b"what was typed"]);
            damage.iter().for_each(|&(at, byte)| file_of(&memory).write_all_at(&[byte], at).unwrap());
            let Ok(memory) = reopen(&memory) else { return Ok(()) };
            prop_assert!(!Ring::open(&memory, 0).is_ok_and(|ring| ring.copy(0..u64::MAX).len() > memory.ring_len));
            let mut cell = Cell::new(&memory, Slot::Input);
            prop_assert!(cell.read().ok().is_none_or(|bytes| bytes == b"what was typed"));
            cell.replace(&[b"afresh"]);
            prop_assert_eq!(cell.read().unwrap(), b"afresh");
        }
    }
}
