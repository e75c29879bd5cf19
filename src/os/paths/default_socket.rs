//! The socket that is used when none is given. It is named after the host, whose name can change
//! at any time: macOS takes a new one from each network.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{ServerPaths, host_name, long_socket, project};

/// Leaves most of a socket's path to the home directory.
const MAX_HOST_CHARS: usize = 32;
/// The extension of the file beside a default socket that says which machine its server is on.
const MACHINE_MARK: &str = "machine";
const MARK_VERSION: u32 = 1;

/// `None` if there is no home directory.
pub fn find() -> Option<PathBuf> {
    let usual = socket_for_host()?;
    Some(socket_from_before_rename(&usual).unwrap_or(usual))
}

/// Lets commands find a server on the default socket after the machine has been renamed.
pub fn mark_machine(socket: &Path) -> std::io::Result<()> {
    if socket_for_host().as_deref() != Some(socket) && find().as_deref() != Some(socket) {
        return Ok(());
    }
    let mut mark = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(socket.with_added_extension(MACHINE_MARK))?;
    mark.write_all(machine_identity().as_bytes())
}

fn socket_for_host() -> Option<PathBuf> {
    let dirs = project()?;
    let host: String = host_name().replace('/', "_").chars().take(MAX_HOST_CHARS).collect();
    Some(dirs.state_dir().unwrap_or(dirs.data_local_dir()).join(format!("{host}.sock")))
}

/// The socket of this machine's last server, under whatever name, unless one is running on `usual`.
fn socket_from_before_rename(usual: &Path) -> Option<PathBuf> {
    let files = std::fs::read_dir(usual.parent()?).ok()?.flatten().map(|entry| entry.path());
    let marks = files.filter(|file| file.extension() == Some(MACHINE_MARK.as_ref()));
    let mut ours: Vec<_> = marks
        .filter(|mark| std::fs::read_to_string(mark).is_ok_and(|text| is_this_machine(&text)))
        .map(|mark| {
            (mark.metadata().and_then(|file| file.modified()).ok(), mark.with_extension(""))
        })
        .collect();
    if ours.iter().all(|(_, socket)| socket == usual) || is_listening(usual) {
        return None;
    }
    ours.sort_unstable();
    let mut newest_first = ours.into_iter().rev().map(|(_, socket)| socket);
    // Only the kernel that made a socket can connect to it. So one that is locked and does not answer
    // is that of a clone of this machine, with the same home directory.
    let is_free = |socket: &PathBuf| !ServerPaths { socket: socket.clone() }.is_locked();
    newest_first.clone().find(|socket| is_listening(socket)).or_else(|| newest_first.find(is_free))
}

fn is_this_machine(mark: &str) -> bool {
    // A reboot can give the disk another number.
    let lasting = |mark: &str| match mark.split(' ').collect::<Vec<_>>()[..] {
        [version, id, _device, inode] if !id.is_empty() => [version, id, inode].join(" "),
        _ => mark.into(),
    };
    lasting(mark) == lasting(&machine_identity())
}

/// Tells apart the containers on one kernel. A new name changes neither part.
fn machine_identity() -> String {
    let id = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let (device, inode) = std::fs::metadata("/").map_or((0, 0), |root| (root.dev(), root.ino()));
    format!("{MARK_VERSION} {} {device} {inode}\n", id.trim())
}

/// Its keeper counts too, as that holds the shells for the next server.
fn is_listening(socket: &Path) -> bool {
    long_socket::is_listening(socket) || ServerPaths { socket: socket.into() }.has_keeper()
}
