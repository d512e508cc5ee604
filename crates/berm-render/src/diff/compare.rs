//! Working out the tree of differences.

use std::collections::BTreeSet;

use berm_value::schema::{Attribute, Block, NestedBlock, Nesting};
use berm_value::{Str, Type, Value, View};

use super::{Diff, Edit, Entries, Items, Pair, Shape, align, resemble, scalar};
use crate::json::value::{Mask, ValueJson};
use crate::json::write::compact;

/// What the schema says of a place.
#[derive(Clone, Copy)]
enum Guide<'a> {
    /// `Dynamic` says nothing. Its values are then shown as JSON would hold them: sets as lists, and maps as objects.
    Type(&'a Type),
    /// An attribute that holds objects with schemas of their own.
    Nested(Nesting, &'a Block),
    Block(&'a Block),
}

const LOOSE: Guide = Guide::Type(&Type::Dynamic);

impl Diff {
    pub fn of_block(pair: Pair, schema: &Block) -> Diff {
        let mut pair = pair.without_nulls();
        pair.legacy = could_be_legacy(schema);
        block(&pair, schema)
    }

    pub fn of_value(pair: Pair, ty: &Type) -> Diff {
        compare(&pair.without_nulls(), Guide::Type(ty))
    }
}

/// Whether the older provider SDK could have made this schema.
fn could_be_legacy(schema: &Block) -> bool {
    let simple = |attribute: &Attribute| match attribute.ty.element() {
        _ if attribute.nested.is_some() || attribute.ty.has_dynamic() => false,
        Some(element) => element.element().is_none_or(Type::is_primitive),
        None => attribute.ty.is_primitive(),
    };
    schema.attributes.values().all(simple)
        && schema
            .blocks
            .values()
            .all(|nested| !matches!(nested.nesting, Nesting::Map | Nesting::Group))
}

fn compare(pair: &Pair, guide: Guide) -> Diff {
    let is_blank = |side: Option<&Value>| side.and_then(Value::as_str) == Some("");
    // The legacy SDK does not tell an empty string from null.
    if pair.legacy
        && matches!(guide, Guide::Type(Type::String))
        && (is_blank(pair.before) || is_blank(pair.after))
    {
        let [old, new] = [pair.before, pair.after].map(|side| match side {
            Some(value) if is_blank(side) => pair
                .is_element
                .then(|| Value::null(Type::String).with_marks(value.marks())),
            _ => side.cloned(),
        });
        return compare(&pair.with(old.as_ref(), new.as_ref()), guide);
    }
    // This comes before any shape that shows a value.
    if let Some(diff) = sensitive(pair, guide) {
        return diff;
    }
    if pair.after.is_some_and(|value| !value.is_known()) {
        return unknown(pair, guide);
    }
    let present = pair.clone().without_nulls();
    match guide {
        _ if present.before.is_none() && present.after.is_none() => scalar::compare(pair),
        Guide::Type(Type::Dynamic) => loose(pair),
        Guide::Type(Type::Bool | Type::Number | Type::String) => scalar::compare(pair),
        Guide::Type(Type::List(element)) => list(&present, Guide::Type(element)),
        Guide::Type(Type::Set(element)) => {
            items(&present, Items::Set, set(&present, Guide::Type(element)))
        }
        Guide::Type(Type::Tuple(types)) => {
            let each = types
                .iter()
                .enumerate()
                .map(|(at, ty)| compare(&present.item(Some(at), Some(at)), Guide::Type(ty)));
            items(&present, Items::List, each.collect())
        }
        Guide::Type(Type::Map(element)) => {
            entries(&present, Entries::Map, map(&present, Guide::Type(element)))
        }
        Guide::Type(Type::Object(object)) => {
            let each = object
                .attributes
                .iter()
                .filter_map(|(name, ty)| field(&present, name, Guide::Type(ty)));
            entries(&present, Entries::Object, each.collect())
        }
        Guide::Nested(nesting, schema) => nested(&present, nesting, schema),
        Guide::Block(schema) => block(&present, schema),
    }
}

/// The diff of a value that is sensitive on either side. It says only whether that changes.
fn sensitive(pair: &Pair, guide: Guide) -> Option<Diff> {
    let is_sensitive =
        |side: Option<&Value>| side.is_some_and(|value| value.marks().is_sensitive());
    let before = is_sensitive(pair.before);
    let after = is_sensitive(pair.after);
    if !before && !after {
        return None;
    }
    let old = pair.before.map(Value::unmarked);
    let new = pair.after.map(Value::unmarked);
    let inner = compare(&pair.with(old.as_ref(), new.as_ref()), guide);
    let same_value = inner.edit == Edit::Same;
    let edit = if same_value && before != after {
        Edit::Change
    } else {
        inner.edit
    };
    Some(Diff {
        edit,
        forces: pair.forces_within(),
        shape: Shape::Sensitive {
            before,
            after,
            same_value,
        },
    })
}

fn unknown(pair: &Pair, guide: Guide) -> Diff {
    let before = pair.before.filter(|value| !value.is_null());
    // An object with a schema keeps its attributes, each of which becomes unknown. Elements may come and go.
    let successor = match (guide, before.and_then(Value::as_fields)) {
        (Guide::Nested(Nesting::Single | Nesting::Group, _), Some(fields)) => {
            Some(Value::object(fields.iter().map(|(name, field)| {
                (
                    name.clone(),
                    Value::unknown(field.ty()).with_marks(field.marks()),
                )
            })))
        }
        _ => None,
    };
    let removal = before.map(|value| {
        Box::new(compare(
            &pair.detached(Some(value), successor.as_ref()),
            guide,
        ))
    });
    Diff {
        edit: if removal.is_some() {
            Edit::Change
        } else {
            Edit::Add
        },
        forces: pair.forces_within(),
        shape: Shape::Unknown(removal),
    }
}

/// The kinds of value that JSON has.
fn kind(value: &Value) -> u8 {
    match value.view() {
        View::Null | View::Unknown => 0,
        View::Bool(_) => 1,
        View::Number(_) => 2,
        View::String(_) => 3,
        View::List(_) | View::Set(_) | View::Tuple(_) => 4,
        View::Map(_) | View::Object(_) => 5,
    }
}

fn loose(pair: &Pair) -> Diff {
    let present = pair.clone().without_nulls();
    match (pair.before, pair.after) {
        (Some(old), Some(new)) if kind(old) != kind(new) => {
            let [removal, addition] = [Pair::of(Some(old), None), Pair::of(None, Some(new))]
                .map(|side| Box::new(loose(&side)));
            Diff {
                edit: Edit::Change,
                forces: pair.forces(),
                shape: Shape::Swap(removal, addition),
            }
        }
        (Some(value), _) | (_, Some(value)) if value.as_seq().is_some() => list(&present, LOOSE),
        (Some(value), _) | (_, Some(value)) if value.as_fields().is_some() => {
            entries(&present, Entries::Object, map(&present, LOOSE))
        }
        _ => scalar::compare(pair),
    }
}

/// The edit of a whole, given those of its parts.
fn overall<'d>(pair: &Pair, mut parts: impl Iterator<Item = &'d Diff>) -> Edit {
    let presence = pair.presence();
    if parts.any(|part| part.edit != Edit::Same && part.edit != presence) {
        Edit::Change
    } else {
        presence
    }
}

fn items(pair: &Pair, kind: Items, parts: Vec<Diff>) -> Diff {
    let forces = pair.forces()
        || kind == Items::Set && pair.forces_within() && !parts.iter().any(|part| part.forces);
    Diff {
        edit: overall(pair, parts.iter()),
        forces,
        shape: Shape::Items(kind, parts),
    }
}

fn entries(pair: &Pair, kind: Entries, parts: Vec<(Str, Diff)>) -> Diff {
    Diff {
        edit: overall(pair, parts.iter().map(|(_, part)| part)),
        forces: pair.forces(),
        shape: Shape::Entries(kind, parts),
    }
}

fn sides<'a>(pair: &Pair<'a>) -> [&'a [Value]; 2] {
    [pair.before, pair.after].map(|side| side.and_then(Value::as_seq).unwrap_or_default())
}

