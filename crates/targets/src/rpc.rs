//! What gRPC and Dubbo have in common.

mod json;
mod unary;

use tickring_model::{Outcome, Verdict};

pub(crate) use json::succeeded_with;
pub(crate) use unary::{UnaryCall, attempt_headers};

/// A reply must be whole to be decoded. This is also gRPC's usual limit.
pub(crate) const MESSAGE_BYTES_MAX: usize = 4 << 20;
/// Of lists, maps and objects within each other.
pub(crate) const DEPTH_MAX: usize = 64;

pub(crate) fn unreadable(why: impl std::fmt::Display) -> Outcome {
    Outcome::new(Verdict::Failed, &format!("the reply cannot be read: {why}"))
}

pub(crate) fn too_large() -> Outcome {
    unreadable("it is over the limit of 4 MiB")
}
