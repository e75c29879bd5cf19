//! `boxterm stop`: ends every shell and the server.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::autostart::start_server;
use crate::cli::context::Context;
use crate::cli::offline;
use crate::cli::output::print_message;
use crate::client::{Client, ClientError};
use crate::protocol::{LinkState, SessionInfo, counted};

/// How long a server that is started only to end durable shells gets to reach their boxes.
const LINKS_WITHIN: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(50);

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let in_boxes = || match client.is_local() {
        true => offline::durable_shells(context).unwrap_or_default(),
        false => Vec::new(),
    };
    let server = match client.stop().await {
        Err(ClientError::NoServer { socket, .. }) if in_boxes().is_empty() => {
            print_message(&format!("no server is running on {}", socket.display()));
            return Ok(());
        }
        // It takes a server to end each kind of shell, and to record why.
        Err(ClientError::NoServer { .. } | ClientError::Away(_)) => {
            start_server(context, &client).await?;
            await_links(&client, in_boxes).await?;
            client.stop().await?
        }
        stopped => stopped?,
    };
    let ended =
        server.stopped_sessions.map(|count| format!(", and ended {}", counted(count, "shell")));
    print_message(&format!("stopped the server{}", ended.unwrap_or_default()));
    for SessionInfo { id, .. } in in_boxes() {
        print_message(&format!(
            "warning: the box of {id} cannot be reached; the next server hangs it up"
        ));
    }
    Ok(())
}

async fn await_links(client: &Client, in_boxes: impl Fn() -> Vec<SessionInfo>) -> Result<()> {
    let give_up_at = Instant::now() + LINKS_WITHIN;
    loop {
        let mut reached = client.sessions(None, 0).await?;
        reached.retain(|live| live.link == Some(LinkState::Up));
        let is_reached =
            |shell: &SessionInfo| reached.iter().any(|it| it.instance == shell.instance);
        if in_boxes().iter().all(is_reached) || Instant::now() > give_up_at {
            return Ok(());
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}
