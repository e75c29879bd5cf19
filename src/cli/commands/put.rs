//! `boxterm put`: copies files and directories into a box.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::ValueHint;

use crate::cli::autostart::ensure_server;
use crate::cli::caller::{caller, with_caller_env};
use crate::cli::context::Context;
use crate::cli::copy::{Copied, Copier, Progress, archive, check_distinct};
use crate::client::PipeWriter;
use crate::protocol::{CopyRequest, FileInfo, MAX_PIPE_MESSAGE, Target};

// The arguments of `put`.
#[derive(clap::Args)]
pub struct Args {
    /// BOX or BOX/NAME
    target: Target,
    /// Files and directories on this machine
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// The directory in the box [default: the session's, or else where a shell would start]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::Other)]
    to: Option<OsString>,
    /// Replace files that are there
    #[arg(short, long)]
    force: bool,
}

/// One of the files or directories to put.
struct LocalItem {
    path: PathBuf,
    name: OsString,
    file: FileInfo,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let sources = args.files.into_iter().map(LocalItem::new).collect::<Result<Vec<_>>>()?;
    check_distinct(sources.iter().map(|source| &*source.name))?;
    let client = with_caller_env(context.client()?);
    ensure_server(context, &client).await?;
    let (mut copier, to) = (Copier::new(sources.len())?, args.to.unwrap_or_else(|| ".".into()));
    for source in sources {
        let path = Path::new(&to).join(&source.name).into();
        let request =
            CopyRequest { path, file: source.file, force: args.force, caller: caller(&client) };
        let (input, output) = client.put(&args.target, &request).await?;
        let (path, progress) = (source.path.clone(), Progress::default());
        let (from, box_name, sent) =
            (path.display().to_string(), args.target.box_name.clone(), progress.clone());
        input.feed(move |input| source.send(input, &sent));
        let copying = copier.copy(&path, &progress, output, move |mut output| {
            let to = format!("{box_name}:{}", output.ready()?.0.to_os_string().display());
            Ok(Copied { from, to, warning: output.finish()? })
        });
        copying.await?;
    }
    Ok(())
}

impl LocalItem {
    fn new(path: PathBuf) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let metadata = path.metadata().with_context(cannot_read)?;
        ensure!(
            metadata.is_file() || metadata.is_dir(),
            "{} is neither a file nor a directory",
            path.display()
        );
        // `.` and `..` go by their real names.
        let named = if path.file_name().is_some() { path.clone() } else { path.canonicalize()? };
        let name =
            named.file_name().context("the root directory has no name to be copied under")?.into();
        Ok(Self { name, file: archive::describe(&path, &metadata)?, path })
    }

    fn send(&self, input: &mut PipeWriter, progress: &Progress) -> Result<()> {
        let Self { path, file, .. } = self;
        let mut out = BufWriter::with_capacity(MAX_PIPE_MESSAGE, input);
        progress.set_total(file.size);
        match file.directory {
            true => archive::write_directory(path, progress, &mut out)?,
            false => archive::read_file(path, file.size, progress, |content| {
                io::copy(content, &mut out).map(drop)
            })?,
        }
        Ok(out.flush()?)
    }
}
