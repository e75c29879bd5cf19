//! A user's settings of their terminal, which ssh too would carry to the one that it opens.

use rustix::termios::{InputModes, LocalModes, SpecialCodeIndex as Key, Termios};

use crate::protocol::TerminalModes;

const KEYS: [(&str, Key); 12] = [
    ("intr", Key::VINTR),
    ("quit", Key::VQUIT),
    ("erase", Key::VERASE),
    ("kill", Key::VKILL),
    ("eof", Key::VEOF),
    ("susp", Key::VSUSP),
    ("start", Key::VSTART),
    ("stop", Key::VSTOP),
    ("werase", Key::VWERASE),
    ("lnext", Key::VLNEXT),
    ("rprnt", Key::VREPRINT),
    ("discard", Key::VDISCARD),
];
/// Not those that make a terminal raw: the caller's may be, for a program of its own.
const INPUT_FLAGS: [(&str, InputModes); 3] =
    [("ixon", InputModes::IXON), ("ixoff", InputModes::IXOFF), ("ixany", InputModes::IXANY)];
const LOCAL_FLAGS: [(&str, LocalModes); 3] = [
    ("tostop", LocalModes::TOSTOP),
    ("echoctl", LocalModes::ECHOCTL),
    ("noflsh", LocalModes::NOFLSH),
];

pub fn read(termios: &Termios) -> TerminalModes {
    let key = |key| Some(termios.special_codes[key]).filter(|&byte| byte != libc::_POSIX_VDISABLE);
    let input = INPUT_FLAGS.map(|(name, flag)| (name.into(), termios.input_modes.contains(flag)));
    let local = LOCAL_FLAGS.map(|(name, flag)| (name.into(), termios.local_modes.contains(flag)));
    let keys = KEYS.map(|(name, index)| (name.into(), key(index))).into();
    TerminalModes { keys, flags: input.into_iter().chain(local).collect() }
}

pub fn apply(modes: &TerminalModes, termios: &mut Termios) {
    for (name, index) in KEYS {
        if let Some(key) = modes.keys.get(name) {
            termios.special_codes[index] = key.unwrap_or(libc::_POSIX_VDISABLE);
        }
    }
    for (name, flag) in INPUT_FLAGS {
        modes.flags.get(name).inspect(|&&is_on| termios.input_modes.set(flag, is_on));
    }
    for (name, flag) in LOCAL_FLAGS {
        modes.flags.get(name).inspect(|&&is_on| termios.local_modes.set(flag, is_on));
    }
}
