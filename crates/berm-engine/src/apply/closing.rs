//! What an apply saves last: the outputs, the results of checks, and the data sources that a destroy drops.

use super::context::ApplyContext;
use super::recorder::remove_object;
use berm_plan::{Action, PlanMode};
use berm_state::{Entry, Output, Slot};
use berm_value::Value;

pub(super) fn closing_entries(context: &ApplyContext) -> Vec<Entry> {
    let walk = context.walk;
    let plan = context.plan;
    let mut entries = Vec::new();
    for (name, change) in &plan.outputs {
        if change.action == Action::Delete {
            entries.push(output_entry(name, &change.after));
        // An output that a failure has left unevaluated keeps its stored value.
        } else if let Some(value) = walk.root.output(name) {
            entries.push(output_entry(name, &value));
        }
    }
    // After a failure, the next attempt to destroy may still need them.
    if !walk.has_errors() {
        for address in &plan.dropped_data {
            entries.push(remove_object(Slot::current(address.clone())));
        }
    }
    let checks = if plan.mode == PlanMode::RefreshOnly {
        plan.checks.clone()
    } else {
        walk.checks.results()
    };
    entries.push(Entry::SetCheckResults(checks));
    entries
}

fn output_entry(name: &str, value: &Value) -> Entry {
    let name = name.to_owned();
    let marks = value.deep_marks();
    let value = value.unmarked_deep().unknown_as_null();
    if value.is_null() {
        return Entry::RemoveOutput { name };
    }
    let output = Output {
        value,
        sensitive: marks.is_sensitive(),
        hidden: marks.is_hidden() && !marks.is_sensitive(),
    };
    Entry::SetOutput { name, output }
}
