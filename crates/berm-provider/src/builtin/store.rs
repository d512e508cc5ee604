//! The `store` block of `terraform_data`, which keeps a write-only value in the state.

use berm_value::schema::{Attribute, Block, NestedBlock, Nesting};
use berm_value::{Type, Value};

use super::fields::{Result, attribute, field, with_field};
use crate::{Planned, ProviderDiagnostic};

pub const NAME: &str = "store";

pub fn schema() -> NestedBlock {
    let block = Block::of([
        (
            "input",
            Attribute {
                write_only: true,
                ..Attribute::optional(Type::Dynamic)
            },
        ),
        ("output", Attribute::computed(Type::Dynamic)),
        ("replace", Attribute::optional(Type::Bool)),
        ("sensitive", Attribute::optional(Type::Bool)),
        (
            "sensitive_output",
            Attribute {
                sensitive: true,
                ..Attribute::computed(Type::Dynamic)
            },
        ),
        ("version", Attribute::optional(Type::Dynamic)),
    ]);
    let block = Block {
        copy: Some(("input".into(), "output".into())),
        ..block
    };
    NestedBlock {
        nesting: Nesting::Single,
        block,
        min_items: 0,
        max_items: 0,
    }
}

pub fn validate(config: &Value) -> Result<()> {
    let store = field(config, NAME);
    let Some(name) = ["output", "sensitive_output"]
        .into_iter()
        .find(|name| !field(&store, name).is_null())
    else {
        return Ok(());
    };
    let detail = format!("The provider computes {name:?}, so the configuration cannot set it.");
    Err(ProviderDiagnostic::error("Read-only attribute", detail).at(attribute(NAME)))
}

/// Completes what was planned for the rest of the object.
pub fn plan(prior: &Value, config: &Value, mut planned: Planned) -> Result<Planned> {
    let written = field(config, NAME);
    if written.is_null() {
        return Ok(planned);
    }
    if !written.is_known()
        || !field(&written, "sensitive").is_known()
        || !field(&written, "replace").is_known()
    {
        let detail = "Whether there is a store block, and its `sensitive` and `replace`, must be known in the plan.";
        return Err(ProviderDiagnostic::error("Invalid store block", detail).at(attribute(NAME)));
    }
    let before = field(prior, NAME);
    let input = field(&written, "input");
    let version = field(&written, "version");
    let is_changed = if before.is_null() {
        true
    } else if version.is_null() {
        !is_same(&input, &kept(&before))
    } else {
        version != field(&before, "version")
    };
    if is_changed && !prior.is_null() && is_on(&written, "replace") {
        planned.requires_replace.push(attribute(NAME));
    }
    // The input may be ephemeral, so the plan never holds it, and the apply takes it from the configuration.
    let output = if is_changed {
        Value::dynamic()
    } else {
        kept(&before)
    };
    planned.object.value = with_field(&planned.object.value, NAME, holding(&written, output));
    Ok(planned)
}

pub fn apply(planned: Value, config: &Value) -> Value {
    let store = field(&planned, NAME);
    if store.is_null() || kept(&store).is_known() {
        return planned;
    }
    with_field(
        &planned,
        NAME,
        holding(&store, field(&field(config, NAME), "input")),
    )
}

fn is_on(store: &Value, name: &str) -> bool {
    field(store, name).as_bool() == Some(true)
}

/// A null loses its type in the state.
fn is_same(input: &Value, kept: &Value) -> bool {
    input == kept || (input.is_null() && kept.is_null())
}

fn kept(store: &Value) -> Value {
    field(
        store,
        if is_on(store, "sensitive") {
            "sensitive_output"
        } else {
            "output"
        },
    )
}

/// The block without its input, and with `value` in the output that `sensitive` picks.
fn holding(store: &Value, value: Value) -> Value {
    let (used, unused) = if is_on(store, "sensitive") {
        ("sensitive_output", "output")
    } else {
        ("output", "sensitive_output")
    };
    let emptied = ["input", unused]
        .into_iter()
        .fold(store.clone(), |store, name| {
            with_field(&store, name, Value::null(Type::Dynamic))
        });
    with_field(&emptied, used, value)
}
