//! Reads the groups that the plan has not refreshed, where steps would rely on their stored lists.
//!
//! Those lists mirror the rules of the last read. After `-refresh=false` or `-target`, a swap would otherwise copy a rule
//! that is long gone, or lose one that is new.

use super::context::Context;
use super::course::Course;
use super::holdings::{Holding, Holdings, Wisher, direction, listed};
use super::permission::{Details, Permission};
use super::work::rule_claim;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::text;
use crate::network::{Aliases, Versions, rule_fact};
use crate::rules::{GROUP, is_group};
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::Change;
use berm_traffic::{Claim, Fact, Unchecked};
use berm_value::Value;
use foldhash::{HashSet, HashSetExt};
use std::collections::BTreeMap;

struct Unread<'a> {
    address: String,
    id: String,
    account_region: AccountRegion,
    stored: Value,
    /// `None` if the plan leaves it out.
    change: Option<&'a Change>,
}

/// Makes the rules without an owner those that AWS lists now, for the tactics and for the traffic model.
pub async fn correct(
    context: &Context<'_>,
    holdings: &mut Holdings<'_>,
    versions: &mut Versions,
    review: &mut Review,
    course: &mut Course,
) {
    // A target may bring in a group without the resources of its rules. The refresh has then read all that is needed.
    if context.draft.is_refreshed && context.plan().is_narrowed() {
        for change in context.changes(is_group) {
            if let Some(id) = text(&change.before, "id") {
                let account_region = AccountRegion::new(&change.provider, &change.before);
                let live = listed(id, &change.before, &account_region);
                note_lost_rules(holdings, id, &live.into_iter().collect());
            }
        }
    }
    let groups = relied_on(context, holdings);
    let reading = groups.iter().map(|group| {
        group
            .account_region
            .fetch_if_any(context.object_reader, GROUP, &group.id)
    });
    let mut corrections = Corrections::default();
    for (group, fetched) in groups.iter().zip(futures::future::join_all(reading).await) {
        let live = match fetched {
            Ok(Some(live)) => live,
            Ok(None) => {
                holdings.deleted_groups.insert(group.id.clone());
                review.diagnostics.push(deleted_warning(group));
                // The report rests on the stored group, as if it were still there.
                course.unchecked.push(Unchecked::Resource {
                    address: group.address.as_str().into(),
                    reason: "it no longer exists".to_owned(),
                });
                continue;
            }
            Err(problems) => {
                review.diagnostics.push(unchecked(
                    &format!("which rules {} has", group.address),
                    &problems,
                ));
                let reason = "its rules could not be read".to_owned();
                course.unchecked.push(Unchecked::Resource {
                    address: group.address.as_str().into(),
                    reason,
                });
                continue;
            }
        };
        let live = listed(&group.id, live.value(), &group.account_region);
        let live = live.into_iter().collect();
        corrections.take_in(context, group, live, holdings, &versions.aliases);
    }
    let Corrections { gone, found } = corrections;
    let destroyed: HashSet<&str> = context
        .destroyed_groups()
        .filter_map(|change| text(&change.before, "id"))
        .collect();
    let lasting = found
        .iter()
        .filter(|(permission, _)| !permission.groups().any(|id| destroyed.contains(id)));
    let lasting = lasting.map(|(_, claim)| claim.clone()).collect();
    versions.correct_mirrors(&gone, found.into_iter().map(|(_, claim)| claim).collect());
    versions.keep(lasting);
}

fn deleted_warning(group: &Unread) -> Diagnostic {
    let detail = format!(
        "The state has {} as {}, but AWS has no such group, and this plan does not refresh it.",
        group.address, group.id
    );
    Diagnostic::warning("A security group no longer exists", detail)
        .hint("A plan that refreshes everything takes that into account.")
}

/// How the rules that AWS lists now differ from the stored lists.
#[derive(Default)]
struct Corrections {
    gone: HashSet<Fact>,
    found: Vec<(Permission, Claim)>,
}

impl Corrections {
    /// Compares the `live` rules of a group with its stored ones, and brings `holdings` up to date.
    fn take_in(
        &mut self,
        context: &Context,
        group: &Unread,
        live: BTreeMap<Permission, Details>,
        holdings: &mut Holdings,
        aliases: &Aliases,
    ) {
        // The plan answers for the lists that the configuration declares, with what it has stored of them.
        let is_mirrored = |permission: &Permission| {
            !group
                .change
                .is_some_and(|change| context.enforces(change, direction(&permission.rule)))
        };
        for (permission, _) in listed(&group.id, &group.stored, &group.account_region) {
            let has_owner = holdings
                .existing
                .get(&permission)
                .is_some_and(|holding| !holding.owners.is_empty());
            // Only a rule without an owner is dropped here. `note_lost_rules` sees to the others.
            if is_mirrored(&permission) && !has_owner && !live.contains_key(&permission) {
                holdings.existing.remove(&permission);
                self.gone
                    .insert(rule_fact(aliases, &permission.group, &permission.rule));
            }
        }
        note_lost_rules(holdings, &group.id, &live);
        for (permission, details) in live {
            if is_mirrored(&permission) && !holdings.existing.contains_key(&permission) {
                let fact = rule_fact(aliases, &permission.group, &permission.rule);
                self.found.push((
                    permission.clone(),
                    rule_claim(&group.address, fact, &details),
                ));
                holdings.existing.insert(
                    permission,
                    Holding {
                        details,
                        owners: Vec::new(),
                    },
                );
            }
        }
    }
}

/// A resource that the plan leaves out may have lost its rule since it was read. No step may count on that.
fn note_lost_rules(holdings: &mut Holdings, group: &str, live: &BTreeMap<Permission, Details>) {
    let mut lost = Vec::new();
    for (permission, wish) in holdings.wanted_in(group) {
        if matches!(wish.by, Wisher::Staying) && !live.contains_key(permission) {
            lost.push(permission.clone());
        }
    }
    holdings.unconfirmed.extend(lost);
}

/// The unread groups that may name a group which goes, and those that seem to have a rule which is to be created.
fn relied_on<'a>(context: &Context<'a>, holdings: &Holdings) -> Vec<Unread<'a>> {
    let vpcs: HashSet<&str> = context
        .destroyed_groups()
        .filter_map(|change| text(&change.before, "vpc_id"))
        .collect();
    let mut clashing = HashSet::new();
    for (permission, wish) in &holdings.wanted {
        let is_ownerless = holdings
            .existing
            .get(permission)
            .is_some_and(|holding| holding.owners.is_empty());
        if is_ownerless && matches!(wish.by, Wisher::Resource(_)) {
            clashing.insert(permission.group.as_str());
        }
    }
    let mut groups = Vec::new();
    let mut add = |address: String,
                   account_region: AccountRegion,
                   stored: &Value,
                   change: Option<&'a Change>| {
        let Some(id) = text(stored, "id") else { return };
        if clashing.contains(id) || text(stored, "vpc_id").is_some_and(|vpc| vpcs.contains(vpc)) {
            groups.push(Unread {
                address,
                id: id.to_owned(),
                account_region,
                stored: stored.clone(),
                change,
            });
        }
    };
    if !context.draft.is_refreshed {
        for change in context.changes(is_group) {
            add(
                change.slot().to_string(),
                AccountRegion::new(&change.provider, &change.before),
                &change.before,
                Some(change),
            );
        }
    }
    for (address, handle) in context.unplanned(|address| is_group(address.kind())) {
        add(
            address.to_string(),
            AccountRegion::of(&handle),
            handle.value(),
            None,
        );
    }
    groups
}
