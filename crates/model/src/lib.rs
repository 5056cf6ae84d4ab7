//! Jobs and runs, and the one validator.
