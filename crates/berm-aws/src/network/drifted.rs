//! The network before and after the changes that were made by hand.

use super::aliases::Aliases;
use super::groups::rule_fact;
use super::reader::{Reader, is_relevant};
use super::resource::Resource;
use super::scene::Standing;
use super::translate::translate;
use super::versions::{claims, with_foreign_members};
use crate::rules::Rule;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_engine::Draft;
use berm_traffic::{Claim, Fact};
use foldhash::{HashMap, HashSet};

/// The network as the state had it, and as the refresh of `draft` found it.
///
/// The first lacks the `strays`, which are rules by the id of their group. So a rule that nothing declares counts as
/// a change by hand, however old it is.
pub fn drift_claims<'r>(
    draft: &Draft,
    config: &Config,
    strays: impl Iterator<Item = (&'r str, &'r Rule)>,
) -> Result<[Vec<Claim>; 2], Diagnostic> {
    let mut reader = Reader::new(config, Some(draft.configs));
    let mut found = reader.stored(&draft.plan.prior_state, &|_| true)?;
    for resource in &mut found {
        resource.is_fresh = true;
    }
    let drifted: HashSet<String> = draft
        .plan
        .drift
        .iter()
        .map(|drift| drift.slot().to_string())
        .collect();
    let mut made: Vec<Resource> = found
        .iter()
        .filter(|resource| !drifted.contains(&*resource.name))
        .cloned()
        .collect();
    for drift in draft
        .plan
        .drift
        .iter()
        .filter(|drift| is_relevant(&drift.address.resource.name, &drift.before))
    {
        let resource = reader.resource(&drift.address, drift.before.clone(), false);
        made.push(Resource {
            name: drift.slot().to_string().into(),
            ..resource
        });
    }
    let aliases = Aliases::of(made.iter().chain(&found));
    let found = translate(&found, &aliases).statements;
    let strays: HashSet<Fact> = strays
        .map(|(group, rule)| rule_fact(&aliases, group, rule))
        .collect();
    let present: HashMap<&Fact, &Claim> = found
        .iter()
        .map(|stated| (&stated.claim.fact, &stated.claim))
        .collect();
    let mut made = translate(&made, &aliases).statements;
    made.retain_mut(|stated| {
        if strays.contains(&stated.claim.fact) {
            return false;
        }
        if stated.standing != Standing::Mirror {
            return true;
        }
        match present.get(&stated.claim.fact) {
            // The mirror may have been out of date, but the refresh bears this part of it out.
            Some(claim) => stated.claim.doubt = claim.doubt.clone(),
            // It is no finding that a rule is gone which nothing declared.
            None if matches!(stated.claim.fact, Fact::Rule(_)) => return false,
            None => {}
        }
        true
    });
    Ok([claims(&with_foreign_members(made, &found)), claims(&found)])
}
