//! Reads one object from its provider, within the limits on rate and on parallel work.

use crate::Outcome;
use crate::object::fill_empty_blocks;
use crate::reads::Pacer;
use crate::site::Site;
use berm_plan::Operation;
use berm_provider::RemoteObject;
use berm_state::Slot;
use berm_value::Value;

/// The object as it is now, with the marks of `known`. Its value is null if it is gone.
pub(super) async fn read_remote(
    site: &Site<'_>,
    slot: &Slot,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let progress = site.begin(slot, Operation::Refresh, Some(&known.value));
    let now = site.answer(
        slot,
        &[&known.value],
        site.provider(slot)?
            .read(site.kind(), known, site.meta.as_ref())
            .await,
    )?;
    let now = mark_like(site, slot, now, known)?;
    progress.finish(Some(&now.value));
    Ok(now)
}

/// `read_remote`, once the rate limits and the limit on parallel work have room.
pub(super) async fn read_in_turn(
    site: &Site<'_>,
    slot: &Slot,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    if !is_paced(site) {
        let _turn = site.turn(slot).await?;
        return read_remote(site, slot, known).await;
    }
    let _tokens = Pacer::take(site.walk.engine, &site.provider, site.kind(), &known.value).await;
    let _turn = site.paced_turn(slot).await?;
    read_remote(site, slot, known).await
}

pub(super) fn is_paced(site: &Site) -> bool {
    !Pacer::limits(site.walk.engine, &site.provider, site.kind()).is_empty()
}

pub(super) fn mark_like(
    site: &Site,
    slot: &Slot,
    now: RemoteObject,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let value = site
        .mark_like(&settle(site, slot, &now.value)?, &known.value)
        .shared_with(&known.value);
    Ok(RemoteObject { value, ..now })
}

/// A provider's account of an existing object, in the form that a configuration would give it.
pub(super) fn settle(site: &Site, slot: &Slot, value: &Value) -> Outcome<Value> {
    if !value.is_wholly_known() {
        return Err(site.fail(
            slot,
            "Provider produced invalid object",
            "It gave an unknown value for an object that exists.",
        ));
    }
    let schema = &site.schema.block;
    Ok(schema.mark_sensitive(&schema.null_write_only(&fill_empty_blocks(schema, value))))
}
