//! What the HTTP routes ask of a session.

use std::time::{Duration, Instant};

use bytes::Bytes;
use regex::Regex;
use serde::Serialize;

use super::run::Script;
use crate::protocol::{
    Capture, ClientInfo, Close, LabelChanges, Offset, ProgramState, RunId, RunMessage, Sent,
    SessionChange, Switch, Target, WaitReport,
};
use crate::term::{Key, Modes, paste_brackets};

/// One request to a session.
pub enum Request {
    Send(SendRequest),
    Capture(CaptureRequest),
    Wait(WaitRequest),
    /// It stands for the run's caller, and gets a reply only if that is disconnected.
    Run(RunRequest),
    /// Answered with the next message that there is for a caller.
    ReadRun(RunId, CallerPosition),
    SteerRun(RunId, RunControl),
    Keep(SessionChange),
    /// The caller must have reserved the name.
    Rename(Target),
    Label(LabelChanges),
    ListClients,
    Switch(Switch),
    /// With no `client`, all are disconnected. Their error names `by` as who did it.
    Detach {
        client: Option<String>,
        by: String,
    },
    /// Answered when the shell is up, or has failed to come up.
    AwaitStart,
    /// Answered when the shell is gone.
    End(Close),
}

/// It is written as the body of the route that asked.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Response {
    Sent(Sent),
    Captured(Capture),
    Waited(WaitReport),
    Ran(RunMessage),
    Clients(Vec<ClientInfo>),
    Done,
}

/// Its parts are typed in this order, in one step.
#[derive(Default)]
pub struct SendRequest {
    pub keys_before: Vec<Key>,
    pub text: Bytes,
    pub is_paste: bool,
    pub keys: Vec<Key>,
    /// A carriage return, whatever the modes.
    pub enter: bool,
    /// Nothing is typed unless the output ends here.
    pub if_offset: Option<Offset>,
    /// The shell has printed something that is not in the output yet. The driver sets it.
    pub has_unread: bool,
}

impl SendRequest {
    pub fn encode(&self, modes: &Modes) -> Vec<u8> {
        let [before, after] = [&self.keys_before, &self.keys]
            .map(|keys| String::from_iter(keys.iter().map(|key| key.encode(modes))));
        let [open, close] = if self.is_paste { paste_brackets(modes) } else { ["", ""] };
        let after = [close, &after, if self.enter { "\r" } else { "" }].concat();
        [before.as_bytes(), open.as_bytes(), &self.text, after.as_bytes()].concat()
    }
}

/// Which part of the output a capture has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaptureExtent {
    Screen,
    History,
    Since(Offset),
}

/// A request for a session's output as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CaptureRequest {
    pub extent: CaptureExtent,
    pub styled: bool,
    /// Leave the orphan timer alone.
    pub peek: bool,
}

/// With no `pattern`, `idle` or `states`, it waits for the session to end.
#[derive(Default)]
pub struct WaitRequest {
    pub pattern: Option<Regex>,
    /// Wait until nothing has been printed for this long, after any match.
    pub idle: Option<Duration>,
    /// Wait until the status is one of these. It goes with neither of those two.
    pub states: Vec<ProgramState>,
    /// Search the output from here, and not the screen.
    pub since: Option<Offset>,
    /// When to give up. What was printed by then is looked at, however soon that is.
    pub until: Option<Instant>,
}

/// A request to start a run, or to follow one again.
pub struct RunRequest {
    pub id: RunId,
    /// With none, it only goes on with a run that has begun.
    pub script: Option<Script>,
    pub timeout: Option<Duration>,
    /// The caller will acknowledge output.
    pub acks: bool,
}

/// How much of a run's messages its caller has been sent.
#[derive(Clone, Default)]
pub struct CallerPosition {
    /// Why it waits.
    pub reason: Option<String>,
    /// The output up to here. `None` before it has been sent `started`.
    pub offset: Option<Offset>,
}

/// A caller's request to a run that is under way.
#[derive(Clone, Copy)]
pub enum RunControl {
    Ack(Offset),
    Interrupt,
    /// The caller will not be back. The command goes on.
    Leave,
}
