//! What a plan does to shared objects and their links, as all the tactics for them read it.

use super::catalogue::{Catalogue, Object};
use super::stand_ins::SharedStandIn;
use crate::rollout::parts::PartLedger;
use crate::rollout::work::{Work, Worklist};
use berm_address::ProviderConfig;
use berm_traffic::Layer;
use std::collections::{BTreeMap, HashMap, HashSet};

pub struct Services<'a> {
    pub catalogue: Catalogue<'a>,
    pub ledger: PartLedger<'a>,
    /// The labels of the old objects that something uses, and of those that a rollout has left.
    pub in_use: HashSet<String>,
    /// By the label of the object that each stands in for.
    pub stand_ins: BTreeMap<String, SharedStandIn>,
    /// For the label of each stand-in, that of its object.
    pub originals: HashMap<String, String>,
    /// The labels of the objects with which the state registers a target, before the plan or after it.
    pub with_targets: HashSet<String>,
    /// The labels of the objects that keep Terraform's order, since a successor needs the name and none can stand in.
    pub left_alone: HashSet<String>,
    /// Known only where it decides whether two links are one.
    pub accounts: HashMap<ProviderConfig, String>,
}

impl<'a> Services<'a> {
    /// Whether the steps decide when this old object is destroyed.
    pub fn holds(&self, old: &Object) -> bool {
        old.change.action.deletes()
            && self.in_use.contains(&old.label)
            && !self.left_alone.contains(&old.label)
    }

    /// The stand-in with this label, if it is one.
    pub fn as_stand_in(&self, label: &str) -> Option<&SharedStandIn> {
        self.stand_ins.get(self.originals.get(label)?)
    }
}

pub fn push(mut work: Work, list: &mut Worklist) {
    work.layer = Layer::Services;
    list.push(work);
}
