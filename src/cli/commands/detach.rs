//! `boxterm detach`: disconnects a session's clients.

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::job_warning::job_warning;
use crate::cli::output::print_message;
use crate::protocol::{Target, counted};

// The arguments of `detach`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Only this client, as `boxterm clients` names it
    #[arg(long, value_name = "ID")]
    client: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    let sent = client.detach(&args.target.clone().into(), args.client).await?;
    print_message(&format!("detached {} from {}", counted(sent.len(), "client"), args.target));
    let session = client.session(&args.target.into()).await?;
    job_warning(&session, context)
        .filter(|_| session.clients == 0)
        .inspect(|warning| print_message(warning));
    Ok(())
}
