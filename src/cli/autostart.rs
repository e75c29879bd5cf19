//! Starts a local server in the background when a command needs one.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};

use super::context::Context;
use crate::client::{Client, ClientError};
use crate::os::paths::ServerPaths;
use crate::protocol::{Hinted, hinted};

const START_WITHIN: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(5);
/// A longer log is moved aside when a server starts.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Two at once both start one; the server's lock lets one live, and both then connect to it.
pub async fn ensure_server(context: &Context, client: &Client) -> Result<()> {
    if !client.is_local() || !is_missing(client).await {
        return Ok(());
    }
    start_on_demand(context, client).await
}

/// Fails if the config forbids it.
pub async fn start_on_demand(context: &Context, client: &Client) -> Result<()> {
    let (config, paths) = (context.config()?, context.paths()?);
    ensure!(
        config.read()?.autostart != Some(false),
        hinted(
            format!(
                "no server is running on {}, and {} says autostart = false",
                paths.socket.display(),
                config.path.display()
            ),
            "start its service, or run `boxterm serve`"
        )
    );
    start_server(context, client).await
}

async fn is_missing(client: &Client) -> bool {
    matches!(
        client.endpoint.connect().await,
        Err(ClientError::NoServer { .. } | ClientError::Away(_))
    )
}

/// Starts one even with `autostart = false`.
pub async fn start_server(context: &Context, client: &Client) -> Result<()> {
    let paths = context.paths()?;
    paths.create_dir()?;
    let log = open_log(&paths.log());
    let log_hint = log.is_some().then(|| format!("its log is {}", paths.log().display()));
    let mut server = spawn(context, &paths, log)?;
    let give_up_at = Instant::now() + START_WITHIN;
    while is_missing(client).await {
        let why = match server.try_wait()? {
            Some(status) if is_missing(client).await => {
                Some(start_error(&mut server).unwrap_or(status.to_string()))
            }
            _ => (Instant::now() > give_up_at)
                .then(|| format!("it is not listening after {} s", START_WITHIN.as_secs())),
        };
        if let Some(why) = why {
            let message = format!("the server did not start: {why}");
            bail!(Hinted { message, hints: log_hint.into_iter().collect() });
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
    // It is our child for as long as we run, and must not linger as a zombie.
    std::thread::spawn(move || server.wait());
    Ok(())
}

fn spawn(context: &Context, paths: &ServerPaths, log: Option<File>) -> Result<Child> {
    let mut command = Command::new(crate::os::paths::own_program());
    command.args(["serve", "--background", "--socket"]).arg(&paths.socket);
    if let Some(config) = context.given_config() {
        command.env("BOXTERM_CONFIG", std::path::absolute(config)?);
    }
    if let Some(token_file) = &context.flags.token_file {
        command.arg("--token-file").arg(std::path::absolute(token_file)?);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped());
    command.stderr(log.map_or_else(Stdio::null, Stdio::from));
    command.spawn().context("cannot start the server")
}

/// Having nowhere to log is no reason to go without a shell.
fn open_log(path: &Path) -> Option<File> {
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        let _ = std::fs::rename(path, path.with_added_extension("old"));
    }
    OpenOptions::new().create(true).append(true).mode(0o600).open(path).ok()
}

/// A server in the background gives its error on standard output too, since it may have no log.
fn start_error(server: &mut Child) -> Option<String> {
    let said = std::io::read_to_string(server.stdout.take()?).ok()?;
    Some(said.trim().to_owned()).filter(|said| !said.is_empty())
}
