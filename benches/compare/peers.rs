//! Each tool, with its default settings, behind one way to open a session.

use std::fs::Permissions;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::line::Line;
use crate::machine;

/// The binaries of boxterm to measure: this one, and then any that `BOXTERM_BENCH_BESIDE` lists.
static BUILDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let others = std::env::var("BOXTERM_BENCH_BESIDE").unwrap_or_default();
    let others = others.split(':').filter(|path| !path.is_empty());
    [env!("CARGO_BIN_EXE_boxterm")].into_iter().chain(others).map(Into::into).collect()
});
pub const TOKEN: &str = "benchmark";

/// One binary of boxterm.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Build(usize);

impl Build {
    pub const THIS: Self = Self(0);

    pub fn all() -> Vec<Self> {
        (0..BUILDS.len()).map(Self).collect()
    }

    fn path(self) -> &'static str {
        &BUILDS[self.0]
    }

    pub fn name(self) -> &'static str {
        self.path().rsplit('/').next().unwrap()
    }
}

/// What keeps the shell, and how a client reaches it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Bare,
    Attach(Build),
    Dtach,
    Tmux,
    Shpool,
    Retach,
    Socket(Build),
    Ttyd,
}

impl Tool {
    pub fn all() -> Vec<Self> {
        let each_build = |way: fn(Build) -> Self| Vec::from_iter(Build::all().into_iter().map(way));
        let on_a_pty = vec![Self::Dtach, Self::Tmux, Self::Shpool, Self::Retach];
        let (attach, socket) = (each_build(Self::Attach), each_build(Self::Socket));
        [vec![Self::Bare], attach, on_a_pty, socket, vec![Self::Ttyd]].concat()
    }

    pub fn name(self) -> String {
        match self {
            Self::Bare => "bare PTY".into(),
            Self::Attach(build) => format!("{} attach", build.name()),
            Self::Dtach => "dtach".into(),
            Self::Tmux => "tmux".into(),
            Self::Shpool => "shpool".into(),
            Self::Retach => "retach".into(),
            Self::Socket(build) => format!("{} WebSocket", build.name()),
            Self::Ttyd => "ttyd".into(),
        }
    }

    /// `None` for a peer.
    pub fn build(self) -> Option<Build> {
        if let Self::Attach(build) | Self::Socket(build) = self { Some(build) } else { None }
    }

    /// `None` if it is not installed.
    pub fn version(self) -> Option<String> {
        let flag = match self {
            Self::Bare | Self::Attach(_) | Self::Socket(_) => return Some(String::new()),
            Self::Dtach | Self::Retach | Self::Ttyd => "--version",
            Self::Tmux => "-V",
            Self::Shpool => "version",
        };
        let said = Command::new(self.name()).arg(flag).output().ok()?.stdout;
        let said = String::from_utf8_lossy(&said);
        Some(
            said.split([' ', ',', '\n'])
                .find(|word| word.starts_with(char::is_numeric))
                .unwrap_or_default()
                .into(),
        )
    }
}

/// A tool's server, in a directory of its own under the one that has the workloads.
pub struct Server {
    tool: Tool,
    dir: tempfile::TempDir,
    workloads: PathBuf,
    pub port: u16,
    /// dtach and ttyd have one for each session.
    servers: Vec<Child>,
}

impl Server {
    pub fn start(tool: Tool, workloads: &Path) -> Self {
        // retach uses no runtime directory that others can enter.
        let private = Permissions::from_mode(0o700);
        let dir = tempfile::Builder::new().permissions(private).tempdir_in(workloads).unwrap();
        let mut server =
            Self { tool, dir, workloads: workloads.into(), port: free_port(), servers: Vec::new() };
        let socket =
            server.path(if tool == Tool::Retach { "retach/retach.sock" } else { "socket" });
        match tool {
            Tool::Retach => server.serve(&["retach", "server"]),
            Tool::Attach(_) | Tool::Socket(_) => server.serve_boxterm(),
            Tool::Tmux => server.serve(&["tmux", "-S", &socket, "-f", "/dev/null", "-D"]),
            Tool::Shpool => server.serve(&["shpool", "-s", &socket, "daemon"]),
            Tool::Bare | Tool::Dtach | Tool::Ttyd => return server,
        }
        until(|| Path::new(&socket).exists());
        server
    }

    /// With the name of its build. Their sessions are opened by WebSocket.
    pub fn of_each_build(workloads: &Path) -> Vec<(&'static str, Self)> {
        let start = |build: Build| (build.name(), Self::start(Tool::Socket(build), workloads));
        Build::all().into_iter().map(start).collect()
    }

    /// With boxterm's keeper.
    pub fn pids(&self) -> Vec<u32> {
        let has_keeper = self.tool.build().is_some();
        let keeper = has_keeper
            .then(|| self.request("GET /server", "")["keeper_pid"].as_u64().unwrap() as u32);
        self.servers.iter().map(Child::id).chain(keeper).collect()
    }

    pub fn request(&self, request: &str, body: &str) -> Value {
        serde_json::from_str(&self.request_text(request, body)).unwrap()
    }

