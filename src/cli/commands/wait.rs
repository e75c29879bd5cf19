//! `boxterm wait`: waits for a session to print something, go quiet or end.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::common_args::ShellChoice;
use crate::cli::context::Context;
use crate::cli::output::{print_json, print_message};
use crate::client::{Client, Reconnect, SessionRef, WaitOptions};
use crate::protocol::{
    Offset, Reason, STATUS_FAILURE, STATUS_TIMEOUT, SessionInfo, WaitReport, Waited, parse_duration,
};

/// How long after `--timeout` a silent server is waited for.
const SERVER_SLACK: Duration = Duration::from_secs(2);
const START_IS_GONE: &str =
    "warning: the start of that output has left the buffer, so only the rest is searched";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub shell: ShellChoice,
    /// Return when the screen or later output matches; ^ and $ match at each line
    #[arg(long = "for", value_name = "REGEX", allow_hyphen_values = true, value_parser = pattern)]
    pattern: Option<String>,
    /// Search the output after this offset, and not the screen
    #[arg(long, value_name = "OFFSET", requires = "pattern")]
    since: Option<Offset>,
    /// Return when nothing has been printed for this long; with --for, after the match
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    idle: Option<Duration>,
    /// Give up after this long, with status 124
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn pattern(text: &str) -> Result<String, regex::Error> {
    regex::Regex::new(text).map(|_| text.into())
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let waited = match args.timeout {
        Some(timeout) => tokio::time::timeout(timeout + SERVER_SLACK, wait(&args, context))
            .await
            .unwrap_or(Ok(WaitReport { result: Waited::Timeout, truncated: false })),
        None => wait(&args, context).await,
    }?;
    if args.json {
        print_json(&waited)?;
    }
    let target = &args.shell.target;
    let (status, why) = match waited.result {
        Waited::Matched { .. } | Waited::Idle { .. } => return Ok(0),
        Waited::Timeout => (STATUS_TIMEOUT, format!("timed out waiting for {target}")),
        Waited::Ended { close } if args.pattern.is_some() => (
            STATUS_FAILURE,
            format!("{target} ended with no match ({}): {}", close.reason, close.message),
        ),
        Waited::Ended { close } if close.reason == Reason::Exited => return Ok(close.status()),
        Waited::Ended { close } => {
            (close.status(), format!("{target} ended ({}): {}", close.reason, close.message))
        }
    };
    print_message(&why);
    Ok(status)
}

async fn wait(args: &Args, context: &Context) -> Result<WaitReport> {
    let (client, began) = (context.client()?, Instant::now());
    let info = client.session(&args.shell.resolve(&client).await?).await?;
    let session = SessionRef::from(&info);
    let is_told = warn_if_gone(&client, &info, args.since).await;
    let mut options = WaitOptions {
        pattern: args.pattern.clone(),
        idle: args.idle,
        since: args.since,
        timeout: None,
    };
    // A match that is on the screen, while the output has yet to be quiet.
    let mut found = None;
    loop {
        options.timeout = args.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        match client.wait(&session, options.clone()).await {
            Err(error) if error.may_pass() => {}
            waited => {
                let waited = waited?;
                if waited.truncated && !is_told {
                    print_message(START_IS_GONE);
                }
                return Ok(found.filter(|_| waited.result != Waited::Timeout).unwrap_or(waited));
            }
        }
        // A restart, a crash or a proxy cut the request. This fails if the session is really gone.
        Reconnect::repeat(&client, async || client.session(&session).await).await?;
        if options.since.is_none() && options.pattern.is_some() {
            let look = WaitOptions { idle: None, timeout: Some(Duration::ZERO), ..options.clone() };
            match client.wait(&session, look).await {
                Ok(matched @ WaitReport { result: Waited::Matched { .. }, .. }) => {
                    match args.idle {
                        Some(_) => (found, options.pattern) = (Some(matched), None),
                        None => return Ok(matched),
                    }
                }
                _ => options.since = Some(Offset(info.bytes_out)),
            }
        }
    }
}

/// Warns at once, since what is waited for may be in the part that has gone.
async fn warn_if_gone(client: &Client, info: &SessionInfo, since: Option<Offset>) -> bool {
    let surely_kept = Offset(info.bytes_out.saturating_sub(info.buffer_bytes as u64));
    let look = WaitOptions { since, timeout: Some(Duration::ZERO), ..WaitOptions::default() };
    let is_gone = since.is_some_and(|since| since < surely_kept)
        && client.wait(&info.into(), look).await.is_ok_and(|report| report.truncated);
    is_gone.then(|| print_message(START_IS_GONE)).is_some()
}
