//! Functions on the text of paths. None of them looks at a file.

use berm_value::Value;

use crate::call::{Call, Result};
use crate::function::Kind::Text;
use crate::function::{Function, Param, text};
use crate::path_text::{clean, expand_home};

const PATH: &[Param] = &[text("path")];

pub const FUNCTIONS: &[Function] = &[
    Function::new("abspath", PATH, Text, absolute),
    Function::new("basename", PATH, Text, base_name),
    Function::new("dirname", PATH, Text, |c| {
        Ok(Value::string(clean(
            c.str(0)?.trim_end_matches(|c| c != '/'),
        )))
    }),
    Function::new("pathexpand", PATH, Text, expand),
];

fn expand(call: &Call) -> Result {
    expand_home(call.str(0)?)
        .map(Value::string)
        .map_err(|error| call.invalid(0, format!("cannot be expanded: {error}")))
}

fn absolute(call: &Call) -> Result {
    let start = std::env::current_dir()
        .map_err(|error| call.invalid(0, format!("cannot be made absolute: {error}")))?;
    Ok(Value::string(clean(
        &start
            .join(&call.context.base_dir)
            .join(call.str(0)?)
            .to_string_lossy(),
    )))
}

fn base_name(call: &Call) -> Result {
    let path = call.str(0)?;
    Ok(Value::string(
        path.rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or(if path.is_empty() { "." } else { "/" }),
    ))
}
