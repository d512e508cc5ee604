//! Judges one stage by what users get through the objects that they use: a role its statements, a listener its targets.

use crate::{Claim, Fact, Id};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::BTreeSet;

/// Pairs of a user and an item.
type Grants<'a> = HashSet<(&'a Id, &'a Id)>;

pub(super) struct UseChecker<'a> {
    kept: Grants<'a>,
    allowed: Grants<'a>,
}

impl<'a> UseChecker<'a> {
    pub fn new(before: &'a [Claim], after: &'a [Claim]) -> Self {
        let (certain_before, possible_before) = grants(before);
        let (certain_after, possible_after) = grants(after);
        Self {
            kept: &certain_before & &certain_after,
            allowed: &possible_before | &possible_after,
        }
    }

    /// The users that may lose what should stay, or gain what they should never have, and have not done so `now`.
    pub fn breached_users(&self, now: &[Claim], during: &[Claim]) -> BTreeSet<Id> {
        let (certain_now, possible_now) = grants(now);
        let (certain, possible) = grants(during);
        let lost = certain_now
            .iter()
            .filter(|grant| self.kept.contains(*grant) && !certain.contains(*grant));
        let gained = possible
            .iter()
            .filter(|grant| !self.allowed.contains(*grant) && !possible_now.contains(*grant));
        lost.chain(gained)
            .map(|(user, _)| (*user).clone())
            .collect()
    }
}

/// What users get for certain, and what they may get.
fn grants(claims: &[Claim]) -> (Grants<'_>, Grants<'_>) {
    let mut offers: HashMap<&Id, Vec<(&Id, bool)>> = HashMap::new();
    for claim in claims {
        if let Fact::Offers { object, item, .. } = &claim.fact {
            offers
                .entry(object)
                .or_default()
                .push((item, claim.doubt.is_none()));
        }
    }
    let mut possible = Grants::default();
    let mut by_setting: HashMap<(&Id, &Id), Grants> = HashMap::new();
    for claim in claims {
        let Fact::Uses {
            user,
            through,
            objects,
        } = &claim.fact
        else {
            continue;
        };
        let mut sure = Grants::default();
        for (item, is_certain) in objects
            .iter()
            .filter_map(|object| offers.get(object))
            .flatten()
        {
            possible.insert((user, item));
            if *is_certain {
                sure.insert((user, item));
            }
        }
        if claim.doubt.is_none() {
            // Of two claims for one setting, either may hold, so only what both give is certain.
            by_setting
                .entry((user, through))
                .and_modify(|other| *other = &*other & &sure)
                .or_insert(sure);
        }
    }
    (by_setting.into_values().flatten().collect(), possible)
}
