//! The tree of an expression.

use std::fmt;
use std::sync::{Arc, OnceLock};

use berm_diagnostic::{Diagnostic, Span};
use berm_value::{Step, Str, Value};

/// An expression of either syntax. Cloning it is O(1).
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Arc<ExprKind>,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Value),
    /// A bare word used as an object's key. It stands for itself.
    Name(Str),
    /// A variable, with the attributes and literal indexes that follow it.
    Traversal(Traversal),
    /// Attributes, indexes and splats that are no part of a traversal.
    Access(Expr, Vec<Accessor>),
    Call(Call),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Not(Expr),
    Negate(Expr),
    /// Operators of one precedence, applied from the left. A long chain is flat, so it costs no stack.
    Chain(Expr, Vec<(Operator, Expr)>),
    /// The condition and the two results. A template's `if` is one of these.
    Conditional(Expr, Expr, Expr),
    For(Box<For>),
    /// Parts to convert to strings and concatenate.
    Template(Vec<Expr>),
    /// A template's `for`: a `For` whose results are concatenated.
    Join(Expr),
    /// Parentheses, or a template that is one interpolation and nothing else.
    Group(Expr),
    JsonString(JsonString),
    /// Unlike `Object`, it may not repeat a key.
    JsonObject(Vec<(Expr, Expr)>),
}

/// A string in a JSON file. Where it stands decides whether it is plain text, a template or an expression, so it is
/// parsed only on demand.
#[derive(Debug)]
pub struct JsonString {
    pub text: Str,
    pub(crate) template: OnceLock<Box<Result<Expr, Diagnostic>>>,
}

impl JsonString {
    pub(crate) fn new(text: Str) -> Self {
        Self {
            text,
            template: OnceLock::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Str,
    pub steps: Vec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Accessor {
    Attr(Str, Span),
    Index(Expr),
    /// The accessors to apply to each element.
    Splat(Vec<Accessor>, Span),
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The whole name, such as `upper` or `provider::aws::arn_parse`.
    pub name: Str,
    pub name_span: Span,
    pub args: Vec<Expr>,
    /// Whether `...` follows the last argument.
    pub expand: bool,
}

#[derive(Debug)]
pub struct For {
    pub key_name: Option<Str>,
    pub value_name: Str,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// Whether `...` follows the value.
    pub group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Expr {
        Expr {
            kind: Arc::new(kind),
            span,
        }
    }

    pub fn literal(value: Value, span: Span) -> Expr {
        Expr::new(ExprKind::Literal(value), span)
    }

    /// The word, if this is one bare word of native syntax. `null`, `true` and `false` count.
    pub(crate) fn as_bare_word(&self) -> Option<Str> {
        match &*self.kind {
            ExprKind::Traversal(traversal) if traversal.steps.is_empty() => {
                Some(traversal.root.clone())
            }
            ExprKind::Name(name) => Some(name.clone()),
            ExprKind::Literal(value) if value.is_null() => Some("null".into()),
            ExprKind::Literal(value) => Some(value.as_bool()?.to_string().into()),
            _ => None,
        }
    }

    /// The text of a quoted string with no interpolation, or of any JSON string.
    pub fn as_string(&self) -> Option<&str> {
        match &*self.kind {
            ExprKind::Literal(value) => value.as_str(),
            ExprKind::JsonString(string) => Some(&string.text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<Vec<Expr>> {
        match &*self.kind {
            ExprKind::Tuple(items) => Some(items.clone()),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<Vec<(Expr, Expr)>> {
        match &*self.kind {
            ExprKind::Object(pairs) | ExprKind::JsonObject(pairs) => Some(pairs.clone()),
            _ => None,
        }
    }

    /// The same expression, with JSON strings standing for themselves and not for templates.
    pub fn literal_json(&self) -> Expr {
        let kind = match &*self.kind {
            ExprKind::JsonString(string) => ExprKind::Literal(Value::string(&string.text)),
            ExprKind::Tuple(items) => {
                ExprKind::Tuple(items.iter().map(Expr::literal_json).collect())
            }
            ExprKind::JsonObject(pairs) => ExprKind::JsonObject(
                pairs
                    .iter()
                    .map(|(k, v)| (k.literal_json(), v.literal_json()))
                    .collect(),
            ),
            _ => return self.clone(),
        };
        Expr::new(kind, self.span.clone())
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root, berm_value::Path(self.steps.clone()))
    }
}
