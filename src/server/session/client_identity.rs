//! Who a client is.

use crate::os::random_hex;
use crate::protocol::{Actor, ClientName, Timestamp};

/// A client's id, its credential, and where and when it connected.
#[derive(Clone)]
pub struct ClientIdentity {
    pub id: String,
    pub actor: Actor,
    pub from: String,
    pub since: Timestamp,
}

impl ClientIdentity {
    /// The id is not the name itself, with which anyone could take this client's place.
    pub fn new(name: Option<&ClientName>, actor: Actor, from: String) -> Self {
        let id = name.map_or_else(random_hex::<4>, |name| {
            format!("{:08x}", crc32fast::hash(name.0.as_bytes()))
        });
        Self { id, actor, from, since: Timestamp::now() }
    }
}
