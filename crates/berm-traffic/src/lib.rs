//! Who can reach what in a cloud network, and how a change alters that.
//!
//! A network is a list of [`Claim`]s. This crate is pure: it knows nothing of providers, of HCL, or of how the claims
//! were found. `docs/concepts/traffic.md` states the rules that it models.

mod acl_order;
mod bounds;
mod bulk;
mod cidr;
mod connection;
mod fact;
mod groups;
mod intervals;
mod network;
mod party;
mod path;
mod reach;
mod report;
mod services;
mod stages;
mod trace;

pub use acl_order::{ACL_QUOTA, AclEntry, AclList, AclStep, order_acl};
pub use cidr::{Cidr, Family};
pub use fact::{
    Claim, Direction, EndKind, Fact, Id, Interface, Peer, Range, Rule, Target, UNKNOWN,
};
pub use network::range_of;
pub use reach::{
    Answer, Blocker, Decision, Endpoint, Gate, UnknownEndpoint, Verdict, Way, reach, reach_on_any,
    reaching,
};
pub use report::{Change, End, Flow, Traffic, Unchecked, compare};
pub use services::{Protocol, Services};
pub use stages::{Action, Capacity, Layer, Schedule, Stage, StageKind, paths_need_order, schedule};
