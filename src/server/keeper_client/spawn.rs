//! Has the keeper start a shell.

use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::{KeeperClient, Kept};
use crate::keeper::{Command, Held, ToKeeper};

/// How long a start waits for a keeper to fork.
const FORK_WITHIN: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Why the keeper started no shell.
pub enum SpawnFailure {
    /// The fork or the exec failed.
    System(io::Error),
    NoKeeper(String),
}

impl From<io::Error> for SpawnFailure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl KeeperClient {
    /// Blocks until `command` runs on `terminal`, and returns its pid. The new process reports for
    /// itself, so whenever the keeper dies, the command is run once and is not lost.
    pub fn spawn(
        self: &Arc<Self>,
        held: Held,
        command: &Command,
        terminal: OwnedFd,
    ) -> Result<(Kept, u32), SpawnFailure> {
        let kept = Kept::new(self, self.table().insert(held.clone()));
        let started = self.fork(&held, command, terminal.into()).and_then(|(pid, mut report)| {
            self.change(|table| {
                if let Some(entry) = table.entries.get_mut(&held.hold.id).filter(|_| pid > 0) {
                    entry.held.hold.pid = Some(pid);
                    entry.watch();
                    table.send_hold(&held.hold.id);
                }
            });
            match read_number(&mut report) {
                Some(errno) => Err(io::Error::from_raw_os_error(errno as i32).into()),
                None => Ok(pid),
            }
        });
        started.inspect_err(|_| kept.release()).map(|pid| (kept, pid))
    }

    fn fork(
        &self,
        held: &Held,
        command: &Command,
        terminal: Arc<OwnedFd>,
    ) -> Result<(u32, PipeReader), SpawnFailure> {
        let give_up_at = Instant::now() + FORK_WITHIN;
        while let Some(left) = give_up_at.checked_duration_since(Instant::now()) {
            let ((mut report, writer), (hold, mut fds)) = (io::pipe()?, held.to_send());
            fds.extend([terminal.clone(), Arc::new(writer.into())]);
            self.change(|table| table.send(&ToKeeper::Spawn(hold, command.clone()), fds));
            let is_readable = rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&report, PollFlags::IN)], left.try_into().ok().as_ref())
            });
            // An empty pipe means that there was no keeper, or that it died before the fork.
            match is_readable.is_ok_and(|count| count > 0).then(|| read_number(&mut report)) {
                Some(Some(pid)) => return Ok((pid, report)),
                _ => std::thread::sleep(LOOK_EVERY),
            }
        }
        Err(SpawnFailure::NoKeeper(self.trouble()))
    }
}

fn read_number(report: &mut PipeReader) -> Option<u32> {
    let mut bytes = [0; 4];
    report.read_exact(&mut bytes).ok().map(|()| u32::from_le_bytes(bytes))
}
