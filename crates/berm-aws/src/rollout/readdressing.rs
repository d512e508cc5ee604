//! Keeps an object that only changes its address, as a `moved` block would.

use super::context::Context;
use super::holdings::{Holdings, permissions};
use super::permission::Permission;
use super::temporary::{is_temporary, owner_of};
use super::{identity, parts, services};
use crate::fields::text;
use crate::rules::{DEFAULT_PREFIX, GROUP, is_rule};
use berm_address::ProviderConfig;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Reason, Relocation};
use berm_state::Slot;
use berm_value::Value;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const DEFAULT_DESCRIPTION: &str = "Managed by Terraform";

/// What makes two objects one in the eyes of AWS.
type Identity = (String, ProviderConfig, Vec<String>);

/// The objects that the plan would destroy or overwrite at one address, and make again at another.
pub fn moves(context: &Context) -> Vec<(Slot, Slot)> {
    let gives_up_object =
        |change: &Change| change.action != Action::NoOp && !change.before.is_null();
    if !context.plan().changes.iter().any(gives_up_object) {
        return Vec::new();
    }
    let is_keyed =
        |kind: &str| kind == GROUP || is_rule(kind) || identity::key_arguments(kind).is_some();
    let doomed = identity::doomed_names(context);
    let mut leaving: HashMap<Identity, &Change> = HashMap::new();
    // Each with its rank. An instance settles for a lesser match only if no other has a better one for that object.
    let mut arriving: Vec<(usize, Identity, &Change)> = Vec::new();
    for change in context
        .changes(is_keyed)
        .into_iter()
        .filter(|change| may_arrive(context, change))
    {
        let after = identities(context, change, context.after(change), true);
        let before = identities(context, change, &change.before, false);
        // It keeps the object that it has, so it neither gives nor takes one.
        if after
            .first()
            .is_some_and(|identity| before.contains(identity))
        {
            continue;
        }
        // The parts that a rollout has stored are handed on by its steps, whatever type takes them over.
        let kind = change.address.kind();
        let is_handed_on = (is_rule(kind)
            || parts::kind_of(kind).is_some_and(|part| !part.is(parts::RECORD.name)))
            && is_temporary(&change.address);
        if may_leave(context, change)
            && !is_handed_on
            && !identity::has_doomed_holder(&change.before, &doomed)
        {
            leaving.extend(before.into_iter().map(|identity| (identity, change)));
        }
        arriving.extend(
            after
                .into_iter()
                .enumerate()
                .map(|(rank, identity)| (rank, identity, change)),
        );
    }
    for (identity, from, to) in readdressed_by_prefix(context) {
        leaving.insert(identity.clone(), from);
        arriving.push((0, identity, to));
    }
    // For each place that an object moves to, where that comes from.
    let mut sources: BTreeMap<Slot, &Change> = BTreeMap::new();
    let mut moving = HashSet::new();
    arriving.sort_by_key(|(rank, ..)| *rank);
    for (_, identity, to) in arriving {
        let Some(from) = leaving.get(&identity).copied() else {
            continue;
        };
        let is_served = sources.contains_key(&to.slot()) || from.slot() == to.slot();
        if !is_served && !would_lose_protection(context, from, to) && moving.insert(from.slot()) {
            sources.insert(to.slot(), from);
        }
    }
    with_displaced(context, &sources, &moving)
}

/// The moves of `sources`, and one for each object that is in the way of those and not among the `moving`.
fn with_displaced(
    context: &Context,
    sources: &BTreeMap<Slot, &Change>,
    moving: &HashSet<Slot>,
) -> Vec<(Slot, Slot)> {
    let mut moves: Vec<(Slot, Slot)> = sources
        .iter()
        .map(|(to, from)| (from.slot(), to.clone()))
        .collect();
    for to in sources.keys() {
        let is_displaced = context
            .change_of(&to.address)
            .is_some_and(|change| !change.before.is_null());
        if is_displaced && !moving.contains(to) {
            // It takes the place that the first object of its chain has left, and is changed or destroyed there.
            let mut vacated = to.clone();
            while let Some(from) = sources.get(&vacated) {
                vacated = from.slot();
            }
            moves.push((to.clone(), vacated));
        }
    }
    moves
}

