//! Hands each fact that the plan adds to a path, or takes from it, to the one piece of work that does so.

use crate::network::{Setting, Versions, setting_of};
use crate::rollout::work::{Work, Worklist};
use berm_traffic::{Claim, Fact, Id, Layer, Peer, Target};
use std::collections::{HashMap, HashSet};

/// All work on paths keeps in step, since any route may lead past any gateway.
pub const LINK: &str = "the paths";

#[derive(Default)]
pub struct Facts<'v> {
    before: HashSet<&'v Fact>,
    after: HashSet<&'v Fact>,
    /// The claims of each setting, before the plan and after it.
    by_setting: HashMap<Setting, [Vec<&'v Claim>; 2]>,
    /// The prefix list that the routes to each gateway endpoint are for.
    endpoint_lists: HashMap<&'v Id, &'v Peer>,
    taken: HashSet<Fact>,
}

impl<'v> Facts<'v> {
    pub fn of(versions: &'v Versions) -> Self {
        let mut facts = Self::default();
        for claim in versions.before.iter().map(|stated| &stated.claim) {
            facts.before.insert(&claim.fact);
            if let Some(setting) = setting_of(&claim.fact) {
                let [before, _] = facts.by_setting.entry(setting).or_default();
                before.push(claim);
            }
        }
        for claim in versions.after.iter().map(|stated| &stated.claim) {
            facts.after.insert(&claim.fact);
            if let Some(setting) = setting_of(&claim.fact) {
                let [_, after] = facts.by_setting.entry(setting).or_default();
                after.push(claim);
            }
        }
        for stated in versions.before.iter().chain(&versions.after) {
            if let Fact::Route {
                destination,
                target: Target::GatewayEndpoint(endpoint),
                ..
            } = &stated.claim.fact
            {
                facts.endpoint_lists.insert(endpoint, destination);
            }
        }
        facts
    }

    pub fn list_of_endpoint(&self, endpoint: &Id) -> Option<Peer> {
        self.endpoint_lists.get(endpoint).copied().cloned()
    }

    pub fn settings(&self) -> impl Iterator<Item = (&Setting, &[Vec<&'v Claim>; 2])> {
        self.by_setting.iter()
    }

    /// What a setting holds before the plan, and after it.
    pub fn at(&self, setting: &Setting) -> [Vec<&'v Claim>; 2] {
        self.by_setting.get(setting).cloned().unwrap_or_default()
    }

    /// Hands out the `claims` that the plan takes away, and that no other work has been given.
    pub fn take_removed<'c>(&mut self, claims: impl IntoIterator<Item = &'c Claim>) -> Vec<Claim> {
        let removed = claims
            .into_iter()
            .filter(|claim| is_path(&claim.fact) && !self.after.contains(&claim.fact));
        removed
            .filter(|claim| self.taken.insert(claim.fact.clone()))
            .cloned()
            .collect()
    }

    pub fn take_added<'c>(&mut self, claims: impl IntoIterator<Item = &'c Claim>) -> Vec<Claim> {
        let added = claims
            .into_iter()
            .filter(|claim| is_path(&claim.fact) && !self.before.contains(&claim.fact));
        added
            .filter(|claim| self.taken.insert(claim.fact.clone()))
            .cloned()
            .collect()
    }
}

fn is_path(fact: &Fact) -> bool {
    !matches!(
        fact,
        Fact::Interface(_) | Fact::Rule(_) | Fact::GroupVpc { .. } | Fact::PrefixListEntry { .. }
    )
}

pub fn push(mut work: Work, list: &mut Worklist) {
    work.layer = Layer::Paths;
    work.links.push(LINK.to_owned());
    work.is_required = true;
    list.push(work);
}
