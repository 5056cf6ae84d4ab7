//! Messages and services generated from `proto/`. Every message also has a JSON form, by serde, and an OpenAPI schema.

#![allow(clippy::large_enum_variant)]

mod body_json;
pub mod json;

include!(concat!(env!("OUT_DIR"), "/tickring.v1.rs"));

/// The encoded `FileDescriptorSet` that gRPC reflection serves.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
