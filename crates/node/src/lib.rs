//! Carries out the engine's effects on tokio.
