use std::io::IsTerminal;

use anyhow::{Result, ensure};

use super::attach::{self, Ending};
use super::context::Context;
use crate::protocol::hinted;
use crate::tui::{Outcome, Top};

pub async fn run(context: &Context) -> Result<()> {
    ensure!(
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal(),
        hinted(
            "top needs a terminal",
            "for a list, use `boxterm ls --all`, with --json for a script"
        )
    );
    let mut top = Top::new(context.client()?.quiet());
    while let Outcome::Attach { session, read_only } = top.run().await? {
        let id = session.target.clone();
        match attach::visit(session, read_only, context).await {
            Ok(Ending::Signalled) => break,
            Ok(Ending::Detached(_)) => top.notify(format!("detached from {id}")),
            Ok(Ending::SentAway(_, why)) => top.notify(format!("{id}: {why}")),
            Ok(Ending::Ended(exit, _)) => top.notify(format!("{id} ended: {}", exit.message)),
            Err(error) => top.notify(format!("{error:#}")),
        }
    }
    Ok(())
}
