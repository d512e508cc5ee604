//! Whether values of one type can be converted to another, judged by the types alone.

use super::shape::{kind, parts};
use super::unify::Unifier;
use crate::{ObjectType, Step, Type, Value, ValueError};

/// Why no value of type `given` converts to `wanted`, or `None` if some may.
pub fn mismatch(given: &Type, wanted: &Type) -> Option<ValueError> {
    Unifier { lossy: true }.check(given, wanted).err()
}

impl Unifier {
    pub fn check(self, given: &Type, wanted: &Type) -> Result<(), ValueError> {
        let position = |index: usize| Step::Index(Value::number(index));
        match (given, wanted) {
            (_, Type::Dynamic) | (Type::Bool | Type::Number, Type::String) => Ok(()),
            _ if given == wanted => Ok(()),
            (Type::Dynamic, _) | (Type::String, Type::Bool | Type::Number) if self.lossy => Ok(()),
            (Type::List(a) | Type::Set(a), Type::List(b))
            | (Type::Set(a), Type::Set(b))
            | (Type::Map(a), Type::Map(b)) => self.check_element(a, b, wanted),
            (Type::List(a), Type::Set(b)) if self.lossy => self.check_element(a, b, wanted),
            (Type::Tuple(items), Type::List(_) | Type::Set(_)) => {
                let element = self.element_for(given, wanted)?;
                let mut items = items.iter().enumerate();
                items.try_for_each(|(i, item)| {
                    self.check(item, &element)
                        .map_err(|error| error.within(position(i)))
                })
            }
            (Type::Object(object), Type::Map(_)) => {
                let element = self.element_for(given, wanted)?;
                object.attributes.iter().try_for_each(|(name, ty)| {
                    self.check(ty, &element)
                        .map_err(|error| error.within(Step::Index(name.clone().into())))
                })
            }
            (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
                let mut pairs = a.iter().zip(b.iter()).enumerate();
                pairs.try_for_each(|(i, (a, b))| {
                    self.check(a, b).map_err(|error| error.within(position(i)))
                })
            }
            (Type::Tuple(a), Type::Tuple(b)) => Err(ValueError::new(format!(
                "a tuple of {} elements is required, not of {}",
                b.len(),
                a.len()
            ))),
            (Type::Object(a), Type::Object(b)) => self.check_object(a, b),
            (Type::Map(element), Type::Object(object)) if self.lossy => {
                let mut required = object
                    .attributes
                    .iter()
                    .filter(|(name, _)| !object.optional.contains(*name));
                required.try_for_each(|(name, ty)| {
                    self.check(element, ty)
                        .map_err(|error| error.within(Step::Attr(name.clone())))
                })
            }
            _ => Err(ValueError::new(format!(
                "{} required, but have {}",
                wanted.friendly_name(),
                given.friendly_name()
            ))),
        }
    }

    fn check_element(
        self,
        given: &Type,
        wanted: &Type,
        collection: &Type,
    ) -> Result<(), ValueError> {
        let reword = |error| {
            ValueError::new(format!(
                "the {} has the wrong element type: {error}",
                kind(collection)
            ))
        };
        self.check(given, wanted).map_err(reword)
    }

    fn check_object(self, given: &ObjectType, wanted: &ObjectType) -> Result<(), ValueError> {
        wanted
            .attributes
            .iter()
            .try_for_each(|(name, ty)| match given.attributes.get(name) {
                Some(given) => self
                    .check(given, ty)
                    .map_err(|error| error.within(Step::Attr(name.clone()))),
                None if wanted.optional.contains(name) => Ok(()),
                None => Err(ValueError::new(format!("attribute {name:?} is required"))),
            })
    }

    /// The element type that a tuple or object gets as the collection `wanted`.
    fn element_for(self, given: &Type, wanted: &Type) -> Result<Type, ValueError> {
        let parts = match wanted.element() {
            Some(Type::Dynamic) => parts(given),
            element => return Ok(element.cloned().unwrap_or_default()),
        };
        let undecided = matches!(wanted, Type::Map(_)) || parts.iter().all(Type::is_dynamic);
        match self.unify(&parts) {
            Some(element) if !element.is_dynamic() || undecided => Ok(element),
            None if parts.is_empty() => Ok(Type::Dynamic),
            _ => Err(ValueError::new(format!(
                "all elements of a {} must have one type",
                kind(wanted)
            ))),
        }
    }
}
