//! Starts a new session, or says why not.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::sync::watch;

use super::{Registry, check_reserve};
use crate::config::{BoxDefinition, KINDS};
use crate::os::blocking::forking;
use crate::os::{limits, random_hex};
use crate::protocol::{
    Activity, Actor, ApiError, Caller, CallerEnvironment, Close, ErrorCode, Instance, Keep,
    KeepRule, Labels, LinkState, Pixels, Reason, SessionChange, SessionInfo, ShellOptions, Size,
    State, Target, Timestamp, bad_request, check_env_name, check_labels, counted,
};
use crate::server::environment::Environment;
use crate::server::pty::NewTerminal;
use crate::server::session::{Handle, Session, SessionEvent, descriptors_for_floods};
use crate::server::transport::{self, DurableRequest, Launch, ShellRequest, SpawnError, Transport};

pub(super) const AGENT_VARIABLE: &str = "SSH_AUTH_SOCK";
/// A live session holds its PTY, its memory and its process. One that has ended holds its memory,
/// and a durable one a socket more.
const DESCRIPTORS_PER_SESSION: usize = 3;
/// Left for `ls`, `kill`, clients of existing sessions, and hanging up.
const SPARE_DESCRIPTORS: usize = 32;
/// How long a start waits for the history. One that is not there is not known if the keeper dies too.
const START_RECORDED_WITHIN: Duration = Duration::from_millis(250);

/// A session's cwd, variables and command together. Quoted twice, they still fit in one argument.
const MAX_OPTIONS_BYTES: usize = 16 * 1024;

/// A caller's request for a new session.
pub struct StartRequest {
    pub target: Target,
    pub shell: ShellOptions,
    pub size: Option<Size>,
    pub pixels: Pixels,
    pub caller: Caller,
    pub caller_env: CallerEnvironment,
}

/// Who starts a session. By default it is the owner.
#[derive(Default)]
pub struct Starter {
    pub member: Option<Actor>,
    /// The most that the member may have. With none, they may not take the last tenth of the server's.
    pub max_sessions: Option<usize>,
}

/// A session whose task starts when this is dropped. Commands sent before that come before any
/// output, so its first client misses nothing, however quickly the shell exits.
pub struct Started {
    pub handle: Handle,
    /// What cannot be done for its shell.
    pub warning: Option<String>,
    session: Option<Box<Session>>,
    /// Delays a restart, whose command must not come before the first client's.
    _starting: watch::Receiver<()>,
}

impl Started {
    /// Starts the task once `command` is queued, or finds the queue full: only the task empties it.
    pub async fn after<T>(started: Option<Self>, command: impl Future<Output = T>) -> T {
        tokio::join!(biased; command, async { drop(started) }).0
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(session) = self.session.take() {
            session.spawn();
        }
    }
}

/// Keeps two starts or renames to one name apart, for as long as it is held.
pub(super) struct NameReservation {
    names: watch::Sender<BTreeSet<Target>>,
    target: Target,
}

impl NameReservation {
    pub(super) async fn take(names: &watch::Sender<BTreeSet<Target>>, target: Target) -> Self {
        let mut changes = names.subscribe();
        while !names.send_if_modified(|names| names.insert(target.clone())) {
            let _ = changes.changed().await;
        }
        Self { names: names.clone(), target }
    }
}

impl Drop for NameReservation {
    fn drop(&mut self) {
        self.names.send_if_modified(|names| names.remove(&self.target));
    }
}

