//! One attempt, over HTTP, gRPC, Dubbo or a command.
