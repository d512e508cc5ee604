//! Plans the end of objects that the configuration no longer declares, or that a destroy takes.

use super::changes::Changes;
use super::context::PlanContext;
use super::prior_state::PriorState;
use super::protection::check_destruction;
use super::refresh::Refresher;
use crate::Outcome;
use crate::eval::Walk;
use crate::removal::removal;
use crate::resource_context::ResourceContext;
use crate::schedule::all;
use berm_address::{InstanceKey, Mode};
use berm_config::Repetition;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Reason};
use berm_provider::{PlanRequest, RemoteObject};
use berm_state::Slot;

pub(super) struct DeletePlanner<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    changes: &'a Changes,
    refresher: &'a Refresher<'a>,
}

impl<'a> DeletePlanner<'a> {
    pub fn new(
        context: &'a PlanContext<'a>,
        prior: &'a PriorState,
        changes: &'a Changes,
        refresher: &'a Refresher<'a>,
    ) -> Self {
        Self {
            walk: context.walk,
            context,
            prior,
            changes,
            refresher,
        }
    }

    pub async fn plan_orphan(&self, resource: &ResourceContext<'_>, slot: &Slot) -> Outcome {
        let is_current = slot.deposed.is_none();
        let reason = is_current.then(|| self.why_orphaned(resource, slot));
        self.plan_delete(resource, slot, reason).await
    }

    /// Plans to destroy an object. One that a `removed` block or its `lifecycle` releases is forgotten instead.
    async fn plan_delete(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        reason: Option<Reason>,
    ) -> Outcome {
        let resource = &self
            .refresher
            .refresh_stored(resource, slot, self.context.options.skip_refresh)
            .await?;
        if self.context.options.minimal_refresh {
            let _turn = resource.turn(slot).await?;
            Box::pin(self.refresher.read_postponed(resource, slot)).await?;
        }
        let prior = self.walk.require(
            self.prior.refreshed(slot),
            "an object to destroy was not read",
        )?;
        // The read has found that it is gone already.
        if prior.value.is_null() {
            return Ok(());
        }
        let change = Change::new(
            slot.clone(),
            resource.provider.clone(),
            Action::Delete,
            prior.value.clone(),
            resource.null(),
        );
        let mut change = Change {
            reason,
            before_identity: prior.identity.clone(),
            ..change
        };
        let removed =
            removal(self.walk.engine.config, &slot.address.config()).map(|(_, removed)| removed);
        change.removal_is_implied = removed.is_some_and(|removed| removed.destroy.is_none());
        let is_kept = resource
            .block()
            .is_some_and(|block| block.lifecycle.keeps_objects);
        if is_kept || removed.is_some_and(|removed| self.context.options.forgets(removed)) {
            change.action = Action::Forget;
            let detail = format!("{slot} leaves the state, and the object itself stays.");
            self.walk.note(Diagnostic::warning(
                "Some objects will no longer be managed",
                detail,
            ));
        } else {
            change.private = ask_provider(resource, slot, &prior).await?.private;
        }
        // A change that `prevent_destroy` refuses is recorded all the same, so that the failed plan shows it.
        let protected = check_destruction(resource, &change);
        self.changes
            .record(self.context, self.prior, resource.node, change);
        protected
    }

    fn why_orphaned(&self, resource: &ResourceContext, slot: &Slot) -> Reason {
        match (
            resource.block().map(|block| &block.repetition),
            &slot.address.key,
        ) {
            (None, _) if self.context.moves.origin(&slot.address).is_some() => {
                Reason::DeleteBecauseNoMoveTarget
            }
            (None, _) => Reason::DeleteBecauseNoResourceConfig,
            _ if self
                .walk
                .root
                .descend(&slot.address.resource.module)
                .is_none() =>
            {
                Reason::DeleteBecauseNoModule
            }
            (Some(Repetition::Single), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            (Some(Repetition::Count(_)), InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
            (Some(Repetition::ForEach(_)), InstanceKey::Str(_)) => Reason::DeleteBecauseEachKey,
            _ => Reason::DeleteBecauseWrongRepetition,
        }
    }

    pub async fn plan_destroy(&self) -> Outcome {
        let managed = self
            .context
            .stored
            .values()
            .filter(|block| block.address.name.mode == Mode::Managed);
        let planning = managed.map(async |block| {
            let slots: Vec<&Slot> = block
                .slots
                .iter()
                .filter(|slot| self.context.doomed.contains(slot))
                .collect();
            let Some(first) = slots.first() else {
                return Ok(());
            };
            let resource = &self.refresher.stored_resource(block, first)?;
            all(
                resource.width(),
                slots
                    .iter()
                    .map(|slot| self.plan_delete(resource, slot, None)),
            )
            .await
        });
        all(self.context.stored.len(), planning).await
    }
}

/// Has the provider plan a destruction, which it may refuse.
async fn ask_provider(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    prior: &RemoteObject,
) -> Outcome<RemoteObject> {
    let _turn = resource.turn(slot).await?;
    let null = resource.null();
    let request = PlanRequest {
        type_name: resource.kind(),
        prior,
        proposed: &null,
        config: &null,
        meta: resource.meta.as_ref(),
    };
    let reply = resource.provider(slot)?.plan(request).await;
    Ok(resource.answer(slot, &[&prior.value], reply)?.object)
}
