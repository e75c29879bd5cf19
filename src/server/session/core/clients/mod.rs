//! A session's clients together: who leads, whose reply counts, and who the shell waits for.

mod away;
mod client;
mod counts;
mod feed;
mod fit;
mod flow;
mod hearing;
mod joining;
mod lead;
mod link;
mod queries;
mod roster;

use std::time::Instant;

use away::Away;
use client::{Client, Role};
pub use counts::InputCount;
pub use joining::Joining;
use lead::Lead;

use super::event::{ClientId, Effect, Goodbye, Now, Transmit};
use super::shared::Shared;
use super::work::Task;
use crate::protocol::{Close, EventKind, Instance, Pixels, Size};
use crate::server::output::{AskedQuery, Replay};
use crate::server::session::job::ReplayRequest;

/// All clients of one session.
pub struct Clients {
    all: Vec<Client>,
    lead: Lead,
    away: Away,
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
            lead: Lead::default(),
            away: Away::new(counts),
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
        let present = self.all.iter().filter_map(Client::count_to_save);
        self.away.counts().into_iter().chain(present).collect()
    }

    /// Those of them that have changed since the last call.
    pub fn take_unsaved_counts(&mut self) -> Vec<InputCount> {
        let mut counts = self.away.take_unsaved();
        counts.extend(self.all.iter_mut().filter_map(Client::take_unsaved_count));
        counts
    }

    /// The queries that a client is to answer.
    pub fn awaited_queries(&self) -> impl Iterator<Item = &AskedQuery> {
        self.all.iter().flat_map(|client| client.queries.awaited())
    }

    /// How many the shell should wait for, if they were all sent away.
    pub fn worth_waiting_for(&self) -> usize {
        let present = self.all.iter().filter(|client| client.can_type() && client.is_responsive());
        present.count() + self.away.expected_back()
    }

    /// The sessions inside which these clients run.
    pub fn shown_in(&self) -> impl Iterator<Item = &Instance> + Clone {
        self.all.iter().filter_map(|client| client.inside.as_ref())
    }

    fn get(&self, id: ClientId) -> Option<&Client> {
        self.all.iter().find(|client| client.id == id)
    }

    fn get_mut(&mut self, id: ClientId) -> Option<&mut Client> {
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
    pub fn lose(&mut self, id: ClientId, shared: &mut Shared, now: Instant) {
        if let Some(client) = self.get(id)
            && let (Some(name), Some(from)) = (client.name(), client.needs_from(shared))
        {
            self.away.reserve(name.clone(), from, now);
        }
        self.remove(id, Goodbye::Nothing, shared, now);
    }

    pub fn remove(&mut self, id: ClientId, goodbye: Goodbye, shared: &mut Shared, now: Instant) {
        let Some(mut client) = self.all.extract_if(.., |client| client.id == id).next() else {
            return;
        };
        shared.work.cancel(|task| *task == Task::Replay(id));
        shared.work.answer(client.queries.surrender());
        shared.press(&client.queries.take_held_input());
        if let Some(counter) = client.counter.take() {
            self.away
                .put(InputCount { owes_replies: client.queries.expects_any(now), ..counter.count });
        }
        self.announce(EventKind::Detached, &client, shared);
        shared.emit(Effect::Disconnect(id, goodbye));
        self.lead.leave(id);
        // One that a restart sent away is coming back, so the shell keeps its size.
        if client.link.is_open() {
            self.follow_leader();
        }
    }

    /// Sends all away for a restart.
    pub fn dismiss(&mut self, now: Instant) {
        self.all.iter_mut().for_each(|client| client.link.dismiss(now));
    }

    pub fn is_heard(&self, id: ClientId, shared: &Shared) -> bool {
        self.get(id).is_some_and(|client| client.is_heard(shared))
    }

    /// How much more output the clients let the shell print for now.
    pub fn output_room(&self, shared: &Shared) -> usize {
        if self.all.iter().any(|client| client.holds_back(&shared.output)) {
            return 0;
        }
        let needed = self.all.iter().filter_map(|client| client.needs_from(shared));
        let needed = needed.chain(self.away.reserved_from());
        needed.min().map_or(usize::MAX, |offset| shared.output.room_keeping(offset))
    }

    pub fn note_sent(&mut self, id: ClientId) {
        self.get_mut(id).into_iter().for_each(|client| client.feed.is_writing = false);
    }

    pub fn note_draining(&mut self, id: ClientId, now: Instant) {
        if let Some(client) = self.get_mut(id) {
            client.feed.flow.progress();
            client.link.mark_alive(now);
        }
    }

    /// The clients are being sent these. True if the leader is to answer them, as it `may`.
    pub fn pose(
        &mut self,
        queries: &[AskedQuery],
        may: bool,
        shared: &Shared,
        now: Instant,
    ) -> bool {
        let mut is_taken = false;
        let is_asked =
            |client: &&mut Client| client.role == Role::Terminal && client.feed.gets_new_output();
        for client in self.all.iter_mut().filter(is_asked) {
            let answers =
                may && self.lead.leader() == Some(client.id) && client.can_answer(&shared.output);
            queries.iter().for_each(|&asked| client.queries.add(asked, answers, now));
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
        shared: &Shared,
        has_ended: bool,
        now: Now,
    ) -> Option<Transmit> {
        let leads = self.lead.leader() == Some(id);
        self.get_mut(id)?.poll_transmit(shared, has_ended, leads, now)
    }

    pub fn update(&mut self, shared: &mut Shared, close: Option<&Close>, now: Now) {
        let leader = self.lead.leader();
        // Whoever typed last leads. With nobody there, the next to come is told.
        if let Some((client, outage)) =
            leader.and_then(|id| self.get_mut(id)).zip(shared.outage.as_mut())
        {
            client.notice = outage.take_notice().or(client.notice);
        }
        let update = |client: &mut Client| {
            Some((client.id, client.update(shared, close, leader == Some(client.id), now)?))
        };
        let leaving: Vec<_> = self.all.iter_mut().filter_map(update).collect();
        leaving.into_iter().for_each(|(id, goodbye)| self.remove(id, goodbye, shared, now.instant));
        self.away.update(now.instant);
    }

    pub fn deadline(&self, now: Now) -> Option<Instant> {
        self.all.iter().map(|client| client.deadline(now)).chain(self.away.deadline()).min()
    }
}
