//! The network before and after a plan, and as a state holds it.

use super::aliases::Aliases;
use super::ends::unplaced_attachments;
use super::lost_secrets::LostSecrets;
use super::other_names::{OtherNames, other_names};
use super::reader::{Reader, is_relevant};
use super::resource::Resource;
use super::scene::{Scene, Standing, Statement};
use super::translate::{gather, settle, translate};
use berm_address::ResourceInstance;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_engine::{Draft, Foresight};
use berm_plan::{Action, Change, Plan};
use berm_state::State;
use berm_traffic::{Claim, EndKind, Fact, Family, Unchecked};
use berm_value::Value;
use foldhash::HashSet;
use std::sync::Arc;

#[derive(Default)]
pub struct Versions {
    pub before: Vec<Statement>,
    pub after: Vec<Statement>,
    /// The objects that the refresh found gone.
    pub vanished: Vec<Claim>,
    pub aliases: Aliases,
    /// Those of the version after.
    pub other_names: OtherNames,
    /// The changes that bear on what the state does not show, and so give no facts to compare.
    pub unchecked: Vec<Unchecked>,
}

/// Whether a change may alter traffic. Tags do not.
pub fn touches_network(change: &Change) -> bool {
    let name = &change.address.resource.name;
    let differs = |(attribute, after): (&Arc<str>, &Value)| {
        !attribute.starts_with("tags") && change.before.get(attribute) != Some(after)
    };
    let has_effect = match change.action {
        Action::NoOp | Action::Forget => false,
        Action::Update => change.after.as_fields().into_iter().flatten().any(differs),
        _ => true,
    };
    has_effect
        && name.kind.starts_with("aws_")
        && (is_relevant(name, &change.before) || is_relevant(name, &change.after))
}

impl Versions {
    pub fn of(draft: &Draft, config: &Config, foresight: &Foresight) -> Result<Self, Diagnostic> {
        let plan = draft.plan;
        let mut reader = Reader::new(config, Some(draft.configs));
        let (mut before, mut after) = planned_resources(draft, foresight, &mut reader);
        let planned: HashSet<&ResourceInstance> =
            plan.changes.iter().map(|change| &change.address).collect();
        let untouched = reader.stored(&plan.prior_state, &|address| !planned.contains(address))?;
        before.extend(untouched.iter().cloned());
        after.extend(untouched);
        let vanished = plan
            .drift
            .iter()
            .filter(|drift| drift.action == Action::Delete);
        let vanished: Vec<Resource> = vanished
            .map(|drift| reader.resource(&drift.address, drift.before.clone(), true))
            .collect();
        let aliases = Aliases::of(before.iter().chain(&after));
        let former = Scene::new(&before, &aliases);
        let (before, mut after) = berm_parallel::join(
            before.len(),
            || translate(&before, &aliases),
            || gather(&after, &aliases, Some(&former)),
        );
        settle(&mut after, Some(&before));
        after.drop_pushed_out(!draft.forbids_steps);
        let other_names = other_names(&after);
        let mut unchecked = blind_takeovers(&after);
        unchecked.extend(unplaced_attachments(&before, &after));
        let mut after = after.statements;
        let mut before = with_foreign_members(before.statements, &after);
        let vanished = claims(&translate(&vanished, &aliases).statements);
        let lost_secrets = LostSecrets::of(draft, &mut reader, &aliases)?;
        lost_secrets.hide_in(&mut before);
        lost_secrets.hide_in(&mut after);
        Ok(Self {
            before,
            after,
            vanished,
            aliases,
            other_names,
            unchecked,
        })
    }

    /// Adds what the steps leave in place, or carry over, although no resource of the plan says so.
    pub fn keep(&mut self, mut claims: Vec<Claim>) {
        if claims.is_empty() {
            return;
        }
        let known: HashSet<&Fact> = self.after.iter().map(|stated| &stated.claim.fact).collect();
        claims.retain(|claim| !known.contains(&claim.fact));
        self.after.extend(claims.into_iter().map(unowned));
    }

    /// Takes in a later read of lists that only mirror: what is `gone` from them, and what it has `found` besides.
    pub fn correct_mirrors(&mut self, gone: &HashSet<Fact>, found: Vec<Claim>) {
        for version in [&mut self.before, &mut self.after] {
            version.retain(|stated| {
                stated.standing == Standing::Own || !gone.contains(&stated.claim.fact)
            });
        }
        self.before.extend(found.into_iter().map(unowned));
    }

    /// Takes out facts that the state has and AWS does not, whichever resource states them.
    pub fn forget(&mut self, gone: &HashSet<Fact>) {
        if gone.is_empty() {
            return;
        }
        for version in [&mut self.before, &mut self.after] {
            version.retain(|stated| !gone.contains(&stated.claim.fact));
        }
    }
}

