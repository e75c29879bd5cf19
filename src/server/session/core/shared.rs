//! The parts of the core that clients, waits and requests all act on.

use std::collections::VecDeque;

use super::event::{Effect, RequestId};
use super::input::Input;
use super::typing::Typing;
use super::work::Work;
use crate::protocol::{ApiError, EventKind, LinkReport, LinkState, Offset};
use crate::server::replay::Output;
use crate::server::session::request::Response;
use crate::server::session::run::Echo;

pub struct Shared {
    pub output: Output,
    pub input: Input,
    pub typing: Typing,
    pub echo: Echo,
    pub work: Work,
    /// What a pipe sends is for the shell, never for a password prompt, so meanwhile it waits.
    pub is_connecting: bool,
    /// Of a durable session, once its bridge has been heard.
    pub link: Option<Box<LinkReport>>,
    /// For the driver, oldest first.
    pub effects: VecDeque<Effect>,
}

impl Shared {
    /// For keys from a client or from `send`.
    pub fn type_in(&mut self, bytes: &[u8]) {
        self.typing.note_keys(bytes, &self.output);
        self.input.type_in(bytes);
    }

    /// How much has been printed, and how much typed.
    pub fn traffic(&self) -> (Offset, u64) {
        (self.output.end(), self.input.typed())
    }

    pub fn is_link_down(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.state == LinkState::Down)
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    pub fn reply(&mut self, id: RequestId, result: Result<Response, ApiError>) {
        self.emit(Effect::Reply(id, result));
    }

    pub fn announce(&mut self, kind: EventKind) {
        self.emit(Effect::Announce(kind));
    }
}
