//! Input exactly once: how much the session has had from each client that counts what it sends.

use crate::protocol::{ClientName, InputOffset};
use crate::server::stored::StoredCount;

/// Input is acknowledged after this many bytes, or with the next heartbeat: not once per key.
const ACK_EVERY: u64 = 16 * 1024;

/// What is kept of a client between its connections.
#[derive(Clone, Debug, PartialEq)]
pub struct InputCount {
    pub name: ClientName,
    pub received: InputOffset,
    /// It left with queries that the server then answered, so what it resends may repeat an answer.
    pub owes_replies: bool,
}

impl From<InputCount> for StoredCount {
    fn from(InputCount { name, received, owes_replies }: InputCount) -> Self {
        Self { client: name.0, received: received.0, owes_replies }
    }
}

impl From<StoredCount> for InputCount {
    fn from(StoredCount { client, received, owes_replies }: StoredCount) -> Self {
        Self { name: ClientName(client), received: InputOffset(received), owes_replies }
    }
}

/// Counts the input of one connection.
pub struct Counter {
    pub count: InputCount,
    /// The offset of the next byte on this connection. Those before `count.received` are repeats.
    next: InputOffset,
    acked: InputOffset,
    /// What the next server would go on from.
    pub saved: Option<InputOffset>,
}

impl Counter {
    pub fn new(count: InputCount, next: InputOffset) -> Self {
        Self { acked: count.received, saved: None, count, next }
    }

    /// Returns the part of `bytes` that is new.
    pub fn accept<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let repeats = (self.count.received - self.next).min(bytes.len() as u64);
        self.next = self.next + bytes.len() as u64;
        self.count.received = self.count.received.max(self.next);
        &bytes[repeats as usize..]
    }

    /// The offset to acknowledge, if enough has come since the last time. With `is_due`, any is enough.
    pub fn take_ack(&mut self, is_due: bool) -> Option<InputOffset> {
        let least = if is_due { 1 } else { ACK_EVERY };
        (self.count.received - self.acked >= least).then(|| {
            self.acked = self.count.received;
            self.acked
        })
    }
}
