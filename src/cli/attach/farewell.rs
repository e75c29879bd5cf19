//! What `attach` says when it leaves a shell running.

use std::time::Duration;

use crate::cli::context::Context;
use crate::cli::job_warning::job_warning;
use crate::client::{Client, SessionRef};
use crate::protocol::{Hello, SessionInfo, Target, short_duration};

/// How long a message waits for the session's present state.
const FRESH_INFO_WITHIN: Duration = Duration::from_secs(1);

/// What is needed to print the message after a detach.
pub struct Farewell<'a> {
    pub client: &'a Client,
    pub context: &'a Context,
    /// The user came by a shared link, and has no other access.
    pub is_by_link: bool,
}

impl Farewell<'_> {
    pub async fn words(&self, target: &Target, hello: Option<Hello>) -> String {
        let Some(hello) = hello else { return format!("[left before {target} answered]") };
        if self.is_by_link {
            return format!("[detached from {target}; the same link leads back until it expires]");
        }
        let info = fresh_info(self.client, target, &hello).await;
        let warning = info.as_ref().and_then(|info| job_warning(info, self.context));
        let timeout = info.as_ref().map_or(hello.orphan_timeout_secs, |it| it.orphan_timeout_secs);
        let kept = match (timeout.map(short_duration), info) {
            (None, _) => "until it ends".into(),
            (Some(timeout), Some(info)) if info.is_kept_for_job() => {
                let limit =
                    info.busy_limit_secs.map(|secs| format!(", for at most {}h", secs / 3600));
                format!("until {timeout} after its job ends{}", limit.unwrap_or_default())
            }
            (Some(timeout), Some(info)) if info.clients > 0 => {
                format!("for {timeout} after its last client leaves")
            }
            (Some(timeout), _) => format!("for {timeout}"),
        };
        let flags = self.context.flags_to_repeat();
        let words = format!(
            "detached; {target} is kept {kept}\nto come back: boxterm attach {target}{flags}"
        );
        let lines = words.lines().chain(warning.iter().flat_map(|warning| warning.lines()));
        lines.map(|line| format!("[{line}]\n")).collect()
    }
}

pub async fn fresh_info(client: &Client, target: &Target, hello: &Hello) -> Option<SessionInfo> {
    let session = SessionRef { target: target.clone(), instance: Some(hello.instance.clone()) };
    tokio::time::timeout(FRESH_INFO_WITHIN, client.session(&session)).await.ok()?.ok()
}
