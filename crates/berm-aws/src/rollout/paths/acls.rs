//! The entries of network ACLs, whose order decides, and which no call changes in place.

use super::facts::{Facts, push};
use super::routes::{hand_on, let_go, propose_holding, setting_of_part};
use crate::network::Setting;
use crate::rollout::context::Context;
use crate::rollout::parts::{ACL_ENTRY, PartHolding, PartLedger, Verdict};
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_traffic::{AclEntry, AclList, AclStep, Claim, Direction, Fact, Id, order_acl};
use berm_value::Value;
use std::collections::{BTreeMap, HashMap};

/// One direction of one ACL.
#[derive(Default)]
struct List<'l> {
    holdings: BTreeMap<i64, &'l PartHolding<'l>>,
    /// By number, before the plan and after it.
    claims: BTreeMap<i64, [Vec<&'l Claim>; 2]>,
}

pub fn propose(context: &Context, ledger: &PartLedger, facts: &mut Facts, worklist: &mut Worklist) {
    let mut lists: BTreeMap<(Id, Direction), List> = BTreeMap::new();
    for ((kind, ..), holding) in &ledger.holdings {
        let part = holding
            .existing
            .as_ref()
            .or(holding.wanted.as_ref().map(|(part, _)| part));
        if *kind == ACL_ENTRY.name
            && let Some(Setting::AclEntry(acl, direction, number)) =
                part.and_then(|part| setting_of_part(part, facts, worklist))
        {
            lists
                .entry((acl, direction))
                .or_default()
                .holdings
                .insert(number, holding);
        }
    }
    for (setting, claims) in facts.settings() {
        if let Setting::AclEntry(acl, direction, number) = setting
            && let Some(list) = lists.get_mut(&(acl.clone(), *direction))
        {
            list.claims.insert(*number, claims.clone());
        }
    }
    for ((acl, direction), list) in lists {
        match list.order() {
            Some(steps) => list.follow(context, &steps, &format!("{acl} {direction:?}"), worklist),
            // The traffic model then finds the least harmful order, and the plan says what that may do.
            None => {
                for holding in list.holdings.values() {
                    propose_holding(context, holding, facts, worklist);
                }
                continue;
            }
        }
        for [before, after] in list.claims.into_values() {
            facts.take_removed(before);
            facts.take_added(after);
        }
    }
}

impl List<'_> {
    /// A safe order for the entries. `None` if there is none, if an entry is in doubt, or if the ledger lacks one that
    /// changes.
    fn order(&self) -> Option<Vec<AclStep>> {
        let mut before = AclList::new();
        let mut after = AclList::new();
        for (number, [old, new]) in &self.claims {
            let old = entry(old)?;
            let new = entry(new)?;
            let verdict = self
                .holdings
                .get(number)
                .map_or(Verdict::Stays, |holding| holding.verdict(old == new));
            let expected = match (&old, &new) {
                _ if old == new => Verdict::Stays,
                (None, _) => Verdict::Added,
                (_, None) => Verdict::Removed,
                _ => Verdict::Remade,
            };
            // An order found for other changes than those which will run would prove nothing.
            if verdict != expected {
                return None;
            }
            before.extend(old.map(|entry| (*number, entry)));
            after.extend(new.map(|entry| (*number, entry)));
        }
        order_acl(&before, &after)
    }

    /// `name` tells this list's milestones from those of others.
    fn follow(&self, context: &Context, steps: &[AclStep], name: &str, worklist: &mut Worklist) {
        let milestone = |position: usize| Milestone::Turn(name.into(), position);
        let mut removals_of_copies: HashMap<i64, Work> = HashMap::new();
        for (position, step) in steps.iter().enumerate() {
            let work = match step.copy_of {
                Some(original) if step.is_addition => {
                    let Some([addition, removal]) =
                        self.copy(context, original, step.number, worklist)
                    else {
                        continue;
                    };
                    removals_of_copies.insert(step.number, removal);
                    Some(addition)
                }
                Some(_) => removals_of_copies.remove(&step.number),
                None => self.change(context, step, worklist),
            };
            let Some(mut work) = work else { continue };
            work.needs
                .extend(step.waits_for.iter().copied().map(milestone));
            work.provides.push(milestone(position));
            push(work, worklist);
        }
        // An entry that no step touches may still get another owner.
        for (number, holding) in &self.holdings {
            if !steps.iter().any(|step| step.number == *number) {
                let before = self
                    .claims
                    .get(number)
                    .map_or(&[][..], |[before, _]| before);
                hand_on(context, holding, before, worklist);
            }
        }
    }

    fn change(&self, context: &Context, step: &AclStep, worklist: &mut Worklist) -> Option<Work> {
        let holding = self.holdings.get(&step.number)?;
        let [before, after] = self.claims.get(&step.number)?;
        let owned = |claims: &[&Claim]| claims.iter().copied().cloned().collect();
        if step.is_addition {
            let mut work = holding.add(context, worklist)?;
            work.exchange(Vec::new(), owned(after));
            return Some(work);
        }
        let mut work = holding.remove(context, worklist)?;
        work.exchange(owned(before), Vec::new());
        let_go(holding, &mut work);
        Some(work)
    }

    /// The work that adds a copy of the new entry `original` under `number`, and the work that removes it.
    fn copy(
        &self,
        context: &Context,
        original: i64,
        number: i64,
        worklist: &mut Worklist,
    ) -> Option<[Work; 2]> {
        let holding = self.holdings.get(&original)?;
        let part = holding
            .wanted
            .as_ref()
            .map(|(part, _)| part)
            .or(holding.existing.as_ref())?;
        let [_, after] = self.claims.get(&original)?;
        let mut claim = (*after.first()?).clone();
        let subject = format!(
            "a copy of entry {original} of {} as entry {number}",
            claim.source
        );
        if let Fact::AclEntry { number: own, .. } = &mut claim.fact {
            *own = number;
        }
        let copy = part.with("rule_number", Value::number(number));
        let [mut addition, mut removal] = copy.temporary(context, &subject, worklist)?;
        addition.exchange(Vec::new(), vec![claim.clone()]);
        removal.exchange(vec![claim], Vec::new());
        // The ACL is read again once all is done, and must not show the copy then.
        removal.provides.extend(
            holding
                .listed_by
                .map(|acl| Milestone::Edited(acl.address.to_string())),
        );
        Some([addition, removal])
    }
}

/// The entry under one number, if there is one. `None` if it is not known for certain.
fn entry(claims: &[&Claim]) -> Option<Option<AclEntry>> {
    match claims {
        [] => Some(None),
        [
            Claim {
                fact:
                    Fact::AclEntry {
                        services,
                        range,
                        allows,
                        ..
                    },
                doubt: None,
                ..
            },
        ] => Some(Some(AclEntry {
            services: services.clone(),
            range: range.known()?,
            allows: *allows,
        })),
        _ => None,
    }
}
