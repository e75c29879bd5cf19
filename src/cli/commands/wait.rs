//! `boxterm wait`: waits for a session to print something, go quiet, have a status or end.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use tokio::time::timeout;

use crate::cli::common_args::ShellChoice;
use crate::cli::context::Context;
use crate::cli::output::{print, print_json, print_message};
use crate::client::{Client, Reconnect, SessionRef, WaitOptions};
use crate::protocol::{
    Event, LabelFilter, Offset, ProgramState, Reason, STATUS_FAILURE, STATUS_TIMEOUT, SessionInfo,
    WaitReport, Waited, parse_duration,
};

/// How long after `--timeout` a silent server is waited for.
const SERVER_SLACK: Duration = Duration::from_secs(2);
const START_IS_GONE: &str =
    "warning: the start of that output has left the buffer, so only the rest is searched";

// The arguments of `wait`.
#[derive(clap::Args)]
#[command(mut_arg("target", |arg| arg.required(false).required_unless_present("label")))]
pub struct Args {
    #[command(flatten)]
    pub shell: Option<ShellChoice>,
    /// Return when the screen or later output matches; ^ and $ match at each line
    ///
    /// It is a Rust regex of up to 4 KiB, and a match may be 16 KiB. $ also matches at the end of what
    /// has been printed so far, so end with \n to require a whole line.
    #[arg(long = "for", value_name = "REGEX", allow_hyphen_values = true, value_parser = pattern)]
    pattern: Option<String>,
    /// Search the output after this offset, and not the screen
    ///
    /// It warns if that has left the buffer.
    #[arg(long, value_name = "OFFSET", requires = "pattern")]
    since: Option<Offset>,
    /// Return when nothing has been printed for this long; with --for, after the match
    ///
    /// Time in which a slow client or a lost link pauses the output does not count.
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    idle: Option<Duration>,
    /// Return when its status is one of these: idle, working, blocked, done or error
    #[arg(long, value_name = "STATE,...", value_delimiter = ',', conflicts_with_all = ["pattern", "idle"])]
    status: Vec<ProgramState>,
    /// In place of a TARGET, wait for the first session with this label, and print its name; may be repeated
    ///
    /// Sessions that get the label later count too, and no timer is held.
    #[arg(long, value_name = "K=V", requires = "status", conflicts_with = "ShellChoice")]
    label: Vec<LabelFilter>,
    /// Give up after this long, with status 124
    ///
    /// With 0s it looks once.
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
    let client = context.client()?;
    let waiting = async {
        if !args.status.is_empty() {
            client.check_release("--status").await?;
        }
        match &args.shell {
            Some(shell) => wait_for_one(&args, shell, &client).await,
            None => wait_for_first(&args, &client).await,
        }
    };
    let waited = match args.timeout {
        Some(limit) => {
            timeout(limit + SERVER_SLACK, waiting).await.unwrap_or(Ok(Waited::Timeout.into()))
        }
        None => waiting.await,
    }?;
    if args.json {
        print_json(&waited)?;
    }
    let target = args.shell.as_ref().map_or("those sessions".into(), |it| it.target.to_string());
    let lack = match (&args.pattern, &args.status[..]) {
        (Some(_), _) => " with no match",
        (None, [_, ..]) => " without that status",
        (None, []) => "",
    };
    let (status, why) = match waited.result {
        Waited::Status { id, .. } if args.shell.is_none() && !args.json => {
            return print(id + "\n").map(|()| 0);
        }
        Waited::Matched { .. } | Waited::Idle { .. } | Waited::Status { .. } => return Ok(0),
        Waited::Timeout => (STATUS_TIMEOUT, format!("timed out waiting for {target}")),
        Waited::Ended { close } if close.reason == Reason::Exited && lack.is_empty() => {
            return Ok(close.status());
        }
        Waited::Ended { close } => {
            (STATUS_FAILURE, format!("{target} ended{lack} ({}): {}", close.reason, close.message))
        }
    };
    print_message(&why);
    Ok(status)
}

/// Follows all sessions with the labels, and any that get them meanwhile, until the last has ended.
async fn wait_for_first(args: &Args, client: &Client) -> Result<WaitReport> {
    let has_labels = |info: &SessionInfo| args.label.iter().all(|it| it.matches(&info.labels));
    // The result of one that has ended counts until it is seen.
    let result_of = |info: &SessionInfo| {
        let is_current = has_labels(info) && (!info.has_ended() || info.needs_attention());
        let status =
            info.status.clone().filter(|it| is_current && args.status.contains(&it.state))?;
        Some(Waited::Status {
            id: info.id.clone(),
            instance: info.instance.clone(),
            status: *status,
        })
    };
    let until = args.timeout.map(|timeout| Instant::now() + timeout);
    loop {
        // In this order, so that no change falls between the two.
        let look = async || Ok((client.events().await?, client.sessions(None, usize::MAX).await?));
        let (mut events, mut sessions) = Reconnect::repeat(client, look).await?;
        sessions.retain(has_labels);
        let since = |info: &&SessionInfo| info.status.as_ref().map(|status| status.since);
        let first = sessions.iter().filter(|info| result_of(info).is_some()).min_by_key(since);
        if let Some(result) = first.and_then(result_of) {
            return Ok(result.into());
        }
        let mut last_close = sessions.iter().find_map(|info| info.close.clone());
        sessions.retain(|info| !info.has_ended());
        loop {
            if sessions.is_empty() {
                let close = last_close.context("no session has that label")?;
                return Ok(Waited::Ended { close }.into());
            }
            let left =
                until.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            let Ok(line) = timeout(left, events.next_line()).await else {
                return Ok(Waited::Timeout.into());
            };
            let event = line.ok().flatten().and_then(|line| serde_json::from_slice(&line).ok());
            // Without a session, events may have been missed.
            let Some(Event { session: Some(info), .. }) = event else { break };
            if let Some(result) = result_of(&info) {
                return Ok(result.into());
            }
            sessions.retain(|known| known.instance != info.instance);
            match info.close.clone().filter(|_| has_labels(&info)) {
                close @ Some(_) => last_close = close,
                None => sessions.extend(Some(info).filter(has_labels)),
            }
        }
    }
}

async fn wait_for_one(args: &Args, shell: &ShellChoice, client: &Client) -> Result<WaitReport> {
    let began = Instant::now();
    let info = client.session(&shell.resolve(client).await?).await?;
    let session = SessionRef::from(&info);
    let is_told = warn_if_gone(client, &info, args.since).await;
    let mut options = WaitOptions {
        pattern: args.pattern.clone(),
        idle: args.idle,
        states: args.status.clone(),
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
        Reconnect::repeat(client, async || client.session(&session).await).await?;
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
