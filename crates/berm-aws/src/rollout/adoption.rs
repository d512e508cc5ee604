//! A rule that a resource declares, and that exists already.

use super::carry_over::followers;
use super::context::Context;
use super::holdings::{Edit, Holdings, permissions, rule_words};
use super::permission::Permission;
use super::retirement::Retirements;
use super::temporary::{is_temporary, rule_id, with_id};
use crate::account_region::AccountRegion;
use crate::fields::text;
use crate::rules::{Declared, Listings, MANY_PEERS, is_group, is_rule};
use berm_address::ResourceInstance;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::Review;
use berm_plan::{Action, Change, Source, Target};
use std::collections::{BTreeSet, HashMap, HashSet};

/// For each rule resource that takes over what exists, how to find that.
pub type Takeovers = HashMap<ResourceInstance, Target>;

/// A rule that is this state's own is handed on. One that someone made by hand is taken over only with `-adopt`.
pub async fn review(
    context: &Context<'_>,
    holdings: &Holdings<'_>,
    retirements: &Retirements<'_>,
    review: &mut Review,
) -> Takeovers {
    let own = Own::of(context);
    let mut takeovers = Takeovers::new();
    let mut listings = Listings::new();
    for Edit { change, after, .. } in &holdings.edits {
        let after = after.as_deref().unwrap_or_default();
        let present: Vec<&Permission> = after
            .iter()
            .filter(|permission| holdings.existing.contains_key(permission))
            .collect();
        // A rule that is changed in place keeps its id, so it takes over nothing. Where it would have to, it is replaced.
        if present.is_empty() || change.action == Action::Update {
            continue;
        }
        let mut by_hand = present.clone();
        by_hand.retain(|permission| !own.includes(permission, holdings, retirements));
        // If the create is in doubt, an earlier run of berm may be what has made the rule.
        if !by_hand.is_empty()
            && !context.adopt
            && !context.object_reader.is_in_doubt(&change.address)
        {
            review.diagnostics.push(clash(context, change, &by_hand));
            continue;
        }
        let is_whole_import =
            present.len() == after.len() && can_import(change, &present, holdings);
        let account_region = AccountRegion::new(&change.provider, context.after(change));
        let source = if &**change.address.kind() == MANY_PEERS && !is_whole_import {
            Source::Described(with_id(
                context.after(change),
                rule_id(&format!("{after:?}")),
            ))
        } else {
            let Some(id) = review
                .diagnostics
                .take(import_id(context, holdings, change, &account_region, &mut listings).await)
            else {
                continue;
            };
            if is_whole_import {
                review
                    .imports
                    .insert(change.address.clone(), account_region.import_id(&id));
                continue;
            }
            Source::Imported(account_region.import_id(&id))
        };
        takeovers.insert(
            change.address.clone(),
            Target {
                address: change.address.clone(),
                provider: change.provider.clone(),
                source,
            },
        );
    }
    takeovers.extend(of_followers(context, holdings, retirements, &mut listings).await);
    takeovers
}

/// Whether an ordinary import can take over these rules, which are all that the resource declares.
fn can_import(change: &Change, rules: &[&Permission], holdings: &Holdings) -> bool {
    // An import shows its id, and that of this type spells out the rule's ports and sources.
    let has_secret_id =
        &**change.address.kind() == MANY_PEERS && change.after.deep_marks().is_secret();
    // A former owner must let go first, which only steps can arrange.
    let has_owner = |permission: &&Permission| {
        let holding = holdings.existing.get(permission);
        holding.is_some_and(|holding| !holding.owners.is_empty())
            || holdings.unlisted.contains_key(permission)
    };
    let group = change.after.get("security_group_id");
    change.action == Action::Create
        && !has_secret_id
        && !rules.iter().any(has_owner)
        && group.is_some_and(berm_value::Value::is_known)
}

