//! The command line. Help, man pages and completions all come from here.
//!
//! clap shows a doc comment as help, so a type of arguments has a plain comment.

use clap::{CommandFactory, Parser, Subcommand};

use super::attach;
use super::commands::{
    boxes, capture, clients, detach, events, exec, get, grep, keep, kill, label, ls, new, put,
    recordings, release, rename, run, send, serve, share, switch, token, wait,
};
use super::common_args::{CompletionsArgs, Global, examples};

/// The commands in groups, for `--help`. clap knows only one list of them.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Everyday commands", &["attach", "ls", "top", "kill", "switch"]),
    (
        "Sessions and boxes",
        &["new", "keep", "rename", "label", "grep", "clients", "detach", "release", "boxes"],
    ),
    ("Scripting", &["run", "send", "capture", "wait", "events"]),
    ("Files and pipes", &["put", "get", "exec"]),
    ("Sharing", &["share", "token", "recordings"]),
    ("The server and set-up", &["serve", "restart", "stop", "completions"]),
];

/// A terminal in any container, VM or host, whose shell is kept when you leave
///
/// A TARGET is BOX/NAME, or BOX alone for BOX/main. A BOX is local, ssh:[USER@]HOST[:PORT],
/// docker:CONTAINER, podman:CONTAINER, kube:[CONTAINER@][NAMESPACE:]POD, or a name from the config
/// file. SERVER::TARGET is a session on another server. Nothing is installed in a box: a server on
/// this machine runs ssh, docker, podman, kubectl or a shell on a terminal of its own, and clients
/// come and go.
#[derive(Parser)]
#[command(name = "boxterm", version, max_term_width = 100, after_help = examples(&[
    ("Open a kept local shell; Ctrl-\\ detaches", "boxterm attach"),
    ("Open or return to a named shell on a host", "boxterm attach ssh:deploy@web1/logs"),
    ("See what is kept, and why things ended", "boxterm ls --all"),
]))]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    #[command(flatten)]
    pub global: Global,
}

