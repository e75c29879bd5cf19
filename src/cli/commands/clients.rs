//! `boxterm clients`: lists a session's clients.

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message, table};
use crate::protocol::{ClientInfo, Target, Timestamp, short_duration};

// The arguments of `clients`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    pub target: Target,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    let clients = client.clients(&args.target.clone().into()).await?;
    if args.json {
        return print_json(&clients);
    }
    if clients.is_empty() {
        print_message(&format!("{} has no clients", args.target));
        return Ok(());
    }
    let row = |client: &ClientInfo| {
        [
            client.id.clone(),
            client.actor.to_string(),
            client.from.clone(),
            format!("{} ago", short_duration(Timestamp::now().secs_since(client.since))),
            client.size().map_or("-".into(), |size| size.to_string()),
            client.role().into(),
        ]
    };
    print(table(["CLIENT", "WHO", "FROM", "SINCE", "SIZE", "ROLE"], clients.iter().map(row)))
}
