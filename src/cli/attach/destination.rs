//! What `attach` takes in place of a plain target.

use std::str::FromStr;

use anyhow::{Context as _, Result, ensure};

use crate::cli::common_args::ShellArgs;
use crate::cli::context::{Context, variable};
use crate::client::Client;
use crate::os::paths::clean_token;
use crate::protocol::{LOCAL_BOX, QueryString, Target, hinted};

/// The session to attach to, and the shared link that named it, if one did.
#[derive(Clone)]
pub struct Destination {
    pub target: Target,
    pub link: Option<SharedLink>,
}

/// The server and the token in a link from `share`.
#[derive(Clone)]
pub struct SharedLink {
    server: String,
    token: String,
}

impl Destination {
    pub fn by_default() -> Result<Self> {
        let Some(link) = variable("BOXTERM_LINK") else { return LOCAL_BOX.parse() };
        // The error must not quote it.
        let found = link.trim().parse().ok().filter(|found: &Self| found.link.is_some());
        found.context("BOXTERM_LINK is not a whole link from `share`")
    }
}

impl FromStr for Destination {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if !["http://", "https://"].iter().any(|scheme| text.starts_with(scheme)) {
            let target = Target::in_other_form(text).as_deref().unwrap_or(text).parse()?;
            return Ok(Self { target, link: None });
        }
        let incomplete = "a link from `share` ends in #token=...&box=...; put all of it in quotes";
        let (server, fragment) = text.split_once('#').context(incomplete)?;
        let fields = QueryString::parse(fragment);
        let token = clean_token(&fields.text("token").context(incomplete)?)?;
        let target = fields.target().ok().context(incomplete)?;
        Ok(Self { target, link: Some(SharedLink { server: server.into(), token }) })
    }
}

impl SharedLink {
    pub fn client(&self, shell: &ShellArgs, context: &Context) -> Result<Client> {
        let flags = &context.flags;
        ensure!(
            *shell == ShellArgs::default() && flags.server.is_none() && flags.socket.is_none(),
            hinted(
                "a link names its server, and a shell that is running",
                "leave out --server, --socket and the options for a new shell"
            )
        );
        Ok(context.remote_client(&self.server, Some(self.token.clone()))?.quiet())
    }
}
