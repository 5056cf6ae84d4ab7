//! API client and worker SDK.
