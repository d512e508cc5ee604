//! `.terraform.lock.hcl`: the version and the checksums of each provider.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics, Source};
use berm_syntax::{Block, Expr, Shape, quote};

use crate::{Version, parse_version, read_optional, write_whole};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

const HEADER: &str = "# `berm init` keeps this file, in the form that Terraform and OpenTofu read.\n\
                      # Commit it, and change it with `berm init -upgrade`.\n";

/// Whether the lock file in the current directory names a provider of OpenTofu's registry.
pub fn is_locked_by_opentofu() -> bool {
    std::fs::read_to_string(LOCK_FILE)
        .is_ok_and(|lock| lock.contains(ProviderSource::OPENTOFU_HOST))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockFile {
    /// The comment at the top, which stays whichever tool wrote it.
    header: String,
    pub providers: BTreeMap<ProviderSource, Locked>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub version: Version,
    /// For readers only: the configuration decides.
    pub constraints: String,
    pub hashes: BTreeSet<String>,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        let text = read_optional(path)?.unwrap_or_default();
        let header = text
            .lines()
            .take_while(|line| line.starts_with('#'))
            .flat_map(|line| [line, "\n"])
            .collect();
        let (body, diagnostics) = berm_syntax::parse(&Source::new(path.to_string_lossy(), text));
        diagnostics.into_result(())?;
        let (content, diagnostics) = body.content(&Shape::new(&[], &[("provider", 1)]));
        let mut providers = BTreeMap::new();
        for block in diagnostics.into_result(content)?.blocks {
            let source = block
                .labels
                .concat()
                .parse()
                .map_err(|error| invalid(format!("{error}.")).at(&block.span))?;
            if providers.insert(source, entry(&block)?).is_some() {
                return Err(invalid("This provider is locked twice.")
                    .at(&block.span)
                    .into());
            }
        }
        Ok(Self { header, providers })
    }

    pub fn write(&self, path: &Path) -> Result<(), Diagnostic> {
        let mut text = if self.header.is_empty() {
            HEADER
        } else {
            &self.header
        }
        .to_owned();
        for (
            source,
            Locked {
                version,
                constraints,
                hashes,
            },
        ) in &self.providers
        {
            text += &format!("\nprovider \"{source}\" {{\n");
            text += &match constraints.as_str() {
                "" => format!("  version = \"{version}\"\n"),
                _ => format!(
                    "  version     = \"{version}\"\n  constraints = {}\n",
                    quote(constraints)
                ),
            };
            if !hashes.is_empty() {
                let lines: String = hashes
                    .iter()
                    .map(|hash| format!("    {},\n", quote(hash)))
                    .collect();
                text += &format!("  hashes = [\n{lines}  ]\n");
            }
            text += "}\n";
        }
        write_whole(path, &text)
    }

    /// The name under which this folder keeps a provider. OpenTofu means its own registry where a configuration names
    /// none, so a provider that is locked only under the other public registry is taken from there.
    pub fn stored_as(&self, source: &ProviderSource) -> ProviderSource {
        let host = match &*source.host {
            ProviderSource::DEFAULT_HOST => ProviderSource::OPENTOFU_HOST,
            ProviderSource::OPENTOFU_HOST => ProviderSource::DEFAULT_HOST,
            other => other,
        };
        let twin = ProviderSource {
            host: host.into(),
            ..source.clone()
        };
        if !self.providers.contains_key(source) && self.providers.contains_key(&twin) {
            twin
        } else {
            source.clone()
        }
    }
}

impl Locked {
    /// An entry without checksums accepts any package.
    pub fn vouches_for(&self, hash: &str) -> bool {
        self.hashes.is_empty() || self.hashes.contains(hash)
    }
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid dependency lock file", detail)
        .hint("mend the entry, or delete it and run `berm init`")
}

fn entry(block: &Block) -> Result<Locked, Diagnostics> {
    let (content, diagnostics) = block
        .body
        .content(&Shape::new(&["version", "constraints", "hashes"], &[]));
    let attributes = diagnostics.into_result(content)?.attributes;
    let get = |name| attributes.get(name).map(|attribute| &attribute.expr);
    let string = |expr: &Expr| {
        expr.as_string()
            .map(str::to_owned)
            .ok_or_else(|| invalid("A string is required.").at(&expr.span))
    };
    let list = |expr: &Expr| {
        expr.as_list()
            .ok_or_else(|| invalid("A list is required.").at(&expr.span))
    };
    let version = get("version").and_then(|expr| parse_version(expr.as_string()?));
    Ok(Locked {
        version: version.ok_or_else(|| {
            invalid("The entry needs a version, such as \"1.2.3\".").at(&block.span)
        })?,
        constraints: get("constraints")
            .map(string)
            .transpose()?
            .unwrap_or_default(),
        hashes: get("hashes")
            .map(list)
            .transpose()?
            .unwrap_or_default()
            .iter()
            .map(string)
            .collect::<Result<_, _>>()?,
    })
}
