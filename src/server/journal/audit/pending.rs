//! The lines of the actions that are under way, a file each. One is stored before its action can take
//! effect, and removed once the log has its outcome. So a server that is killed leaves them for the next.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

/// The directory of those files.
pub struct PendingLines {
    pub dir: PathBuf,
}

impl PendingLines {
    pub fn add(&self, id: u64, line: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path(id))?.write_all(line)
    }

    pub fn remove(&self, id: u64) {
        let _ = std::fs::remove_file(self.path(id));
    }

    /// Those of the last server, oldest first. The action of one that is torn had not begun.
    pub fn left(&self) -> Vec<(u64, Vec<u8>)> {
        let files = std::fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let ids = files.filter_map(|file| file.file_name().to_str()?.parse().ok());
        let whole = |id| std::fs::read(self.path(id)).ok().filter(|line| line.ends_with(b"\n"));
        let mut left = Vec::from_iter(ids.filter_map(|id| Some((id, whole(id)?))));
        left.sort_unstable();
        left
    }

    fn path(&self, id: u64) -> PathBuf {
        self.dir.join(id.to_string())
    }
}
