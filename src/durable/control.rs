//! The bridge's socket, on which the server watches the link, and ssh's askpass asks.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::poller::{Poller, Readable};
use super::protocol::{FromBridge, ToBridge};
use crate::keeper::Wire;
use crate::os::listener::Listener;
use crate::os::paths::long_socket;
use crate::protocol::LinkReport;

/// One more closes the oldest.
const MAX_CALLERS: usize = 16;

/// What a caller waits for.
#[derive(PartialEq)]
enum Wish {
    Nothing,
    /// With the last that it was sent.
    Reports(Option<LinkReport>),
    Answer,
    HangUp,
}

/// The listening socket, and its open connections.
pub struct Control {
    path: PathBuf,
    listener: Listener,
    callers: Vec<(Wire, Wish)>,
}

impl Control {
    pub fn open(path: &Path) -> io::Result<Self> {
        // The bridge that this one replaces may be on its way out.
        let _ = std::fs::remove_file(path);
        Ok(Self { path: path.into(), listener: Listener::bind(path.into())?, callers: Vec::new() })
    }

    /// Makes a new socket if someone has removed it.
    pub fn keep_socket(&mut self) {
        if !self.listener.is_in_place()
            && let Ok(listener) = Listener::bind(self.path.clone())
        {
            self.listener = listener;
        }
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        poller.read(self.listener.fd());
        for (wire, _) in &self.callers {
            poller.read(wire.socket.as_fd());
            if !wire.is_flushed() {
                poller.write(wire.socket.as_fd());
            }
        }
    }

    pub fn receive(&mut self, ready: &Readable) -> Vec<ToBridge> {
        let mut messages = Vec::new();
        self.callers.retain_mut(|(wire, wish)| {
            while ready.has(&wire.socket) {
                let Ok(received) = wire.receive() else { return false };
                let Some((message, _)) = received else { break };
                match message {
                    ToBridge::Watch => *wish = Wish::Reports(None),
                    ToBridge::Ask(_) => *wish = Wish::Answer,
                    ToBridge::HangUp => *wish = Wish::HangUp,
                    ToBridge::Wake { .. } | ToBridge::Answer(_) => {}
                }
                messages.push(message);
            }
            true
        });
        if ready.has(self.listener.fd()) {
            let wire = self.listener.accept().and_then(|stream| Wire::new(stream).ok());
            self.callers.extend(wire.map(|wire| (wire, Wish::Nothing)));
            self.callers.drain(..self.callers.len().saturating_sub(MAX_CALLERS));
        }
        messages
    }

    /// A caller that is not reading gets only the latest.
    pub fn report(&mut self, report: &LinkReport) {
        for (wire, wish) in &mut self.callers {
            wire.flush();
            if let Wish::Reports(last) = wish
                && last.as_ref() != Some(report)
                && wire.is_flushed()
            {
                wire.send(&FromBridge::Report(last.insert(report.clone()).clone()), Vec::new());
            }
        }
    }

    /// To the last that asked. Any before it belong to tries that have ended.
    pub fn answer(&mut self, answer: String) {
        if let Some((wire, wish)) = self.callers.iter_mut().rfind(|(_, wish)| *wish == Wish::Answer)
        {
            wire.send(&FromBridge::Answer(answer), Vec::new());
            *wish = Wish::Nothing;
        }
    }

    pub fn tell_hung_up(&mut self, result: Result<(), String>) {
        let told = FromBridge::HungUp(result);
        let callers = self.callers.iter_mut().filter(|(_, wish)| *wish == Wish::HangUp);
        callers.for_each(|(wire, _)| wire.send(&told, Vec::new()));
    }
}

/// Sends a bridge one message, and waits for its reply.
pub fn request(socket: &Path, message: &ToBridge) -> io::Result<FromBridge> {
    let mut wire = Wire::new(long_socket::connect(socket)?)?;
    wire.send(message, Vec::new());
    loop {
        if let Some((reply, _)) = wire.receive()? {
            return Ok(reply);
        }
        let mut poller = Poller::default();
        poller.read(wire.socket.as_fd());
        poller.wait(None);
    }
}
