//! A handle on one hold.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;

use super::{HoldEntry, KeeperClient};
use crate::keeper::{Held, Stage, ToKeeper};
use crate::os::process::ExitStatus;

/// Where a shell's exit status is left for its session, which is then woken.
#[derive(Default)]
pub(super) struct ExitSlot {
    status: OnceLock<ExitStatus>,
    waker: AtomicWaker,
}

impl ExitSlot {
    pub fn set(&self, status: ExitStatus) {
        self.status.get_or_init(|| status);
        self.waker.wake();
    }
}

/// Dropping it leaves the hold as it is, for the next server.
#[derive(Clone)]
pub struct Kept {
    keeper_client: Arc<KeeperClient>,
    id: String,
    exit: Arc<ExitSlot>,
}

impl Kept {
    pub(super) fn new(keeper_client: &Arc<KeeperClient>, entry: &HoldEntry) -> Self {
        Self {
            keeper_client: keeper_client.clone(),
            id: entry.held.hold.id.clone(),
            exit: entry.exit.clone(),
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut Held)) {
        self.keeper_client.change(|table| {
            if let Some(entry) = table.entries.get_mut(&self.id) {
                change(&mut entry.held);
            }
            table.send_hold(&self.id);
        });
    }

    /// Closes the PTY and signals the shell, which is killed if it does not exit.
    pub fn hang_up(&self) {
        self.update(|held| {
            (held.pty, held.hold.stage) = (None, held.hold.stage.max(Stage::HungUp))
        });
    }

    pub fn release(&self) {
        self.keeper_client.change(|table| {
            table.entries.remove(&self.id);
            table.send(&ToKeeper::Release(self.id.clone()), Vec::new());
        });
    }

    pub fn poll_exit(&self, cx: &mut Context<'_>) -> Poll<ExitStatus> {
        self.exit.waker.register(cx.waker());
        self.exit.status.get().map_or(Poll::Pending, |&status| Poll::Ready(status))
    }
}
