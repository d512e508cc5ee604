//! A backend with its arguments, and whether a recorded one still agrees with the block.

use berm_backend::{Arguments, Backend};
use berm_config::Config;
use berm_crypt::Evaluate;
use berm_diagnostic::{Diagnostic, Diagnostics, Source};
use berm_state::StateError;
use berm_syntax::{Body, Expr};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// A backend with its arguments, as Terraform records it too. Has no `Debug`, since those may be secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    #[serde(rename = "type")]
    kind: String,
    config: Arguments,
    /// Terraform's hash of the block, without what `-backend-config` adds.
    hash: u64,
    /// The block's own arguments, so that a change to one shows even if `-backend-config` overrides it. Terraform
    /// does not record them.
    #[serde(default, rename = "berm_block")]
    block: Option<Arguments>,
}

impl Choice {
    /// What the `backend` block says, if there is one. Without `value_of`, an argument that needs variables is left
    /// null, and so agrees with any record.
    pub fn of_block(
        config: &Config,
        value_of: Option<Evaluate>,
    ) -> Result<Option<Self>, Diagnostics> {
        let Some(block) = &config.root().settings.backend else {
            return Ok(None);
        };
        if !berm_backend::KINDS.contains(&&*block.kind) {
            let detail = format!(
                "berm has no {:?} backend. It has: {}.",
                &*block.kind,
                berm_backend::KINDS.join(", ")
            );
            return Err(Diagnostic::error("Unsupported backend", detail)
                .at(&block.span)
                .into());
        }
        let arguments = evaluate(&block.body, |expr| match value_of {
            Some(value_of) => value_of(expr),
            None if expr.traversals().is_empty() => berm_lang::constant(expr)
                .or_else(|_| Ok(berm_value::Value::null(berm_value::Type::Dynamic))),
            None => Ok(berm_value::Value::null(berm_value::Type::Dynamic)),
        })?;
        let hash = berm_backend::fingerprint(&block.kind, &arguments);
        Ok(Some(Self {
            kind: block.kind.to_string(),
            config: arguments.clone(),
            hash,
            block: Some(arguments),
        }))
    }

    /// Sets an argument from `-backend-config`. As in Terraform, the value is an expression if it opens with a bracket,
    /// and otherwise text.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Diagnostics> {
        let value = if text.trim_start().starts_with(['{', '[']) {
            let source = Source::new("-backend-config", text);
            to_json(
                &berm_syntax::parse_expression(&source)?,
                berm_lang::constant,
            )?
        } else {
            text.into()
        };
        self.config.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn set_all(&mut self, body: &Body) -> Result<(), Diagnostics> {
        self.config.extend(evaluate(body, berm_lang::constant)?);
        Ok(())
    }

    pub fn open(choice: Option<&Self>, data_dir: &Path) -> Result<Backend, StateError> {
        choice.map_or(Ok(Backend::default()), |choice| {
            Backend::new(&choice.kind, &choice.config, data_dir)
        })
    }

    /// Whether `init` made this choice from a block like the one behind `written`.
    pub fn fits(&self, written: &Self) -> bool {
        if self.block.is_none() && self.hash == written.hash {
            return true;
        }
        let recorded = self.block.as_ref().unwrap_or(&self.config);
        let has_lost_argument = self
            .block
            .iter()
            .flatten()
            .any(|(name, _)| !written.config.contains_key(name));
        self.kind == written.kind
            && !has_lost_argument
            && written
                .config
                .iter()
                .all(|(name, value)| agrees(value, recorded.get(name)))
    }
}

/// Whether a written value is the recorded one.
///
/// Terraform records each value in its argument's type, and with null for all that is left out.
fn agrees(written: &Value, recorded: Option<&Value>) -> bool {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    match (written, recorded) {
        (Value::Null, _) => true,
        (Value::Object(fields), Some(recorded)) => fields
            .iter()
            .all(|(name, value)| agrees(value, recorded.get(name))),
        (Value::Array(items), Some(Value::Array(recorded))) => {
            items.iter().map(text).collect::<BTreeSet<_>>() == recorded.iter().map(text).collect()
        }
        (_, recorded) => recorded.is_some_and(|recorded| text(recorded) == text(written)),
    }
}

type Evaluated = Result<berm_value::Value, Diagnostics>;

fn evaluate(body: &Body, value_of: impl Fn(&Expr) -> Evaluated) -> Result<Arguments, Diagnostics> {
    let (attributes, problems) = body.attributes();
    problems
        .into_result(attributes)?
        .iter()
        .map(|attribute| {
            Ok((
                attribute.name.to_string(),
                to_json(&attribute.expr, &value_of)?,
            ))
        })
        .collect()
}

fn to_json(expr: &Expr, value_of: impl Fn(&Expr) -> Evaluated) -> Result<Value, Diagnostics> {
    let value = Some(value_of(expr)?).filter(|value| value.deep_marks().is_empty());
    let json = value
        .and_then(|value| serde_json::from_str(&berm_value::json::encode_plain(&value).ok()?).ok());
    let detail = "A backend's arguments are recorded on disk, so they must be known, and neither sensitive nor ephemeral.";
    Ok(json
        .ok_or_else(|| Diagnostic::error("Invalid backend configuration", detail).at(&expr.span))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn choice(config: Value, block: Option<Value>, hash: u64) -> Choice {
        let record = json!({ "type": "s3", "config": config, "hash": hash, "berm_block": block });
        serde_json::from_value(record).unwrap()
    }

    fn written(block: Value) -> Choice {
        choice(block.clone(), Some(block), 1)
    }

    #[test]
    fn a_change_to_the_block_shows_even_where_a_flag_overrides_it() {
        let block = json!({ "bucket": "a", "key": "k" });
        let recorded = choice(
            json!({ "bucket": "flag", "key": "k" }),
            Some(block.clone()),
            1,
        );
        assert!(recorded.fits(&written(block)));
        assert!(!recorded.fits(&written(json!({ "bucket": "flag", "key": "k" }))));
        assert!(!recorded.fits(&written(json!({ "bucket": "a" }))));
    }

    #[test]
    fn a_record_of_terraforms_has_converted_values_and_nulls() {
        let recorded = choice(
            json!({ "encrypt": true, "ids": ["b", "a"], "region": null }),
            None,
            2,
        );
        assert!(recorded.fits(&written(json!({ "encrypt": "true", "ids": ["a", "b"] }))));
        assert!(!recorded.fits(&written(json!({ "encrypt": false }))));
        assert!(!recorded.fits(&written(json!({ "region": "eu-west-1" }))));
    }
}
