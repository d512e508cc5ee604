//! The whole story of one change: the chain back to its first cause, and all that it sets off.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use berm_address::ResourceInstance;
use berm_diagnostic::Span;

use crate::blame::{Finding, Origin};
use crate::causes::Causes;
use crate::changed::Seen;
use crate::words;

/// Why something changes, and what follows from it. It names arguments and places, and holds no value.
pub struct Explanation {
    pub subject: Statement,
    /// From the nearest to the first.
    pub causes: Vec<Statement>,
    /// A tree, each effect directly after the one that sets it off or after that one's earlier effects.
    pub effects: Vec<Effect>,
}

pub struct Statement {
    pub text: String,
    pub place: Option<Span>,
}

pub struct Effect {
    /// 0 for what the subject itself sets off.
    pub depth: usize,
    pub statement: Statement,
}

/// A change, or all that one reference sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trigger {
    Change(usize),
    AnyOf(*const Seen),
}

/// What each trigger sets off: further triggers and, for a change, the finding that blames it.
struct Consequences(HashMap<Trigger, Vec<(Trigger, usize)>>);

impl Causes<'_> {
    /// One for each address that the plan changes. A change that several of them set off is listed under the first.
    pub fn explain(&mut self, addresses: &[&ResourceInstance]) -> Vec<Explanation> {
        let consequences = self.consequences();
        let mut listed = HashSet::new();
        let changes = &self.tracer.changes;
        let changes: Vec<usize> = addresses
            .iter()
            .filter_map(|address| changes.by_address.get(address).copied())
            .collect();
        let each = changes.into_iter().map(|at| Explanation {
            subject: Statement {
                text: self.subject((at, 0), 0),
                place: self.place(at),
            },
            causes: self.chain(at),
            effects: self.effects(at, &consequences, &mut listed),
        });
        each.collect()
    }

    fn place(&self, at: usize) -> Option<Span> {
        let resource = &self.tracer.changes.get(at).address.resource;
        Some(
            self.tracer
                .config
                .module(&resource.module.path())?
                .resources
                .get(&resource.name)?
                .span
                .clone(),
        )
    }

    fn chain(&mut self, at: usize) -> Vec<Statement> {
        let mut statements = Vec::new();
        let mut link = (at, 0);
        for left in (0..=self.end(link).1).rev() {
            let findings = self.findings(link.0);
            let Some(finding) = findings.get(link.1) else {
                break;
            };
            statements.extend(self.way(finding));
            let because = |text| format!("because {text}");
            let next = if left > 0 { self.next(link) } else { None };
            match next {
                Some((next, others)) => {
                    statements.push(Statement {
                        text: because(self.subject(next, others)),
                        place: self.place(next.0),
                    });
                    link = next;
                }
                None => statements.extend(words::origin(finding).map(|why| Statement {
                    text: because(why),
                    place: None,
                })),
            }
        }
        statements
    }

    /// The argument of a finding, and the values through which the change reaches it.
    fn way(&self, finding: &Finding) -> Vec<Statement> {
        let Some((argument, place)) = finding.argument.as_ref().zip(finding.place.as_ref()) else {
            return Vec::new();
        };
        let trails = match &finding.origin {
            Origin::Upstream(culprits) => culprits
                .iter()
                .take(1)
                .map(|culprit| culprit.trail)
                .collect(),
            Origin::Edited(suspects) => suspects.iter().map(|(_, trail)| *trail).collect(),
            Origin::Volatile(_, trail) => vec![*trail],
            _ => Vec::new(),
        };
        let hop = |at: Option<usize>| self.tracer.hops.get(at?);
        let mut named = HashSet::new();
        let hops = trails
            .into_iter()
            .flat_map(|trail| std::iter::successors(hop(trail), move |earlier| hop(earlier.next)));
        let hops = hops.filter(|hop| named.insert(&hop.name));
        let hops = hops.map(|hop| Statement {
            text: format!("  from {}", hop.name),
            place: Some(hop.place.clone()),
        });
        [Statement {
            text: format!("  by its {argument}"),
            place: Some(place.clone()),
        }]
        .into_iter()
        .chain(hops)
        .collect()
    }

    fn consequences(&mut self) -> Consequences {
        let mut edges: HashMap<Trigger, Vec<(Trigger, usize)>> = HashMap::new();
        let mut groups = HashSet::new();
        for at in 0..self.tracer.changes.planned {
            for (index, finding) in self.findings(at).iter().enumerate() {
                let Origin::Upstream(culprits) = &finding.origin else {
                    continue;
                };
                for culprit in culprits {
                    let group = Trigger::AnyOf(Rc::as_ptr(&culprit.seen));
                    let trigger = if culprit.is_sample {
                        group
                    } else {
                        Trigger::Change(culprit.change)
                    };
                    edges
                        .entry(trigger)
                        .or_default()
                        .push((Trigger::Change(at), index));
                    if culprit.is_sample && groups.insert(group) {
                        for member in &culprit.seen.members {
                            edges
                                .entry(Trigger::Change(*member))
                                .or_default()
                                .push((group, 0));
                        }
                    }
                }
            }
        }
        Consequences(edges)
    }

    fn effects(
        &mut self,
        start: usize,
        consequences: &Consequences,
        listed: &mut HashSet<Trigger>,
    ) -> Vec<Effect> {
        let after = |trigger: Trigger, depth: usize| {
            consequences
                .0
                .get(&trigger)
                .into_iter()
                .flatten()
                .rev()
                .map(move |(next, finding)| (*next, *finding, depth))
        };
        let mut effects = Vec::new();
        let mut stack = Vec::from_iter(after(Trigger::Change(start), 0));
        while let Some((trigger, finding, depth)) = stack.pop() {
            if trigger == Trigger::Change(start) || !listed.insert(trigger) {
                continue;
            }
            let Trigger::Change(at) = trigger else {
                stack.extend(after(trigger, depth));
                continue;
            };
            let change = self.tracer.changes.get(at);
            let findings = self.findings(at);
            let Some(Finding {
                argument: Some(argument),
                place,
                ..
            }) = findings.get(finding)
            else {
                continue;
            };
            let forces = finding == 0
                || crate::causes::forces(change, argument)
                || !change.action.is_replace();
            let text = if forces {
                format!(
                    "{} {}, by its {argument}",
                    change.address,
                    words::fate(change.action)
                )
            } else {
                format!("{}.{argument} changes", change.address)
            };
            effects.push(Effect {
                depth,
                statement: Statement {
                    text,
                    place: place.clone(),
                },
            });
            if forces {
                stack.extend(after(trigger, depth + 1));
            }
        }
        effects
    }
}
