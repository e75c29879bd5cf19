//! The binary as ssh's askpass program. It takes each question to the bridge, so that neither that nor
//! the answer passes through the shell's terminal.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use super::control::request;
use super::protocol::{FromBridge, NEEDS_LOGIN, Plan, Task, ToBridge};
use crate::os::paths::own_program;
use crate::protocol::Prompt;

/// Names the bridge's socket. With it set, and one argument, the binary calls [`ask`].
pub const ASK_VARIABLE: &str = "BOXTERM_ASK";

pub fn offer(command: &mut Command, plan: &Plan) {
    // The user has a program of their own that always answers.
    if std::env::var_os("SSH_ASKPASS_REQUIRE").is_some_and(|when| when == "force") {
        return;
    }
    command.env("SSH_ASKPASS", own_program()).env("SSH_ASKPASS_REQUIRE", "force");
    command.env(ASK_VARIABLE, if plan.task == Task::HangUp { Path::new("") } else { &plan.socket });
    // Without one, ssh tells nobody to touch a key, and before 8.4 it asks nothing.
    if std::env::var_os("DISPLAY").is_none_or(|display| display.is_empty()) {
        command.env("DISPLAY", "none");
    }
}

pub fn ask(socket: &Path, prompt: &OsStr) -> io::Result<()> {
    let wants_answer = std::env::var_os("SSH_ASKPASS_PROMPT").is_none_or(|kind| kind != "none");
    let prompt = Prompt { text: prompt.to_string_lossy().into(), wants_answer };
    if let Ok(FromBridge::Answer(answer)) = request(socket, &ToBridge::Ask(prompt)) {
        return writeln!(io::stdout(), "{answer}");
    }
    // For a program that only fails, ssh would try an empty password. It shares our process group.
    let _ = writeln!(io::stderr(), "{}", NEEDS_LOGIN);
    Ok(rustix::process::kill_current_process_group(rustix::process::Signal::HUP)?)
}
