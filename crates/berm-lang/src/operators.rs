//! Arithmetic, comparison and logic.

use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::{Expr, Operator};
use berm_value::{Type, Value, ops};

use crate::evaluator::Evaluator;

const INVALID: &str = "Invalid operand";

/// An operand, with the errors that evaluating it gave.
struct Operand {
    value: Value,
    errors: Vec<Diagnostic>,
    span: Span,
}

fn unknown(ty: Type) -> Value {
    Value::unknown(ty).not_null()
}

impl Evaluator<'_> {
    pub(crate) fn not(&mut self, operand: &Expr) -> Value {
        let value = self.eval(operand);
        let flag = self
            .require(&value, &Type::Bool, &operand.span, INVALID)
            .and_then(|value| value.as_bool());
        flag.map_or_else(
            || unknown(Type::Bool),
            |flag| Value::bool(!flag).with_marks(value.marks()),
        )
    }

    pub(crate) fn negate(&mut self, operand: &Expr) -> Value {
        let value = self.eval(operand);
        let number = self.require(&value, &Type::Number, &operand.span, INVALID);
        let negated = number.and_then(|value| {
            value
                .as_number()
                .map(|number| Value::number(number.negated()))
        });
        negated.map_or_else(
            || unknown(Type::Number),
            |negated| negated.with_marks(value.marks()),
        )
    }

    pub(crate) fn chain(&mut self, first: &Expr, rest: &[(Operator, Expr)]) -> Value {
        let before = self.errors.len();
        let mut value = self.eval(first);
        let mut span = first.span.clone();
        for (operator, next) in rest {
            let whole = span.to(&next.span);
            value = if let Operator::And | Operator::Or = operator {
                let left = Operand {
                    value,
                    errors: self.errors.split_off(before),
                    span,
                };
                let (value, errors) = self.attempt(next);
                self.logic(
                    *operator == Operator::Or,
                    left,
                    Operand {
                        value,
                        errors,
                        span: next.span.clone(),
                    },
                )
            } else {
                let right = self.eval(next);
                let result = self.binary(*operator, (&value, &span), (&right, &next.span));
                if self.errors.len() > before {
                    Value::unknown(result.ty()).with_marks(result.marks())
                } else {
                    result
                }
            };
            span = whole;
        }
        value
    }

    /// `||` if `decisive` is true, else `&&`. Either operand can decide the result, and then the other's errors are
    /// dropped. A null operand counts as false, unless nothing decides.
    fn logic(&mut self, decisive: bool, left: Operand, right: Operand) -> Value {
        let marks = left.value.marks() | right.value.marks();
        let [a, b] = [&left, &right].map(|side| {
            let value = self.converted(&side.value, &Type::Bool, &side.span, INVALID)?;
            Some(value.is_known().then(|| value.as_bool() == Some(true)))
        });
        let (result, errors) = match (a, b) {
            (Some(Some(flag)), Some(_)) if flag == decisive => (Some(flag), left.errors),
            (Some(_), Some(Some(flag))) if flag == decisive => (Some(flag), right.errors),
            (Some(None), Some(_)) if left.errors.is_empty() => (None, Vec::new()),
            (Some(Some(_)), Some(Some(_))) => {
                for side in [&left, &right] {
                    self.require(&side.value, &Type::Bool, &side.span, INVALID);
                }
                (Some(!decisive), [left.errors, right.errors].concat())
            }
            _ => (None, left.errors.into_iter().chain(right.errors).collect()),
        };
        self.errors.extend(errors);
        result
            .map_or_else(|| unknown(Type::Bool), Value::bool)
            .with_marks(marks)
    }

    fn binary(
        &mut self,
        operator: Operator,
        left: (&Value, &Span),
        right: (&Value, &Span),
    ) -> Value {
        use Operator::*;
        let (operation, ty): (fn(&Value, &Value) -> _, _) = match operator {
            NotEqual => return ops::not_equals(left.0, right.0),
            Less => (ops::less, Type::Bool),
            LessEqual => (ops::less_eq, Type::Bool),
            Greater => (ops::greater, Type::Bool),
            GreaterEqual => (ops::greater_eq, Type::Bool),
            Add => (ops::add, Type::Number),
            Subtract => (ops::sub, Type::Number),
            Multiply => (ops::mul, Type::Number),
            Divide => (ops::div, Type::Number),
            Modulo => (ops::rem, Type::Number),
            Equal | And | Or => return ops::equals(left.0, right.0),
        };
        let [Some(a), Some(b)] =
            [left, right].map(|(value, span)| self.require(value, &Type::Number, span, INVALID))
        else {
            return Value::unknown(ty);
        };
        operation(&a, &b).unwrap_or_else(|error| {
            self.error(
                &left.1.to(right.1),
                "Operation failed",
                format!("There is no result: {error}."),
            );
            Value::unknown(ty)
        })
    }
}
