//! The service layer, with gRPC and REST as thin faces on it.
