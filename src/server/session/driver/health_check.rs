//! For a transport that may go on when its box has gone: checks the box while the shell is silent.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::os::alarm::Alarm;
use crate::protocol::{Close, Offset};
use crate::server::transport::Transport;

/// Each check runs a program, so the gaps double for as long as nobody types and nothing is
/// printed.
const FIRST_GAP: Duration = Duration::from_secs(10);
const SOON: Duration = Duration::from_secs(1);
const MAX_GAP: Duration = Duration::from_secs(300);

/// The timer for those checks, and the one that is under way.
pub struct HealthCheck {
    /// How much had been printed and typed when the gaps last began afresh.
    traffic: (Offset, u64),
    gap: Duration,
    next: Instant,
    alarm: Alarm,
    check: Option<BoxFuture<'static, Option<Close>>>,
}

impl HealthCheck {
    pub fn new(now: Instant) -> Self {
        Self {
            traffic: Default::default(),
            gap: FIRST_GAP,
            next: now + FIRST_GAP,
            alarm: Alarm::default(),
            check: None,
        }
    }

    /// Something suggests that the box has gone.
    pub fn check_soon(&mut self, now: Instant) {
        (self.gap, self.next) = (SOON, self.next.min(now + SOON));
    }

    /// Ready when the box has gone.
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        transport: &Transport,
        traffic: (Offset, u64),
        now: Instant,
    ) -> Poll<Close> {
        let before = std::mem::replace(&mut self.traffic, traffic);
        if before != traffic {
            // Keys are no sign of life, so they must not delay a check.
            let (gap, is_alive) = (FIRST_GAP, before.0 != traffic.0);
            (self.gap, self.next) =
                (gap, if is_alive { now + gap } else { self.next.min(now + gap) });
        }
        loop {
            if let Some(check) = &mut self.check {
                let close = ready!(check.poll_unpin(cx));
                self.gap = (self.gap * 2).min(MAX_GAP);
                (self.check, self.next) = (None, now + self.gap);
                if let Some(close) = close {
                    return Poll::Ready(close);
                }
            }
            if now < self.next {
                if self.alarm.poll_by(cx, self.next, now).is_ready() {
                    cx.waker().wake_by_ref();
                }
                return Poll::Pending;
            }
            let transport = transport.clone();
            self.check = Some(async move { transport.check_box().await }.boxed());
        }
    }
}
