//! `boxterm rename`: gives a live session another name in its box.

use anyhow::{Result, ensure};

use crate::cli::context::Context;
use crate::client::SessionRef;
use crate::protocol::{Target, hinted, split_server};

// The arguments of `rename`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Its new name
    name: String,
}

pub async fn run(Args { target, name }: Args, context: &Context) -> Result<()> {
    let (server, name) = split_server(&name);
    let (box_name, name) = name.split_once('/').unwrap_or((&target.box_name, name));
    ensure!(
        box_name == target.box_name && (server.is_none() || server == target.server.as_deref()),
        hinted(format!("{target} cannot move to another box"), "give only its new name")
    );
    let (new, client) = (Target::new(box_name, name)?, context.client()?);
    client.check_release("rename").await?;
    // By its instance, so that a request which is repeated after a restart still finds it.
    let session = SessionRef::from(&client.session(&target.into()).await?);
    client.rename(&session, new.session).await?;
    Ok(())
}
