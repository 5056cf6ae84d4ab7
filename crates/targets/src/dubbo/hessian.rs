//! Hessian 2, as Java's implementation speaks it: lengths count UTF-16 units, and each unit is encoded by itself.

mod document;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(super) use document::View;
pub(super) use read::{Malformed, Reader};
pub(super) use write::Writer;
