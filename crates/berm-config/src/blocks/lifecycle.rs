//! The `lifecycle` block of a resource.

use super::action::ActionTrigger;
use super::condition::Condition;
use super::pattern::Pattern;
use super::reader::Reader;
use berm_address::Mode;
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Expr, Shape};
use berm_value::{Path, Step};

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: Option<Expr>,
    /// `destroy = false`: an object that would be destroyed only leaves the state.
    pub keeps_objects: bool,
    pub action_triggers: Vec<ActionTrigger>,
    pub enabled: Option<Expr>,
    pub ignore_changes: IgnoreChanges,
    pub replace_triggered_by: Vec<Pattern>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default)]
pub enum IgnoreChanges {
    #[default]
    Nothing,
    All,
    Paths(Vec<(Path, Span)>),
}

impl Lifecycle {
    pub(crate) fn read(block: &Block, mode: Mode, diagnostics: &mut Diagnostics) -> Self {
        let managed_only = [
            "create_before_destroy",
            "prevent_destroy",
            "destroy",
            "ignore_changes",
            "replace_triggered_by",
        ];
        let arguments = [
            if mode == Mode::Managed {
                managed_only.as_slice()
            } else {
                &[]
            },
            &["enabled"],
        ]
        .concat();
        let mut nested = vec![("precondition", 0), ("postcondition", 0)];
        if mode == Mode::Managed {
            nested.push(("action_trigger", 0));
        }
        let mut reader = Reader::exact(
            &block.body,
            &block.span,
            &Shape::new(&arguments, &nested),
            diagnostics,
        );
        Self {
            create_before_destroy: reader.flag("create_before_destroy").unwrap_or(false),
            prevent_destroy: reader.optional("prevent_destroy"),
            keeps_objects: reader.flag("destroy") == Some(false),
            action_triggers: ActionTrigger::read_all(&mut reader),
            enabled: reader.optional("enabled"),
            ignore_changes: read_ignore_changes(&mut reader),
            replace_triggered_by: read_triggers(&mut reader),
            preconditions: Condition::read_all(&mut reader, "precondition"),
            postconditions: Condition::read_all(&mut reader, "postcondition"),
        }
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.preconditions.iter().chain(&self.postconditions)
    }
}

fn read_ignore_changes(reader: &mut Reader) -> IgnoreChanges {
    let Some(expr) = reader.optional("ignore_changes") else {
        return IgnoreChanges::Nothing;
    };
    if expr.as_keyword().as_deref() == Some("all") {
        return IgnoreChanges::All;
    }
    let Some(items) = expr.as_list() else {
        reader.error(
            &expr.span,
            "Invalid ignore_changes",
            "It must be `all` or a list of attributes in brackets.",
        );
        return IgnoreChanges::Nothing;
    };
    let paths = items.iter().filter_map(|item| reader.traversal(item));
    let paths = paths.map(|path| {
        (
            Path(
                [Step::Attr(path.root)]
                    .into_iter()
                    .chain(path.steps)
                    .collect(),
            ),
            path.span,
        )
    });
    IgnoreChanges::Paths(paths.collect())
}

fn read_triggers(reader: &mut Reader) -> Vec<Pattern> {
    let items = reader.list("replace_triggered_by");
    let triggers = items.iter().filter_map(|item| {
        let pattern = Pattern::read(item).filter(|pattern| {
            let keys_are_own = pattern.key_traversals().iter().all(|used| matches!(&*used.root, "count" | "each"));
            keys_are_own && pattern.managed_resource().is_some()
        });
        if pattern.is_none() {
            let detail = "replace_triggered_by lists managed resources, their instances or their attributes. \
                          A key in it can use only `count.index` and `each.key`.";
            reader.error(&item.span, "Invalid replace_triggered_by expression", detail);
        }
        pattern
    });
    triggers.collect()
}
