//! Attributes, indexes and splats.

use std::cell::RefCell;
use std::collections::VecDeque;

use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::{Accessor, ExprKind};
use berm_value::{Marks, Step, Str, Type, Value, View, convert};

use crate::evaluator::Evaluator;

type AccessResult = Result<Value, Diagnostic>;

/// A shorter splat is done again faster than it is found.
const MIN_REMEMBERED_LENGTH: usize = 16;
const MAX_REMEMBERED: usize = 32;

struct Splat {
    /// Keeps the elements alive, so that their address stands for them.
    source: Value,
    steps: Vec<Step>,
    result: Value,
}

thread_local! {
    /// The latest first. Without this, `element(x[*].id, count.index)` would visit all of `x` for each instance.
    static RECENT_SPLATS: RefCell<VecDeque<Splat>> = RefCell::default();
}

impl Evaluator<'_> {
    pub(crate) fn step(&mut self, value: &Value, step: &Step, span: &Span) -> Value {
        let found = match step {
            Step::Attr(name) => attribute(value, name),
            Step::Index(key) => index(value, key),
        };
        found.unwrap_or_else(|error| self.fail(error.at(span)))
    }

    pub(crate) fn access(&mut self, value: Value, accessors: &[Accessor]) -> Value {
        accessors
            .iter()
            .fold(value, |value, accessor| match accessor {
                Accessor::Attr(name, span) => self.step(&value, &Step::Attr(name.clone()), span),
                Accessor::Index(key) => {
                    let step = Step::Index(self.eval(key));
                    self.step(&value, &step, &key.span)
                }
                Accessor::Splat(each, span) => self
                    .remembered_splat(&value, each, span)
                    .with_marks(value.marks()),
            })
    }

    fn remembered_splat(&mut self, source: &Value, each: &[Accessor], span: &Span) -> Value {
        let Some(items) = source
            .as_seq()
            .filter(|items| items.len() >= MIN_REMEMBERED_LENGTH)
        else {
            return self.splat(source, each, span);
        };
        let Some(steps) = constant_steps(each) else {
            return self.splat(source, each, span);
        };
        // Equal values may differ in their marks and refinements, so only the very same elements will do.
        let is_same = |splat: &&Splat| {
            splat
                .source
                .as_seq()
                .is_some_and(|own| std::ptr::eq(own, items))
                && splat.steps == steps
        };
        if let Some(result) =
            RECENT_SPLATS.with_borrow(|recent| Some(recent.iter().find(is_same)?.result.clone()))
        {
            return result;
        }
        let errors = self.errors.len();
        let result = self.splat(source, each, span);
        if self.errors.len() == errors {
            RECENT_SPLATS.with_borrow_mut(|recent| {
                recent.push_front(Splat {
                    source: source.clone(),
                    steps,
                    result: result.clone(),
                });
                recent.truncate(MAX_REMEMBERED);
            });
        }
        result
    }

    fn splat(&mut self, source: &Value, each: &[Accessor], span: &Span) -> Value {
        if let View::Tuple(items) = source.view() {
            return Value::tuple(
                items
                    .iter()
                    .map(|item| self.access(item.clone(), each))
                    .collect(),
            );
        }
        match (source.ty(), source.as_seq()) {
            (Type::List(_) | Type::Set(_) | Type::Tuple(_), _) if source.is_null() => self.error(
                span,
                "Splat of null value",
                "A null list, set or tuple has no elements to visit.",
            ),
            _ if source.is_null() => Value::tuple(Vec::new()),
            (Type::Dynamic, _) => Value::dynamic(),
            (Type::Tuple(types), _) => Value::unknown(Type::tuple(
                types.iter().map(|ty| self.type_after(ty, each)),
            ))
            .not_null(),
            (Type::List(ty) | Type::Set(ty), None) => {
                let range = source.range();
                let list = Value::unknown(Type::list(self.type_after(&ty, each)));
                list.with_length(range.min_length, range.max_length)
                    .not_null()
            }
            (Type::List(ty) | Type::Set(ty), Some([])) => {
                Value::list(self.type_after(&ty, each), Vec::new())
            }
            (_, Some(items)) => {
                let before = self.errors.len();
                let items: Vec<Value> = items
                    .iter()
                    .map(|item| self.access(item.clone(), each))
                    .collect();
                if self.errors.len() > before {
                    let reported = self.errors.len();
                    let element =
                        self.type_after(source.ty().element().unwrap_or(&Type::Dynamic), each);
                    self.errors.truncate(reported);
                    Value::unknown(Type::list(element))
                } else if items.windows(2).all(|pair| pair[0].ty() == pair[1].ty()) {
                    Value::list(Type::Dynamic, items)
                } else {
                    self.error(
                        span,
                        "Invalid nested splat",
                        "The results differ in type; use a for expression.",
                    )
                }
            }
            // A single value becomes a tuple of one, or of none if it turns out to be null.
            (_, None) => {
                let only = self.access(source.clone(), each);
                if source.is_certainly_not_null() {
                    Value::tuple(vec![only])
                } else {
                    Value::dynamic()
                }
            }
        }
    }

    fn type_after(&mut self, element: &Type, each: &[Accessor]) -> Type {
        self.access(Value::unknown(element.clone()), each).ty()
    }
}

/// The accessors as steps. `None` if one needs evaluation, and so may mean something else the next time.
fn constant_steps(accessors: &[Accessor]) -> Option<Vec<Step>> {
    let step = |accessor: &Accessor| match accessor {
        Accessor::Attr(name, _) => Some(Step::Attr(name.clone())),
        Accessor::Index(key) => match &*key.kind {
            ExprKind::Literal(key) if key.marks().is_empty() => Some(Step::Index(key.clone())),
            _ => None,
        },
        Accessor::Splat(..) => None,
    };
    accessors.iter().map(step).collect()
}

