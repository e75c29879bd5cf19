//! `boxterm events`: prints each event as a line of JSON.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::select_all;
use serde_json::{Map, Value};

use crate::cli::all_servers;
use crate::cli::context::Context;
use crate::cli::output::{ClosedPipe, print, print_error, print_json, print_message};
use crate::client::{Client, ClientError, Lines, Reconnect};
use crate::protocol::{Event, EventKind};

/// How often a server that is not there is tried, while others are being followed.
const RETRY_EVERY: Duration = Duration::from_secs(5);

// The arguments of `events`.
#[derive(clap::Args)]
pub struct Args {
    /// Follow every server in the config, and this machine's, until none is left; the status is 1 if one did not answer
    #[arg(long)]
    all_servers: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<u8> {
    let clients = all_servers::clients(args.all_servers, context)?;
    if !args.all_servers {
        return follow(&clients[0], clients[0].events().await?, None).await.map(|()| 0);
    }
    let all = AllServers { followed: Cell::new(clients.len()), has_failed: Cell::new(false) };
    select_all(clients.iter().map(|client| all.keep_following(client).boxed_local())).await.0?;
    Ok(all.has_failed.get().into())
}

/// What the followers of several servers share.
struct AllServers {
    /// How many are being followed, or tried for the first time.
    followed: Cell<usize>,
    has_failed: Cell<bool>,
}

impl AllServers {
    /// Returns if it was the last to be followed.
    async fn keep_following(&self, client: &Client) -> Result<()> {
        let connect = || all_servers::in_time(client.events());
        let mut events = connect().await;
        loop {
            match async { follow(client, events?, Some(&client.name)).await }.await {
                Err(error) if error.is::<ClosedPipe>() => return Err(error),
                Err(error) if !error.downcast_ref().is_some_and(ClientError::is_cleanly_absent) => {
                    self.has_failed.set(true);
                    print_error(&error.context(format!("server {}", client.name)));
                }
                _ => {}
            }
            self.followed.update(|count| count - 1);
            if self.followed.get() == 0 {
                return Ok(());
            }
            events = loop {
                tokio::time::sleep(RETRY_EVERY).await;
                if let connected @ Ok(_) = connect().await {
                    break connected;
                }
            };
            self.followed.update(|count| count + 1);
            print_message(&format!("server {} is followed from now on", client.name));
        }
    }
}

/// Until the server stops. With `server`, each line gets that field.
async fn follow(client: &Client, mut events: Lines, server: Option<&str>) -> Result<()> {
    loop {
        match events.next_line().await {
            Ok(None) => return Ok(()),
            Ok(Some(line)) => {
                match server {
                    None => print(&line)?,
                    Some(server) => {
                        let mut event: Map<String, Value> = serde_json::from_slice(&line)?;
                        event.insert("server".into(), server.into());
                        print_json(&event)?
                    }
                }
                let kind = serde_json::from_slice::<Event>(&line).map(|event| event.kind);
                if !matches!(kind, Ok(EventKind::Restarting)) {
                    continue;
                }
            }
            Err(ClientError::Cut(_)) if !client.is_local() || client.endpoint.has_keeper() => {
                let which = server.map_or("the server".into(), |name| format!("server {name}"));
                print_message(&format!("warning: {which} went away, so events may be missing here"))
            }
            Err(error) => return Err(error.into()),
        }
        events = Reconnect::repeat(client, async || client.events().await).await?;
    }
}
