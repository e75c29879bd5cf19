//! What `attach` says once the replay, which would have scrolled it away, has been drawn.

use super::keyboard::Keyboard;
use super::monitor::Monitor;
use crate::cli::context::Context;
use crate::protocol::{Close, Hello, TerminalRequest, Timestamp, short_duration};

/// The notices to show after the first replay.
#[derive(Default)]
pub struct Welcome {
    /// What the user asked for, and is to be told if they do not get it.
    wants_durable: bool,
    wants_to_type: bool,
    is_shown: bool,
    /// Those that another command needs to reach this server.
    flags: String,
    pub notices: Vec<String>,
}

impl Welcome {
    pub fn new(request: &TerminalRequest, keyboard: &Keyboard, context: &Context) -> Self {
        let wants_durable = request.shell.durable == Some(true);
        let nested = keyboard
            .inner_key()
            .map(|key| format!("this is inside another session: {key} leaves this one"));
        Self {
            wants_durable,
            is_shown: false,
            wants_to_type: !request.read_only,
            flags: context.flags_to_repeat(),
            notices: Vec::from_iter(nested),
        }
    }

    /// Only the first call says anything.
    pub fn show(&mut self, hello: Option<&mut Hello>, keyboard: &Keyboard, monitor: &mut Monitor) {
        let Some(hello) = hello.filter(|_| !std::mem::replace(&mut self.is_shown, true)) else {
            return;
        };
        if let Some(close) = hello.previous.take().filter(|close| close.unattended && hello.created)
        {
            self.show_previous(hello, &close, monitor);
        }
        if self.wants_durable && !hello.durable {
            self.notices
                .push("warning: this shell is not durable, as it was running already".into());
        }
        if self.wants_to_type && hello.read_only {
            self.notices
                .push("your token or link is read-only, so what you type is ignored".into());
        }
        self.notices.extend(hello.recorded.then(|| "this session is recorded".into()));
        self.notices.extend(hello.warning.take().map(|warning| format!("warning: {warning}")));
        for notice in self.notices.drain(..).map(|notice| format!("[{notice}]")) {
            // A shell that was running has its cursor where it wants it.
            match hello.created || !keyboard.is_terminal() {
                true => monitor.terminal.say(&notice),
                false => monitor.terminal.leave_notice(&notice, keyboard.size),
            }
        }
    }

    fn show_previous(&self, hello: &mut Hello, close: &Close, monitor: &mut Monitor) {
        let (id, ago) = (&hello.id, short_duration(Timestamp::now().secs_since(close.at)));
        if let Some(text) = hello.previous_screen.take() {
            monitor.terminal.say(&format!("[the last screen of {id}]"));
            monitor.terminal.write_own(format!("{}\x1b[0m", text.replace('\n', "\r\n")).as_bytes());
            let all = format!("boxterm capture {id} --previous --history{}", self.flags);
            monitor.terminal.say(&format!("[all of it, for 10 minutes: {all}]"));
        }
        monitor.terminal.say(&format!(
            "[the last shell of {id} ended {ago} ago ({}): {}; this is a new one]",
            close.reason, close.message
        ));
    }
}
