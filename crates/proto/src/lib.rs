//! Messages and services generated from proto/.
