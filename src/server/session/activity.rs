//! Works out what a shell is doing, when someone asks. Its session is not woken for that.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::config::{COMMAND, LOCAL};
use crate::os::blocking::PROCESSES;
use crate::os::platform;
use crate::os::process::{foreground_group, pid_number};
use crate::protocol::{Activity, Offset, SessionInfo, ShellOptions, printable};
use crate::server::output::{Output, ShellReport, ShellStage};
use crate::server::transport::{Foreground, program};
use crate::term::{PlainText, Scanner};

/// The last line is looked for in this many bytes.
const TAIL: u64 = 512;
const MAX_CHARS: usize = 512;
const LOOK_WITHIN: Duration = Duration::from_secs(1);

/// What a session publishes, from which its activity can be worked out.
#[derive(Clone, Default)]
pub struct ActivityHints {
    /// They are as of this offset.
    end: Offset,
    tail: Vec<u8>,
    shell_report: ShellReport,
    is_editing: bool,
    is_full_screen: bool,
    /// The script of a run that is under way. It is empty after a restart.
    pub run: Option<Arc<str>>,
    /// Weak, since to keep the PTY open would delay a hang-up.
    pub pty: Weak<OwnedFd>,
}

impl ActivityHints {
    pub fn follow(&mut self, output: &Output) {
        if std::mem::replace(&mut self.end, output.end()) == self.end {
            return;
        }
        output.copy_tail(TAIL, &mut self.tail);
        if self.shell_report != *output.shell_report() {
            self.shell_report = output.shell_report().clone();
        }
        self.is_editing = output.modes().is_editing();
        self.is_full_screen = output.modes().alternate.is_some();
    }

    fn last_line(&self) -> Option<String> {
        // A line feed is never inside a sequence or a character.
        let is_cut = self.end > Offset(TAIL);
        let start = memchr::memchr(b'\n', self.tail.trim_ascii_end()).filter(|_| is_cut);
        let mut plain = PlainText::default();
        Scanner::default().scan(&self.tail[start.unwrap_or(0)..], |token, _| plain.push(&token));
        plain.text.trim_end().lines().last().map(Into::into)
    }
}

/// All that is needed of one session.
pub struct ActivityProbe {
    hints: ActivityHints,
    /// Its process, if that may be the shell itself.
    pid: Option<u32>,
    is_local: bool,
    setup: Arc<ShellOptions>,
    title: String,
    cols: u16,
}

impl ActivityProbe {
    pub fn new(info: &SessionInfo, hints: ActivityHints) -> Self {
        let is_local = info.transport == LOCAL.name;
        let pid = info.pid.filter(|_| is_local || info.transport == COMMAND.name);
        Self {
            hints,
            pid,
            is_local,
            setup: info.setup.clone(),
            title: info.title.clone(),
            cols: info.cols,
        }
    }

    /// One for each, or `None` if the system is too slow to answer.
    pub async fn run_all(probes: Vec<Self>) -> Option<Vec<Activity>> {
        let all = PROCESSES.run(move || probes.iter().map(Self::activity).collect());
        tokio::time::timeout(LOOK_WITHIN, all).await.ok()?.ok()
    }

    fn activity(&self) -> Activity {
        let Activity { foreground, cwd, busy, .. } =
            self.by_system().unwrap_or_else(|| self.by_output());
        let clean = |text: String| {
            let text = printable(&text.replace(char::is_whitespace, " "));
            Some(String::from_iter(text.trim().chars().take(MAX_CHARS)))
                .filter(|text| !text.is_empty())
        };
        let foreground = foreground.and_then(clean);
        let last_line = foreground.is_none().then(|| clean(self.hints.last_line()?)).flatten();
        Activity { foreground, cwd: cwd.and_then(clean), busy, last_line }
    }

    fn by_system(&self) -> Option<Activity> {
        let own = self.pid?;
        let group = pid_number(foreground_group(self.hints.pty.upgrade()?)?);
        let with_arguments =
            |pid| Some((pid, platform::arguments(pid).filter(|argv| !argv.is_empty())?));
        let (pid, mut argv) = with_arguments(group).or_else(|| {
            platform::processes_in_group(own, group).into_iter().find_map(with_arguments)
        })?;
        let is_job = Foreground::of(&argv, pid == own, !self.is_local)? != Foreground::Shell;
        // A builtin such as `wait` leaves the terminal with the shell.
        let runs_builtin =
            pid == own && matches!(self.hints.shell_report.stage, ShellStage::Command { .. });
        argv[0] = program(&argv[0]).into();
        Some(Activity {
            foreground: Some(argv.join(" ")),
            cwd: platform::directory(pid).or_else(|| platform::directory(own)),
            busy: Some(is_job || runs_builtin || self.hints.run.is_some()),
            last_line: None,
        })
    }

