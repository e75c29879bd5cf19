//! One method per HTTP route.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Method;
use hyper::body::Incoming;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::{ANSWER_WITHIN, Client, ClientError};
use crate::protocol::{
    BoxInfo, Capture, ErrorCode, Instance, Keep, NewSession, Offset, Sent, ServerInfo,
    SessionChange, SessionInfo, Share, ShareRequest, Target, Waited, encode_query,
};

type Result<T> = std::result::Result<T, ClientError>;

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
    fn route<const N: usize>(&self, action: &str, query: [(&str, Option<String>); N]) -> String {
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

#[derive(Default)]
pub struct CaptureOptions {
    pub history: bool,
    pub since: Option<Offset>,
    pub ansi: bool,
    /// Leave the orphan timer alone.
    pub peek: bool,
}

/// The lines of `/events`.
pub struct Events {
    body: Incoming,
    unread: Vec<u8>,
}

impl Events {
    /// `Ok(None)` when the server has stopped.
    pub async fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                return Ok(Some(self.unread.drain(..=end).collect()));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            let frame = frame.map_err(|error| {
                ClientError::Cut(format!("the server went away: {error}").into())
            })?;
            self.unread.extend(frame.data_ref().into_iter().flatten());
        }
    }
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

    pub async fn keep(&self, session: &SessionRef, keep: Keep) -> Result<SessionInfo> {
        self.call(Method::PATCH, &session.route("", []), json(&SessionChange { keep })).await
    }

    pub async fn send(&self, session: &SessionRef, input: Bytes) -> Result<Sent> {
        self.call(Method::POST, &session.route("/input", []), input).await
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
    pub async fn wait(
        &self,
        session: &SessionRef,
        pattern: Option<String>,
        since: Option<Offset>,
        timeout: Option<Duration>,
    ) -> Result<Waited> {
        let query = [
            ("for", pattern),
            ("since", since.map(|offset| offset.to_string())),
            ("timeout", timeout.map(|timeout| format!("{}ms", timeout.as_millis()))),
        ];
        self.call_once(Method::GET, &session.route("/wait", query), Bytes::new()).await
    }

    pub async fn share(&self, session: &SessionRef, request: &ShareRequest) -> Result<Share> {
        self.call(Method::POST, &session.route("/share", []), json(request)).await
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

    pub async fn events(&self) -> Result<Events> {
        Ok(Events {
            body: self
                .within(ANSWER_WITHIN, self.open(Method::GET, "/events", Bytes::new()))
                .await?,
            unread: Vec::new(),
        })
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

fn segment(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

fn json(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).unwrap_or_default().into()
}
