//! Triggers and calendars: text in, next instant out.
