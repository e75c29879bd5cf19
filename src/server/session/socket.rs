//! One client's WebSocket: what is queued for it, and whether anyone is still at the other end.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::os::sys;
use crate::protocol::{
    ApiError, DEAD_LINK_AFTER, ErrorCode, HEARTBEAT_INTERVAL, MAX_FRAME, ServerMessage,
};

/// How long a client has to return a close, once ours is sent.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

pub struct Socket {
    stream: WebSocketStream<TokioIo<Upgraded>>,
    /// The connection under `stream`, open for as long as that is.
    fd: RawFd,
    /// One replay at most, and a few small messages.
    outbox: VecDeque<Message>,
    unflushed: bool,
    /// What the kernel held for the client when writing last blocked.
    backlog: Option<i32>,
    heard_at: Instant,
    pinged_at: Instant,
    closing: bool,
    close_by: Option<Instant>,
    /// Nothing more can be read, though a last message can be written.
    deaf: bool,
    gone: bool,
    /// Counts towards the limit on clients.
    pub permit: Option<OwnedSemaphorePermit>,
}

impl Socket {
    pub fn new(stream: WebSocketStream<TokioIo<Upgraded>>, fd: RawFd) -> Self {
        let now = Instant::now();
        Self {
            stream,
            fd,
            outbox: VecDeque::new(),
            unflushed: false,
            backlog: None,
            heard_at: now,
            pinged_at: now,
            closing: false,
            close_by: None,
            deaf: false,
            gone: false,
            permit: None,
        }
    }

    pub fn send(&mut self, message: &ServerMessage) {
        self.queue(Message::text(serde_json::to_string(message).unwrap_or_default()));
    }

    pub fn send_bytes(&mut self, bytes: Vec<u8>) {
        let mut bytes = Bytes::from(bytes);
        while !bytes.is_empty() {
            self.queue(Message::Binary(bytes.split_to(bytes.len().min(MAX_FRAME))));
        }
    }

    pub fn close(&mut self, code: CloseCode) {
        self.queue(Message::Close(Some(CloseFrame { code, reason: "".into() })));
        self.closing = true;
    }

    /// Sends an error and closes.
    pub fn fail(&mut self, error: ApiError) {
        let code = match error.code {
            ErrorCode::Restarting => CloseCode::Restart,
            ErrorCode::MessageTooLarge => CloseCode::Size,
            _ => CloseCode::Policy,
        };
        self.send(&ServerMessage::Error(error));
        self.close(code);
    }

    /// For a client that never joins a session.
    pub async fn refuse(mut self, error: ApiError) {
        self.fail(error);
        let goodbye = async {
            std::future::poll_fn(|cx| self.poll_flush(cx, &mut false)).await;
            while let Some(Ok(_)) = self.stream.next().await {}
        };
        let _ = tokio::time::timeout(CLOSE_WITHIN, goodbye).await;
    }

    fn queue(&mut self, message: Message) {
        if !self.closing {
            self.outbox.push_back(message);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.outbox.is_empty() && !self.unflushed
    }

    pub fn is_closing(&self) -> bool {
        self.closing
    }

    pub fn is_gone(&self) -> bool {
        self.gone
    }

    /// Ready when all is written. Sets `progressed` if the client took something that it had left
    /// waiting.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>, progressed: &mut bool) -> Poll<()> {
        while !self.gone {
            if self.unflushed {
                let flushed = self.stream.poll_flush_unpin(cx);
                if flushed.is_pending() && self.backlog.is_none() {
                    self.backlog = Some(sys::unsent_bytes(self.fd).unwrap_or(0));
                }
                self.gone = ready!(flushed).is_err();
                self.unflushed = false;
                *progressed |= self.backlog.take().is_some();
            }
            let Some(message) = self.outbox.pop_front() else { break };
            self.gone |= self.stream.start_send_unpin(message).is_err();
            self.unflushed = true;
        }
        if self.closing {
            self.close_by.get_or_insert_with(|| Instant::now() + CLOSE_WITHIN);
        }
        Poll::Ready(())
    }

    /// True if the client has taken anything since writing blocked. The kernel only wakes a writer
    /// once most of its buffer is free, which takes a slow reader longer than a stall does.
    pub fn is_draining(&mut self) -> bool {
        let Some(before) = self.backlog else { return false };
        let now = sys::unsent_bytes(self.fd).unwrap_or(0);
        self.backlog = Some(now);
        now != before
    }

    /// Pending for ever once the client is gone.
    pub fn poll_message(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<Message> {
        if self.deaf || self.gone {
            return Poll::Pending;
        }
        match ready!(self.stream.poll_next_unpin(cx)) {
            Some(Ok(message)) => {
                self.heard_at = now;
                self.closing |= message.is_close();
                return Poll::Ready(message);
            }
            Some(Err(Error::Capacity(why))) => {
                let message =
                    format!("{why}; send less at a time, or raise the server's --max-message");
                self.fail(ErrorCode::MessageTooLarge.because(message));
                self.deaf = true;
            }
            Some(Err(_)) | None => self.gone = true,
        }
        Poll::Pending
    }

    /// The link is known to be alive, or its silence is our own doing.
    pub fn vouch(&mut self, now: Instant) {
        self.heard_at = now;
    }

    /// Sends heartbeats, and gives up on a silent link.
    pub fn keep_time(&mut self, now: Instant, also_as_message: bool) {
        if now >= self.heard_at + DEAD_LINK_AFTER && self.is_draining() {
            self.heard_at = now;
        }
        self.gone |= now >= self.close_by.unwrap_or(self.heard_at + DEAD_LINK_AFTER);
        if now >= self.pinged_at + HEARTBEAT_INTERVAL {
            self.pinged_at = now;
            if self.is_idle() {
                self.queue(Message::Ping(Bytes::new()));
                if also_as_message {
                    self.send(&ServerMessage::Heartbeat);
                }
            }
        }
    }

    pub fn deadline(&self) -> Instant {
        let end = self.close_by.unwrap_or(self.heard_at + DEAD_LINK_AFTER);
        end.min(self.pinged_at + HEARTBEAT_INTERVAL)
    }
}
