//! Has the provider plan refreshed objects while other reads still wait on the service.
//!
//! A block is evaluated only after all that it refers to, so without this the provider would idle through a long refresh
//! and do all its planning afterwards.

use crate::Outcome;
use crate::object::guess_config;
use crate::resource_context::{PrefetchedPlans, Proposal, ResourceContext};
use berm_provider::RemoteObject;
use berm_state::Slot;
use berm_value::Value;

/// Reports nothing: the user may never have written what is guessed here, and the real plan asks again if it must.
pub(super) async fn prefetch_plan(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    prior: &RemoteObject,
    plans: &PrefetchedPlans,
) -> Outcome {
    let engine = resource.walk.engine;
    let Some(guessed) = guess(resource, slot, prior) else {
        return Ok(());
    };
    let _turn = resource.turn(slot).await?;
    // Once nothing waits on the service, a guess could only delay the real plan.
    if !engine.pacer.has_reads() {
        return Ok(());
    }
    let provider = resource.provider(slot)?;
    if !resource.is_known_valid(&guessed) {
        let problems = provider
            .validate_resource(resource.name.mode, resource.kind(), &guessed)
            .await;
        // Even a warning must come from the real validation, which a kept plan would skip.
        if !problems.is_empty() {
            return Ok(());
        }
    }
    let proposal = Proposal::of_block(resource, prior, &guessed);
    let request = proposal.request();
    let reply = provider.plan(request).await;
    if reply.diagnostics.is_empty()
        && let Some(planned) = reply.value
    {
        plans.insert(slot, guessed, request, planned);
    }
    Ok(())
}

/// The arguments that the object's block will probably give it. `None` if a guess is of no use.
fn guess(resource: &ResourceContext, slot: &Slot, prior: &RemoteObject) -> Option<Value> {
    let engine = resource.walk.engine;
    // Neither of these is planned against its block.
    if slot.deposed.is_some() || prior.value.is_null() {
        return None;
    }
    // Only paced types have a template. Of others it is not known what a needless plan would cost.
    let templates = engine.templates.borrow();
    guess_config(templates.get(&resource.node?.id)?, &prior.value)
}