fn attribute(value: &Value, name: &str) -> AccessResult {
    if let Some(field) = value.get(name) {
        return Ok(field.with_marks(value.marks()));
    }
    if value.is_null() {
        let detail = format!("This value is null, so it has no attribute \"{name}\".");
        return Err(Diagnostic::error(
            "Attempt to get attribute from null value",
            detail,
        ));
    }
    let unsupported = |detail: String| Diagnostic::error("Unsupported attribute", detail);
    let found = match (value.view(), value.ty()) {
        (_, Type::Dynamic) => Value::dynamic(),
        (View::Unknown, Type::Map(element)) => Value::unknown((*element).clone()),
        (_, Type::Map(_)) => {
            let error = Diagnostic::error(
                "Missing map element",
                format!("This map has no key \"{name}\"."),
            );
            return Err(with_near_miss(error, value, name));
        }
        (_, ty @ Type::Object(_)) => {
            Value::unknown(ty.attribute(name).cloned().ok_or_else(|| {
                with_near_miss(
                    unsupported(format!("This object has no attribute \"{name}\".")),
                    value,
                    name,
                )
            })?)
        }
        (_, ty) => {
            let error = unsupported(format!(
                "This value is a {}, which has no attributes.",
                ty.friendly_name()
            ));
            let hint = format!("use [*].{name} for the attribute of every element");
            return Err(if ty.is_primitive() {
                error
            } else {
                error.hint(hint)
            });
        }
    };
    Ok(found.with_marks(value.marks()))
}

/// The keys of a marked value are as secret as the rest of it.
fn with_near_miss(error: Diagnostic, value: &Value, name: &str) -> Diagnostic {
    let text = |key| -> &str { Str::as_ref(key) };
    match value.as_fields() {
        _ if !value.marks().is_empty() => error,
        Some(fields) => error.suggesting(name, fields.keys().map(text)),
        None => {
            let ty = value.ty();
            error.suggesting(
                name,
                ty.attributes()
                    .into_iter()
                    .flat_map(|types| types.keys().map(|key| &**key)),
            )
        }
    }
}

fn invalid_index(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid index", detail)
}

fn index(value: &Value, key: &Value) -> AccessResult {
    if value.is_null() {
        return Err(Diagnostic::error(
            "Attempt to index null value",
            "This value is null, so it has no elements.",
        ));
    }
    if key.is_null() {
        return Err(invalid_index("The key is null."));
    }
    let as_key = |ty| {
        convert(key, ty).map_err(|error| invalid_index(format!("This key is unsuitable: {error}.")))
    };
    let found = match value.view() {
        _ if !key.is_known() && key.ty().is_dynamic() => Value::dynamic(),
        View::List(_) | View::Tuple(_) => by_position(value, &as_key(&Type::Number)?)?,
        View::Map(_) | View::Object(_) => by_name(value, &as_key(&Type::String)?)?,
        _ => match value.ty() {
            Type::Dynamic => Value::dynamic(),
            Type::List(_) | Type::Tuple(_) => by_position(value, &as_key(&Type::Number)?)?,
            Type::Map(_) | Type::Object(_) => by_name(value, &as_key(&Type::String)?)?,
            Type::Set(_) => {
                let error = invalid_index("The elements of a set have neither keys nor positions.");
                return Err(error.hint("use a for expression, or convert the set with tolist()"));
            }
            ty => {
                return Err(invalid_index(format!(
                    "This value is a {ty}, which has no elements."
                )));
            }
        },
    };
    Ok(found.with_marks(value.marks()))
}

fn any_element(value: &Value) -> Value {
    Value::unknown(value.ty().element().cloned().unwrap_or(Type::Dynamic))
}

fn by_position(value: &Value, key: &Value) -> AccessResult {
    let Some(number) = key.as_number() else {
        return Ok(any_element(value));
    };
    let position = number.as_usize();
    let (found, length) = match value.as_seq() {
        Some(items) => (position.and_then(|at| items.get(at)).cloned(), items.len()),
        None => match value.ty() {
            Type::Tuple(types) => (
                position
                    .and_then(|at| types.get(at))
                    .cloned()
                    .map(Value::unknown),
                types.len(),
            ),
            _ => return Ok(any_element(value)),
        },
    };
    found
        .map(|found| found.with_marks(key.marks()))
        .ok_or_else(|| match (position, length) {
            _ if !(value.marks() | key.marks()).is_empty() => {
                invalid_index("There is no element at this index.")
            }
            (None, _) => invalid_index("An index must be a whole number, counted from 0."),
            (Some(at), 0) => invalid_index(format!(
                "There is no element {at}: the collection is empty."
            )),
            (Some(at), _) => invalid_index(format!(
                "There is no element {at}: the last is {}.",
                length - 1
            )),
        })
}

fn by_name(value: &Value, key: &Value) -> AccessResult {
    let Some(name) = key.as_str() else {
        return Ok(any_element(value));
    };
    let found = match value.view() {
        View::Map(fields) => fields.get(name).map(|found| found.with_marks(key.marks())),
        View::Object(fields) => fields.get(name).cloned(),
        _ => match value.ty() {
            ty @ Type::Object(_) => ty.attribute(name).cloned().map(Value::unknown),
            _ => Some(any_element(value)),
        },
    };
    found.ok_or_else(|| match key.marks() {
        Marks::NONE => with_near_miss(
            invalid_index(format!("There is no element with the key {name:?}.")),
            value,
            name,
        ),
        _ => invalid_index("There is no element with this key."),
    })
}
