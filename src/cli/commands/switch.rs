//! `boxterm switch`: sends the terminal that leads this session to another.

use anyhow::{Context as _, Result};

use crate::cli::context::{Context, variable};
use crate::client::SessionRef;
use crate::protocol::{Instance, Invalid, PREVIOUS_SESSION, Target, hinted};

// The arguments of `switch`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME, or - for the previous session
    #[arg(value_parser = destination)]
    target: String,
}

fn destination(text: &str) -> Result<String, Invalid> {
    if text != PREVIOUS_SESSION {
        text.parse::<Target>()?;
    }
    Ok(text.into())
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (name, instance) = variable("BOXTERM_SESSION")
        .zip(variable("BOXTERM_INSTANCE"))
        .context(hinted("this shell is not in a session", "use `boxterm attach`"))?;
    let here = SessionRef { target: name.parse()?, instance: Some(Instance(instance)) };
    // Whatever server the other commands are pointed at, this session is on this machine.
    let client = context.local_client()?;
    client.check_release("switch").await?;
    Ok(client.switch(&here, args.target).await?)
}
