//! Other schedulers' definitions as job files.
