//! Prefix lists and their entries.

use super::context::Context;
use super::temporary::{is_temporary, with_id};
use super::work::{Milestone, Work, Worklist};
use crate::fields::{items, text};
use crate::rules::{PREFIX_LIST, PREFIX_LIST_ENTRY};
use berm_plan::{Action, Apply, Change, Source, Target};
use berm_traffic::{Claim, Fact, Range, StageKind, Unchecked};
use berm_value::Value;
use std::collections::{BTreeMap, HashMap, HashSet};

type ListEntry<'v> = (&'v str, &'v str);

/// What the lists themselves say of their entries.
#[derive(Default)]
struct ListedEntries<'a> {
    /// Those that AWS has before the plan.
    existing: HashSet<ListEntry<'a>>,
    /// Those that a list declares inline after the plan.
    inline: HashSet<ListEntry<'a>>,
    /// Those that the update of an inline list takes out, whichever resource owns them.
    pushed_out: HashSet<ListEntry<'a>>,
}

pub fn propose(context: &Context, list: &mut Worklist) {
    let entries = context.changes(|kind| kind == PREFIX_LIST_ENTRY);
    let listed = create_and_update_lists(context, &entries, list);
    change_entries(context, &entries, &listed, list);
    for change in context.changes(|kind| kind == PREFIX_LIST) {
        if change.action.deletes() {
            delete_list(change, list);
        }
    }
}

/// `entries` are the changes of the entries that are resources of their own.
fn create_and_update_lists<'a>(
    context: &Context<'a>,
    entries: &[&'a Change],
    list: &mut Worklist,
) -> ListedEntries<'a> {
    let mut found = ListedEntries::default();
    for change in context.changes(|kind| kind == PREFIX_LIST) {
        found.existing.extend(listed(&change.before));
        if context
            .written(&change.address, "entry")
            .is_some_and(|entries| entries.children().next().is_some())
        {
            found.inline.extend(listed(context.after(change)));
        }
        if change.action.creates() {
            create_list(context, change, list);
        }
        if change.action == Action::Update {
            let dropped = dropped_entries(context, change);
            let mut owners = entries.to_vec();
            owners.retain(|owner| {
                owner.action == Action::Delete
                    && entry(&owner.before).is_some_and(|old| dropped.contains(&old))
            });
            update_list(context, change, &owners, list);
            found.pushed_out.extend(dropped);
        }
    }
    found
}

/// Proposes the work on the entries that are resources of their own.
fn change_entries(
    context: &Context,
    entries: &[&Change],
    listed: &ListedEntries,
    list: &mut Worklist,
) {
    let kept = entries
        .iter()
        .filter(|change| !change.action.deletes() || is_made_again(context, change));
    let kept: HashSet<ListEntry> = kept.filter_map(|change| entry(&change.before)).collect();
    let remade: HashSet<ListEntry> = entries
        .iter()
        .filter(|change| change.action.creates())
        .filter_map(|change| entry(context.after(change)))
        .collect();
    let given_up: HashSet<ListEntry> = entries
        .iter()
        .filter(|change| change.action.deletes())
        .filter_map(|change| entry(&change.before))
        .collect();
    for change in entries {
        if is_made_again(context, change) {
            remake_entry(context, change, list);
            continue;
        }
        // A stop has left the entry with two owners, and the temporary one must not take it out.
        if is_temporary(&change.address)
            && entry(&change.before).is_some_and(|old| kept.contains(&old))
        {
            list.releases.push(change.slot());
            continue;
        }
        // AWS has no room for an entry twice, so one that goes to another resource keeps its usual order.
        if let Some(new) = entry(context.after(change))
            .filter(|new| change.action.creates() && !given_up.contains(new))
        {
            // An entry that exists may be someone else's, unless an earlier run may have made it.
            let may_take_over = context.adopt || context.object_reader.is_in_doubt(&change.address);
            create_entry(
                context,
                change,
                new,
                listed.existing.contains(&new) && may_take_over,
                list,
            );
        }
        let Some(old) =
            entry(&change.before).filter(|old| change.action.deletes() && !remade.contains(old))
        else {
            continue;
        };
        // The list's own call takes it out, and a second call would fail.
        if listed.pushed_out.contains(&old) && change.action == Action::Delete {
            list.releases.push(change.slot());
            continue;
        }
        // The list now declares it, so its resource must not take it out.
        if listed.inline.contains(&old) {
            list.releases.push(change.slot());
            let stated = list.stated_before(&change.slot().to_string());
            let facts: Vec<Fact> = stated.iter().map(|claim| claim.fact.clone()).collect();
            list.handed_on.extend(facts);
            continue;
        }
        delete_entry(change, old, list);
    }
}

