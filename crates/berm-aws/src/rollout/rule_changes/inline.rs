//! The rules that groups list. The provider would revoke before it authorizes, and do both for a new description.

use super::ledger::RuleLedger;
use crate::rollout::holdings::{Wisher, has_known_lists};
use crate::rollout::permission::{Details, Permission};
use crate::rollout::work::{Milestone, Work};
use crate::rules::DIRECTIONS;
use berm_plan::{Action, Apply, Change, Op, Source, Target};
use berm_traffic::StageKind;

pub fn supply(ledger: &mut RuleLedger) {
    for (permission, wish) in &ledger.holdings.wanted {
        let Wisher::Inline(group) = wish.by else {
            continue;
        };
        if group.action == Action::Update && has_known_lists(ledger.context.after(group)) {
            supply_rule(ledger, group, permission, &wish.details);
        } else if group.action.creates() && !ledger.live.contains_key(permission) {
            ledger.note_staying(permission, &wish.details);
        }
    }
}

fn supply_rule<'a>(
    ledger: &mut RuleLedger<'_, 'a, '_>,
    group: &'a Change,
    permission: &Permission,
    details: &Details,
) {
    let work = if ledger.live.contains_key(permission) {
        ledger.new_description(permission, details)
    } else {
        Some(ledger.addition(permission, details, false, false))
    };
    let Some(mut work) = work else { return };
    work.provides.extend([
        Milestone::Supplied(group.address.clone()),
        Milestone::Edited(permission.group.clone()),
    ]);
    ledger.edit_inline(group, false);
    ledger.list.push(work);
}

/// The group's own update leaves its lists alone. What depends on the group waits only for the rules that it gains.
pub fn finish(ledger: &mut RuleLedger) {
    let context = ledger.context;
    for (address, (group, is_required)) in std::mem::take(&mut ledger.edited) {
        let id = context.id_after(group).unwrap_or_default().to_owned();
        let lists = DIRECTIONS
            .into_iter()
            .filter(|name| context.written(address, name).is_some());
        let apply = Apply {
            withheld: lists.map(Into::into).collect(),
            ..Apply::new(address.clone())
        };
        let mut update = Work::applying(context, StageKind::Widen, group, apply);
        update.needs.push(Milestone::Supplied(address.clone()));
        update.provides.push(Milestone::Edited(id.clone()));
        update.links.push(id.clone());
        update.is_required = is_required;
        ledger.list.push(update);
        // The update has stored the lists as they were, so they are read once every edit is made.
        let mut read = Work::new(StageKind::Narrow, format!("{address} is read"));
        let target = Target {
            address: address.clone(),
            provider: group.provider.clone(),
            source: Source::Stored,
        };
        read.steps.push((Op::Refresh(target), String::new()));
        read.needs.push(Milestone::Edited(id.clone()));
        read.links.push(id);
        ledger.list.push(read);
    }
}
