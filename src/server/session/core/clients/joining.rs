//! A client that arrives: what it takes over from its last connection, and whether it leads.

use std::time::Instant;

use super::Clients;
use super::client::{Client, Role};
use super::counts::{Counter, InputCount};
use crate::protocol::{
    ApiError, ErrorCode, EventKind, Hello, InputOffset, InputState, Size, TerminalRequest,
    bad_request,
};
use crate::server::session::core::event::{ClientId, Goodbye, Join};
use crate::server::session::core::shared::Shared;
use crate::server::session::core::work::Task;

/// What a client finds when it joins.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    Usual,
    /// The clients that a restart sent away are still coming back.
    AfterRestart,
    Ended,
}

impl Clients {
    /// Closes the last connection of a client that has come again as `id`, if that is still open.
    pub fn replace(
        &mut self,
        id: ClientId,
        request: &TerminalRequest,
        shared: &mut Shared,
        now: Instant,
    ) -> Result<(), ApiError> {
        let Some(name) = request.client.as_ref().filter(|_| !request.read_only) else {
            return Ok(());
        };
        let stale = self.all.iter().find(|client| client.name() == Some(name));
        let count =
            stale.and_then(|client| Some(&client.counter.as_ref()?.count)).or(self.away.get(name));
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
            self.remove(stale, Goodbye::Error(replaced), shared, now);
        }
        Ok(())
    }

    pub fn join(
        &mut self,
        id: ClientId,
        mut join: Join,
        mut hello: Hello,
        state: Joining,
        shared: &mut Shared,
        now: Instant,
    ) {
        join.request.size = join.request.size.map(|size| size.within(self.max_size));
        let resumes = join.request.resume.is_some();
        let counter = self.count_for(&join.request);
        let has_typed = counter.as_ref().is_some_and(|(_, state)| state.received > InputOffset(0));
        let was_leading =
            self.lead.has(id) || (has_typed && join.request.size == Some(shared.output.size()));
        // One that cannot fit the shell to its window would see nothing true without leading.
        let is_onlooker = join.is_guest && join.request.fit.is_some() && !was_leading;
        hello.input = counter.as_ref().map(|&(_, state)| state);
        if !self.trusts_offsets && !hello.input.is_some_and(|input| input.resumed) {
            join.request.resume.iter_mut().for_each(|resume| resume.offset = None);
        }
        let mut client = Client::new(id, join, hello, state == Joining::Ended, &shared.output, now);
        client.counter = counter.map(|(counter, _)| counter);
        client.is_onlooker = is_onlooker;
        if client.counter.as_ref().is_some_and(|counter| counter.count.owes_replies) {
            client.queries.expect_stale();
        }
        if client.role == Role::Terminal && !is_onlooker {
            self.place_in_lead(&client, resumes, state, shared.output.size());
        }
        self.announce(EventKind::Attached, &client, shared);
        self.all.push(client);
        shared.work.push(Task::Replay(id));
        if !(resumes && state == Joining::AfterRestart) && self.lead.leader() == Some(id) {
            self.follow_leader();
        }
    }

    fn place_in_lead(&mut self, client: &Client, resumes: bool, state: Joining, size: Size) {
        // After a restart, whoever has the shell's size led before it, and the size must not jump
        // just because another client came back first.
        if !resumes || (state == Joining::AfterRestart && client.size == Some(size)) {
            self.lead.take(client.id);
        } else if !self.lead.has(client.id) {
            self.lead.queue(client.id);
        }
    }

    fn count_for(&mut self, request: &TerminalRequest) -> Option<(Counter, InputState)> {
        let name = request.client.clone().filter(|_| !request.read_only)?;
        let known = self.away.take(&name);
        let resumed = known.is_some();
        let count =
            known.unwrap_or(InputCount { name, received: InputOffset(0), owes_replies: false });
        let received = count.received;
        Some((
            Counter::new(count, request.input.unwrap_or(received)),
            InputState { received, resumed },
        ))
    }
}
