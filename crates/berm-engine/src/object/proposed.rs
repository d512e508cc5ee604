//! The proposed state: the configuration, with prior values wherever it leaves a computed attribute or block out.

use super::{is_block_left_to_provider, map_fields, nested};
use berm_value::schema::{Attribute, Block, Nesting};
use berm_value::{Step, Value, View};

pub(crate) fn proposed(schema: &Block, prior: &Value, config: &Value) -> Value {
    if prior.is_null() {
        config.clone()
    } else {
        merge_object(schema, prior, config)
    }
}

/// What a data source will give, as far as is known before it is read.
pub(crate) fn proposed_unknown(schema: &Block, config: &Value) -> Value {
    merge_object(schema, &Value::unknown(schema.ty()), config)
}

fn merge_object(schema: &Block, prior: &Value, config: &Value) -> Value {
    map_fields(config, |name, written| {
        let Some(before) = prior.step(&Step::Attr(name.into())) else {
            return written.clone();
        };
        match (schema.attributes.get(name), nested(schema, name)) {
            (Some(attribute), _) if attribute.computed && written.is_null() => {
                if was_configured(attribute, &before) {
                    written.clone()
                } else {
                    before
                }
            }
            _ if is_block_left_to_provider(schema, name, written) => before,
            (_, Some((nesting, block))) => merge_nested(nesting, block, &before, written),
            _ => written.clone(),
        }
    })
}

/// Lists pair by index, maps by key, and sets by the first prior element that the written one could have become.
fn merge_nested(nesting: Nesting, schema: &Block, prior: &Value, config: &Value) -> Value {
    let paired = |step: &Step, item: &Value| {
        prior
            .step(step)
            .map_or_else(|| item.clone(), |before| proposed(schema, &before, item))
    };
    match (nesting, config.view()) {
        (_, View::Null | View::Unknown) => config.clone(),
        (Nesting::Single | Nesting::Group, _) => proposed(schema, prior, config),
        (_, View::Set(items)) => {
            let mut unused: Vec<&Value> = prior.as_seq().unwrap_or_default().iter().collect();
            let merged = items.iter().map(|item| {
                match unused
                    .iter()
                    .position(|before| could_come_from(schema, before, item))
                {
                    Some(position) => proposed(schema, unused.remove(position), item),
                    None => item.clone(),
                }
            });
            config.with_items(merged.collect())
        }
        (_, View::Map(_) | View::Object(_)) => {
            map_fields(config, |key, item| paired(&Step::Attr(key.into()), item))
        }
        _ => config.with_items(
            config
                .children()
                .map(|(step, item)| paired(&step, item))
                .collect(),
        ),
    }
}

/// Whether the prior value of an optional nested attribute holds something that only a configuration can set.
fn was_configured(attribute: &Attribute, prior: &Value) -> bool {
    attribute.optional && holds_uncomputed(attribute, prior)
}

fn holds_uncomputed(attribute: &Attribute, value: &Value) -> bool {
    let Some(inner) = &attribute.nested else {
        return false;
    };
    let in_object = |object: &Value| {
        inner.attributes.attributes.iter().any(|(name, attribute)| {
            object.get(name).is_some_and(|field| {
                !field.is_null() && (!attribute.computed || holds_uncomputed(attribute, field))
            })
        })
    };
    match inner.nesting {
        Nesting::Single | Nesting::Group => in_object(value),
        _ => value.children().any(|(_, object)| in_object(object)),
    }
}

/// Whether `prior` differs from `config` only where the provider may fill in a value. Sets must be equal.
fn could_come_from(schema: &Block, prior: &Value, config: &Value) -> bool {
    let (Some(fields), Some(_)) = (prior.as_fields(), config.as_fields()) else {
        return prior == config;
    };
    fields.iter().all(
        |(name, before)| match (config.get(name), nested(schema, name)) {
            (Some(written), _) if written == before => true,
            (None, _) => false,
            (Some(written), _) if is_block_left_to_provider(schema, name, written) => true,
            (Some(written), _) if matches!(written.ty(), berm_value::Type::Set(_)) => false,
            (Some(written), Some((Nesting::Single | Nesting::Group, block)))
                if !written.is_null() =>
            {
                could_come_from(block, before, written)
            }
            (Some(written), Some((_, block))) if !written.is_null() => {
                before.children().all(|(step, item)| {
                    written
                        .step(&step)
                        .is_some_and(|other| could_come_from(block, item, &other))
                })
            }
            (Some(written), _) => {
                written.is_null()
                    && schema
                        .attributes
                        .get(name)
                        .is_some_and(|attribute| attribute.computed)
            }
        },
    )
}
