use anyhow::Result;

use super::context::Context;
use super::output::{print, print_json, say};
use super::shell_choice::ShellChoice;
use crate::client::CaptureOptions;
use crate::protocol::Offset;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shell: ShellChoice,
    /// Print all that is kept: the scrollback, then the screen
    #[arg(long, conflicts_with = "since")]
    history: bool,
    /// Print the output after this offset
    #[arg(long, value_name = "OFFSET")]
    since: Option<Offset>,
    /// Keep colours and styles
    #[arg(long)]
    ansi: bool,
    /// Print the text as JSON, with the offset to go on from
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let options =
        CaptureOptions { history: args.history, since: args.since, ansi: args.ansi, peek: false };
    let client = context.client()?;
    let capture = client.capture(&args.shell.resolve(&client).await?, &options).await?;
    if capture.truncated {
        say(
            "warning: the start of that output has left the buffer; the server's --buffer sets its size",
        );
    }
    if args.json { print_json(&capture) } else { print(capture.text) }
}
