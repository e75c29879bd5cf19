//! The sshd, engines and cluster that `scripts/with-boxes` starts.

use serde_json::{Value, json};

use super::{Home, PROMPT, Ran, is_running};

/// Stands for the image "box", with a Python mounted.
pub const PYTHON_IMAGE: &str = "box:latest";

fn provided(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run this under scripts/with-boxes"))
}

pub fn ssh_dir() -> String {
    provided("BOXTERM_TEST_SSH")
}

/// A command line whose program is one that `scripts/test` takes from conda-forge.
pub fn extra_program(line: &str) -> String {
    format!("{}/target/shells/bin/{line}", env!("CARGO_MANIFEST_DIR"))
}

/// A home, and a box to open from it.
pub struct Place {
    pub home: Home,
    pub name: String,
    /// Its tool, and its name there.
    container: Option<(&'static str, String)>,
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
        std::fs::write(format!("{profile}{draft}"), format!("PS1='{}'\n", PROMPT)).unwrap();
        std::fs::rename(format!("{profile}{draft}"), profile).unwrap();
        home.write(".ssh/config", &format!("{options}\nInclude {}/ssh_config\n", ssh_dir()));
        home.write_program(
            "bin/ssh",
            "#!/bin/sh\nexec /usr/bin/ssh -F \"$HOME/.ssh/config\" \"$@\"\n",
        );
    }

    pub fn docker() -> Self {
        Self::with_image("docker", "box")
    }

    pub fn podman() -> Self {
        Self::with_image("podman", "box")
    }

    pub fn kube() -> Self {
        Self::with_image("kube", "box")
    }

    pub fn durable_ssh() -> Self {
        let place = Self::ssh();
        place.home.configure("durable = true");
        place
    }

    /// The pod borrows a Python, and the C library that it needs, from this machine.
    pub fn durable_kube() -> Self {
        let place = Self::with_image("kube", PYTHON_IMAGE);
        place.home.configure("durable = true");
        place
    }

    /// Gives the key `forced` a forced command.
    pub fn force(&self, command: &str) {
        self.home.sh("ssh-keygen -q -t ed25519 -N '' -f forced");
        let line = format!(
            "command=\"{}\" {}",
            command.replace('"', "\\\""),
            self.home.read("forced.pub")
        );
        let mut keys = std::fs::File::options()
            .append(true)
            .open(format!("{}/authorized_keys", ssh_dir()))
            .unwrap();
        std::io::Write::write_all(&mut keys, line.as_bytes()).unwrap();
    }

    pub fn with_image(kind: &'static str, image: &str) -> Self {
        let (mut home, name) = (Home::new(), format!("box{}", fastrand::u32(..)));
        // These tools spend a fifth of their start on collecting garbage.
        home.env.insert("GOGC".into(), "1000".into());
        match kind {
            "docker" => {
                drop(home.env.insert("DOCKER_HOST".into(), provided("BOXTERM_TEST_DOCKER")))
            }
            "podman" => {
                let dir = provided("BOXTERM_TEST_PODMAN");
                home.env.remove("CONTAINER_HOST");
                home.env.insert("CONTAINERS_CONF".into(), format!("{dir}/containers.conf"));
                home.env.insert("CONTAINERS_STORAGE_CONF".into(), format!("{dir}/storage.conf"));
            }
            _ => {
                let dir = provided("BOXTERM_TEST_KUBE");
                home.sh(&format!(
                    "ln -s {dir}/kubectl bin; mkdir .kube; cp {dir}/kubeconfig .kube/config"
                ));
            }
        }
        let tool = if kind == "kube" { "kubectl" } else { kind };
        let place =
            Self { home, name: format!("{kind}:{name}"), container: Some((tool, name.clone())) };
        match kind {
            "kube" => place.add_pod("default", &name, image, &["main"], json!({})),
            _ => place.tool(&format!(
                "run -d --network none -e PS1='{PROMPT}' --name {name} {image} sleep 100000"
            )),
        }
        place
    }

    /// Runs its docker, podman or kubectl.
    #[track_caller]
    pub fn tool(&self, args: &str) {
        let ran = self.home.sh(&format!("{} {args}", self.container.as_ref().unwrap().0));
        assert_eq!(ran.status, 0, "{ran:?}");
    }

