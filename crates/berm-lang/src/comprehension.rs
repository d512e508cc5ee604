//! `for` expressions.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::{Expr, For};
use berm_value::{MAX_WEIGHT, Marks, Str, Type, Value, View};

use crate::evaluator::Evaluator;

#[derive(Default)]
struct Results {
    items: Vec<Value>,
    groups: BTreeMap<Str, Vec<Value>>,
    marks: Marks,
    /// Whether some key or condition is unknown, and with it the shape of the result.
    unknown: bool,
    weight: usize,
}

/// The keys and elements of a known collection. The elements of a set are their own keys.
pub(crate) fn entries(collection: &Value) -> Box<dyn Iterator<Item = (Value, &Value)> + '_> {
    match collection.view() {
        View::List(items) | View::Tuple(items) => {
            Box::new(items.iter().enumerate().map(|(i, v)| (Value::number(i), v)))
        }
        View::Set(items) => Box::new(items.iter().map(|item| (item.clone(), item))),
        View::Map(fields) | View::Object(fields) => {
            Box::new(fields.iter().map(|(k, v)| (k.clone().into(), v)))
        }
        _ => Box::new(std::iter::empty()),
    }
}

impl Evaluator<'_> {
    /// The value to iterate over, or `None` and an error if it is null or has no elements.
    pub(crate) fn iterable(&mut self, expr: &Expr, summary: &str) -> Option<Value> {
        let value = self.eval(expr);
        let found = match value.view() {
            View::Null => "null".to_owned(),
            View::List(_) | View::Set(_) | View::Tuple(_) | View::Map(_) | View::Object(_) => {
                return Some(value);
            }
            _ if value.ty().is_primitive() => format!("a {}", value.ty()),
            _ => return Some(value),
        };
        self.error(
            &expr.span,
            summary,
            format!("A list, set or map is required, but this value is {found}."),
        );
        None
    }

    pub(crate) fn comprehension(&mut self, each: &For, span: &Span) -> Value {
        let Some(collection) = self.iterable(&each.collection, "Invalid 'for' collection") else {
            return Value::dynamic();
        };
        if !collection.is_known() && collection.ty().is_dynamic() {
            return Value::dynamic();
        }
        let before = self.errors.len();
        let mut results = Results {
            marks: collection.marks(),
            unknown: !collection.is_known(),
            ..Results::default()
        };
        // A condition that can never be a bool is an error even with nothing to test.
        if let Some(condition) = &each.condition
            && entries(&collection).next().is_none()
        {
            let mut marks = Marks::NONE;
            self.with_entry(each, Value::dynamic(), Value::dynamic(), |this| {
                this.test(condition, &mut marks)
            });
            results.marks |= if results.unknown { marks } else { Marks::NONE };
        }
        for (key, value) in entries(&collection) {
            if self.gives_up(span) {
                return Value::dynamic();
            }
            self.with_entry(each, key, value.clone(), |this| {
                this.gather(each, &mut results)
            });
            if results.weight > MAX_WEIGHT {
                return self.error(
                    span,
                    "Value too large",
                    format!("The result passes {} MiB.", MAX_WEIGHT >> 20),
                );
            }
        }
        self.withhold(before, collection.marks());
        let value = match each.key {
            _ if results.unknown => Value::dynamic(),
            None => Value::tuple(results.items),
            Some(_) if each.group => Value::object(
                results
                    .groups
                    .into_iter()
                    .map(|(k, all)| (k, Value::tuple(all))),
            ),
            Some(_) => Value::object(
                results
                    .groups
                    .into_iter()
                    .filter_map(|(k, mut group)| Some((k, group.pop()?))),
            ),
        };
        value.with_marks(results.marks)
    }

    /// Whether the run is interrupted, which is an error that `try` cannot hide.
    fn gives_up(&mut self, span: &Span) -> bool {
        let is_interrupted = self.scope.is_some_and(|scope| scope.is_interrupted());
        if is_interrupted && self.fatal.is_empty() {
            self.fatal.push(
                Diagnostic::error(
                    "Interrupted",
                    "This expression was not evaluated to its end.",
                )
                .at(span),
            );
        }
        is_interrupted
    }

    fn with_entry<T>(
        &mut self,
        each: &For,
        key: Value,
        value: Value,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bound.len();
        self.bound
            .extend(each.key_name.clone().map(|name| (name, key)));
        self.bound.push((each.value_name.clone(), value));
        let result = work(self);
        self.bound.truncate(outer);
        result
    }

    fn test(&mut self, condition: &Expr, marks: &mut Marks) -> Option<bool> {
        let value = self.eval(condition);
        *marks |= value.marks();
        self.require(
            &value,
            &Type::Bool,
            &condition.span,
            "Invalid 'for' condition",
        )?
        .as_bool()
    }

    fn gather(&mut self, each: &For, results: &mut Results) {
        let wanted = each.condition.as_ref().map_or(Some(true), |condition| {
            self.test(condition, &mut results.marks)
        });
        results.unknown |= wanted.is_none();
        if wanted != Some(true) {
            return;
        }
        let into = match &each.key {
            None => &mut results.items,
            Some(expr) => {
                // Once one key is unknown, Terraform checks none until apply.
                let key = self.eval(expr);
                let key = if key.is_known() && !results.unknown {
                    key
                } else {
                    Value::dynamic().with_marks(key.marks())
                };
                let Some(key) = self.key_text(&key, &expr.span, &mut results.marks) else {
                    results.unknown = true;
                    return;
                };
                if !each.group && results.groups.contains_key(&key) {
                    let key = if results.marks.is_empty() {
                        format!("the key {key:?}")
                    } else {
                        "the same key".into()
                    };
                    let error = Diagnostic::error(
                        "Duplicate object key",
                        format!("Two elements give {key}."),
                    );
                    self.fail(
                        error
                            .at(&expr.span)
                            .hint("write ... after the value to group the elements by key"),
                    );
                    return;
                }
                results.groups.entry(key).or_default()
            }
        };
        let value = self.eval(&each.value);
        results.weight = results.weight.saturating_add(value.weight());
        into.push(value);
    }
}
