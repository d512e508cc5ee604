//! `ignore_changes`: makes a configuration repeat the prior state in the places that it lists.

use super::{map_fields, map_objects, nested};
use berm_config::IgnoreChanges;
use berm_value::schema::Block;
use berm_value::{Path, Step, Type, Value, View};

pub(crate) fn ignore_changes(
    ignored: &IgnoreChanges,
    schema: &Block,
    prior: &Value,
    config: &Value,
) -> Value {
    match ignored {
        IgnoreChanges::All if !prior.is_null() => without_computed(schema, prior),
        _ => ignore_changes_in_plan(ignored, prior, config),
    }
}

/// For the plan of a provider on the legacy type system, which may change what the configuration left alone.
pub(crate) fn ignore_changes_in_plan(
    ignored: &IgnoreChanges,
    prior: &Value,
    planned: &Value,
) -> Value {
    match ignored {
        _ if prior.is_null() => planned.clone(),
        IgnoreChanges::Nothing => planned.clone(),
        IgnoreChanges::All => prior.clone(),
        IgnoreChanges::Paths(paths) => paths.iter().fold(planned.clone(), |value, (path, _)| {
            keep_prior(path, prior, &value)
        }),
    }
}

fn without_computed(schema: &Block, prior: &Value) -> Value {
    map_fields(prior, |name, value| {
        if let Some(nested) = schema.blocks.get(name)
            && nested.block.computed
        {
            return nested.empty_value();
        }
        match (schema.attributes.get(name), nested(schema, name)) {
            (Some(attribute), _) if attribute.computed => Value::null(value.ty()),
            (_, Some((nesting, block))) => {
                map_objects(nesting, value, |object| without_computed(block, object))
            }
            _ => value.clone(),
        }
    })
}

/// A last step in brackets names a key that either side may lack. Any other step must exist on both sides.
fn keep_prior(path: &Path, prior: &Value, config: &Value) -> Value {
    let (steps, key) = match path.0.split_last() {
        Some((Step::Index(key), parent)) if key.as_str().is_some() => (parent, key.as_str()),
        _ => (path.0.as_slice(), None),
    };
    let find = |root: &Value| {
        steps
            .iter()
            .try_fold(root.clone(), |value, step| strict_step(&value, step))
    };
    let (Some(before), Some(written)) = (find(prior), find(config)) else {
        return config.clone();
    };
    if before == written {
        return config.clone();
    }
    let kept = match (key, written.ty()) {
        (Some(_), Type::Map(_)) if !written.is_known() => return config.clone(),
        (Some(key), Type::Map(element)) => {
            let mut entries = written.as_fields().cloned().unwrap_or_default();
            match before.get(key) {
                Some(old) if old.ty().conforms_to(&element) => {
                    drop(entries.insert(key.into(), old.clone()))
                }
                Some(_) => return config.clone(),
                None => drop(entries.remove(key)),
            }
            if entries.is_empty() && written.is_null() {
                written
            } else {
                written.with_fields(entries)
            }
        }
        _ => before,
    };
    replace(config, steps, kept)
}

/// As in Terraform, a dot leads only into an object, and brackets only into a map or a sequence.
fn strict_step(value: &Value, step: &Step) -> Option<Value> {
    match (step, value.view()) {
        (Step::Attr(_), View::Object(_))
        | (Step::Index(_), View::Map(_) | View::List(_) | View::Tuple(_)) => value.step(step),
        _ => None,
    }
}

fn replace(value: &Value, steps: &[Step], new: Value) -> Value {
    let Some((step, rest)) = steps.split_first() else {
        return new;
    };
    let changed = |here: bool, part: &Value| {
        if here {
            replace(part, rest, new.clone())
        } else {
            part.clone()
        }
    };
    match value.as_seq() {
        Some(items) => value.with_items(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| changed(step.as_index() == Some(index), item))
                .collect(),
        ),
        None => map_fields(value, |name, field| {
            changed(step.as_name() == Some(name), field)
        }),
    }
}
