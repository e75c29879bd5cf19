//! Takes up the sessions that the last server had, after a restart or a crash alike.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Registry;
use crate::keeper::{Held, Stage};
use crate::protocol::{Instance, SessionInfo};
use crate::server::journal::history::{self, Record};
use crate::server::keeping::Kept;
use crate::server::session::Revived;
use crate::server::stored::handover::Line;
use crate::server::stored::{SessionRecord, StoredInfo};
use crate::server::transport::Transport;

/// What is known of earlier sessions, beside what the keeper holds.
pub enum Past {
    /// The lines that a restart passed on.
    Restart(Box<dyn Iterator<Item = Line>>),
    History(Vec<Record>),
}

impl Registry {
    pub fn recover(self: &Arc<Self>, past: Past, holds: Vec<(Held, Kept)>) {
        let mut held: HashSet<_> =
            holds.iter().map(|(held, _)| Instance(held.hold.id.clone())).collect();
        let mut revived: Vec<_> =
            holds.into_iter().filter_map(|(held, kept)| self.revive(held, kept)).collect();
        let mut closes: Vec<StoredInfo> = Vec::new();
        // After a restart the history is in step. After a crash it may lack the last of anything.
        let mut in_history: Option<HashSet<Instance>> = None;
        match past {
            Past::Restart(lines) => {
                for line in lines {
                    match line {
                        Line::Closed(info) => closes.push(*info),
                        Line::Session(stored) => {
                            closes.extend(stored.info.has_ended().then(|| stored.info.clone()));
                            revived.extend(self.host().import(*stored));
                        }
                        Line::Held { .. } => {}
                    }
                }
            }
            Past::History(records) => {
                let (ended, open): (Vec<_>, Vec<_>) =
                    records.into_iter().partition(|record| record.session.has_ended());
                closes.extend(ended.into_iter().map(|record| record.session));
                let is_whole = |record: &Record| {
                    record.transport.as_ref().is_some_and(|transport| !transport.awaits_pid())
                };
                in_history = Some(
                    open.iter()
                        .filter(|record| is_whole(record))
                        .map(|record| record.session.instance())
                        .collect(),
                );
                for record in
                    open.into_iter().filter(|record| !held.remove(&record.session.instance()))
                {
                    closes.push(self.close_crashed(record.session.into(), record.transport).into());
                }
            }
        }
        self.list_all(closes, revived, in_history);
    }

    fn revive(self: &Arc<Self>, held: Held, kept: Kept) -> Option<Revived> {
        // A restart came before its fork.
        if (held.hold.pid, held.hold.stage) == (None, Stage::Open) {
            kept.release();
            return None;
        }
        let unreadable = |error: &_| {
            let (instance, pid) = (&held.hold.id, held.hold.pid);
            tracing::error!(instance, pid, %error, "cannot read a session's record; its shell is left running");
        };
        let record = SessionRecord::of(&held.hold).inspect_err(unreadable).ok()?;
        Some(self.host().revive(record, held, kept))
    }

    /// For a session that the history has as live, and that no keeper holds.
    fn close_crashed(
        self: &Arc<Self>,
        info: SessionInfo,
        transport: Option<Transport>,
    ) -> SessionInfo {
        let (info, registry) = (history::crashed(info), self.clone());
        self.journal.report_close(&info);
        let record = Record::new(info.clone(), None);
        // Stored only after the hang-up, so that another crash does not lose the shell.
        tokio::spawn(async move {
            if let Some(transport) = transport {
                transport.hang_up().await;
            }
            registry.journal.store(record);
        });
        info
    }

    /// `closes` is oldest first. `in_history` has the live sessions that need no new record there, if
    /// any may.
    fn list_all(
        &self,
        closes: Vec<StoredInfo>,
        revived: Vec<Revived>,
        in_history: Option<HashSet<Instance>>,
    ) {
        let mut revived: HashMap<_, _> =
            revived.into_iter().map(|one| (one.handle.instance.clone(), one)).collect();
        let mut sessions = Vec::new();
        for close in closes {
            match revived.remove(&close.instance()) {
                Some(Revived { session, handle, .. }) if handle.info().close.is_some() => {
                    self.index().add(handle.info(), Some(handle));
                    sessions.push(session);
                }
                // If it is held, the keeper had yet to be told of its end.
                stale => {
                    stale.inspect(|stale| stale.kept.release());
                    self.index().add(close.into(), None);
                }
            }
        }
        for (instance, Revived { session, handle, transport, .. }) in revived {
            let info = handle.info();
            if in_history
                .as_ref()
                .is_some_and(|known| info.close.is_some() || !known.contains(&instance))
            {
                self.journal.store(Record::new(info.clone(), transport));
            }
            self.index().add(info, Some(handle));
            sessions.push(session);
        }
        sessions.into_iter().for_each(|session| session.spawn());
    }
}
