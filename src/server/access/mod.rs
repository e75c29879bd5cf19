//! Who may do what: the server's token, shared links and the Origin rules.

mod links;
mod origin;
pub mod secrets;

use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

pub use links::{Grant, Links};
pub use origin::check_origin;

use crate::protocol::{ApiError, ErrorCode, Query};

#[derive(Clone)]
pub enum Rights {
    Owner,
    Shared(Grant),
}

pub struct Access {
    /// `None` when there is no TCP listener.
    token: Option<String>,
    links: Mutex<Links>,
}

impl Access {
    pub fn new(token: Option<String>, links: Links) -> Self {
        Self { token, links: links.into() }
    }

    pub fn links(&self) -> MutexGuard<'_, Links> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The rights of a request that came over TCP.
    pub fn rights(&self, headers: &HeaderMap, query: &Query) -> Result<Rights, ApiError> {
        let refused = |why: &str| ErrorCode::Unauthorized.because(why);
        let offered = offered_token(headers, query).ok_or_else(|| {
            refused("this server needs a token")
                .hint("set BOXTERM_TOKEN or --token-file, or send `Authorization: Bearer TOKEN`")
        })?;
        let is_offered = |token: &String| bool::from(token.as_bytes().ct_eq(offered.as_bytes()));
        if self.token.as_ref().is_some_and(is_offered) {
            return Ok(Rights::Owner);
        }
        let grant = self.links().open().iter().find(|grant| is_offered(&grant.token)).cloned();
        grant.map(Rights::Shared).ok_or_else(|| {
            refused("the token is wrong, or the shared link has expired")
                .hint("check BOXTERM_TOKEN or --token-file against the server's")
        })
    }
}

pub fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

fn offered_token(headers: &HeaderMap, query: &Query) -> Option<String> {
    let authorization =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // A subprotocol cannot hold the `/` and `=` of a base64 token.
    let subprotocol = subprotocols(headers).find_map(|name| name.strip_prefix("token."));
    (bearer.map(|(_, token)| token.trim().to_owned()))
        .or_else(|| subprotocol.map(|token| percent_decode_str(token).decode_utf8_lossy().into()))
        .or_else(|| query.text("token"))
}
