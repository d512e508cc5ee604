//! `variable` blocks.

use super::condition::Condition;
use super::reader::{Reader, label};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_lang::Constraint;
use berm_syntax::{Block, Expr, Shape};
use berm_value::{Marks, Str, Type, Value};

const RESERVED: [&str; 8] = [
    "source",
    "version",
    "providers",
    "count",
    "for_each",
    "lifecycle",
    "depends_on",
    "locals",
];

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub description: Option<Str>,
    pub constraint: Option<Constraint>,
    /// Already of the variable's type.
    pub default: Option<Value>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub nullable: bool,
    /// Whether module sources may use it.
    pub constant: bool,
    pub deprecated: Option<Str>,
    pub validations: Vec<Condition>,
    pub span: Span,
}

impl Variable {
    pub fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name = label(block, 0, diagnostics)?;
        let arguments = [
            "description",
            "type",
            "default",
            "sensitive",
            "ephemeral",
            "nullable",
            "const",
            "deprecated",
        ];
        let shape = Shape::new(&arguments, &[("validation", 0)]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        if RESERVED.contains(&&*name) {
            let detail = format!("{:?} has a meaning of its own in module blocks.", &*name);
            reader.error(&block.span, "Invalid variable name", detail);
        }
        let mut variable = Self {
            description: reader.text("description"),
            constraint: read_constraint(&mut reader),
            default: None,
            sensitive: reader.flag("sensitive").unwrap_or(false),
            ephemeral: reader.flag("ephemeral").unwrap_or(false),
            nullable: reader.flag("nullable").unwrap_or(true),
            constant: reader.flag("const").unwrap_or(false),
            deprecated: reader.text("deprecated"),
            validations: Condition::read_all(&mut reader, "validation"),
            span: block.span.clone(),
            name,
        };
        if let Some(expr) = reader.optional("default") {
            variable.default = variable
                .read_default(&expr)
                .map_err(|problems| reader.diagnostics.extend(problems))
                .ok();
        }
        variable.check(&mut reader);
        Some(variable)
    }

    fn read_default(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let invalid = |detail: String| {
            Diagnostic::error("Invalid default value for variable", detail).at(&expr.span)
        };
        let value = berm_lang::constant(expr)?;
        if value.is_null() && !self.nullable {
            return Err(invalid(format!(
                "var.{} is not nullable, so its default cannot be null.",
                self.name
            ))
            .into());
        }
        Ok(self.convert(&value).map_err(invalid)?)
    }

    fn check(&self, reader: &mut Reader) {
        if self.constant && (self.sensitive || self.ephemeral) {
            reader.error(
                &self.span,
                "Invalid const variable",
                "A const variable cannot be sensitive or ephemeral.",
            );
        }
        let own = [berm_value::Step::Attr(self.name.clone())];
        for rule in &self.validations {
            if !rule
                .condition
                .traversals()
                .iter()
                .any(|used| &*used.root == "var" && used.steps.starts_with(&own))
            {
                let detail = format!(
                    "The condition must refer to var.{}, the variable that it checks.",
                    self.name
                );
                reader.error(
                    &rule.condition.span,
                    "Invalid variable validation condition",
                    detail,
                );
            }
        }
    }

    pub fn ty(&self) -> Type {
        self.constraint
            .as_ref()
            .map_or(Type::Dynamic, |constraint| constraint.ty.without_optional())
    }

    pub fn marks(&self) -> Marks {
        let mark = |wanted, marks| if wanted { marks } else { Marks::NONE };
        mark(self.sensitive, Marks::SENSITIVE) | mark(self.ephemeral, Marks::EPHEMERAL)
    }

    /// The error for a variable that needs a value and has none.
    pub fn missing_value(&self) -> Diagnostic {
        let name = &self.name;
        let detail = format!("var.{name} needs a value.");
        Diagnostic::error("No value for required variable", detail)
            .at(&self.span)
            .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
    }

    /// The value that the module sees when it is `given` this one, or why there is none.
    pub fn accept(&self, given: Option<&Value>) -> Result<Value, String> {
        let name = &self.name;
        let value = match (given, &self.default) {
            (Some(given), _) if self.nullable || !given.is_null() => self.convert(given)?,
            (_, Some(default)) => default.clone(),
            (Some(_), None) => return Err(format!("var.{name} is required and cannot be null.")),
            (None, None) => return Err(format!("var.{name} has no default, so it needs a value.")),
        };
        if !self.ephemeral && value.deep_marks().is_ephemeral() {
            return Err(format!(
                "The value is ephemeral, and var.{name} is not declared with `ephemeral = true`."
            ));
        }
        Ok(value.with_marks(self.marks()))
    }

    fn convert(&self, value: &Value) -> Result<Value, String> {
        let Some(constraint) = &self.constraint else {
            return Ok(value.clone());
        };
        constraint.apply(value).map_err(|error| {
            // A path may hold keys of the value.
            let hidden = !(self.marks() | value.deep_marks()).is_empty();
            let cause = if hidden {
                format!("it must be of type {}", constraint.ty)
            } else {
                error.to_string()
            };
            format!("The value does not suit var.{}: {cause}.", self.name)
        })
    }
}

pub(super) fn read_constraint(reader: &mut Reader) -> Option<Constraint> {
    let expr = reader.optional("type")?;
    Constraint::parse(&expr)
        .map_err(|problems| reader.diagnostics.extend(problems))
        .ok()
}
