//! The routes that list, start, change and end sessions and boxes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};

use super::App;
use super::extract::{JsonBody, Named};
use super::listen::Peer;
use crate::protocol::{
    ApiError, BoxInfo, BoxName, Caller, DEFAULT_SESSION, ErrorCode, LabelFilter, NewSession,
    Pixels, Query, Reason, SessionChange, SessionInfo, Share, ShareRequest, Surroundings, Target,
    Timestamp, bad_request, encode_query, parse_duration, size_from,
};
use crate::server::access::Grant;
use crate::server::boxes::list_boxes;
use crate::server::registry::{Registry, StartRequest, Started};
use crate::server::session::{Request, Response};
use crate::server::transport::kind_at;

const DEFAULT_SHARE_TTL: Duration = Duration::from_secs(3600);

type Answer<T> = Result<Json<T>, ApiError>;

pub async fn list(State(app): State<Arc<App>>, query: Query) -> Answer<Vec<SessionInfo>> {
    let mut sessions = app.registry.list(query.is_on("all")?);
    if let Some(box_name) = query.text("box") {
        sessions.retain(|session| session.box_name == box_name);
    }
    let filters: Vec<LabelFilter> = query.all_parsed("label")?;
    sessions.retain(|session| filters.iter().all(|filter| filter.matches(&session.labels)));
    if let Some(most) = query.parsed::<usize>("max_closed")? {
        let live = sessions.iter().filter(|session| session.close.is_none()).count();
        sessions.truncate(live.saturating_add(most));
    }
    app.registry.add_activity(&mut sessions).await;
    Ok(Json(sessions))
}

pub async fn create(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    surroundings: Surroundings,
    JsonBody(new): JsonBody<NewSession>,
) -> Result<(StatusCode, Json<SessionInfo>), ApiError> {
    let session = new.session.as_deref().unwrap_or(DEFAULT_SESSION);
    let (size, max) = (size_from(new.cols, new.rows)?, app.registry.settings.limits.size);
    // A terminal cannot help its size, so is clamped. Here it was chosen, and would be relied on.
    if let Some(size) = size.filter(|size| size.cols > max.cols || size.rows > max.rows) {
        let why = format!("the size {size} is over the server's limit of {max}");
        return Err(bad_request(why).hint("choose a smaller one, or raise --max-size"));
    }
    let request = StartRequest {
        target: Target::new(&new.box_name, session)?,
        shell: new.shell,
        size,
        pixels: Pixels::default(),
        surroundings,
        caller: if peer.local.is_none() { new.caller } else { Caller::default() },
    };
    let started = app.registry.start(request).await?;
    let (handle, warning) = (started.handle.clone(), started.warning.clone());
    Started::after(Some(started), handle.ask(Request::AwaitStart)).await?;
    match handle.info() {
        SessionInfo { id, close: Some(close), .. } if close.reason == Reason::StartFailed => {
            Err(ErrorCode::StartFailed.because(format!("{id} could not start: {}", close.message)))
        }
        info => Ok((StatusCode::CREATED, Json(SessionInfo { warning, ..info }))),
    }
}

pub async fn show(State(app): State<Arc<App>>, Named(handle): Named) -> Json<SessionInfo> {
    let mut session = handle.info();
    app.registry.add_activity(std::slice::from_mut(&mut session)).await;
    Json(session)
}

pub async fn change(
    Named(handle): Named,
    JsonBody(change): JsonBody<SessionChange>,
) -> Answer<SessionInfo> {
    if change == SessionChange::default() {
        return Err(bad_request("give keep or keep_while_busy"));
    }
    handle.ask(Request::Keep(change)).await?;
    Ok(Json(handle.info()))
}

pub async fn kill(Named(handle): Named) -> Answer<SessionInfo> {
    check_live(&handle.info())?;
    Registry::end(std::slice::from_ref(&handle), Reason::Killed, "the session was killed").await?;
    Ok(Json(handle.info()))
}

pub async fn clients(Named(handle): Named) -> Answer<Response> {
    handle.ask(Request::ListClients).await.map(Json)
}

pub async fn detach(
    Extension(peer): Extension<Peer>,
    Named(handle): Named,
    query: Query,
) -> Answer<Response> {
    check_live(&handle.info())?;
    // An empty one must not come to mean all.
    let client = query.all("client").last().map(Into::into);
    handle.ask(Request::Detach { client, by: peer.name }).await.map(Json)
}

pub async fn share(
    State(app): State<Arc<App>>,
    Named(handle): Named,
    JsonBody(request): JsonBody<ShareRequest>,
) -> Answer<Share> {
    let info = handle.info();
    check_live(&info)?;
    let page = app.url.as_ref().ok_or_else(|| {
        ErrorCode::NotListening
            .because("a browser cannot reach this server")
            .hint("give it --listen, or set listen in the config and run `boxterm restart`")
    })?;
    let ttl = request.ttl.as_deref().map(parse_duration).transpose()?;
    let grant = app.access.links().add(|token| Grant {
        token,
        box_name: info.box_name,
        session: info.session,
        instance: info.instance,
        read_only: request.read_only,
        expires_at: Timestamp::now().0 + ttl.unwrap_or(DEFAULT_SHARE_TTL),
    })?;
    // A fragment is never sent, so it stays out of logs.
    let fields =
        [("token", grant.token.clone()), ("box", grant.box_name), ("session", grant.session)];
    let url = format!("{page}/#{}", encode_query(fields.map(|(name, value)| (name, Some(value)))));
    Ok(Json(Share { url, token: grant.token, expires_at: Timestamp(grant.expires_at) }))
}

pub async fn boxes(
    State(app): State<Arc<App>>,
    surroundings: Surroundings,
) -> Answer<Vec<BoxInfo>> {
    let env = app.registry.environment_for(&surroundings);
    let mut boxes = list_boxes(&app.registry.settings.config, &env).await?;
    let sessions = app.registry.list(false);
    for found in &mut boxes {
        found.sessions = sessions.iter().filter(|session| session.box_name == found.name).count();
    }
    Ok(Json(boxes))
}

pub async fn release(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
    query: Query,
) -> Answer<Vec<SessionInfo>> {
    if let BoxName::Address { kind, address } = BoxName::parse(&name)? {
        kind_at(kind, address)?;
    }
    app.registry.check_open()?;
    let (reason, how) = match query.is_on("stopped")? {
        true => (Reason::BoxStopped, "stopped"),
        false => (Reason::BoxReleased, "was released"),
    };
    let mut handles = app.registry.all_live();
    handles.retain(|handle| handle.status.lock().info.box_name == name);
    Ok(Json(Registry::end(&handles, reason, &format!("the box {name} {how}")).await?))
}

fn check_live(info: &SessionInfo) -> Result<(), ApiError> {
    info.close.as_ref().map_or(Ok(()), |close| Err(close.refusal(&info.id)))
}
