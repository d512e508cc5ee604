//! The groups that a plan destroys, each with its successor and its stand-in.

use super::context::Context;
use super::members::Members;
use crate::account_region::AccountRegion;
use crate::fields::{object, text};
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_plan::Change;
use berm_value::Value;
use std::collections::{BTreeMap, HashMap};

pub const STAND_IN: &str = "-berm-stand-in";
const MAX_NAME_CHARS: usize = 255;

/// A group that goes while something still relies on it.
pub struct Retirement<'a> {
    pub change: &'a Change,
    pub id: &'a str,
    pub account_region: AccountRegion,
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
    pub stand_ins: HashMap<String, (&'a str, bool)>,
}

impl<'a> Retirements<'a> {
    /// An error for each group in use that cannot go without steps: it would lose its rules, and AWS then refuse to
    /// delete it.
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

/// Whether a group with these arguments cannot be made while `group` exists.
pub fn collide(arguments: &Value, group: &Value) -> bool {
    let names = text(arguments, "name").zip(text(group, "name"));
    // A VPC that is not given, or not known yet, may be the same.
    let is_in_same_vpc =
        text(arguments, "vpc_id").is_none_or(|vpc| Some(vpc) == text(group, "vpc_id"));
    names.is_some_and(|(new, old)| new.eq_ignore_ascii_case(old)) && is_in_same_vpc
}

/// Whether `group` was made to hold the place of a group with the name in `arguments`.
pub fn stands_in_for(group: &Value, arguments: &Value) -> bool {
    collide(&stand_in_arguments(arguments), group)
}

/// The arguments of a group that differs from `group` only in its name. That name is fixed, so that any run finds it.
pub fn stand_in_arguments(group: &Value) -> Value {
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
