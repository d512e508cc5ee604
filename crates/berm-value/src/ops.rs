//! The operators of the language, on values that may be unknown or marked.
//!
//! The operands of arithmetic and ordering must already be numbers, or unknown.

use std::cmp::Ordering;

use crate::{Bound, Number, NumberError, Type, Value, ValueError, View};

type Result<T> = std::result::Result<T, ValueError>;
type Operation = fn(&Number, &Number) -> std::result::Result<Number, NumberError>;

fn truth(answer: Option<bool>) -> Value {
    answer.map_or_else(|| Value::unknown(Type::Bool).not_null(), Value::bool)
}

/// `a == b`. Values of different types are unequal, except that all nulls are equal.
pub fn equals(a: &Value, b: &Value) -> Value {
    truth(are_equal(a, b)).with_marks(a.deep_marks() | b.deep_marks())
}

pub fn not_equals(a: &Value, b: &Value) -> Value {
    let equal = equals(a, b);
    truth(equal.as_bool().map(|equal| !equal)).with_marks(equal.marks())
}

/// The answer of [`equals`] without marks. `None` if it depends on what is unknown.
pub fn are_equal(a: &Value, b: &Value) -> Option<bool> {
    match (a.view(), b.view()) {
        (View::Unknown, View::Unknown) => return None,
        (View::Unknown, _) => return (!could_become(a, b)).then_some(false),
        (_, View::Unknown) => return (!could_become(b, a)).then_some(false),
        (View::Null, _) | (_, View::Null) => return Some(a.is_null() == b.is_null()),
        _ if a.is_wholly_known() && b.is_wholly_known() => return Some(a == b),
        _ => {}
    }
    let left = a.ty();
    let right = b.ty();
    if has_open_type(a) || has_open_type(b) {
        return (!left.conforms_to(&right) && !right.conforms_to(&left)).then_some(false);
    }
    let first_difference = |pairs: &mut dyn Iterator<Item = (&Value, &Value)>| {
        pairs
            .map(|(a, b)| are_equal(a, b))
            .find(|equal| *equal != Some(true))
            .unwrap_or(Some(true))
    };
    match (a.view(), b.view()) {
        _ if left != right => Some(false),
        (View::Set(a), View::Set(b)) => a.iter().chain(b).all(Value::is_known).then_some(false),
        (View::List(a) | View::Tuple(a), View::List(b) | View::Tuple(b)) if a.len() == b.len() => {
            first_difference(&mut a.iter().zip(b))
        }
        (View::Map(a) | View::Object(a), View::Map(b) | View::Object(b))
            if a.keys().eq(b.keys()) =>
        {
            first_difference(&mut a.values().zip(b.values()))
        }
        _ => Some(false),
    }
}

/// Whether some unknown part has a type that is not settled either.
fn has_open_type(value: &Value) -> bool {
    match value.view() {
        View::Unknown => value.ty().has_dynamic(),
        _ => !value.is_wholly_known() && value.children().any(|(_, child)| has_open_type(child)),
    }
}

fn could_become(unknown: &Value, known: &Value) -> bool {
    let range = unknown.range();
    if known.is_null() {
        return !range.not_null;
    }
    let within = |bound: &Option<Bound>, number: &Number, side: Ordering| {
        bound.as_ref().is_none_or(|bound| {
            number.cmp(&bound.value) == side || bound.inclusive && *number == bound.value
        })
    };
    known.ty().conforms_to(&unknown.ty())
        && match known.view() {
            View::String(text) => range.prefix.is_none_or(|prefix| text.starts_with(&*prefix)),
            View::Number(n) => {
                within(&range.min, n, Ordering::Greater) && within(&range.max, n, Ordering::Less)
            }
            _ => {
                let size = known.range();
                size.max_length.is_none_or(|max| max >= range.min_length)
                    && range.max_length.is_none_or(|max| max >= size.min_length)
            }
        }
}

fn operand(value: &Value) -> Result<Option<&Number>> {
    match value.view() {
        View::Number(number) => Ok(Some(number)),
        View::Unknown => Ok(None),
        View::Null => Err(ValueError::new("an operand must not be null")),
        _ => Err(ValueError::new("a number is required")),
    }
}

/// The lowest and highest that a number can be.
fn limits(value: &Value) -> [Number; 2] {
    let range = value.range();
    let end = |bound: Option<Bound>, negative| {
        bound.map_or(Number::infinity(negative), |bound| bound.value)
    };
    [end(range.min, true), end(range.max, false)]
}

fn arithmetic(a: &Value, b: &Value, operation: Operation) -> Result<Value> {
    let result = match (operand(a)?, operand(b)?) {
        (Some(a), Some(b)) => {
            Value::number(operation(a, b).map_err(|error| ValueError::new(error.to_string()))?)
        }
        _ => Value::unknown(Type::Number).not_null(),
    };
    Ok(result.with_marks(a.marks() | b.marks()))
}

pub fn add(a: &Value, b: &Value) -> Result<Value> {
    arithmetic(a, b, Number::plus)
}

pub fn sub(a: &Value, b: &Value) -> Result<Value> {
    arithmetic(a, b, Number::minus)
}

pub fn mul(a: &Value, b: &Value) -> Result<Value> {
    arithmetic(a, b, Number::times)
}

pub fn div(a: &Value, b: &Value) -> Result<Value> {
    arithmetic(a, b, Number::divided_by)
}

pub fn rem(a: &Value, b: &Value) -> Result<Value> {
    arithmetic(a, b, Number::modulo)
}

fn is_less(a: &Value, b: &Value) -> Result<Option<bool>> {
    if let (Some(a), Some(b)) = (operand(a)?, operand(b)?) {
        return Ok(Some(a.exact_cmp(b).is_lt()));
    }
    let [a_min, a_max] = limits(a);
    let [b_min, b_max] = limits(b);
    Ok(if a_max < b_min {
        Some(true)
    } else {
        (a_min > b_max).then_some(false)
    })
}

pub fn less(a: &Value, b: &Value) -> Result<Value> {
    Ok(truth(is_less(a, b)?).with_marks(a.marks() | b.marks()))
}

pub fn less_eq(a: &Value, b: &Value) -> Result<Value> {
    let answer = match (is_less(a, b)?, are_equal(a, b)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (less, equal) => less.and(equal),
    };
    Ok(truth(answer).with_marks(a.marks() | b.marks()))
}

pub fn greater(a: &Value, b: &Value) -> Result<Value> {
    less(b, a)
}

pub fn greater_eq(a: &Value, b: &Value) -> Result<Value> {
    less_eq(b, a)
}
