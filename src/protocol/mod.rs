//! Every type on the wire or in `--json`. No I/O. All of it is released: add, don't change.

mod access;
mod api;
mod caller;
mod error;
mod ids;
mod options;
mod pipe;
mod query_string;
mod run;
mod session;
mod status;
mod target;
mod terminal;
mod text;
mod units;

pub use access::*;
pub use api::*;
pub use caller::*;
pub use error::*;
pub use ids::*;
pub use options::*;
pub use pipe::*;
pub use query_string::*;
pub use run::*;
pub use session::*;
pub use status::*;
pub use target::*;
pub use terminal::*;
pub use text::*;
pub use units::*;

pub use crate::term::Size;
