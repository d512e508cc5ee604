//! Says what steps do, from their data.

use super::{Op, Step};
use crate::{Action, Plan};
use berm_address::ResourceInstance;
use std::collections::{BTreeMap, HashSet};

/// A line that would name more is cut off with a count.
const MAX_SUBJECTS: usize = 6;

impl Step {
    /// The words before its subject. `is_update` says that it applies a change in place.
    fn verb(&self, is_update: bool) -> &'static str {
        match &self.op {
            Op::Apply(apply) if apply.takes_over.is_some() => "Adopt what exists as",
            Op::Apply(_) if is_update => "Update",
            Op::Apply(_) => "Create",
            Op::Delete { .. } => "Destroy",
            Op::Create {
                withheld: Some(_), ..
            } => "Set",
            Op::Create { .. } => "Add",
            Op::Destroy(_) => "Remove",
            Op::Patch { .. } => "Change",
            Op::Rebind { .. } => "Release, without destroying,",
            Op::Refresh(_) => "Read",
            Op::Await(_) => "Wait until",
            Op::Checkpoint => "Save",
            Op::Pause(_) => "Wait",
            Op::Barrier => "Pass",
        }
    }

    /// What to say as a step of its own begins. `None` if it is not worth a mention.
    pub fn announcement(&self) -> Option<String> {
        (!self.subject.is_empty()).then(|| format!("{} {}", self.verb(false), self.subject))
    }
}

/// The rollout as sentences, in order. Steps of one kind that run side by side share one.
pub fn step_words(plan: &Plan) -> Vec<String> {
    let updates = plan
        .changes
        .iter()
        .filter(|change| change.action == Action::Update);
    let updates: HashSet<&ResourceInstance> = updates.map(|change| &change.address).collect();
    let mut rounds: BTreeMap<usize, Vec<(&str, Vec<&str>)>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for step in plan
        .rollout
        .steps
        .iter()
        .filter(|step| !step.subject.is_empty())
    {
        let verb =
            step.verb(matches!(&step.op, Op::Apply(apply) if updates.contains(&apply.address)));
        if !seen.insert((step.round, verb, &step.subject)) {
            continue;
        }
        let lines = rounds.entry(step.round).or_default();
        match lines.iter_mut().find(|(known, _)| *known == verb) {
            Some((_, subjects)) => subjects.push(&step.subject),
            None => lines.push((verb, vec![&step.subject])),
        }
    }
    let lines = rounds
        .into_values()
        .flatten()
        .map(|(verb, subjects)| format!("{verb} {}.", list_subjects(&subjects)));
    plan.rollout
        .described_steps
        .iter()
        .cloned()
        .chain(lines)
        .collect()
}

/// Several subjects as one.
pub fn list_subjects(subjects: &[impl AsRef<str>]) -> String {
    let subjects: Vec<&str> = subjects.iter().map(AsRef::as_ref).collect();
    let separator = if subjects.iter().any(|subject| subject.contains(' ')) {
        "; "
    } else {
        ", "
    };
    match subjects.split_at_checked(MAX_SUBJECTS - 1) {
        Some((shown, rest)) if rest.len() > 1 => format!(
            "{}{separator}and {} more",
            shown.join(separator),
            rest.len()
        ),
        _ => subjects.join(separator),
    }
}
