//! `replace_triggered_by`.

use super::changes::Changes;
use super::prior_state::PriorState;
use crate::Outcome;
use crate::eval::{Each, Frame, Walk};
use berm_address::{InstanceKey, Resource};
use berm_config::{Pattern, PatternStep, ResourceBlock, instance_key};
use berm_diagnostic::Diagnostic;
use berm_plan::Action;
use berm_state::Slot;
use berm_value::{Path, Step};

pub(super) struct Triggers<'a> {
    pub walk: &'a Walk<'a>,
    pub prior: &'a PriorState,
    pub changes: &'a Changes,
}

impl Triggers<'_> {
    /// A resource or an instance triggers when it is updated or replaced; an attribute, when that changes it too.
    pub fn is_triggered(&self, block: &ResourceBlock, frame: &Frame, each: &Each) -> Outcome<bool> {
        for trigger in &block.lifecycle.replace_triggered_by {
            let (resource, key, path) = resolve_trigger(self.walk, frame, each, trigger)?;
            if key.is_none() && path.is_empty() {
                if self.changes.altered().contains(&resource) {
                    return Ok(true);
                }
                continue;
            }
            let slot = Slot::current(resource.instance(key.unwrap_or_default()));
            let changes = self.changes.by_slot();
            match changes.get(&slot) {
                Some(change)
                    if (change.action == Action::Update
                        || change.action.is_replace()
                        || change.forgets_prior)
                        && (path.is_empty()
                            || path.lookup(&change.before) != path.lookup(&change.after)) =>
                {
                    return Ok(true);
                }
                // A declared instance has no change if a target leaves it out. Any other key could never trigger.
                None if !self.walk.root.declares_instance(&slot.address) => {
                    let error = Diagnostic::error(
                        "Invalid replace_triggered_by expression",
                        format!("There is no {slot}."),
                    );
                    return Err(self.walk.fail(error.at(&trigger.span)));
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// Warns if what `replace_triggered_by` names is created anew. As in Terraform, a creation triggers nothing. But an
    /// object that outlives what it is tied to is likely stale.
    pub fn warn_of_recreated_triggers(
        &self,
        block: &ResourceBlock,
        slot: &Slot,
        frame: &Frame,
        each: &Each,
    ) -> Outcome {
        for trigger in &block.lifecycle.replace_triggered_by {
            let (resource, key, _) = resolve_trigger(self.walk, frame, each, trigger)?;
            if !self.changes.is_recreated(&resource) {
                continue;
            }
            let source = match key {
                None => resource.to_string(),
                Some(key) => {
                    let source = Slot::current(resource.instance(key));
                    if !self
                        .changes
                        .by_slot()
                        .get(&source)
                        .is_some_and(|change| self.prior.is_recreation(change))
                    {
                        continue;
                    }
                    source.to_string()
                }
            };
            let detail = format!(
                "An object of {source} was deleted outside berm, and will be created again. Only an update or a \
                 replacement triggers, so {slot} is not replaced."
            );
            let warning =
                Diagnostic::warning("Replacement is not triggered", detail).at(&trigger.span);
            self.walk.note(
                warning
                    .address(slot)
                    .hint(format!("To replace it too, add -replace='{slot}'.")),
            );
        }
        Ok(())
    }
}

/// The resource, the key if there is one, and the path within the instance.
pub(crate) fn resolve_trigger(
    walk: &Walk,
    frame: &Frame,
    each: &Each,
    trigger: &Pattern,
) -> Outcome<(Resource, Option<InstanceKey>, Path)> {
    let (name, rest) = walk.require(
        trigger.managed_resource(),
        "a trigger names no managed resource",
    )?;
    let step = |step: &PatternStep| match step {
        PatternStep::Name(name) => Ok(Step::Attr(name.clone())),
        PatternStep::Key(expr) => walk
            .ok(berm_lang::evaluate(expr, &walk.scope(frame, each)))
            .map(Step::Index),
    };
    let steps = rest.iter().map(step).collect::<Outcome<Vec<_>>>()?;
    let (key, path) = match steps.as_slice() {
        [Step::Index(key), path @ ..] => (Some(instance_key(key).unwrap_or_default()), path),
        path => (None, path),
    };
    Ok((frame.resource(&name), key, Path(path.to_vec())))
}
