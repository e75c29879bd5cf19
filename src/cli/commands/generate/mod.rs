//! `boxterm completions`, and the files in `completions/` and `man/`.

mod completions;
mod man;

use std::time::Duration;

use anyhow::Result;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::cli::common_args::{CompletionsArgs, NameKind, Shell};
use crate::cli::context::Context;
use crate::cli::output::print;
use crate::protocol::{BoxName, Target};

/// Tab must not hang for a server that is suspended.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub fn run(args: &CompletionsArgs, context: &Context) -> Result<()> {
    match (args.names, args.shell) {
        (Some(names), _) => print(list(names, &args.word, context).join("\n") + "\n"),
        (None, shell) => print(shell.map(completions::script).unwrap_or_default()),
    }
}

/// Failures are silent, as they would land in the middle of a command line. Names are checked,
/// since a shell will expand them.
fn list(names: NameKind, word: &str, context: &Context) -> Vec<String> {
    let closed = if names == NameKind::Known { usize::MAX } else { 0 };
    let live = crate::cli::block_on(async {
        Ok(timeout(ANSWER_WITHIN, context.client()?.quiet().sessions(None, closed)).await??)
    });
    if live.as_ref().is_err_and(|error| error.is::<Elapsed>()) {
        return Vec::new();
    }
    let live = live.unwrap_or_default();
    let mut listed = Vec::new();
    if names != NameKind::Boxes {
        listed.extend(
            live.iter().map(|info| info.id.clone()).filter(|id| id.parse::<Target>().is_ok()),
        );
    }
    if matches!(names, NameKind::Boxes | NameKind::Both) {
        let known =
            crate::cli::block_on(async { super::boxes::list(context.client()?, context).await });
        let known = known.unwrap_or_default().into_iter().map(|found| found.name);
        let boxes = known.chain(live.into_iter().map(|info| info.box_name));
        let user = word.strip_prefix("ssh:").and_then(|address| address.rsplit_once('@'));
        let with_user = |name: String| match (user, name.strip_prefix("ssh:")) {
            (Some((user, _)), Some(host)) if !host.contains('@') => format!("ssh:{user}@{host}"),
            _ => name,
        };
        listed.extend(boxes.map(with_user).filter(|name| BoxName::parse(name).is_ok()));
    }
    listed.sort();
    listed.dedup();
    listed
}

/// Each checked-in file's path and content.
pub fn generated_files() -> Vec<(String, String)> {
    let scripts =
        [("boxterm.bash", Shell::Bash), ("_boxterm", Shell::Zsh), ("boxterm.fish", Shell::Fish)];
    let scripts =
        scripts.map(|(name, shell)| (format!("completions/{name}"), completions::script(shell)));
    scripts.into_iter().chain(man::pages()).collect()
}
