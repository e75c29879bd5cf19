//! `boxterm label`: sets and removes the labels of a live session.

use anyhow::Result;

use crate::cli::context::Context;
use crate::protocol::{Invalid, Target, check_name, parse_label};

// The arguments of `label`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// A label to set, or with K- one to remove
    #[arg(value_name = "K=V", required = true, value_parser = change)]
    changes: Vec<(String, Option<String>)>,
}

fn change(text: &str) -> Result<(String, Option<String>), Invalid> {
    match text.strip_suffix('-').filter(|key| !key.contains('=')) {
        Some(key) => check_name("label", key).map(|()| (key.into(), None)),
        None => parse_label(text).map(|(key, value)| (key, Some(value))),
    }
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = context.client()?;
    client.check_release("label").await?;
    client.label(&args.target.into(), &args.changes.into_iter().collect()).await?;
    Ok(())
}
