//! What a client sends: keys, and control messages.

use std::time::Instant;

use super::Clients;
use super::client::Role;
use crate::protocol::{ClientMessage, MAX_ANSWER, ServerMessage, Size, bad_request};
use crate::server::session::core::event::{ClientId, Effect, Goodbye, Incoming, Now};
use crate::server::session::core::shared::Shared;

/// Control messages are tiny, and a huge one would hold up the thread.
const MAX_TEXT_MESSAGE: usize = 64 * 1024;

impl Clients {
    pub fn hear(&mut self, id: ClientId, incoming: Incoming<'_>, shared: &mut Shared, now: Now) {
        let Some(client) = self.get_mut(id) else { return };
        if let Some(goodbye) = client.expiry(now) {
            return self.remove(id, goodbye, shared, now.instant);
        }
        client.link.mark_alive(now.instant);
        match incoming {
            Incoming::Input(bytes) => self.hear_input(id, bytes, shared, now.instant),
            Incoming::Text(text) => self.hear_text(id, text, shared, now.instant),
            Incoming::Heartbeat => {}
            Incoming::Close => self.remove(id, Goodbye::Nothing, shared, now.instant),
        }
    }

    fn hear_input(&mut self, id: ClientId, bytes: &[u8], shared: &mut Shared, now: Instant) {
        let is_leader = self.lead.leader() == Some(id);
        let Some(client) = self.get_mut(id) else { return };
        let bytes = client.counter.as_mut().map_or(bytes, |counter| counter.accept(bytes));
        match client.role {
            Role::Watcher => {}
            Role::Pipe => shared.type_in(bytes),
            Role::Terminal => {
                let sifted = client.queries.sift(bytes, is_leader, now);
                shared.press(&sifted.for_shell);
                if sifted.typed {
                    client.is_onlooker = false;
                    if let Some(link) = shared.link.as_ref().filter(|_| shared.has_outage()) {
                        shared.emit(Effect::WakeLink { is_person: link.needs_person });
                    }
                    self.lead.take(id);
                    self.follow_leader();
                }
            }
        }
    }

    fn hear_text(&mut self, id: ClientId, text: &str, shared: &mut Shared, now: Instant) {
        let max_size = self.max_size;
        let Some(client) = self.get_mut(id) else { return };
        let mut complain = |why: &dyn std::fmt::Display| {
            // A client that isn't reading must not be able to pile these up.
            if client.feed.is_idle() {
                let error = bad_request(format!("a text frame must be a JSON message: {why}"));
                client.feed.say(ServerMessage::Error(error));
            }
        };
        if text.len() > MAX_TEXT_MESSAGE {
            return complain(&"it is longer than 64 KiB");
        }
        match serde_json::from_str(text) {
            Err(error) => complain(&error),
            Ok(ClientMessage::Ack { offset }) => client.feed.flow.ack(offset, now),
            Ok(ClientMessage::Resize { cols, rows, pixels }) => {
                let Some(size) = Size::reported(cols, rows) else { return };
                let size = size.within(max_size);
                client.pixels = pixels;
                let before = client.size.replace(size).unwrap_or(shared.output.size());
                if size != before && client.role == Role::Terminal && !client.is_onlooker {
                    self.lead.take(id);
                }
                self.follow_leader();
            }
            // Whatever else is on its way to the client will do as an answer.
            Ok(ClientMessage::Ping) => {
                if client.feed.is_live() && client.feed.is_idle() {
                    client.feed.say(ServerMessage::Heartbeat);
                }
            }
            Ok(ClientMessage::Repaint) => client.feed.ask_for_repaint(),
            Ok(ClientMessage::Answer { text }) if text.len() > MAX_ANSWER => {
                complain(&format!("an answer is at most {MAX_ANSWER} bytes"))
            }
            Ok(ClientMessage::Answer { text }) if client.can_type() => {
                shared.emit(Effect::Answer(text))
            }
            Ok(ClientMessage::Answer { .. } | ClientMessage::Unknown) => {}
        }
    }
}
