//! Finds the associations that an earlier apply has made, and was cut off from storing.
//!
//! Only its create gives an association's id. So the state first gets a note: a temporary association with an id that
//! AWS does not know, which any refresh drops.

use crate::account_region::AccountRegion;
use crate::fields::text;
use crate::rollout::context::Context;
use crate::rollout::notes::look_up_failed;
use crate::rollout::parts::{self, IdForm, PartKind, Rewrite, is_note};
use crate::rollout::temporary::is_temporary;
use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::Diagnostics;
use berm_engine::{Handle, Review};
use berm_value::Value;

/// Has the draft made again with each noted association that exists in the state, where the plan then keeps or
/// destroys it.
pub async fn find_noted_associations(context: &Context<'_>, review: &mut Review) {
    let stored = context.draft.stored;
    let mut notes: Vec<(ResourceInstance, &PartKind, Handle)> = Vec::new();
    for (resource, entry) in &stored.resources {
        let Some(kind) = parts::kind_of(&resource.name.kind) else {
            continue;
        };
        if resource.name.mode != Mode::Managed || !matches!(kind.id, IdForm::Noted { .. }) {
            continue;
        }
        for key in entry.instances.keys() {
            let address = resource.instance(key.clone());
            if is_temporary(&address)
                && !context.draft.revisions.has_found(&address)
                && let Some(note) = context.object_reader.in_state(stored, &address)
                && is_note(note.value())
            {
                notes.push((address, kind, note));
            }
        }
    }
    let looking = notes
        .iter()
        .map(|(_, kind, note)| look_up(context, kind, note));
    let found = futures::future::join_all(looking).await;
    for ((address, kind, note), found) in notes.into_iter().zip(found) {
        match found {
            Ok(None) => {}
            Ok(Some(object)) => {
                match context
                    .object_reader
                    .to_stored(&note.provider, kind.name, &object)
                {
                    Ok((provider, object)) => {
                        review.revisions.found.push((address, provider, object))
                    }
                    Err(error) => review.diagnostics.push(error),
                }
            }
            Err(problems) => review
                .diagnostics
                .push(look_up_failed("an association", &problems)),
        }
    }
}

/// The association that the note is about, if it exists and no other object of the state stands for it.
async fn look_up(
    context: &Context<'_>,
    kind: &PartKind,
    note: &Handle,
) -> Result<Option<Value>, Diagnostics> {
    let IdForm::Noted {
        holder, listing, ..
    } = kind.id
    else {
        return Ok(None);
    };
    let ends = |association: &Value| {
        let subnet = text(association, "subnet_id")?;
        Some((subnet.to_owned(), text(association, holder)?.to_owned()))
    };
    let Some((subnet, holder_id)) = ends(note.value()) else {
        return Ok(None);
    };
    let others = context.object_reader.stored(|name| kind.is(name));
    let is_its_owner =
        |other: &Handle| !is_note(other.value()) && ends(other.value()) == ends(note.value());
    if others.iter().any(is_its_owner) {
        return Ok(None);
    }
    let account_region = AccountRegion::of(note);
    let holders = account_region
        .list(
            context.object_reader,
            listing,
            "association.subnet-id",
            &subnet,
        )
        .await?;
    if !holders.contains(&holder_id) {
        return Ok(None);
    }
    // No read gives the id of an ACL's association. Its create overwrites, and so needs none.
    if kind.rewrite == Rewrite::Overwrite {
        return Ok(Some(note.value().clone()));
    }
    let import_id = format!("{subnet}/{holder_id}");
    let association = account_region
        .fetch(context.object_reader, kind.name, &import_id)
        .await?;
    Ok(Some(association.value().with_secrets_of(note.value())))
}
