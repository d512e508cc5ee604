//! The arguments that could describe an object, from the fewest to all of them. All of it is pure.

use crate::object::{map_fields, map_objects, nested};
use berm_value::schema::{Block, Nesting};
use berm_value::{Step, Type, Value, View};

/// How much is written. Each level keeps all that the one before it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Only what says something.
    Lean,
    /// Also empty blocks, and what is redundant, deprecated or sensitive.
    Complete,
    /// Also `false` and zero.
    Zeros,
    /// Also empty strings and collections.
    Blanks,
}

pub struct Trimmer<'a> {
    pub detail: Detail,
    pub is_redundant: &'a dyn Fn(&[&str]) -> bool,
}

impl Trimmer<'_> {
    /// `object` without what only the provider sets, and without what is beyond the level of detail.
    pub fn object(&self, schema: &Block, object: &Value, path: &[&str]) -> Value {
        map_fields(object, |name, value| {
            let path = [path, &[name]].concat();
            let is_lean = self.detail == Detail::Lean;
            let inner = match nested(schema, name) {
                Some((nesting, block)) => {
                    map_objects(nesting, value, |object| self.object(block, object, &path))
                }
                None => self.block_like(value),
            };
            let is_left_out = match (schema.attributes.get(name), schema.blocks.get(name)) {
                (Some(attribute), _) if attribute.required => false,
                (Some(attribute), _) => {
                    let is_own_id = path == ["id"] && attribute.computed;
                    let is_unwanted =
                        attribute.deprecated || attribute.sensitive || (self.is_redundant)(&path);
                    !attribute.optional
                        || is_own_id
                        || (is_lean && is_unwanted)
                        || self.is_blank(&inner)
                }
                (_, Some(block)) if is_lean && block.min_items == 0 => {
                    block.block.deprecated || (self.is_redundant)(&path) || is_unset(&inner)
                }
                _ => false,
            };
            if is_left_out {
                absent(schema, name, value)
            } else {
                inner
            }
        })
    }

    /// Older providers describe some blocks as a collection of objects, and hide which of their fields are required.
    fn block_like(&self, value: &Value) -> Value {
        if !is_block_like(&value.ty()) {
            return value.clone();
        }
        value.map_children(|object| {
            map_fields(object, |_, field| match field.view() {
                View::Number(_) => field.clone(),
                _ if self.is_blank(field) => Value::null(field.ty()),
                _ => self.block_like(field),
            })
        })
    }

    fn is_blank(&self, value: &Value) -> bool {
        match value.view() {
            View::Bool(flag) => !flag && self.detail < Detail::Zeros,
            View::Number(number) => number.is_zero() && self.detail < Detail::Zeros,
            View::String(text) => text.is_empty() && self.detail < Detail::Blanks,
            _ => value.children().next().is_none() && self.detail < Detail::Blanks,
        }
    }
}

pub fn is_block_like(ty: &Type) -> bool {
    matches!(ty, Type::List(element) | Type::Set(element) if element.attributes().is_some())
}

/// Whether nothing but nulls is in it, at any depth.
pub fn is_unset(value: &Value) -> bool {
    match value.view() {
        View::Bool(_) | View::Number(_) | View::String(_) => false,
        _ => value.children().all(|(_, part)| is_unset(part)),
    }
}

/// What a configuration has for an argument or block that is not written.
pub fn absent(schema: &Block, name: &str, value: &Value) -> Value {
    match (schema.blocks.get(name), schema.attributes.get(name)) {
        (Some(block), _) => block.empty_value(),
        (_, Some(attribute)) => Value::null(attribute.ty.without_optional()),
        _ => Value::null(value.ty()),
    }
}

pub fn with_field(object: &Value, name: &str, new: &Value) -> Value {
    map_fields(object, |other, old| {
        if other == name {
            new.clone()
        } else {
            old.clone()
        }
    })
}

