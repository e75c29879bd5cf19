//! How long a token or a link gives access.

use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::sync::watch;

use crate::protocol::{ApiError, ErrorCode};

/// Dropping it revokes every [`Lifetime`] that it has given.
#[derive(Default)]
pub struct Issuer(watch::Sender<()>);

/// When access expires, and a way to learn that it was revoked.
#[derive(Clone)]
pub struct Lifetime {
    /// `token` or `shared link`.
    what: &'static str,
    pub expires_at: Option<SystemTime>,
    issuer: watch::Receiver<()>,
}

impl Issuer {
    pub fn issue(&self, what: &'static str, expires_at: Option<SystemTime>) -> Lifetime {
        Lifetime { what, expires_at, issuer: self.0.subscribe() }
    }
}

impl Lifetime {
    pub fn is_over(&self) -> bool {
        self.issuer.has_changed().is_err()
            || self.expires_at.is_some_and(|at| at <= SystemTime::now())
    }

    pub fn expiry(&self) -> Option<(SystemTime, ApiError)> {
        Some((self.expires_at?, self.refusal("has expired")))
    }

    /// Ready, with why, once it is over.
    pub fn end(&self) -> BoxFuture<'static, ApiError> {
        let mut this = self.clone();
        async move {
            let left = this.expires_at.map(|at| at.duration_since(SystemTime::now()).unwrap_or_default());
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(left.map(tokio::time::sleep)) => this.refusal("has expired"),
                _ = this.issuer.changed() => this.refusal("has been revoked"),
            }
        }
        .boxed()
    }

    fn refusal(&self, why: &str) -> ApiError {
        ErrorCode::Unauthorized.because(format!("this {} {why}", self.what))
    }
}
