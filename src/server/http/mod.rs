//! The listeners and the routes. `routes.rs` has the table of them all.

mod admin;
mod assets;
mod context;
mod entering;
mod extract;
mod guard;
mod half_close;
mod links;
mod listen;
mod metrics;
mod page;
mod recordings;
mod routes;
mod run;
mod scripting;
mod sessions;
mod terminal;
mod tokens;
mod trace;

use std::sync::{Arc, OnceLock};

use tokio::sync::{Notify, mpsc, oneshot, watch};

pub use assets::check_web_assets;
pub use listen::{serve_tcp, serve_unix};
pub use routes::{guarded_routes, router};

use super::auth::Access;
use super::registry::Registry;
use crate::protocol::{Actor, ApiError, Timestamp};

/// The state that all routes share.
pub struct App {
    pub registry: Arc<Registry>,
    pub access: Access,
    /// Where a browser finds the page.
    pub url: Option<String>,
    pub started_at: Timestamp,
    pub restarts: u64,
    pub restart_error: watch::Sender<Option<String>>,
    /// Asks the main task for a restart. It replies once the new binary has been checked.
    pub restart: mpsc::Sender<oneshot::Sender<Result<(), ApiError>>>,
    pub stop: Notify,
    /// Unless a signal asked for the stop.
    pub stopped_by: OnceLock<Actor>,
    /// Each HTTP connection holds a receiver, so this is closed when there are none.
    pub connections: watch::Sender<()>,
}
