//! The kinds of value that settings have. Each reads the same from a flag and from the file.

use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use axum::http::Uri;

use crate::protocol::{Invalid, Size, parse_duration};
use crate::term::InvalidSize;

/// Each holds the text that was refused.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSetting {
    #[error(transparent)]
    NotASize(#[from] InvalidSize),
    #[error("invalid count {0:?}: write 1 to 1000000")]
    Count(String),
    #[error("invalid size {0:?}: write 2x1 to 2000x2000")]
    MaxSize(String),
    #[error("invalid timeout {0:?}: write 1s or more, such as 30m or 7d")]
    Timeout(String),
    #[error("invalid address {0:?}: write HOST:PORT, such as 127.0.0.1:7681")]
    Address(String),
    #[error("invalid URL {0:?}: write https://HOST[:PORT] or http://HOST[:PORT]")]
    Url(String),
    #[error("invalid log format {0:?}: write text or json")]
    LogFormat(String),
    #[error(transparent)]
    Other(#[from] Invalid),
}

/// A setting that is a number of things.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub usize);

impl FromStr for Count {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let count = text.parse().ok().filter(|count| (1..=1_000_000).contains(count));
        count.map(Self).ok_or_else(|| InvalidSetting::Count(text.into()))
    }
}

/// The largest terminal that a client may ask for.
#[derive(Clone, Copy, Debug)]
pub struct MaxSize(pub Size);

impl FromStr for MaxSize {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let size: Size = text.parse()?;
        let fits = size.within(Size::MAX) == size;
        fits.then_some(Self(size)).ok_or_else(|| InvalidSetting::MaxSize(text.into()))
    }
}

/// `HOST:PORT`, or a port on loopback.
#[derive(Clone, Debug, PartialEq)]
pub struct Listen {
    /// As it was written.
    pub host: String,
    pub address: SocketAddr,
}

impl FromStr for Listen {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
        let addresses = format!("{host}:{port}").to_socket_addrs();
        // Most clients try IPv4 for a name that has both.
        let address = addresses.ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        address
            .map(|address| Self { host: host.to_lowercase(), address })
            .ok_or_else(|| InvalidSetting::Address(text.into()))
    }
}

/// An `http` or `https` URL, in the form that browsers send as `Origin`.
#[derive(Clone, Debug, PartialEq)]
pub struct WebUrl {
    pub origin: String,
    /// Empty, or a path with no slash at its end.
    pub prefix: String,
}

impl FromStr for WebUrl {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let invalid = || InvalidSetting::Url(text.into());
        let uri: Uri = text.parse().map_err(|_| invalid())?;
        let (scheme, usual_port) = match uri.scheme_str() {
            Some("http") => ("http", 80),
            Some("https") => ("https", 443),
            _ => return Err(invalid()),
        };
        let host = uri
            .host()
            .filter(|host| !host.is_empty() && !host.contains('*'))
            .ok_or_else(invalid)?;
        let port = uri.port_u16().filter(|&port| port != usual_port);
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let origin = format!("{scheme}://{}{port}", host.to_lowercase());
        Ok(Self { origin, prefix: uri.path().trim_end_matches('/').into() })
    }
}

impl<'de> serde::Deserialize<'de> for WebUrl {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.trim().parse().map_err(serde::de::Error::custom)
    }
}

/// How each line of the log is written.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        clap::ValueEnum::from_str(text, true).map_err(|_| InvalidSetting::LogFormat(text.into()))
    }
}

/// How long a holder waits for a link before it ends its shell.
#[derive(Clone, Copy, Debug)]
pub struct DurableTimeout(pub Duration);

impl FromStr for DurableTimeout {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let timeout = parse_duration(text).ok().filter(|timeout| timeout.as_secs() >= 1);
        timeout.map(Self).ok_or_else(|| InvalidSetting::Timeout(text.into()))
    }
}