/// Pairs a group with a generated name that goes with one that comes, if they and no others have one `name_prefix`,
/// description and set of tags. That tells a group as well as a name does.
fn readdressed_by_prefix<'a>(context: &Context<'a>) -> Vec<(Identity, &'a Change, &'a Change)> {
    let groups = context.changes(|kind| kind == GROUP);
    if !groups.iter().any(|change| change.action.deletes())
        || !groups.iter().any(|change| change.action.creates())
    {
        return Vec::new();
    }
    let holdings = LazyCell::new(|| Holdings::of(context));
    // The groups that look alike before the plan, and after it.
    let mut alike: BTreeMap<Identity, [Vec<&Change>; 2]> = BTreeMap::new();
    for change in groups {
        if let Some(identity) = looks(
            change,
            &change.before,
            text(&change.before, "name_prefix"),
            &holdings,
        ) {
            alike.entry(identity).or_default()[0].push(change);
        }
        let has_name = context.written(&change.address, "name").is_some();
        let prefix = context
            .written(&change.address, "name_prefix")
            .map_or(Some(DEFAULT_PREFIX), Value::as_str);
        if !has_name && let Some(identity) = looks(change, context.after(change), prefix, &holdings)
        {
            alike.entry(identity).or_default()[1].push(change);
        }
    }
    let mut pairs = Vec::new();
    for (identity, [before, after]) in alike {
        // With more than one on either side, a pair would be a guess.
        let (&[from], &[to]) = (before.as_slice(), after.as_slice()) else {
            continue;
        };
        let is_elsewhere = from.slot() != to.slot() && !is_temporary(&from.address);
        let is_remade = from.action.deletes() && to.action.creates();
        if is_elsewhere && is_remade && may_leave(context, from) && may_arrive(context, to) {
            pairs.push((identity, from, to));
        }
    }
    pairs
}

fn looks<'h>(
    change: &Change,
    group: &Value,
    prefix: Option<&str>,
    holdings: &LazyCell<Holdings<'h>, impl FnOnce() -> Holdings<'h>>,
) -> Option<Identity> {
    let description = text(group, "description")?;
    let mut key = vec![
        text(group, "vpc_id")?.to_owned(),
        description.to_owned(),
        prefix?.to_owned(),
    ];
    let tags = group
        .get("tags")
        .and_then(Value::as_fields)
        .into_iter()
        .flatten();
    let tags: Vec<String> = tags
        .map(|(name, tag)| format!("{name:?} = {:?}", tag.as_str()))
        .collect();
    // The provider's defaults say nothing about what a group is for. Its rules must then be the same too.
    if prefix == Some(DEFAULT_PREFIX) && description == DEFAULT_DESCRIPTION && tags.is_empty() {
        let id = text(group, "id")?;
        let is_stored = text(&change.before, "id") == Some(id);
        let rules: Vec<&Permission> = if is_stored {
            holdings.existing_in(id).collect()
        } else {
            holdings.wanted_in(id).map(|(rule, _)| rule).collect()
        };
        let rules = rules
            .into_iter()
            .map(|rule| rule.renamed(|named| if named == id { "itself" } else { named }));
        key.extend(
            BTreeSet::from_iter(rules)
                .iter()
                .map(|rule| format!("{rule:?}")),
        );
    }
    key.extend(tags);
    // Other identities of a group have no empty part.
    key.push(String::new());
    Some((GROUP.to_owned(), change.provider.clone(), key))
}

/// A tainted object is never kept.
fn may_leave(context: &Context, change: &Change) -> bool {
    let stored = context
        .plan()
        .prior_state
        .object(&change.address, change.deposed.as_ref());
    may_arrive(context, change) && !stored.is_some_and(|object| object.tainted)
}

