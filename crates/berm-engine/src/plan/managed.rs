//! Plans the instances of a `resource` block.

use super::changes::Changes;
use super::context::PlanContext;
use super::deferral::Deferrals;
use super::delete::DeletePlanner;
use super::imports::{Importer, Wanted, WantedImport};
use super::prior_state::PriorState;
use super::protection::check_destruction;
use super::refresh::Refresher;
use super::triggers::Triggers;
use crate::Outcome;
use crate::eval::{Each, Frame, Subject, Walk};
use crate::object::without;
use crate::resource_context::{Decoded, ResourceContext, diff};
use crate::schedule::all;
use berm_address::{BlockSet, ResourceInstance};
use berm_config::{Node, Split};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, PlanMode, Reason};
use berm_state::Slot;
use berm_value::Value;
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// The arguments of each planned instance that the advisor watches.
pub(crate) type Configs = HashMap<ResourceInstance, berm_value::Value>;

/// What all instances of a block share.
struct Block<'a> {
    resource: ResourceContext<'a>,
    node: &'a Node,
    dependencies: BlockSet,
    imports: Wanted,
}

pub(super) struct ManagedPlanner<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    changes: &'a Changes,
    refresher: &'a Refresher<'a>,
    deferrals: &'a Deferrals<'a>,
    deletions: &'a DeletePlanner<'a>,
    importer: Importer<'a>,
    configs: RefCell<Configs>,
}

impl<'a> ManagedPlanner<'a> {
    pub fn new(
        context: &'a PlanContext<'a>,
        prior: &'a PriorState,
        changes: &'a Changes,
        refresher: &'a Refresher<'a>,
        deferrals: &'a Deferrals<'a>,
        deletions: &'a DeletePlanner<'a>,
    ) -> Self {
        Self {
            walk: context.walk,
            context,
            prior,
            changes,
            refresher,
            deferrals,
            deletions,
            importer: Importer::new(context, prior),
            configs: RefCell::default(),
        }
    }

    pub fn take_configs(&self) -> Configs {
        self.configs.take()
    }

