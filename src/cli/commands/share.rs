//! `boxterm share`: makes, lists and revokes shared links.

use std::time::Duration;

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::output::{expiry, print, print_json, print_message, table};
use crate::client::Client;
use crate::protocol::{LinkInfo, ShareRequest, Target, parse_ttl, printable};

// The arguments of `share`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    #[arg(required_unless_present_any = ["list", "revoke"])]
    target: Option<Target>,
    /// Let the link watch, but not type or resize
    #[arg(long)]
    read_only: bool,
    /// How long the link lasts [default: 1h]
    #[arg(long, value_name = "DUR", value_parser = parse_ttl)]
    ttl: Option<Duration>,
    /// List the links that are open, or one session's
    #[arg(long, conflicts_with_all = ["read_only", "ttl"])]
    list: bool,
    /// End this link, and close its connections
    #[arg(long, value_name = "ID", conflicts_with_all = ["target", "read_only", "ttl", "list"])]
    revoke: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    match (&args.revoke, &args.target) {
        (Some(id), _) => {
            let link = client.revoke_link(id).await?;
            print_message(&format!("revoked the link to {}/{}", link.box_name, link.session));
            if args.json { print_json(&link) } else { Ok(()) }
        }
        (None, Some(target)) if !args.list => add(target, &args, &client).await,
        (None, _) => list(&args, &client).await,
    }
}

async fn add(target: &Target, args: &Args, client: &Client) -> Result<()> {
    let ttl = args.ttl.map(|ttl| humantime::format_duration(ttl).to_string());
    let request = ShareRequest { read_only: args.read_only, ttl };
    let share = client.share(&target.clone().into(), &request).await?;
    if args.json {
        return print_json(&share);
    }
    let may = if args.read_only { "watch" } else { "type into" };
    print_message(&format!("anyone with this link can {may} {target} until {}", share.expires_at));
    print(printable(&share.url) + "\n")
}

async fn list(args: &Args, client: &Client) -> Result<()> {
    let mut links = client.links().await?;
    let session = |link: &LinkInfo| format!("{}/{}", link.box_name, link.session);
    links.retain(|link| {
        args.target.as_ref().is_none_or(|target| {
            (&target.box_name, &target.session) == (&link.box_name, &link.session)
        })
    });
    if args.json {
        return print_json(&links);
    }
    if links.is_empty() {
        print_message("no links are open");
        return Ok(());
    }
    let row = |link: &LinkInfo| {
        let may = match link {
            LinkInfo { ended: true, .. } => "see how it ended",
            LinkInfo { read_only: true, .. } => "watch",
            _ => "type",
        };
        [
            link.id.clone(),
            session(link),
            may.into(),
            expiry(Some(link.expires_at)),
            link.made_by.to_string(),
        ]
    };
    print(table(["LINK", "SESSION", "MAY", "EXPIRES", "MADE BY"], links.iter().map(row)))
}
