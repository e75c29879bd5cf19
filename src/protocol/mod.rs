//! Every type on the wire or in `--json`. No I/O. All of it is released: add, don't change.

mod access;
mod api;
mod caller;
mod clients;
mod error;
mod ids;
mod invalid;
mod labels;
mod link;
mod options;
mod query;
mod recordings;
mod run;
mod session;
mod target;
mod terminal;
mod text;
mod units;

pub use access::*;
pub use api::*;
pub use caller::*;
pub use clients::*;
pub use error::*;
pub use ids::*;
pub use invalid::Invalid;
pub use labels::*;
pub use link::*;
pub use options::*;
pub use query::*;
pub use recordings::*;
pub use run::*;
pub use session::*;
pub use target::*;
pub use terminal::*;
pub use text::*;
pub use units::*;
