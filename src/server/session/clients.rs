//! A session's dealings with its clients: joining, input, size, queries and leaving.

use std::task::{Context, Poll};
use std::time::Instant;

use tokio::task::block_in_place;
use tokio_tungstenite::tungstenite::Message;

use super::rules::Asked;
use super::viewer::{Farewell, Joiner, Viewer};
use super::{Life, Session, SessionEvent};
use crate::protocol::{
    ApiError, ClientMessage, ErrorCode, EventKind, Hello, PROTOCOL_VERSION, ServerMessage, Size,
    TerminalRequest, bad_request,
};
use crate::server::replay::Replay;

/// Terminals and waits on one session. Each adds to the cost of every batch of its output.
const MAX_CLIENTS_PER_SESSION: usize = 256;
/// One client's messages in one round, so that it cannot keep the others waiting.
const MAX_MESSAGES_PER_ROUND: usize = 32;
/// Control messages are tiny, and a huge one would hold up the thread.
const MAX_TEXT_MESSAGE: usize = 64 * 1024;

impl Session {
    pub(super) fn check_room(&self) -> Result<(), ApiError> {
        if self.viewers.len() + self.waits.len() < MAX_CLIENTS_PER_SESSION {
            return Ok(());
        }
        let full =
            format!("this session has {MAX_CLIENTS_PER_SESSION} clients, the most that one can");
        Err(ErrorCode::LimitReached.because(full))
    }

    pub(super) fn join(&mut self, mut joiner: Joiner, now: Instant) {
        if let Err(error) = self.check_room() {
            tokio::spawn(joiner.socket.refuse(error));
            return;
        }
        self.viewers_ever += 1;
        let id = self.viewers_ever;
        let request = &mut joiner.request;
        request.size = request.size.map(|size| size.within(self.host.limits.size));
        if let Some(keep) = request.shell.keep.filter(|&keep| keep != self.keep) {
            self.set_keep(keep);
        }
        if request.tty && !request.read_only {
            self.join_lead(id, request);
        }
        if let Some(returning) =
            self.returning.as_mut().filter(|_| request.resume.is_some() && !request.read_only)
        {
            returning.arrived();
        }

        let (replay, resumed) = self.replay_for(request);
        let (size, offset) = (self.output.size(), replay.offset);
        let info = self.status.lock().info();
        joiner.socket.send(&ServerMessage::Hello(Hello {
            protocol: PROTOCOL_VERSION,
            id: info.id,
            instance: info.instance,
            cols: size.cols,
            rows: size.rows,
            created: joiner.created,
            resumed,
            previous: joiner.previous.take(),
            read_only: request.read_only,
            orphan_timeout_secs: self.keep.0.map(|keep| keep.as_secs()),
        }));
        let mut viewer = Viewer::new(id, joiner, replay, &self.output, now);
        if !matches!(self.life, Life::Ended(_)) {
            viewer.socket.send(&ServerMessage::Ready { offset });
        }
        self.viewers.push(viewer);
        self.news.push(EventKind::Attached);
    }

    fn join_lead(&mut self, id: u64, request: &TerminalRequest) {
        // After a restart, whoever has the shell's size led before it, and the size must not jump
        // just because another client came back first.
        let led_before = self.returning.is_some() && request.size == Some(self.output.size());
        if request.resume.is_none() || led_before {
            self.lead.take(id);
        } else {
            self.lead.queue(id);
        }
        let may_resize = self.returning.is_none() || request.resume.is_none();
        if let Some(size) = request.size.filter(|_| may_resize && self.lead.leader() == Some(id)) {
            self.resize(size);
        }
    }

    fn replay_for(&mut self, request: &TerminalRequest) -> (Replay, bool) {
        let output = &mut self.output;
        let size = request.size.unwrap_or(output.size());
        let offset = request.resume.as_ref().and_then(|resume| resume.offset);
        block_in_place(|| {
            match offset.and_then(|offset| output.resume_replay(offset, request.repaint)) {
                Some(replay) => (replay, true),
                None if request.tty => (output.full_replay(size), false),
                None => (output.bare_replay(), false),
            }
        })
    }

    fn resize(&mut self, size: Size) {
        if let (true, Life::Running(shell)) = (size != self.output.size(), &mut self.life) {
            shell.resize(size);
            self.output.resize(size);
            self.news.push(EventKind::Resized);
            self.again = true;
        }
    }

    fn follow_leader(&mut self) {
        let leader = self.viewers.iter().find(|viewer| Some(viewer.id) == self.lead.leader());
        if let Some(size) = leader.and_then(|leader| leader.size) {
            self.resize(size);
        }
    }

    /// While the shell isn't reading, its clients are left to wait, as with ssh. Before a restart
    /// they are read to the end, so that nothing typed is lost with their sockets.
    fn hears(&self, viewer: &Viewer) -> bool {
        viewer.read_only || self.handover.is_some() || !self.input_is_full()
    }

