//! The sshd and the Docker engine that `scripts/with-boxes` starts.

use super::{Home, Ran, is_running};

fn provided(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run this under scripts/with-boxes"))
}

pub fn ssh_dir() -> String {
    provided("BOXTERM_TEST_SSH")
}

/// A home, and a box to open from it.
pub struct Place {
    pub home: Home,
    pub name: String,
    container: Option<String>,
}

impl Place {
    pub fn local() -> Self {
        Self { home: Home::new(), name: "local".into(), container: None }
    }

    /// A configured command.
    pub fn command() -> Self {
        let home = Home::new();
        home.configure(
            "[boxes.pod]\ncommand = [\"env\", \"IN_POD=yes\"]\nshell = [\"sh\", \"-l\"]\n",
        );
        Self { home, name: "pod".into(), container: None }
    }

    pub fn ssh() -> Self {
        Self::ssh_with("")
    }

    pub fn ssh_shared() -> Self {
        Self::ssh_with("ControlMaster auto\nControlPath ${HOME}/master\nControlPersist 20\n")
    }

    pub fn ssh_with(options: &str) -> Self {
        let home = Home::new();
        Self::set_up_ssh(&home, options);
        Self { home, name: "ssh:testbox".into(), container: None }
    }

    /// ssh finds the user's config by the password file, so a wrapper points it at the test's.
    pub fn set_up_ssh(home: &Home, options: &str) {
        // Renamed into place, as another test's login may be reading it.
        let (profile, draft) = (format!("{}/home/.bash_profile", ssh_dir()), fastrand::u64(..));
        std::fs::write(format!("{profile}{draft}"), format!("PS1='{}'\n", super::PROMPT)).unwrap();
        std::fs::rename(format!("{profile}{draft}"), profile).unwrap();
        home.write(".ssh/config", &format!("{options}\nInclude {}/ssh_config\n", ssh_dir()));
        home.write_program(
            "bin/ssh",
            "#!/bin/sh\nexec /usr/bin/ssh -F \"$HOME/.ssh/config\" \"$@\"\n",
        );
    }

    pub fn docker() -> Self {
        let mut home = Home::new();
        home.env.insert("DOCKER_HOST".into(), provided("BOXTERM_TEST_DOCKER"));
        let container = format!("box{}", fastrand::u32(..));
        let run = format!(
            "docker run -d --network none -e PS1='{}' --name {container} box sleep 100000",
            super::PROMPT
        );
        assert_eq!(home.sh(&run).err, "");
        Self { home, name: format!("docker:{container}"), container: Some(container) }
    }

    pub fn container(&self) -> &str {
        self.container.as_deref().unwrap()
    }

    pub fn id(&self, session: &str) -> String {
        format!("{}/{session}", self.name)
    }

    /// Runs a script in the box, not through boxterm.
    pub fn inside(&self, script: &str) -> Ran {
        match &self.container {
            Some(container) => self
                .home
                .sh(&format!("docker exec {container} sh -c {}", shell_words::quote(script))),
            None => self.home.sh(script),
        }
    }

    /// What `ps` shows in a container.
    pub fn processes(&self) -> String {
        let listed = self.inside("ps");
        assert!(listed.out.contains("sleep 100000"), "cannot list the box's processes: {listed:?}");
        listed.out
    }

    pub fn is_running(&self, pid: u64) -> bool {
        match self.container {
            Some(_) => {
                let ran = self.inside(&format!("grep -qv ') Z' /proc/{pid}/stat; echo status $?"));
                assert!(ran.out.starts_with("status "), "cannot look into the box: {ran:?}");
                ran.out == "status 0\n"
            }
            None => is_running(pid),
        }
    }

    /// A path that the box can write to.
    pub fn scratch(&self, name: &str) -> String {
        if self.container.is_some() { format!("/tmp/{name}") } else { self.home.text_path(name) }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.home.run("stop");
        if let Some(container) = &self.container {
            self.home.sh(&format!("docker rm -f {container}"));
        }
        if self.home.path("master").exists() {
            self.home.sh("ssh -O exit testbox");
        }
    }
}
