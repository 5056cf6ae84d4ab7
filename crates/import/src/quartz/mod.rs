//! Quartz's tables, and its `quartz_data.xml`. Either is read into a [`Source`], which is then converted.

mod calendar;
mod connection;
mod convert;
mod data;
mod database;
mod differences;
mod element;
mod expression;
mod source;
mod target;
mod trigger;
mod xml;
mod zone;

pub use database::Tables;
pub use source::Source;
pub use target::Mapping;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The JVM's default zone, for whatever does not record its own.
    pub zone: &'a str,
    /// The first that matches a job's class gives its target.
    pub mappings: &'a [Mapping],
    /// The present instant.
    pub now: i64,
}
