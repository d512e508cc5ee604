//! The value of a whole expression.

use crate::Scope;
use crate::evaluator::Evaluator;
use berm_diagnostic::Diagnostics;
use berm_syntax::Expr;
use berm_value::Value;

pub fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    let result = Evaluator::new(Some(scope)).run(|evaluator| evaluator.eval(expr));
    result.map_err(|errors| crate::quote::with_values(errors, &expr.traversals(), scope))
}

/// Evaluates with no variables and no functions. JSON strings stand for themselves.
pub fn constant(expr: &Expr) -> Result<Value, Diagnostics> {
    Evaluator::new(None).run(|evaluator| evaluator.eval(expr))
}
