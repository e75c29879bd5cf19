//! `boxterm serve`: runs a server in the foreground.

use anyhow::{Result, ensure};

use crate::cli::context::Context;
use crate::cli::output::print;
use crate::config::{Options, Settings};
use crate::protocol::hinted;
use crate::server::{self, Startup};

// The arguments of `serve`.
#[derive(clap::Args)]
pub struct Args {
    /// Leave the caller's terminal, as a server that is started on demand does
    #[arg(long, hide = true)]
    background: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let is_on_demand = args.background;
    serve(args, context).inspect_err(|error| {
        // For the command that started us, if it is still there.
        if is_on_demand {
            let _ = print(format!("{error:#}\n"));
        }
    })
}

fn serve(args: Args, context: &Context) -> Result<()> {
    ensure!(
        context.flags.server.is_none(),
        hinted("--server names a server to use", "to be one on TCP, give --listen")
    );
    let settings = Settings::new(args.options, context.config()?)?;
    server::run(Startup {
        settings,
        paths: context.paths()?,
        token: context.token()?,
        background: args.background,
    })
}
