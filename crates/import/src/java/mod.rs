//! What Java programs store, read as plain data. No class is ever looked up or run.

mod properties;
mod stream;
mod values;

pub(crate) use properties::read_properties;
pub(crate) use stream::{Stream, is_serialised};
pub(crate) use values::Object;