// The commands. Only the chosen command's arguments are built, so that each starts sooner.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum CliCommand {
    /// Connect this terminal to a session, starting it if there is none
    ///
    /// Bytes pass through untouched, and attach exits with the shell's status, as ssh does. When it
    /// leaves, it undoes the modes that the program had set, and restores the title. A running session
    /// keeps its directory, variables and command: only --keep and --keep-while-busy apply to it.
    /// TARGET may also be USER@HOST, ssh://HOST, or a bare name that exactly one host, container or pod
    /// has.
    ///
    /// If the session ends for any reason but its shell's exit, attach says why and offers a new shell
    /// with the same directory, variables, timeout, buffer and labels. The old command is run again
    /// only if it was a shell, or was given to this attach.
    ///
    /// A lost connection is resumed. Each try comes after a tenth of the outage so far, between 0.1 and
    /// 5 s. attach waits for a server that has crashed, and gives up after 2 s if a local server and
    /// its keeper are both gone. On SIGTSTP it disconnects until `fg`, so the orphan timer runs. Ctrl-Z
    /// itself goes to the shell.
    ///
    /// Unless both input and output are a terminal, there is no raw mode or detach key, and the output
    /// is every byte that the shell has printed since it started. If any are missing, attach says so
    /// and exits with 255. It also fails after an outage of 60 s that is not a restart. Piped input is
    /// never dropped, and its end does not end the shell.
    ///
    /// Inside a local or command session, the outer client takes the detach key, so Ctrl-] leaves the
    /// inner one too. Elsewhere, use --detach-key or `boxterm detach`. A session cannot be attached
    /// from where its output would feed back into itself.
    #[command(after_help = examples(&[
        ("A shell in a container, kept for two hours after you leave", "boxterm attach docker:db --keep 2h"),
        ("A shell that outlives the link to its host", "boxterm attach ssh:web1 --durable --keep never"),
        ("A command of its own, under a name of its own", "boxterm attach web/logs --cwd /var/log -- tail -f syslog"),
        ("Back to the session that you left last", "boxterm attach -"),
        ("Watch without typing or resizing", "boxterm attach web --read-only"),
        ("By a link from `share`", "boxterm attach 'https://relay.example/#token=...'"),
    ]))]
    Attach(attach::Args),
    /// List sessions, with what they are running and their orphan timers
    ///
    /// What a session is running is worked out when you ask. For a local shell, the system says.
    /// Otherwise it is the first line of a `run`, or what the shell announces, or the session's own
    /// command. A shell announces its directory in OSC 7 or in a title of the form USER@HOST:DIRECTORY.
    /// It announces its commands by OSC 133, or by turning off bracketed paste as bash 5.1, zsh and
    /// fish do. If none of these says anything, the last line printed is shown in quotes. Each text is
    /// cut at 512 characters, and a narrow terminal gets fewer columns.
    ///
    /// ls, grep, capture, clients and wait take a bare name that fits exactly one box or session.
    #[command(after_help = examples(&[
        ("With ended sessions, and why they ended", "boxterm ls --all"),
        ("Those that need you", "boxterm ls --attention"),
        ("On every server in the config", "boxterm ls --all-servers"),
        ("One box, for a script", "boxterm ls web --json"),
    ]))]
    Ls(ls::Args),
    /// Watch, start and read sessions, in a live view
    ///
    /// Every second it shows the live sessions and recent ends of every server in the config, with the
    /// selected session's clients and screen. Enter attaches, `o` reads the kept output, and `?` lists
    /// the other keys. Watching holds no timer and resizes no shell.
    ///
    /// A countdown is marked ! in its last two minutes, and !! in its last 30 s. Each step of the graph
    /// of output is eight times the last, from 1 B/s to 2 MiB/s. A search with no capitals matches any
    /// case. NO_COLOR is honoured.
    #[command(after_help = examples(&[("Watch another machine's server", "boxterm top --server ssh://relay.example")]))]
    Top,
    /// From inside a local session, take its terminal to another, starting that if there is none
    #[command(after_help = examples(&[("Go to a build", "boxterm switch ssh:ci/build"), ("And back", "boxterm switch -")]))]
    Switch(switch::Args),
    /// Start a session without attaching
    ///
    /// Returns once the shell is up, or ssh asks a question. A name that is running is an error.
    #[command(after_help = examples(&[("A build that is kept until it ends", "boxterm new ssh:ci/build --keep never -- make -j8")]))]
    New(new::Args),
    /// End sessions, hanging up their shells
    ///
    /// As when a terminal window closes, the foreground job dies, a nohup job lives, and a half-typed
    /// line is never run. A shell that ignores the hang-up is killed after 2 s, except over ssh. If a
    /// shell in a container cannot be reached, kill fails.
    #[command(after_help = examples(&[("End two sessions", "boxterm kill web/logs docker:db")]))]
    Kill(kill::Args),
    /// End all of a box's sessions; fine if there are none
    #[command(after_help = examples(&[("Before stopping a VM", "boxterm release vm1 --stopped")]))]
    Release(release::Args),
    /// Change a session's orphan timeout, and start it afresh
    #[command(after_help = examples(&[
        ("Keep a shell however long you are away", "boxterm keep web never"),
        ("Start its timer only once its job is done", "boxterm keep web --while-busy"),
    ]))]
    Keep(keep::Args),
    /// Give a live session another name; its clients stay attached
    ///
    /// Runs and shared links go on too. Its recording and its BOXTERM_SESSION keep the old name.
    #[command(after_help = examples(&[("Make web/main web/deploy", "boxterm rename web deploy")]))]
    Rename(rename::Args),
    /// Set or remove the labels of a live session
    ///
    /// A session can have 32. A key has the form of a session's name, and a value may be 256 bytes.
    #[command(after_help = examples(&[("Set one, and remove another", "boxterm label web role=agent ticket-")]))]
    Label(label::Args),
    /// List who is attached to a session
    ///
    /// A client keeps its id when it reconnects. Behind a proxy, FROM is the proxy's address, unless
    /// the proxy signs users on.
    #[command(after_help = examples(&[("See whose size the shell has", "boxterm clients web")]))]
    Clients(clients::Args),
    /// Disconnect a session's clients, and keep its shell
    ///
    /// They are told who did it, and do not reconnect. Their attach exits with 0, or with 255 if it has
    /// no terminal. Nothing is revoked: whoever has a token or a link can attach again.
    #[command(after_help = examples(&[
        ("All of them", "boxterm detach web"),
        ("The terminal that was left open at the office", "boxterm detach web --client 5f3a9c01"),
    ]))]
    Detach(detach::Args),
    /// List configured boxes, ssh config hosts, and running containers and pods
    ///
    /// Pods are those of the current namespace. A tool that has not answered in 1.5 s is left out, with
    /// a warning.
    #[command(after_help = examples(&[("For a script", "boxterm boxes --json")]))]
    Boxes(boxes::Args),
    /// Run a command in a session's shell, and give its output and status
    ///
    /// The session is started if there is none. The command runs in the kept shell itself, so its
    /// directory, variables and functions last, and anyone who is attached sees its first 10 lines and
    /// its output. The shell may be bash, zsh, fish 3.4 or later, dash or busybox ash, and the box
    /// needs /bin/sh. The status is the command's, 124 after a timeout, and 255 for a failure of
    /// boxterm.
    ///
    /// A script may be 4 MiB, and one from standard input may have a BOM and CRLF. It runs whole and
    /// once, or not at all. `exit`, or a failure under `set -e`, ends the run and keeps the shell;
    /// `exec COMMAND` and `builtin exit` end the shell. In dash and ash, a script with `set -e` gets a
    /// subshell, so its functions and jobs do not last, and `set -e` in a sourced file ends the shell.
    /// A script that starts a shell, such as `sudo -i`, fails: type that with `send`, and later runs
    /// use the new shell.
    ///
    /// The command runs on a terminal, which merges its output and its errors, and includes whatever a
    /// background job prints or someone types meanwhile. Pagers are off. If a program uses colours or
    /// waits for a key, add `| cat` or `</dev/null`. A query to the terminal is answered only if
    /// nothing follows it for 100 ms. If a program leaves the terminal with other line ends than it
    /// found, the status is 255.
    ///
    /// Callers take turns in the order in which they came. run waits, and says why, while a line is
    /// half typed, a question is showing or a job is running. It refuses if another program's prompt is
    /// showing, or if the shell has moved to another host or container.
    ///
    /// Except in a local shell, run has to go by the look of the prompt. An unusual one can be taken
    /// for a job, which `boxterm send TARGET --enter` settles. A program whose prompt looks like a
    /// shell's is typed one line, never the script, and run fails after 10 s. A move by mosh or `ssh -e
    /// none` is noticed only after an earlier run. Some of boxterm's own typing may be echoed on the
    /// screen, and one line stays in ash's history, and in zsh's without HIST_IGNORE_SPACE.
    ///
    /// Ctrl-C goes to the command. A second one, SIGTERM or a closed pipe interrupts it and leaves at
    /// once. After a restart, a crash or a lost connection, run tries for 5 minutes to go on where it
    /// was. The shell waits 60 s for it, and the result is kept for 10 minutes. If output was lost, the
    /// status is 255.
    #[command(after_help = examples(&[
        ("Shell text", "boxterm run web -- 'cd /srv/app && git log --oneline | head'"),
        ("Words, with a limit", "boxterm run web --timeout 10m -- make test"),
        ("With input", "boxterm run web --stdin -- 'cat > app.conf' < app.conf"),
        ("A script, with its result as JSON", "boxterm run docker:db --json < check.sh"),
    ]))]
    Run(run::Args),
    /// Type into a session
    ///
    /// Text and keys are typed in the order in which they are given. A key is sent as a terminal would
    /// send it, in the modes that the program has set, and without any modifier that a terminal cannot
    /// send. With --key, --paste or --if-offset, the text may be 16 MiB.
    ///
    /// send fails if the shell leaves a full input queue unread for 3 s, or if a durable shell's link
    /// is down for that long.
    #[command(after_help = examples(&[
        ("Answer a question", "boxterm send web yes --enter"),
        ("Press Ctrl-C", "boxterm send web --key C-c"),
        ("Leave vim", "boxterm send web --key Escape :wq --enter"),
        ("Paste a file into a REPL", "boxterm send web --paste --enter < setup.py"),
    ]))]
    Send(send::Args),
    /// Print a session's screen, or its output as text
    ///
    /// It also works for ten minutes after a session has ended, or for up to a day if nobody has seen
    /// that.
    #[command(after_help = examples(&[
        ("All that is kept, with its colours", "boxterm capture web --history --ansi"),
        ("What followed an offset that `send --json` printed", "boxterm capture web --since 4096"),
        ("A build's output, as it comes", "boxterm capture ssh:ci/build --history --follow"),
        ("The last screen of the shell before this one", "boxterm capture web --previous"),
    ]))]
    Capture(capture::Args),
    /// Search the kept output of all sessions, live and ended
    ///
    /// It searches what `capture --history` prints. That resets no timer, and does not count as seeing
    /// the output. The status is 0 if a line matched, 1 if none did, and 2 after an error.
    #[command(after_help = examples(&[
        ("Which shell was that in?", "boxterm grep -i 'permission denied'"),
        ("In one box, for a script", "boxterm grep '^error' ssh:ci --json"),
    ]))]
    Grep(grep::Args),
    /// Wait until a session ends, prints a match, goes quiet or has a status
    ///
    /// With no condition, it waits for the end, and exits with the shell's status. A condition that
    /// holds already is met at once. If the session ends before it is met, the status is 255.
    #[command(after_help = examples(&[
        ("Exit with the shell's status", "boxterm wait ssh:ci/build"),
        ("Until a server is up", "boxterm wait web --for 'Listening on \\d+' --timeout 30s"),
        ("Until a program has finished drawing", "boxterm wait web --idle 300ms --json"),
        ("Until any agent needs you, and say which", "boxterm wait --label role=agent --status blocked,done,error"),
    ]))]
    Wait(wait::Args),
    /// Print one JSON line for each change, until the server stops
    #[command(after_help = examples(&[("Follow closes", "boxterm events | jq 'select(.type == \"closed\")'")]))]
    Events(events::Args),
    /// Copy files and directories into a box
    ///
    /// A relative path in the box starts in the session's directory. That is known for a local shell,
    /// in a container, and on a host if the shell announces it or was started with --cwd, -e or
    /// --durable. ~/ is the home directory in the box.
    ///
    /// Each path is written to a hidden directory, .boxterm-..., and moved into place when it is whole.
    /// So a copy that fails changes nothing, and only SIGKILL or a loss of power leaves that directory
    /// behind. The paths after a failure are not tried. A directory that is there gains the new files.
    /// A file never replaces a directory, or the reverse.
    ///
    /// Permissions, modification times and symbolic links are kept, and owners and setuid bits are not.
    /// Sockets, pipes and devices are left out, with a warning. Busybox's tar leaves a directory
    /// writable for an owner who is not root, and changes the time of one that has a link with .. or a
    /// leading /.
    #[command(after_help = examples(&[
        ("To the directory that a shell is in", "boxterm put web notes.txt"),
        ("Over what is there", "boxterm put docker:db conf --to /etc/app --force"),
    ]))]
    Put(put::Args),
    /// Copy files and directories out of a box
    ///
    /// It copies as `put` does. It does not trust the box: it writes nothing outside --to, and follows
    /// no symbolic link there.
    #[command(after_help = examples(&[("A log, to this directory", "boxterm get ssh:web1 /var/log/syslog")]))]
    Get(get::Args),
    /// Run a command in a box, with exact bytes in and out, and no terminal or kept shell
    ///
    /// Input is streamed, and output and errors are kept apart. The command may be 256 KiB, and neither
    /// it nor its variables show in the command line of ssh or docker. The status is the command's, 255
    /// if it could not start or was cut off, and 141 if nothing reads its output any more.
    ///
    /// When exec is ended, the command and its jobs get SIGHUP. If the server crashes or the link to
    /// the box is lost, the command first finds its input ended, as under ssh. exec gives up on a
    /// server that has been silent for 25 s.
    ///
    /// In a container or a pod, a `sleep` stays until the output has been read, for up to an hour,
    /// since the engine would otherwise drop the rest.
    #[command(after_help = examples(&[
        ("Dump a database", "boxterm exec docker:db -- pg_dump app > app.sql"),
        ("Shell text, with input", "tar -c src | boxterm exec web --cwd /srv -- 'tar -x && make'"),
    ]))]
    Exec(exec::Args),
    /// Print a browser link that opens one session and nothing else
    ///
    /// Its holder sees all the kept output, also from before the link was made, and unless it is
    /// read-only can do all that the shell can. The link lists and starts nothing, and does not open a
    /// later shell of the same name. `boxterm attach` takes it too.
    ///
    /// It stops working the instant that it expires or is revoked, and once the session has been killed
    /// it shows only why. It survives a restart and a crash, but not a stop. At most 4,096 are open at
    /// once.
    #[command(after_help = examples(&[
        ("Let someone watch for ten minutes", "boxterm share web --read-only --ttl 10m"),
        ("End a link that `--list` shows", "boxterm share --revoke 3fa81c09d2"),
    ]))]
    Share(share::Args),
    /// List the recordings of sessions, or print one
    #[command(after_help = examples(&[("Watch one", "boxterm recordings 9c1e07a2b3d45f68 | asciinema play -")]))]
    Recordings(recordings::Args),
    /// Add, list and revoke named tokens, each for some boxes
    #[command(subcommand, after_help = examples(&[("For the web boxes", "boxterm token add oncall --box 'web-*'")]))]
    Token(token::TokenCommand),
    /// Run the server in the foreground
    ///
    /// Each option is also a key of the config file, with _ for -, and a flag wins. SIGINT stops the
    /// server as `boxterm stop` does. So does SIGTERM, but it leaves durable shells running for the
    /// next server. SIGHUP restarts it.
    #[command(after_help = examples(&[
        ("With a page for this machine's browser", "boxterm serve --listen 127.0.0.1:7681"),
        ("For other machines", "boxterm serve --listen 0.0.0.0:7681 --tls-cert cert.pem --tls-key key.pem"),
    ]))]
    Serve(Box<serve::Args>),
    /// End every shell, and then the server
    ///
    /// Every client is told why, and it takes at most 13 s. If no server is running, one is started to
    /// end the shells that were kept for it, and waits up to 10 s for the boxes of durable ones.
    #[command(after_help = examples(&[("Stop the server on another socket", "boxterm stop --socket /tmp/test.sock")]))]
    Stop,
    /// Replace the server with the binary now on disk, keeping its shells
    ///
    /// The server keeps its pid, flags and environment, and reads its config again. The new binary
    /// first checks the config, the certificate, the listening address and the server's state. If any
    /// of that fails, the old server carries on.
    ///
    /// Shells, screens, timers, queued input, shared links and counters survive. Clients get up to 2 s
    /// to leave, and then resume by themselves with no byte lost or repeated. An exec or a copy is cut
    /// off. A changed buffer or orphan_timeout applies to new sessions, and a changed socket needs a
    /// stop.
    #[command(after_help = examples(&[("Upgrade", "cargo install --locked --path . && boxterm restart")]))]
    Restart,
    /// Print a completion script
    ///
    /// Tab then completes sessions and boxes by asking the server, and never starts one. The .deb
    /// installs these scripts and the man pages.
    #[command(after_help = examples(&[
        ("In ~/.bashrc", r#"eval "$(boxterm completions bash)""#),
        ("For zsh", r#"boxterm completions zsh > "${fpath[1]}/_boxterm""#),
        ("For fish", "boxterm completions fish > ~/.config/fish/completions/boxterm.fish"),
        ("The man pages, from an archive", "install -Dm644 -t ~/.local/share/man/man1 man/*.1"),
    ]))]
    Completions(CompletionsArgs),
}

pub fn grouped_command() -> clap::Command {
    let cli = Cli::command();
    let width = cli.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for name in names {
            let about =
                cli.find_subcommand(name).and_then(clap::Command::get_about).expect("each has one");
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

#[test]
fn every_command_is_in_one_group() {
    let cli = Cli::command();
    let mut all: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
    let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
    all.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, all);
}

/// clap would take the doc comment of a command's `Args`, or of any that those flatten, in its place.
#[test]
fn a_command_keeps_its_description_when_its_arguments_are_built() {
    let (listed, mut built) = (Cli::command(), Cli::command());
    built.build();
    for command in listed.get_subcommands() {
        let built = built.find_subcommand(command.get_name()).unwrap();
        assert_eq!(built.get_about(), command.get_about());
    }
}
