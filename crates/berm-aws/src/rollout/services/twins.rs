//! Links that the provider tells apart, and that are one in AWS. Deleting the old one would undo the new.
//!
//! Two types may attach one policy to one role, two provider configurations may act for one account, and a target
//! without a port has that of its group.

use super::links::holdings;
use super::survey::Services;
use crate::account_region::AccountRegion;
use crate::fields::{integer, texts};
use crate::rollout::context::Context;
use crate::rollout::parts::{Part, PartHolding, Verdict};
use crate::rollout::shared_kinds::{Link, TARGET_GROUP, Tie};
use berm_address::ProviderConfig;
use futures::future::join_all;
use std::collections::{BTreeSet, HashMap, HashSet};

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
    Account(String),
    /// Its account is not known, so two of these may still be the same.
    Provider(ProviderConfig),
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
        let compare = |(other, _): &(Effect, &PartHolding)| match (&effect.scope, &other.scope) {
            (ours, theirs) if ours == theirs => Likeness::Same,
            (EffectScope::Port(Some(_)), EffectScope::Port(Some(_)))
            | (EffectScope::Account(_), EffectScope::Account(_)) => Likeness::Different,
            _ => Likeness::Unknown,
        };
        others.map(compare).max().unwrap_or(Likeness::Different)
    }
}

/// The account of each provider configuration that has a namesake of a link which another one gives up.
///
/// A configuration whose look-up fails is left out, so its links stay in doubt.
pub async fn look_up_accounts(
    context: &Context<'_>,
    services: &Services<'_>,
) -> HashMap<ProviderConfig, String> {
    let mut providers_by_name: HashMap<String, BTreeSet<ProviderConfig>> = HashMap::new();
    let mut given_up = HashSet::new();
    for (link, holding) in holdings(services) {
        let wanted = holding.wanted.as_ref().map(|(part, _)| part);
        for part in holding.existing.iter().chain(wanted) {
            for Effect { name, scope } in effects(services, link, part) {
                let EffectScope::Provider(provider) = scope else {
                    continue;
                };
                if holding.is_given_up() {
                    given_up.insert(name.clone());
                }
                providers_by_name.entry(name).or_default().insert(provider);
            }
        }
    }
    let mut in_doubt = BTreeSet::new();
    for (name, providers) in providers_by_name {
        if providers.len() > 1 && given_up.contains(&name) {
            in_doubt.extend(providers);
        }
    }
    let look_up = async |provider: ProviderConfig| {
        let account_region = AccountRegion::of_provider(&provider);
        let account = account_region
            .account_id(context.object_reader)
            .await
            .ok()?;
        Some((provider, account))
    };
    let found = join_all(in_doubt.into_iter().map(look_up)).await;
    found.into_iter().flatten().collect()
}

pub fn effects(services: &Services, link: &Link, part: &Part) -> Vec<Effect> {
    let provider = &part.account_region.provider;
    let account = || match services.accounts.get(provider) {
        Some(account) => EffectScope::Account(account.clone()),
        None => EffectScope::Provider(provider.clone()),
    };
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
                            account()
                        },
                    });
                }
            }
        }
        Tie::InlinePolicy { user } => {
            effects.push(Effect {
                name: format!("{user} {} {}", argument(user), argument("name")),
                scope: account(),
            });
        }
        Tie::Feeds { object, item, .. } => {
            let group = services
                .catalogue
                .old
                .find(&TARGET_GROUP, provider, argument(object));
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
