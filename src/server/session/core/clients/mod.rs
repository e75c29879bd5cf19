//! A session's clients together: who leads, whose reply counts, and who the shell waits for.

mod absent;
mod client;
mod feed;
mod flow;
mod queries;

use std::time::Instant;

use absent::AbsentClients;
pub use client::InputCount;
use client::{AttachedClient, InputCounter, Role};

use super::event::{ClientFrame, ClientId, CloseCause, Effect, Join, Now, Transmit};
use super::io::SessionIo;
use super::job_queue::QueuedJob;
use crate::protocol::{
    ApiError, ClientInfo, ClientMessage, Close, ErrorCode, EventKind, Hello, InputOffset,
    InputState, Instance, MAX_ANSWER, Pixels, ServerMessage, Size, Switch, TerminalRequest,
    bad_request,
};
use crate::server::output::{AskedQuery, Replay};
use crate::server::session::job::ReplayRequest;

/// Control messages are tiny, and a huge one would block the thread.
const MAX_TEXT_MESSAGE: usize = 64 * 1024;

/// All clients of one session.
pub struct Clients {
    all: Vec<AttachedClient>,
    lead: LeaderStack,
    absent: AbsentClients,
    max_size: Size,
    /// The leader's size, if the shell is to take it.
    wanted_size: Option<(Size, Pixels)>,
    /// False if a client that we do not know may have its offset from an earlier session.
    trusts_offsets: bool,
}

impl Clients {
    pub fn new(max_size: Size, counts: Vec<InputCount>) -> Self {
        Self {
            all: Vec::new(),
            lead: LeaderStack::default(),
            absent: AbsentClients::new(counts),
            max_size,
            wanted_size: None,
            trusts_offsets: true,
        }
    }

