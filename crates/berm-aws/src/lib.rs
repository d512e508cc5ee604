//! What berm knows of AWS networks. Every call to AWS goes through the official provider.

mod account_region;
mod advisor;
mod drift;
mod fields;
mod generate;
mod instance_groups;
mod interface_quota;
mod likeness;
mod network;
mod parts;
mod peering;
mod reach;
mod refresh;
mod review;
mod rollout;
mod rules;
mod secrecy;
mod warnings;

pub use account_region::AccountRegion;
pub use advisor::Aws;
pub use berm_traffic::Verdict;
pub use drift::{Changed, Drift, Entry, NearMiss, Unmanaged};
pub use generate::{check_import, discover};
pub use reach::{Asked, Network};
