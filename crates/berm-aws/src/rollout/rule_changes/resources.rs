//! Gives the rule resources that the plan creates or changes their rules.

use super::in_place;
use super::ledger::RuleLedger;
use crate::fields::text;
use crate::rollout::adoption::Takeovers;
use crate::rollout::holdings::Edit;
use crate::rollout::permission::Permission;
use crate::rollout::temporary::{own_arguments, rule_id, with_id};
use crate::rollout::work::{Milestone, Work};
use crate::rules::MANY_PEERS;
use berm_address::ResourceInstance;
use berm_config::NodeId;
use berm_plan::{Action, Apply, Change, Op, Source, Target};
use berm_traffic::StageKind;
use std::collections::HashSet;

pub fn supply(ledger: &mut RuleLedger, takeovers: &Takeovers) {
    let holdings = ledger.holdings;
    let late = Lateness::of(ledger);
    for edit in holdings
        .edits
        .iter()
        .filter(|edit| edit.change.action != Action::Delete)
    {
        let change = edit.change;
        match (&edit.after, takeovers.get(&change.address)) {
            (Some(after), Some(existing)) => take_over(ledger, change, after, existing, Vec::new()),
            (Some(after), None) if change.action == Action::Update => {
                in_place::change(ledger, edit, after)
            }
            (Some(after), None) if late.is_too_late(ledger, change, after) => {
                create_ahead(ledger, change, after)
            }
            _ if change.action.creates() => create(ledger, edit),
            _ => {}
        }
    }
}

/// Tells the rules that a successor needs before members move there, and that the configuration puts after such a move.
struct Lateness {
    switching_blocks: HashSet<NodeId>,
    /// What the rules of the retired groups, and for them, become.
    copies: HashSet<Permission>,
}

impl Lateness {
    fn of(ledger: &RuleLedger) -> Self {
        let mut switching_blocks = HashSet::new();
        for work in ledger
            .list
            .works
            .iter()
            .filter(|work| work.kind == StageKind::Switch)
        {
            for milestone in &work.provides {
                if let Milestone::Block(block) = milestone {
                    switching_blocks.insert(*block);
                }
            }
        }
        let retirements = ledger.retirements;
        let existing = ledger.holdings.existing.keys();
        let retired = existing.filter(|old| old.groups().any(|id| retirements.is_going(id)));
        Self {
            switching_blocks,
            copies: retired
                .map(|old| old.renamed(|id| retirements.finally(id)))
                .collect(),
        }
    }

    /// A rule that allows something new keeps its place, since the user may have meant it to wait.
    fn is_too_late(
        &self,
        ledger: &RuleLedger,
        change: &Change,
        permissions: &[Permission],
    ) -> bool {
        let graph = ledger.context.object_reader.graph();
        let Some(block) = graph.resource(&change.address.config()) else {
            return false;
        };
        permissions
            .iter()
            .all(|permission| self.copies.contains(permission))
            && graph
                .upstream_resources(block)
                .iter()
                .any(|upstream| self.switching_blocks.contains(upstream))
    }
}

/// The planned create makes the resource's rules, except those that it has already.
fn create(ledger: &mut RuleLedger, edit: &Edit) {
    let change = edit.change;
    let after = ledger.context.after(change);
    let mut work = Work::new(StageKind::Widen, format!("{} is created", change.address));
    let mut apply = Apply::new(change.address.clone());
    for permission in edit.after.iter().flatten() {
        let Some(wish) = ledger.holdings.wanted.get(permission) else {
            continue;
        };
        ledger.note_grant(permission, &wish.details, &mut work);
        let object = ledger.list.temporary_rule(permission, &wish.details);
        apply.releases.push(object.address.clone());
        work.stored_ahead.push(object);
        ledger.note_staying(permission, &wish.details);
    }
    // AWS would refuse these as duplicates, so they are left out of the create.
    for kept in &edit.kept {
        ledger.store_now(&kept.permission);
        apply.releases.extend(ledger.temporary_of(&kept.permission));
        apply
            .existing_items
            .push((kept.argument.into(), kept.item.clone()));
        work.is_required = true;
    }
    // What is removed from its group waits for it, even if its rules are not known.
    if let Some(group) = text(after, "security_group_id") {
        work.links.push(group.to_owned());
        work.provides.push(Milestone::Filled(group.to_owned()));
    }
    work.add_apply(ledger.context, change, apply);
    ledger.list.push(work);
}

/// Steps make the rules, and the resource takes them over when its turn comes.
fn create_ahead(ledger: &mut RuleLedger, change: &Change, permissions: &[Permission]) {
    let after = ledger.context.after(change);
    let kind = change.address.kind();
    let target = |address, source| Target {
        address,
        provider: change.provider.clone(),
        source,
    };
    if &**kind == MANY_PEERS {
        let object = with_id(after, rule_id(&format!("{permissions:?}")));
        let existing = target(change.address.clone(), Source::Described(object));
        return take_over(ledger, change, permissions, &existing, Vec::new());
    }
    // This type finds its rule by an id that AWS chooses, so the rule is made and stored as one of the type.
    let address = ledger.list.addresses.fresh(kind, &change.provider);
    for permission in permissions {
        let Some(wish) = ledger.holdings.wanted.get(permission) else {
            continue;
        };
        let mut work = ledger.addition(permission, &wish.details, true, false);
        for (op, _) in &mut work.steps {
            let target = target(address.clone(), Source::Described(own_arguments(after)));
            *op = Op::Create {
                target,
                is_stored: true,
                withheld: None,
            };
        }
        work.provides
            .push(Milestone::Supplied(change.address.clone()));
        ledger.list.push(work);
    }
    take_over(
        ledger,
        change,
        permissions,
        &target(address.clone(), Source::Stored),
        vec![address],
    );
}

fn take_over(
    ledger: &mut RuleLedger,
    change: &Change,
    permissions: &[Permission],
    existing: &Target,
    releases: Vec<ResourceInstance>,
) {
    let mut apply = Apply {
        takes_over: Some(existing.clone()),
        releases,
        ..Apply::new(change.address.clone())
    };
    for permission in permissions {
        let Some(wish) = ledger.holdings.wanted.get(permission) else {
            continue;
        };
        if ledger.live.contains_key(permission) {
            ledger.store_now(permission);
            // The provider reads the description of only one of a resource's rules, and would not notice the others.
            if permissions.len() > 1
                && let Some(mut work) = ledger.new_description(permission, &wish.details)
            {
                work.provides
                    .push(Milestone::Supplied(change.address.clone()));
                ledger.list.push(work);
            }
        } else {
            let mut work = ledger.addition(permission, &wish.details, true, false);
            work.provides
                .push(Milestone::Supplied(change.address.clone()));
            ledger.list.push(work);
        }
        apply.releases.extend(ledger.temporary_of(permission));
    }
    let mut work = Work::applying(ledger.context, StageKind::Widen, change, apply);
    // The resource is stored as having all its rules, so they must exist by then.
    work.needs.push(Milestone::Supplied(change.address.clone()));
    work.links.extend(
        permissions
            .iter()
            .map(|permission| permission.group.clone()),
    );
    work.is_required = true;
    ledger.list.push(work);
}
