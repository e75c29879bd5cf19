//! A recording, as `recordings --json` prints it.

use serde::{Deserialize, Serialize};

use super::{Instance, Timestamp};

/// One stored recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordingInfo {
    pub id: String,
    #[serde(rename = "box")]
    pub box_name: String,
    pub instance: Instance,
    pub transport: String,
    pub started_at: Timestamp,
    /// When it was last written to.
    pub updated_at: Timestamp,
    pub bytes: u64,
    /// Its session is running.
    pub live: bool,
}
