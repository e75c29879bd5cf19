//! The inside of the `boxterm` binary. This library is not a stable interface.

#![deny(unsafe_code)]

mod backoff;
mod cli;
mod client;
mod config;
mod durable;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod keeper;
mod os;
mod protocol;
mod server;
mod term;
#[cfg(test)]
mod testing;
mod tui;

pub use cli::main;
pub use server::guarded_routes;

/// Property tests run the same cases every time; `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let mut config = Config { cases, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x0b0c_7e53);
    }
    config
}
