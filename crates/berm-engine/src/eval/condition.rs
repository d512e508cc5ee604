//! Judges one condition, and words its failure.

use berm_config::Condition;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_lang::Scope;
use berm_syntax::Expr;
use berm_value::{Type, Value, convert};

pub(crate) enum Verdict {
    Pass,
    Unknown,
    Fail(String),
}

pub(crate) fn judge(condition: &Condition, scope: &dyn Scope) -> Result<Verdict, Diagnostics> {
    let typed = |expr: &Expr, ty: Type, summary: &str| -> Result<Value, Diagnostics> {
        let value = convert(&berm_lang::evaluate(expr, scope)?, &ty)
            .ok()
            .filter(|value| !value.is_null());
        let detail = || format!("A {} that is not null is needed here.", ty.friendly_name());
        Ok(value.ok_or_else(|| Diagnostic::error(summary, detail()).at(&expr.span))?)
    };
    let holds = typed(&condition.condition, Type::Bool, "Invalid condition result")?.as_bool();
    let message = berm_lang::evaluate(&condition.message, scope)?;
    Ok(match holds {
        Some(true) => Verdict::Pass,
        None => Verdict::Unknown,
        Some(false) if !message.deep_marks().is_empty() => Verdict::Fail(
            "The error message is hidden, because it holds a sensitive or ephemeral value."
                .to_owned(),
        ),
        Some(false) => {
            let message = typed(&condition.message, Type::String, "Invalid error message")?;
            Verdict::Fail(
                message
                    .as_str()
                    .map_or("The error message is known only after apply.", str::trim)
                    .to_owned(),
            )
        }
    })
}