    pub fn distrust_offsets(&mut self) {
        self.trusts_offsets = false;
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// All that the next server would need, the longest away first.
    pub fn counts(&self) -> Vec<InputCount> {
        let present = self.all.iter().filter_map(AttachedClient::count_to_save);
        self.absent.counts().into_iter().chain(present).collect()
    }

    /// Those of them that have changed since the last call.
    pub fn take_unsaved_counts(&mut self) -> Vec<InputCount> {
        let mut counts = self.absent.take_unsaved();
        counts.extend(self.all.iter_mut().filter_map(AttachedClient::take_unsaved_count));
        counts
    }

    /// The queries that a client is to answer.
    pub fn awaited_queries(&self) -> impl Iterator<Item = &AskedQuery> {
        self.all.iter().flat_map(|client| client.queries.awaited())
    }

    /// How many the shell should wait for, if a restart disconnected them all.
    pub fn worth_waiting_for(&self) -> usize {
        let present = self.all.iter().filter(|client| client.can_type() && client.is_responsive());
        present.count() + self.absent.expected_back()
    }

    /// True if someone can see the shell's screen.
    pub fn is_watched(&self) -> bool {
        self.all.iter().any(AttachedClient::is_watching)
    }

    /// The sessions inside which these clients run.
    pub fn shown_in(&self) -> impl Iterator<Item = &Instance> + Clone {
        self.all.iter().filter_map(|client| client.inside.as_ref())
    }

    fn get(&self, id: ClientId) -> Option<&AttachedClient> {
        self.all.iter().find(|client| client.id == id)
    }

    fn get_mut(&mut self, id: ClientId) -> Option<&mut AttachedClient> {
        self.all.iter_mut().find(|client| client.id == id)
    }

    pub fn take_wanted_size(&mut self) -> Option<(Size, Pixels)> {
        self.wanted_size.take()
    }

    fn follow_leader(&mut self) {
        let leader = self.lead.leader().and_then(|leader| self.get(leader));
        self.wanted_size = leader.and_then(|leader| Some((leader.size?, leader.pixels)));
    }

    /// The client's connection broke.
    pub fn lose(&mut self, id: ClientId, io: &mut SessionIo, now: Instant) {
        if let Some(client) = self.get(id)
            && let (Some(name), Some(from)) = (client.name(), client.needs_from(io))
        {
            self.absent.reserve(name.clone(), from, now);
        }
        self.remove(id, CloseCause::Nothing, io, now);
    }

    pub fn remove(&mut self, id: ClientId, cause: CloseCause, io: &mut SessionIo, now: Instant) {
        let Some(mut client) = self.all.extract_if(.., |client| client.id == id).next() else {
            return;
        };
        io.jobs.cancel(|task| *task == QueuedJob::Replay(id));
        io.jobs.answer(client.queries.take_unanswered());
        io.press(&client.queries.take_held_input());
        if let Some(counter) = client.counter.take() {
            self.absent
                .put(InputCount { owes_replies: client.queries.expects_any(now), ..counter.count });
        }
        self.announce(EventKind::Detached, &client, io);
        io.effects.push(Effect::Disconnect(id, cause));
        self.lead.leave(id);
        // One that a restart disconnected is coming back, so the shell keeps its size.
        if client.liveness.is_open() {
            self.follow_leader();
        }
    }

    /// Disconnects all for a restart.
    pub fn dismiss(&mut self, now: Instant) {
        self.all.iter_mut().for_each(|client| client.liveness.dismiss(now));
    }

    pub fn is_being_read(&self, id: ClientId, io: &SessionIo) -> bool {
        self.get(id).is_some_and(|client| client.is_being_read(io))
    }

    /// How much more output the clients let the shell print for now.
    pub fn output_room(&self, io: &SessionIo) -> usize {
        if self.all.iter().any(|client| client.holds_back(&io.output)) {
            return 0;
        }
        let needed = self.all.iter().filter_map(|client| client.needs_from(io));
        let needed = needed.chain(self.absent.reserved_from());
        needed.min().map_or(usize::MAX, |offset| io.output.room_keeping(offset))
    }

    pub fn note_sent(&mut self, id: ClientId) {
        self.get_mut(id).into_iter().for_each(|client| client.feed.is_writing = false);
    }

    pub fn note_draining(&mut self, id: ClientId, now: Instant) {
        if let Some(client) = self.get_mut(id) {
            client.feed.flow.progress();
            client.liveness.mark_alive(now);
        }
    }

    /// The clients are being sent these. True if the leader is to answer them, as it `may`.
    pub fn assign_queries(
        &mut self,
        queries: &[AskedQuery],
        may: bool,
        io: &SessionIo,
        now: Instant,
    ) -> bool {
        let mut is_taken = false;
        let is_asked = |client: &&mut AttachedClient| {
            client.role == Role::Terminal && client.feed.gets_new_output()
        };
        for client in self.all.iter_mut().filter(is_asked) {
            let answers =
                may && self.lead.leader() == Some(client.id) && client.can_answer(&io.output);
            for &asked in queries {
                client.queries.add(asked, answers && !asked.query.is_for_server(), now);
            }
            is_taken |= answers;
        }
        is_taken
    }

    pub fn start_replay(&mut self, id: ClientId) -> Option<ReplayRequest> {
        self.get_mut(id)?.feed.start_replay()
    }

    pub fn finish_replay(
        &mut self,
        id: ClientId,
        mut replay: Replay,
        size: Size,
        resumed: bool,
        now: Instant,
    ) {
        let Some(client) = self.get_mut(id) else { return };
        client.queries.add_completed(std::mem::take(&mut replay.completed), now);
        client.feed.finish_replay(replay, size, resumed);
    }

    pub fn poll_transmit(
        &mut self,
        id: ClientId,
        io: &SessionIo,
        has_ended: bool,
        now: Now,
    ) -> Option<Transmit> {
        let leads = self.lead.leader() == Some(id);
        self.get_mut(id)?.poll_transmit(io, has_ended, leads, now)
    }

    pub fn update(&mut self, io: &mut SessionIo, close: Option<&Close>, now: Now) {
        let leader = self.lead.leader();
        // Whoever typed last leads. With nobody attached, the notice waits for the next client.
        if let Some((client, outage)) =
            leader.and_then(|id| self.get_mut(id)).zip(io.outage.as_mut())
        {
            client.notice = outage.take_notice().or(client.notice);
        }
        let update = |client: &mut AttachedClient| {
            Some((client.id, client.update(io, close, leader == Some(client.id), now)?))
        };
        let leaving: Vec<_> = self.all.iter_mut().filter_map(update).collect();
        leaving.into_iter().for_each(|(id, cause)| self.remove(id, cause, io, now.instant));
        self.absent.update(now.instant);
    }

    pub fn deadline(&self, now: Now) -> Option<Instant> {
        self.all.iter().map(|client| client.deadline(now)).chain(self.absent.deadline()).min()
    }

    /// Closes the last connection of a client that has come again as `id`, if that is still open.
    pub fn replace(
        &mut self,
        id: ClientId,
        request: &TerminalRequest,
        io: &mut SessionIo,
        now: Instant,
    ) -> Result<(), ApiError> {
        let Some(name) = request.client.as_ref().filter(|_| !request.read_only) else {
            return Ok(());
        };
        let stale = self.all.iter().find(|client| client.name() == Some(name));
        let count = stale
            .and_then(|client| Some(&client.counter.as_ref()?.count))
            .or(self.absent.get(name));
        let received = count.map_or(InputOffset(0), |count| count.received);
        if let Some(offset) = request.input.filter(|&offset| offset > received) {
            return Err(bad_request(format!(
                "input from {offset} would leave a gap: the server has {received} bytes"
            )));
        }
        if let Some(stale) = stale.map(|client| client.id) {
            if request.tty {
                self.lead.replace(stale, id);
            }
            let replaced = ErrorCode::Replaced.because("this client has connected again");
            self.remove(stale, CloseCause::Error(replaced), io, now);
        }
        Ok(())
    }

    pub fn join(
        &mut self,
        id: ClientId,
        mut join: Join,
        mut hello: Hello,
        state: JoinStage,
        io: &mut SessionIo,
        now: Instant,
    ) {
        join.request.size = join.request.size.map(|size| size.within(self.max_size));
        let resumes = join.request.resume.is_some();
        let counter = self.count_for(&join.request);
        let has_typed = counter.as_ref().is_some_and(|(_, state)| state.received > InputOffset(0));
        let was_leading =
            self.lead.has(id) || (has_typed && join.request.size == Some(io.output.size()));
        // One that cannot fit the shell to its window would see nothing true without leading.
        let is_waiting_guest = join.is_guest && join.request.fit.is_some() && !was_leading;
        hello.input = counter.as_ref().map(|&(_, state)| state);
        if !self.trusts_offsets && !hello.input.is_some_and(|input| input.resumed) {
            join.request.resume.iter_mut().for_each(|resume| resume.offset = None);
            join.request.since = None;
        }
        let mut client =
            AttachedClient::new(id, join, hello, state == JoinStage::Ended, &io.output, now);
        client.counter = counter.map(|(counter, _)| counter);
        client.is_waiting_guest = is_waiting_guest;
        if client.counter.as_ref().is_some_and(|counter| counter.count.owes_replies) {
            client.queries.expect_stale();
        }
        if client.role == Role::Terminal && !is_waiting_guest {
            self.place_in_lead(&client, resumes, state, io.output.size());
        }
        self.announce(EventKind::Attached, &client, io);
        self.all.push(client);
        io.jobs.push(QueuedJob::Replay(id));
        if !(resumes && state == JoinStage::AfterRestart) && self.lead.leader() == Some(id) {
            self.follow_leader();
        }
    }

    fn place_in_lead(
        &mut self,
        client: &AttachedClient,
        resumes: bool,
        state: JoinStage,
        size: Size,
    ) {
        // After a restart, whoever has the shell's size led before it, and the size must not jump
        // just because another client came back first.
        if !resumes || (state == JoinStage::AfterRestart && client.size == Some(size)) {
            self.lead.take(client.id);
        } else if !self.lead.has(client.id) {
            self.lead.queue(client.id);
        }
    }

    fn count_for(&mut self, request: &TerminalRequest) -> Option<(InputCounter, InputState)> {
        let name = request.client.clone().filter(|_| !request.read_only)?;
        let known = self.absent.take(&name);
        let resumed = known.is_some();
        let count =
            known.unwrap_or(InputCount { name, received: InputOffset(0), owes_replies: false });
        let received = count.received;
        Some((
            InputCounter::new(count, request.input.unwrap_or(received)),
            InputState { received, resumed },
        ))
    }

    pub fn receive(
        &mut self,
        id: ClientId,
        incoming: ClientFrame<'_>,
        io: &mut SessionIo,
        now: Now,
    ) {
        let Some(client) = self.get_mut(id) else { return };
        if let Some(cause) = client.expiry(now) {
            return self.remove(id, cause, io, now.instant);
        }
        client.liveness.mark_alive(now.instant);
        match incoming {
            ClientFrame::Input(bytes) => self.receive_input(id, bytes, io, now.instant),
            ClientFrame::Text(text) => self.receive_text(id, text, io, now.instant),
            ClientFrame::Heartbeat => {}
            ClientFrame::Close => self.remove(id, CloseCause::Nothing, io, now.instant),
        }
    }

    fn receive_input(&mut self, id: ClientId, bytes: &[u8], io: &mut SessionIo, now: Instant) {
        let is_leader = self.lead.leader() == Some(id);
        let Some(client) = self.get_mut(id) else { return };
        let bytes = client.counter.as_mut().map_or(bytes, |counter| counter.accept(bytes));
        match client.role {
            Role::Watcher => {}
            Role::Pipe => io.type_in(bytes),
            Role::Terminal => {
                let sorted = client.queries.sort_input(bytes, is_leader, now);
                io.press(&sorted.for_shell);
                if sorted.typed {
                    client.is_waiting_guest = false;
                    if let Some(link) = io.link.as_ref().filter(|_| io.has_outage()) {
                        io.effects.push(Effect::WakeLink { is_person: link.needs_person });
                    }
                    self.lead.take(id);
                    self.follow_leader();
                }
            }
        }
    }

    fn receive_text(&mut self, id: ClientId, text: &str, io: &mut SessionIo, now: Instant) {
        let max_size = self.max_size;
        let Some(client) = self.get_mut(id) else { return };
        let mut complain = |why: &dyn std::fmt::Display| {
            // A client that isn't reading must not be able to pile these up.
            if client.feed.is_idle() {
                let error = bad_request(format!("a text frame must be a JSON message: {why}"));
                client.feed.send_message(ServerMessage::Error(error));
            }
        };
        if text.len() > MAX_TEXT_MESSAGE {
            return complain(&"it is longer than 64 KiB");
        }
        match serde_json::from_slice(text.as_bytes()) {
            Err(error) => complain(&error),
            Ok(ClientMessage::Ack { offset }) => client.feed.flow.ack(offset, now),
            Ok(ClientMessage::Resize { cols, rows, pixels }) => {
                let Some(size) = Size::reported(cols, rows) else { return };
                let size = size.within(max_size);
                client.pixels = pixels;
                let before = client.size.replace(size).unwrap_or(io.output.size());
                if size != before && client.role == Role::Terminal && !client.is_waiting_guest {
                    self.lead.take(id);
                }
                self.follow_leader();
            }
            // Whatever else is on its way to the client will do as an answer.
            Ok(ClientMessage::Ping) => {
                if client.feed.is_live() && client.feed.is_idle() {
                    client.feed.send_message(ServerMessage::Heartbeat);
                }
            }
            Ok(ClientMessage::Visibility { hidden }) => client.is_hidden = hidden,
            Ok(ClientMessage::Repaint) => client.feed.ask_for_repaint(),
            Ok(ClientMessage::Answer { text }) if text.len() > MAX_ANSWER => {
                complain(&format!("an answer is at most {MAX_ANSWER} bytes"))
            }
            Ok(ClientMessage::Answer { text }) if client.can_type() => {
                io.effects.push(Effect::Answer(text))
            }
            Ok(ClientMessage::Answer { .. } | ClientMessage::Unknown) => {}
        }
    }

    /// The longest there first.
    pub fn list(&self) -> Vec<ClientInfo> {
        self.all.iter().map(|client| self.describe(client)).collect()
    }

    fn describe(&self, client: &AttachedClient) -> ClientInfo {
        client.describe(self.lead.leader() == Some(client.id))
    }

    fn announce(&self, kind: EventKind, client: &AttachedClient, io: &mut SessionIo) {
        io.effects.push(Effect::AnnounceClient(kind, self.describe(client).into()));
    }

    /// Disconnects the client with this `id`, or else all, and returns them. `by` is who asked.
    pub fn detach(
        &mut self,
        id: Option<&str>,
        by: &str,
        io: &mut SessionIo,
        now: Instant,
    ) -> Result<Vec<ClientInfo>, ApiError> {
        let chosen =
            self.all.iter().filter(|client| id.is_none_or(|id| client.client_identity.id == id));
        let (ids, sent): (Vec<_>, Vec<_>) =
            chosen.map(|client| (client.id, self.describe(client))).unzip();
        if let (Some(id), []) = (id, &ids[..]) {
            let why = format!("this session has no client {id:?}");
            return Err(ErrorCode::UnknownClient.because(why).hint("`boxterm clients` lists them"));
        }
        let error = ErrorCode::Detached.because(format!("this client was detached by {by}"));
        sent.iter().for_each(|client| self.absent.note_detached(client.id.clone(), error.clone()));
        ids.into_iter().for_each(|id| self.remove(id, CloseCause::Error(error.clone()), io, now));
        Ok(sent)
    }

    /// Tells the leader to show another session.
    pub fn switch(&mut self, switch: Switch) -> Result<(), ApiError> {
        match self.lead.leader().and_then(|leader| self.get_mut(leader)) {
            Some(leader) if leader.can_switch => {
                leader.switch = Some(switch.into());
                Ok(())
            }
            Some(_) => Err(bad_request("the terminal that leads this session cannot switch")
                .hint("only that of `boxterm attach` or `top` can, and not by a shared link")),
            None => {
                Err(ErrorCode::UnknownClient.because("no terminal is attached to this session"))
            }
        }
    }

    /// A client whose connection was dead missed the `detached` error, so it gets that when it
    /// resumes.
    pub fn check_not_detached(&self, join: &Join) -> Result<(), ApiError> {
        let detached = self
            .absent
            .detached(&join.client_identity.id)
            .filter(|_| join.request.resume.is_some());
        detached.cloned().map_or(Ok(()), Err)
    }
}

/// What a client finds when it joins.
#[derive(Clone, Copy, PartialEq)]
pub enum JoinStage {
    Usual,
    /// The clients that a restart disconnected are still coming back.
    AfterRestart,
    Ended,
}

/// The clients that can lead, the leader last.
#[derive(Default)]
pub struct LeaderStack(Vec<ClientId>);

impl LeaderStack {
    pub fn leader(&self) -> Option<ClientId> {
        self.0.last().copied()
    }

    /// The client attached, changed its size or really typed.
    pub fn take(&mut self, client: ClientId) {
        self.leave(client);
        self.0.push(client);
    }

    /// The client resumed, which takes the lead from nobody.
    pub fn queue(&mut self, client: ClientId) {
        self.0.insert(0, client);
    }

    /// The client has a new connection, which keeps the place of its old one.
    pub fn replace(&mut self, old: ClientId, new: ClientId) {
        self.0.iter_mut().filter(|client| **client == old).for_each(|client| *client = new);
    }

    pub fn has(&self, client: ClientId) -> bool {
        self.0.contains(&client)
    }

    pub fn leave(&mut self, client: ClientId) {
        self.0.retain(|&other| other != client);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn when_the_leader_leaves_the_one_before_it_leads() {
        let mut lead = LeaderStack::default();
        [1, 2, 3, 1].into_iter().for_each(|client| lead.take(ClientId(client)));
        lead.queue(ClientId(4));
        let mut order = Vec::new();
        while let Some(leader) = lead.leader() {
            order.push(leader.0);
            lead.leave(leader);
        }
        assert_eq!(order, [1, 3, 2, 4]);
    }
}