    fn triggers(&self) -> Triggers<'a> {
        Triggers {
            walk: self.walk,
            prior: self.prior,
            changes: self.changes,
        }
    }

    pub async fn plan_managed(&self, node: &Node) -> Outcome {
        let resource = ResourceContext::of_node(self.walk, node)?;
        let instances = resource.expand_all()?;
        if self.deferrals.defers_expansion(node)? {
            return Ok(());
        }
        let Some(split) = &node.split else {
            return self.plan_block(resource, node, &instances).await;
        };
        let imports = &self.importer.wanted_imports(&resource)?;
        let sketches = instances
            .iter()
            .map(|(frame, each)| self.sketch(&resource, split, imports, frame, each));
        all(resource.width(), sketches).await
    }

    pub async fn plan_completion(&self, node: &Node) -> Outcome {
        let resource = ResourceContext::of_node(self.walk, node)?;
        let instances = resource.instances();
        self.plan_block(resource, node, &instances).await
    }

    /// Gives an instance in a cycle the value that the rest of the cycle sees: that without its late arguments.
    async fn sketch(
        &self,
        resource: &ResourceContext<'_>,
        split: &Split,
        imports: &Wanted,
        frame: &Frame,
        each: &Each,
    ) -> Outcome {
        let node = resource.declared_node()?;
        let slot = resource.slot(frame, each);
        let value = if self.context.options.mode == PlanMode::Normal
            && self.context.selection.covers(node.id, &slot.address)
        {
            let resource = &self.bind_and_refresh(resource, &slot, frame, each).await?;
            let _turn = resource.turn(&slot).await?;
            let config =
                resource.config(&slot, &self.walk.scope(frame, each).before_completion(node))?;
            let config = without(&resource.schema.block, &config, split.arguments);
            Some(
                self.plan_change(resource, imports, &slot, frame, each, config)
                    .await?
                    .after,
            )
        } else {
            self.prior.stored_value(resource, &slot)
        };
        value
            .into_iter()
            .for_each(|value| frame.set_instance(&resource.name, &each.key, value));
        Ok(())
    }

    async fn plan_block(
        &self,
        resource: ResourceContext<'_>,
        node: &Node,
        instances: &[(Arc<Frame>, Each)],
    ) -> Outcome {
        let imports = self.importer.wanted_imports(&resource)?;
        let mut dependencies = resource.dependencies();
        dependencies.extend(
            self.context
                .removed_upstream(node)
                .into_iter()
                .map(|block| block.address.clone()),
        );
        let block = &Block {
            dependencies,
            imports,
            resource,
            node,
        };
        let planning = block
            .resource
            .with_configs(
                instances,
                self.context.options.mode == PlanMode::Normal
                    && !self.context.selection.spares(node.id),
            )
            .map(|((frame, each), config)| self.plan_instance(block, frame, each, config));
        let planned = all(block.resource.width(), planning).await;
        let settle = async |slot| match self.context.options.mode {
            PlanMode::Normal => self.deletions.plan_orphan(&block.resource, slot).await,
            PlanMode::RefreshOnly => self
                .refresher
                .refresh_stored(&block.resource, slot, self.context.options.skip_refresh)
                .await
                .map(drop),
            PlanMode::Destroy => Ok(()),
        };
        all(
            block.resource.width(),
            self.context.orphans(node).into_iter().map(settle),
        )
        .await?;
        let may_leave_surplus = match self.context.options.mode {
            PlanMode::Normal => self.context.options.is_narrowed(),
            PlanMode::RefreshOnly => true,
            PlanMode::Destroy => false,
        };
        if may_leave_surplus {
            block.resource.keep_surplus(&self.prior.state(), |slot| {
                self.changes.by_slot().contains_key(slot)
            });
        }
        planned
    }

    /// An object whose provider has one instance is refreshed already.
    async fn bind_and_refresh<'s, 'w>(
        &self,
        resource: &'s ResourceContext<'w>,
        slot: &Slot,
        frame: &Frame,
        each: &Each,
    ) -> Outcome<Cow<'s, ResourceContext<'w>>> {
        let resource = resource.bind(frame, each).await?;
        if resource
            .node
            .is_some_and(|node| node.provider_key.is_some())
        {
            Box::pin(
                self.refresher
                    .refresh(&resource, slot, self.context.options.skip_refresh),
            )
            .await?;
        }
        Ok(resource)
    }

    async fn plan_instance(
        &self,
        block: &Block<'_>,
        frame: &Frame,
        each: &Each,
        config: Option<Decoded>,
    ) -> Outcome {
        let Block { resource, node, .. } = block;
        let slot = resource.slot(frame, each);
        let subject = Subject::instance(node, frame, &slot.address);
        let scope = self.walk.scope(frame, each);
        if !self.context.selection.covers(node.id, &slot.address) {
            self.prior
                .stored_value(resource, &slot)
                .into_iter()
                .for_each(|value| frame.set_instance(&resource.name, &each.key, value));
            return Ok(());
        }
        let resource = &self.bind_and_refresh(resource, &slot, frame, each).await?;
        let _turn = resource.turn(&slot).await?;
        self.walk.checks.check_preconditions(&subject, &scope)?;
        let value = if let Some(config) = config {
            let config = resource.accept(&slot, config)?;
            resource.validate(&slot, &config).await?;
            if self
                .walk
                .engine
                .options
                .advisor
                .is_some_and(|advisor| advisor.watches(&resource.name))
            {
                self.configs
                    .borrow_mut()
                    .insert(slot.address.clone(), config.clone());
            }
            let change = self
                .plan_change(resource, &block.imports, &slot, frame, each, config)
                .await?;
            if change.action == Action::NoOp
                || (change.importing.is_none() && !self.context.options.skip_refresh)
            {
                self.prior.restate(
                    resource,
                    &slot,
                    &block.dependencies,
                    change.action != Action::NoOp,
                    self.context.creates_first(node),
                );
            }
            if change.action == Action::NoOp {
                self.prior.restate_hidden(resource, &slot, &change.after);
            }
            if matches!(change.action, Action::NoOp | Action::Update) {
                self.triggers().warn_of_recreated_triggers(
                    resource.declared_block()?,
                    &slot,
                    frame,
                    each,
                )?;
            }
            let after = change.after.clone();
            let protected = check_destruction(resource, &change);
            self.changes
                .record(self.context, self.prior, Some(node), change);
            protected.map(|()| Some(after))?
        } else {
            self.importer
                .import(resource, &slot, &block.imports, None)
                .await?;
            self.prior.restate(
                resource,
                &slot,
                &block.dependencies,
                true,
                self.context.creates_first(node),
            );
            self.prior.stored_value(resource, &slot)
        };
        let Some(value) = value else {
            // An object that was never made must not stop a destroy: it is unknown, and what waits for it is not read.
            if self.context.options.mode == PlanMode::Destroy {
                self.changes.add_pending(node.id, &slot.address);
                frame.set_instance(
                    &resource.name,
                    &each.key,
                    Value::unknown(resource.schema.block.ty()),
                );
            }
            return Ok(());
        };
        frame.set_instance(&resource.name, &each.key, value.clone());
        self.walk
            .checks
            .check_postconditions(&subject, &scope, &value)
    }

    /// With `-minimal-refresh`, a change to an object that was not read has it read and planned again.
    async fn plan_change(
        &self,
        resource: &ResourceContext<'_>,
        imports: &Wanted,
        slot: &Slot,
        frame: &Frame,
        each: &Each,
        config: Value,
    ) -> Outcome<Change> {
        loop {
            let change = self
                .plan_against_prior(resource, imports, slot, frame, each, config.clone())
                .await?;
            let may_be_stale =
                self.context.options.minimal_refresh && change.action != Action::NoOp;
            if !may_be_stale || !Box::pin(self.refresher.read_postponed(resource, slot)).await? {
                return Ok(change);
            }
        }
    }

    async fn plan_against_prior(
        &self,
        resource: &ResourceContext<'_>,
        imports: &Wanted,
        slot: &Slot,
        frame: &Frame,
        each: &Each,
        config: Value,
    ) -> Outcome<Change> {
        let importing = self
            .importer
            .import(resource, slot, imports, Some(&config))
            .await?;
        let prior = self
            .prior
            .refreshed(slot)
            .filter(|prior| !prior.value.is_null());
        let is_tainted = self
            .prior
            .state()
            .current(&slot.address)
            .is_some_and(|stored| stored.tainted);
        let triggered = self
            .triggers()
            .is_triggered(resource.declared_block()?, frame, each)?
            .then_some(Reason::ReplaceByTriggers);
        let forced = triggered.or(self
            .context
            .options
            .replace
            .contains(&slot.address)
            .then_some(Reason::ReplaceByRequest));
        let is_advised = self
            .context
            .options
            .revisions
            .replacements
            .contains(&slot.address);
        let forced = forced.or(is_advised.then_some(Reason::ReplaceToKeepTraffic));
        let usable = if is_tainted { None } else { prior.as_ref() };
        let (advised, warning) =
            resource.advised(slot, usable.map(|prior| &prior.value), config.clone());
        let mut change = diff(resource, slot, usable, &advised, forced).await?;
        if warning.is_some() && change.action.is_replace() {
            change = diff(resource, slot, usable, &config, forced).await?;
        }
        self.walk.report(warning)?;
        if let Some(prior) = prior
            && is_tainted
        {
            (change.before, change.before_identity) = (prior.value, prior.identity);
            (change.action, change.reason) = (
                Action::DeleteThenCreate,
                triggered.or(Some(Reason::ReplaceBecauseTainted)),
            );
        }
        change.reason = change.reason.or(triggered);
        if change.action.is_replace() && resource.declared_block()?.lifecycle.keeps_objects {
            // Storing the new object is what takes the old one out of the state.
            change.action = Action::Create;
            change.forgets_prior = true;
            let detail =
                format!("The object that is now {slot} leaves the state, and itself stays.");
            self.walk.note(Diagnostic::warning(
                "Some objects will no longer be managed",
                detail,
            ));
        }
        if change.action.is_replace()
            && resource
                .node
                .is_some_and(|node| self.context.creates_first(node))
        {
            change.action = Action::CreateThenDelete;
        }
        let import_is_secret = importing.is_some_and(WantedImport::is_secret);
        Ok(Change {
            importing: importing.map(|wanted| wanted.importing.clone()),
            import_is_secret,
            ..change
        })
    }

    /// `-replace` with an address that no instance has does nothing, which is worth a warning.
    pub fn check_replace_options(&self) {
        for address in &self.context.options.replace {
            let graph = &self.walk.engine.graph;
            let waits = graph
                .resource(&address.config())
                .is_some_and(|id| self.deferrals.is_deferred(graph.node(id)));
            if !waits
                && !self
                    .changes
                    .by_slot()
                    .contains_key(&Slot::current(address.clone()))
            {
                let detail = format!(
                    "-replace names {address}, which is not a planned instance. An instance is named with its key."
                );
                self.walk
                    .note(Diagnostic::warning("Nothing to replace", detail));
            }
        }
    }
}
