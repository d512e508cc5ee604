//! A test file, as it is written.

mod arguments;
mod mocking;
mod run;

pub(crate) use arguments::list;
pub(crate) use mocking::{Answer, Mocks, Overrides};
pub(crate) use run::{Expected, ModuleSource, Run};

use arguments::{Arguments, declare, duplicate, label, parse};
use berm_config::{ProviderName, Variable};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Block, Body, Expr, Shape};
use berm_value::Str;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub struct TestFile {
    /// Relative to the working directory.
    pub path: String,
    pub(crate) variables: BTreeMap<Str, Expr>,
    /// The `variable` blocks, which declare what the file takes from outside.
    pub(crate) declared: BTreeMap<Str, Variable>,
    pub(crate) providers: BTreeMap<ProviderName, TestProvider>,
    pub(crate) overrides: Overrides,
    pub(crate) runs: Vec<Run>,
}

pub(crate) enum TestProvider {
    Real { body: Body, span: Span },
    Mock(Mocks),
}

impl TestFile {
    pub(crate) fn read(path: String, problems: &mut Diagnostics) -> Option<Self> {
        let body = parse(Path::new(&path), problems)?;
        let own = [
            ("test", 0),
            ("run", 1),
            ("variables", 0),
            ("variable", 1),
            ("provider", 1),
            ("mock_provider", 1),
        ];
        let mut arguments = Arguments::new(
            &body,
            &[],
            &[&own[..], &Overrides::BLOCKS].concat(),
            problems,
        );
        let parallel = arguments.single("test").is_some_and(|block| {
            Arguments::new(&block.body, &["parallel"], &[], arguments.problems)
                .flag("parallel")
                .unwrap_or(false)
        });
        let variables = arguments.variables();
        let overrides = Overrides::read(&mut arguments);
        let mut file = Self {
            path,
            variables,
            declared: BTreeMap::new(),
            providers: BTreeMap::new(),
            overrides,
            runs: Vec::new(),
        };
        for block in arguments.content.blocks {
            match &*block.kind {
                "run" => file.runs.push(Run::read(&block, parallel, problems)),
                "variable" => file.add_variable(&block, problems),
                _ => file.add_provider(&block, problems),
            }
        }
        let mut names = HashSet::new();
        let repeated = file.runs.iter().filter(|run| !names.insert(&run.name));
        problems.extend(repeated.map(|run| duplicate(format!("run.{}", run.name), &run.span)));
        Some(file)
    }

    pub fn run_names(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().map(|run| &*run.name)
    }

    fn add_variable(&mut self, block: &Block, problems: &mut Diagnostics) {
        let Some(variable) = Variable::read(block, problems) else {
            return;
        };
        let detail = "As in Terraform, only the variables of modules are validated.";
        let unused = variable.validations.iter().map(|rule| &rule.span);
        problems.extend(
            unused.map(|span| Diagnostic::warning("Validation has no effect", detail).at(span)),
        );
        if self.variables.contains_key(&variable.name) {
            problems.push(duplicate(&variable.name, &block.span));
        }
        problems.extend(declare(
            &mut self.declared,
            variable.name.clone(),
            variable,
            &block.span,
        ));
    }

    fn add_provider(&mut self, block: &Block, problems: &mut Diagnostics) {
        let (content, body, found) = block.body.partial(&Shape::new(&["alias"], &[]));
        problems.extend(found);
        let name = ProviderName {
            local: label(block),
            alias: Arguments { content, problems }.text("alias"),
        };
        let provider = match &*block.kind {
            "provider" => TestProvider::Real {
                body,
                span: block.span.clone(),
            },
            _ => TestProvider::Mock(Mocks::read(&body, problems)),
        };
        problems.extend(declare(&mut self.providers, name, provider, &block.span));
    }
}