/// A replacement that the user has asked for is made, and so is one that runs provisioners.
fn may_arrive(context: &Context, change: &Change) -> bool {
    let is_needed = matches!(
        change.reason,
        Some(Reason::ReplaceBecauseCannotUpdate | Reason::ReplaceBecauseTainted)
    );
    let is_forced = change.action.is_replace() && !is_needed;
    let has_provisioners = context
        .block(&change.address)
        .is_some_and(|block| !block.provisioners.is_empty());
    !matches!(change.action, Action::NoOp | Action::Forget)
        && change.importing.is_none()
        && !is_forced
        && !has_provisioners
}

/// An object that is pushed out of a block with `prevent_destroy` would be destroyed without it. That is right only for
/// one that an unfinished rollout has put there.
fn would_lose_protection(context: &Context, from: &Change, to: &Change) -> bool {
    let is_protected = context
        .block(&to.address)
        .is_some_and(|block| block.lifecycle.prevent_destroy.is_some());
    let is_unfinished = from.deposed.is_some() && from.address == to.address;
    is_protected
        && !to.before.is_null()
        && !is_unfinished
        && from.address.config() != to.address.config()
}

/// The identities of an object. There are none if `value` is null, or has an unknown part that matters.
fn identities(context: &Context, change: &Change, value: &Value, is_wanted: bool) -> Vec<Identity> {
    let kind = &**change.address.kind();
    let fields = |names: &[&str]| {
        names
            .iter()
            .map(|name| text(value, name).map(str::to_owned))
            .collect::<Option<Vec<_>>>()
    };
    let mut keys: Vec<Option<Vec<String>>> = Vec::new();
    if kind == GROUP {
        let has_own_name = !is_wanted || context.written(&change.address, "name").is_some();
        if has_own_name {
            keys.push(fields(&["vpc_id", "description", "name"]));
        }
        // Groups with generated names cannot be told apart, so only the same instance may take such a group back.
        if !is_wanted || !has_own_name {
            let prefix = text(value, "name_prefix")
                .unwrap_or(DEFAULT_PREFIX)
                .to_owned();
            let own = [prefix, owner_of(&change.address).to_string()];
            keys.push(fields(&["vpc_id", "description"]).map(|key| [key, own.into()].concat()));
        }
    } else if is_rule(kind) {
        keys.push(
            permissions(kind, value)
                .map(|rules| rules.iter().map(|rule| format!("{rule:?}")).collect()),
        );
    } else {
        let region = text(value, "region").unwrap_or_default().to_owned();
        keys.push(identity::key(kind, value).map(|key| [key, vec![region]].concat()));
        keys.push(services::address_record_key(kind, value));
        keys.push(services::priority_key(kind, value));
    }
    keys.into_iter()
        .flatten()
        .map(|key| (kind.to_owned(), change.provider.clone(), key))
        .collect()
}

/// Says which objects are kept, with the `moved` blocks that tell Terraform the same.
pub fn moved_blocks(context: &Context) -> Option<Diagnostic> {
    let revised: HashSet<&Slot> = context
        .draft
        .revisions
        .moves
        .iter()
        .flatten()
        .map(|(_, to)| to)
        .collect();
    let mut lines = String::new();
    let mut relocations = Vec::new();
    for change in context
        .plan()
        .changes
        .iter()
        .filter(|change| revised.contains(&change.slot()))
    {
        let Some(from) = &change.moved_from else {
            continue;
        };
        let to = &change.address;
        if is_temporary(from) || is_temporary(to) || change.action == Action::Delete {
            continue;
        }
        let fate = if change.action.is_replace() {
            "is replaced as"
        } else {
            "is kept as"
        };
        lines += &format!("\n  {from} {fate} {to}");
        relocations.push(Relocation {
            from,
            to,
            object: &change.before,
        });
    }
    if lines.is_empty() {
        return None;
    }
    let mut detail = format!(
        "AWS allows only one of each of these, so berm takes the one that exists:\n{lines}"
    );
    let blocks = berm_plan::moved_blocks(&relocations, &context.plan().changes);
    if !blocks.is_empty() {
        detail += &format!(
            "\n\nOther states of this configuration, and Terraform, need to be told so:\n{blocks}"
        );
    }
    Some(Diagnostic::warning(
        "Objects only change their address",
        detail.trim_end(),
    ))
}
