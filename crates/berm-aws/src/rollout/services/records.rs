//! DNS records. The provider's update changes a record's values, and even its type, in one batch.

use super::survey::push;
use crate::account_region::unchecked;
use crate::fields::{integer, text};
use crate::rollout::context::Context;
use crate::rollout::parts::{Part, PartHolding, PartLedger, PartWisher, RECORD};
use crate::rollout::temporary::is_temporary;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, Review};
use berm_plan::{Action, Change, Op, list_subjects};
use berm_provider::ImportTarget;
use berm_traffic::{Layer, StageKind};
use berm_value::Value;
use std::collections::BTreeMap;

/// The zone and the name of a record, in one spelling.
fn owner_name(record: &Value) -> Option<String> {
    Some(format!(
        "{} {}",
        text(record, "zone_id")?,
        text(record, "name")?.trim_end_matches('.').to_lowercase()
    ))
}

/// What two records that give a name its address have in common, if one is to become the other.
pub fn address_record_key(resource_type: &str, record: &Value) -> Option<Vec<String>> {
    if !RECORD.is(resource_type) || !matches!(text(record, "type")?, "A" | "AAAA" | "CNAME") {
        return None;
    }
    Some(vec![
        owner_name(record)?,
        text(record, "set_identifier")
            .unwrap_or_default()
            .to_owned(),
    ])
}

pub fn propose(context: &Context, list: &mut Worklist) {
    let ledger = PartLedger::of(context, &[&RECORD], &|_| false);
    let mut handed_on = Vec::new();
    for holding in ledger
        .holdings
        .values()
        .filter(|holding| holding.changes_owner())
    {
        handed_on.extend(holding.leaving.iter().map(|owner| owner.slot()));
        if let Some(mut work) = holding.hand_on(context, false, list) {
            work.is_required = true;
            push(work, list);
        }
    }
    let mut by_name: BTreeMap<String, Vec<&Change>> = BTreeMap::new();
    for change in context.changes(|kind| RECORD.is(kind)) {
        let is_retyped = change.action.is_replace()
            && !handed_on.contains(&change.slot())
            && retype(context, change, list);
        let is_plain = is_retyped
            || matches!(
                change.action,
                Action::Create | Action::Update | Action::Delete
            );
        if let Some(name) = owner_name(&change.before).or_else(|| owner_name(&change.after))
            && is_plain
            && !handed_on.contains(&change.slot())
        {
            by_name.entry(name).or_default().push(change);
        }
    }
    for (name, changes) in by_name {
        order_around_cname(&name, &changes, list);
    }
}

/// Has the record change its type in one batch. Returns whether that is what its replacement is for.
///
/// Some versions 6 of the provider plan a replacement for that, though their update does it as all others do.
fn retype(context: &Context, change: &Change, list: &mut Worklist) -> bool {
    let after = context.after(change);
    let key = address_record_key(RECORD.name, &change.before);
    let is_only_type = change
        .replace_paths
        .iter()
        .all(|path| path.to_string().trim_start_matches('.') == "type");
    if key.is_none()
        || key != address_record_key(RECORD.name, after)
        || change.replace_paths.is_empty()
        || !is_only_type
    {
        return false;
    }
    let holding = PartHolding {
        existing: Some(Part::of_resource(&RECORD, &change.provider, &change.before)),
        leaving: vec![change],
        wanted: Some((
            Part::of_resource(&RECORD, &change.provider, after),
            PartWisher::Resource(change),
        )),
        ..PartHolding::default()
    };
    let Some(mut work) = holding.hand_on(context, false, list) else {
        return false;
    };
    for (op, _) in &mut work.steps {
        if let Op::Apply(apply) = op {
            apply.updated_in_place.push("type".into());
        }
    }
    work.is_required = true;
    push(work, list);
    true
}

/// A CNAME cannot share its name with any other record. So the others go before it comes, and come after it has gone.
fn order_around_cname(name: &str, changes: &[&Change], list: &mut Worklist) {
    let is_cname = |record: &Value| text(record, "type") == Some("CNAME");
    let comes_or_goes = |change: &&Change| is_cname(&change.before) != is_cname(&change.after);
    if changes.len() < 2 || !changes.iter().any(comes_or_goes) {
        return;
    }
    let turn = |number: usize| Milestone::Turn(name.into(), number);
    for change in changes {
        if change.action == Action::Delete {
            let mut work = Work::deleting(StageKind::Switch, change);
            work.provides.push(turn(0));
            work.is_required = true;
            push(work, list);
        } else if let Some(work) = list.applying(change, Layer::Services, StageKind::Switch) {
            // Deletes, then changes of type, then creates: each clears the name for the next.
            let number = if change.action == Action::Create {
                2
            } else {
                1
            };
            work.needs.extend((0..number).map(turn));
            work.provides.push(turn(number));
            work.is_required = true;
        }
    }
}

