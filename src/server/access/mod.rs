//! Who may do what: the server's token, shared links and the Origin rules.

mod origin;
pub mod secrets;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

pub use origin::check_origin;

use crate::os::random_hex;
use crate::protocol::{ApiError, ErrorCode, Instance, Query, Timestamp};
use crate::server::stored::handover::StoredGrant;

/// Unexpired shared links.
const MAX_GRANTS: usize = 4096;

/// What a shared link allows.
#[derive(Clone)]
pub struct Grant {
    pub token: String,
    pub box_name: String,
    pub session: String,
    pub instance: Instance,
    pub read_only: bool,
    pub expires_at: std::time::SystemTime,
}

impl Grant {
    pub fn time_left(&self) -> Option<Duration> {
        self.expires_at.duration_since(Timestamp::now().0).ok()
    }
}

impl From<Grant> for StoredGrant {
    fn from(Grant { token, box_name, session, instance, read_only, expires_at }: Grant) -> Self {
        Self { token, box_name, session, instance: instance.0, read_only, expires_at }
    }
}

impl From<StoredGrant> for Grant {
    fn from(stored: StoredGrant) -> Self {
        let StoredGrant { token, box_name, session, instance, read_only, expires_at } = stored;
        Self { token, box_name, session, instance: Instance(instance), read_only, expires_at }
    }
}

#[derive(Clone)]
pub enum Rights {
    Owner,
    Shared(Grant),
}

pub struct Access {
    /// `None` when there is no TCP listener.
    token: Option<String>,
    grants: Mutex<Vec<Grant>>,
}

impl Access {
    pub fn new(token: Option<String>, grants: Vec<StoredGrant>) -> Self {
        Self { token, grants: Mutex::new(grants.into_iter().map(Grant::from).collect()) }
    }

    pub fn grants(&self) -> MutexGuard<'_, Vec<Grant>> {
        let mut grants = self.grants.lock().unwrap_or_else(PoisonError::into_inner);
        grants.retain(|grant| grant.time_left().is_some());
        grants
    }

    pub fn grant(&self, make: impl FnOnce(String) -> Grant) -> Result<Grant, ApiError> {
        let mut grants = self.grants();
        if grants.len() >= MAX_GRANTS {
            let why = format!(
                "{MAX_GRANTS} shared links are open, the most there can be; use a shorter --ttl"
            );
            return Err(ErrorCode::LimitReached.because(why));
        }
        let grant = make(random_hex::<24>());
        grants.push(grant.clone());
        Ok(grant)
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
        let grant = self.grants().iter().find(|grant| is_offered(&grant.token)).cloned();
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
