//! A module for each page, with the actions that it offers.

pub mod audit;
pub mod backfill;
pub mod calendars;
pub mod cluster;
mod confirmation;
mod dependencies;
pub mod editor;
pub mod job;
pub mod job_actions;
pub mod jobs;
mod log;
pub mod overview;
pub mod preferences;
pub mod runs;
pub mod sign_in;
