//! Boxes: the built-in kinds, `[boxes.NAME]` tables and `boxes.d/NAME.toml` files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Config;
use super::file::{Scalar, TomlFile, Version, closest, parsed};
use super::kinds::{BoxKind, COMMAND, KINDS, LOCAL, kind_at};
use crate::protocol::{
    ApiError, BoxName, ErrorCode, Hinted, Invalid, Keep, LOCAL_BOX, check_env_name, check_name,
    hinted,
};

/// An error lists the known boxes up to this many.
const MAX_LISTED: usize = 20;

const SETTINGS: [&str; 13] = [
    "args",
    "user",
    "context",
    "cwd",
    "env",
    "shell",
    "remote_shell",
    "keep",
    "keep_while_busy",
    "durable",
    "record",
    "share_connections",
    "version",
];
static KEYS: LazyLock<Vec<&str>> =
    LazyLock::new(|| KINDS.iter().map(|kind| kind.name).chain(SETTINGS).collect());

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

/// A box, as the config or its name describes it.
#[derive(Clone, Debug)]
pub struct BoxDefinition {
    pub kind: BoxKind,
    pub address: String,
    /// For the kind `command`.
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub user: Option<String>,
    pub context: Option<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    /// What a session runs when it is given no command.
    pub shell: Vec<String>,
    pub remote_shell: Option<RemoteShell>,
    pub keep: Option<Keep>,
    pub keep_while_busy: Option<bool>,
    pub record: Option<bool>,
    pub durable: Option<bool>,
    pub share_connections: Option<bool>,
}

impl BoxDefinition {
    pub fn new(kind: BoxKind, address: &str) -> Self {
        let (command, args, user, context, cwd, env, shell, keep, durable) = Default::default();
        Self {
            kind,
            address: address.into(),
            command,
            args,
            user,
            context,
            cwd,
            env,
            shell,
            keep,
            remote_shell: None,
            keep_while_busy: None,
            record: None,
            share_connections: None,
            durable,
        }
    }

    /// True if its shell is cmd or PowerShell.
    pub fn is_windows(&self) -> bool {
        matches!(self.remote_shell, Some(RemoteShell::Cmd | RemoteShell::Powershell))
    }
}

/// The shell to which a Windows host's sshd gives a command.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RemoteShell {
    Posix,
    Cmd,
    Powershell,
}

/// The keys of one box. Each kind of box is a key, so they are read one by one and not derived.
#[derive(Clone, Debug)]
pub struct BoxTable {
    /// Each kind and address that it gives. There must be exactly one.
    places: Vec<(BoxKind, String)>,
    /// All but its kind and address.
    rest: BoxDefinition,
}

/// What is wrong with a box's definition.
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
        let kinds_that = |is_wanted: &dyn Fn(&BoxKind) -> bool| {
            KINDS
                .iter()
                .filter(|kind| is_wanted(kind))
                .map(|kind| kind.name)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let places = kinds_that(&|kind| kind.name != LOCAL.name);
        let (kind, address) = match &self.places[..] {
            _ if name == LOCAL_BOX => return wrong("is built in", "choose another name"),
            [] => {
                return wrong("does not say where it is", &format!("add {places} or local = true"));
            }
            [place] => place.clone(),
            _ => return wrong("is in two places", &format!("keep one of {places} and local")),
        };
        let BoxDefinition { command, args, user, context, durable, remote_shell, .. } = &self.rest;
        if kind.name == COMMAND.name && command.is_empty() {
            return wrong("has an empty command", "write command = [\"PROGRAM\", \"ARG\"]");
        }
        let given = [
            ("args", !args.is_empty()),
            ("user", user.is_some()),
            ("context", context.is_some()),
            ("durable", *durable == Some(true)),
            ("remote_shell", remote_shell.is_some()),
            ("share_connections", self.rest.share_connections.is_some()),
        ];
        match given.into_iter().find(|(key, is_given)| *is_given && !kind.keys.contains(key)) {
            Some(("args", _)) => {
                wrong("has args, but no transport to give them to", "write shell = [...]")
            }
            Some((key, _)) => {
                let takers = kinds_that(&|kind| kind.keys.contains(&key));
                wrong(
                    &format!("has the key {key}"),
                    &format!("only these kinds take it: {takers}; remove it"),
                )
            }
            None => Ok(BoxDefinition { kind, address, ..self.rest.clone() }),
        }
    }
}

// An error inside any of these three gets the line of the key or value that it is about.

/// A key of a box's table that is known.
struct BoxKey(&'static str);
/// A box's `env`, with its names checked.
struct Variables(BTreeMap<String, String>);
/// Reads and checks the address of a box of this kind.
struct AddressOf(BoxKind);

/// A value that is written as text.
#[derive(Deserialize)]
#[serde(transparent, bound = "T: std::str::FromStr<Err: std::fmt::Display>")]
struct Parsed<T>(#[serde(deserialize_with = "parsed")] Option<T>);

impl<'de> Deserialize<'de> for BoxKey {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let key = String::deserialize(input)?;
        KEYS.iter()
            .find(|known| **known == key)
            .map(|known| Self(known))
            .ok_or_else(|| Error::unknown_field(&key, &KEYS))
    }
}

impl<'de> Deserialize<'de> for Variables {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let variables = BTreeMap::<String, Scalar>::deserialize(input)?;
        variables.keys().try_for_each(|name| check_env_name(name)).map_err(Error::custom)?;
        Ok(Self(variables.into_iter().map(|(name, value)| (name, value.0)).collect()))
    }
}

impl<'de> DeserializeSeed<'de> for AddressOf {
    type Value = (BoxKind, String);

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        let address: String = parsed(input)?.unwrap_or_default();
        (self.0.check)(&address, true).map(|()| (self.0, address)).map_err(Error::custom)
    }
}

impl<'de> Deserialize<'de> for BoxTable {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self { places: Vec::new(), rest: BoxDefinition::new(LOCAL, "") })
    }
}

impl<'de> Visitor<'de> for BoxTable {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the keys of a box")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        let Self { places, rest } = &mut self;
        while let Some(BoxKey(key)) = map.next_key()? {
            match (key, KINDS.iter().find(|kind| kind.name == key)) {
                ("local", _) => {
                    places.extend(map.next_value::<bool>()?.then(|| (LOCAL, String::new())))
                }
                ("command", _) => {
                    rest.command = map.next_value()?;
                    places.push((COMMAND, String::new()));
                }
                (_, Some(&kind)) => places.push(map.next_value_seed(AddressOf(kind))?),
                ("args", _) => rest.args = map.next_value()?,
                ("user", _) => rest.user = map.next_value::<Parsed<_>>()?.0,
                ("context", _) => rest.context = map.next_value::<Parsed<_>>()?.0,
                ("cwd", _) => rest.cwd = map.next_value::<Parsed<_>>()?.0,
                ("env", _) => rest.env = map.next_value::<Variables>()?.0,
                ("shell", _) => rest.shell = map.next_value()?,
                ("remote_shell", _) => rest.remote_shell = Some(map.next_value()?),
                ("keep", _) => rest.keep = map.next_value::<Parsed<Keep>>()?.0,
                ("keep_while_busy", _) => rest.keep_while_busy = Some(map.next_value()?),
                ("record", _) => rest.record = Some(map.next_value()?),
                ("share_connections", _) => rest.share_connections = Some(map.next_value()?),
                ("durable", _) => rest.durable = Some(map.next_value()?),
                _ => _ = map.next_value::<Version>()?,
            }
        }
        Ok(self)
    }
}
