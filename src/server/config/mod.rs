//! The server's settings, from its flags and its config file.

mod box_table;
mod boxes;
mod file;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::ValueHint;
use serde::Deserialize;
use toml::Spanned;

use file::{TomlFile, Version, parsed};
use values::{Count, DurableTimeout, MaxSize};
pub use values::{Listen, LogFormat, WebUrl};

use crate::os::paths;
use crate::protocol::{BufferSize, ByteCount, Keep, MAX_FRAME, Size, hinted};

/// The flags of `serve`, which are also the keys of the config file.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// End a shell that has had no client for this long, or never [default: 10m]
    #[arg(long, value_name = "DUR")]
    #[serde(deserialize_with = "parsed")]
    orphan_timeout: Option<Keep>,
    /// Output kept per session [default: 256KiB]
    #[arg(long, value_name = "SIZE")]
    #[serde(deserialize_with = "parsed")]
    buffer: Option<BufferSize>,
    /// Hold a shell's timer while a job runs or output keeps coming, unless it says otherwise
    #[arg(long)]
    keep_while_busy: bool,
    /// Make shells in ssh and Kubernetes boxes outlive their links, unless they say otherwise
    #[arg(long)]
    durable: bool,
    /// How long a durable shell waits in its box for a link [default: 24h]
    #[arg(long, value_name = "DUR")]
    #[serde(deserialize_with = "parsed")]
    durable_timeout: Option<DurableTimeout>,

    /// Also listen on TCP, where a token is needed: HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", help_heading = "Network")]
    #[serde(deserialize_with = "parsed")]
    listen: Option<Listen>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", help_heading = "Network")]
    #[serde(deserialize_with = "parsed")]
    tls_cert: Option<PathBuf>,
    /// The PEM private key of the certificate
    #[arg(long, value_name = "FILE", help_heading = "Network")]
    #[serde(deserialize_with = "parsed")]
    tls_key: Option<PathBuf>,
    /// Listen off loopback without TLS, behind a proxy that ends it
    #[arg(long, help_heading = "Network")]
    insecure: bool,
    /// Where browsers reach this server, with any path prefix
    #[arg(long, value_name = "URL", help_heading = "Network")]
    public_url: Option<WebUrl>,
    /// Let pages from this origin connect; may be repeated
    #[arg(long, value_name = "URL", help_heading = "Network")]
    allow_origin: Vec<WebUrl>,
    /// Serve xterm.js from this npm install instead of a CDN
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Network")]
    #[serde(deserialize_with = "parsed")]
    web_assets: Option<PathBuf>,

    /// Live sessions [default: 2000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_sessions: Option<Count>,
    /// Terminals, waits and event streams, over all sessions [default: 4000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_clients: Option<Count>,
    /// One WebSocket message or request body [default: 16MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_message: Option<ByteCount<MAX_FRAME>>,
    /// A shell's size; a larger terminal is clamped to it [default: 1000x500]
    #[arg(long, value_name = "COLSxROWS", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_size: Option<MaxSize>,
    /// Input queued for a shell that isn't reading [default: 1MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_input: Option<ByteCount<4096>>,
    /// A session's own --buffer [default: 64MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_buffer: Option<BufferSize>,
    /// Output of ended sessions that nobody has seen, in all [default: 128MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(deserialize_with = "parsed")]
    max_unseen: Option<ByteCount<0>>,

    /// How log lines on standard error are written [default: text]
    #[arg(long, value_name = "FORMAT")]
    #[serde(deserialize_with = "parsed")]
    log_format: Option<LogFormat>,
    /// One of error, warn, info and debug [default: info]
    #[arg(long, value_name = "LEVEL")]
    #[serde(deserialize_with = "parsed")]
    log_level: Option<tracing::Level>,
    /// Add a JSON line to this file for each thing that anyone does
    #[arg(long, value_name = "FILE", help_heading = "Oversight")]
    #[serde(deserialize_with = "parsed")]
    audit_log: Option<PathBuf>,

    /// Record the output of every new session, unless its box says otherwise
    #[arg(long, help_heading = "Oversight")]
    record: bool,
    /// Where recordings are kept [default: beside the socket]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Oversight")]
    #[serde(deserialize_with = "parsed")]
    recordings_dir: Option<PathBuf>,
    /// One recording; what follows is left out [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Oversight")]
    #[serde(deserialize_with = "parsed")]
    max_recording: Option<ByteCount<4096>>,
    /// All recordings; the oldest are removed [default: 10GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Oversight")]
    #[serde(deserialize_with = "parsed")]
    max_recordings: Option<ByteCount<4096, { 1 << 44 }>>,
    /// Remove a recording this long after its last output, or never [default: 30d]
    #[arg(long, value_name = "DUR", help_heading = "Oversight")]
    #[serde(deserialize_with = "parsed")]
    keep_recordings: Option<Keep>,

    // As flags, these two are global.
    #[arg(skip)]
    #[serde(deserialize_with = "parsed")]
    pub socket: Option<PathBuf>,
    #[arg(skip)]
    #[serde(deserialize_with = "parsed")]
    pub token_file: Option<PathBuf>,

    // In the file only.
    #[arg(skip)]
    pub autostart: Option<bool>,
    #[arg(skip)]
    #[serde(deserialize_with = "parsed")]
    detach_key: Option<String>,
    #[arg(skip)]
    #[serde(rename = "server", deserialize_with = "parsed")]
    _server: Option<String>,
    #[arg(skip)]
    #[serde(rename = "version")]
    _version: Version,
    #[arg(skip)]
    boxes: BTreeMap<Spanned<String>, box_table::BoxTable>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub sessions: usize,
    pub clients: usize,
    pub message: usize,
    pub size: Size,
    pub input: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordingLimits {
    pub each: u64,
    pub all: u64,
    pub age: Keep,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub config: Config,
    pub orphan_timeout: Keep,
    pub keep_while_busy: bool,
    pub buffer: usize,
    /// The most that a session may ask for.
    pub max_buffer: usize,
    pub max_unseen: usize,
    pub durable: bool,
    pub durable_timeout: Duration,
    pub listen: Option<Listen>,
    /// The certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub token_file: Option<PathBuf>,
    pub public_url: Option<WebUrl>,
    pub allow_origins: Vec<WebUrl>,
    pub web_assets: Option<PathBuf>,
    pub limits: Limits,
    pub log_format: LogFormat,
    pub log_level: tracing::Level,
    pub audit_log: Option<PathBuf>,
    pub record: bool,
    pub recordings_dir: Option<PathBuf>,
    pub recording_limits: RecordingLimits,
}

