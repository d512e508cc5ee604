//! Plans the end of objects that the configuration no longer declares.

use super::protection::check_destruction;
use super::{PlanOptions, Planner, StoredBlock};
use crate::Outcome;
use crate::eval::Walk;
use crate::removal::removal;
use crate::schedule::each;
use crate::site::Site;
use berm_address::InstanceKey;
use berm_config::{Node, Removed, Repetition};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Reason};
use berm_provider::PlanRequest;
use berm_state::Slot;

impl Planner<'_> {
    /// The stored objects of a block that are deposed, or whose instance it no longer has.
    pub(super) fn orphans(&self, node: &Node) -> Vec<&Slot> {
        let Some(block) = node
            .resource()
            .and_then(|address| self.stored.get(&address))
        else {
            return Vec::new();
        };
        let is_orphan = |slot: &Slot| {
            slot.deposed.is_some() || !self.walk.root.declares_instance(&slot.address)
        };
        block
            .slots
            .iter()
            .filter(|slot| is_orphan(slot) && self.selects(block, slot))
            .collect()
    }

    /// The blocks that are gone from the modules which `node` needs as a whole.
    pub(super) fn removed_upstream(&self, node: &Node) -> Vec<&StoredBlock> {
        let graph = &self.walk.engine.graph;
        let needed = std::cell::LazyCell::new(|| graph.closure([node.id]));
        let is_needed = |close: berm_config::NodeId| needed.get(close.index()) == Some(&true);
        let removed = self
            .removed_in_modules
            .iter()
            .filter_map(|address| self.stored.get(address));
        removed
            .filter(|block| graph.closes(&block.address.module).any(is_needed))
            .collect()
    }

    pub(super) async fn plan_orphan(&self, site: &Site<'_>, slot: &Slot) -> Outcome {
        self.plan_delete(
            site,
            slot,
            slot.deposed
                .is_none()
                .then(|| self.why_orphaned(site, slot)),
        )
        .await
    }

    /// An object that a `removed` block releases is forgotten instead.
    pub(super) async fn plan_delete(
        &self,
        site: &Site<'_>,
        slot: &Slot,
        reason: Option<Reason>,
    ) -> Outcome {
        let site = &self
            .refresh_stored(site, slot, self.options.skip_refresh)
            .await?;
        if self.options.minimal_refresh {
            let _turn = site.turn(slot).await?;
            Box::pin(self.read_postponed(site, slot)).await?;
        }
        let prior = self.walk.require(
            self.refreshed.borrow().get(slot).cloned(),
            "an object to destroy was not read",
        )?;
        if prior.value.is_null() {
            return Ok(());
        }
        let change = Change::new(
            slot.clone(),
            site.provider.clone(),
            Action::Delete,
            prior.value.clone(),
            site.null(),
        );
        let mut change = Change {
            reason,
            before_identity: prior.identity.clone(),
            ..change
        };
        let removed =
            removal(self.walk.engine.config, &slot.address.config()).map(|(_, removed)| removed);
        change.removal_is_implied = removed.is_some_and(|removed| removed.destroy.is_none());
        let is_kept = site
            .block()
            .is_some_and(|block| block.lifecycle.keeps_objects);
        if is_kept || removed.is_some_and(|removed| self.forgets(removed)) {
            change.action = Action::Forget;
            let detail = format!("{slot} leaves the state, and the object itself stays.");
            self.walk.note(Diagnostic::warning(
                "Some objects will no longer be managed",
                detail,
            ));
        } else {
            let _turn = site.turn(slot).await?;
            let null = site.null();
            let request = PlanRequest {
                type_name: site.kind(),
                prior: &prior,
                proposed: &null,
                config: &null,
                meta: site.meta.as_ref(),
            };
            change.private = site
                .answer(
                    slot,
                    &[&prior.value],
                    site.provider(slot)?.plan(request).await,
                )?
                .object
                .private;
        }
        let protected = check_destruction(site, &change);
        self.record(site.node, change);
        protected
    }

    pub(super) fn forgets(&self, removed: &Removed) -> bool {
        removed
            .destroy
            .map_or(self.options.removed_forgets, |destroy| !destroy)
    }

    fn why_orphaned(&self, site: &Site, slot: &Slot) -> Reason {
        match (
            site.block().map(|block| &block.repetition),
            &slot.address.key,
        ) {
            (None, _) if self.moves.origin(&slot.address).is_some() => {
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
}

pub(super) fn check_removed_blocks(walk: &Walk, options: &PlanOptions) -> Outcome {
    let config = walk.engine.config;
    each(
        config
            .modules()
            .flat_map(|(path, module)| module.removed.iter().map(move |removed| (path, removed))),
        |(path, removed)| {
            let module = config.module(&path.join(&removed.from.module().path()));
            if module.is_some_and(|module| {
                removed
                    .from
                    .resource()
                    .is_none_or(|resource| module.resources.contains_key(&resource.name))
            }) {
                let detail = format!(
                    "This block says that {} was removed, but the configuration still declares it.",
                    removed.from
                );
                return Err(walk.fail(
                    Diagnostic::error("Removed object still exists", detail).at(&removed.span),
                ));
            }
            if removed.destroy.is_none() {
                let (fate, tool) = if options.removed_forgets {
                    ("forgotten", "OpenTofu")
                } else {
                    ("destroyed", "Terraform")
                };
                let detail = format!(
                    "Terraform destroys such objects and OpenTofu forgets them. {} will be {fate}, as in {tool}.",
                    removed.from
                );
                let hint = "Add `lifecycle { destroy = true }` or `lifecycle { destroy = false }`.";
                walk.note(
                    Diagnostic::warning("Removed block does not say whether to destroy", detail)
                        .at(&removed.span)
                        .hint(hint),
                );
            }
            Ok(())
        },
    )
}