    /// Asks boxterm, as soon as it listens.
    pub fn request_text(&self, request: &str, body: &str) -> String {
        until(|| UnixStream::connect(self.path("socket")).is_ok());
        let mut stream = UnixStream::connect(self.path("socket")).unwrap();
        let head = format!("{request} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all((head + body).as_bytes()).unwrap();
        let answer = std::io::read_to_string(stream).unwrap();
        assert!(answer.starts_with("HTTP/1.0 20"), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    /// Kills boxterm's server, and starts another.
    pub fn crash(&mut self) {
        let mut server = self.servers.pop().unwrap();
        server.kill().unwrap();
        server.wait().unwrap();
        self.serve_boxterm();
    }

    fn program(&self) -> &'static str {
        self.tool.build().expect("it is boxterm").path()
    }

    fn serve_boxterm(&mut self) {
        let port = self.port.to_string();
        self.serve(&[self.program(), "serve", "--listen", &port, "--max-sessions", "2100"]);
    }

    /// Runs a workload script in a new session, with a client on it.
    pub fn open(&mut self, name: &str, script: &str) -> Line {
        let (socket, script) =
            (self.path("socket"), self.workloads.join(script).to_str().unwrap().to_owned());
        let words: &[&str] = match self.tool {
            Tool::Bare => &["sh", &script],
            Tool::Attach(_) => {
                &[self.program(), "attach", &format!("local/{name}"), "--", "sh", &script]
            }
            Tool::Tmux => &["tmux", "-S", &socket, "new", "-s", name, "sh", &script],
            Tool::Shpool => {
                &["shpool", "-s", &socket, "attach", "-c", &format!("sh {script}"), name]
            }
            Tool::Retach => &["retach", "open", name, "--command", &format!("sh {script}")],
            Tool::Dtach => {
                let socket = self.path(name);
                self.serve(&[
                    "dtach",
                    "-N",
                    &socket,
                    "sh",
                    "-c",
                    &format!("stty -echo; read attached; exec sh {script}"),
                ]);
                // Its socket is there before it listens.
                until(|| std::os::unix::net::UnixStream::connect(&socket).is_ok());
                // It keeps no output, so the script waits for the client.
                let mut line = self.reattach(name);
                line.see("\x1b[H");
                line.send(b"\r");
                return line;
            }
            Tool::Socket(_) => return self.connect(&format!("session={name}&cmd=sh&cmd={script}")),
            Tool::Ttyd => {
                let port = free_port();
                self.serve(&[
                    "ttyd",
                    "-i",
                    "127.0.0.1",
                    "-p",
                    &port.to_string(),
                    "-W",
                    "sh",
                    &script,
                ]);
                until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
                let mut line = Line::on_socket(port, "/ws", "tty", b"0");
                line.send_text(r#"{"AuthToken":"","columns":80,"rows":24}"#);
                return line;
            }
        };
        Line::on_pty(&self.command(words))
    }

    pub fn reattach(&self, name: &str) -> Line {
        let socket = self.path("socket");
        let words: &[&str] = match self.tool {
            Tool::Attach(_) => &[self.program(), "attach", &format!("local/{name}")],
            Tool::Dtach => &["dtach", "-a", &self.path(name), "-r", "none"],
            Tool::Tmux => &["tmux", "-S", &socket, "attach", "-t", name],
            Tool::Shpool => &["shpool", "-s", &socket, "attach", "-f", name],
            Tool::Retach => &["retach", "attach", name],
            Tool::Socket(_) => return self.connect(&format!("session={name}")),
            Tool::Bare | Tool::Ttyd => unreachable!("it keeps no shell"),
        };
        Line::on_pty(&self.command(words))
    }

    pub fn configure(&self, config: &str) {
        std::fs::create_dir_all(self.path(".config/boxterm")).unwrap();
        std::fs::write(self.path(".config/boxterm/config.toml"), config).unwrap();
    }

    pub fn boxterm(&self, args: &[&str]) -> Command {
        self.command(&[&[self.program()], args].concat())
    }

    fn connect(&self, query: &str) -> Line {
        let path = format!(
            "/terminal?box=local&cols=80&rows=24&token={TOKEN}&cwd={}&{query}",
            self.workloads.display()
        );
        Line::on_socket(self.port, &path, "boxterm", b"")
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).to_str().unwrap().into()
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.workloads).env_clear();
        command
            .env("PATH", std::env::var("PATH").unwrap())
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8");
        command.env("HOME", self.dir.path()).env("XDG_RUNTIME_DIR", self.dir.path());
        command.env("BOXTERM_SOCKET", self.path("socket")).env("BOXTERM_TOKEN", TOKEN);
        command
    }

    fn serve(&mut self, words: &[&str]) {
        let mut command = self.command(words);
        self.servers.push(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A peer's shells can outlive it, and it can be too busy to stop when asked.
        let is_ours = self.tool.build().is_some();
        for server in &mut self.servers {
            let shells = if is_ours { Vec::new() } else { machine::descendants(server.id()) };
            machine::kill(server.id(), if is_ours { Signal::TERM } else { Signal::KILL });
            shells.into_iter().for_each(|shell| machine::kill(shell, Signal::KILL));
            let _ = server.wait();
        }
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn until(holds: impl Fn() -> bool) {
    let mut tries = 0..5000;
    while !holds() {
        assert!(tries.next().is_some(), "a server did not start");
        std::thread::sleep(Duration::from_millis(2));
    }
}
