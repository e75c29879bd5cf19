//! A symlink to the ssh agent for each session, which is what its `SSH_AUTH_SOCK` names. An agent
//! dies with its login, so whoever comes back to the shell points the symlink at theirs.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::os;
use crate::os::blocking::DIRECTORIES;
use crate::os::paths::create_private_dir;
use crate::os::socket::is_listening;
use crate::protocol::Instance;

/// How long a start or a client waits for the disk.
const LINK_WITHIN: Duration = Duration::from_secs(1);

/// The directory of those symbolic links.
pub struct Agents {
    dir: PathBuf,
}

impl Agents {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// Replaces `agent` with a new symlink to it, if one can be made.
    pub async fn link(&self, instance: &Instance, agent: &mut PathBuf) {
        let (link, to) = (self.dir.join(&instance.0), agent.clone());
        if let Some(link) = with_timeout(move || point(&link, &to).map(|()| link)).await {
            *agent = link;
        }
    }

    /// A script's agent may not outlast the script, so unless `is_person` it only replaces a dead one.
    pub async fn follow(&self, instance: &Instance, agent: PathBuf, is_person: bool) {
        let link = self.dir.join(&instance.0);
        with_timeout(move || {
            let is_wanted =
                link.is_symlink() && is_listening(&agent) && (is_person || !is_listening(&link));
            if is_wanted { point(&link, &agent) } else { Ok(()) }
        })
        .await;
    }

    pub fn forget(&self, instance: Instance) {
        let link = self.dir.join(instance.0);
        os::spawn(DIRECTORIES.run(|| std::fs::remove_file(link)));
    }

    /// For those that a crash left behind. It blocks.
    pub fn forget_all_but(&self, wanted: &HashSet<Instance>) {
        if !is_private(&self.dir) {
            return;
        }
        for link in std::fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let instance = Instance(link.file_name().to_string_lossy().into());
            if link.path().is_symlink() && !wanted.contains(&instance) {
                let _ = std::fs::remove_file(link.path());
            }
        }
    }
}

async fn with_timeout<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Option<T> {
    let done =
        tokio::time::timeout(LINK_WITHIN, DIRECTORIES.run(work)).await.ok().and_then(Result::ok);
    let done = done.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()));
    done.inspect_err(
        |error| tracing::warn!(%error, "cannot link a shell to its client's ssh agent"),
    )
    .ok()
}

/// Under `/tmp`, another user may have made it first, and could then swap the agent.
fn is_private(dir: &Path) -> bool {
    let own = rustix::process::geteuid().as_raw();
    dir.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == own && it.mode() & 0o022 == 0)
}

fn point(link: &Path, agent: &Path) -> io::Result<()> {
    let Some(dir) = link.parent().filter(|_| agent.is_absolute()) else {
        return Err(io::Error::other("the agent's path is relative"));
    };
    // A caller inside a session has that one's symlink, which may go first, or be this one.
    let agent = if agent.starts_with(dir) { agent.read_link()? } else { agent.into() };
    create_private_dir(dir)?;
    if !is_private(dir) {
        return Err(io::Error::other(format!("{} is not this user's alone", dir.display())));
    }
    let draft = link.with_extension(crate::os::random_hex::<4>());
    std::os::unix::fs::symlink(agent, &draft)?;
    std::fs::rename(draft, link)
}
