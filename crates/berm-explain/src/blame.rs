//! Decides which of its leads explain one change. It blames only what the values in the plan bear out.

use std::rc::Rc;

use berm_config::{PatternStep, Reference, ResourceBlock};
use berm_diagnostic::Span;
use berm_plan::{Action, Change, Reason};
use berm_value::{Str, Value};

use crate::changed::{Seen, differing_texts};
use crate::trace::{Lead, MAX_PATH, Scope, Source, Tracer};
use crate::uses::{Argument, Select, Use, part};

/// Why one argument makes its object change.
#[derive(Default)]
pub(crate) struct Finding {
    pub argument: Option<Str>,
    pub place: Option<Span>,
    pub origin: Origin,
}

#[derive(Default)]
pub(crate) enum Origin {
    /// There is no more to say.
    #[default]
    Itself,
    /// Not empty, and the likeliest first.
    Upstream(Vec<Culprit>),
    /// The configuration, or one of these with its trail. Nothing records what they were.
    Edited(Vec<(Rc<str>, Option<usize>)>),
    Volatile(Rc<str>, Option<usize>),
    /// The configuration does not set the argument.
    Unset,
    Drift,
    DeletedOutside,
    Undeclared,
    Tainted,
    Requested,
    /// A data source waits for something that cannot be named.
    Waiting,
}

pub(crate) struct Culprit {
    pub change: usize,
    pub seen: Rc<Seen>,
    /// Whether it only stands for all that the reference sees.
    pub is_sample: bool,
    pub trail: Option<usize>,
}

/// The findings for a change, the weightiest first: those that force a replacement, and among them those that lead on.
pub(crate) fn findings(tracer: &mut Tracer, at: usize) -> Vec<Finding> {
    let change = tracer.changes.get(at);
    let resources = tracer
        .config
        .module(&change.address.resource.module.path())
        .map(|module| &module.resources);
    let block = resources.and_then(|all| all.get(&change.address.resource.name));
    if let Some(
        Reason::DeleteBecauseNoResourceConfig
        | Reason::DeleteBecauseNoModule
        | Reason::DeleteBecauseNoMoveTarget,
    ) = change.reason
    {
        return vec![Finding {
            origin: Origin::Undeclared,
            ..Finding::default()
        }];
    }
    let Some(block) = block else {
        return Vec::new();
    };
    if at >= tracer.changes.planned {
        return Vec::new();
    }
    let module = change.address.resource.module.clone();
    let own = change.address.key.clone();
    let mut case = Case {
        tracer,
        change,
        block,
        scope: Scope {
            module,
            own,
            repetition: block.repetition.clone(),
        },
    };
    let mut first = case.by_reason();
    let mut rest = if matches!(
        change.action,
        Action::Create | Action::Delete | Action::Forget
    ) {
        Vec::new()
    } else {
        let is_new = |name: &Str| {
            first
                .iter()
                .all(|found| found.argument.as_ref() != Some(name))
        };
        let names: Vec<Str> = case
            .changed_arguments()
            .into_iter()
            .filter(is_new)
            .collect();
        names
            .iter()
            .map(|name| case.argument(name, Vec::new()))
            .collect()
    };
    for group in [&mut first, &mut rest] {
        group.sort_by_key(|found| !matches!(found.origin, Origin::Upstream(_)));
    }
    first.into_iter().chain(rest).collect()
}

struct Case<'t, 'a> {
    tracer: &'t mut Tracer<'a>,
    change: &'a Change,
    block: &'a ResourceBlock,
    scope: Scope,
}

impl Case<'_, '_> {
    fn by_reason(&mut self) -> Vec<Finding> {
        let plain = |origin| {
            vec![Finding {
                origin,
                ..Finding::default()
            }]
        };
        let change = self.change;
        match change.reason {
            Some(Reason::ReplaceBecauseTainted) => plain(Origin::Tainted),
            Some(Reason::ReplaceByRequest) => plain(Origin::Requested),
            Some(Reason::ReplaceByTriggers) => self.triggers(),
            Some(Reason::DeleteBecauseCountIndex) => Vec::from_iter(self.repetition("count")),
            Some(Reason::DeleteBecauseEachKey) => Vec::from_iter(self.repetition("for_each")),
            Some(Reason::DeleteBecauseEnabledFalse) => Vec::from_iter(self.repetition("enabled")),
            Some(Reason::DeleteBecauseWrongRepetition) => plain(Origin::Undeclared),
            Some(Reason::ReadBecauseDependencyPending) => vec![self.waiting()],
            _ if change.action == Action::Create
                && self.tracer.changes.drift.contains_key(&change.address) =>
            {
                plain(Origin::DeletedOutside)
            }
            _ => {
                let each = change.replace_paths.iter().filter_map(|path| {
                    let (name, rest) = path.0.split_first()?;
                    Some(self.argument(
                        &name.as_name()?.into(),
                        rest.iter().map(Select::of_step).collect(),
                    ))
                });
                each.collect()
            }
        }
    }

