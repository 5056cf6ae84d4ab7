//! What a job calls.

use tickring_proto::{DubboSpec, GrpcSpec, HttpSpec};

#[derive(Clone, Debug)]
pub enum Target {
    Http(Box<HttpSpec>),
    Grpc(Box<GrpcSpec>),
    Dubbo(Box<DubboSpec>),
    Handler(Box<str>),
    Command(Box<Command>),
    /// A job that cannot be read calls nothing.
    None,
}

#[derive(Clone, Debug)]
pub struct Command {
    pub text: String,
}
