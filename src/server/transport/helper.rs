//! Runs a short ssh or docker command beside a session.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::Semaphore;

use super::launch::spawn_aside;
use crate::server::environment::NOT_INHERITED;

const TIMEOUT: Duration = Duration::from_secs(6);
/// Stopping a server with a thousand containers must not start a thousand processes at once.
static RUNNING: Semaphore = Semaphore::const_new(16);

#[derive(Debug, thiserror::Error)]
pub enum HelperError {
    /// It failed, or printed something unexpected. This is all that it printed.
    #[error("{0}")]
    Said(String),
    #[error("cannot run {program}: {error}")]
    NotRun { program: String, error: std::io::Error },
    #[error("{0} did not answer in {secs} s", secs = TIMEOUT.as_secs())]
    TimedOut(String),
}

/// Returns its standard output.
pub async fn run(
    argv: &[String],
    dir: &Path,
    env: &[(String, String)],
) -> Result<String, HelperError> {
    let _turn = RUNNING.acquire().await;
    let program = &argv[0];
    let mut command = Command::new(program);
    command.args(&argv[1..]).envs(env.iter().cloned()).kill_on_drop(true).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    let output = async { spawn_aside(command, Some(dir.into())).await?.wait_with_output().await };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match tokio::time::timeout(TIMEOUT, output).await {
        Ok(Ok(output)) if output.status.success() => Ok(text(&output.stdout)),
        Ok(Ok(output)) => Err(HelperError::Said(text(&[output.stdout, output.stderr].concat()))),
        Ok(Err(error)) => Err(HelperError::NotRun { program: program.clone(), error }),
        Err(_) => Err(HelperError::TimedOut(program.clone())),
    }
}
