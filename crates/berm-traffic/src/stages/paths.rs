//! Judges one stage by its routes, gateways and ACLs.
//!
//! First the groups are taken to let everything through, so that an order that passes is safe for whatever is in a
//! subnet. If the groups change too, an old rule and a new route may together open what neither side allows, so the
//! ends that the state knows, and the members that it does not, are then judged with both.

use super::residents;
use crate::bounds::Bounds;
use crate::bulk::{EndSet, Label, Track, Universe, differences};
use crate::network::Inventory;
use crate::report::families;
use crate::{Claim, EndKind, Fact, Family, Interface};
use foldhash::HashSet;

/// Whether the changes to paths could cut or open something if they were made in any order.
///
/// `during` is the network with all that changes in doubt.
pub fn paths_need_order(before: &[Claim], after: &[Claim], during: &[Claim]) -> bool {
    let checker = PathChecker::new(before, after);
    // What the groups may cut by themselves is their own tactics' concern.
    checker.breaches_alone(before, during).is_some()
        // With too many members to judge, nothing shows that any order is safe.
        || !checker.has_residents()
        || checker.breaches_jointly(before, during).leaks
}

#[derive(Default)]
struct Breaches {
    cuts: bool,
    leaks: bool,
}

impl Breaches {
    fn is_some(&self) -> bool {
        self.cuts || self.leaks
    }
}

pub(super) struct PathChecker<'a> {
    before: &'a [Claim],
    after: &'a [Claim],
    /// An end without a public address in each subnet. The members that the model gives a subnet all have one.
    private_members: Vec<Claim>,
    groups_change: bool,
    /// The members that changing groups may have in each subnet. `None` if they are not judged.
    residents: Option<Vec<Claim>>,
}

impl<'a> PathChecker<'a> {
    pub fn new(before: &'a [Claim], after: &'a [Claim]) -> Self {
        let of_groups = |claims: &'a [Claim]| -> HashSet<&'a Fact> {
            claims
                .iter()
                .map(|claim| &claim.fact)
                .filter(|fact| is_about_groups(fact))
                .collect()
        };
        let groups_change = of_groups(before) != of_groups(after);
        let lasting: HashSet<&Fact> = after
            .iter()
            .map(|claim| &claim.fact)
            .filter(|fact| matches!(fact, Fact::Subnet { .. }))
            .collect();
        let mut private_members = Vec::new();
        for claim in before {
            let Fact::Subnet { id, .. } = &claim.fact else {
                continue;
            };
            let interface = Interface {
                end: id.clone(),
                kind: EndKind::Fleet,
                family: Family::V4,
                subnet: Some(id.clone()),
                address: None,
                is_public: Some(false),
                groups: None,
            };
            if lasting.contains(&claim.fact) {
                private_members.push(Claim::new(id.clone(), Fact::Interface(interface)));
            }
        }
        Self {
            before,
            after,
            private_members,
            groups_change,
            residents: if groups_change {
                residents::of(before, after)
            } else {
                Some(Vec::new())
            },
        }
    }

    pub fn has_residents(&self) -> bool {
        self.residents.is_some()
    }

    /// From now on, judges only the ends that the state knows by both. Returns whether that is a change.
    pub fn forget_residents(&mut self) -> bool {
        self.residents
            .take_if(|residents| !residents.is_empty())
            .is_some()
    }

    pub fn groups_change(&self) -> bool {
        self.groups_change
    }

    /// Whether the states of `during` cut or open nothing that `now` does not already.
    pub fn is_safe(&self, now: &[Claim], during: &[Claim]) -> bool {
        !self.breaches_alone(now, during).is_some() && !self.breaches_jointly(now, during).is_some()
    }

    fn breaches_alone(&self, now: &[Claim], during: &[Claim]) -> Breaches {
        let without_groups = |claims: &[Claim]| -> Vec<Claim> {
            let of_paths = claims.iter().filter(|claim| !is_about_groups(&claim.fact));
            of_paths.chain(&self.private_members).cloned().collect()
        };
        let versions = [self.before, self.after, now, during].map(without_groups);
        breaches(versions.each_ref().map(Vec::as_slice))
    }

    fn breaches_jointly(&self, now: &[Claim], during: &[Claim]) -> Breaches {
        if !self.groups_change {
            return Breaches::default();
        }
        let residents = self.residents.as_deref().unwrap_or_default();
        let versions =
            [self.before, self.after, now, during].map(|claims| [claims, residents].concat());
        breaches(versions.each_ref().map(Vec::as_slice))
    }
}

fn is_about_groups(fact: &Fact) -> bool {
    matches!(fact, Fact::Rule(_) | Fact::Interface(_))
}

fn breaches(versions: [&[Claim]; 4]) -> Breaches {
    let inventory = Inventory::of(versions.iter().copied().flatten());
    let mut found = Breaches::default();
    for family in families(&versions) {
        let universe = Universe::new(&versions, family, &inventory, &[]);
        let lasting: EndSet = universe
            .numbered()
            .filter(|(_, track)| lasts(track))
            .map(|(number, _)| number)
            .collect();
        differences(&universe, |senders, targets, allowed: &[Bounds]| {
            let [before, after, now, during] = allowed else {
                return;
            };
            let senders = senders & &lasting;
            let targets = targets & &lasting;
            let is_only_to_itself = senders.len() == 1 && senders == targets;
            if senders.is_empty() || targets.is_empty() || is_only_to_itself {
                return;
            }
            // With `now`, a gap that an earlier stage was forced to make does not condemn each
            // later one.
            let kept = before.certain.and(&after.certain).and(&now.certain);
            found.cuts |= !during.certain.covers(&kept);
            found.leaks |= !before
                .possible
                .or(&after.possible)
                .or(&now.possible)
                .covers(&during.possible);
        });
    }
    found
}

/// What is made, destroyed or replaced has no traffic to keep. The unknown members of groups are in no subnet.
fn lasts(track: &Track) -> bool {
    let Some(Some(first)) = track.parties.first() else {
        return false;
    };
    let stays_put = |party: &crate::party::Party| party.location.realm == first.location.realm;
    !matches!(track.label, Label::GroupMembers(_))
        && track
            .parties
            .iter()
            .all(|party| party.as_ref().is_some_and(stays_put))
}
