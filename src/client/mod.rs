//! Talks to a server, over its Unix socket or TCP.

mod access;
mod endpoint;
mod error;
mod lines;
mod routes;
mod tls;

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONNECTION, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

pub use endpoint::Endpoint;
use endpoint::Stream;
pub use error::ClientError;
pub use lines::Lines;
pub use routes::{CaptureOptions, SendOptions, SessionRef, WaitOptions};

use crate::protocol::{ErrorCode, MAX_FRAME, SURROUNDINGS_HEADER, TerminalRequest, hinted};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Longer than a shell may take to start, or a restart to be checked.
const ANSWER_WITHIN: Duration = Duration::from_secs(45);
/// After this long with no answer, the server is asked if it is alive, and has twice as long to say.
const DOUBT_AFTER: Duration = Duration::from_secs(1);
const SILENCE_HINT: &str = "it may be suspended, restarting or out of reach";
const MAX_ANSWER_BYTES: usize = 1 << 30;
/// How often a request is repeated when a restart gets in its way.
const MAX_REPEATS: u32 = 20;
/// And a read whose connection was cut.
const MAX_CUTS: u32 = 3;
const REPEAT_AFTER: Duration = Duration::from_millis(50);

/// A connection to `/terminal`.
pub type WebSocket = WebSocketStream<Box<dyn Stream>>;

/// A server's address and the token for it. Each request opens a connection of its own.
#[derive(Clone)]
pub struct Client {
    pub endpoint: Endpoint,
    pub token: Option<String>,
    /// Sent with each request, by the commands that start shells or look for boxes.
    pub surroundings: Option<HeaderValue>,
    /// Given a line for the user when the server has stopped answering.
    pub warn: Option<fn(&str)>,
}

impl Client {
    /// For a caller that has the terminal, and says for itself when the server is away.
    pub fn quiet(self) -> Self {
        Self { warn: None, ..self }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.endpoint, Endpoint::Local(_))
    }

    pub async fn terminal(&self, request: &TerminalRequest) -> Result<WebSocket, ClientError> {
        use tokio_tungstenite::tungstenite::Error;
        let (authority, prefix) = self.endpoint.base();
        let url = format!("ws://{authority}{prefix}/terminal?{}", request.to_query());
        let mut handshake = url.into_client_request().map_err(|error| self.cut(&error))?;
        self.add_headers(handshake.headers_mut());
        let config =
            WebSocketConfig::default().read_buffer_size(MAX_FRAME / 4).write_buffer_size(0);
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

    /// A request that a restart turned away is repeated, and so is a read that it cut off.
    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
    ) -> Result<T, ClientError> {
        let (mut repeats, mut cuts) = (0..MAX_REPEATS, 0..MAX_CUTS);
        loop {
            match self
                .within(ANSWER_WITHIN, self.call_once(method.clone(), route, body.clone()))
                .await
            {
                Err(error) if error.is(ErrorCode::Restarting) && repeats.next().is_some() => {}
                Err(ClientError::Cut(_)) if method == Method::GET && cuts.next().is_some() => {}
                result => return result,
            }
            sleep(REPEAT_AFTER).await;
        }
    }

    async fn call_once<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
    ) -> Result<T, ClientError> {
        let answer = self.read_all(self.open(method, route, body).await?).await?;
        serde_json::from_slice(&answer).map_err(|error| {
            ClientError::Link(format!("{} does not answer like boxterm: {error}", self.endpoint))
        })
    }

    /// Sends a request, and returns the body of its answer unread.
    async fn open(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
    ) -> Result<Incoming, ClientError> {
        let (authority, prefix) = self.endpoint.base();
        let request = Request::builder().method(method).uri(format!("{prefix}{route}"));
        let request =
            request.header(HOST, authority).header(CONNECTION, "close").body(Full::new(body));
        let mut request = request
            .map_err(|error| ClientError::Link(format!("cannot make the request: {error}")))?;
        self.add_headers(request.headers_mut());
        let stream = TokioIo::new(
            timeout(CONNECT_WITHIN, self.endpoint.connect())
                .await
                .map_err(|_| self.silent(CONNECT_WITHIN))??,
        );
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream)
            .await
            .map_err(|error| self.cut(&error))?;
        tokio::spawn(connection);
        let (head, body) =
            sender.send_request(request).await.map_err(|error| self.cut(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(self.refusal(head.status, &self.read_all(body).await?))
    }

    async fn read_all(&self, body: Incoming) -> Result<Bytes, ClientError> {
        let collected = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        Ok(collected.map_err(|error| self.cut(&error))?.to_bytes())
    }

    fn add_headers(&self, headers: &mut HeaderMap) {
        let bearer = self
            .token
            .as_ref()
            .and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        headers.extend(bearer.map(|bearer| (AUTHORIZATION, bearer)));
        if let Some(surroundings) = &self.surroundings {
            headers.insert(SURROUNDINGS_HEADER, surroundings.clone());
        }
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T, ClientError> {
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

    /// Some requests are slow by nature, so it takes a second one to tell.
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
                // What a proxy says when it gave up on a long request.
                StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => {
                    ClientError::Cut(answered.into())
                }
                _ => ClientError::Link(answered),
            }
        })
    }
}