    /// The arguments that change: those that the configuration sets or, if none changes in an update, those that it has
    /// stopped setting.
    fn changed_arguments(&self) -> Vec<Str> {
        let Change {
            before,
            after,
            action,
            ..
        } = self.change;
        let differs = |name: &Str| {
            let path = [Select::named(name)];
            match action {
                Action::Read => part(after, &path).is_some_and(|value| !value.is_wholly_known()),
                _ => part(before, &path) != part(after, &path),
            }
        };
        let mut names = self.block.body.names();
        names.sort();
        names.dedup();
        names.retain(differs);
        if names.is_empty() && *action == Action::Update {
            let known = after
                .as_fields()
                .into_iter()
                .flatten()
                .filter(|(_, value)| value.is_known());
            names.extend(known.map(|(name, _)| name.clone()).filter(differs));
        }
        names
    }

    fn argument(&mut self, name: &Str, mut path: Vec<Select>) -> Finding {
        path.insert(0, Select::named(name));
        while path.len() < MAX_PATH
            && let Some(next) = only_difference(
                part(&self.change.before, &path),
                part(&self.change.after, &path),
            )
        {
            path.push(next);
        }
        let argument = Argument::of(&self.block.body, name);
        let origin = match &argument {
            _ if self.undoes_drift(&path) => Origin::Drift,
            None => Origin::Unset,
            Some(argument) => {
                let leads =
                    self.tracer
                        .argument(argument, &self.scope, path.get(1..).unwrap_or_default());
                self.judge(
                    &leads,
                    part(&self.change.before, &path),
                    part(&self.change.after, &path),
                )
            }
        };
        Finding {
            argument: Some(name.clone()),
            place: argument.and_then(|argument| argument.span()),
            origin,
        }
    }

    fn repetition(&mut self, name: &str) -> Option<Finding> {
        let expr = self
            .block
            .repetition
            .expr()
            .or(self.block.lifecycle.enabled.as_ref())?;
        let leads = self
            .tracer
            .follow(expr, &Scope::of(&self.scope.module), &[]);
        Some(Finding {
            argument: Some(name.into()),
            place: Some(expr.span.clone()),
            origin: self.judge(&leads, None, None),
        })
    }

    fn undoes_drift(&self, path: &[Select]) -> bool {
        self.tracer
            .changes
            .drift
            .get(&self.change.address)
            .is_some_and(|drift| {
                let last_applied = part(&drift.before, path);
                last_applied != part(&drift.after, path)
                    && last_applied == part(&self.change.after, path)
            })
    }

    fn judge(&self, leads: &[Lead], before: Option<&Value>, after: Option<&Value>) -> Origin {
        let is_unknown = after.is_some_and(|after| !after.is_wholly_known());
        let texts = differing_texts(before, after);
        let mut matching = Vec::new();
        let mut named = Vec::new();
        let mut possible = Vec::new();
        let mut suspects = Vec::new();
        let mut volatile = None;
        for lead in leads {
            let (seen, name) = match &lead.source {
                Source::Changed(seen, name) => (seen, name),
                Source::Suspect(name) => {
                    suspects.push((name.clone(), lead.trail));
                    continue;
                }
                Source::Volatile(name) => {
                    volatile = volatile.or(Some(Origin::Volatile(name.clone(), lead.trail)));
                    continue;
                }
            };
            let culprit = |change, is_sample| Culprit {
                change,
                seen: seen.clone(),
                is_sample,
                trail: lead.trail,
            };
            // A value that is known owes nothing to one that is not.
            let can_matter =
                |change: &usize| is_unknown || !seen.is_exact || !seen.unknown.contains(change);
            let same_text = texts
                .iter()
                .filter_map(|text| seen.by_text.get(*text).copied())
                .filter(can_matter);
            matching.extend(same_text.map(|change| culprit(change, false)));
            let sole = if seen.is_exact && lead.is_sure {
                seen.members.first().copied()
            } else {
                None
            };
            named.extend(sole.filter(can_matter).map(|change| culprit(change, false)));
            match (seen.by_key.get(&self.scope.own), seen.unknown.first()) {
                (Some(same_key), _) if is_unknown => possible.push(culprit(*same_key, false)),
                (_, Some(first)) if is_unknown => {
                    possible.push(culprit(*first, seen.unknown.len() > 1))
                }
                _ if seen.members.len() > seen.unknown.len() => {
                    suspects.push((name.clone(), lead.trail))
                }
                _ => {}
            }
        }
        matching.extend(named);
        match (matching.is_empty(), volatile) {
            (false, _) => Origin::Upstream(matching),
            (_, Some(volatile)) => volatile,
            _ if possible.is_empty() => Origin::Edited(suspects),
            _ => Origin::Upstream(possible),
        }
    }

