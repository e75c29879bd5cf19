//! One kept shell. [`core`] has its rules, and [`driver`] is the task that does its I/O.
//!
//! The rest of the server holds a [`Handle`], and learns of changes as an [`Observer`].

mod activity;
mod client_identity;
mod core;
mod driver;
mod events;
mod handle;
mod job;
mod request;
mod run;
mod search;
mod socket;
mod status;

pub use self::core::Join;
#[cfg(any(test, fuzzing))]
pub use self::core::SavedInput;
pub use activity::Glance;
pub use client_identity::ClientIdentity;
pub use driver::{Host, Recovered, Session};
pub use events::{Observer, SessionEvent};
pub use handle::Handle;
pub use request::{
    CaptureRequest, Extent, Request, Response, RunRequest, SendRequest, Steering, Told, WaitRequest,
};
pub use run::Script;
pub use socket::Socket;
pub use status::SharedStatus;
