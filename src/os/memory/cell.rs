//! Bytes in shared memory that are replaced, or added to, all at once.
//!
//! A cell has two extents, and is replaced by writing to the one that is not in use. One word says
//! which is in use, how much of it, and the checksum of that.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapRaw;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Memory, damaged};
use crate::os::platform;

const FIRST_WORD: usize = 32;
/// The state, and each extent's offset and length.
const WORDS_PER_CELL: usize = 5;
const MAX_LEN: usize = (1 << 31) - 1;
const MIN_EXTENT: usize = 2048;
/// An extent that held more than this gives its pages back when it goes out of use.
const KEEP_PAGES_UP_TO: usize = 64 << 10;

/// The cells that there are.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Checkpoint = 0,
    Sizes = 1,
    Scan = 2,
    Input = 3,
    Links = 4,
    Lines = 5,
    Status = 6,
}

/// The word that says which extent of a cell is in use, with its length and checksum.
#[derive(Clone, Copy)]
struct CellState {
    extent: usize,
    len: usize,
    checksum: u32,
}

impl CellState {
    fn unpack(word: u64) -> Self {
        let (extent, len) = ((word >> 63) as usize, (word >> 32) as usize & MAX_LEN);
        Self { extent, len, checksum: word as u32 }
    }

    fn pack(self) -> u64 {
        (self.extent as u64) << 63 | (self.len as u64) << 32 | u64::from(self.checksum)
    }
}

/// A range of the memory that can hold a cell's contents.
#[derive(Clone, Copy)]
struct CellExtent {
    offset: usize,
    len: usize,
}

/// One value of varying length in a [`Memory`].
pub struct Cell {
    memory: Arc<Memory>,
    slot: Slot,
    /// It reaches the end of both extents, unless they are damaged.
    map: Arc<MmapRaw>,
}

impl Cell {
    pub fn new(memory: &Arc<Memory>, slot: Slot) -> Self {
        Self { memory: memory.clone(), slot, map: memory.map.clone() }
    }

    pub fn len(&self) -> usize {
        self.state().len
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let CellState { extent, len, checksum } = self.state();
        let mut bytes = Vec::new();
        if let Some(extent) = self.extent(extent).filter(|extent| len <= extent.len) {
            bytes.resize(len, 0);
            // SAFETY: the extent is inside the map, and no reference to it exists.
            unsafe { self.map.as_ptr().add(extent.offset).copy_to(bytes.as_mut_ptr(), len) };
        }
        match bytes.len() == len && crc32fast::hash(&bytes) == checksum {
            true => Ok(bytes),
            false => Err(damaged(&format!("the cell {:?}", self.slot))),
        }
    }

    /// `None` if it has never been written.
    pub fn read_json<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let bytes = self.read()?;
        Ok((!bytes.is_empty()).then(|| serde_json::from_slice(&bytes)).transpose()?)
    }

    pub fn replace_json(&mut self, value: &impl Serialize) {
        self.replace(&[&serde_json::to_vec(value).expect("it is plain data")]);
    }

    /// Makes its content the `parts`, one after another.
    pub fn replace(&mut self, parts: &[&[u8]]) {
        let old = self.state();
        let empty = CellState { extent: 1 - old.extent, len: 0, checksum: 0 };
        if let Err(error) = self.reserve(empty.extent, parts.iter().map(|part| part.len()).sum()) {
            return self.memory.spoil(&error);
        }
        self.write(empty, parts);
        // A damaged extent may reach into the new one.
        let is_sound = self.extent(old.extent).is_some_and(|extent| old.len <= extent.len);
        if is_sound && old.len > KEEP_PAGES_UP_TO {
            self.free_pages(old.extent);
        }
    }

    /// Adds the `parts`. False, with nothing changed, if it has no room: replace it instead.
    #[must_use]
    pub fn append(&mut self, parts: &[&[u8]]) -> bool {
        self.write(self.state(), parts)
    }

    fn write(&mut self, mut state: CellState, parts: &[&[u8]]) -> bool {
        let len = state.len + parts.iter().map(|part| part.len()).sum::<usize>();
        let Some(extent) = self.extent(state.extent).filter(|extent| len <= extent.len) else {
            return false;
        };
        let mut checksum = crc32fast::Hasher::new_with_initial(state.checksum);
        for part in parts {
            // SAFETY: all the parts fit in the extent, which is inside the map and outside the ring.
            unsafe {
                let to = self.map.as_mut_ptr().add(extent.offset + state.len);
                to.copy_from_nonoverlapping(part.as_ptr(), part.len());
            }
            checksum.update(part);
            state.len += part.len();
        }
        state.checksum = checksum.finalize();
        self.memory.commit(self.first_word(), state.pack());
        true
    }

    /// Makes an extent that is not in use hold at least `len` bytes.
    fn reserve(&mut self, index: usize, len: usize) -> io::Result<()> {
        // With room to spare, so that a cell that is added to is seldom replaced.
        let wanted = (len + len / 2).clamp(MIN_EXTENT, MAX_LEN);
        if len > MAX_LEN {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if self.extent(index).is_none_or(|extent| extent.len < wanted) {
            let (len, word) = (wanted.next_power_of_two().min(MAX_LEN), self.extent_word(index));
            let (offset, map) = self.memory.allocate(len)?;
            self.free_pages(index);
            self.map = map;
            self.memory.commit(word + 1, 0);
            self.memory.commit(word, offset as u64);
            self.memory.commit(word + 1, len as u64);
        }
        Ok(())
    }

    fn free_pages(&self, index: usize) {
        if let Some((fd, extent)) = self.memory.fd.as_ref().zip(self.extent(index)) {
            platform::free_pages(fd, extent.offset, extent.len);
        }
    }

    fn first_word(&self) -> usize {
        FIRST_WORD + WORDS_PER_CELL * self.slot as usize
    }

    fn extent_word(&self, index: usize) -> usize {
        self.first_word() + 1 + 2 * index
    }

    fn state(&self) -> CellState {
        CellState::unpack(self.memory.word(self.first_word()).load(Relaxed))
    }

    /// `None` if there is none yet, or it is not where a cell can be.
    fn extent(&self, index: usize) -> Option<CellExtent> {
        let word = |index| self.memory.word(index).load(Relaxed) as usize;
        let (offset, len) = (word(self.extent_word(index)), word(self.extent_word(index) + 1));
        let is_inside =
            offset >= self.memory.cells_start() && offset.checked_add(len)? <= self.map.len();
        is_inside.then_some(CellExtent { offset, len })
    }
}
