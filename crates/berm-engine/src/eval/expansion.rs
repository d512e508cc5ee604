//! Turns `count`, `for_each` and `enabled` into instance keys.

use super::instances::{Each, Expansion};
use super::{Frame, Phase, Walk};
use crate::Outcome;
use berm_config::{Node, Repetition};
use berm_diagnostic::Diagnostic;
use berm_syntax::Expr;
use berm_value::{Marks, Type, Value, View, convert};
use std::sync::Arc;

/// The most instances of one block, in all instances of its module together.
const MAX_COUNT: usize = 1_000_000;

impl Walk<'_> {
    /// While validating, the result is unknown for any repeated block, so that it is checked exactly once.
    /// In any other phase an unknown result is noted in `unknown_expansions`, for the caller to judge.
    pub fn expand(
        &self,
        node: &Node,
        repetition: &Repetition,
        enabled: Option<&Expr>,
        frame: &Frame,
    ) -> Outcome<Expansion> {
        let (expr, argument, read): (&Expr, _, Reading) = match (repetition, enabled) {
            (Repetition::Single, None) => return Ok(Expansion::Single),
            (Repetition::Single, Some(expr)) => (expr, "enabled", switch),
            (Repetition::Count(expr), _) => (expr, "count", count),
            (Repetition::ForEach(expr), _) => (expr, "for_each", for_each),
        };
        match self.read_expansion(expr, argument, read, frame)? {
            _ if self.phase == Phase::Validate => Ok(Expansion::Unknown),
            Expansion::Unknown => {
                let found = (frame.address.clone(), unknown(expr, argument));
                self.unknown_expansions
                    .borrow_mut()
                    .entry(node.id)
                    .or_default()
                    .push(found);
                Ok(Expansion::Unknown)
            }
            expansion => self.admit(expr, expansion),
        }
    }

    /// The `for_each` of a block that is no node, and so cannot wait for a later round.
    pub fn expand_now(&self, expr: &Expr, frame: &Frame) -> Outcome<Expansion> {
        match self.read_expansion(expr, "for_each", for_each, frame)? {
            Expansion::Unknown if self.phase.is_strict() => {
                Err(self.fail(unknown(expr, "for_each")))
            }
            expansion => Ok(expansion),
        }
    }

    fn read_expansion(
        &self,
        expr: &Expr,
        argument: &str,
        read: Reading,
        frame: &Frame,
    ) -> Outcome<Expansion> {
        let value = self.ok(berm_lang::evaluate(expr, &self.scope(frame, Each::NONE)))?;
        if value.marks().is_ephemeral() {
            let detail = format!("{argument} is ephemeral, but instance keys are stored.");
            return Err(self.fail(invalid(expr, argument, detail)));
        }
        self.ok(read(&value).map_err(|detail| invalid(expr, argument, detail)))
    }

    fn admit(&self, expr: &Expr, expansion: Expansion) -> Outcome<Expansion> {
        let mut expanded = self.expanded.borrow_mut();
        let total = expanded.entry(expr).or_default();
        *total += match &expansion {
            Expansion::Count(count) => *count,
            Expansion::ForEach(entries) => entries.len(),
            _ => 0,
        };
        if *total > MAX_COUNT {
            let detail = format!(
                "A block can have at most {MAX_COUNT}, in all instances of its module together."
            );
            return Err(self.fail(Diagnostic::error("Too many instances", detail).at(&expr.span)));
        }
        Ok(expansion)
    }
}

type Reading = fn(&Value) -> Result<Expansion, String>;

fn invalid(expr: &Expr, argument: &str, detail: String) -> Diagnostic {
    Diagnostic::error(format!("Invalid {argument} argument"), detail).at(&expr.span)
}

fn unknown(expr: &Expr, argument: &str) -> Diagnostic {
    let detail = format!(
        "{argument} depends on values that are known only after apply, so its instances cannot be planned."
    );
    invalid(expr, argument, detail)
        .hint("Build it from variables, resources or data sources that this plan takes in.")
}

fn switch(value: &Value) -> Result<Expansion, String> {
    if value.marks().is_sensitive() {
        return Err("enabled is sensitive, and the plan would show its value.".to_owned());
    }
    match convert(value, &Type::Bool).as_ref().map(Value::view) {
        Ok(View::Unknown) => Ok(Expansion::Unknown),
        Ok(View::Bool(on)) => Ok(if on {
            Expansion::Single
        } else {
            Expansion::Disabled
        }),
        _ => Err("enabled must be true or false.".to_owned()),
    }
}

pub(super) fn count(value: &Value) -> Result<Expansion, String> {
    let whole = || "count must be a whole number that is not negative.".to_owned();
    match convert(value, &Type::Number).map_err(|_| whole())?.view() {
        View::Unknown => Ok(Expansion::Unknown),
        View::Number(number) if number.is_integer() && !number.is_negative() => {
            let count = number.as_usize().filter(|count| *count <= MAX_COUNT);
            count
                .map(Expansion::Count)
                .ok_or_else(|| format!("count can be at most {MAX_COUNT}."))
        }
        View::Null => Err("count is null. It must be a whole number.".to_owned()),
        _ => Err(whole()),
    }
}

fn for_each(value: &Value) -> Result<Expansion, String> {
    if value.marks().intersects(Marks::SENSITIVE) {
        return Err("for_each is sensitive, and its keys would show in addresses.".to_owned());
    }
    let ty = value.ty();
    let unsuitable = || {
        format!(
            "for_each must be a map or a set of strings, and this is of type {}.",
            ty.friendly_name()
        )
    };
    let entries = match value.view() {
        View::Null => {
            return Err("for_each is null. It must be a map or a set of strings.".to_owned());
        }
        View::Unknown
            if matches!(
                ty,
                Type::Dynamic | Type::Map(_) | Type::Set(_) | Type::Object(_)
            ) =>
        {
            return Ok(Expansion::Unknown);
        }
        // A hidden collection is valid here, and each of its values stays hidden.
        View::Map(fields) | View::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), field.with_marks(value.marks())))
            .collect(),
        View::Set(_) if !value.is_wholly_known() => return Ok(Expansion::Unknown),
        View::Set(items) if items.iter().any(Value::is_null) => {
            return Err("The for_each set holds a null.".to_owned());
        }
        View::Set(items) => {
            let entries = items
                .iter()
                .map(|item| Some((item.as_str()?.into(), item.clone())));
            entries.collect::<Option<_>>().ok_or_else(unsuitable)?
        }
        _ => return Err(unsuitable()),
    };
    Ok(Expansion::ForEach(Arc::new(entries)))
}
