//! The frames between a bridge and a holder. `holder.py` is the other side.
//!
//! A holder outlives upgrades, so add, never change. Each side skips a kind that it does not know.

use std::io;

use bytes::{Buf, BufMut};
use serde::Deserialize;
use serde_json::json;

const HEADER_LEN: usize = 13;
/// Far more than any that is sent. Only terminal bytes come in longer frames.
const MAX_JSON: usize = 64 * 1024;
const DATA: u8 = b'D';

/// Rows, columns, and the width and height in pixels.
pub type WindowSize = [u16; 4];

/// A frame that the bridge sends.
pub enum ToHolder<'a> {
    /// The first on each link: send output from `offset` on. The first of all starts the shell.
    Resume {
        offset: u64,
        size: WindowSize,
    },
    Input(&'a [u8]),
    Resize(WindowSize),
    /// The holder answers this as it does any other, so it is the ping too.
    Ack,
    HangUp,
}

impl ToHolder<'_> {
    /// `written` is how much of the output has reached our terminal.
    pub fn encode(&self, written: u64, out: &mut Vec<u8>) {
        let text;
        let (kind, payload) = match *self {
            Self::Resume { offset, size } => {
                text = json!({"offset": offset, "size": size}).to_string();
                (b'R', text.as_bytes())
            }
            Self::Resize(size) => {
                text = json!({"size": size}).to_string();
                (b'S', text.as_bytes())
            }
            Self::Input(bytes) => (DATA, bytes),
            Self::Ack => (b'A', &[][..]),
            Self::HangUp => (b'B', &[][..]),
        };
        out.put_u8(kind);
        out.put_u64(written);
        out.put_u32(payload.len() as u32);
        out.put_slice(payload);
    }
}

/// A frame that the holder sends.
#[derive(Debug, PartialEq)]
pub enum FromHolder<'a> {
    /// The first on each link, which from then on is the only one. `end` is how much has been printed.
    Hello {
        end: u64,
    },
    /// As much of a frame as has come, so that a slow link makes progress even if it is cut
    /// mid-frame.
    Output(&'a [u8]),
    /// The output goes on from `offset`, where the program had set `modes`.
    Skip {
        offset: u64,
        modes: String,
    },
    /// After the last output. A negative status is a signal.
    Exit {
        status: i32,
    },
    Failed {
        why: String,
    },
    /// There is no holder, or no longer.
    Gone,
    Ack,
}

/// The JSON payload of a frame from the holder. Each kind of frame uses some of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    end: u64,
    offset: u64,
    modes: String,
    status: i32,
    why: String,
}

/// Parses the holder's frames, however they are split into reads.
#[derive(Default)]
pub struct Decoder {
    /// What has come of a header, or of a frame that is not output.
    partial: Vec<u8>,
    /// What is left of a frame of output, and that frame's offset.
    output_left: (usize, u64),
}

impl Decoder {
    /// Takes the next frame from the front of `bytes`, with how much input the shell has had.
    pub fn next<'a>(&mut self, bytes: &mut &'a [u8]) -> io::Result<Option<(FromHolder<'a>, u64)>> {
        while let (0, _) = self.output_left {
            if !self.fill(HEADER_LEN, bytes) {
                return Ok(None);
            }
            let mut header = &self.partial[..];
            let (kind, typed, len) = (header.get_u8(), header.get_u64(), header.get_u32() as usize);
            if kind == DATA {
                self.partial.clear();
                self.output_left = (len, typed);
            } else if len > MAX_JSON || !kind.is_ascii_uppercase() {
                return Err(io::Error::other("something else wrote to the link"));
            } else if self.fill(HEADER_LEN + len, bytes) {
                let frame = std::mem::take(&mut self.partial);
                return Ok(Some((decode(kind, &frame[HEADER_LEN..])?, typed)));
            } else {
                return Ok(None);
            }
        }
        let (left, typed) = &mut self.output_left;
        let output = bytes.split_off(..bytes.len().min(*left)).unwrap_or_default();
        *left -= output.len();
        Ok((!output.is_empty()).then_some((FromHolder::Output(output), *typed)))
    }

    /// True once it has `len` bytes.
    fn fill(&mut self, len: usize, bytes: &mut &[u8]) -> bool {
        let wanted = len.saturating_sub(self.partial.len()).min(bytes.len());
        self.partial.extend(bytes.split_off(..wanted).unwrap_or_default());
        self.partial.len() >= len
    }
}

fn decode(kind: u8, payload: &[u8]) -> io::Result<FromHolder<'static>> {
    let fields = || serde_json::from_slice::<Fields>(payload);
    Ok(match kind {
        b'H' => FromHolder::Hello { end: fields()?.end },
        b'K' => fields().map(|Fields { offset, modes, .. }| FromHolder::Skip { offset, modes })?,
        b'X' => FromHolder::Exit { status: fields()?.status },
        b'F' => FromHolder::Failed { why: fields()?.why },
        b'G' => FromHolder::Gone,
        _ => FromHolder::Ack,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&[kind][..], &7u64.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat()
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn frames_read_the_same_however_they_are_split(outputs in any::<Vec<Vec<u8>>>(), step in 1..40usize) {
            let each = |output: &Vec<u8>| [frame(DATA, output), frame(b'Z', b"new"), frame(b'X', br#"{"status":-9}"#)].concat();
            let stream: Vec<u8> = outputs.iter().flat_map(each).collect();
            let (mut decoder, mut read) = (Decoder::default(), vec![Vec::<u8>::new()]);
            for mut piece in stream.chunks(step) {
                while let Some((frame, typed)) = decoder.next(&mut piece).unwrap() {
                    prop_assert_eq!(typed, 7);
                    match frame {
                        FromHolder::Output(bytes) => read.last_mut().unwrap().extend(bytes),
                        FromHolder::Exit { status: -9 } => read.push(Vec::new()),
                        other => prop_assert_eq!(other, FromHolder::Ack),
                    }
                }
                prop_assert!(piece.is_empty());
            }
            prop_assert_eq!(&read[..read.len() - 1], &outputs[..]);
        }

        #[test]
        fn noise_is_an_error_or_is_used_up(noise in proptest::collection::vec(prop_oneof![Just(0), b'A'..=b'Z', any::<u8>()], 0..200)) {
            let (mut decoder, mut rest) = (Decoder::default(), &noise[..]);
            while let Ok(frame) = decoder.next(&mut rest) {
                if frame.is_none() {
                    prop_assert!(rest.is_empty());
                    break;
                }
            }
        }
    }
}
