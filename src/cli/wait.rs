use std::time::{Duration, Instant};

use anyhow::Result;

use super::away::outlast_crash;
use super::context::Context;
use super::output::say;
use crate::client::{ClientError, SessionRef};
use crate::protocol::{
    ErrorCode, Offset, Reason, STATUS_FAILURE, STATUS_TIMEOUT, Target, Waited, parse_duration,
};

/// Past its own timeout, a server that says nothing is not waited for.
const SERVER_SLACK: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Return when the screen or later output matches; ^ and $ match at each line
    #[arg(long = "for", value_name = "REGEX", allow_hyphen_values = true, value_parser = pattern)]
    pattern: Option<String>,
    /// Search the output after this offset, and not the screen
    #[arg(long, value_name = "OFFSET", requires = "pattern")]
    since: Option<Offset>,
    /// Give up after this long, with status 124
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

fn pattern(text: &str) -> Result<String, regex::Error> {
    regex::Regex::new(text).map(|_| text.into())
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let waited = match args.timeout {
        Some(timeout) => tokio::time::timeout(timeout + SERVER_SLACK, wait(&args, context))
            .await
            .unwrap_or(Ok(Waited::Timeout)),
        None => wait(&args, context).await,
    };
    let target = &args.target;
    let (status, why) = match waited? {
        Waited::Matched { .. } => return Ok(0),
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
    say(&why);
    Ok(status)
}

async fn wait(args: &Args, context: &Context) -> Result<Waited> {
    let (client, began) = (context.client()?, Instant::now());
    let info = client.session(&args.target.clone().into()).await?;
    let (session, mut since) = (SessionRef::from(&info), args.since);
    loop {
        let left = args.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        match client.wait(&session, args.pattern.clone(), since, left).await {
            Err(error)
                if matches!(error, ClientError::Cut(_) | ClientError::Away(_))
                    || error.is(ErrorCode::Restarting) => {}
            waited => return Ok(waited?),
        }
        // A restart, a crash or a proxy cut the request. This fails if the session is really gone.
        outlast_crash(&client, async || client.session(&session).await).await?;
        if since.is_none() && args.pattern.is_some() {
            let on_screen =
                client.wait(&session, args.pattern.clone(), None, Some(Duration::ZERO)).await;
            if let Ok(matched @ Waited::Matched { .. }) = on_screen {
                return Ok(matched);
            }
        }
        since = since.or(Some(Offset(info.bytes_out)));
    }
}
