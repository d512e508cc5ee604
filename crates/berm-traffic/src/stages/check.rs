//! Judges one stage by its security groups alone.
//!
//! Routes and ACLs are taken to let everything through. So an order that passes is safe wherever the members are, and
//! stays so when the rest of the path is in another state.

use super::action::Action;
use super::strangers;
use crate::bulk::{Universe, differences};
use crate::network::Inventory;
use crate::report::{FIRST_DURING, Kind, classify, families};
use crate::{Claim, EndKind, Fact, Id, Interface, Peer, UNKNOWN};
use foldhash::HashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The facts on the way of some of the flows that break the promise.
#[derive(Default)]
pub(super) struct Violations {
    pub cutting: BTreeSet<Fact>,
    pub leaking: BTreeSet<Fact>,
}

pub(super) struct Checker<'a> {
    before: Vec<Claim>,
    after: Vec<Claim>,
    actions: &'a [Action],
    /// The ends that are there from first to last.
    lasting: HashSet<Arc<str>>,
    /// Members that the groups may have in other states. They are at the end of `before` and `after` too. `None` once no order is safe for them all.
    strangers: Option<Vec<Claim>>,
}

impl<'a> Checker<'a> {
    pub fn new(
        before: &[Claim],
        after: &[Claim],
        start: &[Claim],
        actions: &'a [Action],
        fully_known: &BTreeSet<Id>,
    ) -> Self {
        let ends = |claims: &[Claim]| -> HashSet<Arc<str>> {
            let certain = claims.iter().filter(|claim| claim.doubt.is_none());
            certain
                .filter_map(|claim| claim.fact.interface())
                .map(|interface| interface.end.clone())
                .collect()
        };
        let stands_for_nobody = |claim: &Claim| {
            claim.fact.interface().is_some_and(|interface| {
                let mut groups = interface.groups.iter().flatten();
                interface.kind == EndKind::GroupMembers
                    && groups.all(|group| fully_known.contains(group))
            })
        };
        // Only an end that exists throughout has traffic to keep.
        let mut lasting = &(&ends(before) & &ends(after)) & &ends(start);
        for claim in before.iter().filter(|claim| stands_for_nobody(claim)) {
            if let Some(interface) = claim.fact.interface() {
                lasting.remove(&interface.end);
            }
        }
        let mut strangers = strangers::of(before, after, actions);
        strangers.retain(|stranger| !stands_for_nobody(stranger));
        let mut checker = Self {
            before: Vec::new(),
            after: Vec::new(),
            actions,
            lasting,
            strangers: Some(strangers),
        };
        (checker.before, checker.after) = berm_parallel::join(
            before.len(),
            || checker.groups_only(before),
            || checker.groups_only(after),
        );
        checker
    }

    pub fn has_strangers(&self) -> bool {
        self.strangers.is_some()
    }

    /// From now on, judges only the ends that the state knows. Returns whether that is a change.
    pub fn forget_strangers(&mut self) -> bool {
        let Some(strangers) = self.strangers.take() else {
            return false;
        };
        for version in [&mut self.before, &mut self.after] {
            version.truncate(version.len() - strangers.len());
        }
        true
    }