fn list(pair: &Pair, element: Guide) -> Diff {
    let [old, new] = sides(pair);
    let keys = |side: &[Value], other: &[Value]| -> Vec<String> {
        // With nothing to match them against, the items need no keys.
        if other.is_empty() {
            return vec![String::new(); side.len()];
        }
        side.iter().map(|item| compact(&ValueJson(item))).collect()
    };
    let is_object = |side: &[Value], at: usize| match element {
        Guide::Type(Type::Dynamic) => side.get(at).is_some_and(|item| item.as_fields().is_some()),
        other => matches!(other, Guide::Type(Type::Object(_))),
    };
    let matches = align::as_lists(keys(old, new), keys(new, old), |x, y| {
        is_object(old, x) && is_object(new, y)
    });
    items(
        pair,
        Items::List,
        matches
            .into_iter()
            .map(|(x, y)| compare(&pair.item(x, y), element))
            .collect(),
    )
}

fn by_position(pair: &Pair, element: Guide) -> Vec<Diff> {
    let [old, new] = sides(pair);
    (0..old.len().max(new.len()))
        .map(|at| compare(&pair.item(Some(at), Some(at)), element))
        .collect()
}

fn set(pair: &Pair, element: Guide) -> Vec<Diff> {
    let [old, new] = sides(pair);
    let keys = |side: &[Value]| {
        side.iter()
            .map(|item| compact(&(ValueJson(item), Mask::unknown(item), Mask::sensitive(item))))
            .collect()
    };
    let each = resemble::joined(align::as_sets(keys(old), keys(new)), old, new)
        .into_iter()
        .map(|(x, y)| {
            let before = x.and_then(|x| old.get(x));
            let after = y.and_then(|y| new.get(y));
            let settled = match (before, after) {
                (Some(before), Some(after)) if pair.legacy => same_blanks(before, after),
                _ => None,
            };
            let diff = compare(&pair.detached(before, settled.as_ref().or(after)), element);
            let is_edited = diff.edit == Edit::Change
                && matches!(diff.shape, Shape::Entries(..) | Shape::Block { .. });
            if is_edited {
                Diff {
                    shape: Shape::Member(Box::new(diff.shape)),
                    ..diff
                }
            } else {
                diff
            }
        });
    each.collect()
}

