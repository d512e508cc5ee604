//! Compares the root module's outputs with the stored ones.

use super::context::PlanContext;
use super::deferral::Deferrals;
use berm_plan::{Action, OutputChange, PlanMode};
use berm_state::{Output, State};
use berm_value::{Str, Type, Value};
use std::collections::BTreeMap;

/// The changes to the root module's outputs. As in Terraform, an output that is known already enters the prior state,
/// `state`, at once.
pub(super) fn plan_outputs(
    context: &PlanContext,
    deferrals: &Deferrals,
    stored: &State,
    state: &mut State,
) -> BTreeMap<Str, OutputChange> {
    let mut changes = BTreeMap::new();
    let mut deferred: BTreeMap<_, _> = deferrals.deferred_outputs().collect();
    for (name, declared) in &context.walk.root.module.outputs {
        let after = context
            .walk
            .root
            .output(name)
            .or_else(|| deferred.remove(&**name));
        // An output that a target or an error has left unevaluated keeps its stored value.
        let Some(after) = after else { continue };
        let hidden = !declared.sensitive && after.deep_marks().is_hidden();
        let after = after.unmarked_deep();
        changes.insert(
            name.clone(),
            compare(
                stored.outputs.get(&**name),
                &after,
                declared.sensitive,
                hidden,
            ),
        );
        if after.is_null() {
            state.outputs.remove(&**name);
        } else if after.is_wholly_known() {
            state.outputs.insert(
                name.to_string(),
                Output {
                    value: after,
                    sensitive: declared.sensitive,
                    hidden,
                },
            );
        }
    }
    // Nothing targets an output, so a narrowed plan deletes none.
    let is_whole = !context.options.is_narrowed();
    let undeclared = |name: &str| !context.walk.root.module.outputs.contains_key(name);
    if context.options.mode == PlanMode::Destroy {
        return if is_whole {
            state.outputs.iter().map(deletion).collect()
        } else {
            Default::default()
        };
    }
    changes.extend(
        stored
            .outputs
            .iter()
            .filter(|(name, _)| is_whole && undeclared(name))
            .map(deletion),
    );
    changes
}

fn compare(stored: Option<&Output>, after: &Value, sensitive: bool, hidden: bool) -> OutputChange {
    let action = match stored {
        None if after.is_null() => Action::NoOp,
        None => Action::Create,
        Some(stored)
            if stored.sensitive == sensitive
                && berm_value::ops::are_equal(&stored.value, after) == Some(true) =>
        {
            Action::NoOp
        }
        Some(_) => Action::Update,
    };
    let before = stored.map_or_else(|| Value::null(Type::Dynamic), |stored| stored.value.clone());
    OutputChange {
        action,
        before,
        after: after.clone(),
        // The change also holds the old value, which stays secret even if the new one is not.
        sensitive: sensitive || stored.is_some_and(|stored| stored.sensitive),
        hidden: hidden && after.is_known() || stored.is_some_and(|stored| stored.hidden),
    }
}

fn deletion((name, stored): (&String, &Output)) -> (Str, OutputChange) {
    let before = stored.value.clone();
    let after = Value::null(Type::Dynamic);
    (
        name.as_str().into(),
        OutputChange {
            action: Action::Delete,
            before,
            after,
            sensitive: stored.sensitive,
            hidden: stored.hidden,
        },
    )
}
