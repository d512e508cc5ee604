//! Which backend a folder uses: what its `backend` block says, and what `init` recorded in the data directory.

pub mod migrate;

use berm_backend::{Arguments, Backend};
use berm_config::Config;
use berm_crypt::Evaluate;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{StateError, TERRAFORM_VERSION};
use berm_syntax::{Body, Expr};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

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

#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    terraform_version: Option<String>,
    backend: Option<Choice>,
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
            to_json(
                &berm_syntax::parse_expression(&berm_diagnostic::Source::new(
                    "-backend-config",
                    text,
                ))?,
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
        let lost_one = self
            .block
            .iter()
            .flatten()
            .any(|(name, _)| !written.config.contains_key(name));
        self.kind == written.kind
            && !lost_one
            && written
                .config
                .iter()
                .all(|(name, value)| agrees(value, recorded.get(name)))
    }
}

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

/// The backend in use. Guessing could mean planning against an empty state, so any doubt is an error.
pub fn current(data_dir: &Path, written: Option<&Choice>) -> Result<Backend, Diagnostic> {
    match (written, recorded(data_dir)?) {
        (None, None) => Ok(Backend::default()),
        (Some(written), Some(recorded)) if recorded.fits(written) => {
            Choice::open(Some(&recorded), data_dir).map_err(Diagnostic::from)
        }
        _ => {
            let error = Diagnostic::error(
                "Backend initialization required",
                "The backend block is new, has changed or is gone.",
            );
            Err(error.hint("Run `berm init`."))
        }
    }
}

fn record_path(data_dir: &Path) -> PathBuf {
    data_dir.join("terraform.tfstate")
}

pub fn recorded(data_dir: &Path) -> Result<Option<Choice>, Diagnostic> {
    let path = record_path(data_dir);
    let unreadable = |cause: String| {
        Diagnostic::error(
            "Unreadable backend record",
            format!("{}: {cause}.", path.display()),
        )
    };
    match std::fs::read(&path) {
        Ok(bytes) => Ok(serde_json::from_slice::<Record>(&bytes)
            .map_err(|error| unreadable(format!("line {} is malformed", error.line())))?
            .backend),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// Records the backend in the data directory. Only its owner can read the file.
pub fn record(data_dir: &Path, backend: Option<Choice>) -> Result<(), Diagnostic> {
    let path = record_path(data_dir);
    let record = Record {
        version: 3,
        terraform_version: Some(TERRAFORM_VERSION.to_owned()),
        backend,
    };
    let write = || -> std::io::Result<()> {
        let mut file = std::fs::create_dir_all(data_dir)
            .and_then(|()| tempfile::NamedTempFile::new_in(data_dir))?;
        file.write_all(serde_json::to_string_pretty(&record)?.as_bytes())?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(|error| {
        Diagnostic::error(
            "Cannot record the backend",
            format!("{}: {error}.", path.display()),
        )
    })
}
