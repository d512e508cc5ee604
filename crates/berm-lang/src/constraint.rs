//! The `type` of a variable, with the defaults of its optional attributes.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_syntax::{Call, Expr, ExprKind};
use berm_value::{ObjectType, Str, Type, Value, ValueError, convert};

use crate::constant;

#[derive(Clone, Debug, Default)]
pub struct Constraint {
    pub ty: Type,
    defaults: Defaults,
}

/// Follows the shape of the type, as far as there are defaults below.
#[derive(Clone, Debug, Default)]
enum Defaults {
    #[default]
    None,
    Elements(Box<Defaults>),
    Positions(Vec<Defaults>),
    /// For each attribute: its own default, and those inside it.
    Attributes(BTreeMap<Str, (Option<Value>, Defaults)>),
}

const KEYWORDS: [&str; 9] = [
    "any", "bool", "list", "map", "number", "object", "set", "string", "tuple",
];

fn invalid(expr: &Expr, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid type specification", detail).at(&expr.span)
}

impl From<Type> for Constraint {
    fn from(ty: Type) -> Constraint {
        Constraint {
            ty,
            defaults: Defaults::None,
        }
    }
}

impl Constraint {
    /// Reads a type of either syntax. As a whole type, a bare `list` or `map` holds elements of any type.
    pub fn parse(expr: &Expr) -> Result<Constraint, Diagnostics> {
        let expr = expr
            .as_native()
            .ok_or_else(|| invalid(expr, "This string does not hold a type."))?;
        match expr.as_keyword().as_deref() {
            Some("list") => Ok(Type::list(Type::Dynamic).into()),
            Some("map") => Ok(Type::map(Type::Dynamic).into()),
            _ => parse(&expr),
        }
    }

    /// Fills in the defaults, then converts.
    pub fn apply(&self, value: &Value) -> Result<Value, ValueError> {
        convert(&self.defaults.fill(value), &self.ty)
    }
}

fn parse(expr: &Expr) -> Result<Constraint, Diagnostics> {
    if let Some(call) = expr.as_call() {
        return constructor(expr, &call);
    }
    let error = match expr.as_keyword().as_deref() {
        Some("string") => return Ok(Type::String.into()),
        Some("number") => return Ok(Type::Number.into()),
        Some("bool") => return Ok(Type::Bool.into()),
        Some("any") => return Ok(Type::Dynamic.into()),
        Some(word) if KEYWORDS.contains(&word) => invalid(
            expr,
            format!("{word} needs the types of its parts in parentheses."),
        ),
        Some(word) => {
            invalid(expr, format!("There is no type \"{word}\".")).suggesting(word, KEYWORDS)
        }
        None if expr.as_string().is_some() => {
            invalid(expr, "A type is not a string.").hint("remove the quotes")
        }
        None => invalid(expr, "Expected a type, such as string or list(number)."),
    };
    Err(error.into())
}

fn constructor(expr: &Expr, call: &Call) -> Result<Constraint, Diagnostics> {
    let collection = |wrap: fn(Type) -> Type, element: &Expr| {
        let Constraint { ty, defaults } = parse(element)?;
        let defaults = if defaults.is_none() {
            defaults
        } else {
            Defaults::Elements(Box::new(defaults))
        };
        Ok(Constraint {
            ty: wrap(ty),
            defaults,
        })
    };
    match (&*call.name, call.args.as_slice()) {
        ("list", [element]) => collection(Type::list, element),
        ("set", [element]) => collection(Type::set, element),
        ("map", [element]) => collection(Type::map, element),
        ("tuple", [elements]) => tuple(elements),
        ("object", [attributes]) => object(attributes),
        ("optional", _) => {
            Err(invalid(expr, "Only an attribute of an object type can be optional.").into())
        }
        (name @ ("list" | "set" | "map" | "tuple" | "object"), _) => {
            Err(invalid(expr, format!("{name} takes one argument.")).into())
        }
        (name, _) => Err(invalid(expr, format!("\"{name}\" does not build a type."))
            .suggesting(name, KEYWORDS)
            .into()),
    }
}

