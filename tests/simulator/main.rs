//! The deterministic simulator. `docs/testing.md` says how to run it, and how to replay a seed.

mod cases;
mod checks;
mod dice;
mod faults;
mod scenario;
mod seeds;
mod workload;
mod world;
