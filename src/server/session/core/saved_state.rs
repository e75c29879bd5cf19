//! What a core is made from.

use std::sync::Arc;
use std::time::Duration;

use super::input_log::SavedInput;
use super::orphan::TimeLeft;
use crate::os::memory::{Memory, Word};
use crate::protocol::Keep;
use crate::server::output::Output;

/// A session's state as it was read from shared memory, or as a new session has it.
pub struct SavedState {
    /// Where `output` is, and where the rest is to be saved.
    pub memory: Arc<Memory>,
    pub output: Output,
    pub input: SavedInput,
    pub keep: Keep,
    pub time_left: TimeLeft<Duration>,
    pub expected_back: usize,
}

impl SavedState {
    pub fn new(memory: Arc<Memory>, output: Output, keep: Keep) -> Self {
        Self {
            memory,
            output,
            input: SavedInput::default(),
            keep,
            time_left: TimeLeft::default(),
            expected_back: 0,
        }
    }

    /// From what the last server left in `memory`. The caller adds `time_left`, which takes a clock.
    pub fn recover(memory: Arc<Memory>, capacity: usize, keep: Keep) -> std::io::Result<Self> {
        let (output, input) = (Output::recover(&memory, capacity)?, SavedInput::recover(&memory)?);
        let expected_back = memory.get(Word::ExpectedBack) as u16 as usize;
        Ok(Self { input, expected_back, ..Self::new(memory, output, keep) })
    }
}
