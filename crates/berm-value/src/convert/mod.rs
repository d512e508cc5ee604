//! Converting a value to a type constraint.

mod shape;
mod unify;

pub use unify::{mismatch, unify};

use crate::{Fields, Number, ObjectType, Refinement, Step, Str, Type, Value, ValueError, View};

type Result<T> = std::result::Result<T, ValueError>;

/// Converts `value` to `wanted`, keeping marks. `Dynamic` parts of `wanted` take their type from the value, and
/// optional attributes that are left out become null. No error message holds any part of a sensitive value.
pub fn convert(value: &Value, wanted: &Type) -> Result<Value> {
    if wanted.is_dynamic() {
        return Ok(value.clone());
    }
    let given = value.ty();
    if given == *wanted || given == wanted.without_optional() {
        return Ok(value.clone());
    }
    let converted = mismatch(&given, wanted).map_or_else(|| change(value, wanted), Err);
    converted.map_err(|error| hide_keys(value, error))
}

/// Cuts the path short where it enters a sensitive value, whose keys are secret too.
fn hide_keys(root: &Value, mut error: ValueError) -> ValueError {
    let mut value = Some(root.clone());
    let open = error.path.0.iter().take_while(|step| {
        let visible = value.as_ref().is_none_or(|value| value.marks().is_empty());
        value = value.as_ref().and_then(|value| value.step(step));
        visible
    });
    let open = open.count();
    error.path.0.truncate(open);
    error
}

/// Converts a value whose type is already known to be convertible.
fn change(value: &Value, wanted: &Type) -> Result<Value> {
    let given = value.ty();
    if wanted.is_dynamic() || given == *wanted {
        return Ok(value.clone());
    }
    let converted = match (value.view(), wanted) {
        (View::Null, _) => Value::null(settle(&given, &wanted.without_optional())),
        (View::Unknown, _) => change_unknown(value, settle(&given, &wanted.without_optional())),
        (View::Bool(flag), Type::String) => Value::string(flag.to_string()),
        (View::Number(number), Type::String) => Value::string(number.to_string()),
        (View::String(text), Type::Number) => {
            Value::number(Number::parse(text).map_err(|error| ValueError::new(error.to_string()))?)
        }
        (View::String(text), Type::Bool) => match &**text {
            "true" | "1" => Value::bool(true),
            "false" | "0" => Value::bool(false),
            _ => {
                return Err(ValueError::new(
                    "a bool is required; the strings \"true\" and \"false\" convert to one",
                ));
            }
        },
        (View::Set(items), Type::List(element)) if items.len() > 1 && !value.is_wholly_known() => {
            // Neither its length nor its order is settled.
            let known = given.element().unwrap_or(element);
            Value::unknown(Type::list(settle(known, &element.without_optional())))
        }
        (_, Type::List(element) | Type::Set(element) | Type::Map(element)) => {
            change_collection(value, &given, wanted, element)?
        }
        (View::Tuple(_), Type::Tuple(elements)) => {
            let items = value.children().zip(elements.iter());
            let items = items
                .map(|((step, item), ty)| change(item, ty).map_err(|error| error.within(step)));
            Value::tuple(items.collect::<Result<_>>()?)
        }
        (View::Object(fields), Type::Object(object)) => change_object(fields, object, change)?,
        (View::Map(fields), Type::Object(object)) => change_object(fields, object, convert)?,
        _ => {
            return Err(ValueError::new(format!(
                "{} required",
                wanted.friendly_name()
            )));
        }
    };
    Ok(converted.with_marks(value.marks()))
}

/// In most containers that Terraform converts, a null loses its marks.
fn bare_null(value: Value) -> Value {
    if value.is_null() {
        value.unmarked()
    } else {
        value
    }
}

fn change_object(
    fields: &Fields,
    wanted: &ObjectType,
    change: fn(&Value, &Type) -> Result<Value>,
) -> Result<Value> {
    let attribute = |(name, ty): (&Str, &Type)| {
        let field = match fields.get(name) {
            Some(field) => bare_null(
                change(field, ty).map_err(|error| error.within(Step::Attr(name.clone())))?,
            ),
            None if wanted.optional.contains(name) => Value::null(ty.without_optional()),
            None => return Err(ValueError::new(format!("attribute {name:?} is required"))),
        };
        Ok((name.clone(), field))
    };
    Ok(Value::object(
        wanted
            .attributes
            .iter()
            .map(attribute)
            .collect::<Result<Vec<_>>>()?,
    ))
}

