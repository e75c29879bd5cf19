//! Talks to a server, over its Unix socket, TCP or ssh.

mod connect;
mod pipe;
mod reconnect;
mod ssh;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONNECTION, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

pub use connect::Endpoint;
use connect::Stream;
pub use pipe::{PipeReader, PipeWriter, Received};
pub use reconnect::{Outage, Reconnect};
pub use ssh::{STDIO_FLAG, STDIO_GREETING, STDIO_READY};

use crate::os;
use crate::protocol::{
    API_LEVEL, ApiError, BoxInfo, CALLER_ENV_HEADER, Capture, ClientInfo, ErrorCode, Hinted,
    Instance, LabelChanges, LinkInfo, MAX_FRAME, NewName, NewSession, NewToken, Offset,
    ProgramState, RecordingInfo, RunBody, RunId, Sent, ServerInfo, SessionChange, SessionInfo,
    Share, ShareRequest, Switch, Target, TerminalRequest, TokenInfo, WaitReport, encode_query,
    hinted,
};
use crate::term::Key;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Longer than a shell may take to start, or a restart to be checked.
const ANSWER_WITHIN: Duration = Duration::from_secs(45);
/// After this long with no answer, a health check is sent, which has twice as long to answer.
const DOUBT_AFTER: Duration = Duration::from_secs(1);
const SILENCE_HINT: &str = "it may be suspended, restarting or out of reach";
const MAX_ANSWER_BYTES: usize = 1 << 30;
/// How often a request is repeated when a restart gets in its way.
const MAX_REPEATS: u32 = 20;
/// And a read whose connection was cut.
const MAX_CUTS: u32 = 3;
const REPEAT_AFTER: Duration = Duration::from_millis(50);
/// The server closes a connection that has shown no token in 10 s.
const EARLY_CONNECTION_LASTS: Duration = Duration::from_secs(5);
/// A proxy drops a request if its caller goes before that has been passed on.
const PROXY_FORWARDS_WITHIN: Duration = Duration::from_millis(20);

/// A connection that is being opened before it is needed.
pub struct EarlyConnection {
    stream: oneshot::Receiver<Box<dyn Stream>>,
    began: Instant,
}

/// A connection to `/terminal`, or a pipe.
pub type WebSocket = WebSocketStream<Box<dyn Stream>>;

/// A server's address and the token for it. Each request opens a connection of its own.
#[derive(Clone)]
pub struct Client {
    /// Its name in the config, `local`, or else its URL.
    pub name: String,
    /// It is the one that a target with no server's name is for.
    pub is_default: bool,
    pub endpoint: Endpoint,
    pub token: Option<String>,
    /// Sent with each request, by the commands that start shells or look for boxes.
    pub caller_env: Option<HeaderValue>,
    /// Given a line for the user when the server has stopped answering.
    pub warn: Option<fn(&str)>,
}

