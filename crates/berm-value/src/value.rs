//! The value itself: how it is built, and how it is read.

use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use crate::{Marks, Number, Refinement, Str, Type, text};

/// What one value adds to the weight of its container, apart from its text.
const NODE_WEIGHT: usize = 16;
/// Up to this many fields, a scan finds a name sooner than a binary search.
const MAX_SCANNED_FIELDS: usize = 32;

/// The entries of a map or object, in order and in one allocation. An insert is O(n), so collect them at once.
pub type Fields = litemap::LiteMap<Str, Value>;

/// An immutable value of the language. Cloning is O(1).
///
/// Equality and hashing are structural. They ignore marks and refinements, and an unknown equals an unknown of its
/// type. The language's `==` is [`crate::ops::equals`].
#[derive(Clone)]
pub struct Value {
    pub(crate) repr: Repr,
    pub(crate) marks: Marks,
}

#[derive(Clone)]
pub(crate) enum Repr {
    Null(Type),
    Unknown(Type, Option<Arc<Refinement>>),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Arc<Node<Vec<Value>>>),
    Set(Arc<Node<Vec<Value>>>),
    Tuple(Arc<Node<Vec<Value>>>),
    Map(Arc<Node<Fields>>),
    Object(Arc<Node<Fields>>),
}

pub(crate) struct Node<T> {
    content: T,
    /// Set from the start for collections. That of a tuple or object is worked out when first asked for.
    ty: OnceLock<Type>,
    summary: Summary,
}

/// Facts about all the parts below a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    pub marks: Marks,
    unknown: bool,
    pub depth: usize,
    weight: usize,
}

