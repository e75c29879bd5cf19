//! The boxes that a user could open.

use std::path::Path;

use super::{helper, words};
use crate::os::paths;
use crate::protocol::{BoxInfo, BoxName, LOCAL_BOX, printable};
use crate::server::config::{BoxKind, Config};
use crate::server::pool::{FILES, WorkError};

/// As in ssh itself.
const MAX_INCLUDE_DEPTH: usize = 16;

/// Configured boxes, ssh config hosts and running containers. `sessions` is left at 0.
pub async fn list_boxes(config: &Config) -> Result<Vec<BoxInfo>, WorkError> {
    let own_config = config.clone();
    let mut boxes =
        FILES.read("the config or the ssh config", move || in_files(&own_config)).await?;
    // Having no docker, or no engine, is usual.
    let ps = words(["docker", "ps", "--format={{.Names}} {{.Image}}"]);
    let running = helper::run(&ps, config.dir(), &[]).await.unwrap_or_default();
    let mut containers: Vec<_> = running.lines().filter_map(|line| line.split_once(' ')).collect();
    containers.sort_unstable();
    boxes.extend(
        containers
            .iter()
            .map(|(name, image)| info(format!("docker:{name}"), Some("docker"), "docker", image)),
    );
    boxes.retain(|found| BoxName::parse(&found.name).is_ok());
    Ok(boxes)
}

fn in_files(config: &Config) -> Vec<BoxInfo> {
    let mut boxes = vec![info(LOCAL_BOX.into(), Some("local"), "builtin", &paths::host_name())];
    boxes.extend(config.box_names().into_iter().map(|name| configured(config, name)));
    let mut hosts = Vec::new();
    if let Some(dir) = paths::home().map(|home| home.join(".ssh")) {
        ssh_hosts(&dir.join("config"), &dir, 0, &mut hosts);
    }
    hosts.sort();
    hosts.dedup();
    boxes.extend(
        hosts.iter().map(|host| info(format!("ssh:{host}"), Some("ssh"), "ssh_config", "")),
    );
    boxes
}

fn info(name: String, transport: Option<&str>, source: &str, detail: &str) -> BoxInfo {
    let (transport, detail) = (transport.map(Into::into), printable(detail));
    BoxInfo { name, transport, source: source.into(), detail, sessions: 0 }
}

fn configured(config: &Config, name: String) -> BoxInfo {
    let kind = match config.find_box(&name) {
        Ok(definition) => definition.kind,
        Err(error) => return info(name, None, "config", &error.to_string().replace("\n ", ";")),
    };
    let detail = match &kind {
        BoxKind::Local => paths::host_name(),
        BoxKind::Ssh(address) => address.host.clone(),
        BoxKind::Docker(container) => container.clone(),
        BoxKind::Command(command) => command.join(" "),
    };
    info(name, Some(kind.transport()), "config", &detail)
}

/// Collects the words of `Host` lines. Patterns among them are no valid names, and are dropped later.
fn ssh_hosts(file: &Path, ssh_dir: &Path, depth: usize, hosts: &mut Vec<String>) {
    let text = std::fs::read(file).unwrap_or_default();
    for line in encoding_rs::UTF_8.decode(&text).0.lines() {
        let line = line.split('#').next().unwrap_or_default();
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        match words.next().map(str::to_lowercase).as_deref() {
            Some("host") => hosts.extend(words.map(Into::into)),
            Some("include") if depth < MAX_INCLUDE_DEPTH => {
                let patterns = words.map(|pattern| paths::resolve(pattern.as_ref(), ssh_dir));
                let files =
                    patterns.filter_map(|pattern| glob::glob(pattern.to_str()?).ok()).flatten();
                for included in files.flatten().filter(|included| included != file) {
                    ssh_hosts(&included, ssh_dir, depth + 1, hosts);
                }
            }
            _ => {}
        }
    }
}
