//! Leaves for a later round what cannot be planned until this one is applied.

use super::at_risk::list_at_risk;
use super::changes::Changes;
use super::context::PlanContext;
use super::stored_block::StoredBlock;
use crate::Outcome;
use crate::eval::Walk;
use berm_address::{ConfigResource, Mode, ProviderConfig};
use berm_config::{Node, NodeId, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Deferral, Deferred, Plan, PlanMode};
use berm_value::Value;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

pub(super) struct Deferrals<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    changes: &'a Changes,
    deferred: RefCell<HashMap<NodeId, Deferral>>,
}

impl<'a> Deferrals<'a> {
    pub fn new(context: &'a PlanContext<'a>, changes: &'a Changes) -> Self {
        Self {
            walk: context.walk,
            context,
            changes,
            deferred: RefCell::default(),
        }
    }

    /// Whether applying this plan can tell more about the values that `node` needs.
    fn awaits_change(&self, node: &Node) -> bool {
        self.context.options.mode == PlanMode::Normal
            && self
                .walk
                .engine
                .graph
                .upstream_resources(node.id)
                .iter()
                .any(|id| self.changes.is_unsettled(*id))
    }

    fn defer(&self, node: &Node, reason: Deferral) {
        self.deferred.borrow_mut().insert(node.id, reason);
    }

    pub fn is_deferred(&self, node: &Node) -> bool {
        self.deferred.borrow().contains_key(&node.id)
    }

    /// Defers a node that needs a deferred one, or that would ask a provider about existing objects before it is known
    /// where that provider points.
    pub fn defers(&self, node: &Node) -> bool {
        let graph = &self.walk.engine.graph;
        let inherited = |(need, reason): (&Node, Deferral)| match need.kind {
            NodeKind::Expand(_) | NodeKind::Provider(_) if reason != Deferral::DeferredPrereq => {
                reason
            }
            _ => Deferral::DeferredPrereq,
        };
        let reason = {
            let deferred = self.deferred.borrow();
            let needs = node
                .needs
                .iter()
                .filter_map(|id| Some((graph.node(*id), *deferred.get(id)?)));
            needs
                .map(inherited)
                .min_by_key(|reason| *reason == Deferral::DeferredPrereq)
        };
        let looks_outside = |address: ConfigResource| {
            address.name.mode != Mode::Managed
                || self.context.stored.contains_key(&address)
                || !self.walk.engine.config.imports_into(&address).is_empty()
        };
        let is_blind = matches!(&node.kind, NodeKind::Resource(_, provider) if self.walk.providers.is_unknown(provider))
            && node.resource().is_some_and(looks_outside);
        let reason = reason.or(is_blind.then_some(Deferral::ProviderConfigUnknown));
        reason.inspect(|reason| self.defer(node, *reason)).is_some()
    }

    /// Whether the objects of a stored block wait for a later round. They are read before their node is reached.
    pub fn defers_stored(&self, block: &StoredBlock) -> bool {
        self.stored_deferral(block).is_some()
    }

    fn stored_deferral(&self, block: &StoredBlock) -> Option<Deferral> {
        if block.address.name.mode != Mode::Managed {
            return None;
        }
        let graph = &self.walk.engine.graph;
        let waits = |provider: &ProviderConfig| {
            self.walk.providers.is_unknown(provider)
                || graph
                    .provider(provider)
                    .is_some_and(|id| self.is_deferred(graph.node(id)))
        };
        if block.provider.as_ref().is_some_and(waits) {
            return Some(Deferral::ProviderConfigUnknown);
        }
        // Read without what opens the way to it, an object could seem gone and leave the state.
        block
            .read_after
            .iter()
            .any(|id| self.is_deferred(graph.node(*id)))
            .then_some(Deferral::DeferredPrereq)
    }

    /// A provider gets unknown values as Terraform would give them. If it cannot work with them, it is deferred.
    pub async fn configure(&self, node: &Node, address: &ProviderConfig) -> Outcome {
        let providers = &self.walk.providers;
        // If nothing upstream changes, a later round would know no more, so the provider's errors must stand.
        if self.awaits_change(node) && !providers.has_stand_in(address) {
            providers.expand(address, true)?;
            for instance in providers.instances(address) {
                if !providers.config(&instance)?.is_wholly_known() {
                    providers.mark_unknown(address);
                }
            }
        }
        self.or_defer(node, providers.configure(address, true))
            .await
    }

    /// Turns a refusal by a provider whose configuration is not known yet into a deferral.
    pub async fn or_defer(&self, node: &Node, work: impl Future<Output = Outcome>) -> Outcome {
        let outcome = work.await;
        if !self.walk.diagnostics.withdraw(node.id).is_empty() {
            self.defer(node, Deferral::ProviderConfigUnknown);
            return Ok(());
        }
        outcome
    }

