//! The browser page: its own files, which are in the binary, and the routes that serve it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::App;
use super::assets::{ASSETS, Asset};
use crate::protocol::{ApiError, ErrorCode};
use crate::server::blocking::ASSET_FILES;

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../../../web/", $path)))),*]
    };
}

const OWN_FILES: &[(&str, &str)] = &embed![
    "page/clipboard.js",
    "page/dom.js",
    "page/help.js",
    "page/icon.svg",
    "page/keys.js",
    "page/main.js",
    "page/manage.js",
    "page/pane.js",
    "page/roster.js",
    "page/screen.js",
    "page/search.js",
    "page/select.js",
    "page/server.js",
    "page/share.js",
    "page/shortcuts.js",
    "page/sidebar.js",
    "page/sign-in.js",
    "page/style.css",
    "page/tab.js",
    "page/tabs.js",
    "page/touch.js",
    "page/words.js",
    "page/xterm.js",
    "src/addon.js",
    "src/attempts.js",
    "src/box-link.js",
    "src/connection.js",
    "src/fit.js",
    "src/notice.js",
    "src/outbox.js",
    "src/output.js",
    "src/request.js",
    "src/sizes.js",
    "src/watchdog.js",
];

/// These need no token. Each is a fixed path, so no request can name a file.
pub fn routes() -> Router<Arc<App>> {
    let mut router =
        Router::new().route("/", get(page)).route("/assets/index.json", get(list_assets));
    for &(path, content) in OWN_FILES {
        router = router.route(
            &format!("/{path}"),
            get(async move || ([(CONTENT_TYPE, media_type(path))], content)),
        );
    }
    for asset in &ASSETS {
        router =
            router.route(&format!("/{}", asset.own_url()), get(move |app| serve_asset(app, asset)));
    }
    router
}

async fn page(State(app): State<Arc<App>>) -> impl IntoResponse {
    let settings = &app.registry.settings;
    let from_cdn = |kind: &str| -> String {
        let used = ASSETS
            .iter()
            .filter(|asset| settings.web_assets.is_none() && asset.file.ends_with(kind));
        used.map(|asset| format!(" {}", asset.cdn_url())).collect()
    };
    let framers: Vec<&str> = settings.allow_origins.iter().map(|url| url.origin.as_str()).collect();
    // xterm.js draws with style elements and attributes of its own making.
    let policy = format!(
        "default-src 'none'; script-src 'self'{}; style-src 'self' 'unsafe-inline'{}; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors {}",
        from_cdn(".js"),
        from_cdn(".css"),
        if framers.is_empty() { "'none'".into() } else { framers.join(" ") },
    );
    let headers = [(CONTENT_SECURITY_POLICY, policy), (REFERRER_POLICY, "no-referrer".into())];
    (headers, Html(include_str!("../../../web/page/index.html")))
}

async fn list_assets(State(app): State<Arc<App>>) -> impl IntoResponse {
    let describe = |asset: &Asset| {
        let (url, integrity) = match app.registry.settings.web_assets {
            Some(_) => (asset.own_url(), ""),
            None => (asset.cdn_url(), asset.integrity),
        };
        json!({"url": url, "integrity": integrity, "package": asset.package_with_version()})
    };
    Json(Vec::from_iter(ASSETS.iter().map(describe)))
}

async fn serve_asset(
    State(app): State<Arc<App>>,
    asset: &'static Asset,
) -> Result<impl IntoResponse, ApiError> {
    let read =
        move || std::fs::read(asset.find_in(app.registry.settings.web_assets.as_ref()?)?).ok();
    let content = ASSET_FILES.read("--web-assets", read).await?;
    let content = content.ok_or_else(|| ErrorCode::NotFound.because("not in --web-assets"))?;
    Ok(([(CONTENT_TYPE, media_type(asset.file))], content))
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