    pub(super) fn hear_clients(&mut self, cx: &mut Context<'_>, now: Instant) {
        for index in 0..self.viewers.len() {
            for heard in 1.. {
                if !self.hears(&self.viewers[index]) {
                    self.viewers[index].socket.vouch(now);
                    break;
                }
                match self.viewers[index].socket.poll_message(cx, now) {
                    Poll::Ready(Message::Binary(bytes)) => self.hear_input(index, &bytes, now),
                    Poll::Ready(Message::Text(text)) => self.hear_control(index, &text, now),
                    Poll::Ready(_) => {}
                    Poll::Pending => break,
                }
                if heard == MAX_MESSAGES_PER_ROUND {
                    self.again = true;
                    break;
                }
            }
        }
    }

    fn hear_input(&mut self, index: usize, bytes: &[u8], now: Instant) {
        let viewer = &mut self.viewers[index];
        if viewer.read_only {
            return;
        }
        if !viewer.tty {
            return self.type_in(bytes);
        }
        let (id, is_leader) = (viewer.id, self.lead.leader() == Some(viewer.id));
        let sifted = viewer.debts.sift(bytes, is_leader, now);
        if sifted.typed {
            self.lead.take(id);
            self.follow_leader();
        }
        self.type_in(&sifted.for_shell);
    }

    fn hear_control(&mut self, index: usize, text: &str, now: Instant) {
        let viewer = &mut self.viewers[index];
        let message = match text.len() {
            ..=MAX_TEXT_MESSAGE => serde_json::from_str(text).map_err(|error| error.to_string()),
            _ => Err("it is longer than 64 KiB".into()),
        };
        match message {
            Ok(ClientMessage::Ack { offset }) => viewer.flow.ack(offset, now),
            Ok(ClientMessage::Resize { cols, rows }) => {
                let Some(size) = Size::reported(cols, rows) else { return };
                let size = size.within(self.host.limits.size);
                let before = viewer.size.replace(size).unwrap_or(self.output.size());
                if size != before && viewer.can_lead() {
                    self.lead.take(viewer.id);
                }
                self.follow_leader();
            }
            Ok(ClientMessage::Unknown) => {}
            // A client that isn't reading must not be able to pile these up.
            Err(why) if viewer.socket.is_idle() => {
                let error = bad_request(format!("a text frame must be a JSON message: {why}"));
                viewer.socket.send(&ServerMessage::Error(error));
            }
            Err(_) => {}
        }
    }

    /// Gives each query to the leader, or answers it.
    pub(super) fn pose_queries(&mut self, queries: Vec<Asked>, now: Instant) {
        if queries.is_empty() {
            return;
        }
        let mut is_answered = false;
        for viewer in self.viewers.iter_mut().filter(|viewer| viewer.can_lead()) {
            let answers = self.lead.leader() == Some(viewer.id) && viewer.is_responsive();
            queries.iter().for_each(|&asked| viewer.debts.incur(asked, answers, now));
            is_answered |= answers;
        }
        if !is_answered {
            self.answer(&queries);
        }
    }

    pub(super) fn answer(&mut self, queries: &[Asked]) {
        // A program that asks without reading must not grow the queue.
        if queries.is_empty() || self.input_is_full() {
            return;
        }
        let Life::Running(shell) = &mut self.life else { return };
        block_in_place(|| {
            for &(query, offset) in queries {
                shell.type_in(self.output.answer(query, offset).as_bytes());
            }
        });
    }

    pub(super) fn serve_clients(&mut self, cx: &mut Context<'_>, now: Instant) {
        let (mut ours, mut keys) = (Vec::new(), Vec::new());
        for index in 0..self.viewers.len() {
            let unheard = !self.hears(&self.viewers[index]);
            let farewell = match &self.life {
                Life::Ended(close) => Some(Farewell::Ended(close)),
                _ => self.handover.as_ref().map(|_| Farewell::Restarting),
            };
            let viewer = &mut self.viewers[index];
            viewer.keep_time(now);
            let resyncs = viewer.pump(cx, &mut self.output, farewell, unheard, now);
            (0..resyncs)
                .for_each(|_| self.host.observer.notify(SessionEvent::Resynced, &self.status));
            if viewer.flow.is_stalled() || viewer.socket.is_gone() {
                ours.extend(viewer.debts.surrender());
            }
            ours.extend(viewer.debts.overdue(viewer.flow.received(), now));
            keys.extend(viewer.debts.overdue_input(now).unwrap_or_default());
        }
        self.part_with(|viewer| viewer.socket.is_gone());
        self.answer(&ours);
        self.type_in(&keys);
    }

    pub(super) fn part_with(&mut self, leaves: impl Fn(&Viewer) -> bool) {
        let before = self.viewers.len();
        for viewer in self.viewers.extract_if(.., |viewer| leaves(viewer)) {
            self.lead.leave(viewer.id);
            self.news.push(EventKind::Detached);
        }
        if self.viewers.len() < before && self.handover.is_none() {
            self.restart_orphan_timer();
            self.follow_leader();
            // A client that has seen its socket close may ask about the session at once.
            self.publish();
        }
    }
}
