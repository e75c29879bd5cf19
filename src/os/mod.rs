//! The system, and what differs between Linux and macOS.

pub mod alarm;
pub mod descriptor;
pub mod memory;
pub mod open_files;
pub mod paths;
pub mod signals;
pub mod sys;

/// `N` random bytes from the system, in hex.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
