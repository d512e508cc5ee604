//! The `run` block.

use super::Overrides;
use super::arguments::{Arguments, label, target};
use berm_address::{Mode, ResourceInstance, Target};
use berm_config::{Condition, ProviderName};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_plan::PlanMode;
use berm_syntax::{Block, Expr, Traversal};
use berm_value::{Step, Str};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Run {
    pub name: Str,
    pub applies: bool,
    pub parallel: bool,
    pub options: Options,
    pub variables: BTreeMap<Str, Expr>,
    pub module: Option<ModuleSource>,
    /// Runs with the same key share a state. That of the configuration under test is empty.
    pub state_key: Str,
    /// Each provider of the module, and that of the test file which serves it. If empty, names are matched.
    pub providers: Vec<(ProviderName, ProviderName)>,
    pub overrides: Overrides,
    pub asserts: Vec<Condition>,
    pub expected: Vec<Expected>,
    pub span: Span,
}

#[derive(Default)]
pub(crate) struct Options {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    pub targets: Vec<Target>,
    pub replace: BTreeSet<ResourceInstance>,
}

pub(crate) struct ModuleSource {
    pub source: Str,
    pub version: Option<Str>,
    pub span: Span,
}

/// An entry of `expect_failures`.
pub(crate) struct Expected(pub Traversal);

impl Run {
    pub(super) fn read(block: &Block, parallel: bool, problems: &mut Diagnostics) -> Self {
        let name = label(block);
        if !berm_syntax::is_identifier(&name) {
            let detail = "A name starts with a letter or an underscore, and holds letters, digits, underscores and dashes.";
            problems.push(Diagnostic::error("Invalid run block name", detail).at(&block.span));
        }
        let names = [
            "command",
            "parallel",
            "state_key",
            "providers",
            "expect_failures",
        ];
        let blocks = [
            &[
                ("plan_options", 0),
                ("variables", 0),
                ("module", 0),
                ("assert", 0),
            ][..],
            &Overrides::BLOCKS,
        ]
        .concat();
        let mut arguments = Arguments::new(&block.body, &names, &blocks, problems);
        let module = arguments
            .single("module")
            .and_then(|block| ModuleSource::read(&block, arguments.problems));
        let asserts = arguments.blocks(&["assert"]);
        let pairs = |expr: &Expr| {
            expr.as_map()?
                .iter()
                .map(|(inside, outside)| provider_name(inside).zip(provider_name(outside)))
                .collect()
        };
        Self {
            name,
            applies: arguments.either("command", "apply", "plan").unwrap_or(true),
            parallel: arguments.flag("parallel").unwrap_or(parallel),
            options: arguments
                .single("plan_options")
                .map(|block| Options::read(&block, arguments.problems))
                .unwrap_or_default(),
            variables: arguments.variables(),
            state_key: arguments
                .text("state_key")
                .or(module.as_ref().map(ModuleSource::state_key))
                .unwrap_or_default(),
            module,
            providers: arguments
                .read("providers", "a map such as { aws = aws.mock }", pairs)
                .unwrap_or_default(),
            overrides: Overrides::read(&mut arguments),
            expected: arguments.list("expect_failures", "references", |expr| {
                expr.as_traversal().map(Expected)
            }),
            asserts: asserts
                .iter()
                .filter_map(|block| Condition::read(block, problems))
                .collect(),
            span: block.span.clone(),
        }
    }

    /// The references in its assertions.
    pub fn asserted(&self) -> impl Iterator<Item = Traversal> {
        self.asserts
            .iter()
            .flat_map(Condition::expressions)
            .flat_map(Expr::traversals)
    }
}

impl Options {
    fn read(block: &Block, problems: &mut Diagnostics) -> Self {
        let mut arguments = Arguments::new(
            &block.body,
            &["mode", "refresh", "target", "replace"],
            &[],
            problems,
        );
        let only_refreshes = arguments.either("mode", "refresh-only", "normal") == Some(true);
        let managed = |expr: &Expr| {
            target(expr)?
                .into_instance()
                .filter(|instance| instance.mode() == Mode::Managed)
        };
        let options = Self {
            mode: if only_refreshes {
                PlanMode::RefreshOnly
            } else {
                PlanMode::Normal
            },
            skip_refresh: arguments.flag("refresh") == Some(false),
            targets: arguments.list("target", "addresses", target),
            replace: arguments
                .list("replace", "addresses of managed resources", managed)
                .into_iter()
                .collect(),
        };
        if only_refreshes && (options.skip_refresh || !options.replace.is_empty()) {
            arguments.invalid(
                &block.span,
                "The mode refresh-only excludes `refresh = false` and `replace`.",
            );
        }
        options
    }
}

impl ModuleSource {
    fn read(block: &Block, problems: &mut Diagnostics) -> Option<Self> {
        let mut arguments = Arguments::new(&block.body, &["source", "version"], &[], problems);
        if !arguments.content.attributes.contains_key("source") {
            arguments.invalid(&block.span, "A module block needs a \"source\".");
        }
        let module = Self {
            source: arguments.text("source")?,
            version: arguments.text("version"),
            span: block.span.clone(),
        };
        if module.is_local() && module.version.is_some() {
            arguments.invalid(
                &block.span,
                format!(
                    "{} is a local folder, which has no versions.",
                    module.source
                ),
            );
        }
        Some(module)
    }

    pub fn is_local(&self) -> bool {
        ["./", "../", ".\\", "..\\"]
            .iter()
            .any(|prefix| self.source.starts_with(prefix))
    }

    /// The key of the module's state, which is the same for `./setup` and `./setup/`.
    fn state_key(&self) -> Str {
        let tidy = || {
            std::path::Path::new(&*self.source)
                .components()
                .collect::<std::path::PathBuf>()
        };
        if self.is_local() {
            tidy().to_string_lossy().into()
        } else {
            self.source.clone()
        }
    }
}

impl Expected {
    /// The object of the root module that it names, as a failed condition gives it.
    pub fn address(&self) -> Result<String, Diagnostic> {
        let Traversal { root, steps, span } = &self.0;
        let address = match (&**root, steps.as_slice()) {
            ("var" | "output" | "check", [Step::Attr(name), ..]) => Some(format!("{root}.{name}")),
            (
                "var" | "output" | "check" | "local" | "module" | "run" | "path" | "terraform"
                | "each" | "count",
                _,
            ) => None,
            // Whatever follows the instance, such as an attribute, is left aside.
            _ => (1..=steps.len().min(3)).rev().find_map(|length| {
                let head = Traversal {
                    steps: steps.iter().take(length).cloned().collect(),
                    ..self.0.clone()
                };
                Some(head.to_string().parse::<Target>().ok()?.to_string())
            }),
        };
        let detail = "Only variables, outputs, checks, resources and data sources of the root module can be expected to fail.";
        address.ok_or_else(|| {
            Diagnostic::error("Invalid `expect_failures` reference", detail).at(span)
        })
    }
}

fn provider_name(expr: &Expr) -> Option<ProviderName> {
    let text = expr.as_traversal().map(|name| name.to_string());
    let text = text.or_else(|| Some(berm_lang::constant(expr).ok()?.as_str()?.to_owned()))?;
    let (local, alias) = text
        .split_once('.')
        .map_or((&*text, None), |(local, alias)| (local, Some(alias)));
    let is_valid = alias
        .into_iter()
        .chain([local])
        .all(berm_syntax::is_identifier);
    is_valid.then(|| ProviderName {
        local: local.into(),
        alias: alias.map(Str::from),
    })
}
