//! Writes one recording, and keeps in its session's memory how far that has got. So the next server
//! goes on at the very byte, if the buffer still has it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::cast::{Event, Header};
use super::store::{Store, whole_len};
use crate::os::memory::{Memory, Word};
use crate::protocol::{Offset, Size};
use crate::server::stored::json_line;

/// A file may pass its limit by the marker that says so.
const AT_LIMIT: &str = "this recording has reached max_recording, so its session is ended";

/// Output that was printed for one size. One with no bytes only says how far the output has got.
pub struct Piece {
    pub at: SystemTime,
    pub offset: Offset,
    pub size: Size,
    pub bytes: Vec<u8>,
}

/// Why a recording could not be written to.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it has reached max_recording")]
    Full,
    #[error(transparent)]
    Disk(#[from] io::Error),
}

#[derive(Clone, Copy)]
struct Position {
    /// All output before this is in the file, or marked there as missing.
    offset: Offset,
    size: Option<Size>,
    time: Duration,
}

/// One recording that is being written.
pub struct RecordingFile {
    header: Header,
    memory: Arc<Memory>,
    position: Position,
    /// What the last server had written for good. `None` if there was none.
    saved_len: Option<u64>,
    /// `None` until the file has been looked at.
    len: Option<u64>,
    is_at_limit: bool,
}

impl RecordingFile {
    /// `end` is that of the output.
    pub fn new(header: Header, memory: Arc<Memory>, end: Offset) -> Self {
        let saved = Some(memory.get(Word::Recorded)).filter(|&word| word > 0);
        let offset = saved.map_or(0, |word| {
            end.0.saturating_sub((end.0 as u32).wrapping_sub(word as u32).into())
        });
        let position = Position { offset: Offset(offset), size: None, time: Duration::ZERO };
        Self {
            header,
            memory,
            position,
            saved_len: saved.map(|word| word >> 32),
            len: None,
            is_at_limit: false,
        }
    }

    pub fn offset(&self) -> Offset {
        self.position.offset
    }

    pub fn has_begun(&self) -> bool {
        self.saved_len.is_some()
    }

    /// Writes all of `pieces` or none. `evict` is told how many bytes they take.
    pub fn append(
        &mut self,
        pieces: &[Piece],
        store: &Store,
        evict: impl FnOnce(u64),
    ) -> Result<(), Failure> {
        let file = store.open_to_write(&self.header.boxterm.instance)?;
        let len = self.find_end(&file)?;
        let (mut lines, mut position) = (Vec::new(), self.position);
        if len == 0 {
            lines = json_line(&self.header);
            position.size = Some(self.header.size());
        }
        let header_len = lines.len();
        pieces.iter().for_each(|piece| self.encode(piece, &mut position, &mut lines));
        if len + lines.len() as u64 <= store.limits.each {
            evict(lines.len() as u64);
            self.write(&file, len, &lines, position)?;
            self.is_at_limit = false;
            return Ok(());
        }
        if !self.is_at_limit {
            lines.truncate(header_len);
            Event::Marker(AT_LIMIT).write(position.time, &mut lines);
            self.write(&file, len, &lines, Position { time: position.time, ..self.position })?;
            self.is_at_limit = true;
        }
        Err(Failure::Full)
    }

    /// Cuts off what a crash or a full disk left unfinished. The file may also have been removed.
    fn find_end(&mut self, file: &File) -> io::Result<u64> {
        let actual = file.metadata()?.len();
        let len = match self.len.or(self.saved_len) {
            Some(len) if len <= actual => len,
            _ => whole_len(file)?,
        };
        if len < actual {
            file.set_len(len)?;
        }
        Ok(*self.len.insert(len))
    }

    fn encode(&self, piece: &Piece, position: &mut Position, lines: &mut Vec<u8>) {
        // The clock may be set back.
        let time = piece
            .at
            .duration_since(self.header.started_at().0)
            .unwrap_or_default()
            .max(position.time);
        if let missing @ 1.. = piece.offset.0.saturating_sub(position.offset.0) {
            Event::Marker(&format!("{missing} bytes of output are missing")).write(time, lines);
        }
        if position.size != Some(piece.size) {
            Event::Resize(piece.size).write(time, lines);
        }
        if !piece.bytes.is_empty() {
            Event::Output(&piece.bytes).write(time, lines);
        }
        *position = Position {
            offset: piece.offset + piece.bytes.len() as u64,
            size: Some(piece.size),
            time,
        };
    }

    fn write(&mut self, file: &File, at: u64, lines: &[u8], position: Position) -> io::Result<()> {
        file.write_all_at(lines, at).inspect_err(|_| drop(file.set_len(at)))?;
        let len = at + lines.len() as u64;
        // In one word, so that a crash leaves both old or both new.
        self.memory.set(Word::Recorded, len << 32 | u64::from(position.offset.0 as u32));
        (self.len, self.position) = (Some(len), position);
        Ok(())
    }
}
