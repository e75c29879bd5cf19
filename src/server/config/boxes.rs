//! Boxes: the built-in kinds, `[boxes.NAME]` tables and `boxes.d/NAME.toml` files.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Config;
use super::box_table::BoxTable;
use super::file::{TomlFile, closest};
use crate::protocol::{ApiError, BoxName, ErrorCode, LOCAL_BOX, hinted};
use crate::server::transport::{BoxDefinition, LOCAL, kind_at};

/// An error lists the known boxes up to this many.
const MAX_LISTED: usize = 20;

impl Config {
    pub fn find_box(&self, name: &str) -> Result<BoxDefinition, ApiError> {
        match BoxName::parse(name)? {
            BoxName::Local => Ok(BoxDefinition::new(LOCAL, "")),
            BoxName::Address { kind, address } => {
                Ok(BoxDefinition::new(kind_at(kind, address)?, address))
            }
            BoxName::Configured => {
                let found = self.configured(name);
                let found =
                    found.map_err(|error| ErrorCode::BadConfig.because(format!("{error:#}")))?;
                found.ok_or_else(|| self.unknown_box(name))
            }
        }
    }

    /// The names of the configured boxes, whether or not their definitions are sound.
    pub fn box_names(&self) -> BTreeSet<String> {
        let in_file =
            self.read().unwrap_or_default().boxes.into_keys().map(|name| name.into_inner());
        let entries = std::fs::read_dir(self.boxes_dir()).into_iter().flatten().flatten();
        let in_dir = entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .filter(|name| BoxName::parse(name) == Ok(BoxName::Configured));
        in_file.chain(in_dir).collect()
    }

    fn configured(&self, name: &str) -> Result<Option<BoxDefinition>> {
        let in_file = self.read().map(|mut options| options.boxes.remove(name));
        let Some(file) = TomlFile::read(&self.boxes_dir().join(format!("{name}.toml")))? else {
            return in_file?
                .map(|table| table.define(name).map_err(anyhow::Error::new))
                .transpose();
        };
        if matches!(in_file, Ok(Some(_))) {
            let twice = hinted(
                format!("box {name:?} is also in {}", self.path.display()),
                "remove one of the two",
            );
            return Err(file.error_at(0, &twice));
        }
        file.parse::<BoxTable>()?.define(name).map(Some).map_err(|why| file.error_at(0, &why))
    }

    fn unknown_box(&self, name: &str) -> ApiError {
        let mut names = self.box_names();
        names.insert(LOCAL_BOX.into());
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let more = if names.len() > MAX_LISTED { ", ..." } else { "" };
        let mut error = ErrorCode::UnknownBox.because(format!("no box named {name:?}"));
        if let Some(meant) = closest(name, &names) {
            error = error.hint(format!("did you mean {meant:?}?"));
        }
        error
            .hint(format!("known boxes: {}{more}", names[..names.len().min(MAX_LISTED)].join(", ")))
            .hint(format!("for a host or a container, write ssh:{name} or docker:{name}"))
    }
}
