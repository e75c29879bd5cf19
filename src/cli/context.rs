//! The global options, resolved: which config, which server, which token.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Context as _, Result, bail};

use super::common_args::Global;
use super::output::say;
use crate::client::{Client, Endpoint};
use crate::os::paths::{ServerPaths, clean_token, read_token};
use crate::server::config::Config;

pub struct Context {
    pub flags: Global,
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_from(flag: &Option<PathBuf>, name: &str) -> Option<PathBuf> {
    flag.clone()
        .or_else(|| std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into))
}

impl Context {
    pub fn given_config(&self) -> Option<PathBuf> {
        path_from(&self.flags.config, "BOXTERM_CONFIG")
    }

    /// No file is needed, but one that is named by a flag and missing is a slip, which could send a
    /// command to the wrong server.
    pub fn check_config_exists(&self) -> Result<()> {
        let Some(path) = &self.flags.config else { return Ok(()) };
        std::fs::metadata(path)
            .map(drop)
            .with_context(|| format!("cannot use --config {}", path.display()))
    }

    pub fn config(&self) -> Result<Config> {
        Config::locate(self.given_config().as_deref())
    }

    pub fn paths(&self) -> Result<ServerPaths> {
        static WARNED: Once = Once::new();
        let socket = match path_from(&self.flags.socket, "BOXTERM_SOCKET") {
            None => {
                if let Some(path) = self.given_config().filter(|path| !path.exists()) {
                    WARNED.call_once(|| say(&format!("warning: BOXTERM_CONFIG {} does not exist, so the default socket is used", path.display())));
                }
                self.config()?.socket()?
            }
            given => given,
        };
        ServerPaths::new(socket.as_deref())
    }

    pub fn token(&self) -> Result<Option<String>> {
        match (&self.flags.token_file, variable("BOXTERM_TOKEN")) {
            (Some(file), _) => read_token(file).map(Some),
            (None, token) => {
                token.map(|token| clean_token(&token).context("bad BOXTERM_TOKEN")).transpose()
            }
        }
    }

    /// A flag wins over either variable.
    pub fn client(&self) -> Result<Client> {
        let url = match (&self.flags.server, &self.flags.socket) {
            (Some(_), Some(_)) => bail!("give --server or --socket, not both"),
            (None, None) => variable("BOXTERM_SERVER"),
            (url, _) => url.clone(),
        };
        let Some(url) = url else {
            return Ok(Client {
                endpoint: Endpoint::Local(self.paths()?.socket),
                token: None,
                surroundings: None,
                warn: Some(say),
            });
        };
        let ca_file = path_from(&self.flags.ca_file, "BOXTERM_CA_FILE");
        Ok(Client {
            endpoint: Endpoint::remote(&url, ca_file.as_deref())?,
            token: self.token()?,
            surroundings: None,
            warn: Some(say),
        })
    }

    /// The flags that another command needs to reach the same server.
    pub fn flags_to_repeat(&self) -> String {
        let Global { socket, server, token_file, ca_file, config } = &self.flags;
        let paths = [
            ("socket", socket),
            ("token-file", token_file),
            ("ca-file", ca_file),
            ("config", config),
        ];
        let paths =
            paths.map(|(name, path)| (name, path.as_ref().map(|path| path.display().to_string())));
        let given = [("server", server.clone())].into_iter().chain(paths);
        given
            .filter_map(|(name, value)| Some(format!(" --{name} {}", shell_words::quote(&value?))))
            .collect()
    }
}
