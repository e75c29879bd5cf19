//! Which shell of a name a command is for.

use anyhow::{Result, bail};

use crate::client::{Client, SessionRef};
use crate::protocol::{Instance, Target, hinted};

#[derive(clap::Args)]
pub struct ShellChoice {
    /// BOX or BOX/NAME
    pub target: Target,
    /// The shell of that name with this id, as `ls --all --json` gives it
    #[arg(long, value_name = "ID")]
    instance: Option<String>,
    /// The shell of that name before the latest
    #[arg(long, conflicts_with = "instance")]
    previous: bool,
}

impl ShellChoice {
    pub async fn resolve(&self, client: &Client) -> Result<SessionRef> {
        let target = self.target.clone();
        if !self.previous {
            return Ok(SessionRef { target, instance: self.instance.clone().map(Instance) });
        }
        let latest = client.session(&target.clone().into()).await?.instance;
        let all = client.sessions(Some(target.box_name.clone()), usize::MAX).await?;
        let mut earlier = all.iter().skip_while(|info| info.instance != latest);
        match earlier.find(|info| info.session == target.session && info.instance != latest) {
            Some(info) => Ok(info.into()),
            None => bail!(hinted(
                format!("no earlier shell of {target} is known"),
                "without --previous, the name reaches its latest shell, even one that has ended"
            )),
        }
    }
}
