//! The scripts that a pipe runs in its box.

use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, UNIX_EPOCH};

use crate::os::random_hex;
use crate::protocol::{
    ApiError, ByteText, CopyRequest, ErrorCode, FileInfo, ShellOptions, bad_request, quote_bytes,
};
use crate::server::transport::Transport;
use crate::server::transport::handshake::exports;
use crate::server::transport::script::{SET_NEWLINE, STARTED_FUNCTION};

/// The command line of every pipe. The real script is the first line of its input, so that no variable
/// or argument shows in a process list.
pub const READ_SCRIPT: &str =
    r#"IFS= read -r boxterm_script && eval "$(printf %b "${boxterm_script#*#}")""#;
/// The last second of the year 9999, after which `touch` has no way to write a time.
const MAX_MTIME: u64 = 253_402_300_799;

/// What a pipe is for.
pub enum PipeTask {
    Exec(Vec<ByteText>),
    Put(CopyRequest),
    Get(CopyRequest),
}

/// The live session that a copy is for: how it reached its box, and where in that it is.
pub struct SessionPlace {
    pub transport: Transport,
    /// Its shell's pid, if that is on this machine.
    pub local_pid: Option<u32>,
    /// Its directory, as `ls` shows it.
    pub reported_dir: Option<String>,
}

impl PipeTask {
    pub fn check(&self) -> Result<(), ApiError> {
        let texts = match self {
            Self::Exec(cmd) => &cmd[..],
            Self::Put(copy) | Self::Get(copy) => std::slice::from_ref(&copy.path),
        };
        let first = texts.first().map_or(&[][..], ByteText::as_bytes);
        let name = first.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        Err(bad_request(match self {
            _ if texts.iter().any(|text| text.as_bytes().contains(&0)) => {
                "a command or a path cannot hold a NUL character"
            }
            Self::Exec(_) if matches!(first, [] | [b'-', ..]) => {
                "the command must begin with a program"
            }
            Self::Get(_) if first.is_empty() => "the path is empty",
            Self::Put(_) if matches!(name, b"" | b"." | b"..") || first == b"~" => {
                "the path must end in a name"
            }
            _ => return Ok(()),
        }))
    }

    /// The line for [`READ_SCRIPT`]. `shell` has the directory and the variables to set in the box.
    /// If it `lingers`, it stays after its trailer until it is hung up.
    pub fn script(
        &self,
        mark: &[u8],
        shell: &ShellOptions,
        session: Option<&SessionPlace>,
        lingers: bool,
    ) -> Vec<u8> {
        let mut script = PipeScript::default();
        script.set("boxterm_lingers", if lingers { "yes" } else { "" });
        script.set("boxterm_mark", mark);
        script.set("boxterm_cwd", shell.cwd.as_deref().unwrap_or_default());
        script.add(SET_NEWLINE);
        script.add(STARTED_FUNCTION);
        script.add(include_str!("common.sh"));
        match self {
            Self::Exec(cmd) => {
                script.set("boxterm_exports", exports(&shell.env));
                let words = cmd.iter().map(|word| quote_bytes(word.as_bytes()));
                script.0.extend(
                    [b"set --".into()].into_iter().chain(words).collect::<Vec<_>>().join(&b' '),
                );
                script.add(concat!("\n", include_str!("exec.sh")));
            }
            Self::Get(copy) => {
                script.find(&copy.path, session);
                script.add(include_str!("get.sh"));
            }
            Self::Put(CopyRequest { path, file, force, .. }) => {
                script.find(path, session);
                script.set("draft", format!("./.boxterm-{}", random_hex::<8>()));
                script.set("force", if *force { "yes" } else { "" });
                script.set_if("size", (!file.directory).then_some(file.size));
                script.set_if("mode", file.mode.map(|mode| format!("{:o}", mode & 0o777)));
                script.set_if("stamp", file.mtime.map(touch_stamp));
                script.add(include_str!("put.sh"));
            }
        }
        script.into_line()
    }
}

