//! Paths into a value: the parts and marks that they lead to, and errors that point at them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Marks, Str, Type, Value, View};

/// One step into a value: an object's attribute, or the key of a list, tuple or map. A set's key is its element.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Attr(Str),
    Index(Value),
}

impl Step {
    /// The name of an attribute or map key, since `a.b` and `a["b"]` mean the same.
    pub fn as_name(&self) -> Option<&str> {
        match self {
            Step::Attr(name) => Some(name),
            Step::Index(key) => key.as_str(),
        }
    }

    /// The position in a list or tuple.
    pub fn as_index(&self) -> Option<usize> {
        match self {
            Step::Attr(_) => None,
            Step::Index(key) => key.as_number()?.as_usize(),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Attr(name) => write!(f, ".{name}"),
            Step::Index(key) if !key.deep_marks().is_empty() => f.write_str("[(sensitive value)]"),
            Step::Index(key) => match key.view() {
                View::String(key) => write!(f, "[{}]", crate::text::go_quote(key)),
                View::Number(key) => write!(f, "[{key}]"),
                _ => f.write_str("[...]"),
            },
        }
    }
}

/// The steps from a value to one of its parts. The empty path is the value itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// This path, one step longer.
    pub fn join(&self, step: Step) -> Path {
        Path(self.0.iter().cloned().chain([step]).collect())
    }

    /// The part of `root` that the path leads to, with the marks of everything on the way. Below an unknown value
    /// the part is unknown. `None` if there is no such part, or a null is in the way.
    pub fn lookup(&self, root: &Value) -> Option<Value> {
        self.0
            .iter()
            .try_fold(root.clone(), |value, step| value.step(step))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| step.fmt(f))
    }
}

impl Value {
    /// The part one step down, as in [`Path::lookup`].
    pub fn step(&self, step: &Step) -> Option<Value> {
        let part = match (self.view(), step) {
            (View::List(items) | View::Tuple(items), _) => items.get(step.as_index()?)?.clone(),
            (View::Map(fields) | View::Object(fields), _) => fields.get(step.as_name()?)?.clone(),
            (View::Set(items), Step::Index(key)) => items.iter().find(|item| *item == key)?.clone(),
            (View::Unknown, _) => Value::unknown(match self.ty() {
                Type::Dynamic => Type::Dynamic,
                Type::Tuple(elements) => elements.get(step.as_index()?)?.clone(),
                Type::Object(object) => object.attributes.get(step.as_name()?)?.clone(),
                other => other.element()?.clone(),
            }),
            _ => return None,
        };
        Some(part.with_marks(self.marks()))
    }

    /// The direct parts of a known collection or structure, each with the step that leads to it.
    pub fn children(&self) -> Box<dyn Iterator<Item = (Step, &Value)> + '_> {
        match self.view() {
            View::List(items) | View::Tuple(items) => Box::new(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (Step::Index(Value::number(index)), item)),
            ),
            View::Set(items) => {
                Box::new(items.iter().map(|item| (Step::Index(item.clone()), item)))
            }
            View::Map(fields) => Box::new(
                fields
                    .iter()
                    .map(|(key, v)| (Step::Index(Value::from(key.clone())), v)),
            ),
            View::Object(fields) => {
                Box::new(fields.iter().map(|(name, v)| (Step::Attr(name.clone()), v)))
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    /// Every path whose value carries one of `marks`, parents before their children.
    pub fn marked_paths(&self, marks: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        collect_marked(self, marks, &mut Vec::new(), &mut found);
        found
    }

    /// The value, also sensitive or hidden wherever `model` is.
    pub fn with_secrets_of(&self, model: &Value) -> Value {
        let sensitive = self.mark_paths(&model.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        sensitive.mark_paths(&model.marked_paths(Marks::HIDDEN), Marks::HIDDEN)
    }

    /// The value with `marks` added at each path. A path that leads nowhere is passed over, and one that leads into a
    /// set marks the set.
    pub fn mark_paths(&self, paths: &[Path], marks: Marks) -> Value {
        mark(
            self,
            paths.iter().map(|path| path.0.as_slice()).collect(),
            marks,
        )
    }

    /// This value, but in the memory of `other` if the two are equal and have the same marks in the same places.
    pub fn shared_with(self, other: &Value) -> Value {
        let has_same_marks = |marks| self.marked_paths(marks) == other.marked_paths(marks);
        let is_same = self.is_wholly_known()
            && self == *other
            && [Marks::SENSITIVE, Marks::EPHEMERAL, Marks::HIDDEN]
                .into_iter()
                .all(has_same_marks);
        if is_same { other.clone() } else { self }
    }
}

fn collect_marked(value: &Value, marks: Marks, path: &mut Vec<Step>, found: &mut Vec<Path>) {
    if value.marks.intersects(marks) {
        found.push(Path(path.clone()));
    }
    if value.summary().marks.intersects(marks) {
        for (step, child) in value.children() {
            path.push(step);
            collect_marked(child, marks, path, found);
            path.pop();
        }
    }
}

fn mark(value: &Value, paths: Vec<&[Step]>, marks: Marks) -> Value {
    let below = || paths.iter().filter_map(|path| path.split_first());
    let inner = match value.view() {
        _ if below().next().is_none() => value.clone(),
        View::Set(items) if !items.is_empty() => value.with_marks(marks),
        View::List(items) | View::Tuple(items) => {
            let mut groups = BTreeMap::<usize, Vec<&[Step]>>::new();
            for (index, rest) in below().filter_map(|(step, rest)| Some((step.as_index()?, rest))) {
                groups.entry(index).or_default().push(rest);
            }
            let items = items.iter().enumerate();
            value.with_items(
                items
                    .map(|(i, item)| mark(item, groups.remove(&i).unwrap_or_default(), marks))
                    .collect(),
            )
        }
        View::Map(fields) | View::Object(fields) => {
            let mut groups = BTreeMap::<&str, Vec<&[Step]>>::new();
            for (name, rest) in below().filter_map(|(step, rest)| Some((step.as_name()?, rest))) {
                groups.entry(name).or_default().push(rest);
            }
            let marked = fields.iter().map(|(name, field)| {
                (
                    name.clone(),
                    mark(field, groups.remove(&**name).unwrap_or_default(), marks),
                )
            });
            value.with_fields(marked.collect())
        }
        _ => value.clone(),
    };
    if paths.iter().any(|path| path.is_empty()) {
        inner.with_marks(marks)
    } else {
        inner
    }
}

/// What is wrong with a value, and where in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    pub path: Path,
    pub message: String,
}

impl ValueError {
    pub fn new(message: impl Into<String>) -> ValueError {
        ValueError {
            path: Path::default(),
            message: message.into(),
        }
    }

    /// The same error as seen from the parent, which reaches the faulty value by `step`.
    pub fn within(mut self, step: Step) -> ValueError {
        self.path.0.insert(0, step);
        self
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.message)
        } else {
            write!(f, "at {}: {}", self.path, self.message)
        }
    }
}

impl std::error::Error for ValueError {}
