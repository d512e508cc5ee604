//! Function calls. `try`, `can` and `convert` are here because they take expressions, not values.

use berm_diagnostic::{Diagnostic, Span};
use berm_functions::{CallError, Reads};
use berm_syntax::{Call, Expr};
use berm_value::{Type, Value};

use crate::evaluator::Evaluator;
use crate::{Constraint, ImpureCall};

/// The functions that need the evaluator, and so are not in `berm_functions`.
const OWN_FUNCTIONS: [&str; 5] = ["can", "convert", "templatefile", "templatestring", "try"];

/// Whether a name, with or without `core::`, is that of a built-in function.
pub fn is_function(name: &str) -> bool {
    let name = name.strip_prefix("core::").unwrap_or(name);
    OWN_FUNCTIONS.contains(&name) || berm_functions::lookup(name).is_some()
}

/// The provider and the function in a name of the form `provider::aws::arn_parse`.
pub fn provider_function(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("provider::")?.split_once("::")
}

impl Evaluator<'_> {
    pub(crate) fn call(&mut self, call: &Call, span: &Span) -> Value {
        let Some(scope) = self.scope else {
            return self.error(
                span,
                "Function calls not allowed",
                "Only constant values may be written here.",
            );
        };
        let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
        let provided = provider_function(&call.name);
        if provided.is_none() && !is_function(name) {
            let error = Diagnostic::error(
                "Call to unknown function",
                format!("There is no function \"{}\".", call.name),
            );
            let names = berm_functions::names().chain(OWN_FUNCTIONS);
            return self.fail(error.at(&call.name_span).suggesting(name, names));
        }
        if self
            .rendering
            .is_some_and(|rendering| rendering.forbids(name))
        {
            let detail = format!("This template may not call {name}.");
            let error = Diagnostic::error("Error in function call", detail).at(span);
            return self.fail(error.hint("call it outside, and pass the result in as a variable"));
        }
        if let Some(value) = self.call_with_expressions(name, call, span) {
            return value;
        }
        let Some(args) = self.arguments(call) else {
            return Value::dynamic();
        };
        let mut secrets = Vec::new();
        for arg in &args {
            if !arg.deep_marks().is_empty() {
                secrets.push(arg.clone());
            }
        }
        let result = match (name, provided) {
            (_, Some((provider, function))) => {
                let outcome = scope.call_provider(provider, function, args.clone());
                self.check_call(
                    &ImpureCall {
                        function: name,
                        reads: Reads::Provider,
                        arguments: &args,
                        result: outcome.as_ref().ok(),
                    },
                    span,
                );
                outcome.unwrap_or_else(|error| self.call_failed(call, error, span))
            }
            ("templatefile", _) => self.template_file(call, &args, span),
            ("templatestring", _) => self.template_string(call, &args, span),
            _ => self.builtin(name, call, args, span),
        };
        if !secrets.is_empty() && builds_text(name, &result) {
            for secret in &secrets {
                self.note_secret(secret);
            }
        }
        result
    }

    /// Calls `try`, `can` or `convert`. `None` for any other function.
    fn call_with_expressions(&mut self, name: &str, call: &Call, span: &Span) -> Option<Value> {
        Some(match (name, call.args.as_slice()) {
            // A list can be expanded only once it is evaluated, so its errors are not caught.
            ("try" | "can", _) if call.expand => {
                let Some(values) = self.arguments(call) else {
                    return Some(Value::dynamic());
                };
                let literals = values
                    .into_iter()
                    .map(|value| Expr::literal(value, span.clone()));
                let expanded = Call {
                    args: literals.collect(),
                    expand: false,
                    ..call.clone()
                };
                self.call(&expanded, span)
            }
            ("convert", [value, ty]) if !call.expand => self.convert(value, ty),
            ("convert", _) => self.wrong_count(call, "a value and a type", span),
            ("try", []) => self.wrong_count(call, "at least 1 argument", span),
            ("try", choices) => self.first_success(choices, span),
            ("can", [expr]) => self.succeeds(expr),
            ("can", _) => self.wrong_count(call, "1 argument", span),
            _ => return None,
        })
    }

    pub(crate) fn builtin(
        &mut self,
        name: &str,
        call: &Call,
        args: Vec<Value>,
        span: &Span,
    ) -> Value {
        let Some((function, scope)) = berm_functions::lookup(name).zip(self.scope) else {
            return self.error(
                span,
                "Call to unknown function",
                format!("There is no function \"{name}\"."),
            );
        };
        let Some(reads) = function.reads else {
            return function
                .call(scope.functions(), args)
                .unwrap_or_else(|error| self.call_failed(call, error, span));
        };
        let outcome = function.call(scope.functions(), args.clone());
        self.check_call(
            &ImpureCall {
                function: name,
                reads,
                arguments: &args,
                result: outcome.as_ref().ok(),
            },
            span,
        );
        outcome.unwrap_or_else(|error| self.call_failed(call, error, span))
    }

    fn check_call(&mut self, call: &ImpureCall, span: &Span) {
        // Elsewhere a failure is an error, or lies in a branch that is not taken yet, and may never be.
        if self.is_write_only || (call.result.is_none() && !self.is_catching) {
            return;
        }
        let Some(Err(refusal)) = self.scope.map(|scope| scope.check_call(call)) else {
            return;
        };
        // A fallback would take the place of the result, and so would be as new as that.
        let errors = if self.is_catching {
            &mut self.fatal
        } else {
            &mut self.errors
        };
        errors.push(refusal.at(span));
    }

    fn catch(&mut self, expr: &Expr) -> (Value, Vec<Diagnostic>) {
        let outer = std::mem::replace(&mut self.is_catching, true);
        let attempt = self.attempt(expr);
        self.is_catching = outer;
        attempt
    }

    /// The values of a call's arguments. `None` if one fails, or if their number is unknown.
    fn arguments(&mut self, call: &Call) -> Option<Vec<Value>> {
        let before = self.errors.len();
        let mut args: Vec<Value> = call.args.iter().map(|arg| self.eval(arg)).collect();
        if call.expand {
            let last = args.pop()?;
            let span = &call.args.last()?.span;
            if last.is_null()
                || !matches!(
                    last.ty(),
                    Type::List(_) | Type::Set(_) | Type::Tuple(_) | Type::Dynamic
                )
            {
                self.error(
                    span,
                    "Invalid expanding argument value",
                    "Only a list, set or tuple can precede `...`.",
                );
            }
            args.extend(
                last.as_seq()?
                    .iter()
                    .map(|item| item.with_marks(last.marks())),
            );
        }
        (self.errors.len() == before).then_some(args)
    }

    fn call_failed(&mut self, call: &Call, error: CallError, span: &Span) -> Value {
        let name = &call.name;
        let message = error.message.trim_end_matches('.');
        match error.argument {
            Some(at) => {
                let span = call
                    .args
                    .get(at)
                    .or(call.args.last())
                    .map_or(span, |arg| &arg.span);
                self.error(
                    span,
                    "Invalid function argument",
                    format!("Argument {} of {name}: {message}.", at + 1),
                )
            }
            None => self.error(
                span,
                "Error in function call",
                format!("The call of {name} failed: {message}."),
            ),
        }
    }

    pub(crate) fn wrong_count(&mut self, call: &Call, wanted: &str, span: &Span) -> Value {
        self.error(
            span,
            "Wrong number of function arguments",
            format!("{} takes {wanted}.", call.name),
        )
    }

    /// A value with unknown parts may yet fail, and then another choice would be taken.
    fn first_success(&mut self, choices: &[Expr], span: &Span) -> Value {
        let mut failures = Vec::new();
        for choice in choices {
            match self.catch(choice) {
                (_, errors) if !errors.is_empty() => failures.extend(errors.into_iter().take(1)),
                (value, _) if value.is_wholly_known() => return value,
                _ => return Value::dynamic(),
            }
        }
        let reasons: String = failures
            .iter()
            .map(|error| format!("\n- {}: {}", error.summary, error.detail))
            .collect();
        self.error(
            span,
            "Error in function call",
            format!("Every argument of try failed:{reasons}"),
        )
    }

    fn convert(&mut self, expr: &Expr, ty: &Expr) -> Value {
        let value = self.eval(expr);
        let apply = |constraint: Constraint| {
            if value.is_known() {
                constraint.apply(&value)
            } else {
                Ok(Value::unknown(constraint.ty.without_optional()))
            }
        };
        match Constraint::parse(ty).map(apply) {
            Ok(Ok(converted)) => converted.unmarked_deep().with_marks(value.deep_marks()),
            Ok(Err(error)) => self.error(
                &expr.span,
                "Invalid function argument",
                format!("Cannot convert: {error}."),
            ),
            Err(errors) => {
                self.errors.extend(errors);
                Value::dynamic()
            }
        }
    }

    fn succeeds(&mut self, expr: &Expr) -> Value {
        match self.catch(expr) {
            (value, errors) if errors.is_empty() && !value.is_wholly_known() => {
                Value::unknown(Type::Bool)
            }
            (_, errors) => Value::bool(errors.is_empty()),
        }
    }
}

/// Whether a call may have written its arguments into the strings of its result.
fn builds_text(function: &str, result: &Value) -> bool {
    match function {
        "formatlist" => true,
        // These pick one element, often of a large collection and once for each instance.
        "element" | "lookup" => false,
        _ => result.as_str().is_some(),
    }
}
