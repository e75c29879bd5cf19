//! Refusals, as HTTP bodies and as `error` messages.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Invalid, printable_lines};

const HINT_PREFIX: &str = "\n  ";

/// The kind of a refusal, for programs to match on.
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
    UnknownRun,
    UnknownClient,
    UnknownToken,
    UnknownLink,
    UnknownRecording,
    TokenExists,
    SessionExists,
    SessionEnded,
    OutputGone,
    /// Something has been printed since `if_offset`.
    OffsetPassed,
    StartFailed,
    NestedAttach,
    /// The same client has connected again.
    Replaced,
    /// Someone has sent this client away, and it is not to come back by itself.
    Detached,
    NotListening,
    UpgradeRequired,
    MessageTooLarge,
    InputFull,
    /// A durable shell cannot be reached just now.
    LinkDown,
    LimitReached,
    OutOfResources,
    RestartFailed,
    /// Nothing was done; the same request works on the next server.
    Restarting,
    Stopping,
    /// A bug in the server, which cost this request and no shell.
    Internal,
    /// From a newer server.
    #[serde(other)]
    Unknown,
}

/// A failure and what to do about it, which is shown on indented lines below.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Hinted {
    pub message: String,
    pub hints: Vec<String>,
}

pub fn hinted(message: impl Into<String>, hint: impl Into<String>) -> Hinted {
    Hinted { message: message.into(), hints: vec![hint.into()] }
}

impl From<String> for Hinted {
    fn from(message: String) -> Self {
        Self { message, hints: Vec::new() }
    }
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hints.iter().try_for_each(|hint| write!(f, "{HINT_PREFIX}{hint}"))
    }
}

/// A refusal by the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(from = "ErrorBody", into = "ErrorBody")]
#[error("{text}")]
pub struct ApiError {
    pub code: ErrorCode,
    pub text: Hinted,
}

impl ApiError {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.text.hints.push(hint.into());
        self
    }
}

/// On the wire the hints are part of `message`, which is all that a client need show.
#[derive(Serialize, Deserialize)]
struct ErrorBody {
    code: ErrorCode,
    message: String,
}

impl From<ApiError> for ErrorBody {
    fn from(error: ApiError) -> Self {
        Self { code: error.code, message: printable_lines(&error.to_string()) }
    }
}

impl From<ErrorBody> for ApiError {
    fn from(ErrorBody { code, message }: ErrorBody) -> Self {
        let mut lines = message.split(HINT_PREFIX);
        let error = code.because(lines.next().unwrap_or_default());
        lines.fold(error, Self::hint)
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        bad_request(invalid.to_string())
    }
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, text: message.into().into() }
    }
}

pub fn bad_request(message: impl Into<String>) -> ApiError {
    ErrorCode::BadRequest.because(message)
}

pub fn restarting() -> ApiError {
    ErrorCode::Restarting.because("the server is restarting; try again")
}

pub fn internal_error() -> ApiError {
    ErrorCode::Internal
        .because("the server failed in this request; its shells are unharmed")
        .hint("see its log")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_travel_inside_the_message_and_controls_do_not() {
        let sent = serde_json::to_string(&bad_request("no\x07").hint("do this")).unwrap();
        assert_eq!(sent, r#"{"code":"bad_request","message":"no\n  do this"}"#);
        let received: ApiError = serde_json::from_str(&sent).unwrap();
        assert_eq!(received.text, hinted("no", "do this"));
    }
}