fn delete_entry(change: &Change, (id, _): ListEntry, list: &mut Worklist) {
    let mut work = Work::deleting(StageKind::Narrow, change);
    let stated = list.stated_before(&change.slot().to_string());
    work.removes = stated.iter().map(|claim| claim.fact.clone()).collect();
    work.provides.push(Milestone::Unused(id.to_owned()));
    work.links.push(id.to_owned());
    work.list_room = Some((id.to_owned(), -1));
    list.push(work);
}

fn delete_list(change: &Change, list: &mut Worklist) {
    let Some(id) = text(&change.before, "id") else {
        return;
    };
    let mut work = Work::deleting(StageKind::Narrow, change);
    work.removes = entries_of(list.stated_before(&change.slot().to_string()))
        .map(|claim| claim.fact.clone())
        .collect();
    // AWS deletes no list that a rule or a route names.
    work.needs.push(Milestone::Unused(id.to_owned()));
    work.links.push(id.to_owned());
    list.push(work);
}

/// The ranges that the provider takes out of a list and puts back, by the id of the list.
pub fn rewritten_entries<'a>(context: &Context<'a>) -> BTreeMap<&'a str, Vec<&'a Value>> {
    let mut rewritten: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for change in context.changes(|kind| kind == PREFIX_LIST || kind == PREFIX_LIST_ENTRY) {
        let (list, ranges) = if &**change.address.kind() == PREFIX_LIST {
            (text(&change.before, "id"), with_new_description(change))
        } else if is_made_again(context, change) {
            (
                text(&change.before, "prefix_list_id"),
                Vec::from_iter(change.before.get("cidr")),
            )
        } else {
            continue;
        };
        if let Some(list) = list
            && !ranges.is_empty()
        {
            rewritten.entry(list).or_default().extend(ranges);
        }
    }
    rewritten
}

/// Twins cover such an entry only in the groups that the state has.
pub fn uncovered(context: &Context, list: &Worklist) -> Vec<Unchecked> {
    let reason = "an entry is taken out and put back, which groups and routes of other states that name the list miss";
    let lists = rewritten_entries(context).into_keys();
    lists
        .map(|id| Unchecked::Resource {
            address: list.name(id).into(),
            reason: reason.to_owned(),
        })
        .collect()
}

/// The ranges of the inline entries whose description an update changes.
fn with_new_description(change: &Change) -> Vec<&Value> {
    if change.action != Action::Update {
        return Vec::new();
    }
    let entries = items(&change.after, "entry").iter();
    let described: HashMap<_, _> = entries
        .map(|entry| (text(entry, "cidr"), text(entry, "description")))
        .collect();
    let is_rewritten = |old: &&Value| {
        described
            .get(&text(old, "cidr"))
            .is_some_and(|new| *new != text(old, "description"))
    };
    items(&change.before, "entry")
        .iter()
        .filter(is_rewritten)
        .filter_map(|old| old.get("cidr"))
        .collect()
}

/// Whether an entry's resource is replaced by one for the same range, as for a new description.
fn is_made_again(context: &Context, change: &Change) -> bool {
    let old = entry(&change.before);
    change.action.is_replace() && old.is_some() && old == entry(context.foresight.after(change))
}

fn remake_entry(context: &Context, change: &Change, list: &mut Worklist) {
    let Some((id, range)) = entry(&change.before) else {
        return;
    };
    let mut work = Work::deleting(StageKind::Switch, change);
    work.activity = format!("{} is replaced", change.address);
    let object = with_id(
        context.foresight.after(change),
        Value::string(format!("{id},{range}")),
    );
    let address = list.addresses.fresh(PREFIX_LIST_ENTRY, &change.provider);
    work.add_apply(
        context,
        change,
        Apply {
            releases: vec![address.clone()],
            ..Apply::new(change.address.clone())
        },
    );
    work.stored_ahead.push(Target {
        address,
        provider: change.provider.clone(),
        source: Source::Described(object),
    });
    work.adds = list.stated_after(&change.address.to_string()).to_vec();
    // The entry is gone for a moment, which both adding and removing it tells the model.
    work.removes = work.adds.iter().map(|claim| claim.fact.clone()).collect();
    work.links.push(id.to_owned());
    work.is_required = true;
    list.push(work);
}

fn entry(value: &Value) -> Option<ListEntry<'_>> {
    text(value, "prefix_list_id").zip(text(value, "cidr"))
}

fn listed(list: &Value) -> impl Iterator<Item = ListEntry<'_>> {
    items(list, "entry")
        .iter()
        .filter_map(|entry| text(list, "id").zip(text(entry, "cidr")))
}

/// The entries that a list has before its update, and not after it.
fn dropped_entries<'a>(context: &Context<'a>, change: &'a Change) -> HashSet<ListEntry<'a>> {
    let after = context.after(change);
    // A list that is not wholly known may keep any of its entries.
    if !after.get("entry").is_some_and(Value::is_wholly_known) {
        return HashSet::new();
    }
    let kept: HashSet<ListEntry> = listed(after).collect();
    listed(&change.before)
        .filter(|old| !kept.contains(old))
        .collect()
}

