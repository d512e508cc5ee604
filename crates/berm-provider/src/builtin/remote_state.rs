//! `terraform_remote_state`: the root outputs of another state.

use berm_state::{DEFAULT_WORKSPACE, RemoteStateReader, RemoteStateSource, StateError};
use berm_value::schema::{Attribute, Block};
use berm_value::{Marks, Type, Value, json};

use super::fields::{Result, attribute, field, with_field};
use crate::{ProviderDiagnostic, ResourceSchema};

pub const TYPE: &str = "terraform_remote_state";

pub fn schema() -> ResourceSchema {
    let block = Block::of([
        ("backend", Attribute::required(Type::String)),
        ("config", Attribute::optional(Type::Dynamic)),
        ("defaults", Attribute::optional(Type::Dynamic)),
        ("outputs", Attribute::computed(Type::Dynamic)),
        ("workspace", Attribute::optional(Type::String)),
    ]);
    ResourceSchema {
        block,
        ..ResourceSchema::default()
    }
}

pub fn validate(reader: &dyn RemoteStateReader, config: &Value) -> Result<()> {
    for name in ["config", "defaults"] {
        let value = field(config, name);
        if value.is_known() && !value.is_null() && value.as_fields().is_none() {
            let detail = format!("The argument {name:?} must be an object or a map.");
            return Err(
                ProviderDiagnostic::error("Invalid remote state argument", detail)
                    .at(attribute(name)),
            );
        }
    }
    if ["backend", "config"]
        .into_iter()
        .all(|name| field(config, name).is_wholly_known())
    {
        reader.check(&source(config)?).map_err(|error| {
            ProviderDiagnostic::error(error.summary(), error.to_string()).at(attribute("backend"))
        })
    } else {
        Ok(())
    }
}

fn source(config: &Value) -> Result<RemoteStateSource> {
    // To go on with no arguments would read the backend's default state, which is another one.
    let invalid = |cause: String| {
        let detail = format!("The argument \"config\" cannot be used: {cause}.");
        ProviderDiagnostic::error("Invalid remote state argument", detail).at(attribute("config"))
    };
    let written = field(config, "config");
    let written = if written.is_null() {
        Value::object([])
    } else {
        written
    };
    let text = json::encode_plain(&written).map_err(|error| invalid(error.to_string()))?;
    let arguments = serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
    let backend = field(config, "backend")
        .as_str()
        .unwrap_or_default()
        .to_owned();
    Ok(RemoteStateSource { backend, arguments })
}

/// What is secret in the other state or in `defaults` comes out hidden. Terraform gives it no mark, so a sensitive one
/// would make outputs and `for_each` arguments invalid that work there.
///
/// `address` is the data source's, by which the configuration may choose a key.
pub fn read(reader: &dyn RemoteStateReader, marked: &Value, address: &str) -> Result<Value> {
    let config = &marked.unmarked_deep();
    validate(reader, config)?;
    let unreadable = |error: StateError| {
        ProviderDiagnostic::error("Cannot read the remote state", error.to_string())
    };
    let workspace = field(config, "workspace")
        .as_str()
        .map_or(DEFAULT_WORKSPACE.to_owned(), |name| name.to_string());
    let file = reader
        .state_file(&source(config)?, &workspace, address)
        .map_err(unreadable)?;
    let loaded = berm_state::read(&file).map_err(unreadable)?;
    if !loaded.exists {
        let detail = format!(
            "There is no state at {}. Apply that configuration first.",
            file.place()
        );
        return Err(
            ProviderDiagnostic::error("Unable to find remote state", detail)
                .at(attribute("config")),
        );
    }
    let defaults = field(marked, "defaults");
    let defaults = defaults
        .unmarked_deep()
        .mark_paths(&defaults.marked_paths(Marks::SECRET), Marks::HIDDEN);
    let mut outputs = berm_value::Fields::new();
    for (name, value) in defaults.as_fields().into_iter().flatten() {
        outputs.insert(name.clone(), value.with_marks(defaults.marks()));
    }
    for (name, output) in loaded.state.outputs {
        let marks = if output.sensitive || output.hidden {
            Marks::HIDDEN
        } else {
            Marks::NONE
        };
        outputs.insert(name.into(), output.value.with_marks(marks));
    }
    Ok(with_field(config, "outputs", Value::object(outputs)))
}
