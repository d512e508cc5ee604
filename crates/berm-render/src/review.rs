//! A plan made ready for a person: what the text, the page and the comment all show.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use berm_address::ResourceInstance;
use berm_config::{Config, Graph};
use berm_diagnostic::Diagnostic;
use berm_explain::{Causes, Secrets};
use berm_plan::{Action, Change, Plan, PlanMode};
use berm_value::{Marks, Path, Type, Value};

use crate::ProviderSchemas;
use crate::diff::{Diff, Edit, Pair, write_diff};
use crate::schemas::resource_schema;
use crate::style::StyledText;
use crate::text::header::{header, opening, symbol};

/// What a plan was made from. The graph is asked for only if it is needed, and at most once.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub config: &'a Config,
    pub graph: &'a dyn Fn() -> Option<Graph>,
}

pub struct Review<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) schemas: &'a ProviderSchemas,
    origin: Option<Origin<'a>>,
    pub(crate) show_sensitive: bool,
    /// The program that the text names.
    pub(crate) product: &'a str,
    graph: OnceCell<Option<Graph>>,
    secrets: OnceCell<Secrets>,
    causes: RefCell<Option<Causes<'a>>>,
}

/// One object as a plan shows it.
pub(crate) struct Entry<'a> {
    pub change: &'a Change,
    /// For a replacement.
    pub cause: Option<String>,
    /// The comments and the diff, with a last line end.
    pub text: StyledText,
}

impl<'a> Review<'a> {
    /// Prepares the views of a plan. Without an `origin`, it gives no causes and no order.
    pub fn new(plan: &'a Plan, schemas: &'a ProviderSchemas, origin: Option<Origin<'a>>) -> Self {
        Self {
            plan,
            schemas,
            origin,
            show_sensitive: false,
            product: "berm",
            graph: OnceCell::default(),
            secrets: OnceCell::default(),
            causes: RefCell::default(),
        }
    }

    pub fn show_sensitive(self, show_sensitive: bool) -> Self {
        Self {
            show_sensitive,
            ..self
        }
    }

    /// Atlantis and tfcmt find the parts of a plan's text by lines that name Terraform or OpenTofu.
    pub fn by(self, product: &'a str) -> Self {
        Self { product, ..self }
    }

    pub(crate) fn graph(&self) -> Option<&Graph> {
        self.graph.get_or_init(|| (self.origin?.graph)()).as_ref()
    }

    fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let mut secrets = Secrets::of_plan(self.plan);
            if let Some(graph) = secrets.has_holders().then(|| self.graph()).flatten() {
                secrets.follow_references(graph);
            }
            secrets
        })
    }

    pub(crate) fn changes(&self) -> Vec<&'a Change> {
        self.plan
            .changes
            .iter()
            .filter(|change| change.has_effect())
            .collect()
    }

    /// Whether the plan has a summary line.
    pub(crate) fn has_work(&self) -> bool {
        let Plan {
            changes,
            rollout,
            deferred,
            ..
        } = self.plan;
        changes.iter().any(Change::has_effect)
            || rollout.has_steps()
            || !deferred.is_empty()
            || !self.plan.invocations.is_empty()
    }

    pub(crate) fn entry(&self, change: &'a Change) -> Result<Entry<'a>, Diagnostic> {
        let origin = if change.action.is_replace() {
            self.origin
        } else {
            None
        };
        let cause = origin.and_then(|origin| {
            let mut causes = self.causes.borrow_mut();
            causes
                .get_or_insert_with(|| Causes::new(self.plan, origin.config))
                .first_cause(&change.address)
        });
        Ok(entry(change, &self.diff(change, None)?, false, cause))
    }

    /// A refresh-only plan shows all drift. Any other shows only what fed into its changes.
    pub(crate) fn drift(&self) -> Result<Vec<Entry<'a>>, Diagnostic> {
        let mut relevant: HashMap<&ResourceInstance, Vec<&Path>> = HashMap::new();
        for (address, path) in &self.plan.relevant_attributes {
            relevant.entry(address).or_default().push(path);
        }
        let mut shown = Vec::new();
        for change in &self.plan.drift {
            let diff = match relevant.get(&change.address) {
                _ if self.plan.mode == PlanMode::RefreshOnly => Some(self.diff(change, None)?),
                Some(paths) => {
                    Some(self.diff(change, Some(paths))?).filter(|diff| diff.edit != Edit::Same)
                }
                None => None,
            };
            shown.extend(diff.map(|diff| entry(change, &diff, true, None)));
        }
        Ok(shown)
    }

    /// The diff of one change. With `relevant`, differences off those paths are passed over.
    fn diff(&self, change: &Change, relevant: Option<&[&Path]>) -> Result<Diff, Diagnostic> {
        let schema = resource_schema(
            self.schemas,
            &change.provider.source,
            &change.address.resource.name,
        )?;
        let sides = [
            &change.before,
            if change.action == Action::Forget {
                &change.before
            } else {
                &change.after
            },
        ];
        let [before, after] = if self.show_sensitive {
            sides.map(Value::unmarked_deep)
        } else {
            self.secrets()
                .cover(&change.address, sides, &self.plan.prior_state)
        };
        let pair = Pair::new(&before, &after).forced_by(&change.replace_paths);
        Ok(Diff::of_block(
            relevant.map_or(pair.clone(), |paths| pair.only(paths)),
            &schema.block,
        ))
    }

    /// The lines for the outputs that change.
    pub(crate) fn outputs(&self) -> StyledText {
        let changed = self
            .plan
            .outputs
            .iter()
            .filter(|(_, change)| change.action != Action::NoOp);
        let width = self
            .plan
            .outputs
            .keys()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or_default();
        let mut text = StyledText::default();
        for (name, change) in changed {
            let sides = [&change.before, &change.after];
            let is_secret = || {
                change.sensitive
                    || change.hidden
                    || sides
                        .iter()
                        .any(|side| self.secrets().is_in_output(name, side))
            };
            let marks = if !self.show_sensitive && is_secret() {
                Marks::SENSITIVE
            } else {
                Marks::NONE
            };
            let [before, after] = sides.map(|side| side.with_marks(marks));
            let diff = Diff::of_value(Pair::new(&before, &after), &Type::Dynamic);
            let action = match diff.edit {
                Edit::Add => Action::Create,
                Edit::Remove => Action::Delete,
                Edit::Change | Edit::Same => Action::Update,
            };
            text.append(&symbol(action));
            text += &format!(" {name:width$} = ");
            text.append(&write_diff(&diff, false));
            text += "\n";
        }
        text
    }
}

fn entry<'a>(change: &'a Change, diff: &Diff, drift: bool, cause: Option<String>) -> Entry<'a> {
    let mut text = header(change, drift, cause.as_deref());
    text.append(&symbol(change.action));
    text += &format!(" {} ", opening(&change.address));
    text.append(&write_diff(diff, change.importing.is_some()));
    text += "\n";
    Entry {
        change,
        cause,
        text,
    }
}

/// One word for what happens to an object. The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verb {
    Destroy,
    Replace,
    Update,
    Create,
    Import,
    Forget,
    Move,
    Read,
}

impl Verb {
    pub fn of(change: &Change) -> Verb {
        match change.action {
            Action::Delete => Verb::Destroy,
            Action::DeleteThenCreate | Action::CreateThenDelete => Verb::Replace,
            Action::Update => Verb::Update,
            Action::Create => Verb::Create,
            Action::NoOp if change.importing.is_some() => Verb::Import,
            Action::Forget => Verb::Forget,
            Action::NoOp => Verb::Move,
            Action::Read => Verb::Read,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Verb::Destroy => "destroy",
            Verb::Replace => "replace",
            Verb::Update => "update",
            Verb::Create => "create",
            Verb::Import => "import",
            Verb::Forget => "forget",
            Verb::Move => "move",
            Verb::Read => "read",
        }
    }
}
