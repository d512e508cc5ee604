//! Links that the provider tells apart, and that are one in AWS. Deleting the old one would undo the new.
//!
//! Two types may attach one policy to one role, two provider configurations may act for one account, and a target
//! without a port has that of its group.

use super::links::holdings;
use super::survey::Services;
use crate::fields::{integer, texts};
use crate::rollout::parts::{Part, PartHolding, Verdict};
use crate::rollout::shared_kinds::{Link, TARGET_GROUP, Tie};
use std::collections::HashMap;

/// One thing that a link brings about in AWS.
#[derive(PartialEq)]
pub struct Effect {
    pub name: String,
    scope: EffectScope,
}

/// What else must be equal for two effects of one name to be the same.
#[derive(PartialEq)]
enum EffectScope {
    None,
    /// Two of these may still act for one account.
    Provider(String),
    /// `None` if it is that of a group in another state.
    Port(Option<i64>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    Unknown,
    Same,
}

/// The effects of the links that exist after the plan.
pub struct Lasting<'s>(HashMap<String, Vec<(Effect, &'s PartHolding<'s>)>>);

impl<'s> Lasting<'s> {
    pub fn of(services: &'s Services<'s>) -> Self {
        let mut lasting: HashMap<String, Vec<_>> = HashMap::new();
        for (link, holding) in holdings(services) {
            let stays = holding.is_kept && holding.verdict(true) == Verdict::Stays;
            let kept = if stays {
                holding.existing.as_ref()
            } else {
                None
            };
            let Some(part) = holding.wanted.as_ref().map(|(part, _)| part).or(kept) else {
                continue;
            };
            for effect in effects(services, link, part) {
                lasting
                    .entry(effect.name.clone())
                    .or_default()
                    .push((effect, holding));
            }
        }
        Self(lasting)
    }

    /// How like `effect` is to the likest one of another holding.
    pub fn likeness(&self, effect: &Effect, own: &PartHolding) -> Likeness {
        let others = self
            .0
            .get(&effect.name)
            .into_iter()
            .flatten()
            .filter(|(_, other)| !std::ptr::eq(*other, own));
        let compare =
            |(other, holding): &(Effect, &PartHolding)| match (&effect.scope, &other.scope) {
                (EffectScope::Port(Some(ours)), EffectScope::Port(Some(theirs)))
                    if ours != theirs =>
                {
                    Likeness::Different
                }
                (ours, theirs) if ours == theirs => Likeness::Same,
                // Only a link that the plan makes can be made after the old one has gone.
                _ if holding.wanted.is_some() => Likeness::Unknown,
                _ => Likeness::Different,
            };
        others.map(compare).max().unwrap_or(Likeness::Different)
    }
}

pub fn effects(services: &Services, link: &Link, part: &Part) -> Vec<Effect> {
    let provider = || EffectScope::Provider(part.account_region.provider.to_string());
    let argument = |name: &str| part.text(name).unwrap_or_default();
    let mut effects = Vec::new();
    match link.tie {
        Tie::Uses { object, users, .. } => {
            // The ARN of anything but a policy of AWS's own has the account in it.
            let has_account = !argument(object).contains(":iam::aws:");
            for user in users {
                for name in part
                    .text(user)
                    .into_iter()
                    .chain(texts(&part.arguments, user))
                {
                    let name =
                        format!("{} {name} {}", user.trim_end_matches('s'), argument(object));
                    effects.push(Effect {
                        name,
                        scope: if has_account {
                            EffectScope::None
                        } else {
                            provider()
                        },
                    });
                }
            }
        }
        Tie::InlinePolicy { user } => {
            effects.push(Effect {
                name: format!("{user} {} {}", argument(user), argument("name")),
                scope: provider(),
            });
        }
        Tie::Feeds { object, item, .. } => {
            let group = services.catalogue.old.find(
                &TARGET_GROUP,
                &part.account_region.provider,
                argument(object),
            );
            let own_port = integer(&part.arguments, "port").filter(|port| *port != 0);
            let port = own_port.or(group.and_then(|group| integer(group.value, "port")));
            effects.push(Effect {
                name: format!("{} {}", argument(object), argument(item)),
                scope: EffectScope::Port(port),
            });
        }
    }
    effects
}
