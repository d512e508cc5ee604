//! What a provider says about the shape of a resource or configuration.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::{Marks, Path, Step, Str, Type, Value, ValueError, View, convert};

/// The attributes and nested blocks of a body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    pub description: String,
    /// Whether the description is Markdown.
    pub markdown: bool,
    pub deprecated: bool,
    pub deprecation_message: String,
    /// Of a nested block: where the configuration has none, the provider may give any.
    #[serde(default)]
    pub computed: bool,
    /// Two attributes, of which the provider fills the second with a copy of the first.
    #[serde(default)]
    pub copy: Option<(Str, Str)>,
    /// Filled by the first call of [`Block::ty`], after which the block must not change.
    #[serde(skip)]
    pub implied: OnceLock<Type>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attribute {
    /// With `nested`, this is [`NestedObject::ty`].
    pub ty: Type,
    pub nested: Option<NestedObject>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub description: String,
    pub markdown: bool,
    pub deprecated: bool,
    pub deprecation_message: String,
}

/// The objects in an attribute whose own attributes each have a schema.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NestedObject {
    pub nesting: Nesting,
    pub attributes: Block,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: usize,
    /// Zero means no limit.
    pub max_items: usize,
}

/// How many objects there are, and what holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nesting {
    /// One object, or null.
    #[default]
    Single,
    /// One object, which is empty instead of null when it is left out.
    Group,
    List,
    Set,
    Map,
}

impl Nesting {
    fn wrap(self, object: Type) -> Type {
        match self {
            Nesting::Single | Nesting::Group => object,
            Nesting::List => Type::list(object),
            Nesting::Set => Type::set(object),
            Nesting::Map => Type::map(object),
        }
    }

    /// `value` with each object that it holds replaced.
    fn map_objects(self, value: &Value, change: impl Fn(&Value) -> Value) -> Value {
        match self {
            Nesting::Single | Nesting::Group => change(value),
            _ => value.map_children(change),
        }
    }
}

impl Attribute {
    pub fn required(ty: Type) -> Attribute {
        Attribute {
            ty,
            required: true,
            ..Attribute::default()
        }
    }

    pub fn optional(ty: Type) -> Attribute {
        Attribute {
            ty,
            optional: true,
            ..Attribute::default()
        }
    }

    pub fn computed(ty: Type) -> Attribute {
        Attribute {
            ty,
            computed: true,
            ..Attribute::default()
        }
    }

    /// The type that a configuration's value is converted to. Unlike `ty`, it lets nested attributes be left out.
    pub fn constraint(&self) -> Type {
        let Some(nested) = &self.nested else {
            return self.ty.clone();
        };
        let attributes = &nested.attributes.attributes;
        let object = crate::ObjectType {
            attributes: attributes
                .iter()
                .map(|(name, inner)| (name.clone(), inner.constraint()))
                .collect(),
            optional: attributes
                .iter()
                .filter(|(_, inner)| !inner.required)
                .map(|(name, _)| name.clone())
                .collect(),
        };
        nested.nesting.wrap(Type::Object(object.into()))
    }
}

impl NestedObject {
    pub fn ty(&self) -> Type {
        self.nesting.wrap(self.attributes.ty())
    }
}

impl NestedBlock {
    /// A list or map of blocks with dynamic attributes is `Dynamic`: its value is a tuple or an object.
    pub fn ty(&self) -> Type {
        if self.is_structural() {
            Type::Dynamic
        } else {
            self.nesting.wrap(self.block.ty())
        }
    }

    fn is_structural(&self) -> bool {
        matches!(self.nesting, Nesting::List | Nesting::Map) && self.block.ty().has_dynamic()
    }

    /// The value when no such block is written.
    pub fn empty_value(&self) -> Value {
        match self.nesting {
            Nesting::Single => Value::null(self.block.ty()),
            Nesting::Group => self.block.empty_value(),
            Nesting::List if self.is_structural() => Value::tuple(Vec::new()),
            Nesting::Map if self.is_structural() => Value::object([]),
            Nesting::List => Value::list(self.block.ty(), Vec::new()),
            Nesting::Set => Value::set(self.block.ty(), Vec::new()),
            Nesting::Map => Value::map(self.block.ty(), Default::default()),
        }
    }