/// Imports a record whose create or change of type was cut off. The provider waits long for each, so that is likely.
pub async fn find_half_made(context: &Context<'_>, review: &mut Review) {
    for change in context
        .changes(|kind| RECORD.is(kind))
        .into_iter()
        .filter(|change| change.action == Action::Create)
    {
        let is_lost = context.plan().drift.iter().any(|drift| {
            RECORD.is(drift.address.kind())
                && drift.action == Action::Delete
                && owner_name(&drift.before) == owner_name(&change.after)
                && text(&drift.before, "type") != text(&change.after, "type")
        });
        let parts = RECORD
            .key
            .iter()
            .filter_map(|name| text(&change.after, name));
        let id = parts.collect::<Vec<_>>().join("_");
        // An import shows its id, so a secret one is not looked for.
        let is_known = RECORD.key.iter().all(|name| {
            change
                .after
                .get(name)
                .is_none_or(|part| part.is_known() && !part.marks().is_secret())
        });
        // Without a trace of an earlier run, a record of that name may be someone else's.
        if !is_known || !(is_lost || context.object_reader.is_in_doubt(&change.address)) {
            continue;
        }
        match context
            .object_reader
            .fetch(&change.provider, RECORD.name, ImportTarget::Id(&id))
            .await
        {
            Ok(Some(_)) => _ = review.imports.insert(change.address.clone(), id),
            Ok(None) => {}
            Err(problems) => review.diagnostics.push(unchecked(
                &format!("whether {} exists", change.address),
                &problems,
            )),
        }
    }
}

/// Has the draft made again with each record whose change of type was cut off, and that the configuration no longer
/// wants with that type. It would stay behind, and keep the record from before from being made again.
pub async fn find_retyped(context: &Context<'_>, list: &mut Worklist<'_>, review: &mut Review) {
    let records = context.changes(|kind| RECORD.is(kind));
    for lost in &context.plan().drift {
        // Only a rollout that was about to change a record has it at such an address.
        if lost.action != Action::Delete || !is_temporary(&lost.address) {
            continue;
        }
        let Some(key) = address_record_key(lost.address.kind(), &lost.before) else {
            continue;
        };
        // These could not exist beside the lost record, so they are nobody else's.
        let successors: &[&str] = match text(&lost.before, "type") {
            Some("CNAME") => &["A", "AAAA"],
            _ => &["CNAME"],
        };
        for successor in successors {
            let is_successor = |record: &Value| {
                text(record, "type") == Some(successor)
                    && address_record_key(RECORD.name, record).as_ref() == Some(&key)
            };
            let is_known = records
                .iter()
                .any(|change| is_successor(&change.before) || is_successor(&change.after));
            if is_known {
                continue;
            }
            match look_up(context, lost, successor).await {
                Ok(Some(record)) => match context.object_reader.to_stored(
                    &lost.provider,
                    RECORD.name,
                    record.value(),
                ) {
                    Ok((provider, stored)) => {
                        let address = list.addresses.fresh(RECORD.name, &lost.provider);
                        review.revisions.found.push((address, provider, stored));
                    }
                    Err(error) => review.diagnostics.push(error),
                },
                Ok(None) => {}
                Err(problems) => review.diagnostics.push(unchecked(
                    "for a record that an earlier apply has changed",
                    &problems,
                )),
            }
        }
    }
}

/// The record that differs from the `lost` one in its type. One with a sensitive name is not looked for.
async fn look_up(
    context: &Context<'_>,
    lost: &Change,
    record_type: &str,
) -> Result<Option<Handle>, Diagnostics> {
    let mut parts = Vec::new();
    for name in RECORD.key {
        if lost
            .before
            .get(name)
            .is_some_and(|part| part.marks().is_secret())
        {
            return Ok(None);
        }
        if *name == "type" {
            parts.push(record_type);
        } else {
            parts.extend(text(&lost.before, name));
        }
    }
    let id = parts.join("_");
    context
        .object_reader
        .fetch(&lost.provider, RECORD.name, ImportTarget::Id(&id))
        .await
}

pub fn cached_answers(context: &Context) -> Option<Diagnostic> {
    let mut records = Vec::new();
    for change in context.changes(|kind| RECORD.is(kind)) {
        let differs = |name: &&str| change.before.get(name) != change.after.get(name);
        if change.before.is_null()
            || change.after.is_null()
            || !["type", "records", "alias"].iter().any(differs)
        {
            continue;
        }
        let is_secret = change
            .before
            .get("ttl")
            .is_some_and(|ttl| ttl.marks().is_secret());
        records.push(match integer(&change.before, "ttl") {
            Some(ttl) if ttl > 0 && !is_secret => format!("{} ({ttl} seconds)", change.address),
            _ => change.address.to_string(),
        });
    }
    let detail = format!(
        "Resolvers keep the old answer until its TTL ends, and berm does not wait for that: {}. What the old answer \
         leads to should work for so long.",
        list_subjects(&records)
    );
    (!records.is_empty())
        .then(|| Diagnostic::warning("DNS answers change only as caches expire", detail))
}
