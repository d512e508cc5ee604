//! What the types alone say of conversion: whether one converts to another, and which one several convert to, as the
//! branches of a conditional must. Each question leads to the other.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet};

use super::shape::{kind, parts};
use crate::{ObjectType, Step, Type, Value, ValueError};

/// The type that values of all `types` can be converted to, though a particular value may still fail.
pub fn unify(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    if types.iter().all(|ty| ty == first) {
        return Some(first.clone());
    }
    let mut seen = HashSet::new();
    let types: Vec<Type> = types
        .iter()
        .filter(|ty| seen.insert(*ty))
        .cloned()
        .collect();
    let mut kinds: BTreeSet<&str> = types.iter().map(kind).collect();
    let some_dynamic = kinds.remove("dynamic");
    let structural = match Vec::from_iter(kinds).as_slice() {
        ["primitive"] => None,
        [_] if some_dynamic => return Some(Type::Dynamic),
        ["tuple"] => return tuples(&types),
        ["object"] => return objects(&types),
        [_] => return collect(&types, |element| first.with_element(element)),
        ["list", "tuple"] => absorb(&types, "tuple", Type::list),
        ["map", "object"] => absorb(&types, "object", Type::map),
        kinds if kinds.contains(&"object") && kinds.contains(&"tuple") => return None,
        _ => None,
    };
    structural.or_else(|| most_general(types))
}

fn fits_all(types: &[Type], wanted: &Type) -> bool {
    types.iter().all(|ty| check(ty, wanted).is_ok())
}

/// A collection whose element type suits all parts of all `types`.
fn collect(types: &[Type], collection: impl Fn(Type) -> Type) -> Option<Type> {
    let element = unify(&types.iter().flat_map(parts).collect::<Vec<_>>())?;
    Some(collection(element)).filter(|ty| fits_all(types, ty))
}

/// Turns the tuples among lists into one list, or the objects among maps into one map, and unifies again.
fn absorb(types: &[Type], structure: &str, collection: fn(Type) -> Type) -> Option<Type> {
    let structures: Vec<Type> = types
        .iter()
        .filter(|ty| kind(ty) == structure)
        .cloned()
        .collect();
    let absorbed = collect(&structures, collection)?;
    let replaced: Vec<Type> = types
        .iter()
        .map(|ty| if kind(ty) == structure { &absorbed } else { ty }.clone())
        .collect();
    unify(&replaced).filter(Type::is_collection)
}

/// Unifies part by part, for types that all have the same parts.
fn columns(types: &[Type]) -> Option<Vec<Type>> {
    let rows: Vec<Vec<Type>> = types.iter().map(parts).collect();
    let column = |index| {
        rows.iter()
            .filter_map(|row| row.get(index).cloned())
            .collect::<Vec<Type>>()
    };
    (0..rows.first()?.len())
        .map(|index| unify(&column(index)))
        .collect()
}

fn tuples(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    if types.iter().all(|ty| same_parts(ty, first)) {
        let tuple = Type::tuple(columns(types)?);
        if fits_all(types, &tuple) {
            return Some(tuple);
        }
    }
    collect(types, Type::list)
}

fn objects(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    if types.iter().all(|ty| same_parts(ty, first)) {
        let object = Type::object(first.attributes()?.keys().cloned().zip(columns(types)?));
        if fits_all(types, &object) {
            return Some(object);
        }
    }
    collect(types, Type::map)
}

/// The most general of `types` that all the others convert to.
fn most_general(types: Vec<Type>) -> Option<Type> {
    let suitable = types.iter().filter(|ty| fits_all(&types, ty));
    suitable
        .reduce(|best, ty| {
            if generality(ty, best).is_gt() {
                ty
            } else {
                best
            }
        })
        .cloned()
}

/// Whether two tuples have the same length, or two objects the same names.
fn same_parts(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => a.attributes.keys().eq(b.attributes.keys()),
        _ => false,
    }
}

