//! The system calls that have no safe wrapper. All unsafe code is here, or in `memory/`.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use portable_pty::MasterPty;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Registers a descriptor with the runtime.
pub fn watch(fd: Arc<OwnedFd>, interest: Interest) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: an owned descriptor stays open, and the same, until its last holder drops it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

/// A descriptor of our own for the master side, closed on exec.
pub fn duplicate_master(master: &dyn MasterPty) -> io::Result<OwnedFd> {
    let fd = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `master` keeps the descriptor open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()
}

/// Forks, and has the child close `unwanted`, call `run` and exit with 127. Any other thread must be
/// asleep with no lock, as in the keeper: its locks would stay locked in the child.
pub fn fork(unwanted: &[RawFd], run: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: no other thread runs, and the child never returns to the owners of what it closes.
    unsafe {
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                unwanted.iter().for_each(|&fd| _ = libc::close(fd));
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
                libc::_exit(127)
            }
            pid => Ok(Pid::from_raw_unchecked(pid)),
        }
    }
}

/// Gives this thread its own copy of the table of descriptors, less `unwanted`. False if it cannot
/// have one. From then on no descriptor may pass between it and another thread but by a socket.
pub fn unshare_descriptors(unwanted: &[RawFd]) -> bool {
    // SAFETY: it closes only this thread's copies, whose owners are on other threads.
    #[cfg(target_os = "linux")]
    if unsafe { libc::unshare(libc::CLONE_FILES) } == 0 {
        unwanted.iter().for_each(|&fd| _ = unsafe { libc::close(fd) });
        return true;
    }
    let _ = unwanted;
    false
}

/// Has [`CommandExt::exec`] call `last` once it has set up the standard streams.
pub fn before_exec(command: &mut Command, last: impl Fn() + Send + Sync + 'static) {
    let last = move || {
        last();
        Ok(())
    };
    // SAFETY: `exec` does not fork, so any code may run there.
    unsafe { command.pre_exec(last) };
}

/// Has `command` start in a process group of its own, which has `terminal`. The caller must ignore SIGTTOU.
pub fn spawn_in_foreground(command: &mut Command, terminal: OwnedFd) {
    let take_terminal = move || {
        rustix::termios::tcsetpgrp(&terminal, rustix::process::getpid())?;
        reset_signals();
        end_with_parent()
    };
    // SAFETY: these are plain system calls, which may follow a fork.
    unsafe { command.process_group(0).pre_exec(take_terminal) };
}

/// Has `command` start in a session of its own.
pub fn spawn_without_terminal(command: &mut Command) {
    // SAFETY: these are plain system calls, which may follow a fork.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid().map_err(Into::into).and_then(|_| end_with_parent())
        })
    };
}

/// Has this process hung up when the thread that started it ends, where the system can.
fn end_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::HUP))?;
    Ok(())
}