fn change_collection(value: &Value, given: &Type, wanted: &Type, element: &Type) -> Result<Value> {
    let element = match element {
        Type::Dynamic => common_element(given).unwrap_or_default(),
        _ => element.clone(),
    };
    let each = |(step, item): (Step, &Value), ty: &Type| {
        change(item, ty).map_err(|error| error.within(step))
    };
    let mut items: Vec<Value> = value
        .children()
        .map(|child| each(child, &element))
        .collect::<Result<_>>()?;
    if element.has_dynamic() && !items.is_empty() {
        // The elements have each settled the open parts in their own way, and must now agree.
        let disagree = || {
            ValueError::new(format!(
                "all elements of a {} must have one type",
                shape::kind(wanted)
            ))
        };
        let agrees = match wanted {
            Type::List(_) => !given.is_collection(),
            Type::Map(_) => element.is_collection() || element.attributes().is_some(),
            _ => false,
        };
        if agrees {
            let common =
                unify(&items.iter().map(Value::ty).collect::<Vec<_>>()).ok_or_else(disagree)?;
            let steps = value.children().map(|(step, _)| step);
            items = steps
                .zip(&items)
                .map(|child| each(child, &common))
                .collect::<Result<_>>()?;
        }
        let common = items
            .iter()
            .map(Value::ty)
            .find(|ty| !ty.is_dynamic())
            .unwrap_or_default();
        for item in &mut items {
            match item.ty() {
                Type::Dynamic => *item = change(item, &common)?,
                ty if ty != common => return Err(disagree()),
                _ => {}
            }
        }
    }
    if matches!(
        (given, wanted),
        (_, Type::Set(_)) | (Type::List(_) | Type::Set(_), _)
    ) {
        items = items.into_iter().map(bare_null).collect();
    }
    let element = element.without_optional();
    Ok(match (wanted, value.as_fields()) {
        (Type::Set(_), _) => Value::set(element, items),
        (_, Some(fields)) => Value::map(element, fields.keys().cloned().zip(items).collect()),
        _ => Value::list(element, items),
    })
}

/// The one type that all parts of a collection, tuple or object can take.
fn common_element(ty: &Type) -> Option<Type> {
    ty.element().cloned().or_else(|| unify(&shape::parts(ty)))
}

/// `wanted`, with its `Dynamic` parts taken from `given`.
fn settle(given: &Type, wanted: &Type) -> Type {
    match (given, wanted) {
        (_, Type::Dynamic) => given.clone(),
        (Type::Dynamic, _) => wanted.clone(),
        _ if !wanted.has_dynamic() => wanted.clone(),
        (_, Type::List(element) | Type::Set(element) | Type::Map(element)) => {
            wanted.with_element(settle(&common_element(given).unwrap_or_default(), element))
        }
        (Type::Tuple(given), Type::Tuple(wanted)) => Type::tuple(
            given
                .iter()
                .zip(wanted.iter())
                .map(|(given, wanted)| settle(given, wanted)),
        ),
        (_, Type::Object(object)) => {
            Type::object(object.attributes.iter().map(|(name, wanted)| {
                let given = given.field(name);
                (
                    name.clone(),
                    settle(given.unwrap_or(&Type::Dynamic), wanted),
                )
            }))
        }
        _ => wanted.clone(),
    }
}

/// An unknown value of type `ty`, with what still holds of the refinement of `value`.
fn change_unknown(value: &Value, ty: Type) -> Value {
    let range = value.range();
    let mut kept = Refinement {
        not_null: range.not_null,
        ..Refinement::default()
    };
    if ty.is_collection() {
        (kept.min_length, kept.max_length) = match value.ty() {
            Type::Tuple(elements) => (elements.len(), Some(elements.len())),
            Type::Object(object) => (object.attributes.len(), Some(object.attributes.len())),
            _ => (range.min_length, range.max_length),
        };
        if matches!(ty, Type::Set(_)) {
            kept.min_length = kept.min_length.min(1);
        }
    }
    Value::unknown(ty).with_refinement(kept)
}
