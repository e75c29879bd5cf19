//! Starts a shell on a Windows host, through a PowerShell script that does what our POSIX one does.
//!
//! Windows' sshd gives a command to the user's shell unquoted, to be split and joined again. So each
//! script goes in base64, inside a command that means the same either way.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};

use crate::config::RemoteShell;
use crate::server::transport::handshake::{HANDSHAKE_OSC, REQUEST};
use crate::server::transport::launch::SpawnError;
use crate::server::transport::route::ShellRequest;
use crate::server::transport::script::REFUSAL_OPENER;

/// cmd.exe's limit of 8,191, less room for what sshd puts before the command.
const MAX_COMMAND_LINE: usize = 8000;
const FUNCTIONS: &str = include_str!("windows.ps1");

/// The remote command for Git Bash, Cygwin or WSL. Given whole, it sets `X` and evaluates it. If it is
/// split first, its quotes are gone, and the shell runs what was between them.
pub fn posix_command(script: &str) -> String {
    let script = BASE64.encode(format!("{{ {script}; }} <&3 3<&-"));
    format!(r#"X=";trap : INT QUIT;exec 3<&0;echo {script}|base64 -d|sh;exit";eval :$X"#)
}

/// The remote command for a host whose shell is cmd or PowerShell.
pub fn command(request: &ShellRequest, remote: RemoteShell) -> Result<String, SpawnError> {
    let (shell, is_cmd) = (&request.shell, remote == RemoteShell::Cmd);
    let mut steps = vec![format!(
        "$osc='{HANDSHAKE_OSC}';$instance='{}';$refusal='{REFUSAL_OPENER}'",
        request.instance
    )];
    let code = FUNCTIONS.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    steps.extend(code.map(Into::into));
    steps.extend(shell.cwd.iter().map(|cwd| format!("Enter-Directory {}", quote(cwd))));
    if request.types_variables() {
        steps.push(format!("Read-Variables {REQUEST}"));
    }
    steps.push(match shell.cmd.split_first() {
        None if is_cmd => "Start-Program $env:ComSpec ''".into(),
        None => "Start-Program (Get-Process -Id $PID).Path '-NoLogo'".into(),
        Some((name, args)) => format!(
            "Start-Command {} {} {} ${is_cmd}",
            quote(name),
            quote(&program_arguments(args)),
            quote(&cmd_line(&shell.cmd).unwrap_or_default()),
        ),
    });
    let command = format!(
        "{}iex([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}')))",
        if is_cmd { "powershell -NoProfile -Command " } else { "" },
        BASE64.encode(steps.join("\n")),
    );
    if command.len() > MAX_COMMAND_LINE {
        let why = "the directory and command are too long for a Windows command line";
        return Err(SpawnError::Command(why.into()));
    }
    Ok(command)
}

/// What `Read-Variables` reads.
pub fn variables(env: &BTreeMap<String, String>) -> String {
    let set = |(name, value): (&String, &String)| {
        format!("[Environment]::SetEnvironmentVariable({},{});", quote(name), quote(value))
    };
    BASE64.encode(env.iter().map(set).collect::<String>())
}

/// A PowerShell string. Curly quotes would end it too.
fn quote(text: &str) -> String {
    let is_quote = |c: char| matches!(c, '\'' | '\u{2018}'..='\u{201b}');
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(is_quote(c))));
    format!("'{}'", String::from_iter(doubled))
}

/// A command line as the C runtime splits it: backslashes are special only before a quote.
fn program_arguments(args: &[String]) -> String {
    let word = |arg: &String| {
        if !arg.is_empty() && !arg.contains(|c: char| c.is_whitespace() || c == '"') {
            return arg.clone();
        }
        let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
        format!("\"{}\"", Vec::from_iter(arg.split('"').map(doubled)).join("\\\""))
    };
    Vec::from_iter(args.iter().map(word)).join(" ")
}

/// The words as cmd.exe reads them. `None` if one holds what its quotes do not protect.
fn cmd_line(words: &[String]) -> Option<String> {
    let word = |word: &String| {
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || r"\/:._-*?".contains(c));
        match is_plain && !word.is_empty() {
            true => Some(word.clone()),
            false => (!word.contains(['"', '%', '\r', '\n'])).then(|| format!("\"{word}\"")),
        }
    };
    Some(words.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::transport::route::words;

    #[test]
    fn what_cmd_would_act_on_is_quoted_or_refused() {
        let line = cmd_line(&words(["dir", "/b", r"C:\a b", "x&y|z>^(", ""]));
        assert_eq!(line.unwrap(), r#"dir /b "C:\a b" "x&y|z>^(" """#);
        for word in ["%PATH%", "a\"&b", "a\nb"] {
            assert_eq!(cmd_line(&words(["echo", word])), None, "{word}");
        }
    }
}
