//! Splits the pairs of a question into those that get the same answer, and traces each kind.

use super::answer::{Blocker, Gate, Verdict, Way};
use super::words;
use crate::bounds::Bounds;
use crate::bulk::{EndSet, Label, Track, Universe, senders_to};
use crate::network::{Network, Topic};
use crate::report::{Secrets, list};
use crate::trace::{Hop, Leg, Trace};
use crate::{Fact, Family, Services, Target};
use foldhash::{HashMap, HashMapExt};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Beyond this many traces, one sender speaks for all that get the same services through.
const MAX_TRACES: usize = 50_000;

/// A way without its ends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Account {
    verdict: Verdict,
    services: Services,
    gates: Vec<Gate>,
    blocker: Option<Blocker>,
    doubts: Vec<String>,
    unseen: Vec<String>,
}

impl Account {
    /// One traced sender cannot prove that the way is open for the others.
    fn note_sampled(&mut self) {
        if self.verdict == Verdict::Open {
            self.verdict = Verdict::Unknown;
            self.doubts
                .push("there are too many pairs to trace each".to_owned());
        }
    }
}

pub(super) struct Between {
    pub ways: Vec<Way>,
    /// What is open for every pair, be it sensitive or not.
    pub open_for_all: Services,
}

pub(super) fn between(
    universe: &Universe,
    from: &EndSet,
    to: &EndSet,
    asked: &Services,
) -> Between {
    let Some(network) = universe.networks.first() else {
        return Between {
            ways: Vec::new(),
            open_for_all: Services::none(),
        };
    };
    let secrets = Secrets::new(universe);
    let mut found: BTreeMap<Account, Vec<(EndSet, EndSet)>> = BTreeMap::new();
    let mut traces = 0;
    let mut open_for_all = asked.clone();
    senders_to(universe, to, |targets, mut cells| {
        let Some(target) = targets.min().and_then(|number| universe.track(number)) else {
            return;
        };
        let mut from = from.clone();
        // A resource needs no way to itself, unless that is all that is asked.
        if targets.len() == 1
            && matches!(target.label, Label::Resource(_))
            && (from.len() > 1 || to.len() > 1)
        {
            from -= targets;
        }
        let blocked = cells
            .iter()
            .fold(from.clone(), |left, (_, senders)| &left - senders);
        cells.push((Bounds::closed(), blocked));
        let mut accounts: BTreeMap<Account, EndSet> = BTreeMap::new();
        for (allowed, senders) in cells {
            let senders = &senders & &from;
            if !senders.is_empty() {
                open_for_all = open_for_all.and(&allowed.certain);
            }
            let is_sampled = traces > MAX_TRACES;
            let alike = if is_sampled {
                vec![senders]
            } else {
                kinds(universe, &senders)
            };
            for senders in alike {
                let Some(sender) = senders.min().and_then(|number| universe.track(number)) else {
                    continue;
                };
                for (verdict, services) in parts(&allowed, asked) {
                    traces += 1;
                    let Some(trace) = universe.trace(0, sender, target, &services) else {
                        continue;
                    };
                    let mut account = account(network, &secrets, verdict, trace, [sender, target]);
                    if is_sampled {
                        account.note_sampled();
                    }
                    *accounts.entry(account).or_default() |= &senders;
                }
            }
        }
        for (account, senders) in accounts {
            add_pairs(found.entry(account).or_default(), senders, targets);
        }
    });
    let mut ways = Vec::new();
    for (account, pairs) in found {
        for (senders, targets) in pairs {
            ways.push(way(
                universe,
                &secrets,
                network.family,
                account.clone(),
                [&senders, &targets],
                asked,
            ));
        }
    }
    Between { ways, open_for_all }
}

/// Adds the pairs of `senders` and `targets`, in one entry with other targets that have the same senders.
fn add_pairs(pairs: &mut Vec<(EndSet, EndSet)>, senders: EndSet, targets: &EndSet) {
    match pairs.iter_mut().find(|(known, _)| *known == senders) {
        Some((_, others)) => *others |= targets,
        None => pairs.push((senders, targets.clone())),
    }
}

