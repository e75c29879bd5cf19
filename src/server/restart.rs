//! Replaces the server with the binary now on disk, in place, so that it keeps its pid and sockets.
//!
//! The new server recovers the sessions as it would after a crash. It also inherits the server's own
//! copy of each descriptor, so that no shell depends on the keeper alone meanwhile.

use std::fs::File;
use std::io::Seek;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::environment;
use super::http::App;
use super::listeners::StoredListeners;
use super::registry::Phase;
use super::stored::handover::{self, HandoverHeader, HandoverLine};
use super::transport::spawn_without_terminal;
use crate::keeper::client::KeeperState;
use crate::os::blocking::lock_forks;
use crate::os::process::TAKE_OVER_VARIABLE;
use crate::os::{limits, sys};
use crate::protocol::{ApiError, ErrorCode, SessionInfo, printable_lines};

/// Tells `serve` to check its settings and the state on its standard input, and exit.
pub const CHECK_VARIABLE: &str = "BOXTERM_CHECK_TAKE_OVER";
/// Printed by a check that passed: any program can exit with 0.
pub const CHECK_PASSED: &str = "boxterm can take over";
const CHECK_WITHIN: Duration = Duration::from_secs(20);
/// How long requests that are under way get to finish, and those that the sessions refused last.
const REQUESTS_DONE_WITHIN: Duration = Duration::from_secs(1);
const REFUSALS_SENT_WITHIN: Duration = Duration::from_millis(100);
/// How long the keeper gets to take all that it has been sent.
const KEEPER_WITHIN: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(5);

/// What a restart needs of the running server.
pub struct Restarter {
    program: PathBuf,
    sockets: StoredListeners,
    /// Set by SIGTERM and SIGINT, which must not be lost in the last instant before the exec.
    is_stopping: Arc<AtomicBool>,
}

impl Restarter {
    pub fn new(sockets: StoredListeners) -> Result<Self> {
        let is_stopping = Arc::<AtomicBool>::default();
        for signal in [libc::SIGTERM, libc::SIGINT] {
            signal_hook::flag::register(signal, is_stopping.clone())?;
        }
        Ok(Self { program: environment::own_program().into(), sockets, is_stopping })
    }

    /// Returns only if the restart was given up, with the server as it was. To give it up for a stop,
    /// drop the future.
    pub async fn restart(
        &self,
        app: &App,
        mut reply: Option<oneshot::Sender<Result<(), ApiError>>>,
    ) {
        tracing::info!(program = %self.program.display(), "restarting");
        app.restart_error.send_replace(None);
        let Err(error) = self.attempt(app, &mut reply).await;
        let why =
            printable_lines(&format!("the server was not restarted, and carries on: {error:#}"));
        tracing::error!("{}", why.replace("\n ", ";"));
        app.restart_error.send_replace(Some(why.clone()));
        app.registry.set_phase(Phase::Open);
        if let Some(reply) = reply {
            let _ = reply.send(Err(ErrorCode::RestartFailed.because(why)));
        }
    }

    async fn attempt(
        &self,
        app: &App,
        reply: &mut Option<oneshot::Sender<Result<(), ApiError>>>,
    ) -> Result<std::convert::Infallible> {
        // First with no sessions, so that the usual mistakes disturb no client.
        let keeper_client = &app.registry.keeper_client;
        keeper_client.ready(KEEPER_WITHIN).await?;
        self.check(&mut self.state(app, &KeeperState::default(), Vec::new())?).await?;
        app.registry.set_phase(Phase::Restarting);
        if let Some(reply) = reply.take() {
            let _ = reply.send(Ok(()));
        }
        let requests_done_by = Instant::now() + REQUESTS_DONE_WITHIN;
        let _thaw_on_drop = app.registry.freeze().await;
        let requests_done_by = requests_done_by.max(Instant::now() + REFUSALS_SENT_WITHIN);
        let _ = timeout_at(requests_done_by, app.connections.closed()).await;
        self.check(&mut self.state(app, &keeper_client.keeper_state(), app.registry.closes())?)
            .await?;
        app.registry.journal.flush().await;
        let _no_forks = lock_forks().await;
        let give_up_at = Instant::now() + KEEPER_WITHIN;
        loop {
            let closes = app.registry.closes();
            let exec = |keeper_state| {
                Ok::<_, Error>(self.exec(&self.state(app, &keeper_state, closes)?, &keeper_state))
            };
            if let Some(failure) = keeper_client.hand_over(exec) {
                return Err(failure?);
            }
            ensure!(Instant::now() < give_up_at, "the keeper is not answering");
            sleep(POLL_EVERY).await;
        }
    }

    fn state(
        &self,
        app: &App,
        keeper_state: &KeeperState,
        closes: Vec<SessionInfo>,
    ) -> Result<File> {
        let header = HandoverHeader {
            sockets: self.sockets.clone(),
            socket_path: app.registry.paths.socket.clone(),
            started_at: app.started_at,
            restarts: app.restarts + 1,
            descriptor_limit: limits::original_limit(),
            counters: app.registry.journal.counters().clone(),
            keeper: keeper_state.keeper,
        };
        let kept_shells = keeper_state.kept_shells.iter().map(|kept| {
            let [pty, memory] = [&kept.pty, &kept.memory].map(|fd| Some(fd.as_ref()?.as_raw_fd()));
            HandoverLine::Kept { record: kept.record.clone().into(), pty, memory }
        });
        let closes = closes.into_iter().map(|info| HandoverLine::Closed(Box::new(info.into())));
        handover::write(&header, kept_shells.chain(closes), &app.registry.paths)
            .context("cannot store the state")
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(std::env::args_os().skip(1)).env_remove(TAKE_OVER_VARIABLE);
        command
    }

    /// Has the new binary read the config and `state`, which is then ready to be read again.
    async fn check(&self, state: &mut File) -> Result<()> {
        let program = self.program.display();
        let mut command = tokio::process::Command::from(self.command());
        command.env(CHECK_VARIABLE, "1").stdin(state.try_clone()?).kill_on_drop(true);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = spawn_without_terminal(command, None)
            .await
            .with_context(|| format!("cannot run {program}"))?;
        let output = timeout(CHECK_WITHIN, child.wait_with_output()).await;
        let output = output.map_err(|_| anyhow!("{program} did not finish its check"))??;
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.trim().trim_start_matches("error: ");
        ensure!(output.status.success() || said.is_empty(), "{said}");
        ensure!(
            output.stdout.trim_ascii() == CHECK_PASSED.as_bytes(),
            "{program} is not a working boxterm ({})",
            output.status
        );
        Ok(state.rewind()?)
    }

    fn exec(&self, state: &File, keeper_state: &KeeperState) -> Error {
        let fds: Vec<RawFd> =
            self.sockets.fds().chain(keeper_state.fds()).chain([state.as_raw_fd()]).collect();
        let mut command = self.command();
        command.env(TAKE_OVER_VARIABLE, state.as_raw_fd().to_string());
        let error = match fds.iter().try_for_each(|&fd| sys::set_inheritable(fd, true)) {
            Ok(()) => {
                sys::with_signals_for_exec(|| match self.is_stopping.load(Ordering::SeqCst) {
                    true => std::io::ErrorKind::Interrupted.into(),
                    false => command.exec(),
                })
            }
            Err(error) => error,
        };
        for &fd in &fds {
            let _ = sys::set_inheritable(fd, false);
        }
        Error::new(error).context(format!("cannot run {}", self.program.display()))
    }
}
