//! Says in a diagnostic what the references at its place stand for.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostic, Diagnostics, QuotedValues, Span};
use berm_functions::Context;
use berm_syntax::Traversal;
use berm_value::text::go_quote;
use berm_value::{Path, Step, Str, Value, View};

use crate::Scope;
use crate::evaluator::Evaluator;

const MAX_VALUES: usize = 12;
const MAX_CHARACTERS: usize = 120;

/// The values of the references, in order of name. The names that `for` binds are never among them.
pub fn quote_values<'a>(
    references: impl IntoIterator<Item = &'a Traversal>,
    scope: &dyn Scope,
) -> QuotedValues {
    let mut statements = BTreeMap::new();
    for reference in references {
        if let Some((name, value)) = follow(reference, scope)
            && let Some(statement) = statement(&value)
        {
            statements.insert(name, statement);
        }
    }
    QuotedValues(statements.into_iter().take(MAX_VALUES).collect())
}

/// Gives each error the values of those `references` that are on its lines.
pub(crate) fn with_values(
    mut errors: Diagnostics,
    references: &[Traversal],
    scope: &dyn Scope,
) -> Diagnostics {
    for error in errors.iter_mut() {
        // An error in a template file has that file's variables already.
        if let Some(span) = &error.span
            && error.values.0.is_empty()
        {
            error.values = quote_values(
                references
                    .iter()
                    .filter(|used| is_on_lines_of(span, &used.span)),
                scope,
            );
        }
    }
    errors
}

/// All that a template can see.
pub(crate) struct TemplateScope<'a> {
    pub variables: &'a [(Str, Value)],
    pub functions: &'a Context,
}

impl Scope for TemplateScope<'_> {
    fn resolve(&self, root: &str, _: &[Step], span: &Span) -> Result<(Value, usize), Diagnostic> {
        match self.variables.iter().find(|(name, _)| &**name == root) {
            Some((_, value)) => Ok((value.clone(), 0)),
            None => Err(Diagnostic::error("Unknown template variable", root).at(span)),
        }
    }

    fn functions(&self) -> &Context {
        self.functions
    }
}

fn is_on_lines_of(place: &Span, used: &Span) -> bool {
    let start = place.source.line_start(place.line());
    let end = place
        .source
        .line_start(place.source.position(place.end).line + 1);
    used.source.name == place.source.name && (start..end).contains(&(used.start as usize))
}

/// The text and the value of a reference, as far as it leads: where it names an attribute that is missing, the object
/// that lacks it.
fn follow(reference: &Traversal, scope: &dyn Scope) -> Option<(String, Value)> {
    let (mut value, mut taken) = scope
        .resolve(&reference.root, &reference.steps, &reference.span)
        .ok()?;
    let mut evaluator = Evaluator::new(Some(scope));
    for step in reference.steps.iter().skip(taken) {
        let next = evaluator.step(&value, step, &reference.span);
        if !evaluator.errors.is_empty() {
            break;
        }
        value = next;
        taken += 1;
    }
    let steps: Vec<Step> = reference.steps.iter().take(taken).cloned().collect();
    Some((format!("{}{}", reference.root, Path(steps)), value))
}

/// `None` if there is nothing to say.
fn statement(value: &Value) -> Option<String> {
    // Even the length of a secret, or that it is null, says something of it.
    if value.marks().is_ephemeral() {
        return Some("has an ephemeral value".to_owned());
    }
    if !value.marks().is_empty() {
        return Some("has a sensitive value".to_owned());
    }
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let kind = value.ty().friendly_name();
    let words = match value.view() {
        View::Unknown => return None,
        View::Null => "null".to_owned(),
        View::Bool(flag) => flag.to_string(),
        View::Number(number) => shortened(&number.to_string()),
        View::String(text) => go_quote(&shortened(text)),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            format!("{kind} with {}", counted(items.len(), "element"))
        }
        View::Map(fields) => format!("{kind} with {}", counted(fields.len(), "element")),
        View::Object(fields) => format!("{kind} with {}", counted(fields.len(), "attribute")),
    };
    Some(format!("is {words}"))
}

fn shortened(text: &str) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(MAX_CHARACTERS).collect();
    if characters.next().is_some() {
        start + "..."
    } else {
        start
    }
}
