//! The bridge: the process on a durable session's PTY. It relays that to the holder in the box, over
//! one ssh or kubectl after another. To the keeper and the session, it is a shell like any other.

mod askpass;
mod control;
mod frames;
mod hang_up;
mod keepalive;
mod link;
mod links;
mod login;
mod poller;
mod protocol;
mod relay;
mod retries;
mod streams;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

pub use askpass::{ASK_VARIABLE, ask};
#[cfg(any(test, fuzzing))]
pub use frames::{Decoder, FromHolder};
pub use hang_up::HANG_UP_WITHIN;
pub use link::BOOTSTRAP;
pub use protocol::{
    Dialer, FLAG, FromBridge, Holder, NEEDS_LOGIN, Outcome, PLAN_VARIABLE, Plan, Task, ToBridge,
    VERSION,
};
use relay::Relay;
pub use retries::relink_delay;

use crate::os::process::ExitStatus;
use crate::protocol::STATUS_FAILURE;

pub fn run() -> anyhow::Result<ExitCode> {
    let plan: Plan = serde_json::from_str(&std::env::var(PLAN_VARIABLE)?)?;
    if plan.task == Task::HangUp {
        let Err(why) = hang_up::hang_up(&plan) else { return Ok(ExitCode::SUCCESS) };
        write!(std::io::stdout(), "{why}")?;
        return Ok(ExitCode::FAILURE);
    }
    // The server picks up the shell of a bridge that a signal has killed.
    std::panic::set_hook(Box::new(|_| std::process::abort()));
    // The last bridge may have seen the end, with no server there to learn of it.
    let outcome = Outcome::read(&plan.socket).or_else(|| match Relay::start(&plan) {
        Ok(relay) => relay.run(),
        Err(_) if plan.task == Task::PickUp => None,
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
