//! Tells a client that has only finished sending from one that has gone.
//!
//! HTTP lets a client close its sending half after its request, and it is still owed the response.
//! But a `wait` whose client was killed must end. Both look like the end of input. They differ when
//! written to, so the first byte of the response, which is always the same, is sent early.

use std::io;
use std::os::fd::RawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::os::sys;

/// Of `HTTP/1.1 200 OK`.
const FIRST_BYTE: &[u8] = b"H";
/// Nothing wakes a task for a socket whose input has ended, so it is looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Unsent,
    /// Its first byte has been sent, which whoever writes it doesn't know.
    Probed,
    Begun,
}

/// A connection whose end of input is held back while its client still waits for an answer.
pub struct HalfClose<S> {
    stream: S,
    /// The connection under `stream`.
    fd: RawFd,
    /// Set from when a request has come, unless it becomes a WebSocket.
    is_owed_response: Arc<AtomicBool>,
    response: Response,
    next_look: Option<Pin<Box<Sleep>>>,
}

impl<S> HalfClose<S> {
    pub fn new(stream: S, fd: RawFd, is_owed_response: Arc<AtomicBool>) -> Self {
        Self { stream, fd, is_owed_response, response: Response::Unsent, next_look: None }
    }
}

impl<S: AsyncWrite + Unpin> HalfClose<S> {
    fn poll_gone(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.response == Response::Unsent {
            ready!(Pin::new(&mut self.stream).poll_write(cx, FIRST_BYTE))?;
            self.response = Response::Probed;
        }
        if self.response == Response::Probed {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        }
        while !sys::is_hung_up(self.fd) {
            let next_look = self.next_look.get_or_insert_with(|| {
                // For one that goes later, or when the response had begun and so could not probe.
                sys::keep_alive(self.fd);
                Box::pin(sleep(LOOK_EVERY))
            });
            ready!(next_look.as_mut().poll(cx));
            next_look.set(sleep(LOOK_EVERY));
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
        match std::mem::replace(&mut this.response, Response::Begun) {
            Response::Probed => Poll::Ready(Ok(FIRST_BYTE.len())),
            Response::Unsent | Response::Begun => Pin::new(&mut this.stream).poll_write(cx, bytes),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(cx)
    }
}
