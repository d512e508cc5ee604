//! Decides which of the groups that a plan destroys need steps, and which of them must make way for a stand-in.

use super::context::Context;
use super::course::Course;
use super::fleets;
use super::holdings::Holdings;
use super::members::Members;
use super::outsiders::{self, Outsiders};
use super::retirement::{
    Retirement, Retirements, STAND_IN, StandIn, collide, stand_in_arguments, stands_in_for,
};
use super::temporary::{NEXT, is_temporary, owner_of};
use super::work::Worklist;
use crate::account_region::AccountRegion;
use crate::fields::text;
use crate::rules::GROUP;
use berm_diagnostic::Diagnostics;
use berm_engine::Review;
use berm_plan::{Action, Change};
use berm_value::Value;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Sorts the groups that the plan destroys into those that need steps, and those that go as Terraform would have it.
pub async fn decide<'a>(
    context: &Context<'a>,
    holdings: &Holdings<'a>,
    members: &Members<'a>,
    work: &mut Worklist<'_>,
    review: &mut Review,
    course: &mut Course,
) -> Retirements<'a> {
    let named = named_by_staying_rules(context, holdings);
    let mut retirements = Retirements::default();
    let candidates = find_candidates(context, members, &mut retirements);
    let found = look_up_outsiders(context, holdings, members, &candidates).await;
    let new_names = NewNames::of(context);
    let mut stand_ins: Vec<&Change> = candidates.iter().map(|group| group.change).collect();
    stand_ins.retain(|change| is_temporary(&change.address));
    let mut unordered = BTreeMap::new();
    for (mut retirement, outsiders) in candidates.into_iter().zip(found) {
        let Retirement { change, id, .. } = retirement;
        let is_awaited = members.has_staying_member_in(context, id) || named.staying.contains(id);
        let is_followed = retirement.successor.is_some()
            && (context.destroys_late(change) || named.at_all.contains(id));
        // A look-up that has failed counts as one that has found some.
        let may_have_outsiders = outsiders
            .as_ref()
            .is_some_and(|found| !matches!(found, Ok(found) if found.is_empty()));
        retirement.may_have_outsiders = may_have_outsiders;
        retirement.is_vacated = retirement
            .successor
            .is_some_and(|(next, _)| !next.action.creates())
            && !may_have_outsiders
            && !members.has_staying_member_in(context, id);
        // A stand-in that is still empty may be about to serve the swap that it was made for.
        let is_ordered = is_awaited
            || is_followed
            || may_have_outsiders
            || is_temporary(&change.address)
            || is_in_mid_swap(change, &stand_ins);
        if let Some(outsiders) = outsiders {
            let is_in_the_way = new_names.want_name_of(context, change);
            Outsiders::judge(
                outsiders,
                context,
                &retirement,
                is_in_the_way,
                is_awaited,
                review,
                course,
            );
        }
        review
            .diagnostics
            .extend(fleets::warning(context, &retirement));
        if is_ordered {
            retirements.ordered.insert(id, retirement);
        } else {
            unordered.insert(id, retirement);
        }
    }
    order_tied_groups(&named, &mut unordered, &mut retirements);
    for (id, retirement) in unordered {
        retirements.loose.insert(id, retirement.change);
    }
    choose_stand_ins(&mut retirements, context, members, &new_names, work);
    retirements
}

/// The groups that the plan destroys and that may need steps. The others go into `retirements` as loose.
fn find_candidates<'a>(
    context: &Context<'a>,
    members: &Members<'a>,
    retirements: &mut Retirements<'a>,
) -> Vec<Retirement<'a>> {
    let vpcs = context
        .changes(|kind| kind == "aws_vpc")
        .into_iter()
        .filter(|change| change.action.deletes());
    let lost_vpcs: HashSet<&str> = vpcs
        .filter_map(|change| text(&change.before, "id"))
        .collect();
    let mut candidates = Vec::new();
    for change in context.destroyed_groups() {
        let Some(id) = text(&change.before, "id") else {
            continue;
        };
        // Nothing outlasts its VPC, and the group must be gone before that is.
        if text(&change.before, "vpc_id").is_some_and(|vpc| lost_vpcs.contains(vpc)) {
            retirements.loose.insert(id, change);
            continue;
        }
        let account_region = AccountRegion::new(&change.provider, &change.before);
        let drains_slowly = members.has_service_in(id);
        candidates.push(Retirement {
            change,
            id,
            account_region,
            successor: successor(context, change),
            stand_in: None,
            drains_slowly,
            idle_fleets: fleets::idle(context, members, id),
            is_vacated: false,
            may_have_outsiders: false,
        });
    }
    candidates
}

