//! Decides which of the groups that a plan destroys need steps, and which of them must make way for a stand-in.

use super::Course;
use super::context::Context;
use super::fleets;
use super::holdings::Holdings;
use super::memberships::Members;
use super::outsiders::{self, Outsiders};
use super::temporary::{NEXT, is_temporary, owner_of};
use super::work::Worklist;
use crate::account_region::AccountRegion;
use crate::fields::{object, text};
use crate::rules::GROUP;
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Change};
use berm_value::Value;
use std::collections::{BTreeMap, HashMap, HashSet};

const STAND_IN: &str = "-berm-stand-in";
const MAX_NAME_CHARS: usize = 255;

/// A group that goes while something still relies on it.
pub struct Retirement<'a> {
    pub change: &'a Change,
    pub id: &'a str,
    pub place: AccountRegion,
    /// The group that the same instance has afterwards, and its id.
    pub successor: Option<(&'a Change, &'a str)>,
    /// Names are unique in a VPC, so a group whose name is wanted first hands everything to one of these.
    pub stand_in: Option<StandIn>,
    /// Whether a service moves some of its interfaces in its own time.
    pub drains_slowly: bool,
    /// The autoscaling groups whose instances stay in it until someone replaces them.
    pub idle_fleets: Vec<&'a ResourceInstance>,
    /// Whether an earlier apply has made its successor, and nothing is left to move there.
    pub is_vacated: bool,
    /// Whether the plan has seen members outside the state, or has failed to look.
    pub may_have_outsiders: bool,
}

pub struct StandIn {
    pub id: String,
    pub name: String,
    /// Where it is stored, and its arguments. `None` if an earlier apply has made it.
    pub creation: Option<(ResourceInstance, Value)>,
}

#[derive(Default)]
pub struct Retirements<'a> {
    pub ordered: BTreeMap<&'a str, Retirement<'a>>,
    /// The other groups that go. They are destroyed as Terraform would, with all that names them.
    pub loose: BTreeMap<&'a str, &'a Change>,
    /// For the id of each stand-in, that of its group, and whether it has members.
    stand_ins: HashMap<String, (&'a str, bool)>,
}

