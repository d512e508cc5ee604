//! Templates, and the two functions that render one from outside the configuration.

use std::sync::Arc;

use berm_diagnostic::{Diagnostic, QuotedValues, Source, Span};
use berm_syntax::{Call, Expr, ExprKind, is_identifier, parse_template};
use berm_value::{MAX_STRING_BYTES, Marks, Str, Type, Value};

use crate::evaluator::Evaluator;
use crate::quote::{TemplateScope, with_values};
use crate::rendering::Rendering;

/// How much of an unknown string's known start is remembered, in bytes.
const MAX_PREFIX: usize = 128;

const INVALID_PART: &str = "Invalid template interpolation value";
const INVALID_ARGUMENT: &str = "Invalid function argument";

#[derive(Default)]
struct Text {
    /// All that precedes the first unknown part.
    known: String,
    unknown: bool,
    marks: Marks,
}

impl Text {
    fn finish(self) -> Value {
        if !self.unknown {
            return Value::string(self.known).with_marks(self.marks);
        }
        let prefix = self
            .known
            .get(..self.known.floor_char_boundary(MAX_PREFIX))
            .unwrap_or_default();
        Value::unknown(Type::String)
            .with_prefix(prefix)
            .not_null()
            .with_marks(self.marks)
    }
}

impl Evaluator<'_> {
    pub(crate) fn template(&mut self, parts: &[Expr], span: &Span) -> Value {
        let mut text = Text::default();
        for part in parts {
            let value = self.eval(part);
            if value.is_known() {
                self.note_secret(&value);
                let string = self.require(&value, &Type::String, &part.span, INVALID_PART);
                let failed = || {
                    Value::dynamic().with_marks(if value.is_null() {
                        Marks::NONE
                    } else {
                        value.marks()
                    })
                };
                self.append(&mut text, &string.unwrap_or_else(failed), span);
            } else {
                self.append(&mut text, &value, span);
            }
        }
        text.finish()
    }

    pub(crate) fn join(&mut self, each: &Expr) -> Value {
        let strings = self.eval(each);
        let Some(items) = strings.as_seq() else {
            return Value::unknown(Type::String);
        };
        if !strings.is_wholly_known() {
            return Value::unknown(Type::String).with_marks(strings.marks());
        }
        let mut text = Text {
            marks: strings.marks(),
            ..Text::default()
        };
        for string in items.iter() {
            self.append(&mut text, string, &each.span);
        }
        text.finish()
    }

    fn append(&mut self, text: &mut Text, string: &Value, span: &Span) {
        text.marks |= string.marks();
        match string.as_str() {
            Some(_) if text.unknown => {}
            Some(more) if text.known.len() + more.len() <= MAX_STRING_BYTES => text.known += more,
            Some(_) => {
                self.error(
                    span,
                    "Value too large",
                    format!("The string passes {} MiB.", MAX_STRING_BYTES >> 20),
                );
                text.unknown = true;
            }
            None => text.unknown = true,
        }
    }

    pub(crate) fn template_file(&mut self, call: &Call, args: &[Value], span: &Span) -> Value {
        let [path, variables] = args else {
            return self.wrong_count(call, "2 arguments", span);
        };
        let marks = path.marks() | variables.deep_marks();
        let Some(path) = self.require(path, &Type::String, span, INVALID_ARGUMENT) else {
            return Value::dynamic();
        };
        let (Some(name), true) = (path.as_str(), variables.is_known()) else {
            // The scope must hear of the text even so. A file that is missing is no error until it is rendered.
            let before = self.errors.len();
            let was_catching = std::mem::take(&mut self.is_catching);
            self.builtin("file", call, vec![path.clone()], span);
            self.is_catching = was_catching;
            self.errors.truncate(before);
            return Value::dynamic().with_marks(if variables.ty().is_dynamic() {
                Marks::NONE
            } else {
                marks
            });
        };
        let content = self.builtin("file", call, vec![path.clone()], span);
        let Some(text) = content.as_str() else {
            return Value::dynamic();
        };
        let before = self.errors.len();
        let value = self.render(
            &Source::new(name.trim_start_matches("./"), text),
            variables,
            Rendering::File,
            span,
        );
        for error in self
            .errors
            .iter_mut()
            .skip(before)
            .filter(|error| error.span.as_ref() != Some(span))
        {
            if !path.marks().is_empty() {
                error.span = Some(span.clone());
                error.values = QuotedValues::default();
            } else {
                error.detail += &format!("\n\nThe template is rendered at {span}.");
            }
        }
        self.withhold(before, path.marks());
        if value.is_null() {
            return self.error(span, "Invalid template result", "The template gives null.");
        }
        value.not_null().with_marks(marks)
    }

    pub(crate) fn template_string(&mut self, call: &Call, args: &[Value], span: &Span) -> Value {
        let ([template, variables], Some(expr)) = (args, call.args.first()) else {
            return self.wrong_count(call, "2 arguments", span);
        };
        if !is_reference(expr) {
            let error = Diagnostic::error(
                INVALID_ARGUMENT,
                "The template must be a reference to a string held elsewhere.",
            );
            return self.fail(
                error
                    .at(&expr.span)
                    .hint("a string written here is a template already"),
            );
        }
        let unknown = Value::unknown(Type::String).not_null();
        if !variables.is_known() {
            return if variables.ty().is_dynamic() {
                Value::dynamic()
            } else {
                unknown
            }
            .with_marks(variables.marks());
        }
        if template.is_null() || !matches!(template.ty(), Type::String | Type::Dynamic) {
            return self.error(
                &expr.span,
                INVALID_ARGUMENT,
                "The template must be a string.",
            );
        }
        let Some(text) = template.as_str() else {
            return unknown.with_marks(variables.deep_marks());
        };
        let marks = template.marks() | variables.deep_marks();
        let before = self.errors.len();
        let value = self.render(
            &Source::new("the template", text),
            variables,
            Rendering::String,
            span,
        );
        for error in self.errors.iter_mut().skip(before) {
            error.span = Some(span.clone());
        }
        self.withhold(before, template.marks());
        let string = self.require(&value, &Type::String, span, "Invalid template result");
        string
            .map_or_else(Value::dynamic, |string| string.not_null())
            .with_marks(marks)
    }

    fn render(
        &mut self,
        source: &Arc<Source>,
        variables: &Value,
        rendering: Rendering,
        span: &Span,
    ) -> Value {
        let (template, bound) = match prepare(source, variables, span) {
            Ok(prepared) => prepared,
            Err(error) => return self.fail(error),
        };
        let outer = std::mem::replace(&mut self.bound, bound);
        self.rendering = Some(rendering);
        let (value, errors) = self.attempt(&template);
        let bound = std::mem::replace(&mut self.bound, outer);
        self.rendering = None;
        let Some(error) = errors.into_iter().next() else {
            return value;
        };
        // The error of a string is shown at the call, so it gets the values of that place.
        let (Rendering::File, Some(scope)) = (rendering, self.scope) else {
            return self.fail(error);
        };
        let scope = TemplateScope {
            variables: &bound,
            functions: scope.functions(),
        };
        self.errors
            .extend(with_values(error.into(), &template.traversals(), &scope));
        Value::dynamic()
    }
}

