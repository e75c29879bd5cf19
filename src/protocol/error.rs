//! Refusals, as HTTP bodies and as `error` messages.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    BadRequest,
    BadConfig,
    Unauthorized,
    Forbidden,
    ForbiddenOrigin,
    NotFound,
    UnknownBox,
    UnknownSession,
    UnknownInstance,
    SessionExists,
    SessionEnded,
    OutputGone,
    StartFailed,
    NestedAttach,
    NotListening,
    UpgradeRequired,
    MessageTooLarge,
    InputFull,
    LimitReached,
    OutOfResources,
    RestartFailed,
    /// Nothing was done; the same request works on the next server.
    Restarting,
    Stopping,
    /// From a newer server.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub code: ErrorCode,
    pub message: String,
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, message: message.into() }
    }
}

pub fn bad_request(message: impl Into<String>) -> ApiError {
    ErrorCode::BadRequest.because(message)
}