impl Client {
    /// Turns warnings off, for a full-screen caller that shows its own.
    pub fn quiet(self) -> Self {
        Self { warn: None, ..self }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.endpoint, Endpoint::Local(_))
    }

    /// What a [`Target`] there has as its server.
    pub fn server_in_targets(&self) -> Option<String> {
        (!self.is_default).then(|| self.name.clone())
    }

    /// Lets ssh ask for a password, if this server needs one. It blocks, and must have the terminal.
    pub fn log_in(&self) -> Result<()> {
        if let Endpoint::Ssh(server) = &self.endpoint { server.log_in() } else { Ok(()) }
    }

    fn own(&self, info: SessionInfo) -> SessionInfo {
        SessionInfo { server: self.server_in_targets(), ..info }
    }

    pub async fn terminal(&self, request: &TerminalRequest) -> Result<WebSocket> {
        self.websocket(&format!("/terminal?{}", request.to_query()), MAX_FRAME / 4).await
    }

    /// tungstenite clears `read_buffer` bytes before every read.
    async fn websocket(&self, route: &str, read_buffer: usize) -> Result<WebSocket> {
        use tokio_tungstenite::tungstenite::Error;
        let (authority, prefix) = self.endpoint.base();
        let url = format!("ws://{authority}{prefix}{route}");
        let mut handshake = url.into_client_request().map_err(|error| self.cut(&error))?;
        self.add_headers(handshake.headers_mut());
        let config = WebSocketConfig::default().read_buffer_size(read_buffer).write_buffer_size(0);
        let opening = async {
            let stream = self.endpoint.connect().await?;
            match tokio_tungstenite::client_async_with_config(handshake, stream, Some(config)).await
            {
                Ok((socket, _)) => Ok(socket),
                Err(Error::Http(refusal)) => {
                    Err(self
                        .refusal(refusal.status(), refusal.body().as_deref().unwrap_or_default()))
                }
                Err(error) => Err(self.cut(&error)),
            }
        };
        self.within(CONNECT_WITHIN, opening).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
    ) -> Result<T> {
        self.parse(&self.fetch(method, route, body).await?)
    }

    /// A request that a restart turned away is repeated, and so is a read that it cut off.
    async fn fetch(&self, method: Method, route: &str, body: Bytes) -> Result<Bytes> {
        let (mut repeats, mut cuts) = (0..MAX_REPEATS, 0..MAX_CUTS);
        loop {
            let answer = self.fetch_once(method.clone(), route, body.clone());
            match self.within(ANSWER_WITHIN, answer).await {
                Err(error) if error.is(ErrorCode::Restarting) && repeats.next().is_some() => {}
                Err(ClientError::Cut(_)) if method == Method::GET && cuts.next().is_some() => {}
                result => return result,
            }
            sleep(REPEAT_AFTER).await;
        }
    }

    async fn fetch_once(&self, method: Method, route: &str, body: Bytes) -> Result<Bytes> {
        self.read_all(self.open(method, route, body).await?).await
    }

    fn parse<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T> {
        serde_json::from_slice(answer).map_err(|error| {
            ClientError::Link(format!("{} does not answer like boxterm: {error}", self.endpoint))
        })
    }

    /// Sends a request, and returns the body of its answer unread.
    async fn open(&self, method: Method, route: &str, body: Bytes) -> Result<Incoming> {
        let connecting = timeout(CONNECT_WITHIN, self.endpoint.connect());
        let stream = connecting.await.map_err(|_| self.silent(CONNECT_WITHIN))??;
        self.open_on(stream, method, route, body).await
    }

    async fn open_on(
        &self,
        stream: Box<dyn Stream>,
        method: Method,
        route: &str,
        body: Bytes,
    ) -> Result<Incoming> {
        let (authority, prefix) = self.endpoint.base();
        let request = Request::builder().method(method).uri(format!("{prefix}{route}"));
        let request =
            request.header(HOST, authority).header(CONNECTION, "close").body(Full::new(body));
        let mut request = request
            .map_err(|error| ClientError::Link(format!("cannot make the request: {error}")))?;
        self.add_headers(request.headers_mut());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .map_err(|error| self.cut(&error))?;
        os::spawn(connection);
        let (head, body) =
            sender.send_request(request).await.map_err(|error| self.cut(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(self.refusal(head.status, &self.read_all(body).await?))
    }

    async fn read_all(&self, body: Incoming) -> Result<Bytes> {
        let collected = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        Ok(collected.map_err(|error| self.cut(&error))?.to_bytes())
    }

    fn add_headers(&self, headers: &mut HeaderMap) {
        let bearer = self
            .token
            .as_ref()
            .and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        headers.extend(bearer.map(|bearer| (AUTHORIZATION, bearer)));
        if let Some(caller_env) = &self.caller_env {
            headers.insert(CALLER_ENV_HEADER, caller_env.clone());
        }
    }

    async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let warning = async {
            self.warn_if_silent(limit).await;
            std::future::pending().await
        };
        let answered = timeout(limit, async {
            tokio::select! {
                answered = work => answered,
                never = warning => never,
            }
        });
        answered.await.unwrap_or_else(|_| Err(self.silent(limit)))
    }

    fn silent(&self, limit: Duration) -> ClientError {
        let message =
            format!("the server on {} did not answer in {} s", self.endpoint, limit.as_secs());
        ClientError::Silent(hinted(message, SILENCE_HINT))
    }

    /// Some requests are slow by nature, so only a failed health check shows that the server is
    /// stuck.
    async fn warn_if_silent(&self, limit: Duration) {
        let Some(warn) = self.warn else { return };
        sleep(DOUBT_AFTER).await;
        if timeout(DOUBT_AFTER * 2, self.open(Method::GET, "/healthz", Bytes::new())).await.is_err()
        {
            let message = format!(
                "the server on {} is not answering; waiting up to {} s",
                self.endpoint,
                limit.as_secs()
            );
            warn(&hinted(message, SILENCE_HINT).to_string());
        }
    }

    fn cut(&self, why: &dyn std::fmt::Display) -> ClientError {
        let message = format!("the connection to {} failed: {why}", self.endpoint);
        ClientError::Cut(match self.endpoint {
            Endpoint::Remote { tls: None, .. } => {
                hinted(message, "if the server has --tls-cert, write wss:// in --server")
            }
            _ => message.into(),
        })
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> ClientError {
        serde_json::from_slice(body).map(ClientError::Refused).unwrap_or_else(|_| {
            let answered = format!("{} answered {status}", self.endpoint);
            match status {
                StatusCode::UNAUTHORIZED => ErrorCode::Unauthorized
                    .because(answered)
                    .hint("check BOXTERM_TOKEN or --token-file")
                    .into(),
                // A proxy answers so when a long request times out.
                StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => {
                    ClientError::Cut(answered.into())
                }
                _ => ClientError::Link(answered),
            }
        })
    }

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
        let route = format!("/sessions?{}", encode_query(query));
        let listed: Vec<_> = self.call(Method::GET, &route, Bytes::new()).await?;
        Ok(listed.into_iter().map(|info| self.own(info)).collect())
    }

    pub async fn create(&self, new: &NewSession) -> Result<SessionInfo> {
        let route = format!("/sessions?{}", encode_query([("box", Some(new.box_name.clone()))]));
        self.call(Method::POST, &route, json(new)).await.map(|info| self.own(info))
    }

    pub async fn session(&self, session: &SessionRef) -> Result<SessionInfo> {
        self.call(Method::GET, &session.route("", []), Bytes::new())
            .await
            .map(|info| self.own(info))
    }

    pub async fn kill(&self, session: &SessionRef) -> Result<SessionInfo> {
        let route = session.route("", []);
        let first = self.fetch_once(Method::DELETE, &route, Bytes::new());
        match self.within(ANSWER_WITHIN, first).await {
            Err(error) if error.is(ErrorCode::Restarting) => {}
            killed => return self.parse(&killed?),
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

    pub async fn rename(&self, session: &SessionRef, name: String) -> Result<SessionInfo> {
        let name = NewName { session: name };
        self.call(Method::POST, &session.route("/rename", []), json(&name)).await
    }

    pub async fn label(&self, session: &SessionRef, changes: &LabelChanges) -> Result<SessionInfo> {
        self.call(Method::PATCH, &session.route("/labels", []), json(changes)).await
    }

    pub async fn switch(&self, session: &SessionRef, to: String) -> Result<()> {
        let switch = Switch { to, instance: None };
        self.call(Method::POST, &session.route("/switch", []), json(&switch)).await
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
        let states = Vec::from_iter(options.states.iter().map(|state| state.name()));
        let query = [
            ("for", options.pattern),
            ("idle", options.idle.map(millis)),
            ("status", Some(states.join(",")).filter(|list| !list.is_empty())),
            ("since", options.since.map(|offset| offset.to_string())),
            ("timeout", options.timeout.map(millis)),
        ];
        self.parse(
            &self.fetch_once(Method::GET, &session.route("/wait", query), Bytes::new()).await?,
        )
    }

    pub async fn clients(&self, session: &SessionRef) -> Result<Vec<ClientInfo>> {
        self.call(Method::GET, &session.route("/clients", []), Bytes::new()).await
    }

    /// With no `client`, all are disconnected.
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

    /// Begins to open a connection for [`Self::leave_run`], which then costs no round trip.
    pub fn connect_early(&self) -> Option<EarlyConnection> {
        let endpoint = Some(self.endpoint.clone()).filter(|_| !self.is_local())?;
        let (opened, stream) = oneshot::channel();
        os::spawn(async move { endpoint.connect().await.map(|stream| opened.send(stream)) });
        Some(EarlyConnection { stream, began: Instant::now() })
    }

    pub async fn leave_run(
        &self,
        session: &SessionRef,
        id: &RunId,
        early: Option<EarlyConnection>,
    ) -> Result<()> {
        let route = session.route("/run", [("id", Some(id.to_string()))]);
        if let Some(early) = early.filter(|early| early.began.elapsed() < EARLY_CONNECTION_LASTS)
            && let Ok(stream) = early.stream.await
            && timeout(
                PROXY_FORWARDS_WITHIN,
                self.open_on(stream, Method::DELETE, &route, Bytes::new()),
            )
            .await
            .ok()
            .is_none_or(|answer| answer.is_ok())
        {
            return Ok(());
        }
        if !self.is_local() {
            return self.call(Method::DELETE, &route, Bytes::new()).await;
        }
        // Waiting for the answer would make a short run 5% slower.
        let request = format!("DELETE {route} HTTP/1.0\r\n\r\n");
        let sent = self.endpoint.connect().await?.write_all(request.as_bytes()).await;
        sent.map_err(|error| self.cut(&error))
    }

    async fn lines(&self, method: Method, route: &str, body: Bytes) -> Result<Lines> {
        self.within(ANSWER_WITHIN, self.open(method, route, body)).await.map(Lines::new)
    }

    pub async fn server(&self) -> Result<ServerInfo> {
        self.call(Method::GET, "/server", Bytes::new()).await
    }

    /// For a `feature` that a server of an earlier release would ignore, or take for something else.
    pub async fn check_release(&self, feature: &str) -> Result<()> {
        let too_old = ErrorCode::BadRequest
            .because(format!("the server is too old for {feature}"))
            .hint("`boxterm restart` upgrades it, and keeps its shells");
        if self.server().await?.api >= API_LEVEL { Ok(()) } else { Err(too_old.into()) }
    }

    pub async fn stop(&self) -> Result<ServerInfo> {
        self.call(Method::POST, "/server/stop", Bytes::new()).await
    }

    pub async fn restart(&self) -> Result<ServerInfo> {
        self.call(Method::POST, "/server/restart", Bytes::new()).await
    }

    pub async fn share(&self, session: &SessionRef, request: &ShareRequest) -> Result<Share> {
        self.call(Method::POST, &session.route("/share", []), json(request)).await
    }

    pub async fn links(&self) -> Result<Vec<LinkInfo>> {
        self.call(Method::GET, "/links", Bytes::new()).await
    }

    pub async fn revoke_link(&self, id: &str) -> Result<LinkInfo> {
        self.call(Method::DELETE, &format!("/links/{}", segment(id)), Bytes::new()).await
    }

    pub async fn add_token(&self, new: &NewToken) -> Result<TokenInfo> {
        self.call(Method::POST, "/tokens", json(new)).await
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.call(Method::GET, "/tokens", Bytes::new()).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<TokenInfo> {
        self.call(Method::DELETE, &format!("/tokens/{}", segment(name)), Bytes::new()).await
    }
}

/// A failure to reach the server, or its refusal.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// `stale` says that the socket is there, and nothing listens on it.
    #[error("{}", no_server(.socket, *.stale))]
    NoServer { socket: PathBuf, stale: bool },
    /// There is no server on this socket, and a keeper holds its sessions.
    #[error("{}", away(.0))]
    Away(PathBuf),
    /// The server, or the way to it, failed; it may work next time.
    #[error("{0}")]
    Link(String),
    /// The server has not answered in time, or could not even be reached in that time.
    #[error(transparent)]
    Silent(Hinted),
    /// The connection broke after the request was sent.
    #[error(transparent)]
    Cut(Hinted),
    /// Something must be set up or mended first, such as a certificate.
    #[error(transparent)]
    Unusable(Hinted),
    /// ssh was refused, and could ask nothing.
    #[error(transparent)]
    NeedsLogin(Hinted),
    #[error(transparent)]
    Refused(#[from] ApiError),
}

impl ClientError {
    /// True if a retry may work: the server was not reached, or is restarting.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Away(_) | Self::Link(_) | Self::Silent(_) | Self::Cut(_))
            || self.is(ErrorCode::Restarting)
    }

    /// True if this machine runs no server, and none has died. Beside other servers, that is no failure.
    pub fn is_cleanly_absent(&self) -> bool {
        matches!(self, Self::NoServer { stale: false, .. })
    }

    pub fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Refused(error) if error.code == code)
    }
}

fn no_server(socket: &Path, stale: bool) -> Hinted {
    let why = if stale { " (the socket is stale: its server died)" } else { "" };
    let message = format!("no server is running on {}{why}", socket.display());
    hinted(message, "`boxterm attach`, `new` and `serve` start one")
}

fn away(socket: &Path) -> Hinted {
    let message =
        format!("the server on {} is away, and its shells are kept for the next", socket.display());
    hinted(
        message,
        "start its service or `boxterm serve`; `boxterm attach` and `new` start one too",
    )
}

/// A reader of the lines in a streamed HTTP body.
pub struct Lines {
    body: Incoming,
    unread: Vec<u8>,
}

impl Lines {
    fn new(body: Incoming) -> Self {
        Self { body, unread: Vec::new() }
    }

    /// `Ok(None)` at the end.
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

/// The outcome of a request to a server.
pub type Result<T> = std::result::Result<T, ClientError>;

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
    fn route<'a>(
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
    pub states: Vec<ProgramState>,
    pub since: Option<Offset>,
    pub timeout: Option<Duration>,
}

fn flag(on: bool) -> Option<String> {
    on.then(|| "1".into())
}

fn millis(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}

fn segment(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

fn json(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).unwrap_or_default().into()
}
