//! Gives values to the attributes and blocks that a provider would compute.

use berm_value::schema::{Block, NestedBlock, Nesting};
use berm_value::{Step, Str, Type, Value, ValueError, View, convert};
use std::hash::{DefaultHasher, Hash, Hasher};

type Filled = Result<Value, ValueError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    /// Computed attributes that are null become unknown.
    Later,
    /// Computed attributes that are null get values.
    Nulls,
    /// Computed attributes that are unknown get values.
    Unknowns,
}

/// Decides the made-up strings at and below one place, so that a plan and its apply agree on them.
#[derive(Clone, Copy)]
pub(super) struct Seed(pub u64);

impl Seed {
    pub fn at(self, step: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, step).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Eight small letters and digits.
    fn word(self) -> String {
        (0..8)
            .filter_map(|place| char::from_digit((self.0 / 36_u64.pow(place) % 36) as u32, 36))
            .collect()
    }
}

impl Fill {
    /// `given` has the values to use. For nested blocks it has one object, which serves them all.
    pub fn object(
        self,
        schema: &Block,
        object: &Value,
        given: Option<&Value>,
        seed: Seed,
    ) -> Filled {
        let Some(fields) = object.as_fields() else {
            return Ok(object.clone());
        };
        let given = given.filter(|given| !given.is_null());
        if let Some(given) = given.filter(|given| given.as_fields().is_none()) {
            return Err(ValueError::new(format!(
                "an object is required, not a {}",
                given.ty().friendly_name()
            )));
        }
        let field = |(name, value): (&Str, &Value)| {
            let filled = self.field(
                schema,
                name,
                value,
                given.and_then(|given| given.get(name)),
                seed.at(name),
            );
            Ok((
                name.clone(),
                filled.map_err(|error| error.within(Step::Attr(name.clone())))?,
            ))
        };
        Ok(Value::object(
            fields.iter().map(field).collect::<Result<Vec<_>, _>>()?,
        ))
    }

    fn fills_block(self, nested: &NestedBlock, value: &Value) -> bool {
        if self == Self::Unknowns {
            nested.block.computed && !value.is_known()
        } else {
            nested.is_left_to_provider(value)
        }
    }

    fn computed_block(self, nested: &NestedBlock, given: Option<&Value>, seed: Seed) -> Filled {
        if self == Self::Later {
            return Ok(Value::unknown(nested.ty()));
        }
        // The one object that would serve all written blocks makes one block here.
        let is_sequence = matches!(nested.nesting, Nesting::List | Nesting::Set);
        if let Some(object) = given
            && is_sequence
            && object.as_fields().is_some()
        {
            let block = complete(Some(object), &nested.block.ty(), seed)?;
            return Ok(nested.empty_value().with_items(vec![block]));
        }
        complete(given, &nested.ty(), seed)
    }

    fn field(
        self,
        schema: &Block,
        name: &str,
        value: &Value,
        given: Option<&Value>,
        seed: Seed,
    ) -> Filled {
        if let Some(nested) = schema.blocks.get(name)
            && self.fills_block(nested, value)
        {
            return self.computed_block(nested, given, seed);
        }
        let is_open = if self == Self::Unknowns {
            !value.is_known()
        } else {
            value.is_null()
        };
        let nested = match schema.attributes.get(name) {
            Some(attribute) if attribute.computed && is_open && self == Self::Later => {
                return Ok(Value::unknown(attribute.ty.clone()));
            }
            Some(attribute) if attribute.computed && is_open => {
                return complete(given, &attribute.ty, seed);
            }
            Some(attribute) => attribute
                .nested
                .as_ref()
                .map(|nested| (nested.nesting, &nested.attributes)),
            None => schema
                .blocks
                .get(name)
                .map(|nested| (nested.nesting, &nested.block)),
        };
        match nested {
            None => Ok(value.clone()),
            Some((Nesting::Single | Nesting::Group, schema)) => {
                self.object(schema, value, given, seed)
            }
            Some((_, schema)) => {
                let filled = value
                    .children()
                    .enumerate()
                    .map(|(index, (_, item))| self.object(schema, item, given, seed.at(index)));
                let mut filled = filled.collect::<Result<Vec<_>, _>>()?.into_iter();
                Ok(value.map_children(|old| filled.next().unwrap_or_else(|| old.clone())))
            }
        }
    }
}

/// A value of type `ty`. What `given` leaves out of an object, at any depth, is made up.
fn complete(given: Option<&Value>, ty: &Type, seed: Seed) -> Filled {
    let part = |name: &Str, given: Option<&Value>, ty: &Type| {
        let value = complete(given, ty, seed.at(name))
            .map_err(|error| error.within(Step::Attr(name.clone())));
        value.map(|value| (name.clone(), value))
    };
    let value = match (ty, given, given.map(Value::view)) {
        (Type::Object(object), _, None | Some(View::Object(_) | View::Map(_))) => {
            let parts = object
                .attributes
                .iter()
                .map(|(name, ty)| part(name, given.and_then(|given| given.get(name)), ty));
            Value::object(parts.collect::<Result<Vec<_>, _>>()?)
        }
        (Type::Map(ty), _, Some(View::Object(fields) | View::Map(fields))) => Value::object(
            fields
                .iter()
                .map(|(key, field)| part(key, Some(field), ty))
                .collect::<Result<Vec<_>, _>>()?,
        ),
        (
            Type::List(ty) | Type::Set(ty),
            _,
            Some(View::List(items) | View::Set(items) | View::Tuple(items)),
        ) => {
            let items = items
                .iter()
                .enumerate()
                .map(|(index, item)| complete(Some(item), ty, seed.at(index)));
            Value::tuple(items.collect::<Result<_, _>>()?)
        }
        (_, Some(given), _) => given.clone(),
        (Type::String, ..) => Value::string(seed.word()),
        (Type::Number, ..) => Value::number(0),
        (Type::Bool, ..) => Value::bool(false),
        (Type::List(_) | Type::Set(_), ..) => Value::tuple(Vec::new()),
        (Type::Map(_), ..) => Value::object([]),
        _ => Value::null(ty.clone()),
    };
    convert(&value, ty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::json;
    use berm_value::schema::Attribute;

    #[test]
    fn a_computed_block_is_unknown_in_the_plan_and_then_takes_the_given_object() {
        let mut block = Block::of([("port", Attribute::optional(Type::Number))]);
        block.computed = true;
        let nested = NestedBlock {
            nesting: Nesting::List,
            block,
            ..NestedBlock::default()
        };
        let mut schema = Block::default();
        schema.blocks.insert("rule".into(), nested);
        let fill = |fill: Fill, object: &Value, given: Option<&Value>| {
            fill.object(&schema, object, given, Seed(0)).unwrap()
        };
        let object = |text| json::decode(text, &schema.ty()).unwrap();
        let given = json::decode_implied(r#"{"rule":{"port":80}}"#).unwrap();

        let planned = fill(Fill::Later, &schema.empty_value(), None);
        assert!(!planned.is_wholly_known());
        assert_eq!(fill(Fill::Unknowns, &planned, None), schema.empty_value());
        assert_eq!(
            fill(Fill::Unknowns, &planned, Some(&given)),
            object(r#"{"rule":[{"port":80}]}"#)
        );
        let written = object(r#"{"rule":[{"port":22}]}"#);
        assert_eq!(fill(Fill::Nulls, &written, Some(&given)), written);
    }
}
