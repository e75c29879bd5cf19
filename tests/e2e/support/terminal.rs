//! A program on a real PTY, with every byte that it writes kept as it came.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Home, PATIENCE, until_some};

pub const DETACH: &str = "\x1c";

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    reader: std::thread::JoinHandle<()>,
    output: Arc<Mutex<Vec<u8>>>,
    /// Where the last thing waited for ended.
    seen: usize,
    settings_before: String,
}

impl Terminal {
    pub fn boxterm(home: &Home, line: &str) -> Self {
        Self::open(home, &format!("boxterm {line}"), 80, 24)
    }

    pub fn open(home: &Home, line: &str, cols: u16, rows: u16) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(
            shell_words::split(line).unwrap().into_iter().map(Into::into).collect(),
        );
        command.env_clear();
        home.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(home.path(""));
        let settings_before = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).unwrap();
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let (mut source, sink) = (pair.master.try_clone_reader().unwrap(), output.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(len @ 1..) = source.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..len]);
            }
        });
        Self {
            keys: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            reader,
            output,
            seen: 0,
            settings_before,
        }
    }

    pub fn pid(&self) -> u64 {
        self.child.process_id().unwrap().into()
    }

    pub fn press(&mut self, keys: impl AsRef<[u8]>) {
        self.keys.write_all(keys.as_ref()).unwrap();
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn resize_with_pixels(&self, cols: u16, rows: u16, pixel_width: u16, pixel_height: u16) {
        self.master.resize(PtySize { rows, cols, pixel_width, pixel_height }).unwrap();
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into()
    }

    /// Waits for `text` after what was last waited for, and returns all up to its end.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> String {
        let give_up_at = Instant::now() + PATIENCE;
        loop {
            let has_ended = self.reader.is_finished();
            let output = self.output.lock().unwrap();
            let unseen = &output[self.seen..];
            if let Some(at) = memchr::memmem::find(unseen, text.as_bytes()) {
                self.seen += at + text.len();
                return String::from_utf8_lossy(&unseen[..at + text.len()]).into();
            }
            let last =
                String::from_utf8_lossy(&unseen[unseen.len().saturating_sub(1500)..]).into_owned();
            drop(output);
            assert!(!has_ended && Instant::now() < give_up_at, "no {text:?} in {last:?}");
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }

    /// Waits for the exit, checks that the terminal's settings are as before, and returns the status.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status = until_some("the program exits", || self.child.try_wait().unwrap());
        super::until("its output is read", || self.reader.is_finished());
        assert_eq!(format!("{:?}", self.master.get_termios()), self.settings_before);
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            super::signal(self.pid(), rustix::process::Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
