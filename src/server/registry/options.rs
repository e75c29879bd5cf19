//! The limits on what a new shell is given.

use bytesize::ByteSize;

use crate::protocol::{ApiError, ShellOptions, bad_request, check_env_name, check_labels};

/// A session's cwd, variables and command together. Quoted twice, they still fit in one argument.
const MAX_OPTIONS_BYTES: usize = 16 * 1024;

pub fn check_options(shell: &ShellOptions, max_buffer: usize) -> Result<(), ApiError> {
    check_labels(&shell.labels)?;
    if let Some(size) = shell.buffer.filter(|size| size.0 > max_buffer) {
        let [size, most] = [size.0, max_buffer].map(|bytes| ByteSize(bytes as u64));
        let why = format!("a buffer of {size} is over the server's limit of {most}");
        return Err(bad_request(why).hint("choose a smaller one, or raise --max-buffer"));
    }
    shell.env.keys().try_for_each(|name| check_env_name(name))?;
    let variables = shell.env.iter().flat_map(|(name, value)| [name, value]);
    let texts: Vec<&String> =
        shell.cwd.iter().chain(&shell.term).chain(&shell.cmd).chain(variables).collect();
    if texts.iter().any(|text| text.contains('\0')) {
        return Err(bad_request("a directory, variable or command cannot hold a NUL character"));
    }
    if texts.iter().map(|text| text.len() + 1).sum::<usize>() > MAX_OPTIONS_BYTES {
        return Err(bad_request(
            "the directory, variables and command are longer than 16 KiB in all",
        ));
    }
    match shell.cmd.first() {
        Some(program) if program.is_empty() || program.starts_with('-') => {
            Err(bad_request(format!("{program:?} is not the name of a program")))
        }
        _ => Ok(()),
    }
}