    /// Whether the provider chooses these blocks, given their value in the configuration.
    pub fn is_left_to_provider(&self, written: &Value) -> bool {
        // An unknown value comes from a `dynamic` block, which may yet make some.
        if !self.block.computed || !written.is_known() {
            return false;
        }
        match self.nesting {
            Nesting::Single => written.is_null(),
            Nesting::Group => *written == self.block.empty_value(),
            Nesting::List | Nesting::Set | Nesting::Map => written.children().next().is_none(),
        }
    }

    fn coerce(&self, value: &Value) -> Result<Value, ValueError> {
        let each = || {
            value
                .children()
                .map(|(step, item)| self.block.coerce(item).map_err(|error| error.within(step)))
        };
        let coerced = match (self.nesting, value.view()) {
            (Nesting::Single | Nesting::Group, _) => self.block.coerce(value)?,
            (_, View::Null) => Value::null(self.ty()),
            (_, View::Unknown) => Value::unknown(self.ty()),
            (Nesting::List | Nesting::Set, View::List(_) | View::Set(_) | View::Tuple(_)) => self
                .empty_value()
                .with_items(each().collect::<Result<_, _>>()?),
            (Nesting::Map, View::Map(fields) | View::Object(fields)) => {
                let objects: Vec<Value> = each().collect::<Result<_, _>>()?;
                self.empty_value()
                    .with_fields(fields.keys().cloned().zip(objects).collect())
            }
            (Nesting::Map, _) => return Err(ValueError::new("a map of objects is required")),
            _ => return Err(ValueError::new("a list of objects is required")),
        };
        Ok(coerced.with_marks(value.marks()))
    }
}

