//! Keeps the end of a pod's output.
//!
//! A cluster closes its connection as soon as the command has exited. If output is still on its way,
//! kubectl's next ping resets that connection, and kubectl exits with 0. So our script stays as the
//! command's parent, prints a trailer with its status, and waits. The server ends the session when it has
//! read as far as the trailer, which is no part of the output.

use memchr::memmem;

use super::handshake::ShellProcess;
use super::mark::{FIRST_BYTE, unfinished_start};

const STATUS_DIGITS: usize = 3;

/// For `sh -c`: runs its argument, so that the process list does not show all of it for as long as it waits.
pub const RUN_UNLISTED: &str = r#"BOXTERM=$1 exec sh -c 'eval "unset BOXTERM; $BOXTERM"'"#;

/// The end of the script: runs `$@`, and prints the trailer. It prints it again for each line that is
/// typed, in case an echo has broken it, and exits once the terminal keeps failing. A trap waits for the
/// command, which would otherwise be left as a zombie.
pub const RUN_AS_PARENT: &str = concat!(
    r#"trap : INT QUIT TERM; trap exit HUP; exec 2>/dev/null; (exec "$@" 2>&1); "#,
    r#"status=$?; trap - HUP; unset IFS; started $$; "#,
    r#"n=0; while [ $n -lt 100 ]; do printf '\365boxterm:%s:%s:%03d' $$ $started $status; "#,
    r#"read -r line || n=$((n+1)); done; exit $status"#,
);

/// The trailer of one session, up to its status.
pub struct Trailer(Vec<u8>);

impl Trailer {
    pub fn of(ShellProcess { pid, started, .. }: &ShellProcess) -> Self {
        Self([&[FIRST_BYTE], format!("boxterm:{pid}:{started}:").as_bytes()].concat())
    }

    /// Where it begins in `bytes`, or where their end may yet become it. Otherwise their length.
    pub fn start(&self, bytes: &[u8]) -> usize {
        let cut = || unfinished_start(bytes, &self.0);
        memmem::find(bytes, &self.0).or_else(cut).unwrap_or(bytes.len())
    }

    /// The command's status, if `bytes` begin with a whole trailer.
    pub fn status(&self, bytes: &[u8]) -> Option<u8> {
        str::from_utf8(bytes.strip_prefix(&*self.0)?.get(..STATUS_DIGITS)?).ok()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_held_however_much_of_it_has_come_and_that_of_another_process_is_not() {
        let shell = ShellProcess { pid: 12, started: 34, box_started: 1, is_parent: true };
        let (trailer, printed) = (Trailer::of(&shell), b"out\xf5\xf5boxterm:12:34:003 later");
        for len in 4 + 1..=printed.len() {
            assert_eq!(trailer.start(&printed[..len]), 4);
            assert_eq!(trailer.status(&printed[4..len]), (len >= 22).then_some(3));
        }
        assert_eq!(Trailer::of(&ShellProcess { pid: 1, ..shell }).start(printed), printed.len());
    }
}
