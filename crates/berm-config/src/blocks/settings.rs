//! `terraform` blocks.

use super::provider::ProviderName;
use super::reader::Reader;
use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Attribute, Block, Body, Expr, Shape};
use berm_value::Str;
use std::collections::BTreeMap;

/// All the `terraform` blocks of a module.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub required_versions: Vec<(Str, Span)>,
    /// By local name.
    pub required_providers: BTreeMap<Str, RequiredProvider>,
    pub backend: Option<Backend>,
    /// The `encryption` block's body, then those of its overrides.
    pub encryption: Vec<Body>,
    /// By local name.
    pub provider_meta: BTreeMap<Str, Body>,
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub source: ProviderSource,
    pub version: Option<Str>,
    /// The aliases that callers must pass in.
    pub aliases: Vec<Str>,
    /// The source and the version where they use variables or locals, until the module's call is known.
    pub(crate) pending_source: Option<Expr>,
    pub(crate) pending_version: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub body: Body,
    pub span: Span,
}

impl Settings {
    /// A block in an override file replaces settings, where any other may only add them.
    pub(crate) fn add(&mut self, block: &Block, overriding: bool, diagnostics: &mut Diagnostics) {
        let nested = [
            ("required_providers", 0),
            ("backend", 1),
            ("provider_meta", 1),
            ("cloud", 0),
            ("state_store", 1),
            ("encryption", 0),
        ];
        let shape = Shape::new(&["required_version", "experiments", "language"], &nested);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        reader.refuse("cloud");
        reader.refuse("state_store");
        for experiment in reader.list("experiments") {
            reader.error(
                &experiment.span,
                "Unsupported experiment",
                "berm has no language experiments.",
            );
        }
        reader.keyword("language", ["TF2021", "TF2021"]);
        if let Some(version) = reader.text("required_version") {
            if overriding {
                self.required_versions.clear();
            }
            self.required_versions.push((version, block.span.clone()));
        }
        for backend in reader.blocks("backend") {
            if self.backend.is_some() && !overriding {
                reader.error(
                    &backend.span,
                    "Duplicate backend configuration",
                    "A module can have only one backend.",
                );
            }
            let kind = backend.labels.into_iter().next();
            self.backend = kind.map(|kind| Backend {
                kind,
                body: backend.body,
                span: backend.span,
            });
        }
        for encryption in reader.blocks("encryption") {
            if !self.encryption.is_empty() && !overriding {
                reader.error(
                    &encryption.span,
                    "Duplicate encryption configuration",
                    "A module can have only one.",
                );
            }
            self.encryption.push(encryption.body);
        }
        for meta in reader.blocks("provider_meta") {
            self.provider_meta
                .extend(meta.labels.into_iter().next().map(|name| (name, meta.body)));
        }
        for required in reader.blocks("required_providers") {
            self.add_providers(&required, overriding, &mut reader);
        }
    }

    fn add_providers(&mut self, block: &Block, overriding: bool, reader: &mut Reader) {
        if !self.required_providers.is_empty() && !overriding {
            let detail = "A module can have only one required_providers block.";
            reader.error(
                &block.span,
                "Duplicate required providers configuration",
                detail,
            );
        }
        let (entries, problems) = block.body.attributes();
        reader.diagnostics.extend(problems);
        for entry in entries {
            let required = RequiredProvider::read(&entry, reader);
            self.required_providers.insert(entry.name, required);
        }
    }
}

impl RequiredProvider {
    fn read(entry: &Attribute, reader: &mut Reader) -> Self {
        let source = ProviderSource::implied(&entry.name);
        let mut required = Self {
            source,
            version: None,
            aliases: Vec::new(),
            pending_source: None,
            pending_version: None,
            span: entry.span.clone(),
        };
        let Some(pairs) = entry.expr.as_map() else {
            required.read_version(&entry.expr, reader);
            return required;
        };
        for (key, value) in pairs {
            match string(&key, reader).as_deref() {
                Some("version") => required.read_version(&value, reader),
                Some("source") if !value.traversals().is_empty() => {
                    required.pending_source = Some(value)
                }
                Some("source") => match string(&value, reader).map(|text| text.parse()) {
                    Some(Ok(source)) => required.source = source,
                    Some(Err(error)) => {
                        reader.error(&value.span, "Invalid provider source", format!("{error}."))
                    }
                    None => {}
                },
                Some("configuration_aliases") => {
                    required.aliases = aliases(&entry.name, &value, reader)
                }
                _ => {
                    let detail =
                        "An entry can have `source`, `version` and `configuration_aliases`.";
                    reader.error(&key.span, "Invalid required_providers object", detail);
                }
            }
        }
        required
    }

    fn read_version(&mut self, expr: &Expr, reader: &mut Reader) {
        if expr.traversals().is_empty() {
            self.version = string(expr, reader);
        } else {
            self.pending_version = Some(expr.clone());
        }
    }
}

fn string(expr: &Expr, reader: &mut Reader) -> Option<Str> {
    let value = berm_lang::constant(expr)
        .map_err(|problems| reader.diagnostics.extend(problems))
        .ok()?;
    let text = value.as_str().map(Str::from);
    if text.is_none() {
        reader.error(
            &expr.span,
            "Invalid required_providers object",
            "A string is needed here.",
        );
    }
    text
}

fn aliases(local: &str, expr: &Expr, reader: &mut Reader) -> Vec<Str> {
    let names = expr.as_list().map(|items| {
        items
            .iter()
            .filter_map(|item| ProviderName::read(reader, item))
            .collect()
    });
    let names: Option<Vec<_>> = names;
    match names.filter(|names| names.iter().all(|name| &*name.local == local)) {
        Some(names) => names.into_iter().filter_map(|name| name.alias).collect(),
        None => {
            let detail = format!("It must be a list of names such as {local}.other.");
            reader.error(&expr.span, "Invalid configuration_aliases value", detail);
            Vec::new()
        }
    }
}
