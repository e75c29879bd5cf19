use anyhow::Result;

use super::context::Context;
use super::kill::check_hung_up;
use super::output::say;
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
        // A wrapper goes on to stop the box, so this is no failure.
        Ok(ended) => {
            let left = ended.iter().filter_map(|session| check_hung_up(session).err());
            left.for_each(|left| say(&format!("warning: {left}")));
            Ok(())
        }
        Err(ClientError::NoServer { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
