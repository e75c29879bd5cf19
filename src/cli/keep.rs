use anyhow::Result;

use super::context::Context;
use crate::protocol::{Keep, Target};

#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// How long to keep it with no client, such as 90s or 2h
    #[arg(value_name = "DUR|never")]
    keep: Keep,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    context.client()?.keep(&args.target.into(), args.keep).await?;
    Ok(())
}
