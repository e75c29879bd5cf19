//! Totals for `/metrics`, which last across a restart.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::protocol::Reason;
use crate::server::lock::lock;
use crate::server::stored::handover::StoredCounters;
use crate::server::stored::reason_named;

/// The running totals.
pub struct Counters {
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
    resyncs: AtomicU64,
    link_drops: AtomicU64,
    closes: Mutex<BTreeMap<Reason, u64>>,
}

impl Counters {
    pub fn add_traffic(&self, typed: u64, printed: u64) {
        self.bytes_in.fetch_add(typed, Relaxed);
        self.bytes_out.fetch_add(printed, Relaxed);
    }

    pub fn add_resync(&self) {
        self.resyncs.fetch_add(1, Relaxed);
    }

    pub fn add_link_drop(&self) {
        self.link_drops.fetch_add(1, Relaxed);
    }

    pub fn link_drops(&self) -> u64 {
        self.link_drops.load(Relaxed)
    }

    pub fn add_close(&self, reason: Reason) {
        *lock(&self.closes).entry(reason).or_default() += 1;
    }

    /// Bytes typed and printed.
    pub fn traffic(&self) -> (u64, u64) {
        (self.bytes_in.load(Relaxed), self.bytes_out.load(Relaxed))
    }

    pub fn resyncs(&self) -> u64 {
        self.resyncs.load(Relaxed)
    }

    pub fn closes(&self) -> BTreeMap<Reason, u64> {
        lock(&self.closes).clone()
    }

    pub fn store(&self) -> StoredCounters {
        let (bytes_in, bytes_out) = self.traffic();
        let closes = self.closes().into_iter().map(|(reason, count)| (reason.to_string(), count));
        StoredCounters {
            bytes_in,
            bytes_out,
            resyncs: self.resyncs(),
            link_drops: self.link_drops(),
            closes: closes.collect(),
        }
    }
}

impl From<StoredCounters> for Counters {
    fn from(stored: StoredCounters) -> Self {
        let closes = stored.closes.into_iter().map(|(name, count)| (reason_named(&name), count));
        Self {
            bytes_in: stored.bytes_in.into(),
            bytes_out: stored.bytes_out.into(),
            resyncs: stored.resyncs.into(),
            link_drops: stored.link_drops.into(),
            closes: Mutex::new(closes.collect()),
        }
    }
}