    /// Whether a node is deferred for its `count` or `for_each`. Call once `node` is expanded. If its instances are
    /// unknown, defers it, or fails if waiting would not help.
    pub fn defers_expansion(&self, node: &Node) -> Outcome<bool> {
        let unknown = self.walk.expander.take_unknown(node.id);
        let Some((_, error)) = unknown
            .into_iter()
            .find(|(module, _)| self.context.selection.reaches(node.id, module))
        else {
            return Ok(false);
        };
        // Such a destroy goes by the state, and leaves unknown a data source that the state lacks.
        if self.context.options.mode == PlanMode::Destroy && self.context.options.skip_refresh {
            return Ok(true);
        }
        if !self.awaits_change(node) {
            return Err(self.walk.fail(error));
        }
        self.defer(node, Deferral::InstanceCountUnknown);
        Ok(true)
    }

    /// An output that has to wait shows as unknown.
    pub fn deferred_outputs(&self) -> impl Iterator<Item = (&str, Value)> {
        let waiting = self
            .walk
            .engine
            .graph
            .nodes()
            .iter()
            .filter(|node| node.module.is_root() && self.is_deferred(node));
        waiting.filter_map(|node| match &node.kind {
            NodeKind::Output(output) => Some((&*output.name, Value::dynamic())),
            _ => None,
        })
    }

    /// The deferred blocks, declared or removed, in order of address.
    fn deferred_blocks(&self) -> Vec<Deferred> {
        let graph = &self.walk.engine.graph;
        let mut blocks = Vec::new();
        for (id, reason) in self.deferred.borrow().iter() {
            if let Some(block) = graph.node(*id).resource() {
                blocks.push(Deferred::new(block, *reason));
            }
        }
        for block in self.context.stored.values() {
            if block.node.is_none()
                && block
                    .slots
                    .iter()
                    .any(|slot| self.context.selects(block, slot))
                && let Some(reason) = self.stored_deferral(block)
            {
                blocks.push(Deferred::new(block.address.clone(), reason));
            }
        }
        blocks.sort_by(|first, second| first.block.cmp(&second.block));
        for deferred in &mut blocks {
            let replace = self.context.options.replace.iter();
            let named = replace.filter(|address| address.config() == deferred.block);
            deferred.replace = named.cloned().collect();
        }
        blocks
    }

    /// Lists the deferred blocks, and takes out of the plan the destructions that must come after theirs.
    pub fn list_deferred(&self, plan: &mut Plan) {
        plan.deferred = self.deferred_blocks();
        plan.deferred_outputs = self
            .deferred_outputs()
            .map(|(name, _)| name.into())
            .collect();
        if plan.deferred.is_empty() {
            return;
        }
        // A block is planned whole or not at all, even if some instances were done before it was deferred.
        let blocks: HashSet<_> = plan
            .deferred
            .iter()
            .map(|deferred| deferred.block.clone())
            .collect();
        plan.changes
            .retain(|change| !blocks.contains(&change.address.config()));
        let still_used = plan.still_used();
        let mut waiting = BTreeSet::new();
        for change in &plan.changes {
            let block = change.address.config();
            if matches!(change.action, Action::Delete | Action::CreateThenDelete)
                && still_used.contains(&block)
            {
                waiting.insert(block);
            }
        }
        self.warn_of_waiting_destructions(&waiting);
        // A replacement still creates. It is the order of the apply that leaves its old object deposed.
        plan.changes.retain(|change| {
            change.action != Action::Delete || !still_used.contains(&change.address.config())
        });
        list_at_risk(self.context, plan);
        self.check_triggers_are_kept();
    }

    fn warn_of_waiting_destructions(&self, blocks: &BTreeSet<ConfigResource>) {
        if blocks.is_empty() {
            return;
        }
        let names: String = blocks.iter().map(|block| format!("\n  {block}")).collect();
        let detail = format!(
            "Deferred blocks have objects that change in a later round. These lose objects only after that:\n{names}"
        );
        self.walk.note(Diagnostic::warning(
            "Some destructions wait for a later round",
            detail,
        ));
    }

    /// A later round would no longer see the change that should set off a replacement.
    fn check_triggers_are_kept(&self) {
        let altered: HashSet<_> = self
            .changes
            .altered()
            .iter()
            .map(|resource| resource.config())
            .collect();
        for node in self
            .walk
            .engine
            .graph
            .nodes()
            .iter()
            .filter(|node| self.is_deferred(node))
        {
            if !node
                .resource()
                .is_some_and(|resource| self.context.stored.contains_key(&resource))
            {
                continue;
            }
            let Some(block) = node.block() else {
                continue;
            };
            for trigger in &block.lifecycle.replace_triggered_by {
                let source = trigger.managed_resource().map(|(name, _)| ConfigResource {
                    module: node.module.clone(),
                    name,
                });
                if let Some(source) = source.filter(|source| altered.contains(source)) {
                    let detail = format!(
                        "{node} cannot be planned until {source} has changed, and would miss that change."
                    );
                    let hint = format!(
                        "Apply with -target={source} first, and then with -replace where it is needed."
                    );
                    self.walk.note(
                        Diagnostic::error("Cannot defer a trigger", detail)
                            .at(&trigger.span)
                            .hint(hint),
                    );
                }
            }
        }
    }
}
