//! Reads one instance of a data source.

use super::Site;
use crate::Outcome;
use crate::eval::Frame;
use berm_diagnostic::Diagnostics;
use berm_plan::Operation;
use berm_state::Slot;
use berm_value::Value;

/// `None` if the data source is nested in a check and could not be read, which fails only that check.
pub(crate) async fn read(
    site: &Site<'_>,
    slot: &Slot,
    frame: &Frame,
    config: &Value,
) -> Outcome<Option<Value>> {
    site.validate(slot, config).await?;
    let progress = site.begin(slot, Operation::Read, None);
    // The encryption block names a remote state by its address, which no other data source is told.
    let address =
        (site.kind() == "terraform_remote_state").then(|| Value::string(slot.address.to_string()));
    let meta = address.as_ref().or(site.meta.as_ref());
    let reply = site
        .provider(slot)?
        .read_data(site.kind(), config, meta)
        .await;
    if let Some(check) = site.block().and_then(|block| block.check.as_ref())
        && reply.has_errors()
    {
        let problems: Diagnostics = reply
            .diagnostics
            .into_iter()
            .map(|problem| site.explain(slot, &[config], problem))
            .collect();
        site.walk.fail_check(check, frame, problems);
        return Ok(None);
    }
    let value = site.answer(slot, &[config], reply)?;
    if value.is_null() || !value.is_wholly_known() {
        return Err(site.fail(
            slot,
            "Provider produced invalid object",
            "It gave null or an unknown value for a data source.",
        ));
    }
    let value = site.mark_like(&value, config);
    progress.finish(Some(&value));
    Ok(Some(value))
}