impl Block {
    /// A block that has only attributes.
    pub fn of<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
        Block {
            attributes: attributes
                .into_iter()
                .map(|(name, a)| (name.into(), a))
                .collect(),
            ..Block::default()
        }
    }

    /// The object type of this block's values.
    pub fn ty(&self) -> Type {
        let implied = self.implied.get_or_init(|| {
            let attributes = self
                .attributes
                .iter()
                .map(|(name, a)| (name.clone(), a.ty.without_optional()));
            Type::object(
                attributes.chain(
                    self.blocks
                        .iter()
                        .map(|(name, nested)| (name.clone(), nested.ty())),
                ),
            )
        });
        implied.clone()
    }

    /// The value of an empty body: null attributes and no blocks.
    pub fn empty_value(&self) -> Value {
        let attributes = self
            .attributes
            .iter()
            .map(|(name, a)| (name.clone(), Value::null(a.ty.without_optional())));
        Value::object(
            attributes.chain(
                self.blocks
                    .iter()
                    .map(|(name, nested)| (name.clone(), nested.empty_value())),
            ),
        )
    }

    /// Whether any attribute, at any depth, passes `test`.
    pub fn any_attribute(&self, test: &dyn Fn(&Attribute) -> bool) -> bool {
        let nested = |a: &Attribute| {
            a.nested
                .as_ref()
                .is_some_and(|nested| nested.attributes.any_attribute(test))
        };
        self.attributes
            .values()
            .any(|attribute| test(attribute) || nested(attribute))
            || self
                .blocks
                .values()
                .any(|nested| nested.block.any_attribute(test))
    }

    /// Marks the attributes that the schema calls sensitive, null and unknown ones too, and hides the copy of what is
    /// secret already.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        let value = self.replace(value, &|attribute| attribute.sensitive, &|_, value| {
            value.with_marks(Marks::SENSITIVE)
        });
        self.hide_copies(&value)
    }

    /// Hides each attribute into which the provider copies a secret.
    pub fn hide_copies(&self, value: &Value) -> Value {
        value.mark_paths(&self.copied_secrets(value), Marks::HIDDEN)
    }

    /// The paths to which the provider copies a secret, here and in single nested blocks.
    fn copied_secrets(&self, value: &Value) -> Vec<Path> {
        let under =
            |name: &Str, path: Path| Path([vec![Step::Attr(name.clone())], path.0].concat());
        let mut paths = Vec::new();
        if let Some((original, copy)) = &self.copy
            && let Some(source) = value.get(original)
        {
            let mut secrets = source.marked_paths(Marks::SECRET);
            // No object keeps a write-only value, so nothing could say later which of its parts were secret.
            let is_write_only = self
                .attributes
                .get(original)
                .is_some_and(|original| original.write_only);
            if is_write_only && !secrets.is_empty() {
                secrets = vec![Path(Vec::new())];
            }
            paths.extend(secrets.into_iter().map(|path| under(copy, path)));
        }
        for (name, nested) in &self.blocks {
            if nested.block.copy.is_some()
                && let Some(block) = value.get(name)
            {
                let inner = nested.block.copied_secrets(block);
                paths.extend(inner.into_iter().map(|path| under(name, path)));
            }
        }
        paths
    }

    /// Puts null in place of each write-only attribute. Of its marks only sensitivity stays.
    pub fn null_write_only(&self, value: &Value) -> Value {
        self.replace(
            value,
            &|attribute| attribute.write_only,
            &|attribute, value| {
                Value::null(attribute.ty.without_optional())
                    .with_marks(value.marks().without(Marks::EPHEMERAL))
            },
        )
    }

    fn replace(
        &self,
        value: &Value,
        test: &dyn Fn(&Attribute) -> bool,
        change: &dyn Fn(&Attribute, &Value) -> Value,
    ) -> Value {
        let Some(fields) = value.as_fields() else {
            return value.clone();
        };
        if !self.any_attribute(test) {
            return value.clone();
        }
        let field = |name: &Str, value: &Value| {
            let (nesting, block) = match (self.attributes.get(name), self.blocks.get(name)) {
                (Some(attribute), _) if test(attribute) => return change(attribute, value),
                (
                    Some(Attribute {
                        nested: Some(nested),
                        ..
                    }),
                    _,
                ) => (nested.nesting, &nested.attributes),
                (_, Some(nested)) => (nested.nesting, &nested.block),
                _ => return value.clone(),
            };
            nesting.map_objects(value, |object| block.replace(object, test, change))
        };
        value.with_fields(
            fields
                .iter()
                .map(|(name, value)| (name.clone(), field(name, value)))
                .collect(),
        )
    }

    /// Converts a loosely typed object to this block's type, filling in what may be left out.
    pub fn coerce(&self, value: &Value) -> Result<Value, ValueError> {
        let given = match value.view() {
            View::Null => return Ok(Value::null(self.ty()).with_marks(value.marks())),
            View::Unknown => return Ok(Value::unknown(self.ty()).with_marks(value.marks())),
            View::Object(fields) | View::Map(fields) => fields,
            _ => return Err(ValueError::new("an object is required")),
        };
        if let Some(name) = given
            .keys()
            .find(|k| !self.attributes.contains_key(*k) && !self.blocks.contains_key(*k))
        {
            return Err(ValueError::new(format!(
                "there is no attribute named {name:?}"
            )));
        }
        let mut fields = BTreeMap::new();
        for (name, attribute) in &self.attributes {
            let field = match given.get(name) {
                Some(field) => convert(field, &attribute.constraint()),
                None if attribute.required => {
                    return Err(ValueError::new(format!("attribute {name:?} is required")));
                }
                None => Ok(Value::null(attribute.ty.without_optional())),
            };
            fields.insert(
                name.clone(),
                field.map_err(|error| error.within(Step::Attr(name.clone())))?,
            );
        }
        for (name, nested) in &self.blocks {
            let field = given
                .get(name)
                .map_or_else(|| Ok(nested.empty_value()), |field| nested.coerce(field));
            fields.insert(
                name.clone(),
                field.map_err(|error| error.within(Step::Attr(name.clone())))?,
            );
        }
        Ok(Value::object(fields).with_marks(value.marks()))
    }
}
