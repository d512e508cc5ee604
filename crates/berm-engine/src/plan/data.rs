//! Reads data sources and opens ephemeral resources, or leaves that to the apply when their answer could still change.

use super::changes::Changes;
use super::context::PlanContext;
use super::deferral::Deferrals;
use super::prior_state::PriorState;
use crate::Outcome;
use crate::ephemeral::Ephemerals;
use crate::eval::{Each, Frame, Subject, Walk};

use crate::resource_context::{ResourceContext, read, unread};
use crate::schedule::all;
use berm_config::{Blockers, Node, NodeKind};
use berm_plan::{Action, Change, PlanMode, Reason};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot};
use berm_value::Value;

pub(super) struct DataPlanner<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    changes: &'a Changes,
    deferrals: &'a Deferrals<'a>,
    ephemerals: &'a Ephemerals,
}

impl<'a> DataPlanner<'a> {
    pub fn new(
        context: &'a PlanContext<'a>,
        prior: &'a PriorState,
        changes: &'a Changes,
        deferrals: &'a Deferrals<'a>,
        ephemerals: &'a Ephemerals,
    ) -> Self {
        Self {
            walk: context.walk,
            context,
            prior,
            changes,
            deferrals,
            ephemerals,
        }
    }

    pub async fn plan_data(&self, node: &Node) -> Outcome {
        let resource = &ResourceContext::of_node(self.walk, node)?;
        let instances = resource.expand_all()?;
        if self.deferrals.defers_expansion(node)? {
            return Ok(());
        }
        let blockers = &self.walk.engine.graph.read_blockers(node);
        for slot in self.context.orphans(node) {
            self.prior.drop_object(slot);
        }
        let reads = instances
            .iter()
            .map(|(frame, each)| self.plan_read(resource, blockers, frame, each));
        all(resource.width(), reads).await
    }

    async fn plan_read(
        &self,
        resource: &ResourceContext<'_>,
        blockers: &Blockers,
        frame: &Frame,
        each: &Each,
    ) -> Outcome {
        let node = resource.declared_node()?;
        let slot = resource.slot(frame, each);
        if !self.context.selection.covers(node.id, &slot.address) {
            self.prior.load_instance(resource, &slot, frame);
            return Ok(());
        }
        if let Some(value) = self.unrefreshed_value(resource, node, &slot) {
            frame.set_instance(&resource.name, &each.key, value);
            return Ok(());
        }
        let subject = Subject::instance(node, frame, &slot.address);
        let scope = self.walk.scope(frame, each);
        let resource = &resource.bind(frame, each).await?;
        let _turn = resource.turn(&slot).await?;
        self.walk.checks.check_preconditions(&subject, &scope)?;
        let config = resource.config(&slot, &scope)?;
        let mut reason = if !config.is_wholly_known() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else if self.must_wait(node, blockers, frame, each) {
            Some(Reason::ReadBecauseDependencyPending)
        } else {
            None
        };
        let answer = match reason {
            None => read(resource, &slot, frame, &config).await?,
            Some(_) => None,
        };
        let value = answer.clone().unwrap_or_else(|| unread(resource, &config));
        // An answer from an earlier run must not stand in for one that is still to come.
        let object = RemoteObject::new(answer.unwrap_or_else(|| resource.null()));
        self.prior
            .keep(resource, &slot, object, Object::default())?;
        // A data source in a check is read again after the apply, whose result it checks.
        if reason.is_none() && resource.declared_block()?.check.is_some() {
            reason = Some(Reason::ReadBecauseCheckNested);
        }
        if reason.is_some() && self.context.options.mode == PlanMode::Normal {
            let change = Change::new(
                slot.clone(),
                resource.provider.clone(),
                Action::Read,
                resource.null(),
                value.clone(),
            );
            self.changes
                .record(self.context, self.prior, None, Change { reason, ..change });
            // The apply will tell its value, so a block whose `count` needs that can wait for a later round.
            self.changes.mark_unsettled(node.id);
        }
        frame.set_instance(&resource.name, &each.key, value.clone());
        self.walk
            .checks
            .check_postconditions(&subject, &scope, &value)
    }

    /// Whether a planned change could alter what an instance reads.
    fn must_wait(&self, node: &Node, blockers: &Blockers, frame: &Frame, each: &Each) -> bool {
        let pending = self.changes.pending();
        pending.holds_up(self.walk, node, blockers, frame, each)
    }

    /// The value of a data source in `destroy -refresh=false`. That goes by the state, so that it works once what the
    /// data source looks up is gone. `None` if the data source is to be read.
    fn unrefreshed_value(
        &self,
        resource: &ResourceContext,
        node: &Node,
        slot: &Slot,
    ) -> Option<Value> {
        if self.context.options.mode != PlanMode::Destroy || !self.context.options.skip_refresh {
            return None;
        }
        if let Some(stored) = self
            .prior
            .stored_value(resource, slot)
            .filter(Value::is_wholly_known)
        {
            return Some(stored);
        }
        // With an unknown argument, a provider might fall back on another account or region, and destroy there.
        let graph = &self.walk.engine.graph;
        let mut providers = graph
            .nodes()
            .iter()
            .filter(|other| matches!(other.kind, NodeKind::Provider(_)));
        if providers.any(|provider| graph.upstream_resources(provider.id).contains(&node.id)) {
            return None;
        }
        Some(Value::unknown(resource.schema.block.ty()))
    }

    pub async fn plan_ephemeral(&self, node: &Node) -> Outcome {
        let blockers = self.walk.engine.graph.read_blockers(node);
        let wait = |frame: &_, each: &_| self.must_wait(node, &blockers, frame, each);
        self.ephemerals.open_block(self.walk, node, wait).await?;
        self.deferrals.defers_expansion(node).map(drop)
    }
}