impl Settings {
    /// A flag wins over the file.
    pub fn new(flags: Options, config: Config) -> Result<Self> {
        let file = config.read()?;
        let tls = match (flags.tls_cert.or(file.tls_cert), flags.tls_key.or(file.tls_key)) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        };
        let listen = flags.listen.or(file.listen);
        if let Some(listen) = listen.as_ref().filter(|listen| !listen.address.ip().is_loopback()) {
            ensure!(
                tls.is_some() || flags.insecure || file.insecure,
                hinted(
                    format!(
                        "{} is not a loopback address, so tokens and keystrokes would cross the network in the clear",
                        listen.address
                    ),
                    "give --tls-cert and --tls-key, or --insecure behind a proxy that ends TLS"
                )
            );
        }
        let limits = Limits {
            sessions: flags.max_sessions.or(file.max_sessions).map_or(2000, |count| count.0),
            clients: flags.max_clients.or(file.max_clients).map_or(4000, |count| count.0),
            message: flags.max_message.or(file.max_message).map_or(16 << 20, |bytes| bytes.0),
            size: flags
                .max_size
                .or(file.max_size)
                .map_or(Size { cols: 1000, rows: 500 }, |max| max.0),
            input: flags.max_input.or(file.max_input).map_or(1 << 20, |bytes| bytes.0),
        };
        let buffer = flags.buffer.or(file.buffer).map_or(256 << 10, |bytes| bytes.0);
        let ten_minutes = Keep(Some(Duration::from_secs(600)));
        Ok(Self {
            config,
            orphan_timeout: flags.orphan_timeout.or(file.orphan_timeout).unwrap_or(ten_minutes),
            keep_while_busy: flags.keep_while_busy || file.keep_while_busy,
            buffer,
            max_buffer: flags
                .max_buffer
                .or(file.max_buffer)
                .map_or(64 << 20, |bytes| bytes.0)
                .max(buffer),
            max_unseen: flags.max_unseen.or(file.max_unseen).map_or(128 << 20, |bytes| bytes.0),
            durable: flags.durable || file.durable,
            durable_timeout: flags
                .durable_timeout
                .or(file.durable_timeout)
                .map_or(Duration::from_hours(24), |timeout| timeout.0),
            listen,
            tls,
            token_file: flags.token_file.or(file.token_file),
            public_url: flags.public_url.or(file.public_url),
            allow_origins: Some(flags.allow_origin)
                .filter(|all| !all.is_empty())
                .unwrap_or(file.allow_origin),
            web_assets: flags.web_assets.or(file.web_assets),
            limits,
            audit_log: flags.audit_log.or(file.audit_log),
            record: flags.record || file.record,
            recordings_dir: flags.recordings_dir.or(file.recordings_dir),
            recording_limits: RecordingLimits {
                each: flags
                    .max_recording
                    .or(file.max_recording)
                    .map_or(1 << 30, |bytes| bytes.0 as u64),
                all: flags
                    .max_recordings
                    .or(file.max_recordings)
                    .map_or(10 << 30, |bytes| bytes.0 as u64),
                age: flags
                    .keep_recordings
                    .or(file.keep_recordings)
                    .unwrap_or(Keep(Some(Duration::from_hours(30 * 24)))),
            },
            log_format: flags.log_format.or(file.log_format).unwrap_or(LogFormat::Text),
            log_level: flags.log_level.or(file.log_level).unwrap_or(tracing::Level::INFO),
        })
    }
}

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
