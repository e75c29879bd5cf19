//! What the HTTP routes ask of a session.

use std::time::Instant;

use bytes::Bytes;
use regex::Regex;
use serde::Serialize;

use crate::protocol::{Capture, Close, Keep, Offset, Sent, Waited};

pub enum Request {
    Send(Bytes),
    Capture(CaptureRequest),
    Wait(WaitRequest),
    Keep(Keep),
    /// Answered when the shell is up, or has failed to come up.
    AwaitStart,
    /// Answered when the shell is gone.
    End(Close),
}

/// It is written as the body of the route that asked.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Response {
    Sent(Sent),
    Captured(Capture),
    Waited(Waited),
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Screen,
    History,
    Since(Offset),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CaptureRequest {
    pub extent: Extent,
    pub styled: bool,
    /// Leave the orphan timer alone.
    pub peek: bool,
}

pub struct WaitRequest {
    /// With none, it waits for the session to end.
    pub pattern: Option<Regex>,
    /// Search the output from here, and not the screen.
    pub since: Option<Offset>,
    /// When to give up. What was printed by then is looked at, however soon that is.
    pub until: Option<Instant>,
}
