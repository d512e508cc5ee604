//! Sets the rules that each managed group has against those that are declared for it. It asks AWS nothing.

use crate::fields::text;
use crate::rules::{Declared, Group, Rule, is_group, is_rule, owners};
use berm_address::ResourceInstance;
use berm_engine::{Draft, Handle, ObjectReader};
use berm_plan::{Action, Change};
use foldhash::{HashMap, HashMapExt};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

pub struct GroupWithStrays<'p> {
    pub address: &'p ResourceInstance,
    pub id: String,
    pub handle: Handle,
    /// The region that its block sets, in place of the provider's.
    pub region: Option<String>,
    /// The rules that it has and that nothing declares, with their descriptions.
    pub strays: BTreeMap<Rule, String>,
    pub declared: Vec<Declaration<'p>>,
}

pub struct Declaration<'p> {
    pub address: &'p ResourceInstance,
    pub rule: Rule,
    pub is_sensitive: bool,
    /// Whether the group has this rule.
    pub exists: bool,
}

pub fn groups_with_strays<'p>(
    draft: &Draft<'p>,
    object_reader: &ObjectReader,
) -> Vec<GroupWithStrays<'p>> {
    strays_among(draft, object_reader, &|_| true)
}

/// The groups that have stray rules, among those whose id `is_wanted`.
pub fn strays_among<'p>(
    draft: &Draft<'p>,
    object_reader: &ObjectReader,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Vec<GroupWithStrays<'p>> {
    let mut given_up = given_up_rules(draft);
    let mut separate = separate_rules(draft, is_wanted);
    // This reads every stored rule, which a plan without strays need not pay for.
    let owners = LazyCell::new(|| owners(object_reader));
    let mut groups = Vec::new();
    let stored: Vec<&Change> = current_changes(draft)
        .filter(|change| is_group(change.address.kind()))
        .collect();
    let listings = berm_parallel::ahead(&stored, |change| {
        let id = text(&change.before, "id").filter(|id| is_wanted(id))?;
        Some((id.to_owned(), Group::rules_of(&change.before, id)))
    });
    for (change, listing) in listings {
        let Some((id, mut strays)) = listing else {
            continue;
        };
        let config = draft.configs.get(&change.address).unwrap_or(&change.before);
        let is_sensitive = config.deep_marks().is_secret();
        let inline = Group::rules_of(config, &id)
            .into_keys()
            .map(|rule| (&change.address, rule, is_sensitive));
        let mut declared = Vec::new();
        for (address, rule, is_sensitive) in
            separate.remove(&id).into_iter().flatten().chain(inline)
        {
            declared.push(Declaration {
                address,
                exists: strays.contains_key(&rule),
                rule,
                is_sensitive,
            });
        }
        // The provider drops a resource from the state once one of its ranges is revoked. The others are still declared.
        let wanted: BTreeSet<&Rule> = declared
            .iter()
            .map(|declaration| &declaration.rule)
            .collect();
        let leaving = given_up.remove(&id).unwrap_or_default();
        strays.retain(|rule, _| !wanted.contains(rule) && !leaving.contains(rule));
        strays.retain(|rule, _| !owners.contains_key(&(id.clone(), rule.clone())));
        if !strays.is_empty()
            && let Some(handle) = object_reader.at(&change.address)
        {
            let region = draft
                .configs
                .get(&change.address)
                .and_then(|config| text(config, "region"))
                .map(str::to_owned);
            groups.push(GroupWithStrays {
                address: &change.address,
                id,
                handle,
                region,
                strays,
                declared,
            });
        }
    }
    groups
}

fn current_changes<'p>(draft: &Draft<'p>) -> impl Iterator<Item = &'p Change> {
    let changes = draft.plan.changes.iter();
    changes.filter(|change| change.deposed.is_none())
}

/// By group, the stored rules of the resources that the plan changes or destroys.
fn given_up_rules(draft: &Draft) -> HashMap<String, Vec<Rule>> {
    let mut given_up: HashMap<String, Vec<Rule>> = HashMap::new();
    for change in draft
        .plan
        .changes
        .iter()
        .filter(|change| change.action != Action::NoOp && is_rule(change.address.kind()))
    {
        if let Some(declared) = Declared::new(change.address.kind(), &change.before) {
            given_up
                .entry(declared.group)
                .or_default()
                .extend(declared.rules);
        }
    }
    given_up
}

/// By group, the rules that resources of their own declare, each with its resource and whether it is sensitive.
fn separate_rules<'p>(
    draft: &Draft<'p>,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> HashMap<String, Vec<(&'p ResourceInstance, Rule, bool)>> {
    let mut separate: HashMap<String, Vec<(&ResourceInstance, Rule, bool)>> = HashMap::new();
    let rules: Vec<&Change> = current_changes(draft)
        .filter(|change| is_rule(change.address.kind()))
        .collect();
    let declarations = berm_parallel::ahead(&rules, |change| {
        if !is_wanted(text(&change.after, "security_group_id")?) {
            return None;
        }
        Declared::new(change.address.kind(), &change.after)
    });
    for (change, declared) in declarations {
        let Some(declared) = declared else { continue };
        let is_sensitive = change.after.deep_marks().is_secret();
        let rules = declared
            .rules
            .into_iter()
            .map(|rule| (&change.address, rule, is_sensitive));
        separate.entry(declared.group).or_default().extend(rules);
    }
    separate
}
