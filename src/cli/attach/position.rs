//! How far we have got in a shell's output. It outlasts connections.

use super::box_link::BoxLink;
use super::welcome::Welcome;
use crate::protocol::{Hello, Offset};

/// What is needed to resume on a new connection.
#[derive(Default)]
pub struct Position {
    pub hello: Option<Hello>,
    /// That of the next byte, if it is known.
    pub offset: Option<Offset>,
    pub welcome: Welcome,
    pub box_link: BoxLink,
}

impl Position {
    pub fn new(welcome: Welcome) -> Self {
        Self { welcome, ..Self::default() }
    }
}
