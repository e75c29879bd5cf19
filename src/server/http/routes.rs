//! Every route that needs a token, with what it does.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, get, on};

use super::guard::{guard, guard_origin};
use super::{
    App, admin, links, metrics, page, recordings, run, scripting, sessions, terminal, tokens,
};
use crate::protocol::ErrorCode;
use crate::server::auth::Action;

struct Route {
    method: Method,
    path: String,
    action: Action,
    handler: MethodRouter<Arc<App>>,
}

/// `S` in a path stands for one session.
fn route<T: 'static>(
    method: Method,
    path: &str,
    action: Action,
    handler: impl Handler<T, Arc<App>>,
) -> Route {
    let handler = on(method.clone().try_into().expect("it is a usual method"), handler);
    Route { method, path: path.replace('S', "/sessions/{box}/{session}"), action, handler }
}

#[rustfmt::skip]
fn table() -> Vec<Route> {
    use Action::*;
    vec![
        route(Method::GET,    "/terminal",            Attach,        terminal::upgrade),
        route(Method::GET,    "/sessions",            List,          sessions::list),
        route(Method::POST,   "/sessions",            Start,         sessions::create),
        route(Method::GET,    "S",                    List,          sessions::show),
        route(Method::PATCH,  "S",                    Keep,          sessions::change),
        route(Method::DELETE, "S",                    Kill,          sessions::kill),
        route(Method::GET,    "S/clients",            List,          sessions::clients),
        route(Method::DELETE, "S/clients",            SendAway,      sessions::detach),
        route(Method::POST,   "S/input",              Send,          scripting::send),
        route(Method::GET,    "S/capture",            Capture,       scripting::capture),
        route(Method::GET,    "S/wait",               Wait,          scripting::wait),
        route(Method::POST,   "S/run",                Run,           run::start),
        route(Method::GET,    "S/run",                FollowRun,     run::follow),
        route(Method::PATCH,  "S/run",                FollowRun,     run::steer),
        route(Method::DELETE, "S/run",                FollowRun,     run::leave),
        route(Method::POST,   "S/share",              Share,         links::add),
        route(Method::GET,    "/links",               List,          links::list),
        route(Method::DELETE, "/links/{id}",          RevokeLink,    links::revoke),
        route(Method::GET,    "/events",              List,          scripting::events),
        route(Method::GET,    "/boxes",               List,          sessions::boxes),
        route(Method::POST,   "/boxes/{box}/release", Release,       sessions::release),
        route(Method::GET,    "/recordings",          List,          recordings::list),
        route(Method::GET,    "/recordings/{instance}",ReadRecording, recordings::read),
        route(Method::GET,    "/tokens",              Inspect,       tokens::list),
        route(Method::POST,   "/tokens",              AddToken,      tokens::add),
        route(Method::DELETE, "/tokens/{name}",       RevokeToken,   tokens::revoke),
        route(Method::GET,    "/server",              List,          admin::show),
        route(Method::POST,   "/server/stop",         Stop,          admin::stop),
        route(Method::POST,   "/server/restart",      Restart,       admin::restart),
        route(Method::GET,    "/metrics",             Inspect,       metrics::show),
    ]
}

/// Each as its method and its path, for the test that tries them all.
pub fn guarded_routes() -> Vec<String> {
    table().iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}

pub fn router(app: &Arc<App>) -> Router {
    let guarded = |action| from_fn_with_state((app.clone(), action), guard);
    let not_found = async || ErrorCode::NotFound.because("no such route");
    let open = page::routes().route("/healthz", get(admin::health));
    let add = |router: Router<_>, Route { path, action, handler, .. }| {
        router.route(&path, handler.route_layer(guarded(action)))
    };
    (table().into_iter().fold(open, add))
        .fallback(not_found.layer(guarded(Action::List)))
        .layer(from_fn_with_state(app.clone(), guard_origin))
        .with_state(app.clone())
}