impl<'a> Retirements<'a> {
    pub async fn of(
        context: &Context<'a>,
        holdings: &Holdings<'a>,
        members: &Members<'a>,
        work: &mut Worklist<'_>,
        review: &mut Review,
        course: &mut Course,
    ) -> Self {
        let vpcs = context
            .changes(|kind| kind == "aws_vpc")
            .into_iter()
            .filter(|change| change.action.deletes());
        let lost_vpcs: HashSet<&str> = vpcs
            .filter_map(|change| text(&change.before, "id"))
            .collect();
        let named = named_by_staying_rules(context, holdings);
        let mut retirements = Self::default();
        let mut candidates = Vec::new();
        for change in context
            .changes(|kind| kind == GROUP)
            .into_iter()
            .filter(|change| change.action.deletes())
        {
            let Some(id) = text(&change.before, "id") else {
                continue;
            };
            // Nothing outlasts its VPC, and the group must be gone before that is.
            if text(&change.before, "vpc_id").is_some_and(|vpc| lost_vpcs.contains(vpc)) {
                retirements.loose.insert(id, change);
                continue;
            }
            let place = AccountRegion::new(&change.provider, &change.before);
            let drains_slowly = members.has_service_in(id);
            candidates.push(Retirement {
                change,
                id,
                place,
                successor: successor(context, change),
                stand_in: None,
                drains_slowly,
                idle_fleets: fleets::idle(context, members, id),
                is_vacated: false,
                may_have_outsiders: false,
            });
        }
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
        let new_names = NewNames::of(context);
        let mut stand_ins: Vec<&Change> = candidates.iter().map(|group| group.change).collect();
        stand_ins.retain(|change| is_temporary(&change.address));
        let found = futures::future::join_all(looking).await;
        let mut unordered = BTreeMap::new();
        for (mut retirement, outsiders) in candidates.into_iter().zip(found) {
            let Retirement { change, id, .. } = retirement;
            let is_awaited =
                members.has_staying_member_in(context, id) || named.staying.contains(id);
            let is_followed = retirement.successor.is_some()
                && (context.destroys_late(change) || named.at_all.contains(id));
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
        // A group that is held keeps its rules, and AWS will not delete a group that one of them names.
        let mut held: Vec<&str> = retirements.ordered.keys().copied().collect();
        while let Some(group) = held.pop() {
            for peer in named.by_going_group.get(group).into_iter().flatten() {
                if let Some(retirement) = unordered.remove(*peer) {
                    held.push(retirement.id);
                    retirements.ordered.insert(retirement.id, retirement);
                }
            }
        }
        for (id, retirement) in unordered {
            retirements.loose.insert(id, retirement.change);
        }
        retirements.choose_stand_ins(context, members, &new_names, work);
        retirements
    }

    fn choose_stand_ins(
        &mut self,
        context: &Context<'a>,
        members: &Members,
        new_names: &NewNames,
        work: &mut Worklist,
    ) {
        // The first release kept a stand-in at the address of its group, so only the name tells.
        let is_stand_in = |group: &&Retirement| {
            text(&group.change.before, "name").is_some_and(|name| name.ends_with(STAND_IN))
        };
        let made_before: Vec<(&str, &Value)> = self
            .ordered
            .values()
            .filter(is_stand_in)
            .map(|group| (group.id, &group.change.before))
            .collect();
        for retirement in self
            .ordered
            .values_mut()
            .filter(|group| new_names.want_name_of(context, group.change))
        {
            let old = &retirement.change.before;
            let arguments = stand_in_arguments(old);
            let name = text(&arguments, "name").unwrap_or_default().to_owned();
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
            self.stand_ins
                .insert(stand_in.id.clone(), (retirement.id, has_members));
            retirement.stand_in = Some(stand_in);
        }
    }

    /// Without steps, a group that is destroyed first loses its rules while it is in use, and AWS then refuses to delete it.
    pub fn refuse_without_steps(&self, context: &Context, members: &Members) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for group in self.ordered.values() {
            let is_in_use = !context.destroys_late(group.change)
                && members.has_staying_member_in(context, group.id);
            if is_in_use || group.stand_in.is_some() {
                let detail = format!(
                    "Terraform's order would cut the traffic of {}, and then fail.",
                    group.change.slot()
                );
                let error = Diagnostic::error("The group cannot go while it is in use", detail);
                let error =
                    error.hint("Change the group in an apply of its own, or pass -advise=false.");
                errors.push(context.located(&group.change.address, error));
            }
        }
        errors
    }

    /// The group that has the members and the rules of `id` once the stand-ins have taken over.
    pub fn meanwhile<'s>(&'s self, id: &'s str) -> &'s str {
        self.ordered
            .get(id)
            .and_then(|group| group.stand_in.as_ref())
            .map_or(id, |stand_in| &stand_in.id)
    }

    pub fn has_stand_in(&self, id: &str) -> bool {
        self.meanwhile(id) != id
    }

    /// The group that takes the place of `id` in the end. That is `id` itself unless it is replaced.
    pub fn finally<'s>(&'s self, id: &'s str) -> &'s str {
        self.ordered
            .get(id)
            .and_then(|group| group.successor)
            .map_or(id, |(_, successor)| successor)
    }

    /// Whether `new` is the successor of `old`, or of the group that `old` stands in for.
    pub fn leads_to(&self, old: &str, new: &str) -> bool {
        let original = self
            .stand_ins
            .get(old)
            .map_or(old, |(original, _)| original);
        old != new && (self.finally(old) == new || self.finally(original) == new)
    }

    /// Whether the rollout destroys the group with this id.
    pub fn is_going(&self, id: &str) -> bool {
        self.ordered.contains_key(id) || self.is_stand_in(id)
    }

    /// Whether it is a stand-in that an earlier apply has made, and may have moved members to.
    pub fn is_old_stand_in(&self, id: &str) -> bool {
        self.ordered.contains_key(id) && self.is_stand_in(id)
    }

    pub fn is_empty_stand_in(&self, id: &str) -> bool {
        self.stand_ins
            .get(id)
            .is_some_and(|(_, has_members)| !has_members)
    }

