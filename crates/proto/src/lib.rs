//! Messages and services generated from `proto/`.

include!(concat!(env!("OUT_DIR"), "/tickring.v1.rs"));

/// The encoded `FileDescriptorSet` that gRPC reflection serves.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