/// For each candidate, what uses it outside the state. `None` where that is not looked for.
async fn look_up_outsiders<'a>(
    context: &Context<'a>,
    holdings: &Holdings<'a>,
    members: &Members<'a>,
    candidates: &[Retirement<'a>],
) -> Vec<Option<Result<Outsiders, Diagnostics>>> {
    // Whoever only removes a group means to cut what it allowed. Whoever replaces it, or adds another to its VPC, may
    // not, so its users are looked for.
    let created = context
        .changes(|kind| kind == GROUP)
        .into_iter()
        .filter(|change| change.action == Action::Create);
    let gaining: HashSet<&str> = created
        .filter_map(|change| text(context.after(change), "vpc_id"))
        .collect();
    let looking = candidates.iter().map(async |group| {
        let may_have_heir =
            text(&group.change.before, "vpc_id").is_some_and(|vpc| gaining.contains(vpc));
        if group.successor.is_none() && !may_have_heir {
            return None;
        }
        Some(outsiders::look_up(context, holdings, members, group).await)
    });
    futures::future::join_all(looking).await
}

/// Takes from `unordered` each group that a rule ties to an ordered one.
fn order_tied_groups<'a>(
    named: &Named,
    unordered: &mut BTreeMap<&'a str, Retirement<'a>>,
    retirements: &mut Retirements<'a>,
) {
    // AWS will not delete a group that a rule names, so groups that such a rule ties together need one order.
    let mut held: Vec<&str> = retirements.ordered.keys().copied().collect();
    while let Some(group) = held.pop() {
        for peer in named.ties.get(group).into_iter().flatten() {
            if let Some(retirement) = unordered.remove(*peer) {
                held.push(retirement.id);
                retirements.ordered.insert(retirement.id, retirement);
            }
        }
    }
}

/// Gives a stand-in to each ordered group whose name a new one needs.
fn choose_stand_ins<'a>(
    retirements: &mut Retirements<'a>,
    context: &Context<'a>,
    members: &Members,
    new_names: &NewNames,
    work: &mut Worklist,
) {
    // The first release kept a stand-in at the address of its group, so only the name tells.
    let is_stand_in = |group: &&Retirement| {
        text(&group.change.before, "name").is_some_and(|name| name.ends_with(STAND_IN))
    };
    let made_before: Vec<(&str, &Value)> = retirements
        .ordered
        .values()
        .filter(is_stand_in)
        .map(|group| (group.id, &group.change.before))
        .collect();
    for retirement in retirements
        .ordered
        .values_mut()
        .filter(|group| new_names.want_name_of(context, group.change))
    {
        let old = &retirement.change.before;
        let arguments = stand_in_arguments(old);
        let name = text(&arguments, "name").unwrap_or_default().to_owned();
        // A stopped swap has made it, and AWS would refuse a second group of that name.
        let existing = made_before
            .iter()
            .find(|(_, group)| collide(&arguments, group));
        let stand_in = match existing {
            Some((id, _)) => StandIn {
                id: (*id).to_owned(),
                name,
                creation: None,
            },
            None => {
                let address = work.addresses.beside(&retirement.change.address, NEXT);
                let (_, id) = work.placeholders.add(address.clone(), "id", "sg-");
                StandIn {
                    id: id.to_string(),
                    name,
                    creation: Some((address, arguments)),
                }
            }
        };
        let is_secret = old.get("name").is_some_and(|name| name.marks().is_secret());
        let words = if is_secret {
            format!("\"(sensitive value)\" for {}", retirement.change.address)
        } else {
            format!("{:?}", stand_in.name)
        };
        work.names.insert(stand_in.id.clone(), words);
        let has_members = members.has_staying_member_in(context, &stand_in.id);
        retirements
            .stand_ins
            .insert(stand_in.id.clone(), (retirement.id, has_members));
        retirement.stand_in = Some(stand_in);
    }
}