/// Parses a template, and checks that it uses only the variables given, in every branch.
fn prepare(
    source: &Arc<Source>,
    variables: &Value,
    span: &Span,
) -> Result<(Expr, Vec<(Str, Value)>), Diagnostic> {
    let invalid = |detail: &str| Diagnostic::error(INVALID_ARGUMENT, detail).at(span);
    let fields = variables
        .as_fields()
        .ok_or_else(|| invalid("The variables must be a map or an object."))?;
    if !fields.keys().all(|name| is_identifier(name)) {
        return Err(invalid(
            "A variable's name must be a letter, then letters, digits, underscores and dashes.",
        ));
    }
    let template = parse_template(source).map_err(|errors| {
        errors
            .into_iter()
            .next()
            .unwrap_or_else(|| invalid("The template is not valid."))
    })?;
    if let Some(missing) = template
        .traversals()
        .into_iter()
        .find(|used| !fields.contains_key(&used.root))
    {
        let error = Diagnostic::error(
            "Unknown template variable",
            format!("The variables lack \"{}\".", missing.root),
        );
        let error = error
            .at(&missing.span)
            .hint("pass it in, or write $${ for a literal ${");
        // A suggestion would give away the keys of a sensitive map.
        let names: Vec<&str> = if variables.marks().is_empty() {
            fields.keys().map(|name| &**name).collect()
        } else {
            Vec::new()
        };
        return Err(error.suggesting(&missing.root, names));
    }
    Ok((
        template,
        fields
            .iter()
            .map(|(name, value)| (name.clone(), value.with_marks(variables.marks())))
            .collect(),
    ))
}

fn is_reference(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::Traversal(_) => true,
        ExprKind::Access(base, _) => is_reference(base),
        _ => false,
    }
}