    fn triggers(&mut self) -> Vec<Finding> {
        let each = self
            .block
            .lifecycle
            .replace_triggered_by
            .iter()
            .filter_map(|pattern| {
                let (name, steps) = pattern.managed_resource()?;
                let path = steps.iter().map(|step| match step {
                    PatternStep::Name(name) => Select::named(name),
                    PatternStep::Key(key) => Select::of_index(key, &self.scope.own),
                });
                let used = Use {
                    reference: Reference::Resource(name),
                    path: path.collect(),
                    span: pattern.span.clone(),
                };
                self.pending("replace_triggered_by", used, &self.scope.clone())
            });
        each.collect()
    }

    /// A data source waits for what it names, and for the `depends_on` of the modules around it.
    fn waiting(&mut self) -> Finding {
        let scope = self.scope.clone();
        let mut waits: Vec<_> = self
            .block
            .depends_on
            .iter()
            .filter_map(Use::of_traversal)
            .map(|used| (used, scope.clone()))
            .collect();
        for used in Use::all(|visit| self.block.body.walk(visit), &scope.own) {
            if matches!(used.reference, Reference::Resource(_)) {
                waits.push((
                    Use {
                        path: Vec::new(),
                        ..used
                    },
                    scope.clone(),
                ));
            }
        }
        for module in std::iter::successors(Some(scope.module), |module| module.parent()) {
            let Some((call, module)) = self.tracer.config.call(&module.path()).zip(module.parent())
            else {
                continue;
            };
            let caller = Scope::of(&module);
            waits.extend(
                call.depends_on
                    .iter()
                    .filter_map(Use::of_traversal)
                    .map(|used| (used, caller.clone())),
            );
        }
        let found = waits
            .into_iter()
            .find_map(|(used, scope)| self.pending("dependency", used, &scope));
        found.unwrap_or(Finding {
            origin: Origin::Waiting,
            ..Finding::default()
        })
    }

    /// The finding for a reference that reacts to any planned change in what it names.
    fn pending(&mut self, argument: &str, used: Use, scope: &Scope) -> Option<Finding> {
        let place = Some(used.span.clone());
        let culprits = self
            .tracer
            .reference(used, scope)
            .into_iter()
            .filter_map(|lead| {
                let Source::Changed(seen, _) = lead.source else {
                    return None;
                };
                let change = seen
                    .members
                    .first()
                    .copied()
                    .filter(|first| *first < self.tracer.changes.planned)?;
                Some(Culprit {
                    change,
                    is_sample: seen.members.len() > 1,
                    seen,
                    trail: lead.trail,
                })
            });
        let culprits = Some(culprits.collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
        Some(Finding {
            argument: Some(argument.into()),
            place,
            origin: Origin::Upstream(culprits),
        })
    }
}

/// The one field or position in which two values differ.
fn only_difference(before: Option<&Value>, after: Option<&Value>) -> Option<Select> {
    let before = before?;
    let after = after.filter(|after| !matches!(after.view(), berm_value::View::Set(_)))?;
    let sizes = [before, after].map(|side| side.children().count());
    let mut differing = after
        .children()
        .filter(|(step, new)| before.step(step).as_ref() != Some(new));
    let (step, _) = differing.next()?;
    let is_alone = differing.next().is_none()
        && sizes[0] + usize::from(before.step(&step).is_none()) == sizes[1];
    is_alone.then(|| Select::of_step(&step))
}
