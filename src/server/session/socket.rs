//! One client's WebSocket.

use std::os::fd::RawFd;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::core::{CloseCause, Transmit};
use crate::os::platform;
use crate::protocol::{ApiError, ErrorCode, ServerMessage};

/// How long a client has to read its last message and return the close frame.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);
/// How often the kernel is asked whether a client is emptying a full socket.
const PROBE_EVERY: Duration = Duration::from_millis(100);

/// The state of the frame that is being written.
#[derive(Clone, Copy)]
enum Writing {
    Idle,
    /// A frame has been handed over, and not yet flushed.
    Started,
    /// The socket is full. When last asked, the kernel held `unsent` bytes for the client.
    Blocked {
        unsent: Option<i32>,
        asked_at: Instant,
    },
    Failed,
}

/// Why nothing more can be read from a client that is still there.
enum Violation {
    TooLarge(ApiError),
    /// RFC 6455 has a close code for it.
    Protocol(CloseCode),
}

/// The result of writing to a socket.
pub enum Flushed {
    /// There was nothing to write, so the next frame can be sent.
    Nothing,
    /// `had_blocked` if the client had to make room for it.
    Frame { had_blocked: bool },
    /// Nothing more can be written, though there may be more to read.
    Failed,
}

/// A WebSocket that belongs to a session's task.
pub struct ClientSocket {
    stream: WebSocketStream<TokioIo<Upgraded>>,
    /// The connection under `stream`, open for as long as that is.
    fd: RawFd,
    writing: Writing,
    violation: Option<Violation>,
    /// Counts towards the limit on clients.
    pub permit: Option<OwnedSemaphorePermit>,
    /// Ready, with why, when the token or link that it came by is no longer good.
    pub access_end: Option<BoxFuture<'static, ApiError>>,
}

impl ClientSocket {
    pub fn new(stream: WebSocketStream<TokioIo<Upgraded>>, fd: RawFd) -> Self {
        Self { stream, fd, writing: Writing::Idle, violation: None, permit: None, access_end: None }
    }

    pub(super) fn poll_access_end(&mut self, cx: &mut Context<'_>) -> Poll<ApiError> {
        let Some(end) = &mut self.access_end else { return Poll::Pending };
        // Unconstrained, or a busy task could take its keys first.
        let why = ready!(tokio::task::coop::unconstrained(end).poll_unpin(cx));
        self.access_end = None;
        Poll::Ready(why)
    }

    /// `None` if the client has gone, or broken the protocol.
    pub(super) fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<Option<Message>> {
        self.violation = match ready!(self.stream.poll_next_unpin(cx)) {
            Some(Ok(message)) => return Poll::Ready(Some(message)),
            Some(Err(Error::Capacity(why))) => {
                let why =
                    format!("{why}; send less at a time, or raise the server's --max-message");
                Some(Violation::TooLarge(ErrorCode::MessageTooLarge.because(why)))
            }
            Some(Err(Error::Utf8(_))) => Some(Violation::Protocol(CloseCode::Invalid)),
            Some(Err(Error::Protocol(why)))
                if why != ProtocolError::ResetWithoutClosingHandshake =>
            {
                Some(Violation::Protocol(CloseCode::Protocol))
            }
            Some(Err(_)) | None => None,
        };
        Poll::Ready(None)
    }

    /// Call it only after [`Flushed::Nothing`].
    pub(super) fn send(&mut self, transmit: Transmit) {
        let message = match transmit {
            Transmit::Message(message) => text(&message),
            Transmit::Output(bytes) => Message::Binary(bytes),
            Transmit::Ping => Message::Ping(Bytes::new()),
            Transmit::Restarting => close(CloseCode::Restart),
        };
        self.writing =
            self.stream.start_send_unpin(message).map_or(Writing::Failed, |()| Writing::Started);
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<Flushed> {
        let had_blocked = match self.writing {
            Writing::Idle => return Poll::Ready(Flushed::Nothing),
            Writing::Failed => return Poll::Ready(Flushed::Failed),
            Writing::Started => false,
            Writing::Blocked { .. } => true,
        };
        let flushed;
        (self.writing, flushed) = match self.stream.poll_flush_unpin(cx) {
            Poll::Ready(Ok(())) => (Writing::Idle, Poll::Ready(Flushed::Frame { had_blocked })),
            Poll::Ready(Err(_)) => (Writing::Failed, Poll::Ready(Flushed::Failed)),
            Poll::Pending if had_blocked => return Poll::Pending,
            Poll::Pending => {
                let unsent = platform::unsent_bytes(self.fd);
                (Writing::Blocked { unsent, asked_at: now }, Poll::Pending)
            }
        };
        flushed
    }

    /// True if the client has taken anything from a full socket. The kernel only wakes a writer once
    /// most of its buffer is free, which takes a slow reader longer than a stall does.
    pub(super) fn is_draining(&mut self, now: Instant) -> bool {
        match &mut self.writing {
            Writing::Blocked { unsent, asked_at } if now >= *asked_at + PROBE_EVERY => {
                *asked_at = now;
                let before = std::mem::replace(unsent, platform::unsent_bytes(self.fd));
                before != *unsent
            }
            _ => false,
        }
    }

    /// For a client that never joins a session.
    pub async fn refuse(self, error: ApiError) {
        self.close(CloseCause::Error(error)).await;
    }

    /// Whatever the client sends from now on is thrown away.
    pub(super) async fn close(mut self, cause: CloseCause) {
        let violation = self.violation.take();
        let is_unreadable = violation.is_some();
        let (message, code) = match (violation, cause) {
            (Some(Violation::TooLarge(error)), _) => {
                (Some(ServerMessage::Error(error)), Some(CloseCode::Size))
            }
            (Some(Violation::Protocol(code)), _) => (None, Some(code)),
            (None, CloseCause::Exit(exit)) => {
                (Some(ServerMessage::Exit(exit)), Some(CloseCode::Normal))
            }
            (None, CloseCause::Error(error)) => {
                let code = match error.code {
                    ErrorCode::Restarting => CloseCode::Restart,
                    ErrorCode::Internal => CloseCode::Error,
                    _ => CloseCode::Policy,
                };
                (Some(ServerMessage::Error(error)), Some(code))
            }
            (None, CloseCause::Restarting) => (None, Some(CloseCode::Restart)),
            (None, CloseCause::Nothing) => (None, None),
        };
        let closing = async {
            for message in message.as_ref().map(text).into_iter().chain(code.map(close)) {
                self.stream.feed(message).await?;
            }
            // With no last message, this returns the client's own close.
            self.stream.flush().await?;
            // To close a socket that has unread input could destroy what was just sent.
            if is_unreadable {
                self.stream.get_mut().shutdown().await?;
                tokio::io::copy(self.stream.get_mut(), &mut tokio::io::sink()).await?;
            }
            while code.is_some() && self.stream.next().await.transpose()?.is_some() {
                tokio::task::coop::consume_budget().await;
            }
            Ok::<_, Error>(())
        };
        let _ = tokio::time::timeout(CLOSE_WITHIN, closing).await;
    }
}

fn text(message: &ServerMessage) -> Message {
    Message::text(serde_json::to_string(message).unwrap_or_default())
}

fn close(code: CloseCode) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "".into() }))
}
