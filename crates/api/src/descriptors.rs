//! What the `.proto` files say of each operation, which both faces are built from.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, FileDescriptor, MethodDescriptor};

use crate::operations::Carried;

pub(crate) static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(tickring_proto::DESCRIPTORS).expect("protox wrote these descriptors"));

/// The method that takes `M`. No two share a request.
pub(crate) fn method<M: Carried>() -> MethodDescriptor {
    let found = POOL.services().find_map(|service| service.methods().find(|method| method.input().name() == M::name()));
    found.expect("every operation is declared in proto/")
}

/// The comment above the declaration at `path`.
pub(crate) fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let mut locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let comment = locations.find(|location| location.path == path).map_or("", |location| location.leading_comments());
    comment.split_whitespace().collect::<Vec<_>>().join(" ")
}
