use std::time::Duration;

use anyhow::Result;

use super::context::Context;
use super::output::{print, print_json, say};
use crate::protocol::{ShareRequest, Target, parse_duration, printable};

#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Let the link watch, but not type or resize
    #[arg(long)]
    read_only: bool,
    /// How long the link lasts [default: 1h]
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    ttl: Option<Duration>,
    /// Print the URL, token and expiry as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let ttl = args.ttl.map(|ttl| humantime::format_duration(ttl).to_string());
    let request = ShareRequest { read_only: args.read_only, ttl };
    let share = context.client()?.share(&args.target.clone().into(), &request).await?;
    if args.json {
        return print_json(&share);
    }
    let may = if args.read_only { "watch" } else { "type into" };
    say(&format!("anyone with this link can {may} {} until {}", args.target, share.expires_at));
    print(printable(&share.url) + "\n")
}