/// The line that hangs up a pipe's script, unless another process has its pid by now.
pub fn hang_up_script(header: &Header, with_jobs: bool) -> Vec<u8> {
    let (mut script, Header { pid, started, .. }) = (PipeScript::default(), header);
    let whom = if with_jobs { format!("-{pid}") } else { pid.to_string() };
    script.add(STARTED_FUNCTION);
    script.add(&format!(
        "started {pid}; [ $started = {started} ] || [ $started = 0 ] || exit 0; \
         kill -HUP {whom} || exit; kill -CONT {whom}; exit 0"
    ));
    script.into_line()
}

/// What a script says of itself when it begins.
pub struct Header {
    pid: u32,
    /// Its start time, or 0 if the box has no `/proc`.
    started: u64,
    pub path: ByteText,
    pub file: FileInfo,
}

impl Header {
    /// Fails if the script has refused to begin.
    pub fn parse(bytes: &[u8]) -> Result<Self, ApiError> {
        match String::from_utf8_lossy(bytes).split_once(' ') {
            Some(("refused", why)) => Err(ErrorCode::StartFailed.because(why)),
            Some(("exists", why)) => Err(ErrorCode::FileExists.because(why)),
            _ => Self::of_fields(bytes)
                .ok_or_else(|| ErrorCode::StartFailed.because("the box's sh is no POSIX shell")),
        }
    }

    /// They are the pid, its start time, and the arguments of `boxterm_begin`.
    fn of_fields(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.splitn(6, |&byte| byte == b' ');
        let [pid, started, mode, size, mtime] =
            [(); 5].map(|()| str::from_utf8(fields.next()?).ok());
        // As `ls` writes it: `-rwsr-x--T`.
        let bit = |bits, letter| bits << 1 | u32::from("rwxst".contains(letter));
        let file = FileInfo {
            directory: mode? == "d",
            size: size?.parse().unwrap_or(0),
            mode: mode?.get(1..10).map(|letters| letters.chars().fold(0, bit)),
            mtime: mtime?.parse().ok(),
        };
        // As the target of a signal, group 1 would be every process, and group 0 the sender's own.
        let pid = pid?.parse().ok().filter(|&pid| pid > 1).unwrap_or(i32::MAX as u32);
        let path = std::ffi::OsStr::from_bytes(fields.next()?).into();
        Some(Self { pid, started: started?.parse().ok()?, path, file })
    }
}

/// A script that is being put together. It may hold any bytes but NUL.
#[derive(Default)]
struct PipeScript(Vec<u8>);

impl PipeScript {
    /// Comments are left out, since a shell reads a pipe one byte at a time.
    fn add(&mut self, code: &str) {
        for line in code.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
            self.0.extend([line, "\n"].concat().bytes());
        }
    }

    fn set(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.0.extend([name.as_bytes(), b"=", &quote_bytes(value.as_ref()), b"\n"].concat());
    }

    fn set_if(&mut self, name: &str, value: Option<impl ToString>) {
        self.set(name, value.map(|value| value.to_string()).unwrap_or_default());
    }

    /// Adds the part that finds a copy's path.
    fn find(&mut self, path: &ByteText, session: Option<&SessionPlace>) {
        let shell = session.and_then(|session| session.transport.arrival);
        let local_pid = session.and_then(|session| session.local_pid).map(u64::from);
        self.set("path", path.as_bytes());
        self.set("shell_pid", local_pid.or(shell.map(|shell| shell.pid)).unwrap_or(0).to_string());
        self.set_if("shell_started", shell.map(|shell| shell.started));
        self.set_if("reported_dir", session.and_then(|session| session.reported_dir.as_ref()));
        self.add(include_str!("copy.sh"));
    }

    /// One line of ASCII. A host that forces a shell on us, in place of our command, only exits on it.
    fn into_line(self) -> Vec<u8> {
        let mut line = b"exit #".to_vec();
        for byte in self.0 {
            match byte {
                b' '..=b'~' if byte != b'\\' => line.push(byte),
                _ => line.extend(format!("\\0{byte:03o}").bytes()),
            }
        }
        line.push(b'\n');
        line
    }
}

/// As `touch -t` takes it, in UTC.
fn touch_stamp(secs: u64) -> String {
    let time =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(secs.min(MAX_MTIME)));
    let mut stamp = time.to_string().replace(|c: char| !c.is_ascii_digit(), "");
    stamp.insert(stamp.len() - 2, '.');
    stamp
}
