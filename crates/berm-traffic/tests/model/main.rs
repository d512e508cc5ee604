//! The model as its callers see it: against a naive evaluator on random networks, and on plain examples.
#![allow(clippy::unwrap_used)]

mod acl_order;
mod doubt;
mod exact;
mod examples;
mod packet;
mod probes;
mod random;
mod secrets;
mod stages;
mod unknown_members;