/// A value's content, without its marks.
#[derive(Clone, Copy, Debug)]
pub enum View<'a> {
    Null,
    Unknown,
    Bool(bool),
    Number(&'a Number),
    String(&'a Str),
    List(&'a [Value]),
    Set(&'a [Value]),
    Tuple(&'a [Value]),
    Map(&'a Fields),
    Object(&'a Fields),
}

fn summarize<'a>(parts: impl Iterator<Item = &'a Value>) -> Summary {
    parts.fold(
        Summary {
            depth: 1,
            ..Summary::default()
        },
        |sum, part| Summary {
            marks: sum.marks | part.deep_marks(),
            unknown: sum.unknown || !part.is_wholly_known(),
            depth: sum.depth.max(part.summary().depth + 1),
            weight: sum.weight.saturating_add(part.weight()),
        },
    )
}

fn sequence(ty: Option<Type>, content: Vec<Value>) -> Arc<Node<Vec<Value>>> {
    Arc::new(Node {
        summary: summarize(content.iter()),
        ty: ty.map(OnceLock::from).unwrap_or_default(),
        content,
    })
}

fn mapping(ty: Option<Type>, mut content: Fields) -> Arc<Node<Fields>> {
    if content.keys().any(|key| text::normalize(key) != **key) {
        content = content
            .into_iter()
            .map(|(key, value)| (text::normalize(&key).into(), value))
            .collect();
    }
    let mut entries = content.into_tuple_vec();
    entries.shrink_to_fit();
    let content = Fields::from_sorted_store_unchecked(entries);
    Arc::new(Node {
        summary: summarize(content.values()),
        ty: ty.map(OnceLock::from).unwrap_or_default(),
        content,
    })
}

/// The declared element type, unless it leaves something open that the elements settle.
fn element_type<'a>(declared: Type, elements: impl ExactSizeIterator<Item = &'a Value>) -> Type {
    if elements.len() == 0 || !declared.has_dynamic() {
        return declared;
    }
    elements
        .map(Value::ty)
        .find(|ty| !ty.is_dynamic())
        .unwrap_or(declared)
}

impl Value {
    pub(crate) fn from_repr(repr: Repr) -> Value {
        Value {
            repr,
            marks: Marks::NONE,
        }
    }

    pub fn null(ty: Type) -> Value {
        Value::from_repr(Repr::Null(ty))
    }

    pub fn unknown(ty: Type) -> Value {
        Value::from_repr(Repr::Unknown(ty, None))
    }

    /// The unknown value whose type is unknown too.
    pub fn dynamic() -> Value {
        Value::unknown(Type::Dynamic)
    }

    pub fn bool(flag: bool) -> Value {
        Value::from_repr(Repr::Bool(flag))
    }

    pub fn number(number: impl Into<Number>) -> Value {
        Value::from_repr(Repr::Number(number.into()))
    }

    /// A string, brought into normal form C.
    pub fn string(text: impl AsRef<str>) -> Value {
        Value::from_repr(Repr::String(text::normalize(text.as_ref()).into()))
    }

    /// A list of items of one type. Where `element` is or holds `Dynamic`, the items decide.
    pub fn list(element: Type, items: Vec<Value>) -> Value {
        Value::from_repr(Repr::List(sequence(
            Some(Type::list(element_type(element, items.iter()))),
            items,
        )))
    }

    /// A set, without repeats and in Terraform's order. The marks of its items move to the set itself.
    pub fn set(element: Type, mut items: Vec<Value>) -> Value {
        let marks: Marks = items.iter().map(Value::deep_marks).collect();
        if !marks.is_empty() {
            items = items.iter().map(Value::unmarked_deep).collect();
        }
        let ty = Type::set(element_type(element, items.iter()));
        Value {
            repr: Repr::Set(sequence(Some(ty), arrange_set(items))),
            marks,
        }
    }

    pub fn map(element: Type, fields: Fields) -> Value {
        Value::from_repr(Repr::Map(mapping(
            Some(Type::map(element_type(element, fields.values()))),
            fields,
        )))
    }

    pub fn tuple(items: Vec<Value>) -> Value {
        Value::from_repr(Repr::Tuple(sequence(None, items)))
    }

    pub fn object(fields: impl IntoIterator<Item = (Str, Value)>) -> Value {
        Value::from_repr(Repr::Object(mapping(None, fields.into_iter().collect())))
    }

    /// A list, set or tuple like this one, with its marks, that holds `items`. Known or not, only its type counts.
    pub fn with_items(&self, items: Vec<Value>) -> Value {
        let rebuilt = match self.element_for(items.iter()) {
            Some((Type::List(_), element)) => Value::list(element, items),
            Some((Type::Set(_), element)) => Value::set(element, items),
            _ => Value::tuple(items),
        };
        rebuilt.with_marks(self.marks)
    }

    /// A map or object like this one, with its marks, that holds `fields`. Known or not, only its type counts.
    pub fn with_fields(&self, fields: Fields) -> Value {
        let rebuilt = match self.element_for(fields.values()) {
            Some((Type::Map(_), element)) => Value::map(element, fields),
            _ => Value::from_repr(Repr::Object(mapping(None, fields))),
        };
        rebuilt.with_marks(self.marks)
    }

    /// This collection's type, and its element type once it holds `parts`.
    fn element_for<'a>(&self, parts: impl Iterator<Item = &'a Value>) -> Option<(Type, Type)> {
        if matches!(self.repr, Repr::Tuple(_) | Repr::Object(_)) {
            return None;
        }
        let ty = self.ty();
        let element = parts
            .map(Value::ty)
            .find(|ty| !ty.is_dynamic())
            .or_else(|| ty.element().cloned())?;
        Some((ty, element))
    }

    /// The value with each direct part replaced.
    pub fn map_children(&self, mut change: impl FnMut(&Value) -> Value) -> Value {
        match (self.as_seq(), self.as_fields()) {
            (Some(items), _) => self.with_items(items.iter().map(change).collect()),
            (_, Some(fields)) => {
                self.with_fields(fields.iter().map(|(k, v)| (k.clone(), change(v))).collect())
            }
            _ => self.clone(),
        }
    }

    /// The value with a null of the same type and marks in place of each unknown part.
    pub fn unknown_as_null(&self) -> Value {
        match &self.repr {
            Repr::Unknown(ty, _) => Value::null(ty.clone()).with_marks(self.marks),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.map_children(Value::unknown_as_null),
        }
    }

    /// The value with its numbers as they arrive from the plugin protocol. Those come back equal from JSON too.
    pub fn as_sent(&self) -> Value {
        match self.as_number().and_then(Number::as_sent) {
            Some(number) => Value::number(number).with_marks(self.marks),
            None if self.changes_when_sent() => self.map_children(Value::as_sent),
            None => self.clone(),
        }
    }

    /// Whether the value holds a whole number with more bits than its precision.
    pub fn changes_when_sent(&self) -> bool {
        self.any_number(&|number| number.as_sent().is_some())
    }

    /// Whether a number at any depth passes `test`.
    pub fn any_number(&self, test: &dyn Fn(&Number) -> bool) -> bool {
        match self.view() {
            View::Number(number) => test(number),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                items.iter().any(|item| item.any_number(test))
            }
            View::Map(fields) | View::Object(fields) => {
                fields.values().any(|field| field.any_number(test))
            }
            _ => false,
        }
    }

    pub fn view(&self) -> View<'_> {
        match &self.repr {
            Repr::Null(_) => View::Null,
            Repr::Unknown(..) => View::Unknown,
            Repr::Bool(flag) => View::Bool(*flag),
            Repr::Number(number) => View::Number(number),
            Repr::String(text) => View::String(text),
            Repr::List(node) => View::List(&node.content),
            Repr::Set(node) => View::Set(&node.content),
            Repr::Tuple(node) => View::Tuple(&node.content),
            Repr::Map(node) => View::Map(&node.content),
            Repr::Object(node) => View::Object(&node.content),
        }
    }

    pub fn ty(&self) -> Type {
        match &self.repr {
            Repr::Null(ty) | Repr::Unknown(ty, _) => ty.clone(),
            Repr::Bool(_) => Type::Bool,
            Repr::Number(_) => Type::Number,
            Repr::String(_) => Type::String,
            Repr::List(node) | Repr::Set(node) | Repr::Tuple(node) => node
                .ty
                .get_or_init(|| Type::tuple(node.content.iter().map(Value::ty)))
                .clone(),
            Repr::Map(node) | Repr::Object(node) => node
                .ty
                .get_or_init(|| Type::object(node.content.iter().map(|(k, v)| (k.clone(), v.ty()))))
                .clone(),
        }
    }

    /// The type, for one use: unlike [`Value::ty`], this does not leave it cached in the value.
    pub(crate) fn uncached_ty(&self) -> Type {
        match &self.repr {
            Repr::Tuple(node) if node.ty.get().is_none() => {
                Type::tuple(node.content.iter().map(Value::uncached_ty))
            }
            Repr::Object(node) if node.ty.get().is_none() => Type::object(
                node.content
                    .iter()
                    .map(|(name, field)| (name.clone(), field.uncached_ty())),
            ),
            _ => self.ty(),
        }
    }

    /// Whether the value's type conforms to `constraint`. Unlike asking [`Value::ty`], this caches no type in its parts.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        match (self.view(), constraint) {
            (_, Type::Dynamic) => true,
            (View::Tuple(items), Type::Tuple(types)) => {
                items.len() == types.len()
                    && items
                        .iter()
                        .zip(types.iter())
                        .all(|(item, ty)| item.conforms_to(ty))
            }
            (View::Object(fields), Type::Object(object)) => {
                let mut pairs = fields.iter().zip(&object.attributes);
                fields.len() == object.attributes.len()
                    && pairs.all(|((name, field), (wanted, ty))| {
                        name == wanted && field.conforms_to(ty)
                    })
            }
            _ => self.ty().conforms_to(constraint),
        }
    }

    /// The marks on the value itself, not on its parts.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on the value and on all of its parts.
    pub fn deep_marks(&self) -> Marks {
        self.marks | self.summary().marks
    }

    /// The value with `marks` added.
    pub fn with_marks(&self, marks: Marks) -> Value {
        Value {
            repr: self.repr.clone(),
            marks: self.marks | marks,
        }
    }

    /// The value without its own marks. Its parts keep theirs.
    pub fn unmarked(&self) -> Value {
        Value {
            repr: self.repr.clone(),
            marks: Marks::NONE,
        }
    }

    pub fn unmarked_deep(&self) -> Value {
        self.without_marks_deep(Marks::ALL)
    }

    pub fn without_marks_deep(&self, marks: Marks) -> Value {
        let inner = if self.summary().marks.intersects(marks) {
            self.map_children(|child| child.without_marks_deep(marks))
        } else {
            self.clone()
        };
        Value {
            repr: inner.repr,
            marks: self.marks.without(marks),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.repr, Repr::Null(_))
    }

    /// Whether the value itself is known. Its parts need not be. Null is known.
    pub fn is_known(&self) -> bool {
        !matches!(self.repr, Repr::Unknown(..))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.is_known() && !self.summary().unknown
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Repr::Bool(flag) = self.repr {
            Some(flag)
        } else {
            None
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Repr::String(text) = &self.repr {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Repr::Number(number) = &self.repr {
            Some(number)
        } else {
            None
        }
    }

    /// The items of a list, set or tuple.
    pub fn as_seq(&self) -> Option<&[Value]> {
        match &self.repr {
            Repr::List(node) | Repr::Set(node) | Repr::Tuple(node) => Some(&node.content),
            _ => None,
        }
    }

    /// The entries of a map or object.
    pub fn as_fields(&self) -> Option<&Fields> {
        match &self.repr {
            Repr::Map(node) | Repr::Object(node) => Some(&node.content),
            _ => None,
        }
    }

    /// An entry of a map or object. It does not take on the marks of its container, as [`Value::step`] does.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let fields = self.as_fields()?;
        if fields.len() > MAX_SCANNED_FIELDS {
            return fields.get(name);
        }
        // Most names differ in their length, which a scan sees without reading their text.
        let (_, value) = fields.iter().find(|(key, _)| &***key == name)?;
        Some(value)
    }

    /// Roughly the bytes that the value would take if none of its parts were shared. O(1).
    pub fn weight(&self) -> usize {
        NODE_WEIGHT.saturating_add(self.as_str().map_or(self.summary().weight, str::len))
    }

    pub(crate) fn summary(&self) -> Summary {
        match &self.repr {
            Repr::List(node) | Repr::Set(node) | Repr::Tuple(node) => node.summary,
            Repr::Map(node) | Repr::Object(node) => node.summary,
            _ => Summary::default(),
        }
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Value {
        if text.is_ascii() {
            Value::from_repr(Repr::String(text))
        } else {
            Value::string(text)
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        fn same<T: PartialEq>(a: &Arc<Node<T>>, b: &Arc<Node<T>>) -> bool {
            Arc::ptr_eq(a, b) || a.content == b.content
        }
        match (&self.repr, &other.repr) {
            (Repr::Null(a), Repr::Null(b)) | (Repr::Unknown(a, _), Repr::Unknown(b, _)) => a == b,
            (Repr::Bool(a), Repr::Bool(b)) => a == b,
            (Repr::Number(a), Repr::Number(b)) => a == b,
            (Repr::String(a), Repr::String(b)) => a == b,
            (Repr::List(a), Repr::List(b)) | (Repr::Set(a), Repr::Set(b)) => {
                same(a, b) && (!a.content.is_empty() || a.ty == b.ty)
            }
            (Repr::Map(a), Repr::Map(b)) => same(a, b) && (!a.content.is_empty() || a.ty == b.ty),
            (Repr::Tuple(a), Repr::Tuple(b)) => same(a, b),
            (Repr::Object(a), Repr::Object(b)) => same(a, b),
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.repr).hash(state);
        match self.view() {
            View::Null | View::Unknown => {}
            View::Bool(flag) => flag.hash(state),
            View::Number(number) => number.hash(state),
            View::String(text) => text.hash(state),
            View::List(items) | View::Set(items) | View::Tuple(items) => items.hash(state),
            View::Map(fields) => fields.hash(state),
            View::Object(fields) => fields.values().for_each(|field| field.hash(state)),
        }
    }
}

/// Hides sensitive parts, so that a value can go into a log.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.view() {
            _ if self.marks.is_secret() => f.write_str("(sensitive value)"),
            View::Null => write!(f, "null({})", self.ty()),
            View::Unknown => write!(f, "unknown({})", self.ty()),
            View::Bool(flag) => write!(f, "{flag}"),
            View::Number(number) => write!(f, "{number}"),
            View::String(text) => write!(f, "{text:?}"),
            View::List(items) => write!(f, "list{items:?}"),
            View::Set(items) => write!(f, "set{items:?}"),
            View::Tuple(items) => write!(f, "{items:?}"),
            View::Map(fields) => f
                .write_str("map")
                .and_then(|()| f.debug_map().entries(fields).finish()),
            View::Object(fields) => f.debug_map().entries(fields).finish(),
        }
    }
}

