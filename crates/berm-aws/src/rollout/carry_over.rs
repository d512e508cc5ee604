//! Carries over to a group's successor what the plan itself would leave behind with the old group.

use super::context::Context;
use super::holdings::{Holdings, Wish, Wisher, direction, permissions, rule_words};
use super::members::Members;
use super::permission::Permission;
use super::retirement::{Retirement, Retirements};
use super::temporary::{is_temporary, owner_of};
use super::work::rule_claim;
use crate::fields::{text, without_account};
use crate::network::{Versions, rule_fact};
use crate::rules::{DIRECTIONS, is_group, is_rule};
use berm_address::{ProviderConfig, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Change, Source, Target};
use berm_traffic::{Fact, Peer};
use berm_value::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Carries over rules made by hand, rules whose resources the plan leaves out, and members that it does not change.
pub fn to_successors<'a>(
    context: &Context<'a>,
    retirements: &Retirements<'a>,
    members: &Members,
    holdings: &mut Holdings<'a>,
    versions: &mut Versions,
    review: &mut Review,
) {
    if retirements.ordered.is_empty() {
        return;
    }
    let is_going = |id: &str| retirements.ordered.contains_key(id);
    let groups = current_groups(context);
    // A copy in a stand-in does not outlive what it is a copy of.
    let given_up = given_up_rules(holdings, retirements);
    holdings
        .wanted
        .retain(|permission, _| !permission.groups().any(is_going));
    let untargeted = untargeted_lists(context);
    let is_in_untargeted_list = |permission: &Permission| {
        untargeted.contains(&(permission.group.clone(), direction(&permission.rule)))
    };
    let mut carried = Vec::new();
    let mut by_hand: BTreeMap<ResourceInstance, Vec<String>> = BTreeMap::new();
    for (permission, holding) in &holdings.existing {
        let Some(retirement) = permission
            .groups()
            .find_map(|id| retirements.ordered.get(id))
        else {
            continue;
        };
        let copy = permission.renamed(|id| retirements.finally(id));
        let had_owner = !holding.owners.is_empty();
        // A group that lists its rules has only those.
        let is_listed = groups
            .get(copy.group.as_str())
            .is_some_and(|group| context.enforces(group, direction(&copy.rule)));
        let is_dropped = holdings.is_given_up(permission)
            || (!had_owner && (is_listed || given_up.contains(&copy)));
        // A group without a successor leaves the copy nothing to be in, or to name.
        let has_no_place = copy
            .groups()
            .any(|id| is_going(id) || retirements.loose.contains_key(id));
        let is_left_over =
            !had_owner && is_default_of_failed_create(context, retirements, members, permission);
        if is_dropped || is_left_over || has_no_place || holdings.wanted.contains_key(&copy) {
            continue;
        }
        if !had_owner
            && !holdings.existing.contains_key(&copy)
            && !is_in_untargeted_list(permission)
        {
            let words = rule_words(context, &[permission], holding.details.marks);
            by_hand
                .entry(owner_of(&retirement.change.address))
                .or_default()
                .push(words);
        }
        carried.push((
            copy,
            Wish {
                details: holding.details.clone(),
                by: Wisher::Carried { had_owner },
            },
        ));
    }
    for (address, rules) in by_hand {
        let summary = format!(
            "These rules of {address}, or for it, were made by hand. They would vanish with it, so berm copies them"
        );
        review
            .diagnostics
            .push(hand_made_warning(context, &address, &summary, &rules));
    }
    follow_in_model(context, retirements, &carried, versions);
    holdings.wanted.extend(carried);
}

/// The groups that exist after the plan, by their id or its placeholder.
fn current_groups<'a>(context: &Context<'a>) -> HashMap<&'a str, &'a Change> {
    let mut groups = HashMap::new();
    for change in context.changes(is_group) {
        if change.deposed.is_none() {
            groups.extend(context.id_after(change).map(|id| (id, change)));
        }
    }
    groups
}

/// The rules whose declared owner goes, as they would be among the successors.
fn given_up_rules(holdings: &Holdings, retirements: &Retirements) -> BTreeSet<Permission> {
    let mut rules = BTreeSet::new();
    for (permission, holding) in &holdings.existing {
        let mut owners = holding.owners.iter();
        if owners.any(|owner| owner.leaving.is_some() && !is_temporary(&owner.slot.address)) {
            rules.insert(permission.renamed(|id| retirements.finally(id)));
        }
    }
    rules
}

/// Warns of the rules made by hand in a group that nothing uses, and that is therefore replaced without steps.
pub fn vanishing_rules(
    context: &Context,
    retirements: &Retirements,
    holdings: &Holdings,
) -> Vec<Diagnostic> {
    let mut by_hand: BTreeMap<&ResourceInstance, Vec<String>> = BTreeMap::new();
    for (permission, holding) in holdings
        .existing
        .iter()
        .filter(|(_, holding)| holding.owners.is_empty())
    {
        let Some(group) = retirements.loose.get(permission.group.as_str()) else {
            continue;
        };
        if group.action.is_replace()
            && context
                .written(&group.address, direction(&permission.rule))
                .is_none()
        {
            by_hand.entry(&group.address).or_default().push(rule_words(
                context,
                &[permission],
                holding.details.marks,
            ));
        }
    }
    let mut warnings = Vec::new();
    for (address, rules) in by_hand {
        let summary =
            format!("These rules of {address} were made by hand. They will vanish with it");
        warnings.push(hand_made_warning(context, address, &summary, &rules));
    }
    warnings
}

