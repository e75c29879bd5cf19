//! `run`: its arguments, its signals, and what it prints.

mod call;
mod input;

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use call::Call;

use crate::cli::autostart::ensure_server;
use crate::cli::caller::{caller, with_surroundings};
use crate::cli::common_args::ShellArgs;
use crate::cli::context::Context;
use crate::cli::output::{print, print_json, say};
use crate::client::ClientError;
use crate::protocol::{
    API_LEVEL_WITH_RUN_INPUT, RunEnd, ShellOptions, Target, TerminalRequest, hinted, parse_duration,
};

#[derive(clap::Args)]
#[command(mut_arg("cmd", |arg| arg.value_name("COMMAND").help(
    "One argument is shell text, and several are words; with none, standard input is the script"
)))]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Interrupt the command, or stop waiting for a turn, after this long; the status is then 124
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Give standard input to the command. It is read to its end first, and may be 12 MiB
    #[arg(long, requires = "cmd")]
    stdin: bool,
    /// Print the output, the status and how long it took as JSON, at the end
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shell: ShellArgs,
}

#[derive(Serialize)]
struct Report {
    output: String,
    #[serde(flatten)]
    end: RunEnd,
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let mut shell = ShellOptions::from(args.shell);
    let body = input::read(&std::mem::take(&mut shell.cmd), args.stdin)?;
    let client = with_surroundings(context.client()?);
    ensure_server(context, &client).await?;
    // It would take the input for part of the script, and run it.
    let is_too_old = args.stdin && client.server().await?.api < API_LEVEL_WITH_RUN_INPUT;
    ensure!(
        !is_too_old,
        hinted(
            "the server is too old for --stdin",
            "`boxterm restart` upgrades it, and keeps its shells"
        )
    );
    let (target, caller) = (args.target.clone(), caller(&client));
    let request = TerminalRequest { shell, caller, ack: true, ..TerminalRequest::new(target) };
    let (call, mut output) = (Call::new(client, request, body, args.timeout), Vec::new());
    let take = async |bytes: Vec<u8>| match args.json {
        true => Ok(output.write_all(&bytes)?),
        // On a thread of its own, so that Ctrl-C is heard while a reader pauses.
        false => tokio::task::spawn_blocking(|| print(bytes)).await?,
    };
    let ended = tokio::select! {
        biased;
        signalled = pass_on_signals(&call) => signalled.map(Err),
        end = call.follow(take) => end.map(Ok),
    };
    // It must not go on printing for a reader that has gone.
    let is_abandoned = ended.as_ref().is_err_and(|error| !error.is::<ClientError>());
    call.leave(is_abandoned).await;
    let end = match ended? {
        Ok(end) => end,
        Err(status) => return Ok(status),
    };
    if let Some(message) = &end.message {
        say(&format!("{}{}: {message}", if end.failed { "error: " } else { "" }, args.target));
    }
    let status = end.status;
    if args.json {
        let output = String::from_utf8(output).unwrap_or_else(|error| {
            say("warning: some of the output is not UTF-8, and stands as U+FFFD; without --json it is exact");
            String::from_utf8_lossy(error.as_bytes()).into()
        });
        print_json(&Report { output, end })?;
    }
    Ok(status)
}

/// Each interrupts the command. Returns our exit status, once we are to stop waiting for it.
async fn pass_on_signals(call: &Call) -> Result<u8> {
    let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()];
    let (mut interrupts, mut terminations) = (signal(interrupt)?, signal(terminate)?);
    let mut is_first = true;
    loop {
        let kind = tokio::select! {
            _ = interrupts.recv() => interrupt,
            _ = terminations.recv() => terminate,
        };
        let is_passed_on = call.interrupt().await;
        if !is_passed_on || kind == terminate || !std::mem::take(&mut is_first) {
            say("the command may still be running in the shell");
            return Ok(128 + kind.as_raw_value() as u8);
        }
    }
}
