//! The real binary against real parts. They read `/proc`, so they are for Linux.

#![cfg(target_os = "linux")]

mod activity;
mod attach;
mod caller;
mod clients;
mod coming_back;
mod compatibility;
mod containers;
mod crashes;
mod cut_stress;
mod docker;
mod durable;
mod durable_ends;
mod durable_logins;
mod ended;
mod every_box;
mod faults;
mod finding;
mod flow;
mod follow;
mod formats;
mod generated;
mod input;
mod interactive;
mod keeper;
mod kill_stress;
mod kube;
mod nginx;
mod options;
mod protocol;
mod queries;
mod remote;
mod restart;
mod run;
mod run_shells;
mod scripting;
mod sessions;
mod sizes;
mod ssh;
mod stalls;
mod standards;
mod stress;
mod support;
mod terminal_state;
mod top;
