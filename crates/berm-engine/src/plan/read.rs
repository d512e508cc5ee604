//! Reads one object from its provider, within the limits on rate and on parallel work.

use crate::Outcome;
use crate::object::fill_empty_blocks;
use crate::reads::Priority;
use crate::resource_context::ResourceContext;
use berm_plan::Operation;
use berm_profile::Kind;
use berm_provider::RemoteObject;
use berm_state::Slot;
use berm_value::Value;

/// The object as it is now, with the marks of `known`. Its value is null if it is gone.
pub(super) async fn read_remote(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let progress = resource.begin(slot, Operation::Refresh, Some(&known.value));
    let reply = resource
        .provider(slot)?
        .read(resource.kind(), known, resource.meta.as_ref())
        .await;
    // An interrupt cancels every read in flight, and a hundred errors that say so would tell nothing.
    if reply.has_errors() {
        resource.walk.proceed()?;
    }
    let now = resource.answer(slot, &[&known.value], reply)?;
    let now = mark_like(resource, slot, now, known)?;
    progress.finish(Some(&now.value));
    Ok(now)
}

/// `read_remote`, once the rate limits and the limit on parallel work have room.
pub(super) async fn read_in_turn(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    known: &RemoteObject,
    priority: Priority,
) -> Outcome<RemoteObject> {
    let engine = resource.walk.engine;
    let paced_calls = resource.paced_calls();
    // The tokens come first, so that a read which waits for its rate limit holds no turn.
    let _tokens = if paced_calls > 0 {
        engine
            .take_tokens(&resource.provider, resource.kind(), &known.value, priority)
            .await
    } else {
        None
    };
    let _turn = resource.read_turn(paced_calls, priority).await?;
    let _timer = berm_profile::time(Kind::Instance, slot);
    read_remote(resource, slot, known).await
}

pub(super) fn mark_like(
    resource: &ResourceContext,
    slot: &Slot,
    now: RemoteObject,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let value = resource
        .mark_like(&settle(resource, slot, &now.value)?, &known.value)
        .shared_with(&known.value);
    Ok(RemoteObject { value, ..now })
}

/// A provider's account of an existing object, in the form that a configuration would give it.
pub(super) fn settle(resource: &ResourceContext, slot: &Slot, value: &Value) -> Outcome<Value> {
    if !value.is_wholly_known() {
        return Err(resource.fail(
            slot,
            "Provider produced invalid object",
            "It gave an unknown value for an object that exists.",
        ));
    }
    let schema = &resource.schema.block;
    Ok(schema.mark_sensitive(&schema.null_write_only(&fill_empty_blocks(schema, value))))
}
