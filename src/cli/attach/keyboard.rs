//! What comes from the user's side: input, the detach and switch keys, resizes and signals.

use std::io;
use std::os::fd::AsFd;
use std::task::{Context, Poll};

use rustix::fs::OFlags;
use rustix::termios::{LocalModes, tcgetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::ctrl_key::{CtrlKey, KeyWatcher};
use super::display::Display;
use super::login::LoginAnswer;
use super::outbox::Outbox;
use super::stdio::{StdStream, terminal_size};
use crate::os::signals::TerminationSignals;
use crate::protocol::{MAX_FRAME, Pixels, Size};
use crate::term::CTRL_C;

/// Something on the user's side that stops the relaying.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interrupt {
    DetachKey,
    SwitchKey,
    /// Also when the terminal is closed.
    Signal,
    Paused(Pause),
}

/// Only with a terminal. Without one there is nothing to restore, and signals do as usual.
struct Interactive {
    watcher: KeyWatcher,
    /// For a second key, inside another session, whose own client would take the first.
    inner: Option<KeyWatcher>,
    switch: KeyWatcher,
    resizes: Signal,
    endings: TerminationSignals,
    pauses: Pauses,
}

/// Standard input and the terminal's size, with the input that the server has yet to acknowledge.
pub struct Keyboard {
    /// `None` at the end of input.
    port: Option<StdStream>,
    interactive: Option<Interactive>,
    buffer: Vec<u8>,
    pub typed: Outbox,
    pub answer: LoginAnswer,
    /// From the switch key until the picker is closed: the keys that it has yet to take.
    pub for_picker: Option<Vec<u8>>,
    /// False until a session has been drawn, and while the picker is open.
    pub may_open_picker: bool,
    pub size: Option<Size>,
    pub pixels: Pixels,
    /// Nothing typed is going anywhere, so with no detach key, Ctrl-C stands in for it.
    pub is_cut_off: bool,
    /// No server has answered yet, so Ctrl-C leaves, as it would leave ssh.
    pub is_connecting: bool,
}

impl Keyboard {
    /// `keys` are the detach key and the switch key of a terminal.
    pub fn open(keys: Option<[CtrlKey; 2]>, is_nested: bool) -> io::Result<Self> {
        let interactive = match keys {
            Some([key, switch]) => Some(Interactive {
                watcher: KeyWatcher::new(key),
                switch: KeyWatcher::new(switch),
                inner: key.other().filter(|_| is_nested).map(KeyWatcher::new),
                resizes: signal(SignalKind::window_change())?,
                endings: TerminationSignals::catch()?,
                pauses: Pauses::catch()?,
            }),
            None => None,
        };
        let port = Some(StdStream::open(io::stdin().as_fd(), OFlags::RDONLY)?);
        let (buffer, typed) = (vec![0; MAX_FRAME], Outbox::new(interactive.is_some()));
        let (size, pixels) = terminal_size();
        Ok(Self {
            port,
            interactive,
            buffer,
            typed,
            answer: LoginAnswer::default(),
            for_picker: None,
            may_open_picker: false,
            size,
            pixels,
            is_cut_off: false,
            is_connecting: false,
        })
    }

    pub fn is_terminal(&self) -> bool {
        self.interactive.is_some()
    }

    /// The key that leaves, for a message.
    pub fn leave_key(&self) -> CtrlKey {
        let usual = self.interactive.as_ref().map(|interactive| interactive.watcher.key);
        self.inner_key().or(usual).unwrap_or(CtrlKey::USUAL_DETACH)
    }

    pub fn inner_key(&self) -> Option<CtrlKey> {
        Some(self.interactive.as_ref()?.inner.as_ref()?.key)
    }

    pub fn switch_key(&self) -> CtrlKey {
        self.interactive.as_ref().map_or(CtrlKey::OFF, |interactive| interactive.switch.key)
    }

    pub fn wants_picker(&self) -> bool {
        self.may_open_picker && self.for_picker.is_some()
    }

    /// What the picker has not taken is for the shell.
    pub fn close_picker(&mut self) {
        let rest = self.for_picker.take().unwrap_or_default();
        self.route(&rest);
    }

    /// Starts afresh for another shell. Returns a notice, if some input had not been sent.
    pub fn drop_input(&mut self) -> Option<String> {
        let unsent = self.typed.unsent();
        self.typed.take_all();
        (unsent > 0).then(|| format!("{unsent} bytes of input had not been sent, and were dropped"))
    }

    fn route(&mut self, input: &[u8]) {
        if let Some(keys) = &mut self.for_picker {
            return keys.extend(input);
        }
        let key = self.interactive.as_mut().and_then(|interactive| interactive.switch.find(input));
        let before = key.as_ref().map_or(input, |key| &input[..key.start]);
        self.answer.take_keys(before, |keys| self.typed.push(keys));
        self.for_picker = key.map(|key| input[key.end..].into());
    }

    /// True if input is waiting for room in `typed`, and nothing will wake us for it.
    pub fn is_full(&self) -> bool {
        self.typed.is_full()
    }

    /// Gathers input and the size, and is ready when the user wants out.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Interrupt> {
        if let Some(Interactive { resizes, endings, pauses, .. }) = &mut self.interactive {
            if endings.poll(cx).is_ready() {
                return Poll::Ready(Interrupt::Signal);
            }
            if let Poll::Ready(pause) = pauses.poll(cx) {
                return Poll::Ready(Interrupt::Paused(pause));
            }
            while resizes.poll_recv(cx).is_ready() {
                (self.size, self.pixels) = terminal_size();
            }
        }
        while let Some(port) = self.port.as_ref().filter(|_| !self.is_full()) {
            let Poll::Ready(len) = port.poll_read(cx, &mut self.buffer, self.interactive.is_some())
            else {
                break;
            };
            let input = &self.buffer[..len];
            let key_at = match &mut self.interactive {
                Some(_) if len == 0 || (self.is_connecting && input.ends_with(&[CTRL_C])) => {
                    return Poll::Ready(Interrupt::Signal);
                }
                Some(Interactive { watcher, .. }) if watcher.key.is_off() && self.is_cut_off => {
                    memchr::memchr(CTRL_C, input)
                }
                Some(Interactive { watcher, inner, .. }) => [watcher]
                    .into_iter()
                    .chain(inner)
                    .filter_map(|watcher| Some(watcher.find(input)?.start))
                    .min(),
                None => None,
            };
            let buffer = std::mem::take(&mut self.buffer);
            self.route(&buffer[..key_at.unwrap_or(len)]);
            self.buffer = buffer;
            if key_at.is_some() {
                return Poll::Ready(Interrupt::DetachKey);
            }
            self.port.take_if(|_| len == 0);
        }
        if self.wants_picker() { Poll::Ready(Interrupt::SwitchKey) } else { Poll::Pending }
    }

    /// Reads the terminal's size again. No SIGWINCH comes while another job is in the foreground.
    pub fn measure(&mut self) {
        (self.size, self.pixels) = terminal_size();
    }

    /// Runs `work` unless the user wants out first.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        tokio::select! {
            biased;
            interrupt = std::future::poll_fn(|cx| self.poll(cx)) => Err(interrupt),
            done = work => Ok(done),
        }
    }
}

/// A request to suspend, or the end of a suspension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Asked,
    /// We were stopped with no warning, and a shell has had the terminal meanwhile.
    Over,
}

impl Pause {
    /// Returns when we are in the foreground again.
    pub fn wait_while_stopped(self, display: &mut Display) {
        display.lend(|| {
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
