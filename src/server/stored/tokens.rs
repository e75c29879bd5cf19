//! The file of named tokens.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::protocol::Timestamp;

const VERSION: u32 = 1;

/// A field that a later release adds may be a limit, so one that is not known is an error.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredToken {
    pub name: String,
    /// Of the token, in hex. A token is too random to be guessed from it.
    pub sha256: String,
    pub boxes: Vec<String>,
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_sessions: Option<usize>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

/// The whole file: the version of the format, and the tokens.
#[derive(Serialize, Deserialize)]
struct VersionedTokens<T> {
    version: u32,
    tokens: T,
}

pub fn read(path: &Path) -> Result<Vec<StoredToken>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => parse(&read?),
    }
}

pub fn parse(bytes: &[u8]) -> Result<Vec<StoredToken>> {
    let VersionedTokens { version, tokens } =
        serde_json::from_slice::<VersionedTokens<serde_json::Value>>(bytes)?;
    ensure!(
        version == VERSION,
        "it has version {version}, and this boxterm reads version {VERSION}"
    );
    Ok(serde_json::from_value(tokens)?)
}

/// Whatever fails, the file is the old one or the new one.
pub fn write(path: &Path, tokens: &[StoredToken]) -> Result<()> {
    let (draft, text) = (
        path.with_added_extension("new"),
        serde_json::to_string_pretty(&VersionedTokens { version: VERSION, tokens })?,
    );
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all((text + "\n").as_bytes())?;
    file.sync_data()?;
    std::fs::rename(&draft, path)?;
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}