    /// Whether the actions change only rules that are in a group without members, or that name one. Most stages of a
    /// swap do, and need no check.
    pub fn is_idle<'s>(&self, now: &[Claim], actions: impl Iterator<Item = &'s Action>) -> bool {
        let interfaces = now
            .iter()
            .chain(self.strangers.iter().flatten())
            .filter_map(|claim| claim.fact.interface());
        let inhabited: HashSet<&str> = interfaces
            .flat_map(|interface| interface.groups.iter().flatten())
            .map(|group| &**group)
            .collect();
        // A group that is not known may be any.
        let is_empty = |group: &str| {
            group != UNKNOWN && !inhabited.contains(group) && !inhabited.contains(UNKNOWN)
        };
        let mut facts = actions.flat_map(|action| {
            action
                .adds
                .iter()
                .map(|claim| &claim.fact)
                .chain(&action.removes)
        });
        facts.all(|fact| match fact {
            Fact::Rule(rule) => {
                is_empty(&rule.group) || matches!(&rule.peer, Peer::Group(peer) if is_empty(peer))
            }
            Fact::Object { .. } | Fact::GroupVpc { .. } => true,
            _ => false,
        })
    }

    pub fn check(&self, during: &[Claim]) -> Violations {
        let during = self.groups_only(during);
        let versions = [&self.before, &self.after, &during].map(Vec::as_slice);
        let added = self.actions.iter().flat_map(|action| &action.adds);
        let inventory = Inventory::of(versions.iter().copied().flatten().chain(added));
        let mut violations = Violations::default();
        for family in families(&versions) {
            let universe = Universe::new(&versions, family, &inventory, &[]);
            differences(&universe, |senders, targets, allowed| {
                for (kind, services) in classify(allowed) {
                    let facts = match kind {
                        Kind::Interrupts => &mut violations.cutting,
                        Kind::MayLeak => &mut violations.leaking,
                        _ => continue,
                    };
                    let to = targets.min().and_then(|number| universe.track(number));
                    // Senders with the same bounds may owe them to different rules, so the check is repeated until
                    // it is clean. One of them may be the target itself, which needs no way to itself.
                    let others = senders.iter().filter(|sender| {
                        targets.len() > 1
                            || !targets.contains(*sender)
                            || is_many(&universe, *sender)
                    });
                    for from in others.take(64).filter_map(|number| universe.track(number)) {
                        let Some(to) = to else { continue };
                        let trace = universe.trace(FIRST_DURING, from, to, &services);
                        let interfaces = [from, to]
                            .into_iter()
                            .filter_map(|track| track.claim(FIRST_DURING));
                        let claims = trace
                            .iter()
                            .flat_map(|trace| trace.claims())
                            .chain(interfaces);
                        facts.extend(claims.map(|claim| claim.fact.clone()));
                    }
                }
            });
        }
        violations
    }

    /// The claims that this check reads, and then the strangers.
    fn groups_only(&self, claims: &[Claim]) -> Vec<Claim> {
        let strangers = self.strangers.as_deref().unwrap_or_default();
        let mut kept = Vec::with_capacity(claims.len() + strangers.len());
        for claim in claims {
            match &claim.fact {
                Fact::Interface(interface) if self.lasting.contains(&interface.end) => {
                    kept.push(Claim {
                        fact: as_judged(&claim.fact),
                        ..claim.clone()
                    });
                }
                Fact::Rule(_) | Fact::PrefixListEntry { .. } => kept.push(claim.clone()),
                // These say only where things are. Whether they are in doubt is not a matter of the groups.
                Fact::Object { .. }
                | Fact::GroupVpc { .. }
                | Fact::VpcRange { .. }
                | Fact::Subnet { .. }
                | Fact::SubnetRange { .. }
                | Fact::Peering { .. }
                | Fact::TransitVpcAttachment { .. }
                | Fact::GatewayEndpoint { .. } => kept.push(Claim {
                    doubt: None,
                    ..claim.clone()
                }),
                _ => {}
            }
        }
        kept.extend_from_slice(strangers);
        kept
    }
}

/// A fact as violations name it. Every interface counts as public, since a load balancer may keep a client's address.
pub(super) fn as_judged(fact: &Fact) -> Fact {
    match fact {
        Fact::Interface(interface) => Fact::Interface(Interface {
            is_public: Some(true),
            ..interface.clone()
        }),
        _ => fact.clone(),
    }
}

/// Whether an end stands for several interfaces, which may talk to each other.
fn is_many(universe: &Universe, number: u32) -> bool {
    let claim = universe
        .track(number)
        .and_then(|track| track.claim(FIRST_DURING));
    claim
        .and_then(|claim| claim.fact.interface())
        .is_none_or(|interface| interface.kind != EndKind::Resource)
}
