//! The expressions by which the root module can name groups and prefix lists.

use crate::fields::text;
use crate::rules::{PREFIX_LIST, is_group};
use berm_address::Mode;
use berm_diagnostic::Source;
use berm_engine::Console;
use berm_plan::Plan;
use berm_syntax::{is_identifier, parse_expression, quote};
use berm_value::{Step, Value, View};
use std::collections::{BTreeSet, HashMap};

/// By id.
#[derive(Default)]
pub struct References(HashMap<String, String>);

impl References {
    pub fn new(plan: &Plan, console: &Console) -> Self {
        let mut outputs: HashMap<String, Vec<String>> = HashMap::new();
        let first_steps = plan
            .changes
            .iter()
            .filter_map(|change| change.address.resource.module.steps().first());
        let modules: BTreeSet<String> = first_steps
            .map(|(call, key)| format!("module.{call}{key}"))
            .collect();
        for path in modules {
            let Ok(expr) = parse_expression(&Source::new("", path.as_str())) else {
                continue;
            };
            // A module that cannot be evaluated offers no reference, and the id serves as well.
            if let Ok(value) = console.evaluate(&expr) {
                gather(&value, path, &mut outputs);
            }
        }
        let mut references = Self::default();
        for change in plan
            .changes
            .iter()
            .filter(|change| change.address.mode() == Mode::Managed)
        {
            let kind = &**change.address.kind();
            let is_kept = change.deposed.is_none() && !change.after.is_null();
            let Some(id) = text(&change.before, "id") else {
                continue;
            };
            if !is_kept || !(is_group(kind) || kind == PREFIX_LIST) {
                continue;
            }
            let reference = match change.address.resource.module.steps().first() {
                None => Some(format!("{}.id", change.address)),
                Some((call, key)) => {
                    // Another module may only pass the id on, and may stop doing so.
                    let own = format!("module.{call}{key}.");
                    let paths = outputs.remove(id).into_iter().flatten();
                    paths.min_by_key(|path| {
                        (!path.starts_with(&own), path.matches(['.', '[']).count())
                    })
                }
            };
            references
                .0
                .extend(reference.map(|reference| (id.to_owned(), reference)));
        }
        references
    }

    pub fn get(&self, id: &str) -> Option<String> {
        self.0.get(id).cloned()
    }
}

/// Notes the path of each string that is the id of a group or a prefix list.
fn gather(value: &Value, path: String, found: &mut HashMap<String, Vec<String>>) {
    // The items of a set have no path, and a marked value would pass its mark on to the rule.
    if !value.marks().is_empty() || matches!(value.view(), View::Set(_)) {
        return;
    }
    if let Some(text) = value.as_str() {
        if text.starts_with("sg-") || text.starts_with("pl-") {
            found.entry(text.to_owned()).or_default().push(path);
        }
        return;
    }
    for (step, child) in value.children() {
        let step = match (&step, step.as_name()) {
            (Step::Attr(name), _) if is_identifier(name) => format!(".{name}"),
            (_, Some(name)) => format!("[{}]", quote(name)),
            (_, None) => step.to_string(),
        };
        gather(child, format!("{path}{step}"), found);
    }
}
