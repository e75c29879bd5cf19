//! Recordings of sessions' output. One thread writes them all, and no session ever waits for it.

mod buffer;
mod file;
mod store;

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use buffer::{RecordingBuffer, Totals};
pub use store::RecordingStore;

use super::queue::Queue;
use crate::os::memory::Memory;
use crate::os::{self, lock};
use crate::protocol::Instance;
use crate::server::output::Output;
use crate::server::session::SharedSummary;

/// Each recording is in the queue at most once. One that finds it full is asked for again.
const MAX_QUEUED_TAPES: usize = 8192;
const SWEEP_EVERY: Duration = Duration::from_hours(1);
/// After a sweep that could not make room.
const SWEEP_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A session that must end, since it can no longer be recorded, and the setting that it has reached.
pub type FullRecording = (Instance, &'static str);

/// A job for the writing thread.
enum RecordingTask {
    Write(Arc<RecordingBuffer>),
    Sweep,
}

/// Those whose sessions are running.
#[derive(Default)]
struct RecordingBuffers(Mutex<HashMap<Instance, Arc<RecordingBuffer>>>);

impl RecordingBuffers {
    fn lock(&self) -> MutexGuard<'_, HashMap<Instance, Arc<RecordingBuffer>>> {
        lock(&self.0)
    }
}

/// All recordings, live and stored.
pub struct Recordings {
    pub store: RecordingStore,
    buffers: Arc<RecordingBuffers>,
    totals: Arc<Totals>,
    chores: Queue<RecordingTask>,
}

impl Recordings {
    pub fn start(
        store: RecordingStore,
        full: mpsc::UnboundedSender<FullRecording>,
    ) -> io::Result<Arc<Self>> {
        let buffers = Arc::<RecordingBuffers>::default();
        let mut writer = RecordingWriter {
            store: store.clone(),
            buffers: buffers.clone(),
            full,
            total: None,
            failed_at: None,
        };
        let chores = Queue::start("recordings", MAX_QUEUED_TAPES, move |task| writer.run(task))?;
        Ok(Self { store, buffers, totals: Arc::default(), chores }.into())
    }

    /// Call it once every session has been recovered, so that no live one's recording is removed.
    pub fn keep_sweeping(self: &Arc<Self>) {
        let every = self
            .store
            .limits
            .age
            .0
            .map_or(SWEEP_EVERY, |age| age.clamp(SWEEP_AGAIN_AFTER, SWEEP_EVERY));
        let this = self.clone();
        os::spawn(async move {
            loop {
                this.chores.push(RecordingTask::Sweep);
                tokio::time::sleep(every).await;
            }
        });
    }

    pub fn follow(&self, summary: &SharedSummary, output: &Output, memory: &Arc<Memory>) {
        let (instance, has_ended) = {
            let info = &summary.lock().info;
            (info.instance.clone(), info.close.is_some())
        };
        let known = self.buffers.lock().get(&instance).cloned();
        let Some(buffer) = known.or_else(|| {
            let buffer = Arc::new(RecordingBuffer::new(
                summary.info(),
                output,
                memory,
                self.totals.clone(),
            )?);
            self.buffers.lock().insert(instance.clone(), buffer.clone());
            Some(buffer)
        }) else {
            return;
        };
        buffer.follow(output);
        if has_ended { self.finish(&instance) } else { self.announce(&buffer) }
    }

    pub fn finish(&self, instance: &Instance) {
        let buffer = self.buffers.lock().remove(instance);
        if let Some(buffer) = buffer {
            buffer.finish();
            self.announce(&buffer);
        }
    }

    fn announce(&self, buffer: &Arc<RecordingBuffer>) {
        buffer.announce_with(|| self.chores.push(RecordingTask::Write(buffer.clone())));
    }

    pub fn is_live(&self, instance: &Instance) -> bool {
        self.buffers.lock().contains_key(instance)
    }

    /// How many gaps there have been, and how many bytes they come to.
    pub fn losses(&self) -> (u64, u64) {
        (self.totals.gaps.load(Relaxed), self.totals.lost_bytes.load(Relaxed))
    }

    /// Waits for the output so far to be written, for at most `limit`.
    pub async fn flush(&self, limit: Duration) -> bool {
        self.chores.flush(limit).await
    }
}

/// The state of the thread that writes recordings.
struct RecordingWriter {
    store: RecordingStore,
    buffers: Arc<RecordingBuffers>,
    full: mpsc::UnboundedSender<FullRecording>,
    /// The size of all recordings. `None` before the first sweep.
    total: Option<u64>,
    failed_at: Option<Instant>,
}

impl RecordingWriter {
    fn run(&mut self, task: RecordingTask) {
        match task {
            RecordingTask::Write(buffer) => {
                let store = self.store.clone();
                if buffer.write(&store, |needed| self.evict(needed, &buffer.instance)) {
                    let _ = self.full.send((buffer.instance.clone(), "max_recording"));
                }
            }
            RecordingTask::Sweep => self.sweep(0, None),
        }
    }

    fn sweep(&mut self, needed: u64, writing: Option<&Instance>) {
        let is_live = |instance: &Instance| {
            Some(instance) == writing || self.buffers.lock().contains_key(instance)
        };
        self.total = Some(self.store.sweep(is_live, needed));
    }

    /// If live recordings fill the store, the largest ends, and the others are written all the same.
    fn evict(&mut self, needed: u64, writing: &Instance) {
        let fits =
            |this: &Self| this.total.is_none_or(|total| total + needed <= this.store.limits.all);
        if !fits(self) && self.failed_at.is_none_or(|at| at.elapsed() >= SWEEP_AGAIN_AFTER) {
            self.sweep(needed, Some(writing));
            self.failed_at = (!fits(self)).then(Instant::now);
            if !fits(self) {
                let live = Vec::from_iter(self.buffers.lock().keys().chain([writing]).cloned());
                let largest = live.into_iter().max_by_key(|instance| self.store.len(instance));
                let _ = self.full.send((largest.unwrap_or(writing.clone()), "max_recordings"));
            }
        }
        self.total = self.total.map(|total| total + needed);
    }
}
