//! From a target to its methods and their keys. Only what the target uses is evaluated.

use crate::key::{Derivation, Key, Secret, Source};
use crate::keyring::Keyring;
use crate::method::AesGcm;
use crate::settings::{Settings, without_the_variable};
use berm_backend::{Arguments, Kms, RemoteStates};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_state::Encryption;
use berm_syntax::{Block, Content, Expr, Shape};
use berm_value::{Step, Type, Value, convert, json};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;

/// Gives the value of an expression that may use variables.
pub type Evaluate<'a> = &'a dyn Fn(&Expr) -> Result<Value>;

type Result<T> = std::result::Result<T, Diagnostics>;

const ALIAS: &str = "encrypted_metadata_alias";
const MIN_PASSPHRASE: usize = 16;
const MIN_ITERATIONS: u32 = 200_000;

impl Settings {
    pub fn for_state(&self, evaluate: Evaluate) -> Result<Encryption> {
        self.for_block("state", evaluate)
    }

    pub fn for_plan(&self, evaluate: Evaluate) -> Result<Encryption> {
        self.for_block("plan", evaluate)
    }

    fn for_block(&self, name: &str, evaluate: Evaluate) -> Result<Encryption> {
        let Some(block) = self.blocks.get(name) else {
            return Ok(Encryption::default());
        };
        let methods = Resolver {
            settings: self,
            evaluate,
        }
        .target(block)
        .map_err(without_the_variable)?;
        Ok(Encryption::new(Keyring { methods }))
    }

    pub fn for_remote_states(&self, evaluate: Evaluate) -> Result<RemoteStates> {
        let mut named = BTreeMap::new();
        for name in self.blocks.keys() {
            if let Some(label) = name.strip_prefix("remote_state_data_source.") {
                named.insert(label.to_owned(), self.for_block(name, evaluate)?);
            }
        }
        Ok(RemoteStates {
            default: self.for_block("default", evaluate)?,
            named,
            fault: None,
        })
    }
}

struct Resolver<'a> {
    settings: &'a Settings,
    evaluate: Evaluate<'a>,
}

fn invalid(span: &Span, detail: impl Into<String>) -> Diagnostics {
    Diagnostic::error("Invalid encryption configuration", detail.into())
        .at(span)
        .into()
}

fn content(block: &Block, attributes: &[&str], blocks: &[(&str, usize)]) -> Result<Content> {
    let (content, problems) = block.body.content(&Shape::new(attributes, blocks));
    problems.into_result(content)
}

