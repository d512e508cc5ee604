//! The walk over an expression.
//!
//! An expression that fails still has a value: an unknown, of the right type where that is certain. Conditionals
//! take their type from such values, and they keep one mistake from being reported twice.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Expr, ExprKind, Traversal};
use berm_value::{Marks, Str, Type, Value, convert};

use crate::Scope;
use crate::rendering::Rendering;

pub(crate) struct Evaluator<'a> {
    pub scope: Option<&'a dyn Scope>,
    /// The names bound by `for`, `dynamic` and a template's variables, innermost last.
    pub bound: Vec<(Str, Value)>,
    pub errors: Vec<Diagnostic>,
    /// Errors that nothing may hide.
    pub fatal: Vec<Diagnostic>,
    /// Set within `try` and `can`, where a failure goes into the value.
    pub is_catching: bool,
    /// Set within a write-only argument, whose value no plan shows or may keep a trace of.
    pub is_write_only: bool,
    pub rendering: Option<Rendering>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Option<&'a dyn Scope>) -> Evaluator<'a> {
        Evaluator {
            scope,
            bound: Vec::new(),
            errors: Vec::new(),
            fatal: Vec::new(),
            is_catching: false,
            is_write_only: false,
            rendering: None,
        }
    }

    pub fn run(mut self, work: impl FnOnce(&mut Self) -> Value) -> Result<Value, Diagnostics> {
        let value = work(&mut self);
        if self.fatal.is_empty() && self.errors.is_empty() {
            return Ok(value);
        }
        let mut seen = std::collections::HashSet::new();
        Err(self
            .fatal
            .into_iter()
            .chain(self.errors)
            .filter(|error| seen.insert(error.clone()))
            .collect())
    }

    /// Records an error, and returns the value of a failed expression.
    pub fn fail(&mut self, error: Diagnostic) -> Value {
        self.errors.push(error);
        Value::dynamic()
    }

    pub fn error(&mut self, span: &Span, summary: &str, detail: impl Into<String>) -> Value {
        self.fail(Diagnostic::error(summary, detail).at(span))
    }

    /// Tells the scope of a value that goes into a string, if it holds a secret.
    pub fn note_secret(&self, value: &Value) {
        if !value.deep_marks().is_empty()
            && let Some(scope) = self.scope
        {
            scope.note_secret(value);
        }
    }

    /// Evaluates, and hands the errors back for the caller to record or drop.
    pub fn attempt(&mut self, expr: &Expr) -> (Value, Vec<Diagnostic>) {
        let before = self.errors.len();
        let value = self.eval(expr);
        (value, self.errors.split_off(before))
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        let span = &expr.span;
        let value = match &*expr.kind {
            ExprKind::Literal(value) => return value.clone(),
            ExprKind::Name(name) => name.clone().into(),
            ExprKind::Traversal(traversal) => return self.traversal(traversal),
            ExprKind::Access(base, accessors) => {
                let value = self.eval(base);
                self.access(value, accessors)
            }
            ExprKind::Call(call) => self.call(call, span),
            ExprKind::Tuple(items) => {
                Value::tuple(items.iter().map(|item| self.eval(item)).collect())
            }
            ExprKind::Object(pairs) => self.object(pairs, true),
            ExprKind::JsonObject(pairs) => self.object(pairs, false),
            ExprKind::Not(operand) => self.not(operand),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Chain(first, rest) => self.chain(first, rest),
            ExprKind::Conditional(condition, yes, no) => self.conditional(condition, yes, no),
            ExprKind::For(each) => self.comprehension(each, span),
            ExprKind::Template(parts) => self.template(parts, span),
            ExprKind::Join(each) => self.join(each),
            ExprKind::Group(inner) => self.eval(inner),
            ExprKind::JsonString(string) if self.scope.is_none() => string.text.clone().into(),
            ExprKind::JsonString(string) => match string.template(span) {
                Ok(template) => self.eval(template),
                Err(error) => self.fail(error.clone()),
            },
        };
        match value.check_size() {
            Ok(()) => value,
            Err(error) => self.error(span, "Value too large", format!("Cannot go on: {error}.")),
        }
    }

    fn traversal(&mut self, traversal: &Traversal) -> Value {
        let Traversal { root, steps, span } = traversal;
        let resolved = match (
            self.bound.iter().rev().find(|(name, _)| name == root),
            self.scope,
        ) {
            (Some((_, value)), _) => Ok((value.clone(), 0)),
            (None, Some(scope)) => scope.resolve(root, steps, span),
            (None, None) => {
                return self.error(
                    span,
                    "Variables not allowed",
                    "Only constant values may be written here.",
                );
            }
        };
        match resolved {
            Ok((value, used)) => steps
                .iter()
                .skip(used)
                .fold(value, |value, step| self.step(&value, step, span)),
            Err(error) => {
                self.fatal.push(if error.span.is_some() {
                    error
                } else {
                    error.at(span)
                });
                Value::dynamic()
            }
        }
    }

    fn object(&mut self, pairs: &[(Expr, Expr)], keys_may_repeat: bool) -> Value {
        let mut fields = BTreeMap::new();
        let mut marks = Marks::NONE;
        let mut known = true;
        for (key_expr, value) in pairs {
            let key = self.key(key_expr, &mut marks);
            let value = self.eval(value);
            known &= key.is_some();
            if key.is_some_and(|key| fields.insert(key, value).is_some()) && !keys_may_repeat {
                self.error(
                    &key_expr.span,
                    "Duplicate object attribute",
                    "This object already has this key.",
                );
            }
        }
        if known {
            Value::object(fields).with_marks(marks)
        } else {
            Value::dynamic()
        }
    }

    fn key(&mut self, expr: &Expr, marks: &mut Marks) -> Option<Str> {
        match &*expr.kind {
            ExprKind::Name(name) => Some(name.clone()),
            ExprKind::Traversal(_) => {
                let error = Diagnostic::error(
                    "Ambiguous attribute key",
                    "This key could be a reference or a name.",
                );
                self.fail(
                    error
                        .at(&expr.span)
                        .hint("put a reference in parentheses, and a name in quotes"),
                );
                None
            }
            _ => {
                let key = self.eval(expr);
                self.key_text(&key, &expr.span, marks)
            }
        }
    }

    /// A value as a key, unless it is unknown or wrong. Its marks are added to `marks`.
    pub fn key_text(&mut self, key: &Value, span: &Span, marks: &mut Marks) -> Option<Str> {
        *marks |= key.marks();
        self.require(key, &Type::String, span, "Invalid object key")?
            .as_str()
            .map(Str::from)
    }

    /// The value as a primitive type, or `None` and an error if it is null or cannot be converted.
    pub fn require(
        &mut self,
        value: &Value,
        ty: &Type,
        span: &Span,
        summary: &str,
    ) -> Option<Value> {
        if value.is_null() {
            self.error(
                span,
                summary,
                format!("This value is null, but a {ty} is required."),
            );
            return None;
        }
        self.converted(value, ty, span, summary)
    }

    pub fn converted(
        &mut self,
        value: &Value,
        ty: &Type,
        span: &Span,
        summary: &str,
    ) -> Option<Value> {
        convert(value, ty)
            .map_err(|error| self.error(span, summary, format!("Unsuitable value: {error}.")))
            .ok()
    }

    /// Blanks the details of the errors from `first` on, which may quote a secret that had lost its mark.
    pub fn withhold(&mut self, first: usize, marks: Marks) {
        if marks.is_empty() {
            return;
        }
        for error in self.errors.iter_mut().skip(first) {
            error.detail =
                "The details are withheld, since they could reveal a sensitive or ephemeral value."
                    .into();
            error.hint = None;
        }
    }
}
