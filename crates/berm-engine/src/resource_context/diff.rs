//! Asks the provider what becomes of one object, and turns the answer into an action.

use crate::Outcome;
use crate::object::{holds_infinity, ignore_changes_in_plan, invalid_plan};
use crate::resource_context::{Proposal, ResourceContext};
use berm_plan::{Action, Change, Reason};
use berm_provider::{Planned, RemoteObject, Reply};
use berm_state::Slot;
use berm_value::{Marks, Path, Step, Str, Value};
use std::collections::HashSet;

/// Plans the change of one object. `forced` is a reason to replace the object whatever the provider says. A replacement
/// comes out as `DeleteThenCreate`, and is planned as a new object, to which `ignore_changes` does not apply.
pub(crate) async fn diff(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    prior: Option<&RemoteObject>,
    config: &Value,
    forced: Option<Reason>,
) -> Outcome<Change> {
    let absent = RemoteObject::new(resource.null());
    let change = |action, planned: RemoteObject| Change {
        before_identity: prior.and_then(|prior| prior.identity.clone()),
        after_identity: planned.identity,
        private: planned.private,
        ..Change::new(
            slot.clone(),
            resource.provider.clone(),
            action,
            prior.unwrap_or(&absent).value.clone(),
            planned.value,
        )
    };
    let Some(prior) = prior else {
        return Ok(change(
            Action::Create,
            ask(resource, slot, &absent, config).await?.object,
        ));
    };
    let planned = ask(resource, slot, prior, config).await?;
    let replace_paths = changed_paths(resource, slot, &prior.value, &planned)?;
    if let Some(reason) =
        forced.or((!replace_paths.is_empty()).then_some(Reason::ReplaceBecauseCannotUpdate))
    {
        let absent = RemoteObject {
            identity: planned.object.identity,
            ..absent.clone()
        };
        let successor = ask(resource, slot, &absent, config).await?.object;
        return Ok(Change {
            reason: Some(reason),
            replace_paths,
            ..change(Action::DeleteThenCreate, successor)
        });
    }
    let secrets = |value: &Value| HashSet::<Path>::from_iter(value.marked_paths(Marks::SENSITIVE));
    let is_same = planned.object.value == prior.value
        && secrets(&planned.object.value) == secrets(&prior.value);
    let value = planned.object.value.shared_with(&prior.value);
    Ok(change(
        if is_same {
            Action::NoOp
        } else {
            Action::Update
        },
        RemoteObject {
            value,
            ..planned.object
        },
    ))
}

/// What is left to change about an object that an instance takes over, such as its description.
///
/// A replacement is refused, unless it is only for the arguments that are known to change `in_place`.
pub(crate) async fn diff_takeover(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    existing: &RemoteObject,
    config: &Value,
    in_place: &[Str],
) -> Outcome<Change> {
    let change = diff(resource, slot, Some(existing), config, None).await?;
    if !change.action.is_replace() {
        return Ok(change);
    }
    let is_in_place = |path: &Path| {
        in_place
            .iter()
            .any(|name| path.0.first().and_then(Step::as_name) == Some(name))
    };
    if !change.replace_paths.iter().all(is_in_place) {
        let detail =
            "What exists differs from the configuration, so taking it over would replace it.";
        return Err(resource.fail(slot, "Cannot take the object over", detail));
    }
    let planned = ask(resource, slot, existing, config).await?.object;
    Ok(Change {
        action: Action::Update,
        after: planned.value,
        after_identity: planned.identity,
        private: planned.private,
        ..change
    })
}

async fn ask(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    prior: &RemoteObject,
    config: &Value,
) -> Outcome<Planned> {
    let schema = &resource.schema.block;
    let ignored = resource.ignored_changes();
    let proposal = Proposal::of_block(resource, prior, config);
    let config = &proposal.config;
    let request = proposal.request();
    let prefetched = resource
        .prefetched
        .and_then(|plans| plans.take(slot, request));
    let reply = match prefetched {
        Some(planned) => Reply::ok(planned),
        None => resource.provider(slot)?.plan(request).await,
    };
    let mut planned = resource.answer_to_proposal(slot, &[config, &prior.value], reply)?;
    let mut value = planned.object.value.clone();
    if value.is_null() || !value.is_known() {
        return Err(resource.fail(
            slot,
            "Provider produced invalid plan",
            "It planned no object. This is a fault in the provider.",
        ));
    } else if planned.legacy_type_system {
        value = ignore_changes_in_plan(ignored, &prior.value, &value).unmarked_deep();
    } else if let Some(path) = invalid_plan(schema, &prior.value, config, &value) {
        let detail = format!(
            "What it planned for {path} does not match the configuration. This is a fault in the provider."
        );
        return Err(resource.fail(slot, "Provider produced invalid plan", detail));
    }
    if holds_infinity(&value) {
        return Err(resource.fail(
            slot,
            "Cannot store the object",
            "It holds an infinite number, which a state cannot.",
        ));
    }
    let value = resource.mark_like(&schema.null_write_only(&value), config);
    planned.object.value =
        value.mark_paths(&still_hidden(&prior.value, config, &value), Marks::HIDDEN);
    Ok(planned)
}

/// A hidden value that no argument sets, such as the id of a secret import, stays hidden for as long as it is kept.
fn still_hidden(prior: &Value, config: &Value, planned: &Value) -> Vec<Path> {
    let mut paths = prior.marked_paths(Marks::HIDDEN);
    paths.retain(|path| {
        path.lookup(config).is_none_or(|set| set.is_null())
            && path.lookup(prior) == path.lookup(planned)
    });
    paths
}

/// The paths that force a replacement and do change. A write-only one never shows a change, so it is believed.
fn changed_paths(
    resource: &ResourceContext,
    slot: &Slot,
    prior: &Value,
    planned: &Planned,
) -> Outcome<Vec<Path>> {
    let mut paths = Vec::new();
    for path in &planned.requires_replace {
        let differs = match (path.lookup(prior), path.lookup(&planned.object.value)) {
            (Some(before), Some(after)) => {
                before != after && !(before.is_null() && after.is_null())
            }
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
            (None, None) if planned.legacy_type_system => false,
            (None, None) => {
                let detail = format!(
                    "It asks for a replacement because of {path}, which does not exist. This is a fault in the provider."
                );
                return Err(resource.fail(slot, "Provider produced invalid plan", detail));
            }
        };
        if (differs || is_write_only(&resource.schema.block, &path.0)) && !paths.contains(path) {
            paths.push(path.clone());
        }
    }
    paths.sort_by_cached_key(ToString::to_string);
    Ok(paths)
}

fn is_write_only(schema: &berm_value::schema::Block, steps: &[Step]) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        return false;
    };
    let Step::Attr(name) = step else {
        return is_write_only(schema, rest);
    };
    schema
        .attributes
        .get(name)
        .is_some_and(|attribute| attribute.write_only)
        || crate::object::nested(schema, name).is_some_and(|(_, block)| is_write_only(block, rest))
}