/// A shell that cannot come up gives a session that has already ended with `start_failed`.
/// `check` is given the kind of its box, and refuses or says who is asking.
pub async fn start(
    registry: &Arc<Registry>,
    request: StartRequest,
    check: impl Fn(&str) -> Result<Starter, ApiError>,
) -> Result<Started, ApiError> {
    let StartRequest { target, shell, size, pixels, caller, caller_env } = request;
    check_options(&shell, registry.settings.max_buffer)?;
    check_start(registry, &target)?;
    let definition = registry.find_box(&target.box_name).await?;
    let starter = check(definition.kind.name)?;
    check_quota(registry, &starter)?;
    let rule = KeepRule::new(SessionChange {
        keep: shell.keep.or(definition.keep).or(registry.settings.orphan_timeout),
        keep_while_busy: (shell.keep_while_busy.or(definition.keep_while_busy))
            .or(registry.settings.keep_while_busy),
    });
    let size = size.unwrap_or(Size::DEFAULT).within(registry.settings.limits.size);
    let mut info = describe(registry, &target, definition.kind.name, size, rule);
    let durable = durable_request(registry, &shell, &definition)?;
    info.command.clone_from(&shell.cmd);
    info.labels.clone_from(&shell.labels);
    info.buffer_capacity = shell.buffer.map_or(registry.settings.buffer, |size| size.0);
    info.recorded = shell.record || definition.record.unwrap_or(registry.settings.record);
    info.started_by.clone_from(&starter.member);
    info.windows = definition.is_windows();
    info.setup = shell.clone().into();
    info.link = durable.as_ref().map(|_| LinkState::Down);

    let (instance, dir) = (info.instance.clone(), registry.settings.config.dir().into());
    let follows_agent = !transport::keeps_agent(definition.kind) || durable.is_some();
    let env = shell_environment(
        registry,
        &info,
        registry.environment_for(&caller_env),
        caller.agent,
        follows_agent,
    )
    .await;
    let caller_dir = caller.dir.map(Into::into);
    let request = ShellRequest {
        instance: instance.clone(),
        sharing: registry.sharing(&definition, starter.member.clone().unwrap_or_else(Actor::owner)),
        definition,
        shell,
        size,
        env,
        caller_dir,
        durable,
        dir,
    };
    let prepared = transport::prepare(request).await;
    let terminal = NewTerminal { size, pixels, modes: caller_env.modes };
    let (owned, name) = (registry.clone(), NameReservation::take(&registry.reserved, target).await);
    let started = forking(move || {
        launch_session(&owned, &name, prepared, &terminal, info, rule.keep, &starter)
    })
    .await?;
    let started = started.inspect_err(|_| {
        registry.masters.forget_user(&instance);
        registry.agents.forget(instance)
    })?;
    registry.journal.await_records(START_RECORDED_WITHIN).await;
    Ok(started)
}

/// Starts a session on the holder of a durable one that has lost its bridge. False if it cannot.
pub(super) async fn pick_up(
    registry: &Arc<Registry>,
    last: SessionInfo,
    transport: &Transport,
) -> bool {
    let (target, rule) = (last.target(), last.keep_rule());
    let name = NameReservation::take(&registry.reserved, target.clone()).await;
    let size = last.size().within(registry.settings.limits.size);
    let fresh = describe(registry, &target, &last.transport, size, rule);
    let info = SessionInfo {
        started_as: last.started_as,
        started_by: last.started_by,
        instance: last.instance,
        created_at: last.created_at,
        link: Some(LinkState::Down),
        recorded: last.recorded,
        labels: last.labels,
        buffer_capacity: last.buffer_capacity,
        setup: last.setup,
        ..fresh
    };
    let env = transport.env().into_owned();
    // Even with no agent it gets a symlink, which whoever attaches then points at theirs.
    let agent = env.get(AGENT_VARIABLE).is_none().then(|| "/dev/null".into());
    let env = shell_environment(registry, &info, env, agent, true).await;
    let Some((launch, transport)) = transport.pick_up(env) else { return false };
    let prepared = Ok((Launch { shown: last.command, ..launch }, transport));
    let terminal = NewTerminal { size, pixels: Pixels::default(), modes: Default::default() };
    let owned = registry.clone();
    matches!(
        forking(move || launch_session(
            &owned,
            &name,
            prepared,
            &terminal,
            info,
            rule.keep,
            &Starter::default()
        ))
        .await,
        Ok(Ok(_))
    )
}