impl Resolver<'_> {
    /// The method of a target, then those of its fallbacks. `None` stands for no encryption.
    fn target(&self, block: &Block) -> Result<Vec<Option<AesGcm>>> {
        let is_own = matches!(&*block.kind, "state" | "plan");
        let content = content(
            block,
            if is_own {
                &["method", "enforced"]
            } else {
                &["method"]
            },
            &[("fallback", 0)],
        )?;
        let method = content
            .attributes
            .get("method")
            .map(|method| self.method(&method.expr))
            .transpose()?;
        let mut methods = vec![method.flatten()];
        match &content.blocks[..] {
            [] => {}
            [fallback] => methods.extend(self.target(fallback)?),
            [_, second, ..] => {
                return Err(invalid(
                    &second.span,
                    "A further fallback goes inside the first.",
                ));
            }
        }
        if self.argument(&content, "enforced", Type::Bool)? == Some(true)
            && methods.iter().any(Option::is_none)
        {
            let detail = format!(
                "Encryption of the {} is enforced, so it needs a method, here or in TF_ENCRYPTION, and neither that \
                 nor a fallback may be `unencrypted`.",
                block.kind
            );
            return Err(invalid(&block.span, detail));
        }
        if !content.attributes.contains_key("method") {
            return Err(invalid(
                &block.span,
                "This block needs the argument \"method\".",
            ));
        }
        Ok(methods)
    }

    /// The name and the block that `expr` refers to as `root.TYPE.NAME`.
    fn referent(&self, expr: &Expr, root: &str) -> Result<(String, &Block)> {
        let inner = |text: &str| {
            let text = text.strip_prefix("${")?.strip_suffix('}')?;
            berm_syntax::parse_expression(&berm_diagnostic::Source::new("", text))
                .ok()?
                .as_traversal()
        };
        let traversal = expr.as_traversal().or_else(|| inner(expr.as_string()?));
        let name = match traversal
            .as_ref()
            .map(|found| (&*found.root, &found.steps[..]))
        {
            Some((found, [Step::Attr(kind), Step::Attr(name)])) if found == root => {
                format!("{root}.{kind}.{name}")
            }
            _ => {
                return Err(invalid(
                    &expr.span,
                    format!("A reference of the form {root}.TYPE.NAME is needed here."),
                ));
            }
        };
        let block = self
            .settings
            .blocks
            .get(&name)
            .ok_or_else(|| invalid(&expr.span, format!("{name} is not declared.")))?;
        Ok((name, block))
    }

    fn method(&self, reference: &Expr) -> Result<Option<AesGcm>> {
        let (name, block) = self.referent(reference, "method")?;
        if name.starts_with("method.unencrypted.") {
            return content(block, &[], &[]).map(|_| None);
        }
        let content = content(block, &["keys", "aad"], &[])?;
        let keys = content
            .attributes
            .get("keys")
            .ok_or_else(|| invalid(&block.span, format!("{name} needs \"keys\".")))?;
        let key = self.key(&keys.expr, 0)?;
        if matches!(&key.source, Source::Pbkdf2(derivation) if ![16, 24, 32].contains(&derivation.key_length))
        {
            return Err(invalid(
                &keys.span,
                "AES-GCM needs a key_length of 16, 24 or 32.",
            ));
        }
        Ok(Some(AesGcm::new(
            key,
            self.argument(&content, "aad", Type::list(Type::Number))?
                .unwrap_or_default(),
        )))
    }

    /// `depth` counts the key providers that chain to this one.
    fn key(&self, reference: &Expr, depth: usize) -> Result<Key> {
        let (name, block) = self.referent(reference, "key_provider")?;
        if depth > self.settings.blocks.len() {
            return Err(invalid(
                &reference.span,
                format!("{name} is chained in a circle."),
            ));
        }
        let (common, body, problems) = block.body.partial(&Shape::new(&[ALIAS], &[]));
        let block = &problems.into_result(Block {
            body,
            ..block.clone()
        })?;
        let source = if name.starts_with("key_provider.pbkdf2.") {
            Source::Pbkdf2(self.derivation(block, depth)?)
        } else {
            Source::Kms(self.kms(&name, block)?.into())
        };
        Ok(Key {
            name: self.argument(&common, ALIAS, Type::String)?.unwrap_or(name),
            source,
        })
    }

    fn derivation(&self, block: &Block, depth: usize) -> Result<Derivation> {
        let names = [
            "passphrase",
            "chain",
            "key_length",
            "iterations",
            "hash_function",
            "salt_length",
        ];
        let content = content(block, &names, &[])?;
        let secret = match (
            self.argument::<String>(&content, "passphrase", Type::String)?,
            content.attributes.get("chain"),
        ) {
            (Some(text), None) if text.len() >= MIN_PASSPHRASE => Secret::Passphrase(text),
            (None, Some(chain)) => Secret::Chain(self.key(&chain.expr, depth + 1)?.into()),
            _ => {
                let detail = format!(
                    "This needs either a passphrase of at least {MIN_PASSPHRASE} characters, or a chain."
                );
                return Err(invalid(&block.span, detail));
            }
        };
        let derivation = Derivation {
            secret,
            iterations: self
                .argument(&content, "iterations", Type::Number)?
                .unwrap_or(600_000),
            hash_function: self
                .argument(&content, "hash_function", Type::String)?
                .unwrap_or_else(|| "sha512".into()),
            key_length: self
                .argument(&content, "key_length", Type::Number)?
                .unwrap_or(32),
            salt_length: self
                .argument(&content, "salt_length", Type::Number)?
                .unwrap_or(32),
        };
        let problem = if derivation.iterations < MIN_ITERATIONS {
            format!("iterations must be at least {MIN_ITERATIONS}.")
        } else if derivation.key_length == 0 || derivation.salt_length == 0 {
            "A length must be at least 1.".to_owned()
        } else if crate::key::algorithm(&derivation.hash_function).is_none() {
            "hash_function must be sha256 or sha512.".to_owned()
        } else {
            return Ok(derivation);
        };
        Err(invalid(&block.span, problem))
    }

    fn kms(&self, name: &str, block: &Block) -> Result<Kms> {
        let arguments = self.all_arguments(block)?;
        Kms::new(name, arguments).map_err(|error| invalid(&block.span, error.to_string()))
    }

    /// A nested block counts as an object.
    fn all_arguments(&self, block: &Block) -> Result<Arguments> {
        let nested = [
            ("endpoints", 0),
            ("assume_role", 0),
            ("assume_role_with_web_identity", 0),
        ];
        let names = block.body.names();
        let content = content(
            block,
            &names.iter().map(|name| &**name).collect::<Vec<_>>(),
            &nested,
        )?;
        let mut all = Arguments::new();
        for name in content.attributes.keys() {
            all.extend(
                self.argument(&content, name, Type::Dynamic)?
                    .map(|value| (name.to_string(), value)),
            );
        }
        for inner in &content.blocks {
            all.insert(
                inner.kind.to_string(),
                self.all_arguments(inner)?.into_iter().collect(),
            );
        }
        Ok(all)
    }

    /// The value of an argument. `None` if it is absent or null.
    fn argument<T: DeserializeOwned>(
        &self,
        content: &Content,
        name: &str,
        ty: Type,
    ) -> Result<Option<T>> {
        let Some(attribute) = content.attributes.get(name) else {
            return Ok(None);
        };
        let value = convert(&(self.evaluate)(&attribute.expr)?.unmarked_deep(), &ty).ok();
        let parsed =
            value.and_then(|value| serde_json::from_str(&json::encode_plain(&value).ok()?).ok());
        parsed.ok_or_else(|| {
            invalid(
                &attribute.span,
                format!("The value of {name:?} is unknown, or is not one that it can have."),
            )
        })
    }
}
