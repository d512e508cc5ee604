//! Rules about the value of one object, given its schema. All of it is pure.

mod consistency;
mod guess;
mod ignore;
mod proposed;
mod stored;
#[cfg(test)]
mod tests;
mod withhold;

pub(crate) use consistency::{invalid_plan, unfulfilled};
pub(crate) use guess::guess_config;
pub(crate) use ignore::{ignore_changes, ignore_changes_in_plan};
pub(crate) use proposed::{proposed, proposed_unknown};
pub(crate) use stored::{
    decode_current, decode_stored, fill_empty_blocks, holds_infinity, to_stored,
};
pub(crate) use withhold::{taking, without};

use berm_value::Value;
use berm_value::schema::{Block, Nesting};

/// The objects that a nested block or a nested attribute holds.
pub(crate) fn nested<'a>(schema: &'a Block, name: &str) -> Option<(Nesting, &'a Block)> {
    match schema.blocks.get(name) {
        Some(nested) => Some((nested.nesting, &nested.block)),
        None => schema
            .attributes
            .get(name)?
            .nested
            .as_ref()
            .map(|nested| (nested.nesting, &nested.attributes)),
    }
}

/// Whether `name` is a computed block, of which the configuration has none.
fn is_block_left_to_provider(schema: &Block, name: &str, written: &Value) -> bool {
    let nested = schema.blocks.get(name);
    nested.is_some_and(|nested| nested.is_left_to_provider(written))
}

/// `value` with each object that it holds replaced.
pub(crate) fn map_objects(
    nesting: Nesting,
    value: &Value,
    mut change: impl FnMut(&Value) -> Value,
) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => change(value),
        _ => value.map_children(change),
    }
}

/// An object with each field replaced. Null and unknown stay as they are.
pub(crate) fn map_fields(object: &Value, change: impl Fn(&str, &Value) -> Value) -> Value {
    let Some(fields) = object.as_fields() else {
        return object.clone();
    };
    object.with_fields(
        fields
            .iter()
            .map(|(name, value)| (name.clone(), change(name, value)))
            .collect(),
    )
}
