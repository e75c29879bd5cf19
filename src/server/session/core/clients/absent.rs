//! What a session keeps for clients that have left, and may come back.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::client::InputCount;
use crate::protocol::{ApiError, ClientName, Offset};

/// Counts that are remembered for clients that are away. Past this, the longest away is forgotten.
const MAX_AWAY: usize = 1024;
/// How long the output that a lossless client lacks is kept for it once its connection has broken.
const RESERVE_FOR: Duration = Duration::from_secs(5);

/// Output that is kept for a client that is expected back.
struct OutputReservation {
    name: ClientName,
    from: Offset,
    until: Instant,
}

/// The state of the clients that are disconnected.
pub struct AbsentClients {
    /// The longest away first.
    counts: VecDeque<InputCount>,
    /// Those of them that have yet to be saved.
    unsaved: Vec<InputCount>,
    reservations: Vec<OutputReservation>,
    /// The ids of those that `detach` disconnected, with the error that each got. The oldest first.
    detached: VecDeque<(String, ApiError)>,
}

impl AbsentClients {
    pub fn new(counts: Vec<InputCount>) -> Self {
        let (unsaved, reservations, detached) = Default::default();
        Self { counts: counts.into(), unsaved, reservations, detached }
    }

    pub fn counts(&self) -> Vec<InputCount> {
        self.counts.iter().cloned().collect()
    }

    pub fn take_unsaved(&mut self) -> Vec<InputCount> {
        std::mem::take(&mut self.unsaved)
    }

    pub fn get(&self, name: &ClientName) -> Option<&InputCount> {
        self.counts.iter().rfind(|count| count.name == *name)
    }

    /// The client is back.
    pub fn take(&mut self, name: &ClientName) -> Option<InputCount> {
        self.reservations.retain(|reservation| reservation.name != *name);
        self.counts.remove(self.counts.iter().rposition(|count| count.name == *name)?)
    }

    pub fn put(&mut self, count: InputCount) {
        self.counts.drain(..self.counts.len().saturating_sub(MAX_AWAY - 1));
        self.unsaved.push(count.clone());
        self.counts.push_back(count);
    }

    pub fn note_detached(&mut self, id: String, why: ApiError) {
        self.detached.drain(..self.detached.len().saturating_sub(MAX_AWAY - 1));
        self.detached.push_back((id, why));
    }

    pub fn detached(&self, id: &str) -> Option<&ApiError> {
        self.detached.iter().rfind(|(detached, _)| detached == id).map(|(_, why)| why)
    }

    pub fn reserve(&mut self, name: ClientName, from: Offset, now: Instant) {
        self.reservations.push(OutputReservation { name, from, until: now + RESERVE_FOR });
    }

    /// The offset from which output is reserved.
    pub fn reserved_from(&self) -> Option<Offset> {
        self.reservations.iter().map(|reservation| reservation.from).min()
    }

    /// How many clients output is reserved for.
    pub fn expected_back(&self) -> usize {
        self.reservations.len()
    }

    pub fn update(&mut self, now: Instant) {
        self.reservations.retain(|reservation| now < reservation.until);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.reservations.iter().map(|reservation| reservation.until).min()
    }
}