/// The server's setting is only for the kinds of box that can be durable.
fn durable_request(
    registry: &Registry,
    shell: &ShellOptions,
    definition: &BoxDefinition,
) -> Result<Option<DurableRequest>, ApiError> {
    let can_be = definition.kind.can_be_durable() && !definition.is_windows();
    match shell.durable.or(definition.durable).unwrap_or(registry.settings.durable && can_be) {
        false => Ok(None),
        true if can_be => Ok(Some(DurableRequest {
            timeout: registry.settings.durable_timeout,
            dir: registry.paths.bridges(),
        })),
        true if definition.is_windows() => {
            Err(bad_request("a box whose shell is cmd or PowerShell cannot be durable"))
        }
        true => {
            let kinds = KINDS.iter().filter(|kind| kind.can_be_durable()).map(|kind| kind.name);
            let why = format!("a {} box cannot be durable", definition.kind.name);
            Err(bad_request(why)
                .hint(format!("these kinds can: {}", kinds.collect::<Vec<_>>().join(", "))))
        }
    }
}

async fn shell_environment(
    registry: &Registry,
    info: &SessionInfo,
    env: Environment,
    agent: Option<String>,
    follows_agent: bool,
) -> Environment {
    let env = env.with([
        ("BOXTERM_SESSION", OsStr::new(&info.id)),
        ("BOXTERM_INSTANCE", info.instance.0.as_ref()),
        ("BOXTERM_SOCKET", registry.paths.socket.as_ref()),
    ]);
    let mut agent = agent.map(PathBuf::from).or_else(|| env.get(AGENT_VARIABLE).map(Into::into));
    if let Some(agent) = agent.as_mut().filter(|_| follows_agent) {
        registry.agents.link(&info.instance, agent).await;
    }
    env.with(agent.map(|agent| (AGENT_VARIABLE, agent)))
}

fn launch_session(
    registry: &Arc<Registry>,
    name: &NameReservation,
    prepared: Result<(Launch, Transport), SpawnError>,
    terminal: &NewTerminal,
    mut info: SessionInfo,
    keep: Keep,
    starter: &Starter,
) -> Result<Started, ApiError> {
    // Before the check, so that a restart either waits for this start or turns it away.
    let starting = registry.starting.subscribe();
    check_start(registry, &name.target)?;
    check_quota(registry, starter)?;
    let ready = prepared.inspect(|(launch, _)| info.command.clone_from(&launch.shown));
    let warning = ready.as_ref().ok().and_then(|(launch, _)| launch.warning.clone());
    let mut transport = ready.as_ref().ok().map(|(_, transport)| transport.clone());
    let (session, handle) = match ready
        .and_then(|ready| registry.factory().start(info.clone(), keep, terminal, ready))
    {
        Ok(started) => started,
        Err(SpawnError::Command(why)) => {
            transport = None;
            registry.factory().fail(info, keep, Close::new(Reason::StartFailed, &why))
        }
        Err(SpawnError::Resources(why)) => return Err(out_of_resources(&why)),
    };
    registry.index().add(handle.info(), Some(handle.clone()));
    registry.durables.add(&handle.instance, transport.as_ref());
    registry.journal.note(SessionEvent::Started(transport.as_ref()), &handle.summary);
    Ok(Started { handle, warning, session: Some(session), _starting: starting })
}

fn check_start(registry: &Registry, target: &Target) -> Result<(), ApiError> {
    registry.check_open()?;
    let (index, limit) = (registry.index(), registry.settings.limits.sessions);
    if index.live().contains_key(target) {
        let why = format!("{target} is already running");
        return Err(ErrorCode::SessionExists
            .because(why)
            .hint("attach to it, or choose another name"));
    }
    if index.live().len() >= limit {
        let why = format!("the server has its limit of {limit} sessions");
        return Err(ErrorCode::LimitReached.because(why).hint("end one, or raise --max-sessions"));
    }
    let (live, ended) =
        (index.live().len(), registry.keeper_client.len().saturating_sub(index.live().len()));
    let needed = (live + 1) * DESCRIPTORS_PER_SESSION
        + ended
        + registry.durables.len()
        + registry.clients()
        + descriptors_for_floods()
        + SPARE_DESCRIPTORS;
    match limits::limit() {
        limit if needed as u64 > limit => {
            Err(out_of_resources(&format!("the server is near its limit of {limit} open files")))
        }
        _ => Ok(()),
    }
}

