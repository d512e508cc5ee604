//! The CLI configuration: `TF_CLI_CONFIG_FILE`, or else `~/.terraformrc` and `~/.terraform.d/*.tfrc`.
//!
//! Only the settings about installing providers and modules are read.

mod helper;
mod method;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;

use crate::read_optional;
use helper::Helper;
pub use method::{Method, Source};
use syntax::{Node, string};

/// Has no `Debug`, since it holds tokens.
#[derive(Clone, Default)]
pub struct CliConfig {
    /// `None` without a `provider_installation` block.
    pub methods: Option<Vec<Method>>,
    pub dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    pub plugin_cache: Option<PathBuf>,
    /// Whether the cache may serve a provider that the lock file does not vouch for.
    pub cache_may_break_lock: bool,
    /// By host.
    pub tokens: BTreeMap<String, String>,
    /// For the hosts that have no entry in `tokens`.
    pub(crate) helper: Option<Helper>,
    /// The services of each host that has a `host` block, which takes the place of discovery.
    pub hosts: BTreeMap<String, BTreeMap<String, String>>,
    /// About settings that do not take effect.
    pub warnings: Vec<Diagnostic>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl CliConfig {
    pub fn from_env() -> Result<Self, Diagnostic> {
        let mut config = Self::default();
        for path in files()? {
            let invalid = |cause| {
                Diagnostic::error(
                    "Invalid CLI configuration",
                    format!("{}: {cause}.", path.display()),
                )
            };
            match read_optional(&path)? {
                Some(text) => config.add(&text).map_err(invalid)?,
                None => config.warnings.push(absent(&path)),
            }
        }
        for (name, token) in std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            let host = name
                .strip_prefix("TF_TOKEN_")
                .map(|host| host.replace("__", "-").replace('_', ".").to_lowercase());
            config.tokens.extend(host.map(|host| (host, token)));
        }
        config.plugin_cache = variable("TF_PLUGIN_CACHE_DIR")
            .map(PathBuf::from)
            .or(config.plugin_cache);
        config.cache_may_break_lock |=
            variable("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE").is_some_and(|on| on != "0");
        Ok(config)
    }

    pub fn add(&mut self, text: &str) -> Result<(), String> {
        for (key, node) in syntax::parse(text)?.members() {
            match key {
                "provider_installation" if self.methods.is_some() => {
                    return Err(format!("{key} is there twice"));
                }
                "provider_installation" => self.methods = Some(self.installation(node)?),
                "plugin_cache_dir" => self.plugin_cache = Some(expand(string(key, node)?).into()),
                "plugin_cache_may_break_dependency_lock_file" => {
                    self.cache_may_break_lock = node.text() == Some("true")
                }
                "credentials" => {
                    for (host, token) in settings_by_host(node, "token") {
                        self.tokens.insert(host, string("token", token)?.to_owned());
                    }
                }
                "host" => {
                    for (host, services) in settings_by_host(node, "services") {
                        let services =
                            services
                                .members()
                                .into_iter()
                                .filter_map(|(name, address)| {
                                    Some((name.to_owned(), address.text()?.to_owned()))
                                });
                        self.hosts.insert(host, services.collect());
                    }
                }
                "credentials_helper" => self.add_helper(node)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_helper(&mut self, blocks: &Node) -> Result<(), String> {
        for (name, block) in blocks.members() {
            if self.helper.is_some() {
                return Err("credentials_helper is there twice".to_owned());
            }
            let mut arguments = Vec::new();
            for (_, list) in block
                .members()
                .into_iter()
                .filter(|(key, _)| *key == "args")
            {
                for item in list.items() {
                    arguments.push(string("each of args", item)?.to_owned());
                }
            }
            self.helper = Helper::find(name, arguments);
            // As in Terraform, the hosts that need no token stay usable.
            if self.helper.is_none() {
                let detail = format!(
                    "~/.terraform.d/plugins has no terraform-credentials-{name}, so its tokens are not used."
                );
                self.warnings
                    .push(Diagnostic::warning("Credentials helper not found", detail));
            }
        }
        Ok(())
    }

    pub fn token(&self, host: &str) -> Result<Option<String>, Diagnostic> {
        match (self.tokens.get(host), &self.helper) {
            (None, Some(helper)) => helper.token(host),
            (token, _) => Ok(token.cloned()),
        }
    }

    fn installation(&mut self, block: &Node) -> Result<Vec<Method>, String> {
        let mut methods = Vec::new();
        for (kind, node) in block.members() {
            match kind {
                "dev_overrides" => {
                    for (source, path) in node.members() {
                        let parsed = source
                            .parse()
                            .map_err(|error| format!("in dev_overrides, {error}"))?;
                        self.dev_overrides
                            .insert(parsed, string(source, path)?.into());
                    }
                }
                "filesystem_mirror" | "network_mirror" | "direct" => {
                    node.items().iter().try_for_each(|node| {
                        Method::parse(kind, node).map(|method| methods.push(method))
                    })?;
                }
                _ => {
                    return Err(format!(
                        "{kind:?} is not a way in which berm installs providers"
                    ));
                }
            }
        }
        Ok(methods)
    }

    /// The methods that the user gave, or else the usual local folders and then the registries.
    pub fn methods(&self, root: &Path) -> Vec<Method> {
        self.methods.clone().unwrap_or_else(|| {
            implied_mirrors(root)
                .into_iter()
                .filter(|path| path.is_dir())
                .map(Source::Folder)
                .chain([Source::Registry])
                .map(Method::for_all)
                .collect()
        })
    }
}

/// The folders in which Terraform looks for providers without being told to.
fn implied_mirrors(root: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let mut folders = vec![
        root.join("terraform.d/plugins"),
        home.join(".terraform.d/plugins"),
    ];
    if cfg!(target_os = "macos") {
        let plugins = "Library/Application Support/io.terraform/plugins";
        folders.extend([home.join(plugins), Path::new("/").join(plugins)]);
        return folders;
    }
    let own = variable("XDG_DATA_HOME").map_or_else(|| home.join(".local/share"), PathBuf::from);
    folders.push(own.join("terraform/plugins"));
    let shared =
        variable("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".to_owned());
    for folder in std::env::split_paths(&shared) {
        folders.push(folder.join("terraform/plugins"));
    }
    folders
}

fn files() -> Result<Vec<PathBuf>, Diagnostic> {
    for name in ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"] {
        if let Some(path) = std::env::var_os(name).filter(|path| !path.is_empty()) {
            return Ok(vec![path.into()]);
        }
    }
    let Some(home) = std::env::home_dir() else {
        return Ok(Vec::new());
    };
    let is_config = |path: &PathBuf| {
        [".tfrc", ".tfrc.json"]
            .iter()
            .any(|end| path.to_string_lossy().ends_with(end))
    };
    let folder = home.join(".terraform.d");
    let mut more = Vec::new();
    // One of its files may confine providers to a mirror, so a folder that cannot be listed is not an empty one.
    if folder.is_dir() {
        let entries = folder
            .read_dir()
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.map_err(crate::cannot("read", &folder))?;
        more.extend(entries.iter().map(|entry| entry.path()).filter(is_config));
        more.sort();
    }
    let main = [".terraformrc", ".tofurc"]
        .map(|name| home.join(name))
        .into_iter()
        .find(|path| path.exists());
    Ok(main.into_iter().chain(more).collect())
}

/// Without its mirrors, providers come from their registries, which the user may have meant to prevent.
fn absent(path: &Path) -> Diagnostic {
    let detail = format!(
        "{} does not exist, so its mirrors and tokens are not used.",
        path.display()
    );
    Diagnostic::warning("CLI configuration not found", detail).hint("check TF_CLI_CONFIG_FILE")
}

/// One setting out of blocks that are labelled with a host.
fn settings_by_host<'a>(
    blocks: &'a Node,
    setting: &'a str,
) -> impl Iterator<Item = (String, &'a Node)> {
    let find = move |(host, block): (&str, &'a Node)| {
        let (_, value) = block
            .members()
            .into_iter()
            .find(|(name, _)| *name == setting)?;
        Some((host.trim_end_matches(":443").to_lowercase(), value))
    };
    blocks.members().into_iter().filter_map(find)
}

/// Replaces `$NAME` and `${NAME}` from the environment.
fn expand(text: &str) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let bare = (part.strip_suffix(rest).unwrap_or_default(), rest);
        let (name, rest) = part
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
            .unwrap_or(bare);
        expanded += &if name.is_empty() {
            "$".to_owned()
        } else {
            variable(name).unwrap_or_default()
        };
        expanded += rest;
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<CliConfig, String> {
        let mut config = CliConfig::default();
        config.add(text).map(|()| config)
    }

