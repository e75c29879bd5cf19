//! The command line: its arguments, and what the commands share.

mod all_servers;
mod args;
mod attach;
mod autostart;
mod caller;
mod commands;
mod common_args;
mod context;
mod copy;
mod job_warning;
#[cfg(test)]
mod man;
mod offline;
mod output;
mod secret_args;
mod socket_relay;
mod suggest;

use std::process::ExitCode;

use anyhow::{Error, Result};
use clap::{ArgMatches, FromArgMatches};
use futures_util::FutureExt;

use args::{Cli, CliCommand};
use commands::*;
use context::Context;
use suggest::{Names, corrected, with_suggestions};

use crate::os::paths::ServerPaths;
use crate::protocol::{STATUS_FAILURE, split_server};
use crate::{client, durable, keeper, server};

pub fn main() -> ExitCode {
    if let Some(status) = run_as_helper() {
        return status;
    }
    let matches = args::grouped_command().get_matches_from(secret_args::arguments());
    secret_args::hide(&matches);
    let Cli { command, global } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let failure = match command {
        // These pass on the shell's status, so their own failure needs one that shells rarely use.
        CliCommand::Attach(_) | CliCommand::Run(_) | CliCommand::Exec(_) | CliCommand::Wait(_) => {
            STATUS_FAILURE
        }
        CliCommand::Grep(_) => grep::STATUS_TROUBLE,
        _ => 1,
    };
    let (context, is_for_user) = (
        Context::new(global, named_server(&matches)),
        !matches!(command, CliCommand::Completions(_) | CliCommand::Serve(_)),
    );
    let result = run(command, &context).or_else(|error| {
        match with_name_corrected(&error, &matches, &context) {
            Some(corrected) => run(corrected, &context),
            None => Err(error),
        }
    });
    let result = result.or_else(|error| match suggest::is_unknown_name(&error) {
        true => block_on(async { Err(add_suggestions(error, &matches, &context).await) }),
        false => Err(error),
    });
    if is_for_user {
        context.warn_of_config(result.as_ref().err());
    }
    match result {
        Ok(status) => status.into(),
        Err(error) if error.is::<output::ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(&error);
            failure.into()
        }
    }
}

/// The keeper, a bridge and the helpers for ssh are this binary too. `None` if it was run as none of them.
fn run_as_helper() -> Option<ExitCode> {
    Some(match &Vec::from_iter(std::env::args_os())[..] {
        [name, socket] if name == keeper::NAME => {
            let ran = keeper::run(ServerPaths { socket: socket.into() });
            if ran.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        [_, flag, program, args @ ..] if flag == server::NO_HANGUP_FLAG => {
            let error = anyhow::Error::new(server::exec_without_hangup(program, args));
            output::print_error(&error.context(format!("cannot run {}", program.display())));
            ExitCode::FAILURE
        }
        [_, flag] if flag == durable::FLAG => {
            durable::run().inspect_err(output::print_error).unwrap_or(ExitCode::FAILURE)
        }
        [_, flag] if flag == client::STDIO_FLAG => socket_relay::run()
            .inspect_err(output::print_error)
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
        [_, prompt] => {
            let socket = std::env::var_os(durable::ASK_VARIABLE)?;
            durable::ask(socket.as_ref(), prompt).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
        _ => return None,
    })
}

/// The `SERVER::` of a command's target or box.
fn named_server(matches: &ArgMatches) -> Option<String> {
    let (_, args) = matches.subcommand()?;
    let given =
        ["target", "box_name"].into_iter().find_map(|id| args.try_get_raw(id).ok()??.next())?;
    split_server(given.to_str()?).0.map(Into::into)
}

/// For a command that only looks, and has failed on a name that can mean just one session.
fn with_name_corrected(
    error: &Error,
    matches: &ArgMatches,
    context: &Context,
) -> Option<CliCommand> {
    let mut command = Cli::from_arg_matches(matches).ok()?.command;
    let target = match &mut command {
        _ if !suggest::is_unknown_name(error) => return None,
        CliCommand::Capture(args) => &mut args.shell.target,
        CliCommand::Wait(args) => &mut args.shell.as_mut()?.target,
        CliCommand::Clients(args) => &mut args.target,
        _ => return None,
    };
    *target =
        block_on(async { Ok(suggest::session_meant(&context.client()?, target).await) }).ok()??;
    Some(command)
}

async fn add_suggestions(error: Error, matches: &ArgMatches, context: &Context) -> Error {
    let given = matches.subcommand().and_then(|(command, args)| {
        let word = args.try_get_raw("target").ok()??.next()?.to_str()?;
        Some((command, word, word.parse().ok()?, context.client().ok()?))
    });
    let Some((command, word, target, client)) = given else { return error };
    let may_start = ["attach", "new", "run", "switch", "put", "get"].contains(&command);
    let names = if may_start { Names::all(&client).await } else { Names::live(&client).await };
    let meant = names.meant_by(&target, may_start).into_iter();
    with_suggestions(error, meant.map(|meant| corrected(command, word, &meant.to_string())))
}

fn run(command: CliCommand, context: &Context) -> Result<u8> {
    context.check_config_exists()?;
    match command {
        CliCommand::Attach(args) => return block_on(attach::run(args, context)),
        CliCommand::Run(args) => return block_on(run::run(args, context)),
        CliCommand::Exec(args) => return block_on(exec::run(args, context)),
        CliCommand::Wait(args) => return block_on(wait::run(args, context)),
        CliCommand::Kill(args) => return block_on(kill::run(args, context)),
        CliCommand::Grep(args) => return block_on(grep::run(args, context)),
        CliCommand::Ls(args) => return block_on(ls::run(args, context)),
        CliCommand::Events(args) => return block_on(events::run(args, context)),
        CliCommand::Serve(args) => serve::run(*args, context),
        CliCommand::Completions(args) => completions::run(&args, context),
        CliCommand::Boxes(args) => block_on(boxes::run(args, context)),
        CliCommand::Top => block_on(top::run(context)),
        CliCommand::Switch(args) => block_on(switch::run(args, context)),
        CliCommand::New(args) => block_on(new::run(args, context)),
        CliCommand::Release(args) => block_on(release::run(args, context)),
        CliCommand::Keep(args) => block_on(keep::run(args, context)),
        CliCommand::Rename(args) => block_on(rename::run(args, context)),
        CliCommand::Label(args) => block_on(label::run(args, context)),
        CliCommand::Clients(args) => block_on(clients::run(args, context)),
        CliCommand::Detach(args) => block_on(detach::run(args, context)),
        CliCommand::Send(args) => block_on(send::run(args, context)),
        CliCommand::Capture(args) => block_on(capture::run(args, context)),
        CliCommand::Put(args) => block_on(put::run(args, context)),
        CliCommand::Get(args) => block_on(get::run(args, context)),
        CliCommand::Share(args) => block_on(share::run(args, context)),
        CliCommand::Token(command) => block_on(token::run(command, context)),
        CliCommand::Recordings(args) => block_on(recordings::run(args, context)),
        CliCommand::Stop => block_on(stop::run(context)),
        CliCommand::Restart => block_on(restart::run(context)),
    }
    .map(|()| 0)
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Boxed, or the runtime would be compiled anew for each command.
    let result = runtime.block_on(command.boxed_local());
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