fn hand_made_warning(
    context: &Context,
    group: &ResourceInstance,
    summary: &str,
    rules: &[String],
) -> Diagnostic {
    let warning = Diagnostic::warning(
        "The group has hand-made rules",
        format!("{summary}:\n\n  {}", rules.join("\n  ")),
    );
    context.located(group, warning.hint("`berm drift` writes them as HCL."))
}

/// A rule resource that the plan leaves out, and whose group, or the one that it names, is replaced.
pub struct Follower {
    pub address: ResourceInstance,
    pub provider: ProviderConfig,
    /// Its stored value, with the ids of the successors.
    pub value: Value,
    pub before: Vec<Permission>,
    pub after: Vec<Permission>,
}

impl Follower {
    pub fn target(&self, source: Source) -> Target {
        Target {
            address: self.address.clone(),
            provider: self.provider.clone(),
            source,
        }
    }
}

pub fn followers(context: &Context, retirements: &Retirements) -> Vec<Follower> {
    if retirements.ordered.is_empty() {
        return Vec::new();
    }
    let mut followers = Vec::new();
    for (address, handle) in
        context.unplanned(|address| is_rule(address.kind()) && !is_temporary(address))
    {
        let value = handle.value().map_children(|field| match field.as_str() {
            Some(text) => {
                let id = without_account(text);
                Value::string(text.replacen(id, retirements.finally(id), 1))
                    .with_marks(field.marks())
            }
            None => field.clone(),
        });
        let before = permissions(address.kind(), handle.value()).unwrap_or_default();
        let after = permissions(address.kind(), &value).unwrap_or_default();
        if before != after {
            followers.push(Follower {
                address,
                provider: handle.provider,
                value,
                before,
                after,
            });
        }
    }
    followers
}

/// The inline lists of the groups that the plan leaves out, by the group's id and the direction.
fn untargeted_lists(context: &Context) -> BTreeSet<(String, &'static str)> {
    let mut lists = BTreeSet::new();
    for (address, handle) in context.unplanned(|address| is_group(address.kind())) {
        let Some((block, id)) = context.block(&address).zip(text(handle.value(), "id")) else {
            continue;
        };
        let written = block.body.names();
        for list in DIRECTIONS {
            if written.iter().any(|name| &**name == list) {
                lists.insert((id.to_owned(), list));
            }
        }
    }
    lists
}

/// AWS lets a new group send anything, and the provider revokes that at once. A create that fails may not get so far.
fn is_default_of_failed_create(
    context: &Context,
    retirements: &Retirements,
    members: &Members,
    permission: &Permission,
) -> bool {
    let Some(Retirement { change, id, .. }) = retirements.ordered.get(permission.group.as_str())
    else {
        return false;
    };
    let stored = context
        .plan()
        .prior_state
        .object(&change.address, change.deposed.as_ref());
    permission.rule.is_default_egress()
        && stored.is_some_and(|object| object.tainted)
        && !members.has_staying_member_in(context, id)
}

/// Makes the network after the plan what it is with the rollout.
fn follow_in_model(
    context: &Context,
    retirements: &Retirements,
    carried: &[(Permission, Wish)],
    versions: &mut Versions,
) {
    let is_going = |id: &str| retirements.ordered.contains_key(id);
    versions.after.retain(|stated| match &stated.claim.fact {
        Fact::Rule(rule) => {
            !is_going(&rule.group) && !matches!(&rule.peer, Peer::Group(peer) if is_going(peer))
        }
        Fact::Interface(interface) => !is_going(&interface.end),
        _ => true,
    });
    for stated in &mut versions.after {
        let Fact::Interface(interface) = &mut stated.claim.fact else {
            continue;
        };
        if let Some(groups) = &mut interface.groups {
            *groups = groups
                .iter()
                .map(|id| retirements.finally(id).into())
                .collect();
            groups.sort();
            groups.dedup();
        }
    }
    let groups = context.changes(is_group).into_iter();
    let groups: HashMap<&str, &Change> = groups
        .filter_map(|group| Some((context.id_after(group)?, group)))
        .collect();
    let claims = carried.iter().map(|(permission, wish)| {
        let group = groups.get(permission.group.as_str());
        let source = group.map_or_else(
            || permission.group.clone(),
            |group| group.address.to_string(),
        );
        rule_claim(
            &source,
            rule_fact(&versions.aliases, &permission.group, &permission.rule),
            &wish.details,
        )
    });
    let claims = claims.collect();
    versions.keep(claims);
}
