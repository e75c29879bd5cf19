//! `GET /terminal`: the WebSocket handshake.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::response::Response;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::App;
use super::entering::{enter, warning_for};
use super::listen::Peer;
use crate::protocol::{
    ApiError, Caller, ErrorCode, Instance, MAX_FRAME, Query, SUBPROTOCOL, SessionInfo,
    ShellOptions, Surroundings, Target, TerminalRequest,
};
use crate::server::access::{Grant, Rights, subprotocols};
use crate::server::registry::{Registry, Started};
use crate::server::session::{self, CaptureRequest, Extent, Join, Socket, Visitor};
use crate::server::transport::is_interactive_shell;

/// tungstenite clears this much before every read, so its default of 128 KiB slows each key.
const READ_BUFFER: usize = 4096;
/// A new shell waits for this, and a restart for the shell.
const LAST_SCREEN_WITHIN: Duration = Duration::from_millis(500);

pub async fn upgrade(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    Extension(rights): Extension<Rights>,
    query: Query,
    surroundings: Surroundings,
    mut request: Request,
) -> Result<Response, ApiError> {
    let mut response = create_response_with_body(&request, Body::empty).map_err(|_| {
        ErrorCode::UpgradeRequired
            .because("/terminal is a WebSocket, of version 13")
            .hint("behind a proxy, pass on the Upgrade and Connection headers")
    })?;
    if subprotocols(request.headers()).any(|name| name == SUBPROTOCOL) {
        response
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    let upgraded = hyper::upgrade::on(&mut request);
    let busy = app.connections.subscribe();
    tokio::spawn(async move {
        let Ok(upgraded) = upgraded.await else { return };
        // One who may only watch must not be able to make the server hold large messages.
        let limit = Some(match &rights {
            Rights::Shared(grant) if grant.read_only => MAX_FRAME,
            _ => app.registry.settings.limits.message,
        });
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER).write_buffer_size(0);
        let config = config.max_message_size(limit).max_frame_size(limit);
        let stream =
            WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config));
        // From here on a refusal is a message, since a browser cannot read an HTTP status.
        connect(
            &app.registry,
            Socket::new(stream.await, peer.fd),
            &query,
            &surroundings,
            &rights,
            &peer,
        )
        .await;
        drop(busy);
    });
    Ok(response)
}

async fn connect(
    registry: &Arc<Registry>,
    mut socket: Socket,
    query: &Query,
    surroundings: &Surroundings,
    rights: &Rights,
    peer: &Peer,
) {
    let opened = async {
        let mut request = match rights {
            Rights::Owner => TerminalRequest::from_query(query, query.target()?)?,
            Rights::Shared(grant) => shared_request(query, grant)?,
        };
        let permit = registry.admit_client()?;
        let (handle, started) = enter(registry, &mut request, surroundings, peer).await?;
        Ok::<_, ApiError>((request, permit, handle, started))
    };
    let (request, permit, handle, started) = match opened.await {
        Ok(opened) => opened,
        Err(error) => {
            return socket.refuse(error).await;
        }
    };
    socket.permit = Some(permit);
    let (previous, expires_at) = match rights {
        Rights::Owner => (registry.last_close(&request.target, Some(&handle.instance)), None),
        Rights::Shared(grant) => (None, Some(grant.expires_at)),
    };
    let warning = warning_for(&request, &handle, started.as_ref());
    let may_start = matches!(rights, Rights::Owner) && !request.read_only;
    let setup = (request.wants_setup && may_start).then(|| setup_of(handle.info()).into());
    let shows_previous = request.wants_previous_screen
        && started.is_some()
        && previous.as_ref().is_some_and(|close| close.unattended);
    let previous_screen = if shows_previous {
        last_screen(registry, &request.target, &handle.instance).await
    } else {
        None
    };
    let visitor = Visitor::new(request.client.as_ref(), peer.name.clone());
    let join = Join {
        request,
        visitor,
        expires_at,
        created: started.is_some(),
        previous,
        previous_screen,
        warning,
        setup,
    };
    Started::after(started, handle.join(join, socket)).await;
}

/// Of the shell before `new`. That then counts as seen.
async fn last_screen(registry: &Registry, target: &Target, new: &Instance) -> Option<String> {
    let request = CaptureRequest { extent: Extent::Screen, styled: true, peek: false };
    let last = registry.last_output(target, new)?;
    match timeout(LAST_SCREEN_WITHIN, last.ask(session::Request::Capture(request))).await {
        Ok(Ok(session::Response::Captured(capture))) => {
            Some(capture.text).filter(|text| !text.is_empty())
        }
        _ => None,
    }
}

/// A command is left out unless it is a shell: nobody who asks for a new shell means to run it again.
fn setup_of(session: SessionInfo) -> ShellOptions {
    let mut setup = ShellOptions {
        keep: Some(session.keep()),
        keep_while_busy: Some(session.keep_while_busy),
        labels: session.labels,
        term: None,
        ..Arc::unwrap_or_clone(session.setup)
    };
    if !is_interactive_shell(&setup.cmd) {
        setup.cmd.clear();
    }
    setup
}

/// A shared link opens its one instance, creates nothing and changes no timeout.
fn shared_request(query: &Query, grant: &Grant) -> Result<TerminalRequest, ApiError> {
    let target = Target { box_name: grant.box_name.clone(), session: grant.session.clone() };
    let mut request = TerminalRequest::from_query(query, target)?;
    let asked = [
        (query.text("box"), &grant.box_name),
        (query.text("session"), &grant.session),
        (request.instance.clone().map(|instance| instance.0), &grant.instance.0),
        (request.resume.clone().map(|resume| resume.instance.0), &grant.instance.0),
    ];
    if asked.iter().any(|(asked, granted)| asked.as_ref().is_some_and(|asked| asked != *granted)) {
        return Err(ErrorCode::Forbidden.because("this shared link is for another session"));
    }
    request.instance = Some(grant.instance.clone());
    request.read_only |= grant.read_only;
    (request.shell, request.caller) = (ShellOptions::default(), Caller::default());
    Ok(request)
}
