//! What a session was started with, as far as its description does not say.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::protocol::{ByteCount, ShellOptions};

/// The stored form of a session's options.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSetup {
    cwd: Option<String>,
    env: BTreeMap<String, String>,
    cmd: Vec<String>,
    durable: Option<bool>,
    buffer: Option<usize>,
}

impl StoredSetup {
    /// `None` if nothing was given.
    pub fn of(options: &ShellOptions) -> Option<Self> {
        let ShellOptions { cwd, env, cmd, durable, buffer, .. } = options.clone();
        let setup = Self { cwd, env, cmd, durable, buffer: buffer.map(|size| size.0) };
        (setup != Self::default()).then_some(setup)
    }
}

impl From<StoredSetup> for ShellOptions {
    fn from(StoredSetup { cwd, env, cmd, durable, buffer }: StoredSetup) -> Self {
        Self { cwd, env, cmd, durable, buffer: buffer.map(ByteCount), ..Self::default() }
    }
}
