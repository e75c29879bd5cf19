//! `boxterm top`: fetches a snapshot each second, and draws it.

mod fetch;
mod keys;
mod panels;
mod reader;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt};
use ratatui::DefaultTerminal;

use fetch::{Fetcher, Update};
use keys::TopRequest;
use state::{Mode, TopState};

use crate::client::{Client, ClientError, SessionRef};
use crate::os::signals::TerminationSignals;
use crate::protocol::{
    BoxInfo, Capture, Instance, SessionChange, SessionInfo, Size, Target, counted,
};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// While the selected session keeps printing.
const PREVIEW_EVERY: Duration = Duration::from_millis(200);

/// What the user left `top` for.
pub enum TopResult {
    Attach { session: SessionRef, read_only: bool },
    Start(Target),
    Quit,
}

/// Restores the terminal when dropped. ratatui's panic hook does the same.
struct FullScreen(DefaultTerminal);

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        let _ = ratatui::try_restore();
    }
}

/// It works with no server too.
pub type ListBoxes<'a> = &'a dyn Fn() -> LocalBoxFuture<'a, Result<Vec<BoxInfo>>>;
/// For when there is no server to ask.
pub type StoredCloses<'a> = &'a dyn Fn() -> Vec<SessionInfo>;

/// The state and the requests of `top`, which outlast an attach.
pub struct Top<'a> {
    client: &'a Client,
    list_boxes: ListBoxes<'a>,
    stored_closes: StoredCloses<'a>,
    state: TopState,
    fetcher: Fetcher<'a>,
    /// The instance, offset and size that the preview was last asked for.
    previewed: Option<(Instance, u64, Size)>,
    is_previewing: bool,
    /// The offset that the reader's text was last asked for.
    read_to: Option<u64>,
}

impl<'a> Top<'a> {
    pub fn new(
        client: &'a Client,
        list_boxes: ListBoxes<'a>,
        stored_closes: StoredCloses<'a>,
    ) -> Self {
        let (state, fetcher) = (TopState::new(client.endpoint.to_string()), Fetcher::new(client));
        Self {
            client,
            list_boxes,
            stored_closes,
            state,
            fetcher,
            previewed: None,
            is_previewing: false,
            read_to: None,
        }
    }

    pub fn notify(&mut self, notice: String) {
        self.state.notice = Some(notice);
    }

    /// Gives the terminal back on return, and may be called again.
    pub async fn run(&mut self) -> Result<TopResult> {
        let mut endings = TerminationSignals::catch()?;
        let mut screen = FullScreen(ratatui::try_init().context("cannot take over the terminal")?);
        let colored = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut events = EventStream::new();
        (self.fetcher, self.previewed, self.is_previewing) =
            (Fetcher::new(self.client), None, false);
        self.fetcher.snapshot(Duration::ZERO);
        loop {
            self.follow_selection();
            screen.0.draw(|frame| panels::draw(frame, &mut self.state, colored))?;
            let request = tokio::select! {
                () = std::future::poll_fn(|cx| endings.poll(cx)) => Some(TopRequest::Quit),
                Some(update) = self.fetcher.next() => {
                    self.apply(update);
                    None
                }
                event = events.next() => match event {
                    Some(Ok(Event::Key(key))) if key.kind != KeyEventKind::Release => keys::press(&mut self.state, key),
                    Some(Ok(_)) => None,
                    Some(Err(_)) | None => Some(TopRequest::Quit),
                },
            };
            if let Some(outcome) = request.and_then(|request| self.act(request)) {
                return Ok(outcome);
            }
        }
    }

    fn act(&mut self, request: TopRequest) -> Option<TopResult> {
        let (client, fetcher) = (self.client, &self.fetcher);
        match request {
            TopRequest::Quit => return Some(TopResult::Quit),
            TopRequest::Attach { session, read_only } => {
                return Some(TopResult::Attach { session, read_only });
            }
            TopRequest::Start(target) => return Some(TopResult::Start(target)),
            TopRequest::ListBoxes => fetcher.add((self.list_boxes)().map(Update::Boxes)),
            TopRequest::Read => {
                self.read_to = None;
                self.renew_reader();
            }
            TopRequest::Kill(session) => fetcher
                .report(async move { Ok(format!("killed {}", client.kill(&session).await?.id)) }),
            TopRequest::Detach(session) => fetcher.report(async move {
                let sent = client.detach(&session, None).await?;
                Ok(format!("detached {} from {}", counted(sent.len(), "client"), session.target))
            }),
            TopRequest::Keep(session, keep) => fetcher.report(async move {
                let change = SessionChange { keep: Some(keep), keep_while_busy: None };
                Ok(format!(
                    "the timeout of {} is now {keep}",
                    client.keep(&session, change).await?.id
                ))
            }),
        }
        None
    }

    fn apply(&mut self, update: Update) {
        match update {
            Update::Snapshot(snapshot) => {
                let has_clients =
                    |state: &TopState| state.selected().is_some_and(|info| info.clients > 0);
                let had_clients = has_clients(&self.state);
                match snapshot {
                    Ok(snapshot) => self.state.update(snapshot),
                    Err(why) => self.state.lose_server(why.to_string(), (self.stored_closes)()),
                }
                // A snapshot does not show all that can change about clients.
                self.previewed.take_if(|_| had_clients || has_clients(&self.state));
                self.renew_reader();
                self.fetcher.snapshot(REFRESH_EVERY);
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
            Update::History(session, captured) => self.show_history(&session, captured),
            Update::Boxes(listed) => self.show_boxes(listed),
            Update::Notice(notice) => self.notify(notice),
        }
    }

    fn show_history(&mut self, session: &SessionRef, captured: Result<Capture, ClientError>) {
        let Mode::Read(reader) = &mut self.state.mode else { return };
        match captured {
            _ if reader.session != *session => {}
            Ok(capture) => reader.load(&capture.text, capture.truncated),
            Err(error) => {
                if !reader.is_loaded() {
                    self.state.mode = Mode::Browse;
                }
                self.notify(error.to_string());
            }
        }
    }

    fn show_boxes(&mut self, listed: Result<Vec<BoxInfo>>) {
        let Mode::Pick(picker) = &mut self.state.mode else { return };
        let (mut boxes, failure) = match listed {
            Ok(boxes) => (boxes, None),
            Err(error) => (Vec::new(), Some(format!("the boxes are not listed: {error:#}"))),
        };
        let unlisted = boxes.extract_if(.., |found| found.is_unlisted()).last();
        self.state.notice = failure
            .or(unlisted
                .map(|kind| format!("{} boxes are not listed: {}", kind.source, kind.detail)));
        picker.boxes = Some(boxes);
    }

    fn renew_reader(&mut self) {
        let Mode::Read(reader) = &self.state.mode else { return };
        let mut all = self.state.live.iter().chain(&self.state.closed);
        if let Some(info) = all.find(|info| SessionRef::from(*info) == reader.session)
            && reader.is_following()
            && self.read_to.replace(info.bytes_out) != Some(info.bytes_out)
        {
            self.fetcher.history(info.into(), info.close.is_none());
        }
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
        if let Some(info) = self.state.selected() {
            self.is_previewing = true;
            self.fetcher.preview(info, after);
        }
    }
}
