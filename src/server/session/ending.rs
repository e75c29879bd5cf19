//! How a session ends. The first reason wins.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::{Life, Session, SessionEvent, Shell};
use crate::protocol::{Close, Reason, State, Timestamp};
use crate::server::child::ExitStatus;

/// How long an ended session's output is kept for `capture`, `wait` and a returning tab.
const KEEP_OUTPUT_FOR: Duration = Duration::from_secs(600);
/// How much of its last output a transport gets to explain an end by.
const TAIL_BYTES: u64 = 1024;

impl Session {
    fn take_shell(&mut self) -> Option<Box<Shell>> {
        self.shell()?;
        self.again = true;
        match std::mem::replace(&mut self.life, Life::Ending(Box::pin(std::future::pending()))) {
            Life::Running(shell) => Some(shell),
            Life::Ending(_) | Life::Ended(_) => None,
        }
    }

    pub(super) fn end(&mut self, close: Close) {
        if let Some(status) = self.shell().and_then(|shell| shell.exit_status()) {
            return self.end_by_exit(status);
        }
        if let Some(shell) = self.take_shell() {
            self.life = Life::Ending(shell.hang_up().map(|()| close).boxed());
        }
    }

    pub(super) fn end_by_exit(&mut self, status: ExitStatus) {
        let Some(shell) = self.take_shell() else { return };
        let tail = self.output.text_since(self.output.end().saturating_sub(TAIL_BYTES), false).text;
        let transport = shell.transport;
        self.life = Life::Ending(Box::pin(async move { transport.explain(status, &tail).await }));
    }

    pub(super) fn follow_ending(&mut self, cx: &mut Context<'_>, now: Instant) {
        if let Life::Ending(ending) = &mut self.life
            && let Poll::Ready(close) = ending.poll_unpin(cx)
        {
            self.publish();
            self.waits.catch_up(&mut self.output);
            self.forget_output_at = Some(now + KEEP_OUTPUT_FOR);
            self.close(close);
        }
    }

    fn close(&mut self, mut close: Close) {
        (close.at, close.unattended) = (Timestamp::now(), !self.is_watched());
        {
            let mut status = self.status.lock();
            (status.info.state, status.info.clients) = (State::Closed, 0);
            (status.info.close, status.orphan_at) = (Some(close.clone()), None);
            status.shown_in.clear();
        }
        self.emit(SessionEvent::Closed);
        self.waits.end(&close);
        self.finish_starting();
        for reply in self.awaiting_end.drain(..) {
            let _ = reply.send(Ok(()));
        }
        self.life = Life::Ended(close);
    }

    /// After a panic in this task: leaves no shell behind and no name taken.
    pub(super) async fn abandon(mut self) {
        if let Some(shell) = self.take_shell() {
            shell.hang_up().await;
        }
        if !matches!(self.life, Life::Ended(_)) {
            self.close(Close::new(
                Reason::ServerCrashed,
                "the server failed in this session; see its log",
            ));
        }
        self.emit(SessionEvent::OutputExpired);
    }
}
