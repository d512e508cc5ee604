//! Plans the actions that the changes trigger, or that `-invoke` names. It runs last, when every value is planned.

use super::changes::Changes;
use super::context::PlanContext;
use super::deferral::Deferrals;
use super::options::calling_blocks;
use crate::Outcome;
use crate::action::DeclaredAction;
use crate::eval::{Each, Expansion, Frame, InstanceScope, Walk, revive_frames};
use berm_address::{ActionTarget, ConfigResource, InstanceKey, Target};
use berm_config::{
    ActionEvent, ActionReference, ActionTrigger, Node, NodeKind, ResourceBlock, instance_key,
};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Caller, Change, Invocation, Trigger};
use berm_syntax::Expr;
use berm_value::{Type, Value, convert};
use std::cell::RefCell;
use std::collections::BTreeSet;

/// The events of a change, in the order in which they happen.
fn events_of(action: Action) -> &'static [ActionEvent] {
    use ActionEvent::{
        AfterCreate, AfterDestroy, AfterUpdate, BeforeCreate, BeforeDestroy, BeforeUpdate,
    };
    match action {
        Action::Create => &[BeforeCreate, AfterCreate],
        Action::Update => &[BeforeUpdate, AfterUpdate],
        Action::Delete => &[BeforeDestroy, AfterDestroy],
        Action::DeleteThenCreate => &[BeforeDestroy, AfterDestroy, BeforeCreate, AfterCreate],
        Action::CreateThenDelete => &[BeforeCreate, AfterCreate, BeforeDestroy, AfterDestroy],
        Action::NoOp | Action::Read | Action::Forget => &[],
    }
}

/// Why an action runs.
enum Cause {
    /// An event, and the value of the object that it happens to.
    Trigger(Trigger, Value),
    /// `-invoke`, with an object if the action uses `caller`.
    Flag(Option<Caller>),
}

impl Cause {
    fn caller_value(&self) -> Option<&Value> {
        match self {
            Self::Trigger(_, value) => Some(value),
            Self::Flag(caller) => caller.as_ref().map(|caller| &caller.value),
        }
    }
}

pub(super) struct ActionPlanner<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    changes: &'a Changes,
    deferrals: &'a Deferrals<'a>,
    invocations: RefCell<Vec<Invocation>>,
}

impl<'a> ActionPlanner<'a> {
    pub fn new(
        context: &'a PlanContext<'a>,
        changes: &'a Changes,
        deferrals: &'a Deferrals<'a>,
    ) -> Self {
        Self {
            walk: context.walk,
            context,
            changes,
            deferrals,
            invocations: RefCell::default(),
        }
    }

    pub fn take_invocations(&self) -> Vec<Invocation> {
        self.invocations.take()
    }

    pub async fn plan_actions(&self) -> Outcome {
        let graph = &self.walk.engine.graph;
        if let Some(target) = &self.context.options.invoke {
            return self.plan_invoked(target).await;
        }
        if !graph
            .nodes()
            .iter()
            .any(|node| matches!(node.kind, NodeKind::Action(..)))
        {
            return Ok(());
        }
        let mut triggering = Vec::new();
        // A deposed object is no longer an instance of its block.
        for change in self
            .changes
            .by_slot()
            .values()
            .filter(|change| change.has_effect() && change.deposed.is_none())
        {
            let node = graph
                .resource(&change.address.config())
                .map(|id| graph.node(id));
            if let Some(node) = node.filter(|node| !graph.triggered_actions(node).is_empty()) {
                triggering.push((node, change.clone()));
            }
        }
        for (node, change) in &triggering {
            self.plan_triggered(node, change).await?;
        }
        Ok(())
    }

    async fn plan_invoked(&self, ActionTarget(target): &ActionTarget) -> Outcome {
        let block = self
            .walk
            .require(target.resource(), "-invoke names no action")?
            .config();
        let action = DeclaredAction::at(self.walk, &block)?;
        for frame in self.walk.frames(&block.module) {
            if action.block.uses_caller() {
                self.plan_for_callers(&action, &frame, target).await?;
                continue;
            }
            for each in self.expansion_of(&action, &frame)?.instances() {
                if target.contains(&action.address(&frame, &each.key).0) {
                    self.plan_invocation(&action, &frame, &each, Cause::Flag(None))
                        .await?;
                }
            }
        }
        if !self.invocations.borrow().is_empty() {
            return Ok(());
        }
        let error = if action.block.uses_caller() {
            let detail =
                "It uses `caller`, and no existing object that this plan takes in triggers it.";
            Diagnostic::error("Cannot invoke the action", detail)
        } else {
            let detail = "This block has no instance with the address that -invoke gives.";
            Diagnostic::error("Action does not exist", detail)
        };
        Err(self.walk.fail(error.at(&action.block.span)))
    }

