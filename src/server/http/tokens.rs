//! The routes for named tokens.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;

use super::extract::{Answer, JsonBody};
use super::visit::Visit;
use crate::protocol::{ApiError, NewToken, TokenInfo, parse_ttl};

pub async fn list(visit: Visit) -> Answer<Vec<TokenInfo>> {
    visit.app.access.tokens.list().await.map(Json)
}

pub async fn add(
    visit: Visit,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<(StatusCode, Json<TokenInfo>), ApiError> {
    visit.app.registry.check_open()?;
    let ttl = new.ttl.as_deref().map(parse_ttl).transpose()?;
    Ok((StatusCode::CREATED, noted(&visit, visit.app.access.tokens.add(new, ttl).await?)))
}

pub async fn revoke(visit: Visit, Path(name): Path<String>) -> Answer<TokenInfo> {
    visit.app.registry.check_open()?;
    Ok(noted(&visit, visit.app.access.revoke_token(&name).await?))
}

fn noted(visit: &Visit, info: TokenInfo) -> Json<TokenInfo> {
    visit.trace.edit(|entry| {
        entry.add("name", &info.name);
        entry.add("boxes", &info.boxes);
        entry.add("read_only", info.read_only);
        entry.add("expires_at", info.expires_at);
    });
    Json(info)
}
