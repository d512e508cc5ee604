//! Which variables may be given again for a saved plan.

use crate::Plan;
use berm_config::{InputOrigin, Inputs, Module};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_value::{Str, Value};
use std::collections::BTreeMap;

/// The values of the ephemeral variables, which a plan cannot hold. Any other that a flag sets must agree with the plan.
pub fn ephemeral_values(
    plan: &Plan,
    module: &Module,
    inputs: &Inputs,
) -> Result<BTreeMap<Str, Value>, Diagnostics> {
    let mut values = BTreeMap::new();
    for (name, variable) in &module.variables {
        if variable.ephemeral {
            if let Some(value) = inputs.checked(variable)? {
                values.insert(name.clone(), value);
            } else if plan.ephemeral_variables.contains(name) {
                return Err(variable.missing_value().into());
            }
            continue;
        }
        // The environment and the automatic files are always there, and a flag may have overridden them for the plan.
        if !matches!(
            inputs.origin(name),
            Some(InputOrigin::Flag | InputOrigin::NamedFile)
        ) {
            continue;
        }
        let given = inputs.checked(variable)?;
        if variable.accept(given.as_ref()) != variable.accept(plan.variables.get(name)) {
            let summary = "Cannot change a variable when applying a saved plan";
            let detail = format!(
                "The plan was made with another value of var.{name}. Make a new plan to change it."
            );
            return Err(Diagnostic::error(summary, detail).into());
        }
    }
    Ok(values)
}
