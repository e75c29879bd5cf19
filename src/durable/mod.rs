//! The bridge: the process on a durable session's PTY. It relays that to the holder in the box, over
//! one ssh or kubectl after another. To the keeper and the session, it is a shell like any other.

mod control;
mod frames;
mod link;
mod protocol;
mod redial;
mod relay;
mod streams;
mod terminal;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use control::request;
#[cfg(any(test, fuzzing))]
pub use frames::Decoder;
pub use frames::FromHolder;
use frames::ToHolder;
pub use link::BOOTSTRAP;
use link::{Link, LinkEvent};
pub use protocol::{
    BridgePlan, BridgeTask, Dialer, FLAG, FromBridge, Holder, NEEDS_LOGIN, Outcome, PLAN_VARIABLE,
    ToBridge, VERSION,
};
pub use redial::relink_delay;
use relay::{Bridge, Poller};

use crate::os::paths::own_program;
use crate::os::process::ExitStatus;
use crate::protocol::{Prompt, STATUS_FAILURE};

/// Names the bridge's socket. With it set, and one argument, the binary calls [`ask`].
pub const ASK_VARIABLE: &str = "BOXTERM_ASK";

pub const HANG_UP_WITHIN: Duration = Duration::from_secs(30);

pub fn run() -> anyhow::Result<ExitCode> {
    let plan: BridgePlan = serde_json::from_slice(std::env::var(PLAN_VARIABLE)?.as_bytes())?;
    if plan.task == BridgeTask::HangUp {
        let Err(why) = hang_up(&plan) else { return Ok(ExitCode::SUCCESS) };
        write!(std::io::stdout(), "{why}")?;
        return Ok(ExitCode::FAILURE);
    }
    // The server picks up the shell of a bridge that a signal has killed.
    std::panic::set_hook(Box::new(|_| std::process::abort()));
    // The last bridge may have seen the end, with no server there to learn of it.
    let outcome = Outcome::read(&plan.socket).or_else(|| match Bridge::start(&plan) {
        Ok(relay) => relay.run(),
        Err(_) if plan.task == BridgeTask::PickUp => None,
        Err(error) => Some(Outcome::NotStarted(error.to_string())),
    });
    let Some(outcome) = outcome else {
        signal_hook::low_level::emulate_default_handler(libc::SIGHUP)?;
        unreachable!("that signal is fatal");
    };
    // The status is all that the server has if the disk is full.
    let status = match outcome {
        Outcome::Exited(status) => ExitStatus::into_close(status).status(),
        _ => STATUS_FAILURE,
    };
    let _ = outcome.write(&plan.socket);
    Ok(status.into())
}

pub fn offer(command: &mut Command, plan: &BridgePlan) {
    // The user has a program of their own that always answers.
    if std::env::var_os("SSH_ASKPASS_REQUIRE").is_some_and(|when| when == "force") {
        return;
    }
    command.env("SSH_ASKPASS", own_program()).env("SSH_ASKPASS_REQUIRE", "force");
    command.env(
        ASK_VARIABLE,
        if plan.task == BridgeTask::HangUp { Path::new("") } else { &plan.socket },
    );
    // Without `DISPLAY`, ssh shows no prompt to touch a security key, and before 8.4 it runs no
    // askpass.
    if std::env::var_os("DISPLAY").is_none_or(|display| display.is_empty()) {
        command.env("DISPLAY", "none");
    }
}

/// The binary as ssh's askpass program. It takes each question to the bridge, so that neither that nor
/// the answer passes through the shell's terminal.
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

/// The error says why the holder may still be there.
pub fn hang_up(plan: &BridgePlan) -> Result<(), String> {
    // A bridge that is still there has a link that needs no login.
    if let Ok(FromBridge::HungUp(Ok(()))) = request(&plan.socket, &ToBridge::HangUp) {
        return Ok(());
    }
    // The last way is the one that depends on no shared connection.
    let last = plan.holder.dialer.later.len().saturating_sub(1);
    let mut link = Link::again(plan, last).map_err(|error| error.to_string())?;
    let (mut buffer, until) = ([0; 4096], Instant::now() + HANG_UP_WITHIN);
    while Instant::now() < until {
        let mut poller = Poller::default();
        link.watch(&mut poller);
        let (ready, mut is_greeted, mut is_gone) = (poller.wait(Some(until)), false, false);
        let received = link.receive(&ready, &mut buffer, |event| {
            is_greeted |= matches!(event, LinkEvent::Frame(FromHolder::Hello { .. }, _));
            is_gone |= matches!(event, LinkEvent::Frame(FromHolder::Gone, _));
        });
        match received {
            _ if is_gone => return Ok(()),
            Err(why) if link.was_refused(plan) => return Err(format!("{NEEDS_LOGIN}: {why}")),
            Err(why) => return Err(why),
            Ok(()) if is_greeted => link.send(&ToHolder::HangUp, 0),
            Ok(()) => {}
        }
        link.flush();
    }
    Err("the box does not answer".into())
}
