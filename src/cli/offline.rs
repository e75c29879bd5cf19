//! What a server would answer, for a command that finds none running. It is the commands' only use
//! of the server's code, but for `serve`.

use anyhow::Result;

use super::context::Context;
use crate::protocol::{BoxInfo, SessionInfo};
use crate::server::{self, Environment};

pub async fn boxes(context: &Context) -> Result<Vec<BoxInfo>> {
    let config = context.config()?;
    config.read()?;
    Ok(server::list_boxes(&config, &Environment::own()).await?)
}

/// The sessions in the close history. Those that have not ended count as crashed, unless they are
/// durable or `are_kept` by a keeper.
pub fn sessions(context: &Context, are_kept: bool) -> Result<Vec<SessionInfo>> {
    Ok(server::stored_sessions(&context.paths()?.history(), are_kept))
}

/// The sessions whose shells may still be running in their boxes.
pub fn durable_shells(context: &Context) -> Result<Vec<SessionInfo>> {
    Ok(server::durable_shells(&context.paths()?.history()))
}
