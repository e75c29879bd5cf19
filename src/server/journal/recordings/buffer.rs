//! One recording between its session, which never waits, and the thread that writes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::file::{CastHeader, Failure, OutputChunk, RecordingFile};
use super::store::RecordingStore;
use crate::os::lock;
use crate::os::memory::Memory;
use crate::protocol::{Instance, MAX_FRAME, Offset, SessionInfo, Size};
use crate::server::output::Output;
use crate::term::cut_character_len;

/// Output that may wait for the disk: of one session, and of all.
const MAX_QUEUED: usize = 16 << 20;
const MAX_QUEUED_IN_ALL: usize = 128 << 20;
/// What a piece costs beside its bytes.
const PIECE_COST: usize = 64;

/// Over all recordings.
#[derive(Default)]
pub struct Totals {
    queued: AtomicUsize,
    pub lost_bytes: AtomicU64,
    pub gaps: AtomicU64,
}

/// The queue of one session's output that has yet to be recorded.
pub struct RecordingBuffer {
    id: String,
    pub instance: Instance,
    totals: Arc<Totals>,
    queue: Mutex<Unwritten>,
    /// Only the writing thread takes this.
    file: Mutex<RecordingFile>,
}

/// The output that is waiting for the writing thread.
struct Unwritten {
    pieces: Vec<OutputChunk>,
    cost: usize,
    /// The output has been taken up to here, and for this size.
    taken: (Offset, Option<Size>),
    /// The bytes after that, which begin a character.
    unfinished: Vec<u8>,
    /// Output is being lost, and that has been logged.
    is_in_gap: bool,
    /// The writing thread has been asked to come.
    is_announced: bool,
}

impl RecordingBuffer {
    /// `None` for a session that has ended, and of which there is no more to write.
    pub fn new(
        info: SessionInfo,
        output: &Output,
        memory: &Arc<Memory>,
        totals: Arc<Totals>,
    ) -> Option<Self> {
        let (id, instance, has_ended) =
            (info.id.clone(), info.instance.clone(), info.close.is_some());
        let header = CastHeader::new(info, output.size_at(output.start()));
        let file = RecordingFile::new(header, memory.clone(), output.end());
        let taken = (file.offset(), file.has_begun().then(|| output.size_at(file.offset())));
        let (pieces, cost, unfinished, is_in_gap, is_announced) = Default::default();
        let queue = Unwritten { pieces, cost, taken, unfinished, is_in_gap, is_announced }.into();
        (!has_ended || taken.0 < output.end()).then(|| Self {
            id,
            instance,
            totals,
            queue,
            file: file.into(),
        })
    }

    fn queue(&self) -> MutexGuard<'_, Unwritten> {
        lock(&self.queue)
    }

    /// Takes what is new in the output.
    pub fn follow(&self, output: &Output) {
        let (mut queue, at) = (self.queue(), SystemTime::now());
        if queue.taken.0 < output.start() {
            let lost = output.start() - queue.taken.0;
            self.lose(&mut queue, lost, &"the last server had yet to write it");
            queue.taken.0 = output.start();
        }
        loop {
            let offset = queue.taken.0;
            let (size, until) = (
                output.size_at(offset),
                output.same_size_until(offset).min(offset + MAX_FRAME as u64),
            );
            let mut bytes = output.bytes(offset..until);
            let is_last = until == output.end();
            queue.unfinished = bytes.split_off(bytes.len() - cut_character_len(&bytes));
            // A character that a resize splits is written for the size before it.
            if bytes.is_empty() && !is_last {
                let rest = output.bytes(offset..offset + 4);
                bytes = rest[..(rest.len() - cut_character_len(&rest)).max(queue.unfinished.len())]
                    .into();
            }
            if bytes.is_empty() && queue.taken.1 == Some(size) {
                return;
            }
            queue.taken = (offset + bytes.len() as u64, Some(size));
            self.push(&mut queue, OutputChunk { at, offset, size, bytes });
        }
    }

    /// Its last piece is never dropped, so that a gap at the end is marked too.
    pub fn finish(&self) {
        let mut queue = self.queue();
        if let (offset, Some(size)) = queue.taken {
            let bytes = std::mem::take(&mut queue.unfinished);
            queue.pieces.push(OutputChunk { at: SystemTime::now(), offset, size, bytes });
        }
    }

    fn push(&self, queue: &mut Unwritten, piece: OutputChunk) {
        let cost = piece.bytes.len() + PIECE_COST;
        if queue.cost + cost > MAX_QUEUED
            || self.totals.queued.load(Relaxed) + cost > MAX_QUEUED_IN_ALL
        {
            return self.lose(queue, piece.bytes.len() as u64, &"the disk is too slow");
        }
        self.totals.queued.fetch_add(cost, Relaxed);
        queue.cost += cost;
        queue.pieces.push(piece);
    }

    fn lose(&self, queue: &mut Unwritten, bytes: u64, why: &dyn std::fmt::Display) {
        self.totals.lost_bytes.fetch_add(bytes, Relaxed);
        if !std::mem::replace(&mut queue.is_in_gap, true) {
            self.totals.gaps.fetch_add(1, Relaxed);
            tracing::warn!(parent: None, session = self.id, instance = %self.instance, %why, "a recording has a gap");
        }
    }

    /// Calls `announce` unless the writing thread is coming already. `announce` returns false if
    /// the thread's queue is full.
    pub fn announce_with(&self, announce: impl FnOnce() -> bool) {
        let mut queue = self.queue();
        queue.is_announced = queue.is_announced || (!queue.pieces.is_empty() && announce());
    }

    /// On the writing thread. Returns whether the recording is full.
    pub fn write(&self, store: &RecordingStore, mut evict: impl FnMut(u64)) -> bool {
        /// So that a limit or a full disk costs no more than it must, and lines take little memory.
        const PIECES_AT_ONCE: usize = 16;
        let (pieces, cost) = {
            let mut queue = self.queue();
            queue.is_announced = false;
            (std::mem::take(&mut queue.pieces), queue.cost)
        };
        let (mut file, mut is_whole, mut is_full) = (lock(&self.file), true, false);
        for pieces in pieces.chunks(PIECES_AT_ONCE) {
            if let Err(why) = file.append(pieces, store, &mut evict) {
                (is_whole, is_full) = (false, is_full || matches!(why, Failure::Full));
                self.lose(
                    &mut self.queue(),
                    pieces.iter().map(|piece| piece.bytes.len() as u64).sum(),
                    &why,
                );
            }
        }
        let mut queue = self.queue();
        queue.is_in_gap &= !is_whole || file.offset() < queue.taken.0;
        queue.cost -= cost;
        self.totals.queued.fetch_sub(cost, Relaxed);
        is_full
    }
}

impl Drop for RecordingBuffer {
    fn drop(&mut self) {
        self.totals.queued.fetch_sub(self.queue().cost, Relaxed);
    }
}
