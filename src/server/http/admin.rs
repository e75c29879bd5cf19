//! The routes about the server itself.

use axum::Json;
use tokio::sync::oneshot;

use super::context::RequestContext;
use crate::protocol::{API_LEVEL, ApiError, ErrorCode, Reason, ServerInfo, Timestamp};
use crate::server::auth::{Action, Rights};
use crate::server::registry::Phase;
use crate::server::transport::{KINDS, Kind};

pub async fn health() -> &'static str {
    "ok\n"
}

pub async fn show(context: RequestContext) -> Json<ServerInfo> {
    let (app, sessions) = (&context.app, context.sessions(false));
    let may_name = |kind: &&Kind| match &context.rights {
        Rights::Named(token) => token.names_kind(kind.name),
        _ => kind.form.is_some(),
    };
    let own = ServerInfo {
        version: env!("CARGO_PKG_VERSION").into(),
        api: API_LEVEL,
        actor: context.actor(),
        read_only: !context.may(Action::Type),
        kinds: KINDS.iter().filter(may_name).map(|kind| kind.name.into()).collect(),
        pid: 0,
        keeper_pid: None,
        socket: String::new(),
        url: app.url.clone(),
        started_at: app.started_at,
        uptime_secs: Timestamp::now().secs_since(app.started_at),
        restarts: app.restarts,
        restart_error: None,
        sessions: sessions.len(),
        clients: sessions.iter().map(|session| session.clients).sum(),
        stopped_sessions: None,
        bytes_in: sessions.iter().map(|session| session.bytes_in).sum(),
        bytes_out: sessions.iter().map(|session| session.bytes_out).sum(),
    };
    if !context.may(Action::Inspect) {
        return Json(own);
    }
    let (bytes_in, bytes_out) = app.registry.journal.counters.traffic();
    Json(ServerInfo {
        pid: std::process::id(),
        keeper_pid: app.registry.keeper_client.pid(),
        socket: app.registry.paths.socket.to_string_lossy().into(),
        restart_error: app.restart_error.borrow().clone(),
        bytes_in,
        bytes_out,
        ..own
    })
}

/// Answers when every shell has ended.
pub async fn stop(context: RequestContext) -> Json<ServerInfo> {
    let app = &context.app;
    let _ = app.stopped_by.set(context.actor());
    context.trace.write_now();
    let mut phase = app.registry.phase();
    app.stop.notify_one();
    let _ = phase.wait_for(|&phase| phase == Phase::Stopped).await;
    let stopped = app.registry.journal.counters.closes().get(&Reason::ServerStopped).copied();
    Json(ServerInfo {
        stopped_sessions: Some(stopped.unwrap_or(0) as usize),
        ..show(context).await.0
    })
}

/// Answers when the new binary has passed its check. The next request reaches the new server.
pub async fn restart(context: RequestContext) -> Result<Json<ServerInfo>, ApiError> {
    let app = &context.app;
    app.registry.check_open()?;
    let (reply, checked) = oneshot::channel();
    let _ = app.restart.send(reply).await;
    checked
        .await
        .unwrap_or_else(|_| Err(ErrorCode::RestartFailed.because("the server is stopping")))?;
    Ok(show(context).await)
}
