use anyhow::Result;

use super::context::Context;
use super::output::{print, print_json, say, table};
use crate::client::ClientError;
use crate::protocol::{LinkState, SessionInfo, Timestamp, short_duration};
use crate::server::stored_sessions;

const MAX_TITLE_CHARS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// Only this box's sessions
    #[arg(value_name = "BOX", value_parser = super::common_args::box_name)]
    box_name: Option<String>,
    /// Add the sessions that have ended, and why
    #[arg(short, long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let closed = if args.all { usize::MAX } else { 0 };
    let sessions = match context.client()?.sessions(args.box_name.clone(), closed).await {
        Err(error @ (ClientError::NoServer { .. } | ClientError::Away(_))) => {
            let is_away = matches!(error, ClientError::Away(_));
            if !matches!(error, ClientError::NoServer { stale: false, .. }) {
                say(&error.to_string());
            }
            let mut stored = stored_sessions(&context.paths()?.history(), is_away);
            if is_away {
                say("sessions are listed as they were when they started");
            } else if stored.iter().any(|info| info.close.is_none()) {
                say(
                    "no server is running; the next picks up these durable shells, and `boxterm attach` starts one",
                );
            }
            stored.retain(|info| args.all || info.close.is_none());
            stored.retain(|info| args.box_name.as_ref().is_none_or(|name| *name == info.box_name));
            stored
        }
        listed => listed?,
    };
    if args.json {
        return print_json(&sessions);
    }
    let (ended, live): (Vec<_>, Vec<_>) = sessions.iter().partition(|info| info.close.is_some());
    if live.is_empty() {
        say("no live sessions");
    }
    let tables = [
        (!live.is_empty()).then(|| live_table(&live)),
        (!ended.is_empty()).then(|| ended_table(&ended)),
    ];
    print(tables.into_iter().flatten().collect::<Vec<_>>().join("\n"))?;
    for info in live.iter().filter(|info| !info.link_message.is_empty()) {
        say(&format!("the link of {} is down: {}", info.id, info.link_message));
    }
    Ok(())
}

fn live_table(sessions: &[&SessionInfo]) -> String {
    let row = |info: &&SessionInfo| {
        [
            info.id.clone(),
            info.state.name().into(),
            info.link.map_or("-", LinkState::name).into(),
            info.clients.to_string(),
            info.size().to_string(),
            short_duration(info.age_secs),
            short_duration(info.idle_secs),
            info.timer(),
            format!("{}%", info.buffer_percent()),
            info.title.chars().take(MAX_TITLE_CHARS).collect(),
        ]
    };
    let link = if sessions.iter().any(|info| info.link.is_some()) { "LINK" } else { "" };
    let headings =
        ["SESSION", "STATE", link, "CLIENTS", "SIZE", "AGE", "IDLE", "ENDS IN", "BUFFER", "TITLE"];
    table(headings, sessions.iter().map(row))
}

fn ended_table(sessions: &[&SessionInfo]) -> String {
    let row = |info: &&SessionInfo| {
        let close = info.close.as_ref()?;
        Some([
            info.id.clone(),
            close.reason.to_string(),
            close.short_status(),
            format!("{} ago", short_duration(Timestamp::now().secs_since(close.at))),
            short_duration(info.age_secs),
            close.message.clone(),
        ])
    };
    table(["CLOSED", "REASON", "STATUS", "WHEN", "RAN", "MESSAGE"], sessions.iter().filter_map(row))
}
