//! The core on virtual time: its rules one by one, and a simulation of all of them together.

mod harness;
mod orphan;
mod outage;
mod peer;
mod pipes;
mod rules;
mod runs;
mod simulation;
mod waits;
