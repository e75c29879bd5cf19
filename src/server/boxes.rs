//! The boxes that a user could open.

use super::environment::Environment;
use super::transport;
use crate::config::{COMMAND, Config, LOCAL};
use crate::os::blocking::{CONFIG_FILES, WorkError};
use crate::os::paths;
use crate::protocol::{BoxInfo, BoxName, LOCAL_BOX};

/// Configured boxes, and those that each kind finds with `env`. `sessions` is left at 0.
pub async fn list_boxes(config: &Config, env: &Environment) -> Result<Vec<BoxInfo>, WorkError> {
    let own_config = config.clone();
    let configured = CONFIG_FILES.read("the config", move || {
        own_config.box_names().into_iter().map(|name| configured(&own_config, name)).collect()
    });
    let (configured, found) = tokio::join!(configured, transport::discover(config.dir(), env));
    let local = BoxInfo::new(LOCAL_BOX.into(), Some(LOCAL.name), "builtin", &paths::host_name());
    let mut boxes = [vec![local], configured?, found].concat();
    boxes.retain(|found| found.is_unlisted() || BoxName::parse(&found.name).is_ok());
    Ok(boxes)
}

fn configured(config: &Config, name: String) -> BoxInfo {
    let definition = match config.find_box(&name) {
        Ok(definition) => definition,
        Err(error) => {
            return BoxInfo::new(name, None, "config", &error.to_string().replace("\n ", ";"));
        }
    };
    let detail = match definition.kind.name {
        kind if kind == LOCAL.name => paths::host_name(),
        kind if kind == COMMAND.name => definition.command.join(" "),
        _ => definition.address,
    };
    BoxInfo::new(name, Some(definition.kind.name), "config", &detail)
}