/// The new object with the old one's way of writing each field that neither sets.
fn same_blanks(before: &Value, after: &Value) -> Option<Value> {
    let settle = |(name, new): (&Str, &Value)| {
        let old = before
            .get(name)
            .filter(|old| resemble::is_blank(old) && resemble::is_blank(new));
        (name.clone(), old.unwrap_or(new).clone())
    };
    Some(after.with_fields(after.as_fields()?.iter().map(settle).collect()))
}

/// Compares sets of objects. It is the changed elements that say they force a replacement.
fn set_of_objects(pair: &Pair, element: Guide) -> Vec<Diff> {
    let mut parts = set(pair, element);
    for part in parts.iter_mut() {
        part.forces = pair.forces_within() && part.edit != Edit::Same;
    }
    parts
}

fn map(pair: &Pair, element: Guide) -> Vec<(Str, Diff)> {
    let keys: BTreeSet<&Str> = [pair.before, pair.after]
        .into_iter()
        .flatten()
        .filter_map(Value::as_fields)
        .flat_map(|f| f.keys())
        .collect();
    let each = keys
        .into_iter()
        .map(|key| (key, pair.field(key)))
        .filter(|(_, pair)| pair.before.or(pair.after).is_some());
    each.map(|(key, pair)| (key.clone(), compare(&pair, element)))
        .collect()
}

/// The diff of one attribute. `None` if it is null on both sides.
fn field(parent: &Pair, name: &Str, guide: Guide) -> Option<(Str, Diff)> {
    let pair = parent.field(name);
    let was_secret = |side: Option<&Value>| side.is_some_and(|value| value.marks().is_sensitive());
    let secrecy = (was_secret(pair.before), was_secret(pair.after));
    let mut pair = pair.without_nulls();
    pair.is_element = false;
    pair.before.or(pair.after)?;
    let mut diff = compare(&pair, guide);
    // A null that is marked hides the value on the other side too.
    if secrecy != (false, false) && !matches!(diff.shape, Shape::Sensitive { .. }) {
        diff.shape = Shape::Sensitive {
            before: secrecy.0,
            after: secrecy.1,
            same_value: false,
        };
    }
    Some((name.clone(), diff))
}

