//! Shared links. They are kept in shared memory too, as a line of JSON each, for the next server.

use std::sync::Arc;
use std::time::Duration;

use crate::os::memory::{Cell, Memory, Slot};
use crate::os::random_hex;
use crate::protocol::{ApiError, ErrorCode, Instance, Timestamp};
use crate::server::stored::handover::StoredGrant;

/// Unexpired shared links.
const MAX_GRANTS: usize = 4096;

/// What a shared link allows.
#[derive(Clone)]
pub struct Grant {
    pub token: String,
    pub box_name: String,
    pub session: String,
    pub instance: Instance,
    pub read_only: bool,
    pub expires_at: std::time::SystemTime,
}

impl Grant {
    pub fn time_left(&self) -> Option<Duration> {
        self.expires_at.duration_since(Timestamp::now().0).ok()
    }
}

impl From<Grant> for StoredGrant {
    fn from(Grant { token, box_name, session, instance, read_only, expires_at }: Grant) -> Self {
        Self { token, box_name, session, instance: instance.0, read_only, expires_at }
    }
}

impl From<StoredGrant> for Grant {
    fn from(stored: StoredGrant) -> Self {
        let StoredGrant { token, box_name, session, instance, read_only, expires_at } = stored;
        Self { token, box_name, session, instance: Instance(instance), read_only, expires_at }
    }
}

pub struct Links {
    grants: Vec<Grant>,
    cell: Cell,
}

impl Links {
    pub fn read(memory: &Arc<Memory>) -> std::io::Result<Vec<StoredGrant>> {
        let lines = Cell::new(memory, Slot::Links).read()?;
        Ok(serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>()?)
    }

    pub fn new(memory: &Arc<Memory>, grants: Vec<StoredGrant>) -> Self {
        let grants = grants.into_iter().map(Grant::from).collect();
        let mut links = Self { grants, cell: Cell::new(memory, Slot::Links) };
        links.save_all();
        links
    }

    /// Those that have not expired.
    pub fn open(&mut self) -> &[Grant] {
        self.grants.retain(|grant| grant.time_left().is_some());
        &self.grants
    }

    /// `make` is given its token.
    pub fn add(&mut self, make: impl FnOnce(String) -> Grant) -> Result<Grant, ApiError> {
        if self.open().len() >= MAX_GRANTS {
            let why = format!(
                "{MAX_GRANTS} shared links are open, the most there can be; use a shorter --ttl"
            );
            return Err(ErrorCode::LimitReached.because(why));
        }
        let grant = make(random_hex::<24>());
        self.grants.push(grant.clone());
        if !self.cell.append(&[&encode(&grant)]) {
            self.save_all();
        }
        Ok(grant)
    }

    fn save_all(&mut self) {
        self.cell.replace(&[&self.grants.iter().flat_map(encode).collect::<Vec<_>>()]);
    }
}

fn encode(grant: &Grant) -> Vec<u8> {
    let mut line = serde_json::to_vec(&StoredGrant::from(grant.clone())).expect("it is plain data");
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn released_memory_gives_its_links() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(include_bytes!("../../../tests/formats/memory-1-server.bin")).unwrap();
        let links = Links::read(&Memory::open(Arc::new(file.into())).unwrap()).unwrap();
        let [StoredGrant { token, session, read_only: false, .. }] = &links[..] else { panic!() };
        assert_eq!((&token[..8], &**session), ("611b27d5", "plain"));
    }
}
