//! Input that the shell has yet to take.

use std::collections::VecDeque;

/// After a paste, the queue gives back all its memory but this much.
const IDLE_CAPACITY: usize = 1024;

/// The queue of input for the PTY.
pub struct Input {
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

impl Input {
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
