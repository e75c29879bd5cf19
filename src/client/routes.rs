//! One method per HTTP route.

use std::time::Duration;

use bytes::Bytes;
use hyper::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::{ANSWER_WITHIN, Client, ClientError, Lines};
use crate::protocol::{
    BoxInfo, Capture, ClientInfo, ErrorCode, Instance, NewSession, Offset, RecordingInfo, RunBody,
    RunId, Sent, ServerInfo, SessionChange, SessionInfo, Target, TerminalRequest, WaitReport,
    encode_query,
};
use crate::term::Key;

pub(super) type Result<T> = std::result::Result<T, ClientError>;

/// A session by name, and with `instance` that very shell and no later one.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionRef {
    pub target: Target,
    pub instance: Option<Instance>,
}

impl From<Target> for SessionRef {
    fn from(target: Target) -> Self {
        Self { target, instance: None }
    }
}

impl From<&SessionInfo> for SessionRef {
    fn from(info: &SessionInfo) -> Self {
        Self { target: info.target(), instance: Some(info.instance.clone()) }
    }
}

impl SessionRef {
    pub(super) fn route<'a>(
        &self,
        action: &str,
        query: impl IntoIterator<Item = (&'a str, Option<String>)>,
    ) -> String {
        // The box is repeated for a proxy that spreads requests over servers by it.
        let named = [
            ("box", Some(self.target.box_name.clone())),
            ("instance", self.instance.as_ref().map(Instance::to_string)),
        ];
        let query = encode_query(named.into_iter().chain(query));
        format!(
            "/sessions/{}/{}{action}?{query}",
            segment(&self.target.box_name),
            self.target.session
        )
    }
}

/// The query of `POST S/input`.
#[derive(Default)]
pub struct SendOptions {
    /// These are pressed before the text, and `keys` after it.
    pub keys_before: Vec<Key>,
    pub keys: Vec<Key>,
    pub paste: bool,
    pub enter: bool,
    pub if_offset: Option<Offset>,
}

/// The query of `GET S/capture`.
#[derive(Default)]
pub struct CaptureOptions {
    pub history: bool,
    pub since: Option<Offset>,
    pub ansi: bool,
    /// Leave the orphan timer alone.
    pub peek: bool,
}

/// The query of `GET S/wait`.
#[derive(Clone, Default)]
pub struct WaitOptions {
    pub pattern: Option<String>,
    pub idle: Option<Duration>,
    pub since: Option<Offset>,
    pub timeout: Option<Duration>,
}

impl Client {
    /// `closed` is how many ended sessions to add, newest first.
    pub async fn sessions(
        &self,
        box_name: Option<String>,
        closed: usize,
    ) -> Result<Vec<SessionInfo>> {
        let query = [
            ("box", box_name),
            ("all", flag(closed > 0)),
            ("max_closed", Some(closed.to_string())),
        ];
        self.call(Method::GET, &format!("/sessions?{}", encode_query(query)), Bytes::new()).await
    }

    pub async fn create(&self, new: &NewSession) -> Result<SessionInfo> {
        let route = format!("/sessions?{}", encode_query([("box", Some(new.box_name.clone()))]));
        self.call(Method::POST, &route, json(new)).await
    }

    pub async fn session(&self, session: &SessionRef) -> Result<SessionInfo> {
        self.call(Method::GET, &session.route("", []), Bytes::new()).await
    }

    pub async fn kill(&self, session: &SessionRef) -> Result<SessionInfo> {
        let route = session.route("", []);
        let first = self.call_once(Method::DELETE, &route, Bytes::new());
        match self.within(ANSWER_WITHIN, first).await {
            Err(error) if error.is(ErrorCode::Restarting) => {}
            killed => return killed,
        }
        match self.call(Method::DELETE, &route, Bytes::new()).await {
            // The first request did it, and the next server saw it through.
            Err(error) if error.is(ErrorCode::SessionEnded) => self.session(session).await,
            killed => killed,
        }
    }

    pub async fn keep(&self, session: &SessionRef, change: SessionChange) -> Result<SessionInfo> {
        self.call(Method::PATCH, &session.route("", []), json(&change)).await
    }

    pub async fn send(
        &self,
        session: &SessionRef,
        text: Bytes,
        options: &SendOptions,
    ) -> Result<Sent> {
        let single = [
            ("paste", flag(options.paste)),
            ("enter", flag(options.enter)),
            ("if_offset", options.if_offset.map(|offset| offset.to_string())),
        ];
        let before = options.keys_before.iter().map(|key| ("key_before", Some(key.to_string())));
        let after = options.keys.iter().map(|key| ("key", Some(key.to_string())));
        self.call(Method::POST, &session.route("/input", before.chain(after).chain(single)), text)
            .await
    }