/// Which type is preferred as the target when each converts to the other. `Equal` if neither is.
fn generality(a: &Type, b: &Type) -> Ordering {
    let rank = |ty: &Type| match ty {
        Type::Dynamic => 0,
        Type::Bool | Type::Number | Type::Set(_) | Type::Object(_) => 1,
        Type::Tuple(_) => 2,
        Type::String | Type::List(_) | Type::Map(_) => 3,
    };
    if !(same_parts(a, b) || a.is_collection() && kind(a) == kind(b)) {
        return rank(a).cmp(&rank(b));
    }
    let orders: BTreeSet<Ordering> = parts(a)
        .iter()
        .zip(&parts(b))
        .map(|(a, b)| generality(a, b))
        .collect();
    orders
        .contains(&Ordering::Greater)
        .cmp(&orders.contains(&Ordering::Less))
}

/// Why no value of type `given` converts to `wanted`, or `None` if some may.
pub fn mismatch(given: &Type, wanted: &Type) -> Option<ValueError> {
    check(given, wanted).err()
}

fn check(given: &Type, wanted: &Type) -> Result<(), ValueError> {
    let position = |index: usize| Step::Index(Value::number(index));
    match (given, wanted) {
        (_, Type::Dynamic) | (Type::Bool | Type::Number, Type::String) => Ok(()),
        _ if given == wanted => Ok(()),
        (Type::Dynamic, _) | (Type::String, Type::Bool | Type::Number) => Ok(()),
        (Type::List(a) | Type::Set(a), Type::List(b))
        | (Type::Set(a), Type::Set(b))
        | (Type::Map(a), Type::Map(b)) => check_element(a, b, wanted),
        (Type::List(a), Type::Set(b)) => check_element(a, b, wanted),
        (Type::Tuple(items), Type::List(_) | Type::Set(_)) => {
            let element = element_for(given, wanted)?;
            let mut items = items.iter().enumerate();
            items.try_for_each(|(i, item)| {
                check(item, &element).map_err(|error| error.within(position(i)))
            })
        }
        (Type::Object(object), Type::Map(_)) => {
            let element = element_for(given, wanted)?;
            object.attributes.iter().try_for_each(|(name, ty)| {
                check(ty, &element).map_err(|error| error.within(Step::Index(name.clone().into())))
            })
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
            let mut pairs = a.iter().zip(b.iter()).enumerate();
            pairs.try_for_each(|(i, (a, b))| check(a, b).map_err(|error| error.within(position(i))))
        }
        (Type::Tuple(a), Type::Tuple(b)) => Err(ValueError::new(format!(
            "a tuple of {} elements is required, not of {}",
            b.len(),
            a.len()
        ))),
        (Type::Object(a), Type::Object(b)) => check_object(a, b),
        (Type::Map(element), Type::Object(object)) => {
            let mut required = object
                .attributes
                .iter()
                .filter(|(name, _)| !object.optional.contains(*name));
            required.try_for_each(|(name, ty)| {
                check(element, ty).map_err(|error| error.within(Step::Attr(name.clone())))
            })
        }
        _ => Err(ValueError::new(format!(
            "{} required, but have {}",
            wanted.friendly_name(),
            given.friendly_name()
        ))),
    }
}

fn check_element(given: &Type, wanted: &Type, collection: &Type) -> Result<(), ValueError> {
    let reword = |error| {
        ValueError::new(format!(
            "the {} has the wrong element type: {error}",
            kind(collection)
        ))
    };
    check(given, wanted).map_err(reword)
}

fn check_object(given: &ObjectType, wanted: &ObjectType) -> Result<(), ValueError> {
    wanted
        .attributes
        .iter()
        .try_for_each(|(name, ty)| match given.attributes.get(name) {
            Some(given) => check(given, ty).map_err(|error| error.within(Step::Attr(name.clone()))),
            None if wanted.optional.contains(name) => Ok(()),
            None => Err(ValueError::new(format!("attribute {name:?} is required"))),
        })
}

/// The element type that a tuple or object gets as the collection `wanted`.
fn element_for(given: &Type, wanted: &Type) -> Result<Type, ValueError> {
    let parts = match wanted.element() {
        Some(Type::Dynamic) => parts(given),
        element => return Ok(element.cloned().unwrap_or_default()),
    };
    let undecided = matches!(wanted, Type::Map(_)) || parts.iter().all(Type::is_dynamic);
    match unify(&parts) {
        Some(element) if !element.is_dynamic() || undecided => Ok(element),
        None if parts.is_empty() => Ok(Type::Dynamic),
        _ => Err(ValueError::new(format!(
            "all elements of a {} must have one type",
            kind(wanted)
        ))),
    }
}
