//! Which sites' pages may use this server.

use std::net::SocketAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};

use crate::os::paths;
use crate::protocol::{ApiError, ErrorCode, printable};
use crate::server::config::{Settings, WebUrl};

/// `local` is the address that the request arrived at, if it came over TCP.
pub fn check_origin(
    headers: &HeaderMap,
    local: Option<SocketAddr>,
    settings: &Settings,
) -> Result<(), ApiError> {
    let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
    let origin = String::from_utf8_lossy(origin.as_bytes());
    let own = local.map(|local| own_origins(local, headers, settings)).unwrap_or_default();
    let mut allowed = own.iter().chain(&settings.public_url).chain(&settings.allow_origins);
    if origin.parse::<WebUrl>().is_ok_and(|origin| allowed.any(|url| url.origin == origin.origin)) {
        return Ok(());
    }
    let why = format!("pages from {} may not use this server", printable(&origin));
    Err(ErrorCode::ForbiddenOrigin
        .because(why)
        .hint("allow them with --allow-origin, or --public-url behind a proxy"))
}

fn own_origins(local: SocketAddr, headers: &HeaderMap, settings: &Settings) -> Vec<WebUrl> {
    let local = SocketAddr::new(local.ip().to_canonical(), local.port());
    let names = [
        local.ip().is_loopback().then(|| "localhost".to_owned()),
        settings.listen.as_ref().map(|listen| listen.host.clone()),
        Some(paths::host_name()),
    ];
    let mut hosts: Vec<_> =
        names.into_iter().flatten().map(|name| format!("{name}:{}", local.port())).collect();
    hosts.push(local.to_string());
    // Any name can be pointed at this address, but only ours passes a browser's certificate check.
    let host =
        headers.get(HOST).and_then(|host| host.to_str().ok()).filter(|_| settings.tls.is_some());
    hosts.extend(host.map(Into::into));
    let scheme = if settings.tls.is_some() { "https" } else { "http" };
    hosts.iter().filter_map(|host| format!("{scheme}://{host}").parse().ok()).collect()
}
