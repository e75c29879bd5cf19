//! Writes one recording, and keeps in its session's memory how far that has got. So the next server
//! goes on at the very byte, if the buffer still has it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::store::{RecordingStore, whole_len};
use crate::os::memory::{Memory, Word};
use crate::protocol::{Instance, Offset, SessionInfo, Size, Timestamp};
use crate::server::stored::json_line;

/// A file may pass its limit by the marker that says so.
const AT_LIMIT: &str = "this recording has reached max_recording, so its session is ended";

const ASCIICAST_VERSION: u32 = 2;
/// Of what boxterm adds to the header.
const VERSION: u32 = 1;

/// Output that was printed for one size. One with no bytes only says how far the output has got.
pub struct OutputChunk {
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

/// How far a recording has been written. It is stored in the session's shared memory.
#[derive(Clone, Copy)]
struct FilePosition {
    /// All output before this is in the file, or marked there as missing.
    offset: Offset,
    size: Option<Size>,
    time: Duration,
}

/// One recording that is being written.
pub struct RecordingFile {
    header: CastHeader,
    memory: Arc<Memory>,
    position: FilePosition,
    /// What the last server had written for good. `None` if there was none.
    saved_len: Option<u64>,
    /// `None` until the file has been looked at.
    len: Option<u64>,
    is_at_limit: bool,
}

impl RecordingFile {
    /// `end` is that of the output.
    pub fn new(header: CastHeader, memory: Arc<Memory>, end: Offset) -> Self {
        let saved = Some(memory.get(Word::Recorded)).filter(|&word| word > 0);
        let offset = saved.map_or(0, |word| {
            end.0.saturating_sub((end.0 as u32).wrapping_sub(word as u32).into())
        });
        let position = FilePosition { offset: Offset(offset), size: None, time: Duration::ZERO };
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
        pieces: &[OutputChunk],
        store: &RecordingStore,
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
            CastEvent::Marker(AT_LIMIT).write(position.time, &mut lines);
            self.write(&file, len, &lines, FilePosition { time: position.time, ..self.position })?;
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

    fn encode(&self, piece: &OutputChunk, position: &mut FilePosition, lines: &mut Vec<u8>) {
        // The clock may be set back.
        let time = piece
            .at
            .duration_since(self.header.started_at().0)
            .unwrap_or_default()
            .max(position.time);
        if let missing @ 1.. = piece.offset.0.saturating_sub(position.offset.0) {
            CastEvent::Marker(&format!("{missing} bytes of output are missing")).write(time, lines);
        }
        if position.size != Some(piece.size) {
            CastEvent::Resize(piece.size).write(time, lines);
        }
        if !piece.bytes.is_empty() {
            CastEvent::Output(&piece.bytes).write(time, lines);
        }
        *position = FilePosition {
            offset: piece.offset + piece.bytes.len() as u64,
            size: Some(piece.size),
            time,
        };
    }

    fn write(
        &mut self,
        file: &File,
        at: u64,
        lines: &[u8],
        position: FilePosition,
    ) -> io::Result<()> {
        file.write_all_at(lines, at).inspect_err(|_| drop(file.set_len(at)))?;
        let len = at + lines.len() as u64;
        // In one word, so that a crash leaves both old or both new.
        self.memory.set(Word::Recorded, len << 32 | u64::from(position.offset.0 as u32));
        (self.len, self.position) = (Some(len), position);
        Ok(())
    }
}

/// A recording's first line.
#[derive(Serialize, Deserialize)]
pub struct CastHeader {
    version: u32,
    width: u16,
    height: u16,
    /// In seconds since 1970. Each event's time counts from it.
    timestamp: u64,
    pub title: String,
    pub boxterm: RecordedSession,
}

/// The header's `boxterm` field, which says what was recorded.
#[derive(Serialize, Deserialize)]
pub struct RecordedSession {
    version: u32,
    #[serde(rename = "box")]
    pub box_name: String,
    pub instance: Instance,
    pub transport: String,
}

impl CastHeader {
    pub fn new(info: SessionInfo, size: Size) -> Self {
        let timestamp = info.created_at.secs_since(Timestamp(UNIX_EPOCH));
        let SessionInfo { id, box_name, instance, transport, .. } = info;
        let boxterm = RecordedSession { version: VERSION, box_name, instance, transport };
        Self {
            version: ASCIICAST_VERSION,
            width: size.cols,
            height: size.rows,
            timestamp,
            title: id,
            boxterm,
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.width, rows: self.height }
    }

    pub fn started_at(&self) -> Timestamp {
        // The file may be damaged, so the time is clamped to what can be printed.
        Timestamp(UNIX_EPOCH + Duration::from_secs(self.timestamp.min(u32::MAX.into())))
    }
}

/// Any later line of a recording.
pub enum CastEvent<'a> {
    /// Bytes that are not UTF-8 become U+FFFD.
    Output(&'a [u8]),
    Resize(Size),
    Marker(&'a str),
}

impl CastEvent<'_> {
    pub fn write(&self, at: Duration, out: &mut Vec<u8>) {
        let (code, text) = match self {
            Self::Output(bytes) => ('o', String::from_utf8_lossy(bytes)),
            Self::Resize(size) => ('r', size.to_string().into()),
            Self::Marker(text) => ('m', format!("boxterm: {text}").into()),
        };
        write!(out, "[{}.{:06}, \"{code}\", ", at.as_secs(), at.subsec_micros())
            .expect("it is memory");
        serde_json::to_writer(&mut *out, &text).expect("it is plain data");
        out.extend(b"]\n");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_released_header_is_still_read() {
        let sample = include_str!("../../../../tests/formats/recording-1.cast");
        crate::testing::check_released::<CastHeader>(sample.lines().next().unwrap());
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn where_output_is_split_makes_no_difference_to_its_text(
            bytes in proptest::collection::vec(prop_oneof![any::<u8>(), 0x80..0xc0u8, 0xe0..0xf5u8], 0..40),
            cut in 0..40usize,
        ) {
            let first = &bytes[..cut.min(bytes.len())];
            let (first, second) = bytes.split_at(first.len() - crate::term::cut_character_len(first));
            prop_assert_eq!(String::from_utf8_lossy(first) + String::from_utf8_lossy(second), String::from_utf8_lossy(&bytes));
        }
    }
}
