//! A distributed job scheduler: the binary, and the library for embedding.
