//! One way to install providers: a place, and the providers that it serves.

use std::path::PathBuf;

use berm_address::ProviderSource;
use berm_http::Url;

use super::syntax::{Node, string};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    pub source: Source,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Folder(PathBuf),
    NetworkMirror(Url),
    /// The one that the provider's address names.
    Registry,
}

impl Source {
    pub fn network_mirror(address: &str) -> Result<Self, String> {
        let url = Url::parse(&format!("{}/", address.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme() == "https");
        url.map(Self::NetworkMirror)
            .ok_or_else(|| "the address of a network mirror must start with https://".to_owned())
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::NetworkMirror(url) => f.write_str(&berm_http::shown(url)),
            Self::Registry => f.write_str("the provider's registry"),
        }
    }
}

/// Host, namespace and name, any of which may be `*`.
type Pattern = [String; 3];

impl Method {
    pub fn for_all(source: Source) -> Self {
        Self {
            source,
            include: Vec::new(),
            exclude: Vec::new(),
        }
    }

    pub(super) fn parse(kind: &str, block: &Node) -> Result<Self, String> {
        let mut method = Self::for_all(Source::Registry);
        for (key, node) in block.members() {
            let patterns = || {
                node.items()
                    .iter()
                    .map(|item| pattern(string(key, item)?))
                    .collect::<Result<_, _>>()
            };
            match key {
                "include" => method.include = patterns()?,
                "exclude" => method.exclude = patterns()?,
                "path" if kind == "filesystem_mirror" => {
                    method.source = Source::Folder(string(key, node)?.into())
                }
                "url" if kind == "network_mirror" => {
                    method.source = Source::network_mirror(string(key, node)?)?
                }
                _ => return Err(format!("{kind} has no argument {key:?}")),
            }
        }
        if kind != "direct" && method.source == Source::Registry {
            return Err(format!(
                "{kind} needs a {}",
                if kind == "network_mirror" {
                    "url"
                } else {
                    "path"
                }
            ));
        }
        Ok(method)
    }

    pub fn serves(&self, source: &ProviderSource) -> bool {
        let parts = [&source.host, &source.namespace, &source.name];
        let matches = |pattern: &Pattern| {
            pattern
                .iter()
                .zip(parts)
                .all(|(want, part)| want == "*" || **want == **part)
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}

fn pattern(text: &str) -> Result<Pattern, String> {
    match *text.to_lowercase().split('/').collect::<Vec<_>>() {
        [namespace, name] => Ok([ProviderSource::DEFAULT_HOST, namespace, name].map(str::to_owned)),
        [host, namespace, name] => Ok([host, namespace, name].map(str::to_owned)),
        _ => Err(format!(
            "{text:?} is not a pattern such as \"example.com/*/*\""
        )),
    }
}
