//! Autoscaling groups, whose instances keep the security groups that they were launched with.

use super::context::Context;
use super::members::Members;
use super::retirement::{Retirement, Retirements};
use super::switches::MovingEnds;
use super::work::{Milestone, Work, Worklist};
use crate::fields::{integer, items, object, text};
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Edit, Op, Source, Target, list_subjects};
use berm_traffic::StageKind;
use berm_value::Value;
use std::collections::HashMap;

const FLEET: &str = "aws_autoscaling_group";
const TEMPLATE: &str = "aws_launch_template";
/// The arguments of a fleet that name templates, at some depth.
const TEMPLATE_ARGUMENTS: [&str; 2] = ["launch_template", "mixed_instances_policy"];

/// The id of the template that a block of a fleet names, if it is such a block.
fn template_id(block: &Value) -> Option<&str> {
    block.get("version")?;
    text(block, "id").or(text(block, "launch_template_id"))
}

fn names_template(value: &Value, id: &str) -> bool {
    template_id(value) == Some(id) || value.children().any(|(_, child)| names_template(child, id))
}

/// Whether the plan gives the fleet the template's next version. One that says `$Latest` sees no change.
fn follows_version(fleet: &Change) -> bool {
    let mut arguments = TEMPLATE_ARGUMENTS
        .iter()
        .filter_map(|name| fleet.after.get(name));
    fleet.action == Action::Update && arguments.any(|argument| !argument.is_wholly_known())
}

/// The fleets that have instances in a group, and whose change starts no refresh that would replace them.
pub fn idle<'a>(
    context: &Context<'a>,
    members: &Members,
    group: &str,
) -> Vec<&'a ResourceInstance> {
    let templates = members
        .of_group(group)
        .filter(|member| &**member.slot.address.kind() == TEMPLATE);
    let templates: Vec<&str> = templates
        .filter_map(|template| text(&template.value, "id"))
        .collect();
    if templates.is_empty() {
        return Vec::new();
    }
    let mut idle = Vec::new();
    for fleet in context.changes(|kind| kind == FLEET) {
        let has_instances =
            integer(&fleet.before, "desired_capacity").is_some_and(|count| count > 0);
        let rolls = fleet.action.deletes()
            || (follows_version(fleet) && !items(&fleet.after, "instance_refresh").is_empty());
        if has_instances && !rolls && templates.iter().any(|id| names_template(&fleet.before, id)) {
            idle.push(&fleet.address);
        }
    }
    idle
}

/// What lets a group drain that such fleets are in.
pub fn advice(fleets: &[&ResourceInstance]) -> String {
    let names: Vec<String> = fleets.iter().map(ToString::to_string).collect();
    format!(
        "Replace the instances of {}, as an instance refresh does, and apply again.",
        list_subjects(&names)
    )
}

pub fn warning(context: &Context, group: &Retirement) -> Option<Diagnostic> {
    let fleet = group.idle_fleets.first()?;
    let times = if group.successor.is_some() {
        " A group that keeps its name needs that twice."
    } else {
        ""
    };
    let detail = format!(
        "The instances of {fleet} stay in the old {} until they are replaced, and this plan does not replace them. \
         The apply will stop there, with both groups working.{times}",
        group.change.address
    );
    let hint = "Give the fleet an `instance_refresh` block, and the template's `latest_version` as its version.";
    Some(context.located(
        fleet,
        Diagnostic::warning("The old group will not drain by itself", detail).hint(hint),
    ))
}

/// Gives each fleet the version of its template that has the stand-in. Its planned change comes too late for that,
/// since it needs the new group, whose name is free only once the instances have left the old.
pub fn follow_templates(
    context: &Context,
    members: &Members,
    retirements: &Retirements,
    ends: &MovingEnds,
    list: &mut Worklist,
) {
    let mut versions: HashMap<&str, i64> = HashMap::new();
    let mut templates = Vec::new();
    for retirement in retirements.ordered.values() {
        let Some(stand_in) = &retirement.stand_in else {
            continue;
        };
        // Moving a template makes one new version. An earlier apply has moved those that are in the stand-in.
        for (group, new_versions) in [(stand_in.id.as_str(), 0), (retirement.id, 1)] {
            for template in members
                .of_group(group)
                .filter(|member| &**member.slot.address.kind() == TEMPLATE)
            {
                let Some(id) = text(&template.value, "id") else {
                    continue;
                };
                let Some(latest) = integer(&template.value, "latest_version") else {
                    continue;
                };
                let version = versions.entry(id).or_default();
                *version = (*version).max(latest + new_versions);
                templates.push((id, &template.slot, retirement.id));
            }
        }
    }
    if templates.is_empty() {
        return;
    }
    for fleet in context
        .changes(|kind| kind == FLEET)
        .into_iter()
        .filter(|fleet| follows_version(fleet))
    {
        let edits = version_edits(fleet, &versions);
        if edits.is_empty() {
            continue;
        }
        let mut work = Work::new(
            StageKind::Switch,
            format!("{} changes its groups", fleet.address),
        );
        let target = Target {
            address: fleet.address.clone(),
            provider: fleet.provider.clone(),
            source: Source::Stored,
        };
        work.steps.push((
            Op::Patch { target, edits },
            format!("{} over to its template's new version", fleet.address),
        ));
        for (_, template, group) in templates
            .iter()
            .filter(|(id, ..)| names_template(&fleet.before, id))
        {
            // That version exists only once the template has moved.
            work.needs.push(ends.last_turn(&template.to_string()));
            work.provides.push(Milestone::Left((*group).to_owned()));
            work.links.push((*group).to_owned());
        }
        list.push(work);
    }
}

/// The edits that give a fleet these versions of its templates.
fn version_edits(fleet: &Change, versions: &HashMap<&str, i64>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for attribute in TEMPLATE_ARGUMENTS {
        let Some(old) = fleet.before.get(attribute) else {
            continue;
        };
        let value = with_versions(old, versions);
        if value != *old {
            edits.push(Edit::Set {
                attribute: attribute.into(),
                value,
            });
        }
    }
    edits
}

/// A version that is `$Latest` or `$Default` stays as it is.
fn with_versions(value: &Value, versions: &HashMap<&str, i64>) -> Value {
    let is_numbered = text(value, "version").is_some_and(|version| !version.starts_with('$'));
    match template_id(value).and_then(|id| versions.get(id)) {
        Some(version) if is_numbered => {
            let fields = value
                .as_fields()
                .into_iter()
                .flatten()
                .map(|(name, field)| (&**name, field.clone()));
            object(fields.chain([("version", Value::string(version.to_string()))]))
        }
        _ => value.map_children(|child| with_versions(child, versions)),
    }
}
