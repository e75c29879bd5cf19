//! Boxes: the built-in kinds, `[boxes.NAME]` tables and `boxes.d/NAME.toml` files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use super::Config;
use super::file::{Scalar, TomlFile, Version, closest, parsed};
use crate::protocol::{
    ApiError, BoxName, ErrorCode, Hinted, Invalid, Keep, LOCAL_BOX, SshAddress, check_container,
    check_env_name, check_name, hinted,
};

/// An error lists the known boxes up to this many.
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum BoxKind {
    #[default]
    Local,
    Ssh(SshAddress),
    Docker(String),
    Command(Vec<String>),
}

impl BoxKind {
    pub fn transport(&self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Ssh(_) => "ssh",
            Self::Docker(_) => "docker",
            Self::Command(_) => "command",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoxDefinition {
    pub kind: BoxKind,
    pub args: Vec<String>,
    pub user: Option<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    /// What a session runs when it is given no command.
    pub shell: Vec<String>,
    pub keep: Option<Keep>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoxTable {
    local: bool,
    #[serde(deserialize_with = "parsed")]
    ssh: Option<SshAddress>,
    #[serde(deserialize_with = "parsed")]
    docker: Option<String>,
    command: Option<Vec<String>>,
    args: Vec<String>,
    #[serde(deserialize_with = "parsed")]
    user: Option<String>,
    #[serde(deserialize_with = "parsed")]
    cwd: Option<String>,
    #[serde(deserialize_with = "variables")]
    env: BTreeMap<String, String>,
    shell: Vec<String>,
    #[serde(deserialize_with = "parsed")]
    keep: Option<Keep>,
    #[serde(rename = "version")]
    _version: Version,
}

fn variables<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let variables = BTreeMap::<String, Scalar>::deserialize(input)?;
    variables.keys().try_for_each(|name| check_env_name(name)).map_err(serde::de::Error::custom)?;
    Ok(variables.into_iter().map(|(name, value)| (name, value.0)).collect())
}

#[derive(Debug, thiserror::Error)]
pub enum BoxError {
    #[error(transparent)]
    Name(#[from] Invalid),
    #[error(transparent)]
    Keys(Hinted),
}

impl BoxTable {
    pub fn define(&self, name: &str) -> Result<BoxDefinition, BoxError> {
        check_name("box", name)?;
        let wrong = |what: &str, fix: &str| {
            Err(BoxError::Keys(hinted(format!("box {name:?} {what}"), fix)))
        };
        let Self { local, ssh, docker, command, args, user, cwd, env, shell, keep, .. } =
            self.clone();
        let kind = match (local, ssh, docker, command) {
            _ if name == LOCAL_BOX => return wrong("is built in", "choose another name"),
            (true, None, None, None) => BoxKind::Local,
            (false, Some(address), None, None) => BoxKind::Ssh(address),
            (false, None, Some(container), None) => {
                check_container(&container)?;
                BoxKind::Docker(container)
            }
            (false, None, None, Some(command)) if command.is_empty() => {
                return wrong("has an empty command", "write command = [\"PROGRAM\", \"ARG\"]");
            }
            (false, None, None, Some(command)) => BoxKind::Command(command),
            (false, None, None, None) => {
                return wrong(
                    "does not say where it is",
                    "add ssh, docker, command or local = true",
                );
            }
            _ => return wrong("is in two places", "keep one of ssh, docker, command and local"),
        };
        if user.is_some() && matches!(kind, BoxKind::Local | BoxKind::Command(_)) {
            return wrong("has a user", "only ssh and docker boxes take one; remove it");
        }
        if !args.is_empty() && kind == BoxKind::Local {
            return wrong("has args, but no transport to give them to", "write shell = [...]");
        }
        Ok(BoxDefinition { kind, args, user, cwd, env, shell, keep })
    }
}

impl Config {
    pub fn find_box(&self, name: &str) -> Result<BoxDefinition, ApiError> {
        let kind = match BoxName::parse(name)? {
            BoxName::Local => BoxKind::Local,
            BoxName::Ssh(address) => BoxKind::Ssh(address),
            BoxName::Docker(container) => BoxKind::Docker(container),
            BoxName::Configured => {
                let found = self.configured(name);
                let found =
                    found.map_err(|error| ErrorCode::BadConfig.because(format!("{error:#}")))?;
                return found.ok_or_else(|| self.unknown_box(name));
            }
        };
        Ok(BoxDefinition { kind, ..BoxDefinition::default() })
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
