use anyhow::Result;

use super::autostart::start_server;
use super::context::Context;
use super::output::say;
use crate::client::ClientError;

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    match client.stop().await {
        Err(ClientError::NoServer { socket, .. }) => {
            say(&format!("no server is running on {}", socket.display()))
        }
        // It takes a server to end each kind of shell, and to record why.
        Err(ClientError::Away(_)) => {
            start_server(context, &client).await?;
            client.stop().await?;
        }
        stopped => drop(stopped?),
    }
    Ok(())
}