/// An account with its ends, and without what is sensitive.
fn way(
    universe: &Universe,
    secrets: &Secrets,
    family: Family,
    account: Account,
    [senders, targets]: [&EndSet; 2],
    asked: &Services,
) -> Way {
    let Account {
        verdict,
        services,
        gates,
        blocker,
        doubts,
        unseen,
    } = account;
    let hidden = secrets.hidden_ranges(&services, senders, targets);
    let from = list(universe, hidden, senders);
    let to = list(universe, hidden, targets);
    // What the asker has named is no secret to them.
    let is_shown = services == *asked
        || secrets
            .hidden_services(&services, senders, targets)
            .is_empty();
    let services = is_shown.then_some(services);
    Way {
        from,
        to,
        family,
        services,
        verdict,
        gates,
        blocker,
        doubts,
        unseen,
    }
}

/// Splits senders by what may give them a way of their own.
fn kinds(universe: &Universe, senders: &EndSet) -> Vec<EndSet> {
    let mut kinds: HashMap<_, EndSet> = HashMap::new();
    for number in senders.iter() {
        let Some(track) = universe.track(number) else {
            continue;
        };
        let party = track.party(0).map(|party| {
            (
                &party.location.realm,
                party.location.is_public,
                &party.groups,
            )
        });
        kinds
            .entry((party, track.range))
            .or_default()
            .insert(number);
    }
    kinds.into_values().collect()
}

fn parts(allowed: &Bounds, asked: &Services) -> Vec<(Verdict, Services)> {
    let mut parts = vec![
        (Verdict::Open, asked.and(&allowed.certain)),
        (
            Verdict::Unknown,
            asked.and(&allowed.possible).without(&allowed.certain),
        ),
        (Verdict::Closed, asked.without(&allowed.possible)),
    ];
    parts.retain(|(_, services)| !services.is_empty());
    parts
}

fn account(
    network: &Network,
    secrets: &Secrets,
    verdict: Verdict,
    trace: Trace,
    ends: [&Track; 2],
) -> Account {
    let gate = |hop: &Hop| Gate {
        name: hop.gate.clone(),
        is_reply: hop.leg == Leg::Reply,
        decisions: hop
            .claims
            .iter()
            .filter_map(|claim| words::decision(network, secrets, claim))
            .collect(),
    };
    let blocking = if verdict == Verdict::Closed {
        trace.blocker()
    } else {
        None
    };
    let passed = trace
        .hops
        .iter()
        .take_while(|hop| !blocking.is_some_and(|blocking| std::ptr::eq(*hop, blocking)));
    let mut account = Account {
        verdict,
        services: trace.focus.clone(),
        gates: passed.map(gate).collect(),
        blocker: blocking.map(|hop| Blocker {
            gate: gate(hop),
            reason: hop.refusal.clone(),
            address: culprit(network, hop, ends),
        }),
        doubts: Vec::new(),
        unseen: Vec::new(),
    };
    if verdict == Verdict::Unknown {
        account.doubts.extend(trace.doubts);
        if account.doubts.is_empty() {
            account
                .doubts
                .push("it may take one of several ways, and not all of them pass it".to_owned());
        }
    }
    if verdict != Verdict::Closed && !trace.unseen.is_empty() {
        account.verdict = Verdict::Unknown;
        account.unseen.extend(trace.unseen);
    }
    account
}

/// The resource that says no, or else the one that lacks a yes.
fn culprit(network: &Network, hop: &Hop, ends: [&Track; 2]) -> Option<Arc<str>> {
    let denial = hop.claims.iter().find(|claim| {
        matches!(
            claim.fact,
            Fact::AclEntry { allows: false, .. }
                | Fact::Route {
                    target: Target::Blackhole,
                    ..
                }
        )
    });
    let claim = match (denial, &hop.owner) {
        (Some(denial), _) => *denial,
        (None, Some(owner)) => *network.about(Topic::Object, owner).first()?,
        // What belongs to no object, such as a public address, is a matter of the end itself.
        (None, None) => ends.into_iter().find_map(|track| track.claim(0))?,
    };
    Some(claim.source.clone())
}
