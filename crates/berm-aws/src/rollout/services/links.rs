//! What attachments, targets and inline policies tie together, as facts and as the order of work.

use super::catalogue::{Object, PlanSide, offers, uses};
use super::statements::statements;
use super::survey::{Services, push};
use crate::fields::texts;
use crate::rollout::parts::{Part, PartHolding};
use crate::rollout::shared_kinds::{LINKS, Link, POLICY, SharedKind, Tie};
use crate::rollout::temporary::number_for;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_traffic::{Claim, Fact};
use std::collections::HashSet;
use std::time::Duration;

/// IAM is eventually consistent, and no read shows when a change is in force everywhere.
pub const IAM_DELAY: Duration = Duration::from_secs(10);

pub fn holdings<'s, 'a>(
    services: &'s Services<'a>,
) -> impl Iterator<Item = (&'static Link, &'s PartHolding<'a>)> {
    let link_of = |kind: &str| LINKS.iter().find(|link| link.part.name == kind);
    services
        .ledger
        .holdings
        .iter()
        .filter_map(move |((kind, ..), holding)| Some((link_of(kind)?, holding)))
}

/// The labels of the old objects that a link gives to a user.
pub fn used_objects(services: &Services) -> impl Iterator<Item = String> {
    let of_users = holdings(services).filter(|(link, _)| matches!(link.tie, Tie::Uses { .. }));
    of_users.filter_map(|(link, holding)| {
        Some(
            link.object(holding.existing.as_ref()?, &services.catalogue.old)?
                .label
                .clone(),
        )
    })
}

/// The labels of the objects with which the state registers a target, before the plan or after it.
pub fn objects_with_targets(services: &Services) -> HashSet<String> {
    let catalogue = &services.catalogue;
    let mut labels = HashSet::new();
    for (link, holding) in holdings(services) {
        if !matches!(link.tie, Tie::Feeds { .. }) {
            continue;
        }
        if let Some(part) = &holding.existing
            && let Some(object) = link.object(part, &catalogue.old)
        {
            labels.insert(object.label.clone());
        }
        if let Some((part, _)) = &holding.wanted
            && let Some(object) = link.object(part, &catalogue.new)
        {
            labels.insert(object.label.clone());
        }
    }
    labels
}

impl Link {
    /// The kind of object that it names, and its argument that does.
    pub fn shared(&self) -> Option<(&'static SharedKind, &'static str)> {
        match self.tie {
            Tie::Uses { kind, object, .. } | Tie::Feeds { kind, object, .. } => {
                Some((kind, object))
            }
            Tie::InlinePolicy { .. } => None,
        }
    }

    pub fn object<'s, 'a>(&self, part: &Part, side: &'s PlanSide<'a>) -> Option<&'s Object<'a>> {
        let (kind, argument) = self.shared()?;
        side.find(kind, &part.account_region.provider, part.text(argument)?)
    }

    /// `label` is that of the part's object, if the plan has that.
    pub fn claims(&self, part: &Part, label: Option<&str>) -> Vec<Claim> {
        let through = format!("{:?}", part.key());
        let mut claims = Vec::new();
        match self.tie {
            Tie::Uses { object, users, .. } => {
                let object = label.or(part.text(object)).unwrap_or_default();
                for argument in users {
                    for name in part
                        .text(argument)
                        .into_iter()
                        .chain(texts(&part.arguments, argument))
                    {
                        claims.push(uses(&user_label(part, argument, name), &through, &[object]));
                    }
                }
                // Of an object in another state, only that it is the same one can be told.
                if label.is_none() {
                    claims.push(offers(object, &through, object));
                }
            }
            Tie::Feeds { object, item, .. } => {
                let object = label.or(part.text(object)).unwrap_or_default();
                claims.extend(part.text(item).map(|item| offers(object, &through, item)));
            }
            Tie::InlinePolicy { user } => {
                claims.extend(
                    part.text(user)
                        .map(|name| uses(&user_label(part, user, name), &through, &[&through])),
                );
                claims.extend(
                    statements(part.arguments.get("policy"))
                        .iter()
                        .map(|item| offers(&through, &through, item)),
                );
            }
        }
        claims
    }

    /// Orders the work that adds a link to the object with this label.
    pub fn takes_up(&self, label: &str, work: &mut Work) {
        match self.tie {
            // A group is ready only with its targets. Any other link needs its object first.
            Tie::Feeds { .. } => work.provides.push(Milestone::Ready(label.to_owned())),
            _ => work.needs.push(Milestone::Ready(label.to_owned())),
        }
        work.links.push(label.to_owned());
    }

    /// Orders the work that removes a link to the object with this label.
    pub fn lets_go(&self, services: &Services, label: Option<&str>, work: &mut Work) {
        let Some(label) = label else { return };
        // The old link serves until its copy on the stand-in exists.
        if services.stand_ins.contains_key(label) {
            work.needs.push(Milestone::Ready(label.to_owned()));
        }
        if let Some(stand_in) = services.as_stand_in(label) {
            work.needs.extend(stand_in.relief());
        }
        // A group keeps its targets for as long as a listener forwards to it.
        if matches!(self.tie, Tie::Feeds { .. }) {
            work.needs.push(Milestone::Left(label.to_owned()));
        }
        work.provides.push(Milestone::Unused(label.to_owned()));
        work.links.push(label.to_owned());
    }

    pub fn push<'c>(
        &self,
        mut work: Work,
        claims: impl Iterator<Item = &'c Claim>,
        list: &mut Worklist,
    ) {
        for claim in claims {
            match &claim.fact {
                Fact::Uses { user: link, .. } | Fact::Offers { object: link, .. } => {
                    work.links.push(link.to_string())
                }
                _ => {}
            }
        }
        if self.shared().is_none_or(|(kind, _)| kind.is(&POLICY)) && !work.adds.is_empty() {
            work.settles = Some(IAM_DELAY);
        }
        if self.counts_against_role {
            count_against_quota(&mut work);
        }
        push(work, list);
    }
}

fn count_against_quota(work: &mut Work) {
    let added = work.adds.iter().map(|claim| (&claim.fact, 1));
    for (fact, load) in added.chain(work.removes.iter().map(|fact| (fact, -1))) {
        if let Fact::Uses { user, .. } = fact {
            work.role_room = Some((user.to_string(), load));
        }
    }
}

/// A role, a user, a group or a listener in words that hold no secret.
fn user_label(part: &Part, argument: &str, name: &str) -> String {
    let noun = argument.trim_end_matches("_arn").trim_end_matches('s');
    let is_secret = part
        .arguments
        .get(argument)
        .is_some_and(|value| value.deep_marks().is_secret());
    let name = if is_secret {
        format!("(sensitive name {})", number_for(name) % 1000)
    } else {
        name.to_owned()
    };
    match &part.account_region.provider.alias {
        Some(alias) => format!("the {noun} {name} of aws.{alias}"),
        None => format!("the {noun} {name}"),
    }
}