/// Puts every signal as a login has it.
pub fn reset_signals() {
    // SAFETY: an all-zero set is an empty one, and the default action is valid for any signal.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

/// Unlike ignoring it, this lasts even if the next program sets a handler.
pub fn block_signal(signal: libc::c_int) {
    // SAFETY: an all-zero set is an empty one, and it outlives the calls.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

pub fn ignore_signal(signal: libc::c_int) {
    // SAFETY: to ignore a signal runs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// The wait status of a process that another has reaped. Linux has it from 6.15 on.
#[cfg(target_os = "linux")]
pub fn reaped_status(pidfd: BorrowedFd<'_>) -> Option<i32> {
    use std::os::fd::AsRawFd;
    let wanted = u64::from(libc::PIDFD_INFO_EXIT);
    // SAFETY: the structure is plain numbers, and the request says how large it is.
    unsafe {
        let mut info: libc::pidfd_info = std::mem::zeroed();
        info.mask = wanted;
        let is_told = libc::ioctl(pidfd.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) == 0;
        (is_told && info.mask & wanted != 0).then_some(info.exit_code)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn reaped_status(_: BorrowedFd<'_>) -> Option<i32> {
    None
}

/// Takes over a descriptor that the previous server left open. Call it once for each.
pub fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: F_GETFD only asks whether the number is open.
    if fd <= libc::STDERR_FILENO || unsafe { libc::fcntl(fd, libc::F_GETFD) } != 0 {
        return Err(io::Error::other(format!("descriptor {fd} was not handed over")));
    }
    // SAFETY: it is open and not close-on-exec, as all of this process's own are.
    let fd = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
    Ok(fd)
}

/// Sets whether a descriptor stays open across an exec.
pub fn set_inheritable(fd: RawFd, inheritable: bool) -> io::Result<()> {
    let flags = if inheritable { 0 } else { libc::FD_CLOEXEC };
    // SAFETY: F_SETFD touches no memory, and fails on a number that isn't open.
    match unsafe { libc::fcntl(fd, libc::F_SETFD, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Runs `exec` with SIGHUP ignored, so that a second one cannot kill the new program before it has
/// a handler, and with SIGTERM and SIGINT fatal, since the exec would forget one that was caught.
/// If `exec` returns, all is put back, with SIGPIPE, which it resets.
pub fn with_signals_for_exec<T>(exec: impl FnOnce() -> T) -> T {
    let actions = [
        (libc::SIGHUP, libc::SIG_IGN),
        (libc::SIGPIPE, libc::SIG_IGN),
        (libc::SIGTERM, libc::SIG_DFL),
        (libc::SIGINT, libc::SIG_DFL),
    ];
    // SAFETY: each action is all zeroes but for SIG_IGN or SIG_DFL, or else came from the kernel.
    unsafe {
        let before = actions.map(|(signal, handler)| {
            let (mut action, mut before) = std::mem::zeroed::<(libc::sigaction, libc::sigaction)>();
            action.sa_sigaction = handler;
            libc::sigaction(signal, &action, &mut before);
            (signal, before)
        });
        let result = exec();
        for (signal, action) in before {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        result
    }
}

/// How much that was written to a socket its peer has yet to read, where the system reports that.
#[cfg(not(target_vendor = "apple"))]
pub fn unsent_bytes(socket: RawFd) -> Option<libc::c_int> {
    let mut unsent: libc::c_int = 0;
    // SAFETY: TIOCOUTQ writes one int, and fails on a descriptor that doesn't support it.
    (unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &mut unsent) } == 0).then_some(unsent)
}

/// There, TIOCOUTQ is for terminals alone.
#[cfg(target_vendor = "apple")]
pub fn unsent_bytes(socket: RawFd) -> Option<libc::c_int> {
    let (mut unsent, mut len) = (0 as libc::c_int, size_of::<libc::c_int>() as libc::socklen_t);
    // SAFETY: it writes at most `len` bytes, and fails on a descriptor that is no socket.
    let failed = unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_NWRITE,
            (&raw mut unsent).cast(),
            &mut len,
        )
    };
    (failed == 0).then_some(unsent)
}

/// True if a socket is closed both ways or has failed, or nobody reads a pipe.
pub fn is_hung_up(socket: RawFd) -> bool {
    // Some systems report nothing of a descriptor that is asked about nothing.
    let mut asked = libc::pollfd { fd: socket, events: libc::POLLOUT, revents: 0 };
    // SAFETY: it is given one entry, which outlives the call.
    unsafe { libc::poll(&mut asked, 1, 0) };
    asked.revents & (libc::POLLHUP | libc::POLLERR) != 0
}

/// Has the kernel ask a silent TCP peer, now and then, if it is still there.
pub fn keep_alive(socket: RawFd) {
    use rustix::net::sockopt;
    // SAFETY: the caller's stream keeps it open during this call.
    let socket = unsafe { BorrowedFd::borrow_raw(socket) };
    let every = std::time::Duration::from_secs(10);
    // A Unix socket refuses these, and has no need of them.
    let _ = sockopt::set_tcp_keepidle(socket, every)
        .and_then(|()| sockopt::set_tcp_keepintvl(socket, every))
        .and_then(|()| sockopt::set_socket_keepalive(socket, true));
}

/// Removes a variable, so that no child inherits it. Call it before there are threads.
pub fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    // SAFETY: no other thread reads the environment yet.
    std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) })
}

/// Threads come and go with slow work. With a heap each, freed memory would never be reused.
pub fn use_one_heap() {
    // SAFETY: mallopt takes plain numbers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Gives back the freed memory in the middle of the heap, which glibc would keep for good.
pub fn release_free_memory() {
    // SAFETY: malloc_trim touches only memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