    pub fn is_stand_in(&self, id: &str) -> bool {
        self.stand_ins.contains_key(id)
    }

    /// Whether the group is only removed, and each of its members moves in a call of the plan's.
    pub fn has_only_known_members(&self, id: &str) -> bool {
        self.ordered.get(id).is_some_and(|group| {
            group.successor.is_none()
                && group.stand_in.is_none()
                && !group.drains_slowly
                && !group.may_have_outsiders
        })
    }
}

/// Whether a stopped swap has made a stand-in for the group. The state may then still show members that have left it,
/// and Terraform's order would have it outlast their move to its successor.
fn is_in_mid_swap(group: &Change, stand_ins: &[&Change]) -> bool {
    stand_ins
        .iter()
        .any(|stand_in| stands_in_for(&stand_in.before, &group.before))
}

fn successor<'a>(context: &Context<'a>, change: &Change) -> Option<(&'a Change, &'a str)> {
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
    /// For each group that goes, those that it names in rules which go only with it.
    by_going_group: HashMap<&'h str, Vec<&'h str>>,
}

fn named_by_staying_rules<'h>(context: &Context, holdings: &'h Holdings) -> Named<'h> {
    let groups = context
        .changes(|kind| kind == GROUP)
        .into_iter()
        .filter(|change| change.action.deletes());
    let going: HashSet<&str> = groups
        .filter_map(|change| text(&change.before, "id"))
        .collect();
    let mut named = Named {
        at_all: HashSet::new(),
        staying: HashSet::new(),
        by_going_group: HashMap::new(),
    };
    for (permission, holding) in &holdings.existing {
        let Some(peer) = permission
            .peer_group()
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
        let is_destroyed = !holding.owners.is_empty()
            && holding.owners.iter().all(|owner| goes_first(owner.leaving));
        if is_destroyed {
            continue;
        }
        if going.contains(permission.group.as_str()) {
            named
                .by_going_group
                .entry(&permission.group)
                .or_default()
                .push(peer);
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

/// Whether a group with these arguments cannot be made while `group` exists.
pub fn collide(arguments: &Value, group: &Value) -> bool {
    let names = text(arguments, "name").zip(text(group, "name"));
    let is_in_same_vpc =
        text(arguments, "vpc_id").is_none_or(|vpc| Some(vpc) == text(group, "vpc_id"));
    names.is_some_and(|(new, old)| new.eq_ignore_ascii_case(old)) && is_in_same_vpc
}

/// Whether `group` was made to hold the place of a group with the name in `arguments`.
pub fn stands_in_for(group: &Value, arguments: &Value) -> bool {
    collide(&stand_in_arguments(arguments), group)
}

/// The arguments of a group that differs from `group` only in its name. That name is fixed, so that any run finds it.
fn stand_in_arguments(group: &Value) -> Value {
    let marks = group.get("name").map(Value::marks).unwrap_or_default();
    let name = text(group, "name")
        .unwrap_or_default()
        .chars()
        .take(MAX_NAME_CHARS - STAND_IN.len());
    let name = Value::string(name.chain(STAND_IN.chars()).collect::<String>()).with_marks(marks);
    let kept = ["description", "vpc_id", "region", "tags"]
        .into_iter()
        .filter_map(|name| Some((name, group.get(name)?.clone())));
    object(kept.chain([("name", name)]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::Marks;

    #[test]
    fn a_stand_in_has_the_tags_and_the_secrecy_of_its_group() {
        let tags = object([("Team", Value::string("shop"))]);
        let group = object([
            ("name", Value::string("app").with_marks(Marks::SENSITIVE)),
            ("tags", tags.clone()),
        ]);
        let stand_in = stand_in_arguments(&group);
        assert_eq!(
            stand_in.get("name"),
            Some(&Value::string("app-berm-stand-in").with_marks(Marks::SENSITIVE))
        );
        assert_eq!(
            stand_in.get("name").map(Value::marks),
            Some(Marks::SENSITIVE)
        );
        assert_eq!(stand_in.get("tags"), Some(&tags));
    }
}
