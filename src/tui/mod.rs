//! `boxterm top`: fetches a snapshot each second, and draws it.

mod keys;
mod panels;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use ratatui::DefaultTerminal;
use tokio::time::{sleep, timeout};

use keys::Request;
use state::{Preview, Snapshot, State};

use crate::client::{CaptureOptions, Client, ClientError, SessionRef};
use crate::os::signals::Endings;
use crate::protocol::{Instance, SessionChange, Size, Timestamp};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// While the selected session keeps printing.
const PREVIEW_EVERY: Duration = Duration::from_millis(200);
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const CLOSES_SHOWN: usize = 50;

pub enum Outcome {
    Attach { session: SessionRef, read_only: bool },
    Quit,
}

enum Update {
    Snapshot(Result<Snapshot, ClientError>),
    Preview(Option<Preview>),
    Notice(String),
}

/// Restores the terminal when dropped. ratatui's panic hook does the same.
struct FullScreen(DefaultTerminal);

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        let _ = ratatui::try_restore();
    }
}

pub struct Top {
    client: Client,
    state: State,
    work: FuturesUnordered<LocalBoxFuture<'static, Update>>,
    /// The instance, offset and size that the preview was last asked for.
    previewed: Option<(Instance, u64, Size)>,
    is_previewing: bool,
}

impl Top {
    pub fn new(client: Client) -> Self {
        let state = State::new(client.endpoint.to_string());
        Self { client, state, work: FuturesUnordered::new(), previewed: None, is_previewing: false }
    }

    pub fn notify(&mut self, notice: String) {
        self.state.notice = Some(notice);
    }

    /// Gives the terminal back on return, and may be called again.
    pub async fn run(&mut self) -> Result<Outcome> {
        let mut endings = Endings::catch()?;
        let mut screen = FullScreen(ratatui::try_init().context("cannot take over the terminal")?);
        let colored = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut events = EventStream::new();
        (self.work, self.previewed, self.is_previewing) = Default::default();
        self.refresh(Duration::ZERO);
        loop {
            self.follow_selection();
            screen.0.draw(|frame| panels::draw(frame, &self.state, colored))?;
            let request = tokio::select! {
                () = std::future::poll_fn(|cx| endings.poll(cx)) => Some(Request::Quit),
                Some(update) = self.work.next() => {
                    self.apply(update);
                    None
                }
                event = events.next() => match event {
                    Some(Ok(Event::Key(key))) if key.kind != KeyEventKind::Release => keys::press(&mut self.state, key),
                    Some(Ok(_)) => None,
                    Some(Err(_)) | None => Some(Request::Quit),
                },
            };
            let client = self.client.clone();
            match request {
                Some(Request::Quit) => return Ok(Outcome::Quit),
                Some(Request::Attach { session, read_only }) => {
                    return Ok(Outcome::Attach { session, read_only });
                }
                Some(Request::Kill(session)) => {
                    self.report(async move {
                        client.kill(&session).await.map(|info| format!("killed {}", info.id))
                    });
                }
                Some(Request::Keep(session, keep)) => self.report(async move {
                    client
                        .keep(&session, SessionChange { keep: Some(keep), keep_while_busy: None })
                        .await
                        .map(|info| format!("the timeout of {} is now {keep}", info.id))
                }),
                None => {}
            }
        }
    }

    fn apply(&mut self, update: Update) {
        match update {
            Update::Snapshot(snapshot) => {
                match snapshot {
                    Ok(snapshot) => self.state.update(snapshot),
                    Err(why) => self.state.lose_server(why.to_string()),
                }
                self.refresh(REFRESH_EVERY);
            }
            Update::Preview(preview) => {
                self.is_previewing = false;
                let before = std::mem::replace(&mut self.state.preview, preview);
                if let (Some(before), Some(now)) = (before, &self.state.preview)
                    && before.instance == now.instance
                    && before.offset != now.offset
                {
                    self.preview(PREVIEW_EVERY);
                }
            }
            Update::Notice(notice) => self.notify(notice),
        }
    }

    fn refresh(&mut self, after: Duration) {
        let client = self.client.clone();
        let fetch = async move {
            let (server, sessions) =
                (client.server().await?, client.sessions(None, CLOSES_SHOWN).await?);
            Ok(Snapshot { server, sessions, at: Timestamp::now() })
        };
        self.work.push(sleep(after).then(|()| answer(fetch)).map(Update::Snapshot).boxed_local());
    }

    /// A screen is fetched only when it may have changed.
    fn follow_selection(&mut self) {
        let wanted =
            self.state.selected().map(|info| (info.instance.clone(), info.bytes_out, info.size()));
        if !self.is_previewing && wanted != self.previewed {
            self.previewed = wanted;
            self.preview(Duration::ZERO);
        }
    }

    fn preview(&mut self, after: Duration) {
        let Some(info) = self.state.selected() else { return };
        let (client, session, instance) =
            (self.client.clone(), SessionRef::from(info), info.instance.clone());
        let fetch = async move {
            let options = CaptureOptions { ansi: true, peek: true, ..CaptureOptions::default() };
            let capture = client.capture(&session, &options).await?;
            Ok(Preview { instance, text: capture.text, offset: capture.offset })
        };
        self.is_previewing = true;
        self.work.push(
            sleep(after)
                .then(|()| answer(fetch))
                .map(|preview| Update::Preview(preview.ok()))
                .boxed_local(),
        );
    }

    fn report(&mut self, action: impl Future<Output = Result<String, ClientError>> + 'static) {
        let notice =
            action.map(|result| Update::Notice(result.unwrap_or_else(|error| error.to_string())));
        self.work.push(notice.boxed_local());
    }
}

async fn answer<T>(
    request: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, ClientError> {
    let late = |_| ClientError::Link("the server does not answer".into());
    timeout(ANSWER_WITHIN, request).await.map_err(late)?
}
