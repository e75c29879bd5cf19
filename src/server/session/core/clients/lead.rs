//! The leader's size is the shell's, and queries are its to answer.

use crate::server::session::core::event::ClientId;

/// The clients that can lead, the leader last.
#[derive(Default)]
pub struct Lead(Vec<ClientId>);

impl Lead {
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
        let mut lead = Lead::default();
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
