//! The checks that a request passes before its route is run.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use hyper::body::Body as _;

use super::App;
use super::listen::Peer;
use super::visit::Visit;
use crate::protocol::{ApiError, Query};
use crate::server::access::{self, Action, Rights};

/// Finds out who is asking, and refuses unless they may do `action`, on the path's box if it has one.
pub async fn guard(
    State((app, action)): State<(Arc<App>, Action)>,
    Extension(peer): Extension<Peer>,
    query: Query,
    path: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let rights = match peer.local {
        Some(_) => app.access.rights(request.headers(), &query).await?,
        None => Rights::Owner,
    };
    let visit = Visit { app, peer, rights, action };
    visit.check(action, None)?;
    if let Some((_, name)) = path.iter().flatten().find(|(key, _)| *key == "box") {
        visit.check_box(name).await?;
    }
    if !matches!(visit.rights, Rights::Shared(_)) {
        visit.peer.authenticated();
    }
    let end = visit.rights.lifetime().map(access::Lifetime::end);
    request.extensions_mut().insert(visit);
    let Some(mut end) = end else { return Ok(next.run(request).await) };
    tokio::select! {
        biased;
        refusal = &mut end => Err(refusal),
        response = next.run(request) => Ok(response.map(|body| cut_off_at(end, body))),
    }
}

/// A stream fails there, so that it is not taken to be whole.
fn cut_off_at(end: BoxFuture<'static, ApiError>, body: Body) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    Body::from_stream(stream::unfold(Some((end, body.into_data_stream())), async |state| {
        let (mut end, mut data) = state?;
        tokio::select! {
            biased;
            refusal = &mut end => Some((Err(axum::Error::new(refusal)), None)),
            next = data.next() => Some((next?, Some((end, data)))),
        }
    }))
}

/// Refuses other sites' pages, and tells the browser that an allowed one may read the answer.
pub async fn guard_origin(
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
