//! Durable shells that have lost their sessions: picking them up again, or hanging them up when their
//! boxes can be reached. The history has each until it is known to be gone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::{CLOSE_RECORDED_WITHIN, Phase, Registry, spawn};
use crate::durable::{NEEDS_LOGIN, relink_delay};
use crate::os::blocking::CONFIG_FILES;
use crate::os::{self, lock, random_hex};
use crate::protocol::{Close, Instance, Reason, SessionInfo, Timestamp};
use crate::server::journal::history::{self, HistoryRecord};
use crate::server::session::Handle;
use crate::server::transport::Transport;

/// A bridge that was itself a pick-up, and dies younger than this, is not replaced for this long.
const PICK_UP_GAP: Duration = Duration::from_secs(5);

/// The transports of durable sessions, until their shells are gone.
#[derive(Default)]
pub struct DurableTransports(Mutex<HashMap<Instance, Transport>>);

impl DurableTransports {
    fn all(&self) -> MutexGuard<'_, HashMap<Instance, Transport>> {
        lock(&self.0)
    }

    /// It ignores one that is not durable.
    pub fn add(&self, instance: &Instance, transport: Option<&Transport>) {
        if let Some(transport) = transport.filter(|transport| transport.durable().is_some()) {
            self.all().insert(instance.clone(), transport.clone());
        }
    }

    /// The instance that has the same holder.
    fn owner_of(&self, transport: &Transport) -> Option<Instance> {
        let socket =
            |transport: &Transport| transport.durable().map(|durable| durable.socket.clone());
        self.all()
            .iter()
            .find(|(_, other)| socket(other) == socket(transport))
            .map(|(instance, _)| instance.clone())
    }

    pub fn get(&self, instance: &Instance) -> Option<Transport> {
        self.all().get(instance).cloned()
    }

    pub fn len(&self) -> usize {
        self.all().len()
    }
}

/// For a server that is about to exit: disconnects these sessions' clients, and stores what the next
/// server needs to pick them up. A bridge whose terminal then closes leaves its shell running.
pub async fn leave(registry: &Registry, handles: &[Handle]) {
    let leave = async |handle: &Handle| {
        let (thaw, thawed) = oneshot::channel();
        // It must stay still until the exit.
        std::mem::forget(thaw);
        handle.freeze(thawed).await;
        let info = handle.info();
        if let Some(transport) = registry.durables.get(&info.instance) {
            tracing::info!(session = info.id, "a durable shell is left for the next server");
            registry.journal.store(HistoryRecord::new(info, Some(transport)));
        }
    };
    join_all(handles.iter().map(leave)).await;
}

/// Records the close of a durable session, and picks up or hangs up a shell that it has left.
pub(super) fn close_durable(registry: &Arc<Registry>, info: SessionInfo, transport: Transport) {
    if !info.close.as_ref().is_some_and(|close| close.left_running) {
        return forget_durable(registry, info, &transport);
    }
    registry.journal.store(HistoryRecord::new(info.clone(), Some(transport.clone())));
    os::spawn(pick_up_or_hang_up(registry.clone(), info, transport));
}

/// Only the death of its bridge ends a durable session as `connection_lost` with its shell left.
async fn pick_up_or_hang_up(registry: Arc<Registry>, ended: SessionInfo, transport: Transport) {
    let has_lost_bridge =
        ended.close.as_ref().is_some_and(|close| close.reason == Reason::ConnectionLost);
    if has_lost_bridge && replace_bridge(&registry, &ended, &transport).await {
        return record_final_close(&registry, ended);
    }
    hang_up_when_reached(registry, ended, transport).await;
}

fn forget_durable(registry: &Registry, info: SessionInfo, transport: &Transport) {
    transport.durable().inspect(|durable| durable.forget());
    record_final_close(registry, info);
}

fn record_final_close(registry: &Registry, info: SessionInfo) {
    registry.durables.all().remove(&info.instance);
    registry.agents.forget(info.instance.clone());
    registry.journal.store(HistoryRecord::new(info, None));
}

/// In a new session of the same name. False if it cannot be.
async fn replace_bridge(
    registry: &Arc<Registry>,
    ended: &SessionInfo,
    transport: &Transport,
) -> bool {
    if transport.durable().is_some_and(|durable| durable.is_picked_up)
        && ended.age_secs < PICK_UP_GAP.as_secs()
    {
        tokio::time::sleep(PICK_UP_GAP).await;
    }
    let _ = registry.phase().wait_for(|&phase| phase == Phase::Open).await;
    let (instance, created_at) = (Instance(random_hex::<8>()), Timestamp::now());
    spawn::pick_up(registry, SessionInfo { instance, created_at, ..ended.clone() }, transport).await
}

/// Goes on with the shells that the last server had yet to pick up or hang up.
pub(super) async fn resume_left_shells(registry: Arc<Registry>) {
    let path = registry.paths.history();
    registry.journal.await_records(CLOSE_RECORDED_WITHIN).await;
    for record in CONFIG_FILES.run(move || history::read(&path)).await.unwrap_or_default() {
        let info = record.session;
        let Some(transport) = record.transport.filter(|_| info.close.is_some()) else {
            continue;
        };
        match registry.durables.owner_of(&transport) {
            Some(owner) if owner == info.instance => {}
            Some(_) => record_final_close(&registry, info),
            None => {
                registry.durables.add(&info.instance, Some(&transport));
                os::spawn(pick_up_or_hang_up(registry.clone(), info, transport));
            }
        }
    }
}

async fn hang_up_when_reached(
    registry: Arc<Registry>,
    mut info: SessionInfo,
    transport: Transport,
) {
    let (Some(durable), Some(close)) = (transport.durable(), info.close.clone()) else {
        return;
    };
    let (mut phase, env) = (registry.phase(), transport.env());
    for failures in 0.. {
        let _ = phase.wait_for(|&phase| phase == Phase::Open).await;
        // By then the holder has hung up by itself.
        if Timestamp::now().secs_since(close.at) > durable.timeout().as_secs() {
            break;
        }
        let tried = tokio::select! {
            tried = durable.hang_up_afresh(&env) => tried,
            // Nobody would reap its process.
            _ = phase.wait_for(|&phase| phase != Phase::Open) => continue,
        };
        match tried {
            Err(why) if why.contains(NEEDS_LOGIN) => {
                return tracing::warn!(
                    session = info.id,
                    "cannot log in to hang up a shell; it ends at durable_timeout"
                );
            }
            Err(_) if transport.check_box().await.is_none() => {
                tokio::time::sleep(relink_delay(failures)).await
            }
            _ => break,
        }
    }
    tracing::info!(session = info.id, instance = %info.instance, "a shell that was left has been hung up");
    if close.left_running {
        info.close = Some(Close { left_running: false, ..close.and("that has been done") });
        registry.index().amend(&info);
    }
    forget_durable(&registry, info, &transport);
}
