//! What an expression can see of the world around it.

use berm_diagnostic::{Diagnostic, Span};
use berm_functions::{CallError, Context, Reads};
use berm_value::{Step, Value};

/// A call whose outcome may differ another time, although its arguments do not.
pub struct ImpureCall<'a> {
    /// Without `core::`.
    pub function: &'a str,
    pub reads: Reads,
    pub arguments: &'a [Value],
    /// `None` if it failed.
    pub result: Option<&'a Value>,
}

pub trait Scope {
    /// The value of a free variable, given its whole static path (`var.x.y`, `aws_vpc.a[0].id`), and how many of
    /// `steps` were used to find it. The evaluator applies the rest.
    ///
    /// An error means that the reference itself is invalid, so neither `try` nor an untaken branch hides it. For a
    /// missing instance or attribute, return the value that lacks it.
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic>;

    fn functions(&self) -> &Context;

    /// Whether to give up. Every loop asks, since loops in loops can run for hours.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Hears of each value with a secret in it that goes into a string, where the secret can no longer be told apart.
    fn note_secret(&self, _value: &Value) {}

    /// Hears of each impure call, and may refuse its outcome. Neither `try` nor `can` hides a refusal.
    fn check_call(&self, _call: &ImpureCall) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Calls `provider::<provider>::<function>`. The arguments are neither converted nor unmarked.
    fn call_provider(
        &self,
        provider: &str,
        function: &str,
        _args: Vec<Value>,
    ) -> Result<Value, CallError> {
        let message = format!(
            "provider::{provider}::{function} cannot be called here, where no provider is running"
        );
        Err(CallError {
            argument: None,
            message,
        })
    }
}
