//! Chains the findings of single changes, each back to its first cause.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use berm_address::ResourceInstance;
use berm_config::Config;
use berm_plan::{Action, Change, Plan};

use crate::blame::{Culprit, Finding, Origin, findings};
use crate::changed::Changes;
use crate::trace::Tracer;

/// How many changes a line names before it skips to the last.
const MAX_NAMED: usize = 3;

/// A change, and which of its findings is meant.
pub(crate) type Link = (usize, usize);

/// Works out only what it is asked for, and nothing twice.
pub struct Causes<'a> {
    pub(crate) tracer: Tracer<'a>,
    findings: HashMap<usize, Rc<[Finding]>>,
    /// The last link of the chain that starts at each, and how many follow it there.
    ends: HashMap<Link, (Link, usize)>,
}

impl<'a> Causes<'a> {
    /// Prepares to explain a plan. `config` is the one that the plan was made from.
    pub fn new(plan: &'a Plan, config: &'a Config) -> Self {
        Self {
            tracer: Tracer::new(config, Changes::of(plan)),
            findings: HashMap::new(),
            ends: HashMap::new(),
        }
    }

    /// One line, such as `because a.b is replaced, because it is tainted`. `None` if nothing can be said.
    pub fn first_cause(&mut self, address: &ResourceInstance) -> Option<String> {
        let start = (*self.tracer.changes.by_address.get(address)?, 0);
        let (last, length) = self.end(start);
        let mut clauses = Vec::new();
        let mut link = start;
        for _ in 0..if length > MAX_NAMED { 1 } else { length } {
            let (next, others) = self.next(link)?;
            clauses.push(format!("because {}", self.subject(next, others)));
            link = next;
        }
        if length > MAX_NAMED {
            clauses.push(format!(
                "because of {} more changes, because {}",
                length - 2,
                self.subject(last, 0)
            ));
        }
        clauses.extend(
            self.findings(last.0)
                .get(last.1)
                .and_then(crate::words::origin)
                .map(|why| format!("because {why}")),
        );
        Some(clauses.join(", ")).filter(|line| !line.is_empty())
    }

    pub(crate) fn findings(&mut self, change: usize) -> Rc<[Finding]> {
        self.findings
            .entry(change)
            .or_insert_with(|| findings(&mut self.tracer, change).into())
            .clone()
    }

    /// The link that explains this one, and how many others like it do too.
    pub(crate) fn next(&mut self, (change, finding): Link) -> Option<(Link, usize)> {
        let findings = self.findings(change);
        let Origin::Upstream(culprits) = &findings.get(finding)?.origin else {
            return None;
        };
        let Culprit {
            change,
            seen,
            is_sample,
            ..
        } = culprits.first()?;
        let is_used =
            |found: &Finding| seen.attribute.is_some() && found.argument == seen.attribute;
        let finding = self
            .findings(*change)
            .iter()
            .position(is_used)
            .unwrap_or_default();
        Some((
            (*change, finding),
            if *is_sample {
                seen.members.len() - 1
            } else {
                0
            },
        ))
    }

    /// Objects in a ring can explain each other, so a chain also ends where it would meet itself.
    pub(crate) fn end(&mut self, start: Link) -> (Link, usize) {
        let mut way = Vec::new();
        let mut met = HashSet::from([start]);
        let mut link = start;
        let (last, mut length) = loop {
            if let Some(end) = self.ends.get(&link) {
                break *end;
            }
            match self.next(link).filter(|(next, _)| met.insert(*next)) {
                Some((next, _)) => way.push(std::mem::replace(&mut link, next)),
                None => break *self.ends.entry(link).or_insert((link, 0)),
            }
        };
        for link in way.into_iter().rev() {
            length += 1;
            self.ends.insert(link, (last, length));
        }
        (last, length)
    }

    /// What happens at a link, as in `aws_subnet.a is replaced`.
    pub(crate) fn subject(&mut self, (at, finding): Link, others: usize) -> String {
        let change = self.tracer.changes.get(at);
        let argument = self
            .findings(at)
            .get(finding)
            .and_then(|found| found.argument.clone());
        let what = match argument {
            _ if at >= self.tracer.changes.planned => {
                format!("{} changed outside berm", change.address)
            }
            Some(name)
                if finding > 0 && change.action != Action::Read && !forces(change, &name) =>
            {
                format!("{}.{name} changes", change.address)
            }
            _ => format!("{} {}", change.address, crate::words::fate(change.action)),
        };
        if others == 0 {
            what
        } else {
            format!("{what} (and {others} more of its instances change)")
        }
    }
}

pub(crate) fn forces(change: &Change, argument: &str) -> bool {
    change
        .replace_paths
        .iter()
        .any(|path| path.0.first().and_then(|step| step.as_name()) == Some(argument))
}