fn tuple(expr: &Expr) -> Result<Constraint, Diagnostics> {
    let elements = expr
        .as_list()
        .ok_or_else(|| invalid(expr, "A tuple type is written tuple([string, number])."))?;
    let parts: Vec<Constraint> = elements.iter().map(parse).collect::<Result<_, _>>()?;
    let (types, defaults): (Vec<_>, Vec<_>) = parts
        .into_iter()
        .map(|part| (part.ty, part.defaults))
        .unzip();
    let defaults = if defaults.iter().all(Defaults::is_none) {
        Defaults::None
    } else {
        Defaults::Positions(defaults)
    };
    Ok(Constraint {
        ty: Type::tuple(types),
        defaults,
    })
}

fn object(expr: &Expr) -> Result<Constraint, Diagnostics> {
    let pairs = expr
        .as_map()
        .ok_or_else(|| invalid(expr, "An object type is written object({ name = string })."))?;
    let mut object = ObjectType {
        attributes: BTreeMap::new(),
        optional: Default::default(),
    };
    let mut defaults = BTreeMap::new();
    for (key, value) in &pairs {
        let ExprKind::Name(name) = &*key.kind else {
            return Err(invalid(key, "The name of an attribute must be a bare word.").into());
        };
        let (inner, default) = match value.as_call().filter(|call| &*call.name == "optional") {
            Some(call) => {
                object.optional.insert(name.clone());
                optional(value, &call.args)?
            }
            None => (parse(value)?, None),
        };
        if object.attributes.insert(name.clone(), inner.ty).is_some() {
            return Err(
                invalid(key, format!("The attribute \"{name}\" is declared twice.")).into(),
            );
        }
        if default.is_some() || !inner.defaults.is_none() {
            defaults.insert(name.clone(), (default, inner.defaults));
        }
    }
    let defaults = if defaults.is_empty() {
        Defaults::None
    } else {
        Defaults::Attributes(defaults)
    };
    Ok(Constraint {
        ty: Type::Object(object.into()),
        defaults,
    })
}

fn optional(expr: &Expr, args: &[Expr]) -> Result<(Constraint, Option<Value>), Diagnostics> {
    match args {
        [ty] => Ok((parse(ty)?, None)),
        [ty, default] => {
            let inner = parse(ty)?;
            let value = convert(&constant(default)?, &inner.ty).map_err(|error| {
                let detail = format!("The default does not fit the attribute's type: {error}.");
                Diagnostic::error("Invalid default value for optional attribute", detail)
                    .at(&default.span)
            })?;
            Ok((inner, Some(value)))
        }
        _ => Err(invalid(expr, "optional takes a type, and perhaps a default.").into()),
    }
}

impl Defaults {
    fn is_none(&self) -> bool {
        matches!(self, Defaults::None)
    }

    /// Collections come back as tuples and objects, since their elements may differ in type until converted.
    fn fill(&self, value: &Value) -> Value {
        let filled = match (self, value.as_seq(), value.as_fields()) {
            (Defaults::Elements(inner), Some(items @ [_, ..]), _) => {
                Value::tuple(items.iter().map(|item| inner.fill(item)).collect())
            }
            (Defaults::Elements(inner), _, Some(fields)) if !fields.is_empty() => Value::object(
                fields
                    .iter()
                    .map(|(name, field)| (name.clone(), inner.fill(field))),
            ),
            (Defaults::Positions(inner), Some(items), _) if inner.len() == items.len() => {
                Value::tuple(
                    inner
                        .iter()
                        .zip(items)
                        .map(|(inner, item)| inner.fill(item))
                        .collect(),
                )
            }
            (Defaults::Attributes(attributes), _, Some(fields)) => {
                let mut fields = fields.clone();
                for (name, (default, inner)) in attributes {
                    let field = match (fields.get(name), default) {
                        (Some(given), Some(default)) if given.is_null() => default.clone(),
                        (Some(given), Some(default)) if !default.is_null() => given.not_null(),
                        (Some(field), _) | (None, Some(field)) => field.clone(),
                        (None, None) => continue,
                    };
                    fields.insert(name.clone(), inner.fill(&field));
                }
                Value::object(fields)
            }
            _ => return value.clone(),
        };
        filled.with_marks(value.marks())
    }
}
