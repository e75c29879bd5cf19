//! The formats that outlast a server. Later releases must read them: add, never change.

pub mod handover;
mod info;
mod record;
mod setup;
pub mod tokens;

pub use info::{StoredInfo, StoredSize, StoredTime, reason_named};
pub use record::{SessionRecord, StoredCount, StoredKeep};

pub fn json_line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("it is plain data");
    line.push(b'\n');
    line
}
