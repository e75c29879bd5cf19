//! `boxterm keep`: changes how long a session is kept.

use anyhow::Result;

use crate::cli::common_args::switch;
use crate::cli::context::Context;
use crate::protocol::{Keep, SessionChange, Target};

// The arguments of `keep`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// How long to keep it with no client, such as 90s or 2h
    #[arg(value_name = "DUR|never", required_unless_present_any = ["while_busy", "no_while_busy"])]
    keep: Option<Keep>,
    /// Pause the timer while a job is running or output keeps coming
    #[arg(long, overrides_with = "no_while_busy")]
    while_busy: bool,
    /// Let the timer run even then
    #[arg(long)]
    no_while_busy: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (client, keep_while_busy) =
        (context.client()?, switch(args.while_busy, args.no_while_busy));
    client.keep(&args.target.into(), SessionChange { keep: args.keep, keep_while_busy }).await?;
    Ok(())
}