/// The takeovers of rule resources that the plan leaves out, and that follow their group to its successor.
async fn of_followers(
    context: &Context<'_>,
    holdings: &Holdings<'_>,
    retirements: &Retirements<'_>,
    listings: &mut Listings,
) -> Takeovers {
    let mut takeovers = Takeovers::new();
    // A rule that has a single peer is stored with its id, which only AWS knows if an earlier apply has made the rule.
    for follower in followers(context, retirements) {
        let kind = follower.address.kind();
        let exists = follower
            .after
            .iter()
            .all(|permission| holdings.existing.contains_key(permission));
        let Some(declared) = Declared::new(kind, &follower.value) else {
            continue;
        };
        if &**kind == MANY_PEERS || !exists {
            continue;
        }
        let account_region = AccountRegion::new(&follower.provider, &follower.value);
        // Without the id it stays a temporary object, which the plan that takes the resource in hands on.
        if let Ok(id) = declared
            .import_id(context.object_reader, &account_region, listings)
            .await
        {
            takeovers.insert(
                follower.address.clone(),
                follower.target(Source::Imported(account_region.import_id(&id))),
            );
        }
    }
    takeovers
}

async fn import_id(
    context: &Context<'_>,
    holdings: &Holdings<'_>,
    change: &Change,
    account_region: &AccountRegion,
    listings: &mut Listings,
) -> Result<String, Diagnostics> {
    let kind = change.address.kind();
    let after = context.foresight.after(change);
    // A resource of the same type knows the rule's id.
    for permission in permissions(kind, after).unwrap_or_default() {
        let owners = holdings
            .existing
            .get(&permission)
            .into_iter()
            .flat_map(|holding| &holding.owners);
        let mut former = owners
            .filter_map(|owner| owner.leaving)
            .filter(|former| former.address.kind() == kind);
        if let Some(id) = former.find_map(|former| text(&former.before, "id")) {
            return Ok(id.to_owned());
        }
    }
    let unknown = || {
        Diagnostic::error(
            "Cannot take the rule over",
            format!("The group of {} is not known.", change.address),
        )
    };
    Declared::new(kind, after)
        .ok_or_else(unknown)?
        .import_id(context.object_reader, account_region, listings)
        .await
}

/// What shows a rule to be this state's own, and not one made by hand.
struct Own {
    /// The rules of the resources that the refresh has dropped, as it does when only one of their sources is gone.
    dropped: BTreeSet<Permission>,
    /// The groups that come from a temporary address.
    made_by_rollout: HashSet<String>,
}

impl Own {
    fn of(context: &Context) -> Self {
        let vanished = context
            .plan()
            .drift
            .iter()
            .filter(|drift| drift.action == Action::Delete && is_rule(drift.address.kind()));
        let groups = context
            .changes(is_group)
            .into_iter()
            .filter(|change| change.moved_from.as_ref().is_some_and(is_temporary));
        Self {
            dropped: vanished
                .filter_map(|drift| permissions(drift.address.kind(), &drift.before))
                .flatten()
                .collect(),
            made_by_rollout: groups
                .filter_map(|change| text(&change.before, "id"))
                .map(str::to_owned)
                .collect(),
        }
    }

    fn includes(
        &self,
        permission: &Permission,
        holdings: &Holdings,
        retirements: &Retirements,
    ) -> bool {
        let holding = holdings.existing.get(permission);
        let mut owners = holding.into_iter().flat_map(|holding| &holding.owners);
        if holdings.is_given_up(permission) || owners.any(|owner| is_temporary(&owner.slot.address))
        {
            return true;
        }
        // While a group and its predecessor both exist, the rollout between them is what has filled it.
        let is_successor = |id: &str| {
            retirements
                .ordered
                .values()
                .any(|group| group.successor.is_some_and(|(_, next)| next == id))
        };
        self.dropped.contains(permission)
            || permission
                .groups()
                .any(|id| self.made_by_rollout.contains(id) || is_successor(id))
    }
}

fn clash(context: &Context, change: &Change, clashes: &[&Permission]) -> Diagnostic {
    let address = &change.address;
    let rules = rule_words(context, clashes, change.after.deep_marks());
    let group = match change.after.get("security_group_id") {
        Some(id) if !id.marks().is_secret() => format!(" {}", id.as_str().unwrap_or_default()),
        _ => String::new(),
    };
    let detail = format!(
        "{address} declares what its group{group} already has: {rules}. AWS would refuse it."
    );
    let error = Diagnostic::error("The rule exists already", detail)
        .hint("Pass -adopt to take it over as it is.");
    context.located(address, error)
}
