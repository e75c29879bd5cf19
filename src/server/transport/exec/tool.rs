//! Running docker, podman or kubectl, always against the same engine or cluster.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Engine;
use crate::server::environment::Environment;
use crate::server::transport::helper::{self, HelperError};
use crate::server::transport::route::words;

/// The options, directory and variables that pin the tool to one engine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tool {
    /// They go before the subcommand.
    pub global_options: Vec<String>,
    #[serde(with = "crate::os::paths::stored")]
    pub dir: PathBuf,
    /// Those of [`Engine::VARIABLES`]. They are stored apart, since cleaning up after a crash needs them.
    pub env: Vec<(String, String)>,
}

impl Tool {
    pub fn new<E: Engine>(dir: &Path, env: &Environment) -> Self {
        let env =
            E::VARIABLES.iter().filter_map(|&name| Some((name.into(), env.text(name)?))).collect();
        Self { global_options: Vec::new(), dir: dir.into(), env }
    }

    pub fn argv<E: Engine>(&self, args: &[String]) -> Vec<String> {
        [&words([E::PROGRAM])[..], &self.global_options, args].concat()
    }

    /// A variable that was not set at the start must not be set now.
    pub fn environment<E: Engine>(&self, env: &Environment) -> Environment {
        env.clone().without(E::VARIABLES).with(self.env.clone())
    }

    pub async fn run<E: Engine>(
        &self,
        args: &[String],
        env: &Environment,
    ) -> Result<String, HelperError> {
        helper::run(&self.argv::<E>(args), &self.dir, &self.environment::<E>(env)).await
    }

    /// True if a variable or an option of these names is set.
    pub fn has_any(&self, names: &[&str]) -> bool {
        let options = self.global_options.iter().map(|option| option_name(option));
        options.chain(self.env.iter().map(|(name, _)| &**name)).any(|name| names.contains(&name))
    }
}

/// `--name=value` is `--name`, and `-Xvalue` is `-X`.
fn option_name(arg: &str) -> &str {
    match arg.as_bytes() {
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => &arg[..2],
        _ => arg.split('=').next().unwrap_or_default(),
    }
}

/// Sorts `args` into the options that are listed, as taking a value or not, and the rest.
pub fn split_options(
    args: &[String],
    with_value: &[&str],
    flags: &[&str],
) -> (Vec<String>, Vec<String>) {
    let (mut listed, mut rest) = (Vec::new(), Vec::new());
    let mut args = args.iter().cloned();
    while let Some(arg) = args.next() {
        match option_name(&arg) {
            name if name == arg && with_value.contains(&name) => {
                listed.extend([arg].into_iter().chain(args.next()))
            }
            name if with_value.contains(&name) || flags.contains(&name) => listed.push(arg),
            _ => rest.push(arg),
        }
    }
    (listed, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_options_are_taken_out_with_their_values_however_they_are_written() {
        let args =
            words(["--privileged", "-H", "unix:///x", "--context=a", "-w", "/", "-Hy", "-D"]);
        let (listed, rest) = split_options(&args, &["-H", "--context"], &["-D"]);
        assert_eq!(listed, ["-H", "unix:///x", "--context=a", "-Hy", "-D"]);
        assert_eq!(rest, ["--privileged", "-w", "/"]);
    }
}
