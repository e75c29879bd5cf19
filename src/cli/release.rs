use anyhow::Result;

use super::context::Context;
use crate::client::ClientError;

#[derive(clap::Args)]
pub struct Args {
    /// The box, which need not exist any more
    #[arg(value_name = "BOX", value_parser = super::common_args::box_name)]
    box_name: String,
    /// Give box_stopped as the reason, not box_released
    #[arg(long)]
    stopped: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    match context.client()?.release(&args.box_name, args.stopped).await {
        Ok(_) | Err(ClientError::NoServer { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
