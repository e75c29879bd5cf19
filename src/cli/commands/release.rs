//! `boxterm release`: ends every session of a box.

use anyhow::Result;

use super::kill::check_hung_up;
use crate::cli::context::Context;
use crate::cli::output::print_message;
use crate::cli::suggest::{corrected, other_boxes};
use crate::client::ClientError;

// The arguments of `release`.
#[derive(clap::Args)]
pub struct Args {
    /// The box, which need not exist any more
    #[arg(value_name = "BOX", value_parser = crate::cli::common_args::box_name)]
    box_name: String,
    /// Give box_stopped as the reason, not box_released
    #[arg(long)]
    stopped: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (client, name) = (context.client()?, &args.box_name);
    match client.release(name, args.stopped).await {
        Ok(ended) if ended.is_empty() => {
            let hints = other_boxes(&client, name, |meant| corrected("release", name, meant)).await;
            if !hints.is_empty() {
                print_message(&format!("{name} has no sessions{hints}"));
            }
            Ok(())
        }
        // A wrapper goes on to stop the box, so this is no failure.
        Ok(ended) => {
            let left = ended.iter().filter_map(|session| check_hung_up(session).err());
            left.for_each(|left| print_message(&format!("warning: {left}")));
            Ok(())
        }
        Err(ClientError::NoServer { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
