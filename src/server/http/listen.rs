//! Accepts connections, and limits those that have not shown a token.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::{Extension, Router};
use futures_util::TryFutureExt;
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower_layer::Layer;

use super::App;
use super::half_close::HalfClose;
use crate::os::descriptor::Descriptor;
use crate::server::registry::Phase;

/// Connections that have not authenticated. One more closes the oldest, so they can't lock users out.
const MAX_STRANGERS: usize = 128;
/// How long a connection may stay open without authenticating.
const STRANGER_LIFETIME: Duration = Duration::from_secs(10);
/// How long a connection may take to send its request's head.
const HEAD_WITHIN: Duration = Duration::from_secs(30);
/// A request's head, with its query string.
const MAX_HEAD: usize = 128 * 1024;
/// Accepting fails at once while descriptors are short, and must not spin.
const RETRY_ACCEPT_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Stranger,
    Known,
    Evicted,
}

/// The connection that a request came by.
#[derive(Clone)]
pub struct Peer {
    pub fd: RawFd,
    /// The TCP address that it reached us at; `None` on the Unix socket.
    pub local: Option<SocketAddr>,
    /// Its address, or its process, for people to read.
    pub name: String,
    trust: watch::Sender<Trust>,
}

impl Peer {
    pub fn authenticated(&self) {
        self.trust.send_replace(Trust::Known);
    }
}

pub async fn serve_unix(listener: UnixListener, app: Arc<App>, router: Router) {
    while let Some((stream, _)) = accept(&app, || listener.accept()).await {
        // The socket's mode says the same, but some systems ignore it.
        let owner = rustix::process::geteuid().as_raw();
        if let Ok(caller) = stream.peer_cred()
            && [owner, 0].contains(&caller.uid())
            && let Ok(stream) = stream.into_std().and_then(Descriptor::new)
        {
            let peer = Peer {
                fd: stream.fd().as_raw_fd(),
                local: None,
                name: caller.pid().map_or("this machine".into(), |pid| format!("pid {pid}")),
                trust: watch::Sender::new(Trust::Known),
            };
            tokio::spawn(converse(stream, peer, router.clone(), app.connections.subscribe()));
        }
    }
}

pub async fn serve_tcp(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    app: Arc<App>,
    router: Router,
) {
    let mut strangers: VecDeque<watch::Sender<Trust>> = VecDeque::new();
    while let Some((stream, remote)) = accept(&app, || listener.accept()).await {
        let (Ok(local), Ok(())) = (stream.local_addr(), stream.set_nodelay(true)) else { continue };
        strangers.retain(|trust| !trust.is_closed() && *trust.borrow() == Trust::Stranger);
        if strangers.len() == MAX_STRANGERS
            && let Some(oldest) = strangers.pop_front()
        {
            oldest.send_replace(Trust::Evicted);
            // Lets it close before any more are taken in.
            tokio::task::yield_now().await;
        }
        let (trust, changes) = watch::channel(Trust::Stranger);
        strangers.push_back(trust.clone());
        let peer =
            Peer { fd: stream.as_raw_fd(), local: Some(local), name: remote.to_string(), trust };
        let (tls, router, busy) = (tls.clone(), router.clone(), app.connections.subscribe());
        let conversation = async move {
            match tls {
                None => converse(stream, peer, router, busy).await,
                Some(tls) => match tls.accept(stream).await {
                    Ok(stream) => converse(stream, peer, router, busy).await,
                    Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
                },
            }
        };
        tokio::spawn(async {
            tokio::select! {
                () = conversation => {}
                () = outstayed(changes) => {}
            }
        });
    }
}

/// Never ready for a connection that authenticates in time.
async fn outstayed(mut trust: watch::Receiver<Trust>) {
    let _ = timeout(STRANGER_LIFETIME, trust.changed()).await;
    if *trust.borrow() == Trust::Known {
        std::future::pending().await
    }
}

/// During a restart, connections wait in the kernel for the next server. `None` once stopping.
async fn accept<T, F: Future<Output = io::Result<T>>>(
    app: &App,
    next: impl Fn() -> F,
) -> Option<T> {
    let mut phase = app.registry.phase();
    loop {
        if *phase.wait_for(|&phase| phase != Phase::Restarting).await.ok()? != Phase::Open {
            return None;
        }
        tokio::select! {
            biased;
            _ = phase.changed() => {}
            accepted = next() => match accepted {
                Ok(connection) => return Some(connection),
                Err(error) => {
                    tracing::debug!(%error, "cannot accept a connection");
                    sleep(RETRY_ACCEPT_AFTER).await;
                }
            },
        }
    }
}

async fn converse<S>(stream: S, peer: Peer, router: Router, _busy: watch::Receiver<()>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let is_owed_response = Arc::<AtomicBool>::default();
    let stream = HalfClose::new(stream, peer.fd, is_owed_response.clone());
    let routes = TowerToHyperService::new(Extension(peer).layer(router));
    let service = service_fn(move |request| {
        let is_owed_response = is_owed_response.clone();
        is_owed_response.store(true, Ordering::Relaxed);
        routes.call(request).inspect_ok(move |response| {
            is_owed_response
                .store(response.status() != StatusCode::SWITCHING_PROTOCOLS, Ordering::Relaxed)
        })
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(MAX_HEAD);
    if let Err(error) =
        builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await
    {
        tracing::debug!(%error, "a connection failed");
    }
}
