//! Refines unknown values, and says what is certain about any value.

use std::sync::Arc;

use crate::value::Repr;
use crate::{Bound, Number, Refinement, Type, Value, View, text};

/// An unknown list that is certain to be longer than this stays unknown, instead of becoming a list of unknowns.
const MAX_EXPANDED_LENGTH: usize = 1 << 20;

impl Value {
    /// What is certain about an unknown value. `None` for a known value, or if nothing is.
    pub fn refinement(&self) -> Option<&Refinement> {
        match &self.repr {
            Repr::Unknown(_, refinement) => refinement.as_deref(),
            _ => None,
        }
    }

    /// An unknown value with `refinement` in place of the one it had. If that leaves one possibility, such as an
    /// empty list, the result is known. Known values and those of unknown type are returned as they are.
    pub fn with_refinement(&self, refinement: Refinement) -> Value {
        let Repr::Unknown(ty, _) = &self.repr else {
            return self.clone();
        };
        if ty.is_dynamic() {
            return self.clone();
        }
        let value = only_possibility(ty, &refinement).unwrap_or_else(|| {
            let kept = (refinement != Refinement::default()).then(|| Arc::new(refinement));
            Value::from_repr(Repr::Unknown(ty.clone(), kept))
        });
        value.with_marks(self.marks)
    }

    /// Adds the promise that an unknown value is not null.
    pub fn not_null(&self) -> Value {
        self.refine(|refinement| refinement.not_null = true)
    }

    /// Adds the promise that an unknown string starts with `prefix`, less any end that could combine with the rest.
    pub fn with_prefix(&self, prefix: &str) -> Value {
        let prefix = text::normalize(prefix);
        let stable = text::stable_prefix(&prefix);
        self.refine(|refinement| refinement.prefix = (!stable.is_empty()).then(|| stable.into()))
    }

    /// Adds a promise about the length of an unknown list, set or map.
    pub fn with_length(&self, min: usize, max: Option<usize>) -> Value {
        self.refine(|refinement| {
            refinement.min_length = min;
            refinement.max_length = max;
        })
    }

    /// Whether the value is certain not to be null, now or later.
    pub fn is_certainly_not_null(&self) -> bool {
        match self.view() {
            View::Null => false,
            View::Unknown => self
                .refinement()
                .is_some_and(|refinement| refinement.not_null),
            _ => true,
        }
    }

    /// The tightest refinement that this value satisfies, whether it is known or not.
    pub fn range(&self) -> Refinement {
        let base = Refinement {
            not_null: true,
            ..Refinement::default()
        };
        let sized = |min, max| Refinement {
            min_length: min,
            max_length: Some(max),
            ..base.clone()
        };
        match self.view() {
            View::Null | View::Unknown => self.refinement().cloned().unwrap_or_default(),
            View::String(text) => Refinement {
                prefix: Some(text.clone()),
                ..base
            },
            View::Number(number) => {
                let bound = Some(Bound {
                    value: number.clone(),
                    inclusive: true,
                });
                Refinement {
                    min: bound.clone(),
                    max: bound,
                    ..base
                }
            }
            // Unknown elements may turn out equal to others, and merge with them.
            View::Set(items) if !self.is_wholly_known() => sized(1, items.len()),
            View::List(items) | View::Set(items) => sized(items.len(), items.len()),
            View::Map(fields) => sized(fields.len(), fields.len()),
            _ => base,
        }
    }

    /// The number of elements or attributes, which may be an unknown number with a range. It has the value's own
    /// marks. `None` for null and for types that have no elements.
    pub fn length(&self) -> Option<Value> {
        let length = match (self.view(), self.ty()) {
            (View::Null, _) | (_, Type::Bool | Type::Number | Type::String) => return None,
            (_, Type::Tuple(elements)) => Value::number(elements.len()),
            (_, Type::Object(object)) => Value::number(object.attributes.len()),
            _ => {
                let range = self.range();
                let bound = |length: Number| {
                    Some(Bound {
                        value: length,
                        inclusive: true,
                    })
                };
                let min = range.min_length.into();
                let max = range.max_length.map_or(i64::MAX.into(), Number::from);
                let range = Refinement {
                    not_null: true,
                    min: bound(min),
                    max: bound(max),
                    ..Refinement::default()
                };
                Value::unknown(Type::Number).with_refinement(range)
            }
        };
        Some(length.with_marks(self.marks))
    }

    fn refine(&self, change: impl FnOnce(&mut Refinement)) -> Value {
        if self.is_known() {
            return self.clone();
        }
        let mut refinement = self.refinement().cloned().unwrap_or_default();
        change(&mut refinement);
        self.with_refinement(refinement)
    }
}

fn only_possibility(ty: &Type, refinement: &Refinement) -> Option<Value> {
    if !refinement.not_null {
        return None;
    }
    if let (Type::Number, Some(min), Some(max)) = (ty, &refinement.min, &refinement.max) {
        return (min == max && min.inclusive).then(|| Value::number(min.value.clone()));
    }
    let length = refinement
        .max_length
        .filter(|max| *max == refinement.min_length && *max <= MAX_EXPANDED_LENGTH)?;
    let element = ty.element()?.clone();
    let items = vec![Value::unknown(element.clone()); length];
    match ty {
        Type::List(_) => Some(Value::list(element, items)),
        Type::Set(_) if length <= 1 => Some(Value::set(element, items)),
        Type::Map(_) if length == 0 => Some(Value::map(element, Default::default())),
        _ => None,
    }
}
