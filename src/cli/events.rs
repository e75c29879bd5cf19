use anyhow::Result;

use super::context::Context;
use super::output::print;
use crate::protocol::{Event, EventKind};

pub async fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let mut events = client.events().await?;
    while let Some(line) = events.next_line().await? {
        print(&line)?;
        if serde_json::from_slice::<Event>(&line)
            .is_ok_and(|event| event.kind == EventKind::Restarting)
        {
            events = client.events().await?;
        }
    }
    Ok(())
}
