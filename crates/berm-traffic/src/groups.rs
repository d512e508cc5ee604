//! Security groups: an interface passes what any rule of any of its groups allows. Replies always pass.

use crate::bounds::{Bounds, Truth};
use crate::network::{Network, Topic, holds};
use crate::party::{Address, Appearance, Location, Party, Realm};
use crate::trace::{Hop, Leg, Trace};
use crate::{Claim, Direction, Fact, Peer, Range, Rule, UNKNOWN};

/// What the groups of `party` pass for any peer, apart from the rules that the state shows.
pub(crate) fn baseline(network: &Network, party: &Party, direction: Direction) -> Bounds {
    if direction == Direction::Ingress && !party.takes_connections {
        return Bounds::closed();
    }
    let Some(groups) = &party.groups else {
        return Bounds::open();
    };
    if groups
        .iter()
        .all(|group| network.inventory.is_unseen(group, direction))
    {
        // The whole gate is in another state, so the rest of the path is judged without it.
        return Bounds::open();
    }
    if groups
        .iter()
        .any(|group| network.inventory.is_foreign(group))
    {
        // What the state shows of this gate is only a part, so nothing is closed for certain.
        return Bounds::unknown();
    }
    Bounds::closed()
}

/// The rules that apply to `party`.
pub(crate) fn rules<'s, 'a>(
    network: &'s Network<'a>,
    party: &'s Party,
    direction: Direction,
) -> impl Iterator<Item = (&'a Claim, &'a Rule)> + 's {
    let is_shut = direction == Direction::Ingress && !party.takes_connections;
    let groups = if is_shut { &[] } else { party.group_ids() };
    groups
        .iter()
        .flat_map(move |group| rules_of_group(network, group, direction))
}

pub(crate) fn rules_of_group<'s, 'a>(
    network: &'s Network<'a>,
    group: &'s str,
    direction: Direction,
) -> impl Iterator<Item = (&'a Claim, &'a Rule)> + 's {
    network
        .about(Topic::Filter(direction), group)
        .iter()
        .filter_map(|claim| match &claim.fact {
            Fact::Rule(rule) => Some((*claim, rule)),
            _ => None,
        })
}

/// Whether `other` is the peer of a rule.
pub(crate) fn matches(network: &Network, peer: &Peer, other: &Party) -> Truth {
    let Peer::Group(wanted) = peer else {
        return network.matches_address(peer, &other.location);
    };
    let groups = other.group_ids();
    if &**wanted == UNKNOWN {
        return Truth::Maybe.and((!groups.is_empty()).into());
    }
    if groups.contains(wanted) {
        return Truth::Yes;
    }
    Truth::Maybe.and(groups.iter().any(|group| &**group == UNKNOWN).into())
}

/// Whether `other` is the peer of a rule, for a connection that has this appearance.
pub(crate) fn sees(network: &Network, rule: &Rule, other: &Party, appearance: Appearance) -> Truth {
    match (&rule.peer, rule.direction, appearance.translated) {
        (Peer::Group(_), Direction::Ingress, _) => {
            matches(network, &rule.peer, other).and(appearance.names_sender)
        }
        (Peer::Group(_), Direction::Egress, _) => {
            matches(network, &rule.peer, other).and(appearance.names_target)
        }
        (peer, Direction::Ingress, Some(address)) => matches_translated(network, peer, address),
        (peer, ..) => matches(network, peer, other),
    }
}

/// Whether the address that a NAT gateway has given a packet is the peer of a rule.
pub(crate) fn matches_translated(network: &Network, peer: &Peer, address: Address) -> Truth {
    let gateway = Location {
        realm: Realm::Vpc(None),
        address,
        is_public: Truth::No,
        exists: Truth::Yes,
    };
    network.matches_address(peer, &gateway)
}

