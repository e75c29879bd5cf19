//! The routes for named tokens.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;

use super::App;
use super::extract::{Answer, JsonBody};
use crate::protocol::{ApiError, NewToken, TokenInfo, parse_ttl};

pub async fn list(State(app): State<Arc<App>>) -> Answer<Vec<TokenInfo>> {
    app.access.tokens.list().await.map(Json)
}

pub async fn add(
    State(app): State<Arc<App>>,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<(StatusCode, Json<TokenInfo>), ApiError> {
    app.registry.check_open()?;
    let ttl = new.ttl.as_deref().map(parse_ttl).transpose()?;
    Ok((StatusCode::CREATED, Json(app.access.tokens.add(new, ttl).await?)))
}

pub async fn revoke(State(app): State<Arc<App>>, Path(name): Path<String>) -> Answer<TokenInfo> {
    app.registry.check_open()?;
    app.access.revoke_token(&name).await.map(Json)
}
