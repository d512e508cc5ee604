//! What the moves of members between groups do to the facts, and to the order of other work.

use super::retirement::Retirements;
use super::work::{Milestone, Work, Worklist, members_of};
use berm_traffic::{Claim, EndKind, Fact, Interface};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Pairs of groups of which a member leaves the first and joins the second.
pub type Switches = BTreeSet<(String, String)>;

/// Follows the interfaces of the ends through the switches that are proposed.
#[derive(Default)]
pub struct MovingEnds {
    current: HashMap<Arc<str>, Vec<Claim>>,
    turns: HashMap<Arc<str>, usize>,
}

impl MovingEnds {
    /// Has `work` switch the ends that `writer` decides about: to their stand-ins, or else to their final groups.
    pub fn switch(
        &mut self,
        writer: &str,
        to_stand_ins: Option<&Retirements>,
        work: &mut Work,
        list: &Worklist,
    ) {
        let mut names: BTreeSet<Arc<str>> = BTreeSet::new();
        for claim in list
            .stated_before(writer)
            .iter()
            .chain(list.stated_after(writer))
        {
            names.extend(known_end(claim).cloned());
        }
        for name in &names {
            let of_end = |claims: &[Claim]| -> Vec<Claim> {
                claims
                    .iter()
                    .filter(|claim| known_end(claim) == Some(name))
                    .cloned()
                    .collect()
            };
            let before = of_end(list.stated_before(name));
            let after = of_end(list.stated_after(name));
            // An end that is made or destroyed has no traffic to keep.
            if before.is_empty() || after.is_empty() {
                continue;
            }
            let next = match to_stand_ins {
                Some(retirements) => before
                    .iter()
                    .map(|claim| in_stand_ins(claim, retirements))
                    .collect(),
                None => after,
            };
            // Each writer of one end answers for the whole of its switch, so that they stay in one stage.
            let current = if to_stand_ins.is_some() {
                &before
            } else {
                self.current.get(name).unwrap_or(&before)
            };
            work.removes
                .extend(current.iter().map(|claim| claim.fact.clone()));
            work.adds.extend(next.iter().cloned());
            if to_stand_ins.is_some() {
                self.current.insert(name.clone(), next);
            }
        }
        names.insert(writer.into());
        for name in names {
            self.take_turn(&name, work);
        }
    }

    /// What says that the writers of an end so far are done.
    pub fn last_turn(&self, name: &str) -> Milestone {
        Milestone::Turn(
            name.into(),
            self.turns.get(name).copied().unwrap_or_default(),
        )
    }

    /// A change of groups reads the list and writes it back, so two at once would lose one.
    pub fn take_turn(&mut self, name: &str, work: &mut Work) {
        let turn = self.turns.entry(name.into()).or_default();
        work.needs.push(Milestone::Turn(name.into(), *turn));
        *turn += 1;
        work.provides.push(Milestone::Turn(name.into(), *turn));
    }
}

/// The unknown members of a group are moved by the wait for its end, and by no writer.
fn known_end(claim: &Claim) -> Option<&Arc<str>> {
    claim
        .fact
        .interface()
        .filter(|interface| interface.kind != EndKind::GroupMembers)
        .map(|interface| &interface.end)
}

fn in_stand_ins(claim: &Claim, retirements: &Retirements) -> Claim {
    let mut claim = claim.clone();
    if let Fact::Interface(Interface {
        groups: Some(groups),
        ..
    }) = &mut claim.fact
    {
        *groups = groups
            .iter()
            .map(|id| retirements.meanwhile(id).into())
            .collect();
        groups.sort();
        groups.dedup();
    }
    claim
}

/// Notes on `work` that a member leaves some groups and joins others.
pub fn note_switch(
    work: &mut Work,
    left: &[&str],
    joined: &[&str],
    kept: &[&str],
    list: &Worklist,
) {
    work.provides
        .extend(left.iter().map(|id| Milestone::Left((*id).to_owned())));
    // With no interface to judge, the model cannot tell when a group is ready, so the member waits for all its rules.
    if work.adds.is_empty() {
        work.needs
            .extend(joined.iter().map(|id| Milestone::Filled((*id).to_owned())));
    }
    work.needs.extend(
        joined
            .iter()
            .flat_map(|id| list.placeholders.in_text(id))
            .map(|new| Milestone::Made(new.address.clone())),
    );
    work.links
        .extend([left, joined, kept].concat().into_iter().map(str::to_owned));
    work.links
        .extend([left, joined].concat().into_iter().map(members_of));
}

/// A group that the member leaves for its successor is paired with that alone.
pub fn add_pairs(
    switches: &mut Switches,
    left: &[&str],
    joined: &[&str],
    retirements: &Retirements,
) {
    for old in left
        .iter()
        .filter(|old| !joined.iter().any(|new| retirements.leads_to(old, new)))
    {
        switches.extend(
            joined
                .iter()
                .map(|new| ((*old).to_owned(), (*new).to_owned())),
        );
    }
}
