//! The routes for shared links. A named token sees and revokes only those that it has made.

use std::collections::HashSet;
use std::time::Duration;

use axum::Json;
use axum::extract::Path;

use super::extract::{Answer, JsonBody, Named};
use super::visit::Visit;
use crate::os::random_hex;
use crate::protocol::{
    ErrorCode, LinkInfo, Share, ShareRequest, Timestamp, encode_query, parse_ttl,
};
use crate::server::auth::{Action, Rights};
use crate::server::stored::handover::StoredGrant;

const DEFAULT_TTL: Duration = Duration::from_secs(3600);

pub async fn add(
    visit: Visit,
    Named(handle): Named,
    JsonBody(request): JsonBody<ShareRequest>,
) -> Answer<Share> {
    let info = handle.info();
    info.check_live()?;
    let page = visit.app.url.as_ref().ok_or_else(|| {
        ErrorCode::NotListening
            .because("a browser cannot reach this server")
            .hint("give it --listen, or set listen in the config and run `boxterm restart`")
    })?;
    let wanted = Timestamp::now().0 + request.ttl.as_deref().map_or(Ok(DEFAULT_TTL), parse_ttl)?;
    let latest = visit.rights.lifetime().and_then(|lifetime| lifetime.expires_at);
    let made_by =
        if let Rights::Named(token) = &visit.rights { Some(token.name().into()) } else { None };
    // Under the lock, so that the revocation of its token either refuses this link or finds it.
    let (mut links, token) = (visit.app.access.links(), random_hex::<24>());
    let needs = if request.read_only { Action::Attach } else { Action::Type };
    visit
        .check(needs, None)
        .map_err(|error| error.hint("a link is never stronger than its token; try --read-only"))?;
    let link = links.add(StoredGrant {
        token: token.clone(),
        box_name: info.box_name,
        session: info.session,
        instance: info.instance.0,
        read_only: request.read_only,
        expires_at: latest.map_or(wanted, |latest| wanted.min(latest)),
        made_by,
    })?;
    note(&visit, &link);
    // A fragment is never sent, so it stays out of logs.
    let fields = [("token", token.clone()), ("box", link.box_name), ("session", link.session)];
    let url = format!("{page}/#{}", encode_query(fields.map(|(name, value)| (name, Some(value)))));
    Ok(Json(Share { id: link.id, url, token, expires_at: link.expires_at }))
}

pub async fn list(visit: Visit) -> Json<Vec<LinkInfo>> {
    let mut links = visit.app.access.links().list();
    links.retain(|link| is_theirs(&visit, link));
    let live = HashSet::<_>::from_iter(visit.sessions(false).into_iter().map(|info| info.instance));
    links.iter_mut().for_each(|link| link.ended = !live.contains(&link.instance));
    Json(links)
}

pub async fn revoke(visit: Visit, Path(id): Path<String>) -> Answer<LinkInfo> {
    let revoked =
        visit.app.access.links().revoke(|link| link.id == id && is_theirs(&visit, link)).pop();
    let unknown = || {
        ErrorCode::UnknownLink
            .because("no shared link has that id")
            .hint("`boxterm share --list` lists them")
    };
    revoked.inspect(|link| note(&visit, link)).map(Json).ok_or_else(unknown)
}

fn note(visit: &Visit, link: &LinkInfo) {
    visit.trace.edit(|entry| {
        (entry.box_name, entry.session) = (Some(link.box_name.clone()), Some(link.session.clone()));
        entry.instance = Some(link.instance.clone());
        entry.add("link", &link.id);
        entry.add("read_only", link.read_only);
        entry.add("expires_at", link.expires_at);
    });
}

fn is_theirs(visit: &Visit, link: &LinkInfo) -> bool {
    visit.may(Action::Inspect) || link.made_by == visit.actor()
}
