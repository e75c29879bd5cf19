//! The routes for named tokens.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;

use super::context::RequestContext;
use super::extract::{Answer, JsonBody};
use crate::protocol::{ApiError, NewToken, TokenInfo, parse_ttl};

pub async fn list(context: RequestContext) -> Answer<Vec<TokenInfo>> {
    context.app.access.tokens.list().await.map(Json)
}

pub async fn add(
    context: RequestContext,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<(StatusCode, Json<TokenInfo>), ApiError> {
    context.app.registry.check_open()?;
    let ttl = new.ttl.as_deref().map(parse_ttl).transpose()?;
    Ok((StatusCode::CREATED, noted(&context, context.app.access.tokens.add(new, ttl).await?)))
}

pub async fn revoke(context: RequestContext, Path(name): Path<String>) -> Answer<TokenInfo> {
    context.app.registry.check_open()?;
    Ok(noted(&context, context.app.access.revoke_token(&name).await?))
}

fn noted(context: &RequestContext, info: TokenInfo) -> Json<TokenInfo> {
    context.trace.edit(|entry| {
        entry.add("name", &info.name);
        entry.add("boxes", &info.boxes);
        entry.add("read_only", info.read_only);
        entry.add("expires_at", info.expires_at);
    });
    Json(info)
}
