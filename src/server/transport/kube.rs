//! `kubectl exec -it`, in one very pod.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exec::{BoxState, Engine, Exec, Tool, split_options};
use super::helper::HelperError;
use super::launch::SpawnError;
use super::route::{Quirks, ShellRequest, words};
use crate::config::{BoxKind, KUBE};
use crate::protocol::{PodAddress, check_container};
use crate::server::environment::Environment;

const CONTAINER_OPTIONS: [&str; 2] = ["-c", "--container"];
/// The other options that only `exec` takes.
const EXEC_OPTIONS: [&str; 1] = ["--pod-running-timeout"];
const EXEC_FLAGS: [&str; 2] = ["-q", "--quiet"];
/// Over WebSocket, kubectl gives up when its output has waited for 61 s. Over SPDY it waits.
const USE_WEBSOCKET: &str = "KUBECTL_REMOTE_COMMAND_WEBSOCKETS";
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// Identifies the pod and the container that a shell is in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kube {
    /// A new pod may have the old one's name, and a restarted container has a new id.
    uid: String,
    pod_container: String,
    container_id: String,
}

impl Engine for Kube {
    const KIND: BoxKind = KUBE;
    const QUIRKS: Quirks = Quirks {
        may_freeze: true,
        needs_keepalive: true,
        drops_last_output: true,
        needs_trailer: true,
        ..Quirks::NONE
    };
    const PROGRAM: &str = "kubectl";
    const VARIABLES: &[&str] = &["KUBECONFIG", USE_WEBSOCKET];
    const NOUN: &str = "pod";
    const HAS_ENV_OPTIONS: bool = false;

    async fn find(mut tool: Tool, request: &ShellRequest) -> Result<Exec<Self>, SpawnError> {
        let (definition, env) = (&request.definition, &request.env);
        let PodAddress { container, namespace, pod } = PodAddress::split(&definition.address);
        let (chosen, args) = split_options(&definition.args, &CONTAINER_OPTIONS, &[]);
        let mut options;
        (options, tool.global_options) = split_options(&args, &EXEC_OPTIONS, &EXEC_FLAGS);
        let context = match &definition.context {
            // Inside a cluster there is none.
            None if !tool.has_any(&["--context"]) => current_context(&tool, env).await.ok(),
            context => context.clone(),
        };
        tool.global_options.extend(context.map(|context| format!("--context={context}")));
        tool.global_options.extend(namespace.map(|namespace| format!("--namespace={namespace}")));

        let pod = find_pod(&tool, pod, env).await?;
        let (metadata, name) = (&pod["metadata"], text(&pod["metadata"]["name"]));
        tool.global_options.push(format!("--namespace={}", text(&metadata["namespace"])));
        let in_args =
            chosen.last().and_then(|arg| arg.strip_prefix("-c").unwrap_or(arg).rsplit('=').next());
        let container =
            (container.or(in_args).or(metadata["annotations"][DEFAULT_CONTAINER].as_str()))
                .unwrap_or(text(&pod["spec"]["containers"][0]["name"]));
        options.push(format!("--container={container}"));
        let Some(id) = running_id(&pod, container) else {
            let why = format!(
                "the pod {name} has no running container {container}; it is {}",
                text(&pod["status"]["phase"])
            );
            return Err(SpawnError::Command(why));
        };
        let kube = Self {
            uid: text(&metadata["uid"]).into(),
            pod_container: container.into(),
            container_id: id.into(),
        };
        check_container(name).map_err(|why| SpawnError::Command(why.to_string()))?;
        let mut exec = Exec::new(tool, options, name, kube);
        if !exec.tool.has_any(&[USE_WEBSOCKET]) {
            exec.tool.env.push((USE_WEBSOCKET.into(), "false".into()));
            // Some proxies pass only WebSocket.
            if !exec.can_enter(env).await {
                exec.tool.env.pop();
            }
        }
        Ok(exec)
    }

    fn terminal_options(_: &Tool) -> Vec<String> {
        words(["-it"])
    }

