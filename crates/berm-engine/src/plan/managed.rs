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
use crate::resource_context::{Decoded, ResourceContext, diff, keep_surplus};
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
pub(crate) type Configs = HashMap<ResourceInstance, Value>;

/// What all instances of a block share.
struct Block<'a> {
    resource: ResourceContext<'a>,
    node: &'a Node,
    dependencies: BlockSet,
    imports: Wanted,
}

/// One instance of a block, with the provider instance that it names.
struct Instance<'a> {
    resource: &'a ResourceContext<'a>,
    slot: &'a Slot,
    frame: &'a Frame,
    each: &'a Each,
    /// The imports into its block.
    imports: &'a Wanted,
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
        let resource =
            ResourceContext::of_node(self.walk, node)?.with_prefetched(&self.refresher.prefetched);
        let instances = resource.expand_all()?;
        if self.deferrals.defers_expansion(node)? {
            return Ok(());
        }
        let Some(split) = &node.split else {
            return self.plan_block(resource, node, &instances).await;
        };
        // A block in a cycle is planned at its completion, once its late arguments can be evaluated.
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
        let is_planned = self.context.options.mode == PlanMode::Normal
            && self.context.selection.covers(node.id, &slot.address);
        if !is_planned {
            self.prior.load_instance(resource, &slot, frame);
            return Ok(());
        }
        let resource = &self.bind_and_refresh(resource, &slot, frame, each).await?;
        let _turn = resource.turn(&slot).await?;
        let scope = self.walk.scope(frame, each).before_completion(node);
        let config = without(
            &resource.schema.block,
            &resource.config(&slot, &scope)?,
            split.arguments,
        );
        let instance = Instance {
            resource,
            slot: &slot,
            frame,
            each,
            imports,
        };
        let change = self.plan_change(&instance, config).await?;
        frame.set_instance(&resource.name, &each.key, change.after);
        Ok(())
    }

    async fn plan_block(
        &self,
        resource: ResourceContext<'_>,
        node: &Node,
        instances: &[(Arc<Frame>, Each)],
    ) -> Outcome {
        let options = self.context.options;
        let imports = self.importer.wanted_imports(&resource)?;
        let mut dependencies = resource.dependencies();
        let removed = self.context.removed_upstream(node);
        dependencies.extend(removed.into_iter().map(|block| block.address.clone()));
        let block = &Block {
            dependencies,
            imports,
            resource,
            node,
        };
        let resource = &block.resource;
        let needs_configs =
            options.mode == PlanMode::Normal && !self.context.selection.spares(node.id);
        let planning = resource
            .with_configs(instances, needs_configs)
            .map(|((frame, each), config)| self.plan_instance(block, frame, each, config));
        // The orphans are planned even if an instance has failed, since they do not depend on it.
        let planned = all(resource.width(), planning).await;
        let settle = async |slot| match options.mode {
            PlanMode::Normal => self.deletions.plan_orphan(resource, slot).await,
            PlanMode::RefreshOnly => {
                self.refresher
                    .refresh_stored(resource, slot, options.skip_refresh)
                    .await?;
                Ok(())
            }
            // A destroy plans all its objects once the walk is over.
            PlanMode::Destroy => Ok(()),
        };
        let orphans = self.context.orphans(node);
        all(resource.width(), orphans.into_iter().map(settle)).await?;
        let may_leave_surplus = match self.context.options.mode {
            PlanMode::Normal => self.context.options.is_narrowed(),
            PlanMode::RefreshOnly => true,
            PlanMode::Destroy => false,
        };
        if may_leave_surplus {
            keep_surplus(resource, &self.prior.state(), |slot| {
                self.changes.by_slot().contains_key(slot)
            });
        }
        planned
    }

    /// Picks the provider instance, and refreshes the object with it. One whose provider has no `for_each` is refreshed
    /// already.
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
        let node = block.node;
        let slot = &block.resource.slot(frame, each);
        if !self.context.selection.covers(node.id, &slot.address) {
            self.prior.load_instance(&block.resource, slot, frame);
            return Ok(());
        }
        let resource = &self
            .bind_and_refresh(&block.resource, slot, frame, each)
            .await?;
        let _turn = resource.turn(slot).await?;
        let subject = Subject::instance(node, frame, &slot.address);
        let scope = self.walk.scope(frame, each);
        // Before the arguments are accepted, since a failed precondition explains their errors better.
        self.walk.checks.check_preconditions(&subject, &scope)?;
        let instance = Instance {
            resource,
            slot,
            frame,
            each,
            imports: &block.imports,
        };
        let value = match config {
            Some(config) => Some(self.plan_and_record(block, &instance, config).await?),
            None => self.keep_as_stored(block, &instance).await?,
        };
        let Some(value) = value else {
            // An object that was never made must not stop a destroy: it is unknown, and what waits for it is not read.
            if self.context.options.mode == PlanMode::Destroy {
                self.changes.add_pending(node.id, &slot.address);
                let unknown = Value::unknown(resource.schema.block.ty());
                frame.set_instance(&resource.name, &each.key, unknown);
            }
            return Ok(());
        };
        frame.set_instance(&resource.name, &each.key, value.clone());
        self.walk
            .checks
            .check_postconditions(&subject, &scope, &value)
    }

    /// Adds the change of an instance to the plan, and gives the value that it leads to.
    async fn plan_and_record(
        &self,
        block: &Block<'_>,
        instance: &Instance<'_>,
        config: Decoded,
    ) -> Outcome<Value> {
        let Instance {
            resource,
            slot,
            frame,
            each,
            ..
        } = *instance;
        let config = resource.accept(slot, config)?;
        resource.validate(slot, &config).await?;
        let advisor = self.walk.engine.options.advisor;
        if advisor.is_some_and(|advisor| advisor.watches(&resource.name)) {
            self.configs
                .borrow_mut()
                .insert(slot.address.clone(), config.clone());
        }
        let change = self.plan_change(instance, config).await?;
        // The apply does not write an unchanged object, so the prior state must get its dependencies now.
        let is_unchanged = change.action == Action::NoOp;
        let was_refreshed = change.importing.is_none() && !self.context.options.skip_refresh;
        if is_unchanged || was_refreshed {
            let creates_first = self.context.creates_first(block.node);
            self.prior.restate(
                resource,
                slot,
                &block.dependencies,
                !is_unchanged,
                creates_first,
            );
        }
        if is_unchanged {
            self.prior.restate_hidden(resource, slot, &change.after);
        }
        if matches!(change.action, Action::NoOp | Action::Update) {
            self.triggers().warn_of_recreated_triggers(
                resource.declared_block()?,
                slot,
                frame,
                each,
            )?;
        }
        let after = change.after.clone();
        // A change that `prevent_destroy` refuses is recorded all the same, so that the failed plan shows it.
        let allowed = check_destruction(resource, &change);
        self.changes
            .record(self.context, self.prior, Some(block.node), change);
        allowed?;
        Ok(after)
    }

    /// The stored value of an instance whose arguments this plan does not evaluate. `None` if there is no object.
    async fn keep_as_stored(
        &self,
        block: &Block<'_>,
        instance: &Instance<'_>,
    ) -> Outcome<Option<Value>> {
        let Instance {
            resource,
            slot,
            imports,
            ..
        } = *instance;
        self.importer.import(resource, slot, imports, None).await?;
        let creates_first = self.context.creates_first(block.node);
        self.prior
            .restate(resource, slot, &block.dependencies, true, creates_first);
        Ok(self.prior.stored_value(resource, slot))
    }

    /// The change of an instance. With `-minimal-refresh`, a change to an object that was not read has it read and planned
    /// again.
    async fn plan_change(&self, instance: &Instance<'_>, config: Value) -> Outcome<Change> {
        loop {
            let change = self.plan_against_prior(instance, &config).await?;
            if !self.context.options.minimal_refresh || change.action == Action::NoOp {
                return Ok(change);
            }
            let reading = self
                .refresher
                .read_postponed(instance.resource, instance.slot);
            if !Box::pin(reading).await? {
                return Ok(change);
            }
        }
    }

    async fn plan_against_prior(&self, instance: &Instance<'_>, config: &Value) -> Outcome<Change> {
        let Instance {
            resource,
            slot,
            imports,
            ..
        } = *instance;
        let importing = self
            .importer
            .import(resource, slot, imports, Some(config))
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
        let forced = self.forced_replacement(instance)?;
        let is_triggered = forced == Some(Reason::ReplaceByTriggers);

        // The successor of a tainted object is planned as a new one.
        let usable = if is_tainted { None } else { prior.as_ref() };
        let (advised, warning) =
            resource.advised(slot, usable.map(|prior| &prior.value), config.clone());
        let mut change = diff(resource, slot, usable, &advised, forced).await?;
        // The advisor's rewrite is for the object that exists, and not for its successor.
        if warning.is_some() && change.action.is_replace() {
            change = diff(resource, slot, usable, config, forced).await?;
        }
        self.walk.report(warning)?;
        if is_tainted && let Some(prior) = prior {
            change.before = prior.value;
            change.before_identity = prior.identity;
            change.action = Action::DeleteThenCreate;
            change.reason = Some(Reason::ReplaceBecauseTainted);
        }
        if is_triggered {
            change.reason = forced;
        }
        // Last, since a taint too makes a replacement.
        if change.action.is_replace() {
            self.apply_lifecycle(resource, slot, &mut change)?;
        }
        change.importing = importing.map(|wanted| wanted.importing.clone());
        change.import_is_secret = importing.is_some_and(WantedImport::is_secret);
        Ok(change)
    }

    /// The reason to replace an instance whatever its provider says, if there is one.
    fn forced_replacement(&self, instance: &Instance) -> Outcome<Option<Reason>> {
        let options = self.context.options;
        let address = &instance.slot.address;
        let block = instance.resource.declared_block()?;
        Ok(
            if self
                .triggers()
                .is_triggered(block, instance.frame, instance.each)?
            {
                Some(Reason::ReplaceByTriggers)
            } else if options.replace.contains(address) {
                Some(Reason::ReplaceByRequest)
            } else if options.revisions.replacements.contains(address) {
                Some(Reason::ReplaceToKeepTraffic)
            } else {
                None
            },
        )
    }

    /// Decides what a replacement does with the old object, as the `lifecycle` block asks.
    fn apply_lifecycle(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        change: &mut Change,
    ) -> Outcome {
        if resource.declared_block()?.lifecycle.keeps_objects {
            // Storing the new object is what takes the old one out of the state.
            change.action = Action::Create;
            change.forgets_prior = true;
            let detail =
                format!("The object that is now {slot} leaves the state, and itself stays.");
            self.walk.note(Diagnostic::warning(
                "Some objects will no longer be managed",
                detail,
            ));
        } else if self.context.creates_first(resource.declared_node()?) {
            change.action = Action::CreateThenDelete;
        }
        Ok(())
    }

    /// Warns of each `-replace` whose address no instance has, since that does nothing.
    pub fn check_replace_options(&self) {
        for address in &self.context.options.replace {
            let graph = &self.walk.engine.graph;
            let waits = graph
                .resource(&address.config())
                .is_some_and(|id| self.deferrals.is_deferred(graph.node(id)));
            let slot = Slot::current(address.clone());
            if !waits && !self.changes.by_slot().contains_key(&slot) {
                let detail = format!(
                    "-replace names {address}, which is not a planned instance. An instance is named with its key."
                );
                self.walk
                    .note(Diagnostic::warning("Nothing to replace", detail));
            }
        }
    }
}
