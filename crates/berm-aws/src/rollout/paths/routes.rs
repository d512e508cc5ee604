//! Routes and associations. Each is a setting that holds one value, which a single call can exchange.

use super::facts::{Facts, push};
use crate::fields::{flag, integer};
use crate::network::Setting;
use crate::rollout::context::Context;
use crate::rollout::parts::{
    ACL_ASSOCIATION, ACL_ENTRY, ENDPOINT_ROUTE, Part, PartHolding, PartLedger, TABLE_ASSOCIATION,
    Verdict,
};
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_traffic::{Claim, Direction, Peer, Range, StageKind};

/// The arguments by which a part names what AWS will not delete before it.
const HOLDERS: [&str; 7] = [
    "vpc_endpoint_id",
    "route_table_id",
    "network_acl_id",
    "subnet_id",
    "destination_prefix_list_id",
    "transit_gateway_route_table_id",
    "transit_gateway_attachment_id",
];
const REMAKE_REMEDY: &str = "The provider cannot change this route in place. First add routes to the two halves of its \
                             destination, then change it, and then remove those.";

pub fn propose(context: &Context, ledger: &PartLedger, facts: &mut Facts, list: &mut Worklist) {
    for ((kind, ..), holding) in &ledger.holdings {
        if *kind != ACL_ENTRY.name {
            propose_holding(context, holding, facts, list);
        }
    }
}

/// Proposes the work on one part, which runs in whatever order the traffic model finds.
pub fn propose_holding(
    context: &Context,
    holding: &PartHolding,
    facts: &mut Facts,
    list: &mut Worklist,
) {
    let Some(part) = holding
        .existing
        .as_ref()
        .or(holding.wanted.as_ref().map(|(part, _)| part))
    else {
        return;
    };
    let [before, after] = setting_of_part(part, facts, list)
        .map(|setting| facts.at(&setting))
        .unwrap_or_default();
    let is_same = match (&holding.existing, &holding.wanted) {
        // The model knows neither an edge association, nor the default ACL's list of subnets.
        (Some(old), Some((new, _))) if before.is_empty() || after.is_empty() => {
            old.arguments == new.arguments
        }
        _ => before
            .iter()
            .map(|claim| &claim.fact)
            .eq(after.iter().map(|claim| &claim.fact)),
    };
    let verdict = holding.verdict(is_same);
    if verdict == Verdict::Stays {
        let kept: Vec<&Claim> = before
            .into_iter()
            .filter(|old| after.iter().any(|new| new.fact == old.fact))
            .collect();
        return hand_on(context, holding, &kept, list);
    }
    let removed = facts.take_removed(before);
    let added = facts.take_added(after);
    let is_association = [TABLE_ASSOCIATION.name, ACL_ASSOCIATION.name].contains(&part.kind.name);
    // A subnet turns only once all that can be added is there, also where the model cannot see the need.
    let is_new_subnet = part
        .text("subnet_id")
        .is_some_and(|id| list.placeholders.in_text(id).next().is_some());
    let is_turn = is_association && !is_new_subnet;
    let work = match verdict {
        Verdict::Added => holding.add(context, list),
        Verdict::Removed => holding.remove(context, list),
        Verdict::Rewritten | Verdict::Stays => holding.hand_on(context, false, list),
        Verdict::Remade => return remake(context, holding, removed, added, list),
    };
    let Some(mut work) = work else { return };
    if is_turn && verdict == Verdict::Added {
        work.kind = StageKind::Switch;
    }
    work.exchange(removed, added);
    let_go(holding, &mut work);
    push(work, list);
}

/// A part that stays as it is in AWS may still get another owner.
pub fn hand_on(context: &Context, holding: &PartHolding, claims: &[&Claim], list: &mut Worklist) {
    // Terraform's order would take it away for a while, which the steps do not.
    list.handed_on
        .extend(claims.iter().map(|claim| claim.fact.clone()));
    if holding.changes_owner()
        && let Some(work) = holding.hand_on(context, true, list)
    {
        push(work, list);
    }
}

fn remake(
    context: &Context,
    holding: &PartHolding,
    removed: Vec<Claim>,
    added: Vec<Claim>,
    list: &mut Worklist,
) {
    let (Some(mut removal), Some(mut addition)) =
        (holding.remove(context, list), holding.add(context, list))
    else {
        return;
    };
    let freed = Milestone::Freed(removal.activity.clone());
    removal.exchange(removed, Vec::new());
    let_go(holding, &mut removal);
    removal.provides.push(freed.clone());
    if holding
        .existing
        .as_ref()
        .is_some_and(|part| part.kind.name != ACL_ENTRY.name)
    {
        removal.remedy = Some(REMAKE_REMEDY);
    } else {
        removal.remedy = Some(
            "Leave free numbers between the entries of the ACL, or give the changed entry a new number.",
        );
    }
    addition.exchange(Vec::new(), added);
    // AWS has room for one part with this key, so the old one goes first.
    addition.needs.push(freed);
    push(removal, list);
    push(addition, list);
}

/// Says which objects the work frees for their deletion.
pub fn let_go(holding: &PartHolding, work: &mut Work) {
    let Some(old) = &holding.existing else { return };
    for argument in HOLDERS {
        let new = holding
            .wanted
            .as_ref()
            .and_then(|(new, _)| new.text(argument));
        // An object that the successor names too is still in use.
        if let Some(id) = old.text(argument).filter(|id| Some(*id) != new) {
            work.provides.push(Milestone::Unused(id.to_owned()));
        }
    }
}

/// The setting in the traffic model that a part decides.
pub fn setting_of_part(part: &Part, facts: &Facts, list: &Worklist) -> Option<Setting> {
    let id = |argument: &str| part.text(argument).map(|id| list.model_id(id));
    if part.kind.name == TABLE_ASSOCIATION.name {
        return id("subnet_id").map(Setting::Table);
    }
    if part.kind.name == ACL_ASSOCIATION.name {
        return id("subnet_id").map(Setting::Acl);
    }
    if part.kind.name == ACL_ENTRY.name {
        let direction = if flag(&part.arguments, "egress") {
            Direction::Egress
        } else {
            Direction::Ingress
        };
        return Some(Setting::AclEntry(
            id("network_acl_id")?,
            direction,
            integer(&part.arguments, "rule_number")?,
        ));
    }
    let table = id("route_table_id").or_else(|| id("transit_gateway_route_table_id"))?;
    if part.kind.name == ENDPOINT_ROUTE.name {
        return Some(Setting::Route(
            table,
            facts.list_of_endpoint(&id("vpc_endpoint_id")?)?,
        ));
    }
    let destination = match part
        .text("destination_cidr_block")
        .or(part.text("destination_ipv6_cidr_block"))
    {
        Some(range) => Peer::Range(Range::Known(range.parse().ok()?)),
        None => Peer::PrefixList(id("destination_prefix_list_id")?),
    };
    Some(Setting::Route(table, destination))
}
