//! The routes, and the check that every request passes first.

mod admin;
mod entering;
mod extract;
mod half_close;
mod listen;
mod page;
mod run;
mod scripting;
mod sessions;
mod terminal;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use listen::Peer;
pub use listen::{serve_tcp, serve_unix};
pub use page::check_web_assets;

use super::access::{self, Access, Rights};
use super::registry::Registry;
use crate::protocol::{ApiError, ErrorCode, Query, Timestamp};

pub struct App {
    pub registry: Arc<Registry>,
    pub access: Access,
    /// Where a browser finds the page.
    pub url: Option<String>,
    pub started_at: Timestamp,
    pub restarts: u64,
    pub restart_error: watch::Sender<Option<String>>,
    /// Asks the main task for a restart. It replies once the new binary has been checked.
    pub restart: mpsc::Sender<oneshot::Sender<Result<(), ApiError>>>,
    pub stop: Notify,
    /// Each HTTP connection holds a receiver, so this is closed when there are none.
    pub connections: watch::Sender<()>,
}

pub fn router(app: &Arc<App>) -> Router {
    let one = "/sessions/{box}/{session}";
    Router::new()
        .route("/terminal", get(terminal::upgrade))
        .route("/sessions", get(sessions::list).post(sessions::create))
        .route(one, get(sessions::show).patch(sessions::change).delete(sessions::kill))
        .route(&format!("{one}/share"), post(sessions::share))
        .route(&format!("{one}/clients"), get(sessions::clients).delete(sessions::detach))
        .route(&format!("{one}/input"), post(scripting::send))
        .route(&format!("{one}/capture"), get(scripting::capture))
        .route(&format!("{one}/wait"), get(scripting::wait))
        .route(
            &format!("{one}/run"),
            post(run::start).get(run::follow).patch(run::steer).delete(run::leave),
        )
        .route("/events", get(scripting::events))
        .route("/boxes", get(sessions::boxes))
        .route("/boxes/{box}/release", post(sessions::release))
        .route("/server", get(admin::show))
        .route("/server/stop", post(admin::stop))
        .route("/server/restart", post(admin::restart))
        .route("/metrics", get(admin::metrics))
        .fallback(async || ErrorCode::NotFound.because("no such route"))
        .layer(middleware::from_fn_with_state(app.clone(), authenticate))
        .route("/healthz", get(admin::health))
        .merge(page::routes())
        .layer(middleware::from_fn_with_state(app.clone(), guard_origin))
        .with_state(app.clone())
}

async fn authenticate(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    query: Query,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let rights = match peer.local {
        Some(_) => app.access.rights(request.headers(), &query)?,
        None => Rights::Owner,
    };
    if matches!(rights, Rights::Shared(_)) && request.uri().path() != "/terminal" {
        return Err(ErrorCode::Forbidden
            .because("a shared link opens its terminal and nothing else")
            .hint("use the server's token: BOXTERM_TOKEN or --token-file"));
    }
    if matches!(rights, Rights::Owner) {
        peer.authenticated();
    }
    request.extensions_mut().insert(rights);
    Ok(next.run(request).await)
}

/// Refuses other sites' pages, and tells the browser that an allowed one may read the answer.
async fn guard_origin(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    access::check_origin(request.headers(), peer.local, &app.registry.settings)?;
    let origin = request.headers().get(header::ORIGIN).cloned();
    let mut response = match (&origin, request.method()) {
        (Some(_), &Method::OPTIONS) => {
            let allowed = [
                (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PATCH, DELETE"),
                (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
            ];
            (StatusCode::NO_CONTENT, allowed).into_response()
        }
        _ => next.run(request).await,
    };
    let headers = response.headers_mut();
    // With no idle connections, a restart knows that every open one has a request to finish.
    headers.entry(header::CONNECTION).or_insert(HeaderValue::from_static("close"));
    headers.extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}
