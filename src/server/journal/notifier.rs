//! Runs the config's `notify` command for the sessions that come to need attention.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::os::{self, lock};
use crate::protocol::{Instance, SessionInfo};
use crate::server::environment::Environment;
use crate::server::session::SharedSummary;
use crate::server::stored::json_line;
use crate::server::transport::spawn_without_terminal;

/// The least time between two runs, and between two for one session.
const GAP: Duration = Duration::from_secs(1);
const GAP_FOR_SESSION: Duration = Duration::from_secs(10);
/// A command that takes longer is killed.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Sessions that have ended could otherwise pile up without end.
const MAX_WAITING: usize = 4096;

/// The command, and the sessions that wait their turn for it.
pub struct Notifier {
    argv: Vec<String>,
    /// The config's directory.
    dir: PathBuf,
    waiting: Mutex<VecDeque<(Instance, SharedSummary)>>,
    added: Notify,
}

impl Notifier {
    /// `None` if there is no command.
    pub fn start(argv: Vec<String>, dir: PathBuf) -> Option<Arc<Self>> {
        argv.first()?;
        let notifier =
            Arc::new(Self { argv, dir, waiting: Mutex::default(), added: Notify::new() });
        os::spawn(notifier.clone().keep_running());
        Some(notifier)
    }

    /// It never waits. A session is told of once, as it is when its turn comes.
    pub fn add(&self, summary: &SharedSummary) {
        let (instance, mut waiting) = (summary.lock().info.instance.clone(), lock(&self.waiting));
        if waiting.len() >= MAX_WAITING {
            tracing::warn!(%instance, "too many sessions wait for notify, so this one is left out");
        } else if waiting.iter().all(|(other, _)| *other != instance) {
            waiting.push_back((instance, summary.clone()));
            self.added.notify_one();
        }
    }

    async fn keep_running(self: Arc<Self>) {
        let mut told_at = HashMap::<Instance, Instant>::new();
        loop {
            told_at.retain(|_, at| at.elapsed() < GAP_FOR_SESSION);
            let next = {
                let mut waiting = lock(&self.waiting);
                let due = waiting.iter().position(|(instance, _)| !told_at.contains_key(instance));
                due.and_then(|index| waiting.remove(index))
            };
            match next.map(|(_, summary)| summary.info()) {
                // Someone has seen it meanwhile.
                Some(info) if !info.needs_attention() => continue,
                Some(info) => {
                    told_at.insert(info.instance.clone(), Instant::now());
                    let ran = timeout(TIMEOUT, self.run(&info)).await;
                    if let Err(error) = ran.unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
                        tracing::warn!(program = self.argv[0], session = info.id, %error, "notify failed");
                    }
                }
                None if lock(&self.waiting).is_empty() => {
                    self.added.notified().await;
                    continue;
                }
                None => {}
            }
            sleep(GAP).await;
        }
    }

    async fn run(&self, info: &SessionInfo) -> io::Result<()> {
        // It begins with a name, so it cannot be taken for an option.
        let line = info.status.iter().map(|status| format!("{}: {status}", info.id));
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).args(line).env_clear().envs(Environment::own().variables());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.kill_on_drop(true).process_group(0);
        let mut child = spawn_without_terminal(command, Some(self.dir.clone())).await?;
        // It need not read this.
        let _ = child.stdin.take().expect("it is piped").write_all(&json_line(info)).await;
        let status = child.wait().await?;
        if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
    }
}