fn check_quota(
    registry: &Registry,
    Starter { member, max_sessions }: &Starter,
) -> Result<(), ApiError> {
    let Some(actor) = member else { return Ok(()) };
    let Some(most) = *max_sessions else {
        return check_reserve(
            registry.index().live().len(),
            registry.settings.limits.sessions,
            "sessions",
        );
    };
    let live = registry.all_live();
    if live.iter().filter(|handle| handle.summary.lock().info.started_by == *member).count() < most
    {
        return Ok(());
    }
    let why = format!("{actor} has its limit of {}", counted(most, "session"));
    Err(ErrorCode::LimitReached.because(why).hint("end one of them"))
}

fn describe(
    registry: &Registry,
    target: &Target,
    transport: &str,
    size: Size,
    rule: KeepRule,
) -> SessionInfo {
    SessionInfo {
        server: None,
        id: target.to_string(),
        box_name: target.box_name.clone(),
        session: target.session.clone(),
        started_as: None,
        started_by: None,
        instance: Instance(random_hex::<8>()),
        transport: transport.into(),
        state: State::Detached,
        pid: None,
        command: Vec::new(),
        title: String::new(),
        cols: size.cols,
        rows: size.rows,
        clients: 0,
        created_at: Timestamp::now(),
        age_secs: 0,
        idle_secs: 0,
        orphan_timeout_secs: rule.keep.0.map(|keep| keep.as_secs()),
        orphan_secs_left: None,
        buffer_bytes: 0,
        buffer_capacity: registry.settings.buffer,
        bytes_in: 0,
        bytes_out: 0,
        link: None,
        link_message: String::new(),
        close: None,
        kept_output: None,
        warning: None,
        recorded: false,
        windows: false,
        labels: Labels::new(),
        keep_while_busy: rule.while_busy,
        busy_limit_secs: rule.busy_limit.map(|limit| limit.as_secs()),
        activity: Activity::default(),
        status: None,
        setup: Arc::default(),
    }
}

fn out_of_resources(why: &str) -> ApiError {
    ErrorCode::OutOfResources.because(why).hint("end a session, or raise the system's limit")
}

pub fn check_options(shell: &ShellOptions, max_buffer: usize) -> Result<(), ApiError> {
    check_labels(&shell.labels)?;
    if let Some(size) = shell.buffer.filter(|size| size.0 > max_buffer) {
        let [size, most] = [size.0, max_buffer].map(|bytes| ByteSize(bytes as u64));
        let why = format!("a buffer of {size} is over the server's limit of {most}");
        return Err(bad_request(why).hint("choose a smaller one, or raise --max-buffer"));
    }
    shell.env.keys().try_for_each(|name| check_env_name(name))?;
    let variables = shell.env.iter().flat_map(|(name, value)| [name, value]);
    let texts: Vec<&String> =
        shell.cwd.iter().chain(&shell.term).chain(&shell.cmd).chain(variables).collect();
    if texts.iter().any(|text| text.contains('\0')) {
        return Err(bad_request("a directory, variable or command cannot hold a NUL character"));
    }
    if texts.iter().map(|text| text.len() + 1).sum::<usize>() > MAX_OPTIONS_BYTES {
        return Err(bad_request(
            "the directory, variables and command are longer than 16 KiB in all",
        ));
    }
    match shell.cmd.first() {
        Some(program) if program.is_empty() || program.starts_with('-') => {
            Err(bad_request(format!("{program:?} is not the name of a program")))
        }
        _ => Ok(()),
    }
}
