//! Web pages over the service layer.
