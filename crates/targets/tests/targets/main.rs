mod commands;
mod connections;
#[cfg(feature = "dubbo")]
mod dubbo;
#[cfg(feature = "dubbo")]
mod dubbo_faults;
#[cfg(feature = "grpc")]
mod grpc;
mod http;
mod node;
mod queues;
#[cfg(any(feature = "grpc", feature = "dubbo"))]
mod servers;
mod tls;
