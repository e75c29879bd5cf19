//! `boxterm get`: copies files and directories out of a box.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::ValueHint;

use crate::cli::autostart::ensure_server;
use crate::cli::caller::{caller, with_caller_env};
use crate::cli::context::Context;
use crate::cli::copy::draft::{Draft, check_replacing};
use crate::cli::copy::{Copied, Copier, Progress, check_distinct};
use crate::client::PipeReader;
use crate::protocol::{CopyRequest, Target};

// The arguments of `get`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Files and directories in the box; a relative path starts in the session's directory
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::Other)]
    paths: Vec<PathBuf>,
    /// The directory on this machine
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, default_value = ".")]
    to: PathBuf,
    /// Replace files that are there
    #[arg(short, long)]
    force: bool,
}

/// One of the files or directories to get.
struct Download {
    box_name: String,
    /// As it was asked for.
    path: PathBuf,
    dir: PathBuf,
    force: bool,
    progress: Progress,
}

pub async fn run(Args { target, paths, to, force }: Args, context: &Context) -> Result<()> {
    ensure!(to.is_dir(), "there is no directory {}", to.display());
    check_distinct(paths.iter().filter_map(|path| name_of(path)))?;
    let client = with_caller_env(context.client()?);
    ensure_server(context, &client).await?;
    let (mut copier, dir) = (Copier::new(paths.len())?, std::path::absolute(to)?);
    for path in &paths {
        let request =
            CopyRequest { path: path.into(), caller: caller(&client), ..CopyRequest::default() };
        let (output, progress) = (client.get(&target, &request).await?, Progress::default());
        let (box_name, dir) = (target.box_name.clone(), dir.clone());
        let download =
            Download { box_name, path: path.clone(), dir, force, progress: progress.clone() };
        copier.copy(path, &progress, output, move |output| download.receive(output)).await?;
    }
    Ok(())
}

/// `None` for `.`, `..` and `~`, whose names only the box knows.
fn name_of(path: &Path) -> Option<&OsStr> {
    path.file_name().filter(|_| path != "~")
}

impl Download {
    fn receive(self, mut output: PipeReader) -> Result<Copied> {
        let (from, file) = output.ready()?;
        let from = PathBuf::from(from.to_os_string());
        let name = name_of(&self.path).or(from.file_name());
        let to = self.dir.join(name.context("the root directory has no name to be copied under")?);
        check_replacing(&to, file.directory, self.force)?;
        self.progress.set_total(file.size);
        let (mut draft, content) = (Draft::new(&self.dir)?, self.progress.counting(&mut output));
        let written = match file.directory {
            true => draft.unpack(content).map(|()| 0),
            false => draft
                .write_file(content, file)
                .with_context(|| format!("cannot write {}", to.display())),
        };
        // If the pipe has failed, that is why the archive makes no sense.
        let (len, mut warning) = match written {
            Err(error) if !output.has_ended() => return Err(error),
            written => output.finish().and_then(|warning| Ok((written?, warning)))?,
        };
        // A file in /proc has the size 0.
        if file.size != 0 && len != file.size {
            warning += &format!("{} changed while it was read", from.display());
        }
        draft.install(&to, self.force)?;
        let from = format!("{}:{}", self.box_name, from.display());
        Ok(Copied { from, to: to.display().to_string(), warning })
    }
}
