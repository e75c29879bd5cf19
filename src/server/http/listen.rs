//! Accepts connections, and limits those that have not shown a token.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::{Extension, Router};
use futures_util::{FutureExt, TryFutureExt};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::watch;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower_layer::Layer;

use super::App;
use crate::os::descriptor::Descriptor;
use crate::os::{self, sys};
use crate::server::registry::Phase;

/// Connections that have not authenticated. One more closes the oldest, so they can't lock users out.
const MAX_UNAUTHENTICATED: usize = 128;
/// How long a connection may stay open without authenticating.
const AUTHENTICATE_WITHIN: Duration = Duration::from_secs(10);
/// How long a connection may take to send its request's head.
const HEAD_WITHIN: Duration = Duration::from_secs(30);
/// A request's head, with its query string.
const MAX_HEAD: usize = 128 * 1024;
/// Accepting fails at once while descriptors are short, and must not spin.
const RETRY_ACCEPT_AFTER: Duration = Duration::from_millis(50);

/// Of `HTTP/1.1 200 OK`.
const FIRST_BYTE: &[u8] = b"H";
/// Nothing wakes a task for a socket whose input has ended, so it is looked at this often.
const POLL_EVERY: Duration = Duration::from_millis(200);

/// Whether a connection must still show a token.
#[derive(Clone, Copy, PartialEq)]
enum ConnectionTrust {
    Unauthenticated,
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
    trust: watch::Sender<ConnectionTrust>,
}

impl Peer {
    pub fn authenticated(&self) {
        self.trust.send_replace(ConnectionTrust::Known);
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
                trust: watch::Sender::new(ConnectionTrust::Known),
            };
            os::spawn(converse(stream, peer, router.clone(), app.connections.subscribe()));
        }
    }
}

pub async fn serve_tcp(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    app: Arc<App>,
    router: Router,
) {
    let mut unauthenticated: VecDeque<watch::Sender<ConnectionTrust>> = VecDeque::new();
    while let Some((stream, remote)) = accept(&app, || listener.accept()).await {
        let (Ok(local), Ok(())) = (stream.local_addr(), stream.set_nodelay(true)) else { continue };
        unauthenticated.retain(|trust| {
            !trust.is_closed() && *trust.borrow() == ConnectionTrust::Unauthenticated
        });
        if unauthenticated.len() == MAX_UNAUTHENTICATED
            && let Some(oldest) = unauthenticated.pop_front()
        {
            oldest.send_replace(ConnectionTrust::Evicted);
            // Lets it close before any more are taken in.
            tokio::task::yield_now().await;
        }
        let (trust, changes) = watch::channel(ConnectionTrust::Unauthenticated);
        unauthenticated.push_back(trust.clone());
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
        os::spawn(async {
            tokio::select! {
                () = conversation => {}
                () = outstayed(changes) => {}
            }
        });
    }
}

/// Never ready for a connection that authenticates in time.
async fn outstayed(mut trust: watch::Receiver<ConnectionTrust>) {
    let _ = timeout(AUTHENTICATE_WITHIN, trust.changed()).await;
    if *trust.borrow() == ConnectionTrust::Known {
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
    let service = service_fn(move |request: Request<Incoming>| {
        let (is_owed_response, is_delete) =
            (is_owed_response.clone(), request.method() == Method::DELETE);
        is_owed_response.store(true, Ordering::Relaxed);
        let response = routes.call(request).inspect_ok(move |response| {
            is_owed_response
                .store(response.status() != StatusCode::SWITCHING_PROTOCOLS, Ordering::Relaxed)
        });
        // Other requests are dropped when their caller goes, but `run` does not wait for its last.
        match is_delete {
            true => tokio::spawn(response).map_ok(|Ok(response)| response).boxed(),
            false => response.map(|Ok(response)| Ok(response)).boxed(),
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(MAX_HEAD);
    if let Err(error) =
        builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await
    {
        tracing::debug!(%error, "a connection failed");
    }
}

/// How much of the response has been written.
#[derive(Clone, Copy, PartialEq)]
enum ResponseState {
    Unsent,
    /// Its first byte has been sent, which whoever writes it doesn't know.
    Probed,
    Begun,
}

/// Tells a client that has only finished sending from one that has gone.
///
/// HTTP lets a client close its sending half after its request, and it is still owed the response.
/// But a `wait` whose client was killed must end. Both look like the end of input. They differ when
/// written to, so the first byte of the response, which is always the same, is sent early.
pub struct HalfClose<S> {
    stream: S,
    /// The connection under `stream`.
    fd: RawFd,
    /// Set from when a request has come, unless it becomes a WebSocket.
    is_owed_response: Arc<AtomicBool>,
    response: ResponseState,
    next_look: Option<Pin<Box<Sleep>>>,
}

impl<S> HalfClose<S> {
    pub fn new(stream: S, fd: RawFd, is_owed_response: Arc<AtomicBool>) -> Self {
        Self { stream, fd, is_owed_response, response: ResponseState::Unsent, next_look: None }
    }
}

impl<S: AsyncWrite + Unpin> HalfClose<S> {
    fn poll_gone(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.response == ResponseState::Unsent {
            ready!(Pin::new(&mut self.stream).poll_write(cx, FIRST_BYTE))?;
            self.response = ResponseState::Probed;
        }
        if self.response == ResponseState::Probed {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        }
        while !sys::is_hung_up(self.fd) {
            let next_look = self.next_look.get_or_insert_with(|| {
                // For one that goes later, or when the response had begun and so could not probe.
                sys::keep_alive(self.fd);
                Box::pin(sleep(POLL_EVERY))
            });
            ready!(next_look.as_mut().poll(cx));
            next_look.set(sleep(POLL_EVERY));
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for HalfClose<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, before) = (self.get_mut(), buffer.filled().len());
        ready!(Pin::new(&mut this.stream).poll_read(cx, buffer))?;
        let is_half_closed =
            buffer.filled().len() == before && this.is_owed_response.load(Ordering::Relaxed);
        if is_half_closed { this.poll_gone(cx) } else { Poll::Ready(Ok(())) }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for HalfClose<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        match std::mem::replace(&mut this.response, ResponseState::Begun) {
            ResponseState::Probed => Poll::Ready(Ok(FIRST_BYTE.len())),
            ResponseState::Unsent | ResponseState::Begun => {
                Pin::new(&mut this.stream).poll_write(cx, bytes)
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(cx)
    }
}