    /// Each container has its name in `$WHO`, and the pod's in `$POD`.
    pub fn add_pod(
        &self,
        namespace: &str,
        name: &str,
        image: &str,
        containers: &[&str],
        mut metadata: Value,
    ) {
        let python = (image == PYTHON_IMAGE).then(|| provided("BOXTERM_TEST_PYTHON"));
        let borrowed = python.iter().flat_map(|prefix| [&**prefix, "/lib", "/lib64"]);
        let borrowed =
            borrowed.filter(|path| std::path::Path::new(path).exists()).zip(["a", "b", "c"]);
        let (volumes, mounts): (Vec<_>, Vec<_>) = borrowed
            .map(|(path, name)| {
                (
                    json!({"name": name, "hostPath": {"path": path}}),
                    json!({"name": name, "mountPath": path, "readOnly": true}),
                )
            })
            .unzip();
        let path = python.as_ref().map_or("/bin".into(), |prefix| format!("/bin:{prefix}/bin"));
        let container = |who: &&str| {
            let env = [("PS1", PROMPT), ("WHO", who), ("POD", name), ("PATH", &path)]
                .map(|(name, value)| json!({"name": name, "value": value}));
            json!({"name": who, "image": image, "imagePullPolicy": "Never", "env": env, "volumeMounts": mounts})
        };
        (metadata["name"], metadata["namespace"]) = (name.into(), namespace.into());
        let spec = json!({
            "nodeName": "localhost", "hostNetwork": true, "dnsPolicy": "Default", "terminationGracePeriodSeconds": 1,
            "volumes": volumes, "containers": containers.iter().map(container).collect::<Vec<_>>(),
        });
        self.create(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        );
        self.tool(&format!(
            "wait --namespace {namespace} --for condition=Ready --timeout 60s pod/{name}"
        ));
    }

    pub fn create(&self, object: &Value) {
        self.home.write("object.json", &object.to_string());
        self.tool("create --validate=false --filename object.json");
    }

    pub fn container(&self) -> &str {
        &self.container.as_ref().unwrap().1
    }

    pub fn id(&self, session: &str) -> String {
        format!("{}/{session}", self.name)
    }

    /// Runs a script in the box, not through boxterm.
    pub fn inside(&self, script: &str) -> Ran {
        match &self.container {
            Some((tool, name)) => {
                let end_of_options = if *tool == "kubectl" { "--" } else { "" };
                self.home.sh(&format!(
                    "{tool} exec {name} {end_of_options} sh -c {}",
                    shell_words::quote(script)
                ))
            }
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
        if let Some((tool, name)) = &self.container {
            let remove = match *tool {
                "kubectl" => "delete --wait=false pod",
                "podman" => "rm --force --time 0",
                _ => "rm --force",
            };
            self.home.sh(&format!("{tool} {remove} {name}"));
        }
        if self.home.path("master").exists() {
            self.home.sh("ssh -O exit testbox");
        }
    }
}

/// Opens a shell with a job in the foreground, and returns their pids in the container.
pub fn open_busy_shell(place: &Place) -> [u64; 2] {
    place.home.ok(&format!("new {}", place.name));
    place.home.enter(&place.name, "sh -c 'echo shell=$PPID. job=$$.; exec sleep 1000'");
    let text = place.home.see(&place.name, "job=\\d+\\.");
    ["shell=", "job="].map(|label| super::number_after(&text, label).unwrap())
}

/// Makes a test of each check in each of the listed places, which are constructors of [`Place`]. The
/// first list is of those that need no set-up.
#[macro_export]
macro_rules! in_places {
    (@tests $check:ident, [$($own:ident),*], [$($provided:ident),*]) => {
        mod $check {
            $(#[test]
            fn $own() {
                super::$check(&super::Place::$own());
            })*

            $(#[test]
            #[ignore = "needs sshd, an engine or a cluster: run scripts/test"]
            fn $provided() {
                super::$check(&super::Place::$provided());
            })*
        }
    };
    ($own:tt, $provided:tt, $($check:ident),* $(,)?) => {
        $($crate::in_places!(@tests $check, $own, $provided);)*
    };
}
