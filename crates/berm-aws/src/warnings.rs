//! What a plan can say about rules without asking AWS anything.

use crate::drift::groups_with_strays;
use crate::fields::text;
use crate::rollout::Context;
use crate::rules::{DIRECTIONS, is_group, is_rule};
use berm_address::{InstanceKey, Resource, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_engine::{Draft, ObjectReader, Review};
use berm_plan::{Action, Change};
use std::collections::{BTreeSet, HashMap};

pub fn review(context: &Context, review: &mut Review) {
    let Context {
        draft,
        object_reader,
        ..
    } = *context;
    let kept = |wanted: fn(&str) -> bool| {
        let is_kept = move |change: &&Change| {
            wanted(change.address.kind())
                && !matches!(change.action, Action::Delete | Action::Forget)
        };
        draft.plan.changes.iter().filter(is_kept)
    };
    let groups: Vec<&Change> = kept(is_group).collect();
    if groups.is_empty() {
        return;
    }
    review
        .diagnostics
        .extend(mixed_rules(context, &groups, kept(is_rule)));
    let is_settled = review
        .rollout
        .steps
        .iter()
        .all(|step| step.subject.is_empty());
    review
        .diagnostics
        .extend(undeclared(draft, object_reader, &groups, is_settled));
    review
        .diagnostics
        .extend(left_out(draft, object_reader, &groups));
}

/// Whether the group's block lists its rules of this direction, which makes the provider revoke all others.
pub fn is_inline(draft: &Draft, group: &ResourceInstance, egress: bool) -> bool {
    let direction = if egress { DIRECTIONS[1] } else { DIRECTIONS[0] };
    &**group.kind() != crate::rules::GROUP
        || draft
            .configs
            .get(group)
            .and_then(|config| config.get(direction))
            .is_some_and(|rules| !rules.is_null())
}

fn mixed_rules<'p>(
    context: &Context<'p>,
    groups: &[&'p Change],
    rules: impl Iterator<Item = &'p Change>,
) -> Vec<Diagnostic> {
    let by_id: HashMap<&str, &Change> = groups
        .iter()
        .filter_map(|group| Some((context.id_after(group)?, *group)))
        .collect();
    let mut warned = BTreeSet::new();
    let warning = |rule: &'p Change| {
        let group = *by_id.get(text(context.after(rule), "security_group_id")?)?;
        let egress =
            rule.address.kind().contains("egress") || text(&rule.after, "type") == Some("egress");
        (is_inline(context.draft, &group.address, egress) && warned.insert(&group.address)).then(|| {
            let detail = format!(
                "{} lists its rules inline, so each plan shows the rule of {} as removed. Terraform would \
                 revoke it; berm keeps it.",
                group.address, rule.address
            );
            let warning = Diagnostic::warning("A group has both inline and separate rules", detail)
                .hint("Write all its rules in one way.");
            context.located(&rule.address, warning)
        })
    };
    rules.filter_map(warning).collect()
}

fn undeclared(
    draft: &Draft,
    object_reader: &ObjectReader,
    groups: &[&Change],
    is_settled: bool,
) -> Option<Diagnostic> {
    let mut total = 0;
    for group in groups_with_strays(draft, object_reader) {
        // The plan revokes those of an inline list, and of a group that it destroys.
        if groups.iter().any(|kept| kept.address == *group.address) {
            total += group
                .strays
                .keys()
                .filter(|rule| !is_inline(draft, group.address, rule.egress))
                .count();
        }
    }
    let summary = format!(
        "Security groups have {total} rule{} that nothing here declares",
        if total == 1 { "" } else { "s" }
    );
    (total > 0 && is_settled).then(|| Diagnostic::warning(summary, "`berm drift` lists them."))
}

/// Nothing refers to a rule, so a target never brings one in.
fn left_out(draft: &Draft, object_reader: &ObjectReader, groups: &[&Change]) -> Option<Diagnostic> {
    if draft.plan.targets.is_empty() {
        return None;
    }
    let graph = object_reader.graph();
    let planned: BTreeSet<_> = draft
        .plan
        .changes
        .iter()
        .map(|change| &change.address.resource)
        .collect();
    let planned_blocks: BTreeSet<_> = planned.iter().map(|resource| resource.config()).collect();
    let rules = graph
        .nodes()
        .iter()
        .filter_map(|node| Some((node, node.resource()?)));
    let mut names = BTreeSet::new();
    for (node, block) in rules.filter(|(_, block)| is_rule(&block.name.kind)) {
        let nearest = graph.nearest_resources(node.id);
        let is_near = |group: &&&Change| {
            graph
                .resource(&group.address.config())
                .is_some_and(|id| nearest.contains(&id))
        };
        for module in groups
            .iter()
            .filter(is_near)
            .map(|group| &group.address.resource.module)
        {
            // Beside its group, a rule is in the same instance of the module. Elsewhere only its block can be named.
            if module.path() == block.module {
                let rule = Resource {
                    module: module.clone(),
                    name: block.name.clone(),
                };
                let is_targeted = draft
                    .plan
                    .targets
                    .iter()
                    .any(|target| target.contains(&rule.instance(InstanceKey::None)));
                names.extend(
                    (!is_targeted && !planned.contains(&rule)).then(|| format!("  {rule}")),
                );
            } else if !planned_blocks.contains(&block)
                && !draft
                    .plan
                    .targets
                    .iter()
                    .any(|target| target.touches(&block))
            {
                names.insert(format!("  {block}"));
            }
        }
    }
    let names = Vec::from_iter(names);
    let detail = format!(
        "The targets bring in security groups, but not these rules of theirs:\n\n{}",
        names.join("\n")
    );
    (!names.is_empty()).then(|| {
        Diagnostic::warning("Rules left out by -target", detail)
            .hint("Add a -target for each that you need.")
    })
}
