//! Answers questions about one network: whether one endpoint reaches another, and what reaches one.

mod answer;
mod endpoint;
mod ways;
mod words;

pub use answer::{Answer, Blocker, Decision, Gate, Verdict, Way};
pub use endpoint::{Endpoint, UnknownEndpoint};

use crate::bulk::{EndSet, Universe, senders_to};
use crate::network::Inventory;
use crate::report::{Builder, Explainer, Findings, Kind, Visibility, families, stray_services};
use crate::{Claim, Fact, Services, Traffic, Unchecked};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Whether `from` can open connections for `services` to `to`.
pub fn reach(
    claims: &[Claim],
    from: &Endpoint,
    to: &Endpoint,
    services: &Services,
) -> Result<Answer, UnknownEndpoint> {
    let (answer, _) = ask(claims, from, to, services)?;
    Ok(answer)
}

/// As [`reach`], but one of the `services` that is open between all the addresses is enough for the answer "open".
pub fn reach_on_any(
    claims: &[Claim],
    from: &Endpoint,
    to: &Endpoint,
    services: &Services,
) -> Result<Answer, UnknownEndpoint> {
    let (mut answer, candidates) = ask(claims, from, to, services)?;
    if answer.verdict != Verdict::Unknown {
        return Ok(answer);
    }
    for services in candidates {
        // Its way may still have a part that is not in the state.
        if reach(claims, from, to, &services)?.verdict == Verdict::Open {
            answer.verdict = Verdict::Open;
            answer.reasons.clear();
            break;
        }
    }
    Ok(answer)
}

/// The answer, and for each family that has any, the services that get through between all the addresses.
fn ask(
    claims: &[Claim],
    from: &Endpoint,
    to: &Endpoint,
    services: &Services,
) -> Result<(Answer, Vec<Services>), UnknownEndpoint> {
    from.check(claims)?;
    to.check(claims)?;
    let inventory = Inventory::of(claims);
    let asked: Vec<_> = [from, to].into_iter().filter_map(Endpoint::range).collect();
    let mut ways = Vec::new();
    let mut is_open = false;
    let mut open_for_all = Vec::new();
    for family in families(&[claims]) {
        let universe = Universe::new(&[claims], family, &inventory, &asked);
        let found = ways::between(
            &universe,
            &from.ends(&universe),
            &to.ends(&universe),
            services,
        );
        if found.ways.is_empty() {
            continue;
        }
        is_open |= found.ways.iter().all(|way| way.verdict == Verdict::Open);
        ways.extend(found.ways);
        if !found.open_for_all.is_empty() {
            open_for_all.push(found.open_for_all);
        }
    }
    ways.sort_by_key(|way| way.verdict);
    let verdict = if is_open {
        Verdict::Open
    } else if ways.iter().all(|way| way.verdict == Verdict::Closed) {
        Verdict::Closed
    } else {
        Verdict::Unknown
    };
    let mut strays = strays(claims, services);
    if verdict == Verdict::Open {
        // A rule only ever adds to what is open.
        strays.retain(|claim| !matches!(claim.fact, Fact::Rule(_)));
    }
    if !strays.is_empty() {
        let sources: BTreeSet<&str> = strays.iter().map(|claim| &*claim.source).collect();
        let reasons = sources
            .iter()
            .map(|source| format!("what {source} belongs to is known only after apply"));
        let answer = Answer {
            verdict: Verdict::Unknown,
            reasons: reasons.collect(),
            ways,
        };
        return Ok((answer, open_for_all));
    }
    let answer = Answer {
        verdict,
        reasons: reasons(verdict, &ways, services),
        ways,
    };
    Ok((answer, open_for_all))
}

/// The claims that may bear on `services` on any way, since it is not known which group, ACL or table they are part of.
fn strays<'c>(claims: &'c [Claim], services: &Services) -> Vec<&'c Claim> {
    claims
        .iter()
        .filter(|claim| stray_services(&claim.fact).is_some_and(|own| own.overlaps(services)))
        .collect()
}

fn reasons(verdict: Verdict, ways: &[Way], asked: &Services) -> Vec<String> {
    let mut reasons = BTreeSet::new();
    match verdict {
        Verdict::Open => {}
        Verdict::Closed if ways.is_empty() => {
            reasons.insert("the two have no addresses of the same family, IPv4 or IPv6".to_owned());
        }
        Verdict::Closed => reasons.extend(
            ways.iter()
                .filter_map(|way| Some(way.blocker.as_ref()?.reason.clone())),
        ),
        Verdict::Unknown => {
            for way in ways {
                reasons.extend(way.doubts.iter().cloned());
                reasons.extend(
                    way.unseen
                        .iter()
                        .map(|part| format!("the state does not show {part}")),
                );
                if way.verdict == Verdict::Closed {
                    let part = if way.services.as_ref() == Some(asked) {
                        "addresses"
                    } else {
                        "protocols and ports"
                    };
                    reasons.insert(format!("it is closed for some of the {part} asked about"));
                }
            }
        }
    }
    reasons.into_iter().collect()
}

/// Everything that can open connections for `services` to `to`.
///
/// What can for certain is in `opens`, and what may is in `unchecked`. A flow's `by` names the rules that allow it.
pub fn reaching(
    claims: &[Claim],
    to: &Endpoint,
    services: &Services,
) -> Result<Traffic, UnknownEndpoint> {
    to.check(claims)?;
    let inventory = Inventory::of(claims);
    let mut report = Builder::default();
    for family in families(&[claims]) {
        // The report is that of a change from the network to itself, in which every end lasts.
        let universe = Universe::new(&[claims, claims], family, &inventory, to.range().as_slice());
        let visibility = Visibility::new(&universe);
        // The way from a range is never wholly in the state, and must not cast doubt on that from a resource.
        let resources: EndSet = (0..).take(universe.resources.len()).collect();
        let mut from_resources = Findings::new(&universe);
        let mut from_others = Findings::new(&universe);
        senders_to(&universe, &to.ends(&universe), |targets, cells| {
            for (allowed, senders) in cells {
                let certain = allowed.certain.and(services);
                let doubtful = allowed.possible.and(services).without(&certain);
                for (kind, services) in [(Kind::Opens, certain), (Kind::MayOpen, doubtful)] {
                    if !services.is_empty() {
                        let senders = visibility.related(&senders, targets);
                        from_resources.add(kind, &services, &senders & &resources, targets);
                        from_others.add(kind, &services, &senders - &resources, targets);
                    }
                }
            }
        });
        let mut findings = from_resources.merged();
        findings.extend(from_others.merged());
        let findings = visibility.without_stand_ins(findings);
        let explainer = Explainer::new(&universe, findings.len());
        report.add(&universe, family, findings, |finding| {
            explainer.explain_standing(finding)
        });
    }
    let mut traffic = report.finish();
    let sources: BTreeSet<&Arc<str>> = strays(claims, services)
        .into_iter()
        .map(|claim| &claim.source)
        .collect();
    for source in sources {
        let reason = "what it belongs to is known only after apply".to_owned();
        traffic.unchecked.push(Unchecked::Resource {
            address: source.clone(),
            reason,
        });
    }
    Ok(traffic)
}