    /// Plans an action that uses `caller` once for each object in `frame` that has it in an `action_trigger`. The
    /// trigger's events and condition play no part, since nothing happens to the object.
    async fn plan_for_callers(
        &self,
        action: &DeclaredAction<'_>,
        frame: &Frame,
        wanted: &Target,
    ) -> Outcome {
        let graph = &self.walk.engine.graph;
        for node in calling_blocks(graph, action.node.id, &self.context.options.targets) {
            let block = self
                .walk
                .require(node.block(), "only a resource triggers actions")?;
            for (each, caller) in self.existing_callers(node, block, frame)? {
                let scope = self.walk.scope(frame, &each).with_self(&caller.value);
                let triggers = &block.lifecycle.action_triggers;
                let references = triggers.iter().flat_map(|trigger| &trigger.actions);
                // Several triggers may name one instance of the action, which still runs once.
                let mut planned = BTreeSet::new();
                for reference in references.filter(|reference| reference.name == action.block.name)
                {
                    let instance = self.instance_named(action, reference, frame, &scope)?;
                    let address = action.address(frame, &instance.key);
                    if wanted.contains(&address.0) && planned.insert(address) {
                        let cause = Cause::Flag(Some(caller.clone()));
                        self.plan_invocation(action, frame, &instance, cause)
                            .await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The instances of a resource in `frame` that have an object, and that `-target` names if it is given.
    fn existing_callers(
        &self,
        node: &Node,
        block: &ResourceBlock,
        frame: &Frame,
    ) -> Outcome<Vec<(Each, Caller)>> {
        let expansion = match frame.expansion(&block.name) {
            Some(expansion) if !self.deferrals.is_deferred(node) => expansion,
            // To pass over its objects would run the action for fewer than the user expects.
            _ => {
                let detail =
                    format!("{node} triggers it, and its instances are known only after apply.");
                let error = Diagnostic::error("Cannot invoke the action", detail);
                return Err(self.walk.fail(error.at(&block.span)));
            }
        };
        let targets = &self.context.options.targets;
        let mut callers = Vec::new();
        for each in expansion.instances() {
            let resource = frame.resource(&block.name).instance(each.key.clone());
            let is_named =
                targets.is_empty() || targets.iter().any(|target| target.contains(&resource));
            if is_named
                && let Some(value) = frame.instance(&block.name, &each.key)
                && value.is_wholly_known()
                && !value.is_null()
            {
                callers.push((each, Caller { resource, value }));
            }
        }
        Ok(callers)
    }

    async fn plan_triggered(&self, node: &Node, change: &Change) -> Outcome {
        let block = self
            .walk
            .require(node.block(), "only a resource triggers actions")?;
        let address = &change.address;
        // An instance that is destroyed may have lost its module instance, and its entry in `for_each`.
        let wanted = [
            self.walk.engine.graph.triggered_actions(node),
            vec![node.id],
        ]
        .concat();
        let frames = revive_frames(self.walk, &address.resource.module, &wanted);
        let frame = self
            .walk
            .require(frames.last(), "an instance is in no module")?;
        let each = frame
            .expansion(&block.name)
            .and_then(|expansion| expansion.instance(&address.key));
        let each = each.unwrap_or_else(|| Each::of_key(&address.key));
        for &event in events_of(change.action) {
            let caller = if event.is_destroy() {
                &change.before
            } else {
                &change.after
            };
            let scope = self.walk.scope(frame, &each).with_self(caller);
            for (block_index, trigger) in block.lifecycle.action_triggers.iter().enumerate() {
                if !trigger.events.contains(&event) || !self.condition_holds(trigger, &scope)? {
                    continue;
                }
                for (list_index, reference) in trigger.actions.iter().enumerate() {
                    let action = ConfigResource {
                        module: node.module.clone(),
                        name: reference.name.clone(),
                    };
                    let action = DeclaredAction::at(self.walk, &action)?;
                    let instance = self.instance_named(&action, reference, frame, &scope)?;
                    let trigger = Trigger {
                        resource: address.clone(),
                        event,
                        block_index,
                        list_index,
                        on_failure: trigger.on_failure,
                    };
                    self.plan_invocation(
                        &action,
                        frame,
                        &instance,
                        Cause::Trigger(trigger, caller.clone()),
                    )
                    .await?;
                }
            }
        }
        Ok(())
    }

    fn condition_holds(&self, trigger: &ActionTrigger, scope: &InstanceScope) -> Outcome<bool> {
        let Some(expr) = &trigger.condition else {
            return Ok(true);
        };
        let value = self.shown_value(expr, scope)?;
        // As in Terraform, so that an optional variable can be the condition.
        if value.is_null() {
            return Ok(false);
        }
        let value = convert(&value, &Type::Bool)
            .ok()
            .and_then(|value| value.as_bool());
        self.walk.ok(value.ok_or_else(|| {
            Diagnostic::error(
                "Invalid action_trigger",
                "Its condition must be true or false.",
            )
            .at(&expr.span)
        }))
    }

    fn instance_named(
        &self,
        action: &DeclaredAction,
        reference: &ActionReference,
        frame: &Frame,
        scope: &InstanceScope,
    ) -> Outcome<Each> {
        let expansion = self.expansion_of(action, frame)?;
        let key = match &reference.key {
            None => Some(InstanceKey::None),
            Some(expr) => {
                let ty = if matches!(expansion, Expansion::Count(_)) {
                    Type::Number
                } else {
                    Type::String
                };
                let key = convert(&self.shown_value(expr, scope)?, &ty).ok();
                // The key shows in the action's address.
                key.filter(|key| key.marks().in_language().is_empty())
                    .as_ref()
                    .and_then(instance_key)
            }
        };
        let detail = format!(
            "{} has no instance with this key, or the key is sensitive.",
            action.node
        );
        let missing = || {
            Diagnostic::error("Reference to non-existent action instance", detail)
                .at(&reference.span)
        };
        self.walk.ok(key
            .and_then(|key| expansion.instance(&key))
            .ok_or_else(missing))
    }

    /// The value of an expression that decides which actions the plan shows.
    fn shown_value(&self, expr: &Expr, scope: &InstanceScope) -> Outcome<Value> {
        let value = self.walk.ok(berm_lang::evaluate(expr, scope))?;
        if value.is_known() && !value.marks().is_ephemeral() {
            return Ok(value);
        }
        let detail = "This decides which actions the plan shows, so it must be known by then, and not ephemeral.";
        Err(self
            .walk
            .fail(Diagnostic::error("Invalid action_trigger", detail).at(&expr.span)))
    }

    /// The instances of an action in one module instance. To apply a change without its action would skip that for
    /// good, so an action that has to wait fails the plan.
    fn expansion_of(&self, action: &DeclaredAction, frame: &Frame) -> Outcome<Expansion> {
        if self.context.selection.includes(action.node.id)
            && !self.deferrals.is_deferred(action.node)
        {
            match action.expansion(frame)? {
                Expansion::Unknown => {}
                expansion => return Ok(expansion),
            }
        }
        let detail = format!(
            "{} needs something that this plan leaves out, or that is known only after apply.",
            action.node
        );
        let error = Diagnostic::error("Cannot plan the action", detail).at(&action.block.span);
        Err(self
            .walk
            .fail(error.hint("Apply what it needs first, with -target.")))
    }

    async fn plan_invocation(
        &self,
        action: &DeclaredAction<'_>,
        frame: &Frame,
        each: &Each,
        cause: Cause,
    ) -> Outcome {
        self.walk.proceed()?;
        let address = action.address(frame, &each.key);
        let config = action.config(frame, each, cause.caller_value())?;
        let (trigger, caller) = match cause {
            Cause::Trigger(trigger, _) => (Some(trigger), None),
            Cause::Flag(caller) => (None, caller),
        };
        let stored = action.schema.block.null_write_only(&config);
        // Nothing is evaluated for an object that goes, so such an action runs with what the plan holds.
        let is_destroy = trigger
            .as_ref()
            .is_some_and(|trigger| trigger.event.is_destroy());
        if is_destroy
            && (stored.unmarked_deep() != config.unmarked_deep() || !config.is_wholly_known())
        {
            let detail = "For a destroy event, it must be wholly known in the plan, and set no write-only argument.";
            return Err(action.fail(&address, "Invalid action configuration", detail));
        }
        if trigger.is_none() && !config.is_wholly_known() {
            return Err(action.fail(
                &address,
                "Invalid action configuration",
                "It uses something that has not been created yet.",
            ));
        }
        let provider = action.connection()?;
        let kind = &action.block.name.kind;
        action.report(
            &address,
            &config,
            provider.validate_action(kind, &config).await,
        )?;
        action.report(&address, &config, provider.plan_action(kind, &config).await)?;
        let invocation = Invocation {
            action: address,
            provider: action.provider.clone(),
            config: stored,
            trigger,
            caller,
        };
        self.invocations.borrow_mut().push(invocation);
        Ok(())
    }
}
