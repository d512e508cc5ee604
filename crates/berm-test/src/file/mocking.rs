//! `mock_provider` and the `override_*` blocks.

use super::arguments::{Arguments, declare, label, target};
use berm_address::{Mode, Target};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Block, Body, Expr};
use berm_value::Str;
use std::collections::BTreeMap;
use std::path::Path;

/// What a mock or an override gives for the values that a provider or a module would compute.
pub(crate) struct Answer {
    pub values: Option<Expr>,
    /// `override_during`, if the block has it.
    pub during_plan: Option<bool>,
    pub span: Span,
}

#[derive(Default)]
pub(crate) struct Overrides(pub BTreeMap<Target, Answer>);

#[derive(Default)]
pub(crate) struct Mocks {
    /// The default for the blocks inside. A type that has none is not affected.
    pub during_plan: bool,
    pub resources: BTreeMap<Str, Answer>,
    pub data: BTreeMap<Str, Answer>,
    pub ephemeral: BTreeMap<Str, Answer>,
    pub overrides: Overrides,
}

impl Answer {
    fn read(block: &Block, values: &str, arguments: &mut Arguments) -> Self {
        let during_plan = arguments.either("override_during", "plan", "apply");
        Self {
            values: arguments.expr(values),
            during_plan,
            span: block.span.clone(),
        }
    }
}

impl Overrides {
    pub(super) const BLOCKS: [(&str, usize); 4] = [
        ("override_resource", 0),
        ("override_data", 0),
        ("override_ephemeral", 0),
        ("override_module", 0),
    ];

    pub(super) fn read(parent: &mut Arguments) -> Self {
        let mut all = Self::default();
        parent
            .blocks(&Self::BLOCKS.map(|(kind, _)| kind))
            .iter()
            .for_each(|block| all.add(block, parent.problems));
        all
    }

    fn add(&mut self, block: &Block, problems: &mut Diagnostics) {
        let (mode, values, wanted) = match &*block.kind {
            "override_resource" => (
                Some(Mode::Managed),
                "values",
                "the address of a managed resource",
            ),
            "override_data" => (Some(Mode::Data), "values", "the address of a data source"),
            "override_ephemeral" => (
                Some(Mode::Ephemeral),
                "values",
                "the address of an ephemeral resource",
            ),
            _ => (None, "outputs", "the address of a module"),
        };
        let mut arguments = Arguments::new(
            &block.body,
            &["target", values, "override_during"],
            &[],
            problems,
        );
        if !arguments.content.attributes.contains_key("target") {
            arguments.invalid(&block.span, "An override needs a \"target\".");
        }
        let fits = |target: &Target| target.resource().map(|resource| resource.name.mode) == mode;
        let target = arguments.read("target", wanted, |expr| target(expr).filter(fits));
        let answer = Answer::read(block, values, &mut arguments);
        problems
            .extend(target.and_then(|target| declare(&mut self.0, target, answer, &block.span)));
    }
}

impl Mocks {
    const BLOCKS: [(&str, usize); 6] = [
        ("mock_resource", 1),
        ("mock_data", 1),
        ("mock_ephemeral", 1),
        ("override_resource", 0),
        ("override_data", 0),
        ("override_ephemeral", 0),
    ];

    /// The blocks of the provider itself come before those of its `source` folder.
    pub(super) fn read(body: &Body, problems: &mut Diagnostics) -> Self {
        let mut arguments = Arguments::new(
            body,
            &["source", "override_during"],
            &Self::BLOCKS,
            problems,
        );
        let mut all = Self::default();
        let mut own = Self::default();
        all.during_plan = arguments
            .either("override_during", "plan", "apply")
            .unwrap_or(false);
        if let Some(folder) = arguments.text("source") {
            all.add_folder(Path::new(&*folder), &body.span(), arguments.problems);
        }
        own.add(arguments);
        all.resources.extend(own.resources);
        all.data.extend(own.data);
        all.ephemeral.extend(own.ephemeral);
        all.overrides.0.extend(own.overrides.0);
        all
    }

    fn add_folder(&mut self, folder: &Path, span: &Span, problems: &mut Diagnostics) {
        let names = super::list(folder, &[".tfmock.hcl", ".tfmock.json"])
            .map_err(|error: Diagnostic| error.at(span));
        for name in problems.take(names).unwrap_or_default() {
            if let Some(body) = super::arguments::parse(&folder.join(name), problems) {
                self.add(Arguments::new(&body, &[], &Self::BLOCKS, problems));
            }
        }
    }

    fn add(&mut self, Arguments { content, problems }: Arguments) {
        for block in &content.blocks {
            let by_type = match &*block.kind {
                "mock_resource" => &mut self.resources,
                "mock_data" => &mut self.data,
                "mock_ephemeral" => &mut self.ephemeral,
                _ => {
                    self.overrides.add(block, problems);
                    continue;
                }
            };
            let mut arguments =
                Arguments::new(&block.body, &["defaults", "override_during"], &[], problems);
            let answer = Answer::read(block, "defaults", &mut arguments);
            problems.extend(declare(by_type, label(block), answer, &block.span));
        }
    }

    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.resources
            .values()
            .chain(self.data.values())
            .chain(self.ephemeral.values())
            .chain(self.overrides.0.values())
    }
}
