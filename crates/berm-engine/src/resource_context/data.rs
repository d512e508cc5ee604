//! Reads one instance of a data source.

use super::ResourceContext;
use crate::Outcome;
use crate::eval::Frame;
use crate::object::proposed_unknown;
use berm_diagnostic::Diagnostics;
use berm_plan::Operation;
use berm_state::Slot;
use berm_value::Value;

/// The value of a data source that has not been read: its arguments, and unknown for the rest.
pub(crate) fn unread(resource: &ResourceContext, config: &Value) -> Value {
    resource.mark_like(&proposed_unknown(&resource.schema.block, config), config)
}

/// Reads a data source. `None` if it is nested in a check and could not be read, which fails only that check.
pub(crate) async fn read(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    frame: &Frame,
    config: &Value,
) -> Outcome<Option<Value>> {
    resource.validate(slot, config).await?;
    let progress = resource.begin(slot, Operation::Read, None);
    // The encryption block names a remote state by its address, which no other data source is told.
    let address = (resource.kind() == "terraform_remote_state")
        .then(|| Value::string(slot.address.to_string()));
    let meta = address.as_ref().or(resource.meta.as_ref());
    let reply = resource
        .provider(slot)?
        .read_data(resource.kind(), config, meta)
        .await;
    if let Some(check) = resource.block().and_then(|block| block.check.as_ref())
        && reply.has_errors()
    {
        let problems: Diagnostics = reply
            .diagnostics
            .into_iter()
            .map(|problem| resource.explain(slot, &[config], problem))
            .collect();
        resource
            .walk
            .checks
            .fail_check_block(check, frame, problems);
        return Ok(None);
    }
    let value = resource.answer(slot, &[config], reply)?;
    if value.is_null() || !value.is_wholly_known() {
        return Err(resource.fail(
            slot,
            "Provider produced invalid object",
            "It gave null or an unknown value for a data source.",
        ));
    }
    let value = resource.mark_like(&value, config);
    progress.finish(Some(&value));
    Ok(Some(value))
}
