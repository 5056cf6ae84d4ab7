//! Every scheduling decision, free of I/O.
