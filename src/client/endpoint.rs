//! Where a server is, and how to open a byte stream to it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use hyper::Uri;
use rustls_pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use super::{ClientError, tls};
use crate::os::descriptor::Descriptor;
use crate::os::paths::ServerPaths;
use crate::protocol::hinted;

/// How long a local server that is there, and takes no more connections for now, is waited for.
const BUSY_FOR: Duration = Duration::from_secs(5);
/// And one that has died, which its keeper or systemd may be starting again, with its settings.
const BACK_WITHIN: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(25);

/// A connection to a server: Unix, TCP or TLS.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A server's address.
#[derive(Clone)]
pub enum Endpoint {
    Local(PathBuf),
    Remote {
        url: String,
        host: String,
        port: u16,
        authority: String,
        prefix: String,
        tls: Option<TlsConnector>,
    },
}

impl Endpoint {
    pub fn remote(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        let invalid = || {
            anyhow!(hinted(
                "invalid server URL",
                "write ws://HOST:PORT or wss://HOST[:PORT][/PREFIX], with no token in it"
            ))
        };
        let uri: Uri = url.trim().parse().map_err(|_| invalid())?;
        let (Some(authority), None) = (uri.authority(), uri.query()) else { bail!(invalid()) };
        ensure!(!authority.as_str().contains('@') && !url.contains('#'), invalid());
        let (tls, usual_port) = match uri.scheme_str() {
            Some("ws" | "http") => (None, 80),
            Some("wss" | "https") => (Some(tls::connector(ca_file)?), 443),
            _ => bail!(invalid()),
        };
        Ok(Self::Remote {
            url: url.trim().into(),
            host: authority.host().trim_matches(['[', ']']).into(),
            port: authority.port_u16().unwrap_or(usual_port),
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').into(),
            tls,
        })
    }

    /// The `Host` header, and what goes before each route.
    pub fn base(&self) -> (&str, &str) {
        match self {
            Self::Local(_) => ("localhost", ""),
            Self::Remote { authority, prefix, .. } => (authority, prefix),
        }
    }

    pub async fn connect(&self) -> Result<Box<dyn Stream>, ClientError> {
        let unreachable = |why: &dyn std::fmt::Display| self.unreachable(why);
        let (host, port, tls) = match self {
            Self::Remote { host, port, tls, .. } => (host, *port, tls),
            Self::Local(socket) => return self.connect_local(socket).await,
        };
        let stream =
            TcpStream::connect((host.as_str(), port)).await.map_err(|error| unreachable(&error))?;
        stream.set_nodelay(true).map_err(|error| unreachable(&error))?;
        let Some(tls) = tls else { return Ok(Box::new(stream)) };
        let name = ServerName::try_from(host.clone()).map_err(|error| unreachable(&error))?;
        match tls.connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(
                match error.get_ref().and_then(|cause| cause.downcast_ref()).and_then(tls::advice) {
                    Some(advice) => ClientError::Untrusted(hinted(
                        format!("no TLS with {self}: {error}"),
                        advice,
                    )),
                    None => unreachable(&error),
                },
            ),
        }
    }

    async fn connect_local(&self, socket: &Path) -> Result<Box<dyn Stream>, ClientError> {
        let (paths, began) = (ServerPaths { socket: socket.into() }, Instant::now());
        loop {
            let error = match UnixStream::connect(socket)
                .await
                .and_then(|stream| Descriptor::new(stream.into_std()?))
            {
                Ok(stream) => return Ok(Box::new(stream)),
                Err(error) => error,
            };
            let stale = error.kind() == ErrorKind::ConnectionRefused;
            let is_missing = stale || error.kind() == ErrorKind::NotFound;
            let (failure, patience) = match is_missing.then(|| paths.is_locked()) {
                None if error.kind() != ErrorKind::WouldBlock => {
                    (self.unreachable(&error), Duration::ZERO)
                }
                None => (self.unreachable(&error), BUSY_FOR),
                // With too many connections waiting, macOS refuses just as a dead server does.
                Some(true) if stale => (self.unreachable(&error), BUSY_FOR),
                Some(_) if paths.has_keeper() => (ClientError::Away(socket.into()), BACK_WITHIN),
                Some(_) => (ClientError::NoServer { socket: socket.into(), stale }, Duration::ZERO),
            };
            if began.elapsed() >= patience {
                return Err(failure);
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// True if the server is local, and its shells would outlive it.
    pub fn has_keeper(&self) -> bool {
        matches!(self, Self::Local(socket) if ServerPaths { socket: socket.clone() }.has_keeper())
    }

    fn unreachable(&self, why: &dyn std::fmt::Display) -> ClientError {
        ClientError::Link(format!("cannot reach {self}: {why}"))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Local(socket) => socket.display().fmt(f),
            Self::Remote { url, .. } => url.fmt(f),
        }
    }
}
