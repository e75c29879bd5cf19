//! The requests that `top` has under way, and what each comes to.

use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};

use super::state::{Listing, Preview};
use crate::client::{CaptureOptions, Client, ClientError, Result, SessionRef};
use crate::protocol::{BoxInfo, Capture, ErrorCode, SessionInfo, Timestamp};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const CLOSES_SHOWN: usize = 100;

/// The result of one request.
pub enum Update {
    /// With the index of its server.
    Snapshot(usize, Result<Box<Listing>>),
    /// The snapshots that have come are to be shown.
    Merge,
    Preview(Option<Preview>),
    History(SessionRef, Result<Capture>),
    Boxes(anyhow::Result<Vec<BoxInfo>>),
    Notice(String),
}

/// Runs requests beside the drawing.
pub struct Fetcher<'a> {
    clients: &'a [Client],
    work: FuturesUnordered<LocalBoxFuture<'a, Update>>,
}

impl<'a> Fetcher<'a> {
    pub fn new(clients: &'a [Client]) -> Self {
        Self { clients, work: FuturesUnordered::new() }
    }

    pub fn client_of(&self, session: &SessionRef) -> &'a Client {
        let is_it = |client: &&Client| client.server_in_targets() == session.target.server;
        self.clients.iter().find(is_it).expect("each session was listed by one of them")
    }

    pub async fn next(&mut self) -> Option<Update> {
        self.work.next().await
    }

    pub fn add(&self, work: impl Future<Output = Update> + 'a) {
        self.work.push(work.boxed_local());
    }

    pub fn snapshot(&self, index: usize, after: Duration) {
        let client = &self.clients[index];
        let fetch = async move {
            let (server, sessions) =
                (client.server().await?, client.sessions(None, CLOSES_SHOWN).await?);
            Ok(Listing { server, sessions, at: Timestamp::now() }.into())
        };
        self.add(answer(after, fetch).map(move |listed| Update::Snapshot(index, listed)));
    }

    pub fn preview(&self, info: &SessionInfo, after: Duration) {
        let (client, session, instance) =
            (self.client_of(&info.into()), SessionRef::from(info), info.instance.clone());
        let has_clients = info.clients > 0;
        let fetch = async move {
            let options = CaptureOptions { ansi: true, peek: true, ..CaptureOptions::default() };
            let capture = match client.capture(&session, &options).await {
                Err(error) if error.is(ErrorCode::OutputGone) => None,
                captured => Some(captured?),
            };
            let clients = if has_clients { client.clients(&session).await? } else { Vec::new() };
            let (text, offset) = capture.map(|capture| (capture.text, capture.offset)).unzip();
            Ok(Preview { instance, text, offset: offset.unwrap_or_default(), clients })
        };
        self.add(answer(after, fetch).map(|preview| Update::Preview(preview.ok())));
    }

    /// Without `peek`, it resets a live session's timer, and an ended one's output counts as seen.
    pub fn history(&self, session: SessionRef, peek: bool) {
        let (client, options) = (
            self.client_of(&session),
            CaptureOptions { history: true, peek, ..CaptureOptions::default() },
        );
        self.add(async move {
            let captured = answer(Duration::ZERO, client.capture(&session, &options)).await;
            Update::History(session, captured)
        });
    }

    /// `action` gives what to tell the user.
    pub fn report(
        &self,
        session: SessionRef,
        action: impl AsyncFnOnce(&'a Client, SessionRef) -> Result<String> + 'a,
    ) {
        let client = self.client_of(&session);
        let action = async move { action(client, session).await };
        self.add(
            action.map(|result| Update::Notice(result.unwrap_or_else(|error| error.to_string()))),
        );
    }
}

async fn answer<T>(after: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    sleep(after).await;
    let late = |_| ClientError::Link("the server does not answer".into());
    timeout(ANSWER_WITHIN, request).await.map_err(late)?
}
