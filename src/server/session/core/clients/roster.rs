//! The clients as people see them, and sending them away.

use std::time::Instant;

use super::Clients;
use super::client::Client;
use crate::protocol::{ApiError, ClientInfo, ErrorCode, EventKind};
use crate::server::session::core::event::{Effect, Goodbye, Join};
use crate::server::session::core::shared::Shared;

impl Clients {
    /// The longest there first.
    pub fn list(&self) -> Vec<ClientInfo> {
        self.all.iter().map(|client| self.describe(client)).collect()
    }

    fn describe(&self, client: &Client) -> ClientInfo {
        client.describe(self.lead.leader() == Some(client.id))
    }

    pub(super) fn announce(&self, kind: EventKind, client: &Client, shared: &mut Shared) {
        shared.emit(Effect::AnnounceClient(kind, self.describe(client).into()));
    }

    /// Sends away the client with this `id`, or else all, and returns them. `by` is who asked.
    pub fn send_away(
        &mut self,
        id: Option<&str>,
        by: &str,
        shared: &mut Shared,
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
        sent.iter().for_each(|client| self.away.bar(client.id.clone(), error.clone()));
        ids.into_iter().for_each(|id| self.remove(id, Goodbye::Error(error.clone()), shared, now));
        Ok(sent)
    }

    /// One whose link was silent has not heard that it was sent away, and is told when it resumes.
    pub fn check_welcome(&self, join: &Join) -> Result<(), ApiError> {
        let barred =
            self.away.barred(&join.client_identity.id).filter(|_| join.request.resume.is_some());
        barred.cloned().map_or(Ok(()), Err)
    }
}
