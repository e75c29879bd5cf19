//! How far we have got in a shell's output. It outlasts connections.

use bytes::Bytes;

use super::box_link::BoxLink;
use super::welcome::Welcome;
use crate::protocol::{Hello, Offset};

#[derive(Default)]
pub struct Position {
    pub hello: Option<Hello>,
    /// `None` during a replay.
    pub offset: Option<Offset>,
    pub welcome: Welcome,
    pub box_link: BoxLink,
    held: Option<HeldReplay>,
}

/// There is no offset inside a replay to resume from. A terminal can be drawn afresh after a cut
/// there, but a pipe cannot take bytes back, so it is given a replay only once that is whole.
struct HeldReplay {
    from: Offset,
    frames: Vec<Bytes>,
}

impl Position {
    pub fn new(welcome: Welcome) -> Self {
        Self { welcome, ..Self::default() }
    }

    pub fn begin_replay(&mut self, is_terminal: bool) {
        let from = self.offset.take().unwrap_or_default();
        self.held = (!is_terminal).then(|| HeldReplay { from, frames: Vec::new() });
    }

    /// Returns the frame, if it is to be shown now.
    pub fn advance(&mut self, frame: Bytes) -> Option<Bytes> {
        self.offset = self.offset.map(|offset| offset + frame.len() as u64);
        let Some(held) = &mut self.held else { return Some(frame) };
        held.frames.push(frame);
        None
    }

    /// Returns the frames that were held.
    pub fn end_replay(&mut self) -> Vec<Bytes> {
        self.held.take().map(|held| held.frames).unwrap_or_default()
    }

    /// Goes back to the start of a replay that is still held, so that it is asked for again.
    pub fn rewind(&mut self) {
        self.offset = self.held.take().map(|held| held.from).or(self.offset);
    }
}