    pub async fn capture(&self, session: &SessionRef, options: &CaptureOptions) -> Result<Capture> {
        let query = [
            ("history", flag(options.history)),
            ("since", options.since.map(|offset| offset.to_string())),
            ("ansi", flag(options.ansi)),
            ("peek", flag(options.peek)),
        ];
        self.call(Method::GET, &session.route("/capture", query), Bytes::new()).await
    }

    /// One request, with no deadline of our own and no repeat: only the caller knows how to go on.
    pub async fn wait(&self, session: &SessionRef, options: WaitOptions) -> Result<WaitReport> {
        let query = [
            ("for", options.pattern),
            ("idle", options.idle.map(millis)),
            ("since", options.since.map(|offset| offset.to_string())),
            ("timeout", options.timeout.map(millis)),
        ];
        self.call_once(Method::GET, &session.route("/wait", query), Bytes::new()).await
    }

    pub async fn clients(&self, session: &SessionRef) -> Result<Vec<ClientInfo>> {
        self.call(Method::GET, &session.route("/clients", []), Bytes::new()).await
    }

    /// With no `client`, all are sent away.
    pub async fn detach(
        &self,
        session: &SessionRef,
        client: Option<String>,
    ) -> Result<Vec<ClientInfo>> {
        self.call(Method::DELETE, &session.route("/clients", [("client", client)]), Bytes::new())
            .await
    }

    pub async fn boxes(&self) -> Result<Vec<BoxInfo>> {
        self.call(Method::GET, "/boxes", Bytes::new()).await
    }

    pub async fn release(&self, box_name: &str, stopped: bool) -> Result<Vec<SessionInfo>> {
        let route = format!(
            "/boxes/{}/release?{}",
            segment(box_name),
            encode_query([("box", Some(box_name.into())), ("stopped", flag(stopped))])
        );
        self.call(Method::POST, &route, Bytes::new()).await
    }

    pub async fn recordings(&self) -> Result<Vec<RecordingInfo>> {
        self.call(Method::GET, "/recordings", Bytes::new()).await
    }

    pub async fn recording(&self, instance: &str) -> Result<Lines> {
        self.lines(Method::GET, &format!("/recordings/{}", segment(instance)), Bytes::new()).await
    }

    pub async fn events(&self) -> Result<Lines> {
        self.lines(Method::GET, "/events", Bytes::new()).await
    }

    /// `request` says which session, and how to start it. To repeat this with one `id` runs nothing twice.
    pub async fn start_run(
        &self,
        request: &TerminalRequest,
        id: &RunId,
        timeout: Option<Duration>,
        RunBody { bytes, input_len }: RunBody,
    ) -> Result<Lines> {
        let stdin = input_len.map(|len| len.to_string());
        let query =
            [("id", Some(id.to_string())), ("timeout", timeout.map(millis)), ("stdin", stdin)];
        let route = SessionRef::from(request.target.clone()).route("/run", query);
        self.lines(Method::POST, &format!("{route}&{}", request.to_query()), bytes).await
    }

    pub async fn follow_run(
        &self,
        session: &SessionRef,
        id: &RunId,
        from: Offset,
    ) -> Result<Lines> {
        let query = [("id", Some(id.to_string())), ("from", Some(from.to_string()))];
        self.lines(Method::GET, &session.route("/run", query), Bytes::new()).await
    }

    pub async fn ack_run(&self, session: &SessionRef, id: &RunId, offset: Offset) -> Result<()> {
        let query = [("id", Some(id.to_string())), ("ack", Some(offset.to_string()))];
        self.call(Method::PATCH, &session.route("/run", query), Bytes::new()).await
    }

    pub async fn interrupt_run(&self, session: &SessionRef, id: &RunId) -> Result<()> {
        let query = [("id", Some(id.to_string())), ("interrupt", flag(true))];
        self.call(Method::PATCH, &session.route("/run", query), Bytes::new()).await
    }

    pub async fn leave_run(&self, session: &SessionRef, id: &RunId) -> Result<()> {
        self.call(
            Method::DELETE,
            &session.route("/run", [("id", Some(id.to_string()))]),
            Bytes::new(),
        )
        .await
    }

    async fn lines(&self, method: Method, route: &str, body: Bytes) -> Result<Lines> {
        self.within(ANSWER_WITHIN, self.open(method, route, body)).await.map(Lines::new)
    }

    pub async fn server(&self) -> Result<ServerInfo> {
        self.call(Method::GET, "/server", Bytes::new()).await
    }

    pub async fn stop(&self) -> Result<ServerInfo> {
        self.call(Method::POST, "/server/stop", Bytes::new()).await
    }

    pub async fn restart(&self) -> Result<ServerInfo> {
        self.call(Method::POST, "/server/restart", Bytes::new()).await
    }
}

fn flag(on: bool) -> Option<String> {
    on.then(|| "1".into())
}

fn millis(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}

pub(super) fn segment(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

pub(super) fn json(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).unwrap_or_default().into()
}
