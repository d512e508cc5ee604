//! The writes that are to be put in order.

use crate::{Claim, Fact};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum StageKind {
    /// Adds facts.
    Widen,
    /// Exchanges facts for others in one call.
    Switch,
    /// Removes facts.
    Narrow,
}

/// The part of a network that an action changes. Each has its own check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// Security groups, their members and prefix lists.
    Groups,
    /// Routes, gateways and ACLs.
    Paths,
    /// Policies, target groups and other objects that something uses.
    Services,
}

/// One write to the cloud.
#[derive(Clone, Debug)]
pub struct Action {
    pub layer: Layer,
    pub kind: StageKind,
    /// Whether it takes effect all at once, so that no state lies between the one before it and the one after.
    pub is_atomic: bool,
    pub adds: Vec<Claim>,
    pub removes: Vec<Fact>,
    /// What is certain while it runs: what both sides of a switch imply, or both values of a setting that holds one.
    pub meanwhile: Vec<Claim>,
    /// Numbers of the caller's choice. An action runs no earlier than all that provide what it needs.
    pub provides: Vec<usize>,
    pub needs: Vec<usize>,
    /// The room that it takes in each quota, or frees there. A quota is a position in the list of capacities.
    pub loads: Vec<(usize, i64)>,
    /// It only helps others to be safe, and is left out if it would open something.
    pub is_optional: bool,
    /// What is going on while it runs, as a clause.
    pub activity: Arc<str>,
}

/// How much more a group or a list can hold.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub room: i64,
    /// Otherwise it is only a default quota, which may have been raised.
    pub is_firm: bool,
}
