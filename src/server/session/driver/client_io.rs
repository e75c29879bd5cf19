//! Carries frames between the clients' sockets and the core.

use std::task::{Context, Poll};

use tokio_tungstenite::tungstenite::Message;

use super::{Activity, Sender, Session};
use crate::protocol::MAX_FRAME;
use crate::server::session::core::{ClientId, Event, Goodbye, Incoming, Now};
use crate::server::session::socket::Flushed;

/// One client's frames, each way, in one round, so that it cannot keep the others waiting.
const MAX_FRAMES_PER_ROUND: usize = 32;
const MAX_INPUT_PER_ROUND: usize = 4 * MAX_FRAME;

impl Session {
    pub(super) fn each_client(
        &mut self,
        mut act: impl FnMut(&mut Self, ClientId) -> Activity,
    ) -> Activity {
        let (mut activity, mut next) = (Activity::None, ClientId(0));
        while let Some((&id, _)) = self.sockets.range(next..).next() {
            (activity, next) = (activity.max(act(self, id)), ClientId(id.0 + 1));
        }
        activity
    }

    pub(super) fn receive(&mut self, id: ClientId, cx: &mut Context<'_>, now: Now) -> Activity {
        if let Some(Poll::Ready(why)) =
            self.sockets.get_mut(&id).map(|socket| socket.poll_access_end(cx))
        {
            return self.handle(Event::Expelled(id, why), now);
        }
        let (mut activity, mut received) = (Activity::None, 0);
        for _ in 0..MAX_FRAMES_PER_ROUND {
            let socket = self.sockets.get_mut(&id).filter(|_| self.core.hears(id));
            let Some(Poll::Ready(message)) = socket.map(|socket| socket.poll_message(cx)) else {
                return activity;
            };
            let incoming = match &message {
                None => return self.handle(Event::Lost(id), now),
                Some(Message::Binary(bytes)) => Incoming::Input(bytes),
                Some(Message::Text(text)) => Incoming::Text(text),
                Some(Message::Close(_)) => Incoming::Close,
                Some(_) => Incoming::Heartbeat,
            };
            activity = self.handle_from(Sender::Client(id), Event::Heard(id, incoming), now);
            received += message.map_or(0, |message| message.len());
            if received >= MAX_INPUT_PER_ROUND {
                break;
            }
        }
        Activity::Much
    }

    pub(super) fn transmit(&mut self, id: ClientId, cx: &mut Context<'_>, now: Now) -> Activity {
        let mut activity = Activity::None;
        for _ in 0..MAX_FRAMES_PER_ROUND {
            let Some(socket) = self.sockets.get_mut(&id) else { return activity };
            activity = match socket.poll_flush(cx, now.instant) {
                Poll::Pending => return activity,
                Poll::Ready(Flushed::Failed) => self.handle(Event::Lost(id), now),
                Poll::Ready(Flushed::Frame { had_blocked }) => {
                    if had_blocked {
                        self.handle(Event::Draining(id), now);
                    }
                    self.handle(Event::Sent(id), now)
                }
                Poll::Ready(Flushed::Nothing) => {
                    match self.core.poll_transmit(id, now).map(|next| socket.send(next)) {
                        None => return activity,
                        Some(true) => Activity::Some,
                        Some(false) => self.handle(Event::Lost(id), now),
                    }
                }
            };
        }
        Activity::Much
    }

    pub(super) fn disconnect(&mut self, id: ClientId, goodbye: Goodbye) {
        if let Some(socket) = self.sockets.remove(&id) {
            tokio::spawn(socket.close(goodbye));
        }
    }
}
