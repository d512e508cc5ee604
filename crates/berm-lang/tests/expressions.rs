//! Checks the language against answers recorded from Terraform, one test for each file in `tests/expressions`.
//!
//! That folder's README describes the cases. `BERM_EXPRESSIONS` names another folder of cases to run instead.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span};
use berm_functions::Context;
use berm_lang::{Constraint, Scope, constant, evaluate};
use berm_syntax::{Expr, parse};
use berm_value::{Marks, Step, Type, Value, json, msgpack};
use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::value::RawValue;

#[derive(serde::Deserialize)]
struct Case<'a> {
    expr: Option<String>,
    #[serde(rename = "type")]
    constraint: Option<String>,
    input: Option<String>,
    #[serde(borrow)]
    want: &'a RawValue,
}

/// The variables that cases may use.
struct Fixture {
    context: Context,
    /// Terraform validates before it plans, and then knows neither the types of resources' values nor any variable.
    validating: bool,
}

impl Scope for Fixture {
    fn resolve(&self, root: &str, steps: &[Step], _: &Span) -> Result<(Value, usize), Diagnostic> {
        let name = format!(
            "{root}.{}",
            steps.first().and_then(Step::as_name).unwrap_or_default()
        );
        let ty = match name.as_str() {
            "var.ephemeral_string" => {
                let value = if self.validating {
                    Value::unknown(Type::String)
                } else {
                    Value::string("fleeting")
                };
                return Ok((value.with_marks(Marks::EPHEMERAL), 1));
            }
            "path.module" | "path.root" => return Ok((Value::string("."), 1)),
            "local.unknown_string" => Type::String,
            "local.unknown_number" => Type::Number,
            "local.unknown_bool" => Type::Bool,
            "local.unknown_list" => Type::list(Type::String),
            "local.unknown_set" => Type::set(Type::String),
            "local.unknown_map" => Type::map(Type::String),
            "local.unknown_tuple" => Type::tuple([Type::String, Type::Number]),
            "local.unknown_object" => {
                Type::object([("name".into(), Type::String), ("port".into(), Type::Number)])
            }
            "local.unknown_any" => Type::Dynamic,
            _ => return Err(Diagnostic::error("Invalid reference", name)),
        };
        Ok((
            if self.validating {
                Value::dynamic()
            } else {
                Value::unknown(ty)
            },
            1,
        ))
    }

    fn functions(&self) -> &Context {
        &self.context
    }
}

fn recorded_cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/expressions")
}

fn describe(errors: Diagnostics) -> String {
    errors
        .into_iter()
        .map(|error| format!("{}: {} ", error.summary, error.detail))
        .collect()
}

/// Parses `text` where it would stand in a file, since line ends and heredocs depend on that.
fn expression(text: &str) -> Result<Expr, String> {
    let (body, mut errors) = parse(&Source::new("case.tf", format!("case = {text}\n")));
    let (mut attributes, more) = body.attributes();
    errors.extend(more);
    match attributes.pop() {
        Some(attribute) if !errors.has_errors() => Ok(attribute.expr),
        _ => Err(describe(errors)),
    }
}

fn value_of(case: &Case) -> Result<Value, String> {
    let Some(text) = &case.expr else {
        let [constraint, input] =
            [&case.constraint, &case.input].map(|text| expression(text.as_deref().unwrap_or("")));
        let constraint = Constraint::parse(&constraint?).map_err(describe)?;
        return constraint
            .apply(&constant(&input?).map_err(describe)?)
            .map_err(|error| error.to_string());
    };
    let expr = expression(text)?;
    let pass = |validating: bool| {
        let plan_timestamp = (!validating).then(SystemTime::now);
        let context = Context {
            base_dir: recorded_cases(),
            pure_only: true,
            plan_timestamp,
        };
        evaluate(
            &expr,
            &Fixture {
                context,
                validating,
            },
        )
        .map_err(describe)
    };
    pass(true)?;
    pass(false)
}

/// The outermost paths whose values pass `test`, each as a tuple of keys and positions.
fn paths_where(value: &Value, test: fn(&Value) -> bool) -> Vec<Vec<Value>> {
    if test(value) {
        return vec![Vec::new()];
    }
    let below = |(position, (step, child)): (usize, (Step, &Value))| {
        let key = match step.as_name() {
            Some(name) if value.as_fields().is_some() => Value::string(name),
            _ => Value::number(position),
        };
        paths_where(child, test)
            .into_iter()
            .map(move |rest| [vec![key.clone()], rest].concat())
    };
    value.children().enumerate().flat_map(below).collect()
}

/// The value with tuples for sets, so that putting null for unknown moves no element.
fn plain(value: &Value) -> Value {
    match (value.as_seq(), value.as_fields()) {
        (Some(items), _) => Value::tuple(items.iter().map(plain).collect()),
        (_, Some(fields)) => Value::object(
            fields
                .iter()
                .map(|(key, field)| (key.clone(), plain(field))),
        ),
        _ => value.unknown_as_null(),
    }
}

/// The answer as JSON. The recorded ones were read from a saved plan, so the value takes the same way.
fn answer(case: &Case) -> Result<String, Box<dyn Error>> {
    let value = value_of(case)?;
    if value.deep_marks().is_ephemeral() {
        return Err("an ephemeral value cannot be an output".into());
    }
    let saved = msgpack::decode(&msgpack::encode(&value, &Type::Dynamic)?, &Type::Dynamic)?;
    let ty = json::encode_type(&saved.ty());
    let content = json::encode_plain(&plain(&saved))?;
    let mut text = format!(r#"{{"type":{ty},"value":{content}"#);
    let unknown = paths_where(&saved, |part| !part.is_known());
    for (name, paths) in [
        ("unknown", unknown),
        (
            "sensitive",
            paths_where(&value, |part| part.marks().is_sensitive()),
        ),
    ] {
        if !paths.is_empty() {
            let paths = Value::tuple(paths.into_iter().map(Value::tuple).collect());
            text += &format!(r#","{name}":{}"#, json::encode_plain(&paths)?);
        }
    }
    Ok(text + "}")
}

fn check(file: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(file)?;
    let mut failures = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let case: Case = serde_json::from_str(line)?;
        let (got, note) = answer(&case).map_or_else(
            |error| (r#""error""#.into(), error.to_string()),
            |got| (got, "".into()),
        );
        if json::decode_implied(&got)? != json::decode_implied(case.want.get())? {
            let source = [case.expr, case.input, case.constraint]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" as ");
            failures.push(format!(
                "line {number}: {source}\n  want {}\n  got  {got} {note}",
                case.want
            ));
        }
    }
    match failures.len() {
        0 => Ok(()),
        count => Err(format!(
            "{}\n{count} of {} cases differ",
            failures.join("\n"),
            text.lines().count()
        )
        .into()),
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = std::env::var_os("BERM_EXPRESSIONS").map_or_else(recorded_cases, PathBuf::from);
    let mut trials = Vec::new();
    for entry in std::fs::read_dir(&folder)? {
        let file = entry?.path();
        if let Some(name) = file
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".jsonl"))
            .map(String::from)
        {
            trials.push(Trial::test(name, move || check(&file)));
        }
    }
    if trials.is_empty() {
        return Err(format!("{} has no cases", folder.display()).into());
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
