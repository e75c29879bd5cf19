use anyhow::Result;

use super::autostart::start_server;
use super::context::Context;
use super::output::say;
use crate::client::ClientError;
use crate::protocol::counted;

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let server = match client.stop().await {
        Err(ClientError::NoServer { socket, .. }) => {
            say(&format!("no server is running on {}", socket.display()));
            return Ok(());
        }
        // It takes a server to end each kind of shell, and to record why.
        Err(ClientError::Away(_)) => {
            start_server(context, &client).await?;
            client.stop().await?
        }
        stopped => stopped?,
    };
    let ended =
        server.stopped_sessions.map(|count| format!(", and ended {}", counted(count, "shell")));
    say(&format!("stopped the server{}", ended.unwrap_or_default()));
    Ok(())
}
