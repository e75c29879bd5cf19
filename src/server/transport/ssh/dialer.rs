//! The ssh commands of a durable session.

use super::config::without_options;
use super::{Ssh, remote_command, sharing, usual_options};
use crate::durable::Dialer;
use crate::server::environment::Environment;
use crate::server::transport::route::words;

/// Those that ask for a terminal, or hide why ssh failed.
const UNWANTED_OPTIONS: &str = "tqEy";
const REFUSALS: [&str; 4] = [
    "Permission denied (",
    "Too many authentication failures",
    "Host key verification failed",
    "Authentication failed",
];

pub async fn for_host(ssh: &Ssh, script: &str, env: &Environment) -> Dialer {
    let ssh = Ssh { options: without_options(&ssh.options, UNWANTED_OPTIONS), ..ssh.clone() };
    let settings = ssh.settings(env).await;
    // A master that it started would outlive the link, and go on forwarding the session's agent.
    let own = words(["-T", "-o", "RemoteCommand=none", "-o", "ControlMaster=no"]);
    let mut first =
        sharing::safe_argv(&ssh, &settings, [own, usual_options(&settings)].concat(), env).await;
    first.push(remote_command(script));
    let with =
        |argv: &[String], option: &str| [&argv[..1], &words(["-o", option]), &argv[1..]].concat();
    let mut later = vec![match settings.is("connecttimeout", &["none"]) {
        true => with(&first, "ConnectTimeout=10"),
        false => first.clone(),
    }];
    // A master saves a login, unless its own link is the dead one. Then it answers, and does nothing.
    if settings.get("controlpath").is_some() {
        later.push(with(&later[0], "ControlPath=none"));
    }
    Dialer {
        first,
        later,
        dir: ssh.dir,
        refusals: words(REFUSALS),
        is_exclusive: ["localforward", "dynamicforward"]
            .iter()
            .any(|name| settings.get(name).is_some()),
        ..Dialer::default()
    }
}
