//! etcd and Redis.
