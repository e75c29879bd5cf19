//! The global options, resolved: which config, which server, which token.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Context as _, Result, bail};

use super::common_args::Global;
use super::output::print_message;
use crate::client::{Client, Endpoint};
use crate::config::Config;
use crate::os::paths::{ServerPaths, clean_token, read_token};

/// What every command is given.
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

    fn given_socket(&self) -> Option<PathBuf> {
        path_from(&self.flags.socket, "BOXTERM_SOCKET")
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

    /// Most commands need little of the config, and go on if the rest is wrong. `failure` may have
    /// said so already.
    pub fn warn_of_config(&self, failure: Option<&anyhow::Error>) {
        // To open a pipe or the like could wait for ever.
        let config = self.config().ok().filter(|config| config.path.is_file());
        let Some(Err(fault)) = config.map(|config| config.read()) else { return };
        let place = fault.to_string().split(": ").next().unwrap_or_default().to_owned();
        if !failure.is_some_and(|failure| format!("{failure:#}").contains(&place)) {
            print_message(&format!("warning: {fault:#}"));
        }
    }

    pub fn paths(&self) -> Result<ServerPaths> {
        static WARNED: Once = Once::new();
        let socket = match self.given_socket() {
            None => {
                if let Some(path) = self.given_config().filter(|path| !path.exists()) {
                    WARNED.call_once(|| print_message(&format!("warning: BOXTERM_CONFIG {} does not exist, so the default socket is used", path.display())));
                }
                self.config()?.lone_path("socket")?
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

    /// A flag wins over a variable, and that over the config.
    pub fn client(&self) -> Result<Client> {
        let url = match (&self.flags.server, &self.flags.socket) {
            (Some(_), Some(_)) => bail!("give --server or --socket, not both"),
            (None, None) => variable("BOXTERM_SERVER"),
            (url, _) => url.clone(),
        };
        if let Some(url) = url {
            return self.remote_client(&url, self.token()?);
        }
        if self.given_socket().is_none()
            && let config = self.config()?
            && let Some(url) = config.lone_key("server")?
        {
            let from_file =
                || config.lone_path("token_file")?.as_deref().map(read_token).transpose();
            let token = self.token()?.map_or_else(from_file, |token| Ok(Some(token)))?;
            let client = self.remote_client(&url, token);
            return client.with_context(|| format!("{}: server", config.path.display()));
        }
        self.local_client()
    }

    pub fn local_client(&self) -> Result<Client> {
        let endpoint = Endpoint::Local(self.paths()?.socket);
        Ok(Client { endpoint, token: None, caller_env: None, warn: Some(print_message) })
    }

    pub fn remote_client(&self, url: &str, token: Option<String>) -> Result<Client> {
        let ca_file = path_from(&self.flags.ca_file, "BOXTERM_CA_FILE");
        let endpoint = Endpoint::remote(url, ca_file.as_deref())?;
        Ok(Client { endpoint, token, caller_env: None, warn: Some(print_message) })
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
