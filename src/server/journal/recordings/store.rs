//! The directory of recordings. All of this waits for the disk.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use super::file::CastHeader;
use crate::config::RecordingLimits;
use crate::os::paths::create_private_dir;
use crate::protocol::{Instance, RecordingInfo, Timestamp};

const EXTENSION: &str = ".cast";
const INSTANCE_LEN: usize = 16;
const MAX_HEADER: u64 = 4096;
/// More than 64 KiB of output takes when every byte is escaped.
const MAX_LINE: u64 = 512 << 10;

/// The directory, with its limits.
#[derive(Clone)]
pub struct RecordingStore {
    pub dir: PathBuf,
    pub limits: RecordingLimits,
}

impl RecordingStore {
    /// `None` for what is no instance, and so might name another file.
    fn path(&self, instance: &Instance) -> Option<PathBuf> {
        let is_plain = instance.0.len() == INSTANCE_LEN
            && instance.0.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_plain.then(|| self.dir.join(format!("{instance}{EXTENSION}")))
    }

    pub fn open_to_write(&self, instance: &Instance) -> io::Result<File> {
        let path = self.path(instance).ok_or(ErrorKind::InvalidInput)?;
        let open = || {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&path)
        };
        open().or_else(|_| create_private_dir(&self.dir).and_then(|()| open()))
    }

    /// `bytes` leaves out a line that is being written. `live` is left false.
    pub fn open(&self, instance: &Instance) -> io::Result<(File, RecordingInfo)> {
        let file = File::open(self.path(instance).ok_or(ErrorKind::NotFound)?)?;
        let mut line = String::new();
        BufReader::new((&file).take(MAX_HEADER)).read_line(&mut line)?;
        let (header, metadata): (CastHeader, _) =
            (serde_json::from_slice(line.as_bytes())?, file.metadata()?);
        let info = RecordingInfo {
            started_at: header.started_at(),
            id: header.title,
            box_name: header.boxterm.box_name,
            instance: instance.clone(),
            transport: header.boxterm.transport,
            updated_at: Timestamp(metadata.modified()?.max(SystemTime::UNIX_EPOCH)),
            bytes: whole_len(&file)?,
            live: false,
        };
        Ok((file, info))
    }

    /// The newest first.
    pub fn list(&self) -> io::Result<Vec<RecordingInfo>> {
        let read = |(instance, metadata): (Instance, Metadata)| {
            let unreadable = |error: &_| tracing::warn!(%instance, %error, "cannot read a recording, so it is not listed");
            Some(
                (metadata.len() > 0).then(|| self.open(&instance))?.inspect_err(unreadable).ok()?.1,
            )
        };
        let mut all = Vec::from_iter(self.files()?.into_iter().filter_map(read));
        all.sort_by_key(|info| std::cmp::Reverse((info.started_at, info.updated_at)));
        Ok(all)
    }

    fn files(&self) -> io::Result<Vec<(Instance, Metadata)>> {
        let entries = match std::fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let ours = entries.flatten().filter_map(|entry| {
            let instance = Instance(entry.file_name().to_str()?.strip_suffix(EXTENSION)?.into());
            self.path(&instance)?;
            Some((instance, entry.metadata().ok().filter(Metadata::is_file)?))
        });
        Ok(ours.collect())
    }

    /// Of a recording that is there.
    pub fn len(&self, instance: &Instance) -> Option<u64> {
        Some(self.path(instance)?.metadata().ok()?.len())
    }

    /// Removes those that are too old, and then the oldest until `needed` more bytes fit. Returns how
    /// many bytes are left.
    pub fn sweep(&self, is_live: impl Fn(&Instance) -> bool, needed: u64) -> u64 {
        let mut files = self.files().unwrap_or_default();
        files.sort_by_key(|(_, metadata)| metadata.modified().ok());
        let mut total = files.iter().map(|(_, metadata)| metadata.len()).sum::<u64>();
        for (instance, metadata) in files.iter().filter(|(instance, _)| !is_live(instance)) {
            let age = metadata.modified().ok().and_then(|at| at.elapsed().ok());
            let is_old = self.limits.age.0.zip(age).is_some_and(|(most, age)| age > most);
            let is_unwanted = is_old || total + needed > self.limits.all;
            if is_unwanted
                && self.path(instance).is_some_and(|path| std::fs::remove_file(path).is_ok())
            {
                let limit = if is_old { "keep_recordings" } else { "max_recordings" };
                tracing::info!(%instance, limit, "a recording was removed");
                total -= metadata.len();
            }
        }
        total
    }
}

/// Up to the end of its last whole line.
pub fn whole_len(file: &File) -> io::Result<u64> {
    let len = file.metadata()?.len();
    for reach in [1, MAX_LINE] {
        let from = len.saturating_sub(reach);
        let mut tail = vec![0; (len - from) as usize];
        file.read_exact_at(&mut tail, from)?;
        if let Some(at) = memchr::memrchr(b'\n', &tail) {
            return Ok(from + at as u64 + 1);
        }
    }
    Ok(len.saturating_sub(MAX_LINE))
}