fn attributes(pair: &Pair, schema: &Block) -> Vec<(Str, Diff)> {
    let attribute = |(name, attribute): (&Str, &Attribute)| match &attribute.nested {
        _ if attribute.write_only => {
            let shape = Shape::WriteOnly;
            Some((
                name.clone(),
                Diff {
                    edit: pair.presence(),
                    forces: pair.field(name).forces(),
                    shape,
                },
            ))
        }
        Some(nested) => field(
            pair,
            name,
            Guide::Nested(nested.nesting, &nested.attributes),
        ),
        None => field(pair, name, Guide::Type(&attribute.ty)),
    };
    schema.attributes.iter().filter_map(attribute).collect()
}

fn nested(pair: &Pair, nesting: Nesting, schema: &Block) -> Diff {
    let element = Guide::Nested(Nesting::Single, schema);
    match nesting {
        Nesting::Single | Nesting::Group => {
            entries(pair, Entries::Attributes, attributes(pair, schema))
        }
        Nesting::Map => entries(pair, Entries::NestedMap, map(pair, element)),
        Nesting::List => Diff {
            forces: pair.forces(),
            ..items(pair, Items::Set, by_position(pair, element))
        },
        Nesting::Set => Diff {
            forces: false,
            ..items(pair, Items::Set, set_of_objects(pair, element))
        },
    }
}

fn block(pair: &Pair, schema: &Block) -> Diff {
    let attributes = attributes(pair, schema);
    let each = schema.blocks.iter().map(|(name, nested)| {
        (
            name.clone(),
            blocks(&pair.field(name).without_nulls(), nested),
        )
    });
    let blocks: Vec<_> = each.filter(|(_, blocks)| !blocks.is_empty()).collect();
    let parts = attributes
        .iter()
        .map(|(_, diff)| diff)
        .chain(blocks.iter().flat_map(|(_, all)| all).map(|(_, diff)| diff));
    Diff {
        edit: overall(pair, parts),
        forces: pair.forces(),
        shape: Shape::Block { attributes, blocks },
    }
}

/// The blocks of one type. Each takes on what is true of them all: that they are sensitive, or force a replacement.
fn blocks(pair: &Pair, schema: &NestedBlock) -> Vec<super::NestedBlock> {
    let element = Guide::Block(&schema.block);
    if pair.after.is_some_and(|value| !value.is_known()) {
        let removed = blocks(&pair.detached(pair.before, None), schema);
        let edit = if pair.before.is_some() {
            Edit::Change
        } else {
            Edit::Add
        };
        let unknown = Diff {
            edit,
            forces: pair.forces_within(),
            shape: Shape::Unknown(None),
        };
        return [(None, unknown)].into_iter().chain(removed).collect();
    }
    let unlabelled = |diffs: Vec<Diff>| diffs.into_iter().map(|diff| (None, diff)).collect();
    let mut blocks: Vec<super::NestedBlock> = match schema.nesting {
        _ if pair.before.or(pair.after).is_none() => Vec::new(),
        Nesting::Single | Nesting::Group => return vec![(None, compare(pair, element))],
        Nesting::List => unlabelled(by_position(pair, element)),
        Nesting::Set => unlabelled(set_of_objects(pair, element)),
        Nesting::Map => map(pair, element)
            .into_iter()
            .map(|(label, diff)| (Some(label), diff))
            .collect(),
    };
    let [before, after] = [pair.before, pair.after]
        .map(|side| side.is_some_and(|value| value.marks().is_sensitive()));
    for (label, diff) in &mut blocks {
        diff.forces |= pair.forces();
        if before || after {
            let same_value = diff.edit == Edit::Same;
            diff.edit = if same_value && before != after {
                Edit::Change
            } else {
                diff.edit
            };
            (*label, diff.shape) = (
                None,
                Shape::Sensitive {
                    before,
                    after,
                    same_value,
                },
            );
        }
    }
    blocks
}