    fn by_output(&self) -> Activity {
        let ActivityHints { shell_report, is_editing, is_full_screen, run, .. } = &self.hints;
        let started = &self.setup.cmd;
        let (busy, foreground) = match (run, &shell_report.stage) {
            (Some(script), _) => (Some(true), script.lines().next().map(Into::into)),
            (None, ShellStage::Command { line, .. }) => {
                let line = Some(line.text(self.cols)).filter(|line| !line.is_empty());
                // Many shells put the command in the title.
                (Some(true), line.or_else(|| Some(self.title.clone())))
            }
            _ if matches!(Foreground::of(started, true, false), Some(Foreground::Program(_))) => {
                (Some(true), Some(started.join(" ")))
            }
            _ if *is_full_screen => (Some(true), None),
            (None, ShellStage::Prompt { .. }) if *is_editing || shell_report.marks_commands => {
                (Some(false), None)
            }
            _ => (None, None),
        };
        let cwd = shell_report.cwd.clone().or_else(|| directory_in(&self.title));
        Activity { foreground, cwd, busy, last_line: None }
    }
}

/// Debian's and Red Hat's bash set the title to `USER@HOST:DIRECTORY`.
fn directory_in(title: &str) -> Option<String> {
    let (place, dir) = title.split_once(':')?;
    let is_so = place.contains('@') && !place.contains(' ') && dir.trim().starts_with(['/', '~']);
    is_so.then(|| dir.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::os::memory::Memory;
    use crate::protocol::Size;

    fn after(printed: &[u8], step: usize) -> Activity {
        let capacity = 1 << 16;
        let memory = Memory::private(Output::ring_len(capacity));
        let (mut output, mut hints) =
            (Output::new(&memory, capacity, Size::DEFAULT), ActivityHints::default());
        printed.chunks(step).for_each(|chunk| drop(output.append(chunk)));
        hints.follow(&output);
        let (setup, title) = (Arc::default(), output.title().into());
        ActivityProbe { hints, pid: None, is_local: false, setup, title, cols: 80 }.activity()
    }

    #[test]
    fn each_way_of_announcing_is_understood_however_it_is_split() {
        let bash = "\x1b[?2004h\x1b]0;me@web: ~/app\x07me@web:~/app$ ";
        let marked = "\x1b]7;file://web/a%20b\x07\x1b]133;A\x07λ \x1b]133;B\x07";
        let cases = [
            (bash.to_owned(), "(prompt)", Some("~/app"), Some(false)),
            (
                format!("{bash}makx\x08\x1b[Ke > log\r\n\x1b[?2004l\rcc"),
                "make > log",
                Some("~/app"),
                Some(true),
            ),
            (
                format!("{bash}vi\r\n\x1b[?2004l\r\x1b[?1049h\x1b[?2004h"),
                "vi",
                Some("~/app"),
                Some(true),
            ),
            (
                format!("{marked}psql\r\n\x1b]133;C\x07\x1b[?2004h=# "),
                "psql",
                Some("/a b"),
                Some(true),
            ),
            (
                format!("{marked}\x1b]133;C;cmdline_url=ls%20%1b-l\x07"),
                "ls -l",
                Some("/a b"),
                Some(true),
            ),
            (
                format!("{marked}ls\r\n\x1b]133;C\x07\x1b]133;D;0\x07"),
                "(prompt)",
                Some("/a b"),
                Some(false),
            ),
            (format!("{marked}make\r\n"), "\"λ make\"", Some("/a b"), None),
            ("$ make\r\n\x1b[1m10%\r20%\x1b[m\r\n\r\n".into(), "\"20%\"", None, None),
            (String::new(), "-", None, None),
        ];
        for (printed, summary, cwd, busy) in cases {
            for step in [1, 7, 1000] {
                let found = after(printed.as_bytes(), step);
                assert_eq!(
                    (&*found.summary(), found.cwd.as_deref(), found.busy),
                    (summary, cwd, busy),
                    "{printed:?}"
                );
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn no_output_gives_a_control_character_or_depends_on_how_it_is_split(
            parts in proptest::collection::vec(
                (crate::term::testing::noise(3), "\x1b\\]133;[A-D]\x07|\x1b\\[\\?2004[hl]|\x1b\\]7;file://(/|%1b|%0a)*\x07"), 0..12),
            step in 1..50usize,
        ) {
            let printed = Vec::from_iter(parts.iter().flat_map(|(noise, mark)| [noise, mark.as_bytes()].concat()));
            prop_assume!(printed.len() < 60_000);
            let found = after(&printed, step);
            prop_assert!(!(found.summary() + found.cwd.as_deref().unwrap_or("")).contains(char::is_control));
            prop_assert_eq!(found, after(&printed, 4000));
        }
    }
}
