//! What the next server needs of a session's output, beside the ring: the terminal where the ring
//! begins, and its sizes since.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Announced, Marks, Models, Output, SLACK};
use crate::os::memory::{Cell, MAX_OFFSET, Memory, Ring, Slot, damaged};
use crate::protocol::Size;
use crate::server::stored::{StoredSize, json_line};
use crate::term::emulator::{Detail, Model};
use crate::term::{Modes, Scanner, Token};

/// The next server has about this much to scan, so taking up a session does not read its buffer.
const SAVE_SCAN_EVERY: u64 = 4096;

/// The terminal at `start`. It is stored as a line of JSON, and then `dump`.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub start: u64,
    pub size: StoredSize,
    /// The beginning of any sequence that the ring's first bytes complete.
    unfinished: Vec<u8>,
    /// Where the lines that had scrolled off it end, among those that are kept.
    #[serde(default)]
    pub lines_end: u64,
    /// The sequences that draw it.
    #[serde(skip)]
    dump: Vec<u8>,
}

impl Checkpoint {
    pub fn of(model: &Model, lines_end: u64) -> Self {
        let (unfinished, dump) = (model.scanner.unfinished(), model.dump_with_history());
        Self { unfinished, dump, lines_end, ..Self::blank(model.offset(), model.screen.size) }
    }

    pub fn blank(start: u64, size: Size) -> Self {
        Self { start, size: size.into(), unfinished: Vec::new(), lines_end: 0, dump: Vec::new() }
    }

    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let Some(end) = memchr::memchr(b'\n', bytes) else { return Ok(None) };
        Ok(Some(Self { dump: bytes[end + 1..].into(), ..serde_json::from_slice(&bytes[..end])? }))
    }

    pub async fn build(&self) -> Model {
        let mut model = Model::new(self.size.into(), 0);
        model.screen.record(Detail::All, 0, self.lines_end);
        model.feed_in_steps(&self.dump).await;
        model.screen.shrink_to_fit();
        model.scanner = Scanner::restore(self.start, &self.unfinished);
        model
    }

    fn modes(&self) -> Modes {
        let mut modes = Modes::default();
        Scanner::default().scan(&self.dump, |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.apply(&sequence);
            }
        });
        modes
    }
}

#[derive(Serialize, Deserialize)]
struct Sizes {
    first: StoredSize,
    later: Vec<(u64, StoredSize)>,
}

/// What a scan of the output had found by `offset`, which is between two tokens. It only saves time:
/// a release that cannot read it scans the whole buffer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scan<M, A> {
    offset: u64,
    modes: M,
    marks: Marks,
    #[serde(default)]
    announced: A,
}

/// Writes to the memory. A clone has nothing to write to.
pub struct OutputStore(Option<Box<Cells>>);

struct Cells {
    checkpoint: Cell,
    sizes: Cell,
    scan: Cell,
    lines: Cell,
    scan_saved_at: u64,
}

impl Clone for OutputStore {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl OutputStore {
    pub fn new(memory: &Arc<Memory>) -> Self {
        let [checkpoint, sizes, scan, lines] =
            [Slot::Checkpoint, Slot::Sizes, Slot::Scan, Slot::Lines]
                .map(|slot| Cell::new(memory, slot));
        Self(Some(Cells { checkpoint, sizes, scan, lines, scan_saved_at: 0 }.into()))
    }

    fn cells(&mut self) -> &mut Cells {
        self.0.as_mut().expect("a clone is not written to")
    }

    pub fn lines(&mut self) -> &mut Cell {
        &mut self.cells().lines
    }

    pub fn save_checkpoint(&mut self, checkpoint: &Checkpoint) {
        self.cells().checkpoint.replace(&[&json_line(checkpoint), &checkpoint.dump]);
    }
}

impl Output {
    /// Takes up what the last server left in `memory`.
    pub fn recover(memory: &Arc<Memory>, capacity: usize) -> io::Result<Self> {
        let sizes: Sizes =
            Cell::new(memory, Slot::Sizes).read_json()?.ok_or_else(|| damaged("its size"))?;
        let checkpoint = Checkpoint::parse(&Cell::new(memory, Slot::Checkpoint).read()?)?;
        let checkpoint = checkpoint.unwrap_or_else(|| Checkpoint::blank(0, sizes.first.into()));
        if checkpoint.lines_end >= MAX_OFFSET {
            return Err(damaged("its checkpoint"));
        }
        let mut ring = Ring::open(memory, checkpoint.start)?;
        let cut_off = ring.uncommitted().len();
        if ring.len() + ring.room() < Self::ring_len(capacity)
            || (cut_off > 0 && cut_off + SLACK > ring.room())
        {
            return Err(damaged("its buffer"));
        }
        let mut output = Self::around(ring, memory, capacity, sizes.first.into());
        let scan = output.store.cells().scan.read_json().ok().flatten();
        output.go_on_from(checkpoint, sizes.later, scan);
        Ok(output)
    }

    fn go_on_from(
        &mut self,
        checkpoint: Checkpoint,
        resizes: Vec<(u64, StoredSize)>,
        scan: Option<Scan<Modes, Announced>>,
    ) {
        self.resizes = VecDeque::from_iter(resizes.into_iter().map(|(at, size)| (at, size.into())));
        self.first_size = checkpoint.size.into();
        self.resizes.retain(|&(at, _)| at >= checkpoint.start);
        self.resizes.pop_front_if(|first| *first == (checkpoint.start, self.first_size));
        self.size = self.resizes.back().map_or(self.first_size, |&(_, size)| size);
        match scan.filter(|scan| (self.ring.start()..=self.ring.end()).contains(&scan.offset)) {
            Some(Scan { offset, modes, marks, announced }) => {
                (self.scanner, self.modes) = (Scanner::restore(offset, &[]), modes);
                (self.marks, self.announced) = (marks, announced);
                self.store.cells().scan_saved_at = offset;
            }
            None => {
                self.scanner = Scanner::restore(checkpoint.start, &checkpoint.unfinished);
                self.modes = checkpoint.modes();
            }
        }
        self.catch_up();
        (self.awaits_size, self.lines_end) = (false, checkpoint.lines_end);
        let unbuilt = (checkpoint.start > 0).then_some(checkpoint);
        self.models = Arc::new(Models { unbuilt, ..Models::default() }.into());
    }

    pub(super) fn save_sizes(&mut self) {
        let later = self.resizes.iter().map(|&(at, size)| (at, size.into())).collect();
        self.store.cells().sizes.replace_json(&Sizes { first: self.first_size.into(), later });
    }

    pub(super) fn save_scan(&mut self) {
        let Self { scanner, modes, marks, announced, .. } = self;
        let (cells, offset) = (self.store.cells(), scanner.offset());
        if offset >= cells.scan_saved_at + SAVE_SCAN_EVERY && scanner.is_between_tokens() {
            cells.scan.replace_json(&Scan { offset, modes, marks: *marks, announced });
            cells.scan_saved_at = offset;
        }
    }
}
