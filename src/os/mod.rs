//! The system, and what differs between Linux and macOS.

pub mod alarm;
pub mod descriptor;
pub mod paths;
pub mod signals;
pub mod sys;
