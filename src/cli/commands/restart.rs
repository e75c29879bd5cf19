//! `boxterm restart`: replaces the server with the binary on disk.

use anyhow::{Context as _, Result, bail};

use crate::cli::context::Context;
use crate::cli::output::print_message;

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let before = client.restart().await?;
    // Nothing is accepted now until the restart is done or given up.
    let after = client.server().await.context("the new server does not answer; see its log")?;
    if after.restarts == before.restarts {
        bail!(after.restart_error.unwrap_or_else(|| "the server was not restarted".into()));
    }
    print_message(&format!(
        "restarted as boxterm {}; sessions kept: {}",
        after.version, after.sessions
    ));
    Ok(())
}
