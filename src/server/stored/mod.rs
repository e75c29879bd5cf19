//! The formats that outlast a server. Later releases must read them: add, never change.

pub mod handover;
mod info;
mod session;

pub use info::{StoredInfo, reason_named};
pub use session::{StoredCount, StoredKeep, StoredOutput, StoredSession, StoredShell};

mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map_err(serde::de::Error::custom)
    }
}
