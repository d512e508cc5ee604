//! Finding one type that several can be converted to, as the branches of a conditional must.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet};

use super::shape::{kind, parts};
use crate::Type;

/// The type that values of all `types` can be converted to, though a particular value may still fail.
pub fn unify(types: &[Type]) -> Option<Type> {
    Unifier { lossy: true }.unify(types)
}

/// Like [`unify`], but only by conversions that never fail or lose anything.
pub fn unify_lossless(types: &[Type]) -> Option<Type> {
    Unifier { lossy: false }.unify(types)
}

#[derive(Clone, Copy)]
pub(super) struct Unifier {
    /// Whether conversions count that can fail or lose something, such as string to number or list to set.
    pub lossy: bool,
}

impl Unifier {
    pub fn unify(self, types: &[Type]) -> Option<Type> {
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
            ["tuple"] => return self.tuples(&types),
            ["object"] => return self.objects(&types),
            [_] => return self.collect(&types, |element| first.with_element(element)),
            ["list", "tuple"] => self.absorb(&types, "tuple", Type::list),
            ["map", "object"] => self.absorb(&types, "object", Type::map),
            kinds if kinds.contains(&"object") && kinds.contains(&"tuple") => return None,
            _ => None,
        };
        structural.or_else(|| self.most_general(types))
    }

    fn fits_all(self, types: &[Type], wanted: &Type) -> bool {
        types.iter().all(|ty| self.check(ty, wanted).is_ok())
    }

    /// A collection whose element type suits all parts of all `types`.
    fn collect(self, types: &[Type], collection: impl Fn(Type) -> Type) -> Option<Type> {
        let element = self.unify(&types.iter().flat_map(parts).collect::<Vec<_>>())?;
        Some(collection(element)).filter(|ty| self.fits_all(types, ty))
    }

    /// Turns the tuples among lists into one list, or the objects among maps into one map, and unifies again.
    fn absorb(self, types: &[Type], structure: &str, collection: fn(Type) -> Type) -> Option<Type> {
        let structures: Vec<Type> = types
            .iter()
            .filter(|ty| kind(ty) == structure)
            .cloned()
            .collect();
        let absorbed = self.collect(&structures, collection)?;
        let replaced: Vec<Type> = types
            .iter()
            .map(|ty| if kind(ty) == structure { &absorbed } else { ty }.clone())
            .collect();
        self.unify(&replaced).filter(Type::is_collection)
    }

    /// Unifies part by part, for types that all have the same parts.
    fn columns(self, types: &[Type]) -> Option<Vec<Type>> {
        let rows: Vec<Vec<Type>> = types.iter().map(parts).collect();
        let column = |index| {
            rows.iter()
                .filter_map(|row| row.get(index).cloned())
                .collect::<Vec<Type>>()
        };
        (0..rows.first()?.len())
            .map(|index| self.unify(&column(index)))
            .collect()
    }

    fn tuples(self, types: &[Type]) -> Option<Type> {
        let first = types.first()?;
        if types.iter().all(|ty| same_parts(ty, first)) {
            let tuple = Type::tuple(self.columns(types)?);
            if self.fits_all(types, &tuple) {
                return Some(tuple);
            }
        }
        self.collect(types, Type::list)
    }

    fn objects(self, types: &[Type]) -> Option<Type> {
        let first = types.first()?;
        if types.iter().all(|ty| same_parts(ty, first)) {
            let object = Type::object(
                first
                    .attributes()?
                    .keys()
                    .cloned()
                    .zip(self.columns(types)?),
            );
            if self.fits_all(types, &object) {
                return Some(object);
            }
        }
        self.collect(types, Type::map)
    }

    /// The most general of `types` that all the others convert to.
    fn most_general(self, types: Vec<Type>) -> Option<Type> {
        let suitable = types.iter().filter(|ty| self.fits_all(&types, ty));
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
