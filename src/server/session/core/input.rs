//! Input that the shell has yet to take.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::protocol::Offset;
use crate::server::output::Output;
use crate::term::{CTRL_BACKSLASH, CTRL_C, CTRL_D, CTRL_Z, InputKind, InputPieces};

/// After a paste, the queue gives back all its memory but this much.
const IDLE_CAPACITY: usize = 1024;

/// The queue of input for the PTY.
pub struct InputQueue {
    queue: VecDeque<u8>,
    /// How many bytes have left the queue.
    start: u64,
    limit: usize,
    /// All that has been typed, which leaves out the server's own answers.
    typed: u64,
    /// Once the shell is ending, nothing more is typed: a half-typed line must never be run.
    is_closed: bool,
    /// A run is giving the shell its script, so all other keys wait.
    pub is_reserved: bool,
}

impl InputQueue {
    pub fn new(start: u64, queued: Vec<u8>, limit: usize, typed: u64) -> Self {
        Self { queue: queued.into(), start, limit, typed, is_closed: false, is_reserved: false }
    }

    pub fn type_in(&mut self, bytes: &[u8]) {
        if !self.is_closed {
            self.queue.extend(bytes);
            self.typed += bytes.len() as u64;
        }
    }

    /// A program that asks without reading must not grow the queue.
    pub fn takes_answers(&self) -> bool {
        !self.is_closed && !self.is_full()
    }

    pub fn answer(&mut self, answers: &str) {
        if !self.is_closed {
            self.queue.extend(answers.as_bytes());
        }
    }

    /// Past this, clients are not read from, and `send` is refused.
    pub fn is_full(&self) -> bool {
        self.queue.len() >= self.limit
    }

    pub fn typed(&self) -> u64 {
        self.typed
    }

    pub fn queued(&self) -> &VecDeque<u8> {
        &self.queue
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.queue.len() as u64
    }

    pub fn consume(&mut self, len: usize) {
        self.start += len as u64;
        self.queue.drain(..len);
        if self.queue.is_empty() {
            self.queue.shrink_to(IDLE_CAPACITY);
        }
    }

    pub fn discard(&mut self) {
        (self.start, self.queue) = (self.end(), VecDeque::new());
    }

    pub fn close(&mut self) {
        self.discard();
        self.is_closed = true;
    }
}

/// The state of the shell's command line, as far as the keys tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandLineState {
    /// Nothing has ever been typed.
    #[default]
    New,
    /// A run has typed, and nobody since.
    ByRun,
    /// That run has ended.
    AfterRun,
    HalfTyped,
    Entered,
    EnteredEmpty,
}

/// That state, with the output's offsets at which it changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TypedLine {
    pub line: CommandLineState,
    /// The end of the output when `line` was last set.
    pub at: Offset,
    /// The last key was one that a shell always echoes.
    pub awaits_echo: bool,
    /// The same offset when the shell was last known to be at its prompt.
    pub prompt_at: Option<Offset>,
    /// And when the last line was begun, with whether a line editor took that.
    pub line_at: Option<Offset>,
    pub was_editing: bool,
}

impl TypedLine {
    /// For a session from a server that did not follow this.
    pub fn unknown(typed: u64) -> Self {
        Self {
            line: if typed == 0 { CommandLineState::New } else { CommandLineState::Entered },
            ..Self::default()
        }
    }

    pub fn note_keys(&mut self, bytes: &[u8], output: &Output) {
        for (input, keys) in InputPieces(bytes) {
            let is_half_typed = self.line == CommandLineState::HalfTyped;
            let line = match (input, keys) {
                (InputKind::Reply(_) | InputKind::Report, _) => continue,
                (_, [CTRL_D | CTRL_Z | CTRL_BACKSLASH]) if !is_half_typed => {
                    CommandLineState::Entered
                }
                (_, [b'\r' | b'\n']) if !is_half_typed => CommandLineState::EnteredEmpty,
                (_, [.., b'\r' | b'\n' | CTRL_C | CTRL_Z | CTRL_BACKSLASH])
                | (_, [.., b'\r' | b'\n', CTRL_D]) => CommandLineState::Entered,
                _ => CommandLineState::HalfTyped,
            };
            self.set(line, output);
            self.awaits_echo = matches!(keys, [.., b'\r' | b'\n'] | [b' '..=b'~' | 0x80.., ..]);
        }
    }

    pub fn begin_run(&mut self, output: &Output) {
        self.line = CommandLineState::AfterRun;
        self.set(CommandLineState::ByRun, output);
    }

    pub fn end_run(&mut self, at: Offset) {
        if self.line == CommandLineState::ByRun {
            (self.line, self.at) = (CommandLineState::AfterRun, at);
        }
    }

    /// A run has ended without its end marker, so some other shell may be at the prompt.
    pub fn lose_track(&mut self, output: &Output) {
        if self.line == CommandLineState::ByRun {
            (self.line, self.prompt_at) = (CommandLineState::Entered, Some(output.end()));
        }
    }

    fn set(&mut self, line: CommandLineState, output: &Output) {
        let (modes, end) = (output.modes(), output.end());
        if matches!(self.line, CommandLineState::New | CommandLineState::AfterRun) {
            self.prompt_at = Some(end);
        }
        // Keys for a pager or the like begin no line.
        let is_for_job = modes.alternate.is_some() || (self.was_editing && !modes.is_editing());
        if self.line != CommandLineState::HalfTyped
            && (!is_for_job || line == CommandLineState::ByRun)
        {
            (self.line_at, self.was_editing) = (Some(end), modes.brackets_pastes());
        }
        (self.line, self.at, self.awaits_echo) = (line, end, false);
    }
}