fn entries_of(claims: &[Claim]) -> impl Iterator<Item = &Claim> {
    claims
        .iter()
        .filter(|claim| matches!(claim.fact, Fact::PrefixListEntry { .. }))
}

fn create_list(context: &Context, change: &Change, list: &mut Worklist) {
    let mut work = Work::applying(
        context,
        StageKind::Widen,
        change,
        Apply::new(change.address.clone()),
    );
    work.adds = list.stated_after(&change.address.to_string()).to_vec();
    work.links
        .extend(text(context.foresight.after(change), "id").map(str::to_owned));
    list.push(work);
}

/// The provider adds and removes entries in one call. It first takes out those whose description changes.
///
/// `owners` are the resources of entries that the update takes out.
fn update_list(context: &Context, change: &Change, owners: &[&Change], list: &mut Worklist) {
    let source = change.address.to_string();
    let mut before: Vec<Claim> = entries_of(list.stated_before(&source)).cloned().collect();
    for owner in owners {
        before.extend(entries_of(list.stated_before(&owner.slot().to_string())).cloned());
    }
    let after: Vec<Claim> = entries_of(list.stated_after(&source)).cloned().collect();
    let id = text(&change.before, "id").unwrap_or_default();
    let lacks =
        |claims: &[Claim], claim: &Claim| claims.iter().all(|other| other.fact != claim.fact);
    let added: Vec<Claim> = after
        .iter()
        .filter(|claim| lacks(&before, claim))
        .cloned()
        .collect();
    let removed: Vec<&Claim> = before
        .iter()
        .filter(|claim| lacks(&after, claim) && !list.is_wanted(&claim.fact))
        .collect();
    let ranges = with_new_description(change)
        .into_iter()
        .filter_map(|range| range.as_str()?.parse().ok());
    let facts: Vec<Fact> = ranges
        .map(|range| Fact::PrefixListEntry {
            list: list.model_id(id),
            range: Range::Known(range),
        })
        .collect();
    let rewritten: Vec<Claim> = after
        .iter()
        .filter(|claim| facts.contains(&claim.fact))
        .cloned()
        .collect();
    let kind = match (added.is_empty(), removed.is_empty()) {
        _ if !rewritten.is_empty() => StageKind::Switch,
        (true, true) => return,
        (false, true) => StageKind::Widen,
        (true, false) => StageKind::Narrow,
        (false, false) => StageKind::Switch,
    };
    let mut work = Work::applying(context, kind, change, Apply::new(change.address.clone()));
    for old in &removed {
        work.meanwhile
            .extend(added.iter().filter_map(|new| overlap(old, new)));
    }
    work.removes = removed
        .into_iter()
        .map(|claim| claim.fact.clone())
        .collect();
    work.adds = added;
    work.removes
        .extend(rewritten.iter().map(|claim| claim.fact.clone()));
    work.adds.extend(rewritten);
    work.links.push(id.to_owned());
    list.push(work);
}

/// The range that two entries have in common. The list holds it throughout the call that exchanges them.
fn overlap(old: &Claim, new: &Claim) -> Option<Claim> {
    let Fact::PrefixListEntry {
        list,
        range: old_range,
    } = &old.fact
    else {
        return None;
    };
    let Fact::PrefixListEntry {
        range: new_range, ..
    } = &new.fact
    else {
        return None;
    };
    let common = old_range.known()?.intersection(new_range.known()?)?;
    Some(Claim {
        fact: Fact::PrefixListEntry {
            list: list.clone(),
            range: Range::Known(common),
        },
        hides_ranges: old.hides_ranges || new.hides_ranges,
        ..new.clone()
    })
}

fn create_entry(
    context: &Context,
    change: &Change,
    (id, range): ListEntry,
    takes_over: bool,
    list: &mut Worklist,
) {
    let mut apply = Apply::new(change.address.clone());
    let object = with_id(
        context.foresight.after(change),
        Value::string(format!("{id},{range}")),
    );
    let described = |address| Target {
        address,
        provider: change.provider.clone(),
        source: Source::Described(object.clone()),
    };
    let temporary = list.addresses.fresh(PREFIX_LIST_ENTRY, &change.provider);
    apply.releases.push(temporary.clone());
    apply.takes_over = takes_over.then(|| described(change.address.clone()));
    let mut work = Work::applying(context, StageKind::Widen, change, apply);
    work.stored_ahead.push(described(temporary));
    work.is_required = takes_over;
    if !takes_over {
        work.adds = list.stated_after(&change.address.to_string()).to_vec();
        work.list_room = Some((id.to_owned(), 1));
    }
    work.links.push(id.to_owned());
    list.push(work);
}