    #[test]
    fn both_forms_read_alike() {
        let native = r#"# note
            credentials "example.com" { token = "t" } /* * */ disable_checkpoint = true
            provider_installation {
              dev_overrides { "me/thing" = "/dév" } // note
              filesystem_mirror { path = "/m", include = ["hashicorp/*",] exclude = ["*/*/aws"] }
              direct {}
            }"#;
        let json = r#"{"provider_installation": [{"dev_overrides": {"me/thing": "/d\u00e9v"}, "filesystem_mirror":
            [{"path": "/m", "include": ["hashicorp/*"], "exclude": ["*/*/aws"]}], "direct": {}}]}"#;
        let config = read(native).unwrap();
        for other in [
            read(json).unwrap(),
            read(&native.replace('\n', "\r\n")).unwrap(),
        ] {
            assert_eq!(
                (&other.methods, &other.dev_overrides),
                (&config.methods, &config.dev_overrides)
            );
        }
        assert_eq!(config.tokens["example.com"], "t");
        assert_eq!(
            config.dev_overrides[&"me/thing".parse().unwrap()],
            Path::new("/dév")
        );
        let mirror = &config.methods.unwrap()[0];
        assert_eq!(
            ["null", "aws", "me/null"].map(|source| mirror.serves(&source.parse().unwrap())),
            [true, false, false]
        );
    }

    #[test]
    fn faults_are_named_and_tokens_are_not() {
        let cases = [
            ("a {\n token = \"hunter2\n}".to_owned(), "line 2"),
            ("a {".to_owned(), "closing brace"),
            ("a = [".to_owned(), "missing"),
            ("}".to_owned(), "nothing is open"),
            ("a ".repeat(100_000), "deeply"),
            (format!("a = {}", "[".repeat(100_000)), "deeply"),
            (
                "provider_installation { mirror {} }".to_owned(),
                "\"mirror\"",
            ),
            (
                "provider_installation { filesystem_mirror {} }".to_owned(),
                "path",
            ),
        ];
        for (text, expected) in cases {
            let message = read(&text).err().unwrap();
            assert!(
                message.contains(expected) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }

    #[test]
    fn variables_are_expanded() {
        assert_eq!(
            expand("$CARGO_PKG_NAME/${CARGO_PKG_NAME}x/$"),
            "berm-install/berm-installx/$"
        );
    }
}