/// Where an element stands in a set. The order shows in `tolist`, `jsonencode` and `for`, so it must be Terraform's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SetRank {
    Bool(bool),
    Number(Number),
    Text(Str),
    Structure(String),
    Unknown,
    Null,
}

/// Sorts unmarked elements and drops repeats. Elements with unknown parts may differ later, so they all stay.
fn arrange_set(mut items: Vec<Value>) -> Vec<Value> {
    if items.len() > 1 {
        let mut seen = HashSet::with_capacity(items.len());
        items.retain(|item| !item.is_wholly_known() || seen.insert(item.clone()));
        items.sort_by_cached_key(set_rank);
    }
    items
}

fn set_rank(item: &Value) -> SetRank {
    match item.view() {
        View::Null => SetRank::Null,
        View::Unknown => SetRank::Unknown,
        View::Bool(flag) => SetRank::Bool(flag),
        View::Number(number) => SetRank::Number(number.clone()),
        View::String(text) => SetRank::Text(text.clone()),
        _ => {
            let mut key = String::new();
            write_set_key(item, &mut key);
            SetRank::Structure(key)
        }
    }
}

/// Writes the text that Terraform hashes an element by, and sorts structures by.
fn write_set_key(value: &Value, key: &mut String) {
    let mut enclose = |open, close, parts: &mut dyn Iterator<Item = (Option<&Str>, &Value)>| {
        key.push(open);
        for (name, part) in parts {
            if let Some(name) = name {
                key.push_str(&text::go_quote(name));
                key.push(':');
            }
            write_set_key(part, key);
            key.push(';');
        }
        key.push(close);
    };
    match value.view() {
        View::List(items) | View::Set(items) => {
            enclose('[', ']', &mut items.iter().map(|item| (None, item)))
        }
        View::Tuple(items) => enclose('<', '>', &mut items.iter().map(|item| (None, item))),
        View::Object(fields) => enclose('<', '>', &mut fields.values().map(|field| (None, field))),
        View::Map(fields) => enclose(
            '{',
            '}',
            &mut fields.iter().map(|(name, field)| (Some(name), field)),
        ),
        View::Unknown => key.push('?'),
        View::Null => key.push('~'),
        View::Bool(flag) => key.push(if flag { 'T' } else { 'F' }),
        View::Number(number) => key.push_str(&number.format('g', Some(10))),
        View::String(text) => key.push_str(&text::go_quote(text)),
    }
}
