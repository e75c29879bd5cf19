//! `boxterm kill`: ends sessions.

use anyhow::{Result, bail, ensure};
use futures_util::StreamExt;

use crate::cli::context::Context;
use crate::cli::output::{print_error, print_message};
use crate::cli::suggest::{Names, is_unknown_name, with_suggestions};
use crate::protocol::{SessionInfo, Target};

/// Each may take a moment to hang up.
const AT_ONCE: usize = 16;

// The arguments of `kill`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<Target>,
}

/// One that fails does not spare the others.
pub async fn run(args: Args, context: &Context) -> Result<u8> {
    // Before any is killed, so that a wrong name of a server costs nothing.
    for target in &args.targets {
        ensure!(
            target.server.is_none() || context.flags.server.is_none(),
            "give --server or {target}, not both"
        );
        context.client_for(target.server.as_deref())?.log_in()?;
    }
    let kill = async |target: Target| {
        let client = &context.client_for(target.server.as_deref())?;
        let killed = client.kill(&target.clone().into()).await;
        match killed.map_err(Into::into).and_then(|ended| check_hung_up(&ended)) {
            Err(error) if is_unknown_name(&error) => {
                let command = |meant| format!("boxterm kill {meant}{}", context.flags_to_repeat());
                let meant = Names::live(client).await.meant_by(&target, false);
                Err(with_suggestions(error, meant.into_iter().map(command)))
            }
            result => result,
        }
    };
    let kills = args.targets.into_iter().map(kill);
    let mut results = futures_util::stream::iter(kills).buffered(AT_ONCE);
    let mut status = 0;
    while let Some(result) = results.next().await {
        if let Err(error) = result {
            print_error(&error);
            status = 1;
        }
    }
    Ok(status)
}

/// Fails for a session whose shell may have been left in its box for good.
pub fn check_hung_up(ended: &SessionInfo) -> Result<()> {
    match ended.close.as_ref().filter(|close| close.left_running) {
        Some(close) if ended.link.is_some() => {
            print_message(&format!("warning: {}: {}", ended.id, close.message));
            Ok(())
        }
        Some(close) => bail!("{}: {}", ended.id, close.message),
        None => Ok(()),
    }
}
