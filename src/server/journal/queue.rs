//! A bounded queue in front of a thread that writes, so that nobody else waits for a disk or a
//! paused terminal.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// The sending end, with counts of what was written and dropped.
pub struct Queue<T> {
    sender: SyncSender<T>,
    accepted: AtomicU64,
    dropped: Arc<AtomicU64>,
    /// How many items the thread is done with.
    written: watch::Receiver<u64>,
    /// The value of `written` when a flush last gave up.
    stuck_at: AtomicU64,
}

impl<T: Send + 'static> Queue<T> {
    /// `name` is what the items are, for the warning that some were dropped.
    pub fn start(
        name: &'static str,
        capacity: usize,
        mut write: impl FnMut(T) + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, items) = sync_channel(capacity);
        let (progress, written) = watch::channel(0);
        let dropped = Arc::<AtomicU64>::default();
        let all_dropped = dropped.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            let mut reported = 0;
            while let Ok(first) = items.recv() {
                for item in [first].into_iter().chain(items.try_iter()) {
                    write(item);
                    progress.send_modify(|written| *written += 1);
                }
                // Only now that the queue is empty, since the warning may have to go through it.
                if let count @ 1.. = all_dropped.load(Relaxed) - reported {
                    reported += count;
                    tracing::warn!(
                        count,
                        "{name} were dropped, as they could not be written in time"
                    );
                }
            }
        })?;
        Ok(Self {
            sender,
            accepted: AtomicU64::new(0),
            dropped,
            written,
            stuck_at: AtomicU64::new(u64::MAX),
        })
    }

    /// Never waits: if the queue is full, `item` is dropped and counted, and it returns false.
    pub fn push(&self, item: T) -> bool {
        let is_accepted = self.sender.try_send(item).is_ok();
        let count: &AtomicU64 = if is_accepted { &self.accepted } else { &self.dropped };
        count.fetch_add(1, Relaxed);
        is_accepted
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Waits until all that has been pushed is written, or for `limit`. False if it gave up, which it
    /// does at once if nothing has been written since the last time that it did.
    pub async fn flush(&self, limit: Duration) -> bool {
        let (accepted, mut written) = (self.accepted.load(Relaxed), self.written.clone());
        let so_far = *written.borrow();
        let is_stuck = so_far < accepted && so_far == self.stuck_at.load(Relaxed);
        let is_done =
            !is_stuck && timeout(limit, written.wait_for(|&count| count >= accepted)).await.is_ok();
        if !is_done {
            self.stuck_at.store(*written.borrow(), Relaxed);
        }
        is_done
    }
}
