//! The formats that outlast a server. Later releases must read them: add, never change.

pub mod handover;
mod info;
mod record;
mod session;
mod setup;
pub mod tokens;

pub use info::{StoredInfo, StoredSize, StoredTime, reason_named};
pub use record::{SessionRecord, StoredCount, StoredKeep};
pub use session::{StoredOutput, StoredSession};
