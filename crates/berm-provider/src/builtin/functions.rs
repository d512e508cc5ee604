//! The functions under `provider::terraform::`.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostics, Source};
use berm_syntax::is_identifier;
use berm_value::{Type, Value};

use super::literal;
use crate::{FunctionError, FunctionSchema, Parameter};

pub fn schemas() -> BTreeMap<String, FunctionSchema> {
    let function = |name: &str, parameter: &str, ty: Type, returns: Type, summary: &str| {
        let allow_null = name == "encode_expr";
        let parameter = Parameter {
            name: parameter.into(),
            ty,
            allow_null,
            allow_unknown: false,
            description: String::new(),
        };
        let parameters = vec![parameter];
        (
            name.to_owned(),
            FunctionSchema {
                parameters,
                variadic: None,
                returns,
                summary: summary.to_owned(),
                description: summary.to_owned(),
                deprecation: String::new(),
            },
        )
    };
    BTreeMap::from([
        function(
            "decode_tfvars",
            "src",
            Type::String,
            Type::Dynamic,
            "Reads the text of a .tfvars file as an object",
        ),
        function(
            "encode_tfvars",
            "value",
            Type::Dynamic,
            Type::String,
            "Writes an object as the text of a .tfvars file",
        ),
        function(
            "encode_expr",
            "value",
            Type::Dynamic,
            Type::String,
            "Writes a value as an expression",
        ),
    ])
}

pub fn call(name: &str, argument: &Value) -> Result<Value, FunctionError> {
    let result = match (name, argument.as_str()) {
        ("decode_tfvars", Some(text)) => decode_tfvars(text),
        ("encode_tfvars", _) => encode_tfvars(argument),
        _ => Ok(Value::string(literal::expression(argument))),
    };
    result.map_err(|message| FunctionError::at(0, message))
}

fn encode_tfvars(value: &Value) -> Result<Value, String> {
    let fields = value
        .as_fields()
        .ok_or("an object is required, whose attributes are the variables")?;
    if !fields.keys().all(|name| is_identifier(name)) {
        return Err("every attribute must be named as a variable may be".to_owned());
    }
    Ok(Value::string(literal::body(fields)))
}

/// An error gives the line and not its text, which may be secret.
fn decode_tfvars(text: &str) -> Result<Value, String> {
    let invalid = |diagnostics: Diagnostics| {
        let line = diagnostics
            .iter()
            .find_map(|it| it.span.as_ref())
            .map_or(1, |span| span.line());
        format!(
            "line {line} is not valid in a .tfvars file, which holds only `name = constant value`"
        )
    };
    let (body, mut diagnostics) = berm_syntax::parse(&Source::new("decode_tfvars", text));
    let (attributes, more) = body.attributes();
    diagnostics.extend(more);
    if diagnostics.has_errors() {
        return Err(invalid(diagnostics));
    }
    let fields = attributes.iter().map(|attribute| {
        Ok((
            attribute.name.clone(),
            berm_lang::constant(&attribute.expr)?,
        ))
    });
    fields
        .collect::<Result<Vec<_>, _>>()
        .map(Value::object)
        .map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tfvars_are_laid_out_as_terraform_does_it() {
        let recorded = "a = [1, {\n  b     = \"x$${y}\\n\"\n  \"c d\" = null\n  eee   = {}\n}]\nc  = [1.5]\ndd = true\n\
                        long_name = {\n  for = 1\n  x   = 1\n  yyy = []\n}\n";
        let value = decode_tfvars(&recorded.replace("for =", "\"for\" =")).unwrap();
        assert_eq!(encode_tfvars(&value).unwrap(), Value::string(recorded));
    }

    #[test]
    fn bad_arguments_are_refused_without_their_text() {
        assert!(encode_tfvars(&Value::object([("a b".into(), Value::bool(true))])).is_err());
        assert!(encode_tfvars(&Value::string("a")).is_err());
        for text in [
            "a = 1\nb = hunter2",
            "a = 1\nhunter2 {}",
            "a = 1\nb = \"hunter2",
        ] {
            let message = decode_tfvars(text).unwrap_err();
            assert!(
                message.starts_with("line 2") && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
