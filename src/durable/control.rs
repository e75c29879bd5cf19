//! The bridge's socket, on which the server watches the link, and ssh's askpass asks.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::protocol::{FromBridge, ToBridge};
use super::relay::{Poller, Readable};
use crate::keeper::FramedSocket;
use crate::os::socket::{self, Listener};
use crate::protocol::{LinkReport, Prompt, printable_lines};

/// One more closes the oldest.
const MAX_CALLERS: usize = 16;

const CHECKING: &str = "logging in";
/// Of a longer prompt, only the end is kept.
const MAX_PROMPT_CHARS: usize = 1024;

/// What a caller waits for.
#[derive(PartialEq)]
enum ControlRequest {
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
    callers: Vec<(FramedSocket, ControlRequest)>,
}

impl Control {
    pub fn open(path: &Path) -> io::Result<Self> {
        // The bridge that this one replaces may still be exiting.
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
        self.callers.retain_mut(|(wire, wanted)| {
            while ready.has(&wire.socket) {
                let Ok(received) = wire.receive() else { return false };
                let Some((message, _)) = received else { break };
                match message {
                    ToBridge::Watch => *wanted = ControlRequest::Reports(None),
                    ToBridge::Ask(_) => *wanted = ControlRequest::Answer,
                    ToBridge::HangUp => *wanted = ControlRequest::HangUp,
                    ToBridge::Wake { .. } | ToBridge::Answer(_) => {}
                }
                messages.push(message);
            }
            true
        });
        if ready.has(self.listener.fd()) {
            let wire = self.listener.accept().and_then(|stream| FramedSocket::new(stream).ok());
            self.callers.extend(wire.map(|wire| (wire, ControlRequest::Nothing)));
            self.callers.drain(..self.callers.len().saturating_sub(MAX_CALLERS));
        }
        messages
    }

    /// A caller that is not reading gets only the latest.
    pub fn report(&mut self, report: &LinkReport) {
        for (wire, wanted) in &mut self.callers {
            wire.flush();
            if let ControlRequest::Reports(last) = wanted
                && last.as_ref() != Some(report)
                && wire.is_flushed()
            {
                wire.send(&FromBridge::Report(last.insert(report.clone()).clone()), Vec::new());
            }
        }
    }

    /// To the last that asked. Any before it belong to tries that have ended.
    pub fn answer(&mut self, answer: String) {
        if let Some((wire, wanted)) =
            self.callers.iter_mut().rfind(|(_, wanted)| *wanted == ControlRequest::Answer)
        {
            wire.send(&FromBridge::Answer(answer), Vec::new());
            *wanted = ControlRequest::Nothing;
        }
    }

    pub fn report_hung_up(&mut self, result: Result<(), String>) {
        let told = FromBridge::HungUp(result);
        let callers =
            self.callers.iter_mut().filter(|(_, wanted)| *wanted == ControlRequest::HangUp);
        callers.for_each(|(wire, _)| wire.send(&told, Vec::new()));
    }
}

/// Sends a bridge one message, and waits for its reply.
pub fn request(socket: &Path, message: &ToBridge) -> io::Result<FromBridge> {
    let mut wire = FramedSocket::new(socket::connect(socket)?)?;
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

/// What ssh asks when it logs in again, and the answer. No I/O.
///
/// A prompt outlasts its ssh, which is not left waiting for someone who may be away for hours. An
/// answer that comes after that is kept for the next try.
#[derive(Default)]
pub struct Login {
    prompt: Option<Prompt>,
    /// The try that is running waits for the answer.
    is_awaited: bool,
    /// With the prompt that it answers.
    answer: Option<(String, String)>,
}

impl Login {
    pub fn prompt(&self) -> Option<&Prompt> {
        self.prompt.as_ref()
    }

    pub fn ask(&mut self, Prompt { text, wants_answer }: Prompt) {
        let surplus = text.chars().count().saturating_sub(MAX_PROMPT_CHARS);
        let text = printable_lines(text.chars().skip(surplus).collect::<String>().trim());
        self.answer.take_if(|(answered, _)| *answered != text);
        self.is_awaited = wants_answer;
        if self.answer.is_none() {
            self.prompt = Some(Prompt { text, wants_answer });
        }
    }

    /// False if nothing was asked.
    pub fn answer(&mut self, answer: String) -> bool {
        let Some(prompt) = self.prompt.take_if(|prompt| prompt.wants_answer) else { return false };
        self.answer = Some((prompt.text, answer));
        self.prompt = Some(Prompt { text: CHECKING.into(), wants_answer: false });
        true
    }

    /// The answer, once ssh waits for it.
    pub fn take_answer(&mut self) -> Option<String> {
        let (_, answer) = self.answer.take_if(|_| self.is_awaited)?;
        self.is_awaited = false;
        Some(answer)
    }

    /// The try has failed. True if that was for want of an answer.
    pub fn end_try(&mut self) -> bool {
        let prompt = self.prompt.take().filter(|_| self.is_awaited);
        *self = Self { prompt, ..Self::default() };
        self.prompt.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(text: &str) -> Prompt {
        Prompt { text: text.into(), wants_answer: true }
    }

    #[test]
    fn a_late_answer_goes_to_the_next_try_if_that_asks_the_same() {
        for (asked_next, given) in [("password: ", Some("secret".to_owned())), ("code: ", None)] {
            let mut login = Login::default();
            login.ask(prompt("password: "));
            assert!(login.end_try() && login.answer("secret".into()));
            assert_eq!(login.take_answer(), None);
            login.ask(prompt(asked_next));
            assert_eq!(login.prompt().unwrap().wants_answer, given.is_none());
            assert_eq!(login.take_answer(), given);
        }
    }

    #[test]
    fn an_answer_is_used_once_and_only_the_first_counts() {
        let mut login = Login::default();
        assert!(!login.answer("unasked".into()));
        login.ask(prompt("\x1b[2Jpassword: "));
        assert_eq!(login.prompt(), Some(&prompt("[2Jpassword:")));
        assert!(login.answer("wrong".into()) && !login.answer("other".into()));
        assert_eq!(login.take_answer().as_deref(), Some("wrong"));
        login.ask(prompt("\x1b[2Jpassword: "));
        assert_eq!((login.take_answer(), login.prompt().unwrap().wants_answer), (None, true));
    }
}
