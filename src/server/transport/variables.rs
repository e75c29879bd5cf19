//! How a shell's variables get into its box. A command line shows in every user's process list, and
//! not every transport has another way, so our script asks for them and reads them from its terminal.

use std::collections::BTreeMap;

use super::script::word;
use crate::protocol::Instance;

/// What the script puts in place of a greeting's numbers, to ask.
pub const REQUEST: &str = "variables";
/// A terminal may take no more than 255 bytes in a line.
const MAX_LINE: usize = 200;

/// The commands that set them, with no control character for a terminal to act on.
pub fn exports(env: &BTreeMap<String, String>) -> String {
    let mut exports = String::new();
    for (name, value) in env {
        exports += &format!("export {name}=");
        for piece in value.split_inclusive(|c: char| c.is_ascii_control() && c != '\n') {
            exports += &match piece.bytes().last().filter(|&c| c.is_ascii_control() && c != b'\n') {
                Some(control) => {
                    format!(r#"{}"$(printf '\{control:03o}')""#, word(&piece[..piece.len() - 1]))
                }
                None => word(piece),
            };
        }
        exports += "; ";
    }
    exports + ":"
}

/// What to type once the script has asked. Each line is marked, so that no other input is taken for one.
pub fn lines(instance: &Instance, env: &BTreeMap<String, String>) -> String {
    let (exports, mut lines) = (exports(env), String::new());
    let mut rest = exports.as_str();
    while !rest.is_empty() {
        let line;
        (line, rest) = rest.split_at(rest.floor_char_boundary(MAX_LINE));
        lines += &format!("{instance}+{line}\n");
    }
    format!("{lines}{instance}.\n")
}

/// The part of the script that asks for them and sets them. `opener` begins a greeting.
pub fn reader(instance: &Instance, opener: &str) -> String {
    format!(
        "stty -echo 2>/dev/null; printf '{opener}{REQUEST}\\007'; boxterm_all=; \
         while IFS= read -r boxterm_line || exit; do case $boxterm_line in \
         {instance}+*) boxterm_all=$boxterm_all${{boxterm_line#*+}};; {instance}.) break;; '') ;; \
         *) refuse 126 'keys were typed before the shell had its variables; start it again';; \
         esac; done; stty echo 2>/dev/null; eval \"$boxterm_all\""
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use proptest::prelude::*;

    use super::*;
    use crate::server::transport::script::SET_NEWLINE;

    proptest! {
        #![proptest_config(crate::seeded(60))]
        #[test]
        fn any_value_reaches_a_real_shell_in_short_plain_lines(value in "[\\x01-\\x7f界]{0,300}") {
            let instance = Instance("abc".into());
            let lines = lines(&instance, &[("V".into(), value.clone())].into());
            prop_assert!(lines.split('\n').all(|line| line.len() < 255 && !line.contains(char::is_control)));
            let script = format!("{SET_NEWLINE}; {}; printf %s \"$V\"", reader(&instance, ""));
            let mut sh = Command::new("sh");
            let mut sh = sh.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            sh.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
            prop_assert_eq!(sh.wait_with_output().unwrap().stdout, format!("{REQUEST}\x07{value}").into_bytes());
        }
    }
}
