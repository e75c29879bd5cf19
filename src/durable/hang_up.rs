//! Ends a holder for a keeper, or for a server whose session has ended with its link down.

use std::time::{Duration, Instant};

use super::control::request;
use super::frames::{FromHolder, ToHolder};
use super::link::{Heard, Link};
use super::poller::Poller;
use super::protocol::{FromBridge, NEEDS_LOGIN, Plan, ToBridge};

pub const HANG_UP_WITHIN: Duration = Duration::from_secs(30);

/// The error says why the holder may still be there.
pub fn hang_up(plan: &Plan) -> Result<(), String> {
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
        let received = link.receive(&ready, &mut buffer, |heard| {
            is_greeted |= matches!(heard, Heard::Frame(FromHolder::Hello { .. }, _));
            is_gone |= matches!(heard, Heard::Frame(FromHolder::Gone, _));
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