/// What the groups of `party` pass to or from `other`.
pub(crate) fn trace<'a>(
    network: &Network<'a>,
    party: &Party,
    direction: Direction,
    other: &Party,
    appearance: Appearance,
    trace: &mut Trace<'a>,
) -> Bounds {
    let mut allowed = baseline(network, party, direction);
    let Some(groups) = &party.groups else {
        return allowed;
    };
    let names: Vec<&str> = groups
        .iter()
        .map(|group| network.inventory.name(group))
        .collect();
    let names = names.join(", ");
    let way = way(direction);
    if allowed.certain.is_all() {
        trace.unseen.insert(if groups.is_empty() {
            "the security groups of a subnet's members".to_owned()
        } else {
            format!("the {way} rules of {names}")
        });
        return allowed;
    }
    let is_partial = !allowed.is_closed();
    let mut claims = Vec::new();
    let mut doubts = Vec::new();
    let mut is_disguised = false;
    for (claim, rule) in rules(network, party, direction) {
        let is_peer = sees(network, rule, other, appearance);
        allowed =
            allowed.or(&Bounds::exactly(rule.services.clone()).given(is_peer.and(holds(claim))));
        let is_unnamed = is_peer == Truth::No && matches(network, &rule.peer, other) != Truth::No;
        is_disguised |= is_unnamed && rule.services.overlaps(&trace.focus);
        if is_peer == Truth::No || !rule.services.overlaps(&trace.focus) {
            continue;
        }
        claims.push(claim);
        if let Peer::PrefixList(list) = &rule.peer {
            claims.extend(entries_holding(network, list, other));
        }
        if is_peer == Truth::Maybe {
            doubts.push(why_uncertain(network, claim, &rule.peer));
        }
    }
    if allowed.certain.covers(&trace.focus) {
        // One rule that holds is enough, so the doubtful ones beside it decide nothing.
        claims.retain(|claim| claim.doubt.is_none());
    } else {
        trace.doubts.extend(doubts);
        if is_partial {
            trace.doubts.extend(
                groups
                    .iter()
                    .filter_map(|group| why_partial(network, group)),
            );
        }
    }
    let refusal = if direction == Direction::Ingress && !party.takes_connections {
        "it takes no connections".to_owned()
    } else {
        why_refused(&names, direction, is_disguised, appearance)
    };
    let gate = format!("{way} rules of {names}");
    let owner = groups.first().map(ToString::to_string);
    trace.push(Hop {
        leg: Leg::Request,
        groups: Some(direction),
        gate,
        owner,
        allowed: allowed.clone(),
        claims,
        refusal,
    });
    allowed
}

/// Why the groups with these `names` pass nothing. `is_disguised` if a rule would match but for the route.
fn why_refused(
    names: &str,
    direction: Direction,
    is_disguised: bool,
    appearance: Appearance,
) -> String {
    let way = way(direction);
    match direction {
        Direction::Ingress if is_disguised && appearance.translated.is_some() => {
            format!("no rule of {names} admits the NAT gateway that it comes through")
        }
        _ if is_disguised => {
            format!("the {way} rule of {names} names a group, which does not match over this route")
        }
        Direction::Ingress => format!("no rule of {names} admits it"),
        Direction::Egress => format!("no rule of {names} lets it out"),
    }
}

pub(crate) fn way(direction: Direction) -> &'static str {
    match direction {
        Direction::Ingress => "inbound",
        Direction::Egress => "outbound",
    }
}

fn entries_holding<'a>(network: &Network<'a>, list: &str, party: &Party) -> Vec<&'a Claim> {
    let holding = network
        .ranges(list)
        .filter(|(_, range)| party.location.address.is_in(*range) != Truth::No);
    holding.map(|(claim, _)| claim).collect()
}

/// Why it is not known whether a party is the `peer` of a rule, an ACL entry or a route.
pub(crate) fn why_uncertain(network: &Network, claim: &Claim, peer: &Peer) -> String {
    let source = &claim.source;
    match peer {
        Peer::PrefixList(list) if &**list != UNKNOWN && network.inventory.is_foreign(list) => {
            format!("the entries of {list} are not in this state")
        }
        Peer::Range(Range::Known(_)) => {
            format!("{source} covers only some of the addresses that the end may have")
        }
        Peer::Range(Range::Unknown(_)) => {
            format!("the range of {source} is known only after apply")
        }
        Peer::PrefixList(_) => {
            format!("it is not known whether the prefix list of {source} holds the end's address")
        }
        Peer::Group(_) => {
            format!("whether the end is in the group that {source} names is known only after apply")
        }
    }
}

fn why_partial(network: &Network, group: &str) -> Option<String> {
    if group == UNKNOWN {
        Some("the end's security groups are known only after apply".to_owned())
    } else if network.inventory.is_foreign(group) {
        Some(format!("{group} may have rules that are not in this state"))
    } else {
        None
    }
}
