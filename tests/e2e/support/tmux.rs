//! A real terminal emulator that is not ours: one tmux pane running a plain shell.

use super::{Home, PROMPT, ran, until_some};

pub struct Tmux<'a> {
    home: &'a Home,
    socket: String,
}

impl<'a> Tmux<'a> {
    pub fn open(home: &'a Home, cols: u16, rows: u16) -> Self {
        Self::running(home, cols, rows, "exec env PS1='outer$ ' sh", "outer$")
    }

    pub fn running(home: &'a Home, cols: u16, rows: u16, command: &str, first_sign: &str) -> Self {
        let tmux = Self { home, socket: home.text_path(&format!("tmux{}", fastrand::u32(..))) };
        home.write(
            "tmux.conf",
            "set -g status off\nset -g history-limit 100000\nset -s escape-time 0\n",
        );
        let (cols, rows) = (cols.to_string(), rows.to_string());
        tmux.ask(&[
            "-u",
            "-f",
            &home.text_path("tmux.conf"),
            "new",
            "-d",
            "-x",
            &cols,
            "-y",
            &rows,
            command,
        ]);
        tmux.see(first_sign);
        tmux
    }

    pub fn ask(&self, args: &[&str]) -> String {
        let ran =
            ran(self.home.program("tmux").args(["-S", &self.socket]).args(args).output().unwrap());
        assert_eq!(ran.status, 0, "tmux {args:?}: {ran:?}");
        ran.out
    }

    /// Keys by tmux's names, or text, with spaces between.
    pub fn press(&self, keys: &str) {
        self.ask(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
    }

    pub fn enter(&self, line: &str) {
        self.ask(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    pub fn attach(&self, target: &str) {
        self.enter(&format!("boxterm attach {target}"));
        self.see(PROMPT.trim_end());
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.ask(&["resize-window", "-x", &cols.to_string(), "-y", &rows.to_string()]);
    }

    pub fn screen(&self) -> String {
        self.ask(&["capture-pane", "-p"])
    }

    pub fn history(&self) -> String {
        self.ask(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// Expands tmux formats, such as `#{alternate_on}`.
    pub fn show(&self, format: &str) -> String {
        self.ask(&["display", "-p", format]).trim_end().into()
    }

    #[track_caller]
    pub fn see(&self, text: &str) -> String {
        self.see_that(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn see_that(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        until_some(&format!("the screen shows {what:?}"), || {
            Some(self.screen()).filter(|screen| holds(screen))
        })
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let tmux = |args: &[&str]| {
            self.home.program("tmux").args(["-S", &self.socket]).args(args).output()
        };
        if let (true, Ok(screen)) = (std::thread::panicking(), tmux(&["capture-pane", "-p"])) {
            eprintln!("the screen:\n{}", ran(screen).out);
        }
        let _ = tmux(&["kill-server"]);
    }
}
