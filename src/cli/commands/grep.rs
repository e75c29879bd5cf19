//! `boxterm grep`: searches the kept output of all sessions.

use anyhow::{Context as _, Result};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use regex::RegexBuilder;
use serde::Serialize;

use crate::cli::all_servers;
use crate::cli::context::Context;
use crate::cli::output::{print, print_error, print_json, print_message};
use crate::cli::suggest::sessions_in;
use crate::client::{CaptureOptions, Client, SessionRef};
use crate::protocol::{ErrorCode, Instance, SessionInfo, State, counted, printable};

/// As with grep(1).
const STATUS_NO_MATCH: u8 = 1;
pub const STATUS_TROUBLE: u8 = 2;
const AT_ONCE: usize = 4;

// The arguments of `grep`.
#[derive(clap::Args)]
pub struct Args {
    /// A Rust regex, which is tried on each line
    pattern: String,
    /// Only this box's sessions, or with SERVER:: alone that server's
    #[arg(value_name = "BOX", value_parser = crate::cli::common_args::box_or_server)]
    box_name: Option<String>,
    /// Match upper and lower case alike
    #[arg(short, long)]
    ignore_case: bool,
    /// Ask every server in the config, and this machine's; the status is 2 if one does not answer
    #[arg(long)]
    all_servers: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

/// One matching line, as `--json` prints it.
#[derive(Serialize)]
struct Match<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<&'a str>,
    id: &'a str,
    instance: &'a Instance,
    state: State,
    /// From 1, in what `capture --history` prints.
    line: usize,
    text: String,
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let pattern = RegexBuilder::new(&args.pattern).case_insensitive(args.ignore_case).build()?;
    let (clients, box_name) = (
        all_servers::clients(args.all_servers, context)?,
        args.box_name.filter(|name| !name.is_empty()),
    );
    let listings = match args.all_servers {
        true => {
            join_all(
                clients
                    .iter()
                    .map(|client| all_servers::ask(client, all_sessions(client, box_name.clone()))),
            )
            .await
        }
        false => vec![Some(sessions_in(&clients[0], box_name, usize::MAX).await?)],
    };
    let options = &CaptureOptions { history: true, peek: true, ..CaptureOptions::default() };
    let mut captures =
        stream::select_all(clients.iter().zip(&listings).map(|(client, sessions)| {
            let capture = move |info| async move {
                (client, info, client.capture(&SessionRef::from(info), options).await)
            };
            let with_output =
                sessions.iter().flatten().filter(|info: &&SessionInfo| info.bytes_out > 0);
            stream::iter(with_output).map(capture).buffered(AT_ONCE)
        }));
    let (mut for_json, mut has_match, mut has_failed, mut cut) =
        (Vec::new(), false, listings.contains(&None), 0);
    while let Some((client, info, captured)) = captures.next().await {
        let name = info.name();
        let capture = match captured {
            Err(error)
                if error.is(ErrorCode::OutputGone) || error.is(ErrorCode::UnknownInstance) =>
            {
                continue;
            }
            captured => captured.with_context(|| format!("cannot search {name}")),
        };
        let Ok(capture) = capture.inspect_err(print_error) else {
            has_failed = true;
            continue;
        };
        cut += usize::from(capture.truncated);
        for (line, text) in
            (1..).zip(capture.text.lines()).filter(|(_, text)| pattern.is_match(text))
        {
            let SessionInfo { id, instance, state, .. } = info;
            has_match = true;
            match (args.json, state) {
                (true, _) => {
                    let server =
                        args.all_servers.then_some(&*client.name).or(info.server.as_deref());
                    for_json.push(Match {
                        server,
                        id,
                        instance,
                        state: *state,
                        line,
                        text: text.into(),
                    })
                }
                (false, State::Closed) => {
                    print(printable(&format!("{name} (ended, {instance}):{text}")) + "\n")?
                }
                (false, _) => print(printable(&format!("{name}:{text}")) + "\n")?,
            }
        }
    }
    if cut > 0 {
        print_message(&format!(
            "warning: the oldest output of {} has left its buffer, and was not searched",
            counted(cut, "session")
        ));
    }
    if args.json {
        print_json(&for_json)?;
    }
    Ok(match (has_failed, has_match) {
        (true, _) => STATUS_TROUBLE,
        (false, true) => 0,
        (false, false) => STATUS_NO_MATCH,
    })
}

async fn all_sessions(client: &Client, box_name: Option<String>) -> Result<Vec<SessionInfo>> {
    match client.sessions(box_name, usize::MAX).await {
        Err(error) if error.is_cleanly_absent() => Ok(Vec::new()),
        listed => Ok(listed?),
    }
}
