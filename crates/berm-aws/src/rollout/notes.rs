//! Notes in the state that an object is about to be created, by which a later run finds it if this one is cut off.
//!
//! A note is a data source that no block declares, so it is never read or destroyed, and any plan drops it,
//! Terraform's too.

use super::context::Context;
use super::temporary::{PENDING, is_temporary};
use super::work::Worklist;
use crate::account_region::{AccountRegion, unchecked};
use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::{Diagnostic, Diagnostics, Severity};
use berm_engine::Handle;
use berm_plan::{Source, Target};
use berm_value::Value;
use std::collections::HashSet;

/// The note for `owner`, with those of its `arguments` that are `telling`.
pub fn write(
    context: &Context,
    owner: &ResourceInstance,
    account_region: &AccountRegion,
    arguments: &Value,
    telling: &[&str],
    list: &mut Worklist,
) -> Target {
    let mut address = owner.clone();
    address.resource.name.mode = Mode::Data;
    let fields = telling
        .iter()
        .filter_map(|name| Some((*name, arguments.get(name)?.unknown_as_null())));
    Target {
        address: list.addresses.beside(&address, PENDING),
        provider: account_region.provider.clone(),
        source: Source::Described(account_region.arguments(
            context.object_reader,
            Mode::Data,
            owner.kind(),
            fields,
        )),
    }
}

/// The notes of one type that the plan starts from, each with a temporary address beside its owner's.
///
/// Only the first draft has any, since the later ones start with what those have found.
pub fn read(context: &Context, kind: &str) -> Vec<(ResourceInstance, Handle)> {
    let mut notes = Vec::new();
    if !context.draft.revisions.is_empty() {
        return notes;
    }
    let stored = context.draft.stored;
    for (resource, entry) in &stored.resources {
        if resource.name.mode != Mode::Data || &*resource.name.kind != kind {
            continue;
        }
        for key in entry.instances.keys() {
            let mut address = resource.instance(key.clone());
            if is_temporary(&address)
                && let Some(note) = context.object_reader.in_state(stored, &address)
            {
                address.resource.name.mode = Mode::Managed;
                notes.push((address, note));
            }
        }
    }
    notes
}

/// The error for a noted `object` that cannot be looked up. Applying the plan would drop the note, so that no later plan
/// looks again.
pub fn look_up_failed(object: &str, problems: &Diagnostics) -> Diagnostic {
    let what = format!("for {object} that an earlier apply may have made");
    let error = Diagnostic {
        severity: Severity::Error,
        ..unchecked(&what, problems)
    };
    error.hint("Try again. With -advise=false berm stops looking, and such an object stays outside the state.")
}

/// The ids of the managed objects of one type in the state.
pub fn stored_ids(context: &Context, kind: &str) -> HashSet<String> {
    let mut ids = HashSet::new();
    for (slot, _, object) in context.plan().prior_state.objects() {
        if slot.address.mode() == Mode::Managed && &**slot.address.kind() == kind {
            ids.extend(object.attributes.string("id"));
        }
    }
    ids
}
