//! `show` for a state, and `state show`.

use std::collections::BTreeMap;

use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_explain::Secrets;
use berm_state::{Output, State};
use berm_value::Marks;

use super::header::opening;
use crate::ProviderSchemas;
use crate::diff::{Diff, Pair, write_plain};
use crate::stored::{Stored, decode_objects};

pub fn state_text(state: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    whole(state, schemas, false)
}

/// A state as text, with its sensitive values.
pub fn revealed_state_text(state: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    whole(state, schemas, true)
}

/// The outputs of a state, each `sensitive` if it is to be hidden from a person.
pub fn visible_outputs(state: &State, show_sensitive: bool) -> BTreeMap<String, Output> {
    let secrets = Secrets::of_state(state);
    let each = state.outputs.iter().map(
        |(
            name,
            Output {
                value,
                sensitive,
                hidden,
            },
        )| {
            let sensitive =
                !show_sensitive && (*sensitive || *hidden || secrets.is_in_output(name, value));
            (
                name.clone(),
                Output {
                    value: value.clone(),
                    sensitive,
                    hidden: false,
                },
            )
        },
    );
    each.collect()
}

fn whole(
    state: &State,
    schemas: &ProviderSchemas,
    show_sensitive: bool,
) -> Result<String, Diagnostic> {
    if state.is_empty() {
        return Ok("The state is empty: it has no resources and no outputs.\n".to_owned());
    }
    let mut objects = decode_objects(state, schemas, |_| true)?;
    objects.sort_by_cached_key(|stored| stored.slot.address.resource.module.steps().to_vec());
    let secrets = (!show_sensitive).then(|| Secrets::of_state(state));
    let mut sections: Vec<String> = objects
        .iter()
        .map(|shown| object(shown, state, secrets.as_ref()))
        .collect();
    if !state.outputs.is_empty() {
        let outputs = visible_outputs(state, show_sensitive)
            .into_iter()
            .map(|(name, output)| {
                let value = output.value.with_marks(if output.sensitive {
                    Marks::SENSITIVE
                } else {
                    Marks::NONE
                });
                format!(
                    "{name} = {}\n",
                    write_plain(&Diff::of_value(Pair::new(&value, &value), &value.ty()))
                )
            });
        sections.push(format!("\nOutputs:\n\n{}", outputs.collect::<String>()));
    }
    Ok(sections.join("\n"))
}

/// The current object of one instance. Empty if the state has none. The rest of the state says what is secret in it.
pub fn instance_text(
    state: &State,
    address: &ResourceInstance,
    schemas: &ProviderSchemas,
    show_sensitive: bool,
) -> Result<String, Diagnostic> {
    let secrets = (!show_sensitive).then(|| Secrets::of_state(state));
    Ok(decode_objects(state, schemas, |slot| {
        slot.address == *address && slot.deposed.is_none()
    })?
    .iter()
    .map(|shown| object(shown, state, secrets.as_ref()))
    .collect())
}

/// One stored object as text. Without `secrets`, nothing is hidden.
fn object(stored: &Stored, state: &State, secrets: Option<&Secrets>) -> String {
    let Stored { slot, value, .. } = stored;
    let [value] = &match secrets {
        Some(secrets) => secrets.cover(&slot.address, [value], state),
        None => [value.unmarked_deep()],
    };
    let note = match &slot.deposed {
        Some(key) => format!(" (deposed object {key})"),
        None if stored.object.tainted => " (tainted)".to_owned(),
        None => String::new(),
    };
    let body = write_plain(&Diff::of_block(
        Pair::new(value, value),
        &stored.schema.block,
    ));
    format!(
        "# {}:{note}\n{} {body}\n",
        slot.address,
        opening(&slot.address)
    )
}
