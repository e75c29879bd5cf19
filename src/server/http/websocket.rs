//! The handshake that turns a request into a WebSocket.

use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::response::Response;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::protocol::{ApiError, ErrorCode, SUBPROTOCOL};
use crate::server::auth::subprotocols;

/// The server's end of a WebSocket.
pub type AcceptedSocket = WebSocketStream<TokioIo<Upgraded>>;

/// A connection that becomes a WebSocket once its response has been sent.
pub struct Upgrade(OnUpgrade);

impl Upgrade {
    pub fn accept(mut request: Request) -> Result<(Response, Self), ApiError> {
        let mut response = create_response_with_body(&request, Body::empty).map_err(|_| {
            ErrorCode::UpgradeRequired
                .because(format!("{} is a WebSocket, of version 13", request.uri().path()))
                .hint("behind a proxy, pass on the Upgrade and Connection headers")
        })?;
        if subprotocols(request.headers()).any(|name| name == SUBPROTOCOL) {
            let chosen = HeaderValue::from_static(SUBPROTOCOL);
            response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, chosen);
        }
        Ok((response, Self(hyper::upgrade::on(&mut request))))
    }

    /// `None` if the client has gone.
    pub async fn finish(self, read_buffer: usize, max_message: usize) -> Option<AcceptedSocket> {
        let config = WebSocketConfig::default().read_buffer_size(read_buffer).write_buffer_size(0);
        let config = config.max_message_size(Some(max_message)).max_frame_size(Some(max_message));
        let stream = TokioIo::new(self.0.await.ok()?);
        Some(WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await)
    }
}
