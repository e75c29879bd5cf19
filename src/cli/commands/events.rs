//! `boxterm events`: prints each event as a line of JSON.

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::output::{print, print_message};
use crate::client::{ClientError, Reconnect};
use crate::protocol::{Event, EventKind};

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let mut events = client.events().await?;
    loop {
        match events.next_line().await {
            Ok(None) => return Ok(()),
            Ok(Some(line)) => {
                print(&line)?;
                let kind = serde_json::from_slice::<Event>(&line).map(|event| event.kind);
                if !matches!(kind, Ok(EventKind::Restarting)) {
                    continue;
                }
            }
            Err(ClientError::Cut(_)) if !client.is_local() || client.endpoint.has_keeper() => {
                print_message("warning: the server went away, so events may be missing here")
            }
            Err(error) => return Err(error.into()),
        }
        events = Reconnect::repeat(&client, async || client.events().await).await?;
    }
}
