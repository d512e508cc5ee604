//! Bounds the states that an apply passes through, for the changes that no rollout orders.
//!
//! Those may happen at any time, so whatever they add or remove is in doubt throughout. The exceptions are a value that
//! one call replaces, and an object that the order of references keeps for as long as anything names it.

use super::scene::{Standing, Statement};
use super::setting::{Setting, setting_of};
use super::versions::Versions;
use berm_address::ResourceInstance;
use berm_plan::{Action, Plan};
use berm_traffic::{Claim, EndKind, Fact, Interface};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::sync::Arc;

/// What a plan does to a resource.
#[derive(Clone, Copy)]
struct Fate {
    action: Action,
    /// Whether the old object is destroyed only after all that used it has changed.
    goes_last: bool,
}

struct Fates(HashMap<String, Fate>);

impl Fates {
    fn of(plan: &Plan) -> Self {
        let mut fates = HashMap::new();
        for change in plan
            .changes
            .iter()
            .filter(|change| !matches!(change.action, Action::NoOp | Action::Forget))
        {
            let stored = plan
                .prior_state
                .object(&change.address, change.deposed.as_ref());
            let is_late_delete = change.deposed.is_some()
                || stored.is_some_and(|object| object.create_before_destroy);
            let goes_last = change.action == Action::CreateThenDelete
                || (change.action == Action::Delete && is_late_delete);
            fates.insert(
                change.slot().to_string(),
                Fate {
                    action: change.action,
                    goes_last,
                },
            );
        }
        Self(fates)
    }

    fn action(&self, source: &str) -> Action {
        self.0.get(source).map_or(Action::NoOp, |fate| fate.action)
    }

    fn activity(&self, source: &str) -> Arc<str> {
        let verb = match self.action(source) {
            Action::Create => "is created",
            Action::Delete => "is destroyed",
            Action::DeleteThenCreate | Action::CreateThenDelete => "is replaced",
            _ => "changes",
        };
        format!("{source} {verb}").into()
    }

    fn in_flux(&self, claim: &Claim, source: &str) -> Claim {
        Claim {
            doubt: Some(self.activity(source)),
            ..claim.clone()
        }
    }
}

/// The network at any moment of the apply, with the facts that are `ordered` still as they were before it.
///
/// The second result says whether anything else changes at all.
pub fn background(plan: &Plan, versions: &Versions, ordered: &HashSet<Fact>) -> (Vec<Claim>, bool) {
    let fates = Fates::of(plan);
    let (before, after) = berm_parallel::join(
        versions.after.len(),
        || by_fact(&versions.before),
        || by_fact(&versions.after),
    );
    let switched = switched_settings(&fates, versions);
    let is_switched =
        |claim: &Claim| setting_of(&claim.fact).is_some_and(|setting| switched.contains(&setting));
    let lasting = &end_names(&versions.before) & &end_names(&versions.after);
    let mut claims = Vec::with_capacity(versions.before.len());
    let mut is_changing = false;
    for stated in &versions.before {
        let claim = &stated.claim;
        let successor = after.get(&claim.fact).copied();
        if ordered.contains(&claim.fact) {
            claims.push(claim.clone());
        } else if let Fact::Interface(interface) = &claim.fact {
            let variants = interface_variants(&fates, stated, interface, &lasting);
            is_changing |= successor.is_none() || variants != [claim.clone()];
            claims.extend(variants);
        } else if let Some(successor) = successor {
            let gap = cause_of_gap(&fates, stated, successor);
            is_changing |= gap.is_some();
            claims.push(gap.map_or_else(|| claim.clone(), |source| fates.in_flux(claim, source)));
        } else {
            is_changing = true;
            let goes_last = fates
                .0
                .get(&*claim.source)
                .is_some_and(|fate| fate.goes_last);
            let stays = is_switched(claim) || (goes_last && is_part_of_object(stated));
            claims.push(if stays {
                claim.clone()
            } else {
                fates.in_flux(claim, &claim.source)
            });
        }
    }
    for stated in &versions.after {
        let claim = &stated.claim;
        if before.contains_key(&claim.fact) || ordered.contains(&claim.fact) {
            continue;
        }
        is_changing = true;
        if let Fact::Interface(interface) = &claim.fact {
            claims.extend(interface_variants(&fates, stated, interface, &lasting));
            continue;
        }
        // Nothing can name a new object before it exists, with all that it is created with.
        let is_ready = is_switched(claim)
            || (fates.action(&claim.source).creates() && is_part_of_object(stated));
        claims.push(if is_ready {
            claim.clone()
        } else {
            fates.in_flux(claim, &claim.source)
        });
    }
    (claims, is_changing)
}

