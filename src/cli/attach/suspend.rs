//! Job control: the terminal is given back while `attach` is stopped, and taken again afterwards.

use std::io;
use std::task::{Context, Poll};

use rustix::termios::{LocalModes, tcgetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::monitor::Monitor;

/// A request to suspend, or the end of a suspension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Asked,
    /// We were stopped with no warning, and a shell has had the terminal meanwhile.
    Over,
}

impl Pause {
    /// Returns when we are in the foreground again.
    pub fn sit_out(self, monitor: &mut Monitor) {
        monitor.lend(|| {
            if self == Self::Asked {
                let _ = signal_hook::low_level::emulate_default_handler(libc::SIGTSTP);
            }
        });
    }
}

/// The signals that suspend and continue this process.
pub struct Pauses {
    stops: Signal,
    continues: Signal,
}

impl Pauses {
    pub fn catch() -> io::Result<Self> {
        let catch = |number| signal(SignalKind::from_raw(number));
        Ok(Self { stops: catch(libc::SIGTSTP)?, continues: catch(libc::SIGCONT)? })
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Pause> {
        if self.stops.poll_recv(cx).is_ready() {
            return Poll::Ready(Pause::Asked);
        }
        while self.continues.poll_recv(cx).is_ready() {
            if tcgetattr(io::stdin())
                .is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
            {
                return Poll::Ready(Pause::Over);
            }
        }
        Poll::Pending
    }
}
