//! The signals that end a program which must first give its terminal back.

use std::io;
use std::task::{Context, Poll};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Listeners for those signals.
pub struct TerminationSignals(Vec<Signal>);

impl TerminationSignals {
    pub fn catch() -> io::Result<Self> {
        let kinds = [
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::hangup(),
            SignalKind::quit(),
        ];
        kinds.into_iter().map(signal).collect::<io::Result<_>>().map(Self)
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_come = self.0.iter_mut().any(|signal| signal.poll_recv(cx).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    }
}