fn by_fact(statements: &[Statement]) -> HashMap<&Fact, &Statement> {
    let pairs = statements.iter().map(|stated| (&stated.claim.fact, stated));
    pairs.collect()
}

/// The resource that takes a fact away for a while, although it holds both before and after.
fn cause_of_gap<'s>(fates: &Fates, before: &'s Statement, after: &'s Statement) -> Option<&'s str> {
    // A resource that takes charge of a VPC's default group, ACL or table first empties it.
    let is_listed = matches!(
        after.claim.fact,
        Fact::Rule(_) | Fact::AclEntry { .. } | Fact::Route { .. }
    );
    let is_default = |address: ResourceInstance| address.kind().starts_with("aws_default_");
    if is_listed
        && fates.action(&after.claim.source).creates()
        && after.claim.source.parse().is_ok_and(is_default)
    {
        return Some(&after.claim.source);
    }
    let source = &*before.claim.source;
    // The fact names the object by its id, and so would differ if that were replaced.
    let is_own_resource = before.standing == Standing::Own && !is_part_of_object(before);
    let has_new_owner =
        after.claim.source != before.claim.source && after.standing != Standing::Mirror;
    let is_given_up = match fates.action(source) {
        Action::Update => has_new_owner && before.standing != Standing::Mirror,
        action => action.deletes() && is_own_resource,
    };
    is_given_up.then_some(source)
}

/// Whether a fact is about the resource's own object, and comes and goes with it.
fn is_part_of_object(stated: &Statement) -> bool {
    match &stated.claim.fact {
        Fact::AclAssociation { .. }
        | Fact::TableAssociation { .. }
        | Fact::TransitPropagation { .. } => false,
        Fact::Route {
            target: berm_traffic::Target::GatewayEndpoint(_),
            ..
        } => false,
        Fact::Rule(_)
        | Fact::AclEntry { .. }
        | Fact::Route { .. }
        | Fact::PrefixListEntry { .. }
        | Fact::MainTable { .. } => stated.standing != Standing::Own || is_default_of_vpc(stated),
        _ => true,
    }
}

fn is_default_of_vpc(stated: &Statement) -> bool {
    let address: Option<ResourceInstance> = stated.claim.source.parse().ok();
    address.is_some_and(|address| super::vpcs::VPCS.contains(&&**address.kind()))
}

/// The settings whose value is replaced in one call: a route's target, a subnet's route table, or the main table.
fn switched_settings(fates: &Fates, versions: &Versions) -> HashSet<Setting> {
    let held = |statements: &[Statement]| -> HashSet<(Setting, Option<Arc<str>>)> {
        let mut held = HashSet::new();
        for stated in statements {
            let Claim { fact, source, .. } = &stated.claim;
            match fact {
                // A VPC always has a main table.
                Fact::MainTable { .. } => {
                    held.extend(setting_of(fact).map(|setting| (setting, None)))
                }
                Fact::Route { .. } | Fact::TableAssociation { .. }
                    if fates.action(source) == Action::Update =>
                {
                    held.extend(setting_of(fact).map(|setting| (setting, Some(source.clone()))));
                }
                _ => {}
            }
        }
        held
    };
    held(&versions.before)
        .intersection(&held(&versions.after))
        .map(|(setting, _)| setting.clone())
        .collect()
}

fn end_names(statements: &[Statement]) -> HashSet<Arc<str>> {
    let interfaces = statements
        .iter()
        .filter_map(|stated| match &stated.claim.fact {
            Fact::Interface(interface) => Some(interface.end.clone()),
            _ => None,
        });
    interfaces.collect()
}

/// The forms that an interface may have meanwhile. An end that is only created or destroyed has no traffic to keep.
fn interface_variants(
    fates: &Fates,
    stated: &Statement,
    interface: &Interface,
    lasting: &HashSet<Arc<str>>,
) -> Vec<Claim> {
    let claim = &stated.claim;
    let action = fates.action(&claim.source);
    if !lasting.contains(&interface.end) {
        return Vec::new();
    }
    if interface.kind == EndKind::GroupMembers {
        // A group that is destroyed first has no members by then.
        return if action == Action::DeleteThenCreate && claim.source == interface.end {
            Vec::new()
        } else {
            vec![claim.clone()]
        };
    }
    if action == Action::DeleteThenCreate {
        return vec![fates.in_flux(claim, &claim.source)];
    }
    let detached = stated
        .supports
        .iter()
        .find(|support| fates.action(support) == Action::DeleteThenCreate);
    vec![detached.map_or_else(|| claim.clone(), |support| fates.in_flux(claim, support))]
}
