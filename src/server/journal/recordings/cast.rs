//! The lines of asciicast v2.

use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::protocol::{Instance, SessionInfo, Size, Timestamp};

const ASCIICAST_VERSION: u32 = 2;
/// Of what boxterm adds to the header.
const VERSION: u32 = 1;

/// A recording's first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u32,
    width: u16,
    height: u16,
    /// In seconds since 1970. Each event's time counts from it.
    timestamp: u64,
    pub title: String,
    pub boxterm: Source,
}

/// The header's `boxterm` field, which says what was recorded.
#[derive(Serialize, Deserialize)]
pub struct Source {
    version: u32,
    #[serde(rename = "box")]
    pub box_name: String,
    pub instance: Instance,
    pub transport: String,
}

impl Header {
    pub fn new(info: SessionInfo, size: Size) -> Self {
        let timestamp = info.created_at.secs_since(Timestamp(UNIX_EPOCH));
        let SessionInfo { id, box_name, instance, transport, .. } = info;
        let boxterm = Source { version: VERSION, box_name, instance, transport };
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
        // A file can say anything, and a time must stay printable.
        Timestamp(UNIX_EPOCH + Duration::from_secs(self.timestamp.min(u32::MAX.into())))
    }
}

/// Any later line of a recording.
pub enum Event<'a> {
    /// Bytes that are not UTF-8 become U+FFFD.
    Output(&'a [u8]),
    Resize(Size),
    Marker(&'a str),
}

impl Event<'_> {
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
        crate::testing::check_released::<Header>(sample.lines().next().unwrap());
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