/// Whether a stopped swap has made a stand-in for the group. The state may then still show members that have left it,
/// and Terraform's order would have it outlast their move to its successor.
fn is_in_mid_swap(group: &Change, stand_ins: &[&Change]) -> bool {
    stand_ins
        .iter()
        .any(|stand_in| stands_in_for(&stand_in.before, &group.before))
}

pub fn successor<'a>(context: &Context<'a>, change: &Change) -> Option<(&'a Change, &'a str)> {
    let next = context.change_of(&owner_of(&change.address))?;
    let id = context.id_after(next)?;
    // A group without `vpc_id` is in the default VPC, before as after.
    let vpc = context
        .after(next)
        .get("vpc_id")
        .filter(|vpc| !vpc.is_null());
    let stays = vpc.is_none_or(|vpc| Some(vpc) == change.before.get("vpc_id"));
    (stays && next.provider == change.provider && Some(id) != text(&change.before, "id"))
        .then_some((next, id))
}

/// The groups that the rules of other groups name.
struct Named<'h> {
    at_all: HashSet<&'h str>,
    /// By a rule that nothing takes away before the group would be destroyed.
    staying: HashSet<&'h str>,
    /// For each group, those that it names or is named by, in a rule which goes only with its group.
    ties: HashMap<&'h str, Vec<&'h str>>,
}

fn named_by_staying_rules<'h>(context: &Context, holdings: &'h Holdings) -> Named<'h> {
    let going: HashSet<&str> = context
        .destroyed_groups()
        .filter_map(|change| text(&change.before, "id"))
        .collect();
    let mut named = Named {
        at_all: HashSet::new(),
        staying: HashSet::new(),
        ties: HashMap::new(),
    };
    for (permission, holding) in &holdings.existing {
        let Some(peer) = permission
            .peer_group()
            // A rule that names its own group goes with it, and so holds nothing up.
            .filter(|peer| *peer != permission.group)
        else {
            continue;
        };
        named.at_all.insert(peer);
        let goes_first = |change: Option<&Change>| {
            change.is_some_and(|change| {
                change.action == Action::Delete && !context.destroys_late(change)
            })
        };
        // A rule without an owner was made by hand, and nothing in the plan takes it away.
        let is_destroyed = !holding.owners.is_empty()
            && holding.owners.iter().all(|owner| goes_first(owner.leaving));
        if is_destroyed {
            continue;
        }
        if going.contains(permission.group.as_str()) {
            named.ties.entry(&permission.group).or_default().push(peer);
            named.ties.entry(peer).or_default().push(&permission.group);
        } else {
            named.staying.insert(peer);
        }
    }
    named
}

/// The groups that the plan creates, by their name in lower case.
struct NewNames<'a>(HashMap<String, Vec<&'a Change>>);

impl<'a> NewNames<'a> {
    fn of(context: &Context<'a>) -> Self {
        let mut names: HashMap<String, Vec<&Change>> = HashMap::new();
        for change in context
            .changes(|kind| kind == GROUP)
            .into_iter()
            .filter(|change| change.action.creates())
        {
            if let Some(name) = text(context.after(change), "name") {
                names
                    .entry(name.to_ascii_lowercase())
                    .or_default()
                    .push(change);
            }
        }
        Self(names)
    }

    /// Whether one of them cannot be made while the group that `old` destroys exists.
    fn want_name_of(&self, context: &Context<'a>, old: &Change) -> bool {
        // A name that is not known yet may be the same, unless the user has said that both groups can exist at once.
        let is_unknown = context
            .written(&old.address, "name")
            .is_some_and(|name| !name.is_known());
        if is_unknown && old.action == Action::DeleteThenCreate {
            return true;
        }
        let name = text(&old.before, "name")
            .unwrap_or_default()
            .to_ascii_lowercase();
        let mut namesakes = self.0.get(&name).into_iter().flatten();
        namesakes
            .any(|new| new.provider == old.provider && collide(context.after(new), &old.before))
    }
}
