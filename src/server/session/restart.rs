//! A session's part in a restart: going still, becoming plain data, and coming back.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::handle::{Handle, Reply};
use super::{Host, Life, Session, Shell};
use crate::protocol::{Keep, SessionInfo, restarting};
use crate::server::replay::Output;
use crate::server::stored::{StoredKeep, StoredSession};

/// How long clients get to take their last output and return the close.
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
/// How long a shell's output waits for the clients that it had before the restart.
const RETURN_WITHIN: Duration = Duration::from_secs(3);

impl StoredSession {
    /// `None` if only its close is remembered.
    pub fn revive(self, host: Host) -> Option<(Session, Handle)> {
        let info = SessionInfo::from(self.info);
        let output = Output::restore(self.output?);
        let shell = self.shell.map(Shell::restore).transpose().unwrap_or_else(|error| {
            tracing::error!(session = info.id, %error, "cannot take over a shell");
            None
        });
        let (mut session, handle) = Session::new(host, info, Keep(self.keep.0), output, shell);
        let now = Instant::now();
        session.orphan_at = self.orphan_in.map(|left| now + left);
        session.status.lock().orphan_at = session.orphan_at;
        session.forget_output_at = self.forget_output_in.map(|left| now + left);
        session.returning = Returning::new(self.expected_back);
        Some((session, handle))
    }
}

pub struct Handover {
    reply: Reply<StoredSession>,
    thaw: oneshot::Receiver<()>,
    leave_by: Instant,
    expected_back: usize,
}

impl Handover {
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        Some(self.leave_by).filter(|&at| at > now)
    }
}

/// Clients that were sent away by a restart. Without this wait, a flood would outrun them.
pub struct Returning {
    missing: usize,
    /// Counted from the first round, as reviving the other sessions may take a while.
    until: Option<Instant>,
}

impl Returning {
    fn new(missing: usize) -> Option<Self> {
        (missing > 0).then_some(Self { missing, until: None })
    }

    pub fn arrived(&mut self) {
        self.missing = self.missing.saturating_sub(1);
    }

    pub fn is_over(&mut self, now: Instant) -> bool {
        self.missing == 0 || now >= *self.until.get_or_insert(now + RETURN_WITHIN)
    }

    pub fn deadline(&self) -> Instant {
        self.until.unwrap_or_else(Instant::now)
    }
}

impl Session {
    pub(super) fn begin_handover(
        &mut self,
        reply: Reply<StoredSession>,
        thaw: oneshot::Receiver<()>,
        now: Instant,
    ) {
        let typists =
            self.viewers.iter().filter(|viewer| !viewer.read_only && viewer.is_responsive());
        let still_missing = self.returning.take().map_or(0, |returning| returning.missing);
        let expected_back = typists.count() + self.waits.len() + still_missing;
        self.waits.interrupt(&restarting());
        self.finish_starting();
        self.handover = Some(Handover { reply, thaw, leave_by: now + LEAVE_WITHIN, expected_back });
    }

    /// A session that is ending finishes first: that state cannot be stored.
    pub(super) fn is_ready_to_hand_over(&mut self, now: Instant) -> bool {
        let Some(handover) = &self.handover else { return false };
        if now >= handover.leave_by && !self.viewers.is_empty() {
            let unanswered: Vec<_> =
                self.viewers.iter_mut().flat_map(|viewer| viewer.debts.surrender()).collect();
            self.answer(&unanswered);
            self.part_with(|_| true);
            return true;
        }
        self.viewers.is_empty()
            && match &self.life {
                Life::Running(shell) => shell.exit_status().is_none(),
                Life::Ending(_) => false,
                Life::Ended(_) => true,
            }
    }

    /// Returns at once if it is not ready, and otherwise only if the restart is given up.
    pub(super) async fn hand_over_if_ready(&mut self) {
        let now = Instant::now();
        if !self.viewers.is_empty() || !self.is_ready_to_hand_over(now) {
            return;
        }
        let Some(Handover { reply, mut thaw, expected_back, .. }) = self.handover.take() else {
            return;
        };
        self.publish();
        let info = self.status.lock().info();
        let left = |at: Instant| at.saturating_duration_since(now);
        let _ = reply.send(Ok(StoredSession {
            info: info.into(),
            keep: StoredKeep(self.keep.0),
            output: Some(self.output.store()),
            shell: self.shell().map(|shell| shell.store()),
            orphan_in: self.orphan_at.map(left),
            forget_output_in: self.forget_output_at.map(left),
            expected_back,
        }));
        loop {
            tokio::select! {
                biased;
                _ = &mut thaw => break,
                Some(late) = self.commands.recv() => late.refuse(restarting()),
            }
        }
        self.returning = Returning::new(expected_back);
    }
}