    fn target(name: &str) -> Vec<String> {
        words([name, "--"])
    }

    async fn state(exec: &Exec<Self>, env: &Environment) -> Result<BoxState, HelperError> {
        let pod = get(&exec.tool, &["--ignore-not-found", "pod", &exec.container], env).await?;
        let Self { uid, pod_container, container_id } = &exec.engine;
        let is_deleted = !pod["metadata"]["deletionTimestamp"].is_null();
        Ok(match running_id(&pod, pod_container) {
            _ if pod["metadata"]["uid"] != **uid => BoxState::Gone("was deleted"),
            Some(id) if id != container_id => BoxState::Gone("had its container restarted"),
            Some(_) if is_deleted => BoxState::Going("was deleted"),
            Some(_) => BoxState::Running,
            None => BoxState::Gone(if is_deleted { "was deleted" } else { "stopped" }),
        })
    }

    async fn list(tool: &Tool, env: &Environment) -> Result<Vec<(String, String)>, HelperError> {
        // With no context, kubectl would try a port of this machine.
        current_context(tool, env).await?;
        let columns = "--output=custom-columns=:.metadata.name,:.spec.containers[0].image";
        let get = words([
            "get",
            "pods",
            "--field-selector=status.phase=Running",
            "--no-headers",
            columns,
        ]);
        let listed = tool.run::<Self>(&get, env).await?;
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(name, image)| (name.into(), image.trim().into())).collect())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

async fn current_context(tool: &Tool, env: &Environment) -> Result<String, HelperError> {
    tool.run::<Kube>(&words(["config", "current-context"]), env).await
}

/// Null if there is nothing.
async fn get(tool: &Tool, what: &[&str], env: &Environment) -> Result<Value, HelperError> {
    let args: Vec<_> =
        ["get", "--output=json"].iter().chain(what).map(ToString::to_string).collect();
    match tool.run::<Kube>(&args, env).await? {
        json if json.is_empty() => Ok(Value::Null),
        json => serde_json::from_slice(json.as_bytes())
            .map_err(|error| HelperError::Said(format!("kubectl gave no JSON: {error}"))),
    }
}

/// For a deployment, a service or the like, one of its pods that runs: a ready one if there is any.
async fn find_pod(tool: &Tool, name: &str, env: &Environment) -> Result<Value, SpawnError> {
    let found =
        get(tool, &[&if name.contains('/') { name.into() } else { format!("pod/{name}") }], env)
            .await?;
    if found["kind"] == "Pod" {
        return Ok(found);
    }
    let none = || SpawnError::Command(format!("{name} has no running pod"));
    let selector = Some(selector(&found["spec"]["selector"]))
        .filter(|selector| !selector.is_empty())
        .ok_or_else(none)?;
    let pods = get(tool, &["pods", &format!("--selector={selector}")], env).await?;
    let runs = |pod: &&Value| {
        pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
    };
    let is_ready = |pod: &&Value| {
        items(&pod["status"]["conditions"])
            .any(|one| one["type"] == "Ready" && one["status"] == "True")
    };
    items(&pods["items"]).filter(runs).min_by_key(|pod| !is_ready(pod)).cloned().ok_or_else(none)
}

/// A service has plain labels, and a workload has them under `matchLabels`.
fn selector(spec: &Value) -> String {
    let labels = spec.get("matchLabels").unwrap_or(spec).as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    let expressions = items(&spec["matchExpressions"]).map(|one| {
        let (key, values) =
            (text(&one["key"]), items(&one["values"]).map(text).collect::<Vec<_>>().join(","));
        match text(&one["operator"]) {
            "Exists" => key.into(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

fn running_id<'a>(pod: &'a Value, container: &str) -> Option<&'a str> {
    let lists = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
    let status = lists
        .iter()
        .flat_map(|list| items(&pod["status"][list]))
        .find(|status| status["name"] == container)?;
    status["state"].get("running").and(status["containerID"].as_str())
}
