//! What every tactic reads.

use crate::fields::{text, without_account};
use crate::rules::GROUP;
use berm_address::{Mode, ResourceInstance};
use berm_config::{IgnoreChanges, ResourceBlock};
use berm_diagnostic::Diagnostic;
use berm_engine::{Draft, Foresight, Handle, ObjectReader};
use berm_plan::{Action, Change, Plan};
use berm_value::{Step, Value};
use foldhash::{HashMap, HashMapExt};
use std::cell::OnceCell;

pub struct Context<'a> {
    pub draft: &'a Draft<'a>,
    pub object_reader: &'a ObjectReader<'a>,
    pub foresight: &'a Foresight,
    /// Whether the user lets a declared rule take over one that was made by hand.
    pub adopt: bool,
    /// The changes of managed resources, in rows of one type.
    rows: Vec<&'a [Change]>,
    current: HashMap<&'a ResourceInstance, &'a Change>,
    /// The stored objects that the plan leaves out.
    left_out: OnceCell<Vec<ResourceInstance>>,
    /// For the id of a group in another account, that id with the account before it.
    spellings: OnceCell<HashMap<String, String>>,
}

impl<'a> Context<'a> {
    pub fn new(
        draft: &'a Draft<'a>,
        object_reader: &'a ObjectReader<'a>,
        foresight: &'a Foresight,
        adopt: bool,
    ) -> Self {
        let is_alike = |a: &Change, b: &Change| {
            a.address.mode() == b.address.mode() && a.address.kind() == b.address.kind()
        };
        let mut rows: Vec<&[Change]> = draft.plan.changes.chunk_by(is_alike).collect();
        rows.retain(|row| {
            row.first()
                .is_some_and(|change| change.address.mode() == Mode::Managed)
        });
        let changes = draft.plan.changes.iter();
        let current = changes
            .filter(|change| change.deposed.is_none())
            .map(|change| (&change.address, change))
            .collect();
        Self {
            draft,
            object_reader,
            foresight,
            adopt,
            rows,
            current,
            left_out: OnceCell::new(),
            spellings: OnceCell::new(),
        }
    }

    pub fn plan(&self) -> &'a Plan {
        self.draft.plan
    }

    /// The changes of the managed resources whose type is `wanted`, those of deposed objects included.
    pub fn changes(&self, wanted: impl Fn(&str) -> bool) -> Vec<&'a Change> {
        let mut changes = Vec::new();
        for row in &self.rows {
            if row
                .first()
                .is_some_and(|change| wanted(change.address.kind()))
            {
                changes.extend(*row);
            }
        }
        changes
    }

    /// The changes that destroy a security group, whether or not they replace it.
    pub fn destroyed_groups(&self) -> impl Iterator<Item = &'a Change> + use<'a> {
        let groups = self.changes(|kind| kind == GROUP);
        groups.into_iter().filter(|change| change.action.deletes())
    }

    /// The stored objects of such types that the plan leaves out, since they are not targeted or are deferred.
    pub fn unplanned(
        &self,
        wanted: impl Fn(&ResourceInstance) -> bool,
    ) -> Vec<(ResourceInstance, Handle)> {
        let left_out = self.left_out.get_or_init(|| {
            let stored = self.plan().prior_state.instances();
            stored
                .map(|(address, ..)| address)
                .filter(|address| {
                    address.mode() == Mode::Managed && self.change_of(address).is_none()
                })
                .collect()
        });
        left_out
            .iter()
            .filter(|address| wanted(address))
            .filter_map(|address| Some((address.clone(), self.object_reader.at(address)?)))
            .collect()
    }

    pub fn change_of(&self, address: &ResourceInstance) -> Option<&'a Change> {
        self.current.get(address).copied()
    }

    /// The object after its change, with placeholders for the ids of new objects.
    pub fn after(&self, change: &'a Change) -> &'a Value {
        self.foresight.after(change)
    }

    /// The id that an object has after its change, or the placeholder for that.
    pub fn id_after(&self, change: &'a Change) -> Option<&'a str> {
        text(self.after(change), "id")
    }

    /// Whether the id is a placeholder for that of an object which the plan creates.
    pub fn is_new(&self, id: &str) -> bool {
        self.foresight.placeholders.in_text(id).next().is_some()
    }

    pub fn block(&self, address: &ResourceInstance) -> Option<&'a ResourceBlock> {
        self.object_reader
            .config()
            .resource(&address.config())
            .map(|block| &**block)
    }

    /// The argument as the configuration has it, unless it is not set.
    pub fn written(&self, address: &ResourceInstance, argument: &str) -> Option<&'a Value> {
        self.draft
            .configs
            .get(address)?
            .get(argument)
            .filter(|value| !value.is_null())
    }

    /// Whether the change makes a list what its configuration says. Otherwise the list only mirrors what exists.
    pub fn enforces(&self, change: &Change, argument: &str) -> bool {
        let is_ignored = match self
            .block(&change.address)
            .map(|block| &block.lifecycle.ignore_changes)
        {
            Some(IgnoreChanges::All) => true,
            Some(IgnoreChanges::Paths(paths)) => paths
                .iter()
                .any(|(path, _)| path.0.first().and_then(Step::as_name) == Some(argument)),
            Some(IgnoreChanges::Nothing) | None => false,
        };
        change.deposed.is_none()
            && self.written(&change.address, argument).is_some()
            && (change.action.creates() || !is_ignored)
    }

    /// Whether the change destroys its object only after what depends on that has changed.
    pub fn destroys_late(&self, change: &Change) -> bool {
        let stored = self
            .plan()
            .prior_state
            .object(&change.address, change.deposed.as_ref());
        match change.action {
            Action::CreateThenDelete => true,
            Action::Delete => {
                change.deposed.is_some()
                    || stored.is_some_and(|object| object.create_before_destroy)
            }
            _ => false,
        }
    }

    /// A group's id as a rule must name it.
    pub fn spelling<'s>(&'s self, group: &'s str) -> &'s str {
        if !group.starts_with("sg-") {
            return group;
        }
        let spellings = self.spellings.get_or_init(|| {
            let mut spellings = HashMap::new();
            for change in self.changes(|kind| kind.contains("security_group")) {
                gather_spellings(&change.before, &mut spellings);
                if change.action != Action::NoOp {
                    gather_spellings(self.after(change), &mut spellings);
                }
            }
            spellings
        });
        spellings.get(group).map_or(group, String::as_str)
    }

    pub fn located(&self, address: &ResourceInstance, diagnostic: Diagnostic) -> Diagnostic {
        Diagnostic {
            span: self.block(address).map(|block| block.span.clone()),
            ..diagnostic
        }
    }
}

fn gather_spellings(value: &Value, spellings: &mut HashMap<String, String>) {
    if let Some(text) = value.as_str() {
        // A group's ARN ends in a slash and its id too, but a rule cannot name the group so.
        if without_account(text) != text && !text.starts_with("arn:") {
            spellings.insert(without_account(text).to_owned(), text.to_owned());
        }
        return;
    }
    for (_, child) in value.children() {
        gather_spellings(child, spellings);
    }
}
