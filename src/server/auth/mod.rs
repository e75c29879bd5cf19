//! Who is asking, and what they may do: tokens, shared links and the Origin rules.

mod globs;
mod lifetime;
mod links;
mod origin;
mod rights;
pub mod secrets;
mod tokens;

use std::sync::{Mutex, MutexGuard};

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

pub use globs::Place;
pub use lifetime::Lifetime;
pub use links::{Grant, Links};
pub use origin::check_origin;
pub use rights::{Action, Rights, decide};
pub use tokens::Tokens;

use crate::protocol::{Actor, ApiError, ErrorCode, QueryString, TokenInfo};
use crate::server::lock::lock;

/// Every credential that the server accepts.
pub struct Access {
    /// `None` when there is no TCP listener.
    token: Option<String>,
    pub tokens: Tokens,
    links: Mutex<Links>,
}

impl Access {
    pub fn new(token: Option<String>, tokens: Tokens, links: Links) -> Self {
        Self { token, tokens, links: links.into() }
    }

    pub fn links(&self) -> MutexGuard<'_, Links> {
        lock(&self.links)
    }

    /// The rights of a request that came over TCP.
    pub async fn rights(
        &self,
        headers: &HeaderMap,
        query: &QueryString,
    ) -> Result<Rights, ApiError> {
        let refused = |why: &str| ErrorCode::Unauthorized.because(why);
        let offered = offered_token(headers, query).ok_or_else(|| {
            refused("this server needs a token")
                .hint("set BOXTERM_TOKEN or --token-file, or send `Authorization: Bearer TOKEN`")
        })?;
        if self
            .token
            .as_ref()
            .is_some_and(|token| token.as_bytes().ct_eq(offered.as_bytes()).into())
        {
            return Ok(Rights::Owner);
        }
        if let Some(grant) = self.links().find(&offered) {
            return Ok(Rights::Shared(grant));
        }
        // A stranger is not told of the server's files.
        let unread = |_| {
            ErrorCode::OutOfResources
                .because("the server cannot read its named tokens")
                .hint("there, `boxterm token ls` says why")
        };
        self.tokens.find(&offered).await.map_err(unread)?.map(Rights::Named).ok_or_else(|| {
            refused("the token is wrong, or the shared link has expired").hint(
                "check BOXTERM_TOKEN or --token-file; a token may have expired or been revoked",
            )
        })
    }

    /// Its links end before the file is written, so that no crash leaves them without it.
    pub async fn revoke_token(&self, name: &str) -> Result<TokenInfo, ApiError> {
        let info = self.tokens.revoke(name).await?;
        self.links().revoke(|link| link.made_by == Actor::token(name));
        self.tokens.store_revocations().await.map(|()| info)
    }
}

pub fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

fn offered_token(headers: &HeaderMap, query: &QueryString) -> Option<String> {
    let authorization =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // A subprotocol cannot hold the `/` and `=` of a base64 token.
    let subprotocol = subprotocols(headers).find_map(|name| name.strip_prefix("token."));
    (bearer.map(|(_, token)| token.trim().to_owned()))
        .or_else(|| subprotocol.map(|token| percent_decode_str(token).decode_utf8_lossy().into()))
        .or_else(|| query.text("token"))
}