/// `object` without the optional argument that `names` lead to, in every block on the way.
pub fn without(schema: &Block, object: &Value, names: &[&str]) -> Value {
    let Some((first, rest)) = names.split_first() else {
        return object.clone();
    };
    let Some(value) = object.get(first) else {
        return object.clone();
    };
    let new = match nested(schema, first) {
        _ if rest.is_empty()
            && schema
                .attributes
                .get(*first)
                .is_some_and(|attribute| attribute.required) =>
        {
            value.clone()
        }
        _ if rest.is_empty() => absent(schema, first, value),
        Some((nesting, block)) => {
            map_objects(nesting, value, |object| without(block, object, rest))
        }
        None if is_block_like(&value.ty()) => map_objects(Nesting::List, value, |object| {
            without(&Block::default(), object, rest)
        }),
        None => value.clone(),
    };
    with_field(object, first, &new)
}

/// The names that lead to each argument and block that `value` sets, with repeats.
pub fn written<'v>(value: &'v Value, path: &[&'v str], found: &mut Vec<Vec<&'v str>>) {
    match value.view() {
        View::Object(fields) => {
            for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                let path = [path, &[&**name]].concat();
                written(field, &path, found);
                found.push(path);
            }
        }
        _ => {
            for (_, part) in value.children() {
                written(part, path, found);
            }
        }
    }
}

/// The names in a path, without its keys.
pub fn names(steps: &[Step]) -> Vec<&str> {
    steps
        .iter()
        .filter_map(|step| {
            if let Step::Attr(name) = step {
                Some(&**name)
            } else {
                None
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::json;
    use berm_value::schema::{Attribute, NestedBlock};

    fn schema() -> Block {
        let optional = |ty| Attribute::optional(ty);
        let mut schema = Block::of([
            (
                "id",
                Attribute {
                    computed: true,
                    ..optional(Type::String)
                },
            ),
            ("arn", Attribute::computed(Type::String)),
            ("port", Attribute::required(Type::Number)),
            ("note", optional(Type::String)),
            ("open", optional(Type::Bool)),
            ("zone_id", optional(Type::String)),
            (
                "key",
                Attribute {
                    sensitive: true,
                    ..optional(Type::String)
                },
            ),
        ]);
        let block = Block::of([("size", optional(Type::Number))]);
        schema.blocks.insert(
            "disk".into(),
            NestedBlock {
                nesting: Nesting::List,
                block,
                ..NestedBlock::default()
            },
        );
        schema
    }

    #[test]
    fn each_level_of_detail_adds_to_the_one_before() -> Result<(), berm_value::ValueError> {
        let text = r#"{"id":"i","arn":"a","port":0,"note":"","open":false,"zone_id":"z","key":"k","disk":[{"size":0}]}"#;
        let schema = schema();
        let object = json::decode(text, &schema.ty())?;
        for (detail, expected) in [
            (Detail::Lean, "disk port"),
            (Detail::Complete, "disk key port zone_id"),
            (Detail::Zeros, "disk.size disk key open port zone_id"),
            (Detail::Blanks, "disk.size disk key note open port zone_id"),
        ] {
            let trimmed = Trimmer {
                detail,
                is_redundant: &|path| path == ["zone_id"],
            }
            .object(&schema, &object, &[]);
            let mut found = Vec::new();
            written(&trimmed, &[], &mut found);
            assert_eq!(
                Vec::from_iter(found.iter().map(|path| path.join("."))).join(" "),
                expected
            );
            let disks = trimmed
                .get("disk")
                .and_then(Value::as_seq)
                .map(<[Value]>::len);
            assert_eq!(disks, Some(usize::from(detail != Detail::Lean)));
        }
        assert_eq!(without(&schema, &object, &["port"]), object);
        assert!(
            without(&schema, &object, &["disk", "size"])
                .get("disk")
                .is_some_and(is_unset)
        );
        Ok(())
    }
}