/// The resources of the plan's changes that bear on traffic, before and after.
fn planned_resources(
    draft: &Draft,
    foresight: &Foresight,
    reader: &mut Reader,
) -> (Vec<Resource>, Vec<Resource>) {
    let plan = draft.plan;
    let mut before = Vec::new();
    let mut after = Vec::new();
    let deleted = deleted_vpcs(plan);
    for change in &plan.changes {
        let name = &change.address.resource.name;
        let outcome = foresight.after(change);
        if !name.kind.starts_with("aws_")
            || !(is_relevant(name, &change.before) || is_relevant(name, outcome))
        {
            continue;
        }
        // Destroying one of these only takes it out of the state. It goes with its VPC.
        let outlives = name.kind.starts_with("aws_default_")
            && change.action == Action::Delete
            && crate::fields::text(&change.before, "vpc_id")
                .is_none_or(|vpc| !deleted.contains(vpc));
        if !change.before.is_null() {
            let mut resource =
                reader.resource(&change.address, change.before.clone(), draft.is_refreshed);
            if change.deposed.is_some() {
                resource.name = change.slot().to_string().into();
            }
            if change.action == Action::NoOp && !outcome.is_null() {
                let value = outcome.clone();
                after.push(Resource {
                    value,
                    ..resource.clone()
                });
                before.push(resource);
                continue;
            }
            if change.action == Action::Forget || outlives {
                after.push(resource.clone());
            }
            before.push(resource);
        }
        if !outcome.is_null() && change.action != Action::Forget {
            let is_new = change.action.creates() || change.action == Action::Read;
            after.push(Resource {
                is_new,
                ..reader.resource(
                    &change.address,
                    outcome.clone(),
                    is_new || draft.is_refreshed,
                )
            });
        }
    }
    (before, after)
}

fn unowned(claim: Claim) -> Statement {
    Statement {
        claim,
        standing: Standing::Mirror,
        is_fresh: true,
        supports: Vec::new(),
    }
}

/// The new resources that empty a default group, ACL or table whose contents the state does not show.
fn blind_takeovers(scene: &Scene) -> Vec<Unchecked> {
    let defaults = [
        ("aws_default_security_group", "default_security_group_id"),
        ("aws_default_network_acl", "default_network_acl_id"),
        ("aws_default_route_table", "default_route_table_id"),
    ];
    let mut blind = Vec::new();
    for (kind, attribute) in defaults {
        let seen: HashSet<_> = scene
            .managed(&["aws_vpc"])
            .iter()
            .map(|vpc| scene.id(&vpc.value, attribute))
            .collect();
        for resource in scene.managed(&[kind]) {
            if resource.is_new && !seen.contains(&scene.id(&resource.value, "id")) {
                let reason =
                    "it removes the rules or routes that it finds, and those are not in this state";
                blind.push(Unchecked::Resource {
                    address: resource.name.clone(),
                    reason: reason.to_owned(),
                });
            }
        }
    }
    blind
}

/// A group of another state exists before this one first names it, and so do its members.
pub fn with_foreign_members(mut before: Vec<Statement>, after: &[Statement]) -> Vec<Statement> {
    let known: HashSet<Fact> = before
        .iter()
        .map(|stated| &stated.claim.fact)
        .filter(|fact| is_group_members(fact))
        .cloned()
        .collect();
    let groups: HashSet<_> = known
        .iter()
        .filter_map(|fact| fact.interface()?.groups.as_ref()?.first())
        .collect();
    for stated in after.iter().filter(|stated| {
        is_group_members(&stated.claim.fact) && !known.contains(&stated.claim.fact)
    }) {
        let Fact::Interface(interface) = &stated.claim.fact else {
            continue;
        };
        let Some(group) = interface.groups.as_ref().and_then(|groups| groups.first()) else {
            continue;
        };
        let is_foreign = interface.end == *group;
        // The same goes for the IPv6 addresses of a group's members, before its first rule for IPv6.
        let is_other_family = interface.family == Family::V6 && groups.contains(group);
        if is_foreign || is_other_family {
            before.push(stated.clone());
        }
    }
    before
}

fn is_group_members(fact: &Fact) -> bool {
    fact.interface()
        .is_some_and(|interface| interface.kind == EndKind::GroupMembers)
}

fn deleted_vpcs(plan: &Plan) -> HashSet<&str> {
    let deleted = plan
        .changes
        .iter()
        .filter(|change| change.action.deletes() && &**change.address.kind() == "aws_vpc");
    deleted
        .filter_map(|change| crate::fields::text(&change.before, "id"))
        .collect()
}

pub fn claims(statements: &[Statement]) -> Vec<Claim> {
    statements
        .iter()
        .map(|stated| stated.claim.clone())
        .collect()
}

/// The network that a state holds.
pub fn stored_network(
    state: &State,
    config: &Config,
) -> Result<(Vec<Claim>, OtherNames), Diagnostic> {
    let resources = Reader::new(config, None).stored(state, &|_| true)?;
    let aliases = Aliases::of(resources.iter());
    let scene = translate(&resources, &aliases);
    Ok((claims(&scene.statements), other_names(&scene)))
}
