//! The real binary against real parts. They read `/proc`, so they are for Linux.

#![cfg(target_os = "linux")]

mod attach;
mod coming_back;
mod docker;
mod every_box;
mod flow;
mod protocol;
mod queries;
mod sessions;
mod ssh;
mod support;
