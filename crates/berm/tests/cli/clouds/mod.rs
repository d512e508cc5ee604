//! The `azurerm` and `gcs` backends. Nothing leaves the machine: every endpoint and the proxy are the tests' own server.
//!
//! `BERM_PEER=terraform cargo xtask test --test cli clouds::sharing` lets that program take every second turn.

mod azure;
mod certificate;
mod federation;
mod gcs;
mod server;
mod sharing;
mod sign_in;
