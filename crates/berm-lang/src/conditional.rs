//! `condition ? yes : no`. Both results are evaluated for their types, but only the chosen one's errors count.

use berm_diagnostic::Diagnostic;
use berm_syntax::Expr;
use berm_value::{Bound, Refinement, Type, Value, convert, unify};

use crate::evaluator::Evaluator;

const INCONSISTENT: &str = "Inconsistent conditional result types";

impl Evaluator<'_> {
    pub(crate) fn conditional(
        &mut self,
        condition: &Expr,
        yes_expr: &Expr,
        no_expr: &Expr,
    ) -> Value {
        let (yes, yes_errors) = self.attempt(yes_expr);
        let (no, no_errors) = self.attempt(no_expr);
        let Some(ty) = result_type(&yes, &no) else {
            let error = Diagnostic::error(INCONSISTENT, mismatch(&yes.ty(), &no.ty()));
            let before = self.errors.len();
            self.fail(error.at(&yes_expr.span.to(&no_expr.span)));
            self.withhold(before, yes.marks() | no.marks());
            return Value::dynamic();
        };
        let test = self.eval(condition);
        let marks = test.marks() | yes.marks() | no.marks();
        if !test.is_known() {
            return either(&yes, &no, ty).with_marks(marks);
        }
        let (chosen, errors, expr) =
            match self.require(&test, &Type::Bool, &condition.span, "Invalid condition") {
                Some(test) if test.as_bool() == Some(true) => (yes, yes_errors, yes_expr),
                Some(_) => (no, no_errors, no_expr),
                None => return Value::unknown(ty),
            };
        self.errors.extend(errors);
        convert(&chosen, &ty)
            .unwrap_or_else(|error| {
                self.error(
                    &expr.span,
                    INCONSISTENT,
                    format!("This result does not fit the other: {error}."),
                );
                Value::unknown(ty)
            })
            .with_marks(marks)
    }
}

fn result_type(yes: &Value, no: &Value) -> Option<Type> {
    let bare_null = |value: &Value| value.is_null() && value.marks().in_language().is_empty();
    match (yes.ty(), no.ty()) {
        (Type::Dynamic, other) if bare_null(yes) => Some(other),
        (other, Type::Dynamic) if bare_null(no) => Some(other),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) if a == b => Some(a),
        (a, b) => unify(&[a, b]),
    }
}

/// An unknown that keeps what is true of both values.
fn either(yes: &Value, no: &Value, ty: Type) -> Value {
    if yes.is_null() && no.is_null() {
        return Value::null(ty);
    }
    let a = yes.range();
    let b = no.range();
    let mut range = Refinement {
        not_null: a.not_null && b.not_null,
        ..Refinement::default()
    };
    if yes.ty() == no.ty() && ty == Type::Number {
        let wider = |a: Option<Bound>, b: Option<Bound>, first: fn(&Bound, &Bound) -> bool| {
            a.zip(b).map(|(a, b)| {
                if first(&a, &b) || a.value == b.value && a.inclusive {
                    a
                } else {
                    b
                }
            })
        };
        range.min = wider(a.min, b.min, |a, b| a.value < b.value);
        range.max = wider(a.max, b.max, |a, b| a.value > b.value);
    } else if yes.ty() == no.ty() && ty.is_collection() {
        range.min_length = a.min_length.min(b.min_length);
        range.max_length = a.max_length.zip(b.max_length).map(|(a, b)| a.max(b));
    }
    Value::unknown(ty).with_refinement(range)
}

/// Names the innermost place at which two types part.
fn mismatch(yes: &Type, no: &Type) -> String {
    let clash = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    match (yes, no) {
        (Type::Object(a), Type::Object(b)) => {
            let a = &a.attributes;
            let b = &b.attributes;
            if let Some(name) = a
                .keys()
                .chain(b.keys())
                .find(|name| !a.contains_key(*name) || !b.contains_key(*name))
            {
                return format!(
                    "Only one result has the attribute \"{name}\", and the attributes differ in type."
                );
            }
            if let Some(((name, a), b)) = a.iter().zip(b.values()).find(|((_, a), b)| clash(a, b)) {
                return format!("They differ in \"{name}\". {}", mismatch(a, b));
            }
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() != b.len() => {
            return format!(
                "The results have {} and {} elements, and the elements differ in type.",
                a.len(),
                b.len()
            );
        }
        (Type::Tuple(a), Type::Tuple(b)) => {
            if let Some((at, (a, b))) = a
                .iter()
                .zip(b.iter())
                .enumerate()
                .find(|(_, (a, b))| clash(a, b))
            {
                return format!("They differ in element {at}. {}", mismatch(a, b));
            }
        }
        _ => {}
    }
    format!(
        "No type holds both a {} and a {}.",
        yes.friendly_name(),
        no.friendly_name()
    )
}
