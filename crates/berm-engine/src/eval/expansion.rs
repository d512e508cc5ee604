//! Turns `count`, `for_each` and `enabled` into instance keys.

use super::instances::{Each, Expansion};
use super::{Frame, Phase, Surroundings};
use crate::Outcome;
use crate::report::Report;
use berm_address::ModuleInstance;
use berm_config::{Node, NodeId, Repetition};
use berm_diagnostic::Diagnostic;
use berm_syntax::Expr;
use berm_value::{Marks, Type, Value, View, convert};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// The most instances of one block, in all instances of its module together.
const MAX_COUNT: usize = 1_000_000;

pub(crate) struct Expander<'a> {
    report: Rc<Report>,
    around: Rc<Surroundings<'a>>,
    /// How many instances each `count` or `for_each` has made so far.
    totals: RefCell<HashMap<*const Expr, usize>>,
    /// The module instances in which a node's instances are unknown, each with the error that this may become.
    unknown: RefCell<HashMap<NodeId, Vec<(ModuleInstance, Diagnostic)>>>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(report: Rc<Report>, around: Rc<Surroundings<'a>>) -> Self {
        Self {
            report,
            around,
            totals: RefCell::default(),
            unknown: RefCell::default(),
        }
    }

    /// The instances of a block in one instance of its module.
    ///
    /// While validating, the result is unknown for any repeated block, so that it is checked exactly once.
    /// In any other phase an unknown result is kept for `take_unknown`, for the caller to judge.
    pub fn expand(
        &self,
        node: &Node,
        repetition: &Repetition,
        enabled: Option<&Expr>,
        frame: &Frame,
    ) -> Outcome<Expansion> {
        let (expr, argument, read): (&Expr, _, ReadArgument) = match (repetition, enabled) {
            (Repetition::Single, None) => return Ok(Expansion::Single),
            (Repetition::Single, Some(expr)) => (expr, "enabled", read_enabled),
            (Repetition::Count(expr), _) => (expr, "count", read_count),
            (Repetition::ForEach(expr), _) => (expr, "for_each", read_for_each),
        };
        match self.read_expansion(expr, argument, read, frame)? {
            _ if self.around.phase == Phase::Validate => Ok(Expansion::Unknown),
            Expansion::Unknown => {
                let found = (frame.address.clone(), unknown(expr, argument));
                let mut unknown = self.unknown.borrow_mut();
                unknown.entry(node.id).or_default().push(found);
                Ok(Expansion::Unknown)
            }
            expansion => self.admit(expr, expansion),
        }
    }

    /// The `for_each` of a block that is no node, and so cannot wait for a later round.
    pub fn expand_now(&self, expr: &Expr, frame: &Frame) -> Outcome<Expansion> {
        match self.read_expansion(expr, "for_each", read_for_each, frame)? {
            Expansion::Unknown if self.around.phase.is_strict() => {
                Err(self.report.fail(unknown(expr, "for_each")))
            }
            expansion => Ok(expansion),
        }
    }

    /// The module instances in which the instances of `node` are unknown, each with the error to give if that cannot wait.
    pub fn take_unknown(&self, node: NodeId) -> Vec<(ModuleInstance, Diagnostic)> {
        self.unknown.borrow_mut().remove(&node).unwrap_or_default()
    }

    pub fn has_unknown(&self) -> bool {
        !self.unknown.borrow().is_empty()
    }

    fn read_expansion(
        &self,
        expr: &Expr,
        argument: &str,
        read: ReadArgument,
        frame: &Frame,
    ) -> Outcome<Expansion> {
        let scope = self.around.scope(frame, Each::NONE);
        let value = self.report.ok(berm_lang::evaluate(expr, &scope))?;
        let expansion = if value.marks().is_ephemeral() {
            Err(format!(
                "{argument} is ephemeral, but instance keys are stored."
            ))
        } else {
            read(&value)
        };
        self.report.ok(expansion.map_err(|detail| Diagnostic {
            values: berm_lang::quote_values(&expr.traversals(), &scope),
            ..invalid(expr, argument, detail)
        }))
    }

    /// Counts the instances, and refuses more than `MAX_COUNT`.
    fn admit(&self, expr: &Expr, expansion: Expansion) -> Outcome<Expansion> {
        let mut totals = self.totals.borrow_mut();
        let total = totals.entry(expr).or_default();
        *total += match &expansion {
            Expansion::Count(count) => *count,
            Expansion::ForEach(entries) => entries.len(),
            _ => 0,
        };
        if *total > MAX_COUNT {
            let detail = format!(
                "A block can have at most {MAX_COUNT}, in all instances of its module together."
            );
            return Err(self
                .report
                .fail(Diagnostic::error("Too many instances", detail).at(&expr.span)));
        }
        Ok(expansion)
    }
}

type ReadArgument = fn(&Value) -> Result<Expansion, String>;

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

fn read_enabled(value: &Value) -> Result<Expansion, String> {
    if value.marks().is_sensitive() {
        return Err("enabled is sensitive, and the plan would show its value.".to_owned());
    }
    match convert(value, &Type::Bool).as_ref().map(Value::view) {
        Ok(View::Unknown) => Ok(Expansion::Unknown),
        Ok(View::Bool(true)) => Ok(Expansion::Single),
        Ok(View::Bool(false)) => Ok(Expansion::Disabled),
        _ => Err("enabled must be true or false.".to_owned()),
    }
}

fn read_count(value: &Value) -> Result<Expansion, String> {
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

fn read_for_each(value: &Value) -> Result<Expansion, String> {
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
