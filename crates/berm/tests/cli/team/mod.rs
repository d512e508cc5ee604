//! State that several people share, on real servers.

mod aws;
mod copies;
mod encryption;
mod files;
mod http_server;
mod identity;
mod moving;
mod postgres;
mod relay;
mod servers;
pub mod shared_state;
mod sharing;
mod tofu_files;
