//! The binary form of stored records and of messages between nodes: MessagePack, with structs as arrays.
//!
//! Fields are known by position. A later release may append one with `#[serde(default)]`, and may add a variant,
//! but never reorders, removes or renames.

use serde::{Serialize, de::DeserializeOwned};

pub use rmp_serde::decode::Error;

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(&mut bytes, value);
    bytes
}

pub fn encode_into<T: Serialize + ?Sized>(bytes: &mut Vec<u8>, value: &T) {
    rmp_serde::encode::write(bytes, value).expect("writing plain data to memory cannot fail");
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    rmp_serde::from_slice(bytes)
}
