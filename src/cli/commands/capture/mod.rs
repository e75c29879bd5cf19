//! `boxterm capture`.

mod follow;

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::output::{print, print_json, say};
use crate::cli::shell_choice::ShellChoice;
use crate::client::CaptureOptions;
use crate::protocol::{Capture, Offset};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub shell: ShellChoice,
    /// Print all that is kept: the scrollback, then the screen
    #[arg(long, conflicts_with = "since")]
    history: bool,
    /// Print the output after this offset
    #[arg(long, value_name = "OFFSET")]
    since: Option<Offset>,
    /// Go on printing the output as it comes, until the session ends
    #[arg(short, long)]
    follow: bool,
    /// Keep colours and styles
    #[arg(long)]
    ansi: bool,
    /// Print the text as JSON, with the cursor, the size and the offset to go on from
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let options =
        CaptureOptions { history: args.history, since: args.since, ansi: args.ansi, peek: false };
    let client = context.client()?;
    let session = args.shell.resolve(&client).await?;
    let show = |capture: Capture| {
        if capture.truncated {
            say(
                "warning: some of that output has left the buffer; the server's --buffer sets its size",
            );
        }
        if args.json { print_json(&capture) } else { print(capture.text) }
    };
    match args.follow {
        true => follow::run(&client, &session, options, show).await,
        false => show(client.capture(&session, &options).await?),
    }
}
