//! `boxterm new`: starts a session without attaching.

use anyhow::Result;

use crate::cli::autostart::ensure_server;
use crate::cli::caller::{caller, with_caller_env};
use crate::cli::common_args::ShellArgs;
use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message};
use crate::protocol::{NewSession, Size, Target, printable};

// The arguments of `new`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// The shell's size until a client attaches [default: 80x24]
    #[arg(long, value_name = "COLSxROWS")]
    size: Option<Size>,
    /// Print the session as JSON, instead of its name
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shell: ShellArgs,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let client = with_caller_env(context.client()?);
    ensure_server(context, &client).await?;
    let new = NewSession {
        box_name: args.target.box_name,
        session: Some(args.target.session),
        cols: args.size.map(|size| size.cols.into()),
        rows: args.size.map(|size| size.rows.into()),
        shell: args.shell.into(),
        caller: caller(&client),
    };
    let info = client.create(&new).await?;
    info.warning.iter().for_each(|warning| print_message(&format!("warning: {warning}")));
    if args.json { print_json(&info) } else { print(printable(&info.name()) + "\n") }
}
