use anyhow::Result;

use super::context::Context;
use super::output::say;
use crate::client::ClientError;

pub async fn run(context: &Context) -> Result<()> {
    match context.client()?.stop().await {
        Err(ClientError::NoServer { socket, .. }) => {
            say(&format!("no server is running on {}", socket.display()))
        }
        stopped => drop(stopped?),
    }
    Ok(())
}
