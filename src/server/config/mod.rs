//! The server's settings, from its flags and its config file.

mod box_table;
mod boxes;
mod file;
mod options;
mod settings;
mod values;

use std::path::{Path, PathBuf};

use anyhow::Result;

use file::TomlFile;
pub use options::Options;
pub use settings::{Limits, RecordingLimits, Settings};
pub use values::{LogFormat, WebUrl};

use crate::os::paths;

/// Where the config file is. It is read afresh each time, so a new box needs no restart.
#[derive(Clone, Debug)]
pub struct Config {
    pub path: PathBuf,
}

impl Config {
    pub fn locate(given: Option<&Path>) -> Result<Self> {
        let path = given.map(Path::to_owned).or_else(paths::default_config);
        let path = std::path::absolute(path.unwrap_or_else(|| "/etc/boxterm/config.toml".into()))?;
        Ok(Self { path })
    }

    /// Relative paths in the file start here.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    fn boxes_dir(&self) -> PathBuf {
        self.dir().join("boxes.d")
    }

    pub fn read(&self) -> Result<Options> {
        let Some(file) = TomlFile::read(&self.path)? else { return Ok(Options::default()) };
        let mut options: Options = file.parse()?;
        for (name, table) in &options.boxes {
            let checked = table.define(name.get_ref());
            checked.map_err(|why| file.error_at(name.span().start, &why))?;
        }
        let Options {
            tls_cert,
            tls_key,
            web_assets,
            socket,
            token_file,
            audit_log,
            recordings_dir,
            ..
        } = &mut options;
        for path in [tls_cert, tls_key, web_assets, socket, token_file, audit_log, recordings_dir]
            .into_iter()
            .flatten()
        {
            *path = paths::resolve(path, self.dir());
        }
        Ok(options)
    }

    /// One key alone, so that a slip elsewhere in the file keeps nobody from their shells. It fails if
    /// the key cannot be told, since its default may lead to another server.
    pub fn lone_key(&self, key: &str) -> Result<Option<String>> {
        let Some(file) = TomlFile::read(&self.path)? else { return Ok(None) };
        Ok(file.top_level_text(key)?.map(|text| text.trim().into()))
    }

    pub fn lone_path(&self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self.lone_key(key)?.map(|path| paths::resolve(path.as_ref(), self.dir())))
    }
}

#[cfg(test)]
mod tests;
