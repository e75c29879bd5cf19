//! `boxterm boxes`: lists the boxes that can be opened.

use anyhow::Result;

use crate::cli::caller::with_caller_env;
use crate::cli::context::Context;
use crate::cli::offline;
use crate::cli::output::{print, print_json, print_message, table};
use crate::client::{Client, ClientError};
use crate::protocol::BoxInfo;

// The arguments of `boxes`.
#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let mut boxes = list(context.client()?, context).await?;
    for BoxInfo { source, detail, .. } in boxes.extract_if(.., |found| found.is_unlisted()) {
        print_message(&format!("warning: {source} boxes are not listed: {detail}"));
    }
    if args.json {
        return print_json(&boxes);
    }
    let row = |found: BoxInfo| {
        let transport = found.transport.unwrap_or_else(|| "broken".into());
        [found.name, transport, found.source, found.sessions.to_string(), found.detail]
    };
    print(table(["BOX", "TRANSPORT", "SOURCE", "SESSIONS", "DETAIL"], boxes.into_iter().map(row)))
}

/// The server's boxes, or with no server those that one would have.
pub async fn list(client: Client, context: &Context) -> Result<Vec<BoxInfo>> {
    match with_caller_env(client).boxes().await {
        Err(ClientError::NoServer { .. } | ClientError::Away(_)) => offline::boxes(context).await,
        listed => Ok(listed?),
    }
}
