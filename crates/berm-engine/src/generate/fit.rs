//! Finds arguments that the provider accepts and plans no change for.
//!
//! It starts from the fewest, and changes one at a time, guided by what the provider objects to. Every step leaves
//! fewer objections, or as many with fewer arguments, so the search ends.

use super::arguments::{Detail, Trimmer, absent, names, with_field, without, written};
use super::{Conventions, Subject};
use crate::ObjectReader;
use crate::object::{fill_empty_blocks, proposed};
use crate::provider_messages::translate;
use berm_address::Mode;
use berm_diagnostic::Diagnostics;
use berm_provider::{PlanRequest, Provider, ProviderDiagnostic, ResourceSchema};
use berm_value::schema::Block;
use berm_value::{Str, Value};
use std::collections::BTreeSet;
use std::sync::Arc;

pub struct Fit<'a> {
    pub subject: &'a Subject,
    pub schema: Arc<ResourceSchema>,
    /// Without marks.
    pub config: Value,
    /// For `ignore_changes`: arguments that no value makes plan clean, and secrets.
    pub ignored: BTreeSet<Str>,
    /// What a plan changes even so.
    pub changing: Vec<Str>,
    /// What the provider still objects to.
    pub errors: Diagnostics,
}

struct Trial {
    config: Value,
    invalid: Vec<ProviderDiagnostic>,
    unplannable: Vec<ProviderDiagnostic>,
    changing: Vec<Str>,
}

impl Trial {
    fn faults(&self) -> [usize; 3] {
        [
            self.invalid.len(),
            self.unplannable.len(),
            self.changing.len(),
        ]
    }

    fn errors(&self) -> impl Iterator<Item = &ProviderDiagnostic> {
        self.invalid.iter().chain(&self.unplannable)
    }
}

struct Search<'a> {
    process: &'a dyn Provider,
    subject: &'a Subject,
    schema: &'a Block,
    /// The object's arguments at each level of detail.
    levels: [Value; 4],
}

pub async fn fit<'a>(
    object_reader: &ObjectReader<'_>,
    subject: &'a Subject,
    conventions: Option<&dyn Conventions>,
) -> Result<Fit<'a>, Diagnostics> {
    let handle = &subject.handle;
    let kind = &*subject.handle.kind;
    let schema = object_reader.schema(&handle.provider, Mode::Managed, kind)?;
    let block = &schema.block;
    let is_redundant =
        |path: &[&str]| conventions.is_some_and(|conventions| conventions.is_redundant(kind, path));
    let trim = |detail, value: &Value| {
        let trimmed = Trimmer {
            detail,
            is_redundant: &is_redundant,
        }
        .object(block, &value.unmarked_deep(), &[]);
        subject
            .withheld
            .iter()
            .fold(trimmed, |config, name| without(block, &config, &[name]))
    };
    let levels = [
        Detail::Lean,
        Detail::Complete,
        Detail::Zeros,
        Detail::Blanks,
    ]
    .map(|detail| trim(detail, handle.value()));
    let (process, _turn) = object_reader.turn(&handle.provider).await?;
    let search = Search {
        process: &*process,
        subject,
        schema: block,
        levels,
    };
    let offered = search.offered_config(&is_redundant).await;
    let offered = offered.map(|config| trim(Detail::Lean, &config));
    let mut best = search.best_from(offered).await;
    let unread = conventions
        .map(|conventions| conventions.unread(handle))
        .unwrap_or_default();
    if !unread.is_empty() {
        let mut config = best.config;
        for (name, value) in &unread {
            config = with_field(&config, name, value);
        }
        best = search.attempt(config, &BTreeSet::new()).await;
    }
    object_reader.proceed()?;
    let (best, ignored) = search.ignore_what_changes(best).await;
    let errors = best.errors().map(|problem| {
        translate(
            problem.clone(),
            None,
            &[handle.value()],
            object_reader.secrets(),
        )
    });
    let errors = errors
        .map(|error| error.address(&subject.address))
        .collect();
    Ok(Fit {
        subject,
        schema: schema.clone(),
        config: best.config,
        ignored,
        changing: best.changing,
        errors,
    })
}

impl Search<'_> {
    /// The configuration that the provider itself suggests. Many cannot, and the search then does without.
    async fn offered_config(&self, is_redundant: &dyn Fn(&[&str]) -> bool) -> Option<Value> {
        let handle = &self.subject.handle;
        // The provider settles conflicts between arguments, so it is not shown those that are to lose.
        let mut shown = handle.value().unmarked_deep();
        for (name, _) in handle.value().as_fields().into_iter().flatten() {
            let name: &str = name;
            if is_redundant(&[name]) || self.subject.withheld.contains(name) {
                shown = without(self.schema, &shown, &[name]);
            }
        }
        let reply = self.process.generate_config(&handle.kind, &shown).await;
        let config = reply.value.flatten()?;
        Some(fill_empty_blocks(self.schema, &config.unknown_as_null()))
    }

    /// Searches from the provider's suggestion, and also from the fewest arguments if that leaves a fault.
    async fn best_from(&self, offered: Option<Value>) -> Trial {
        let [lean, ..] = &self.levels;
        let Some(offered) = offered.filter(|offered| offered != lean) else {
            return self.descend(lean.clone()).await;
        };
        let best = self.descend(offered).await;
        if best.faults() == [0; 3] {
            return best;
        }
        std::cmp::min_by_key(best, self.descend(lean.clone()).await, Trial::faults)
    }

    /// Tries `ignore_changes` for what a plan still changes. Gives the best trial, and the arguments that it ignores.
    async fn ignore_what_changes(&self, mut best: Trial) -> (Trial, BTreeSet<Str>) {
        let mut ignored = BTreeSet::new();
        // The legacy SDK may plan anew a computed attribute that it read as null, so those are tried last.
        for with_computed in [false, true] {
            let mut more = ignored.clone();
            for name in &best.changing {
                if self.is_ours(name) || (with_computed && !self.subject.withheld.contains(&**name))
                {
                    more.insert(name.clone());
                }
            }
            if more == ignored {
                continue;
            }
            let quieter = self.attempt(best.config.clone(), &more).await;
            if quieter.faults() < best.faults() {
                best = quieter;
                ignored = more;
            }
        }
        (best, ignored)
    }

    /// Takes one step after another from `start`, for as long as one leaves fewer faults.
    async fn descend(&self, start: Value) -> Trial {
        let nothing = BTreeSet::new();
        let mut best = self.attempt(start, &nothing).await;
        'search: loop {
            let removals = self.removals(&best);
            let mut level = None;
            let moves = removals.iter().map(|config| (config.clone(), true));
            for (config, is_removal) in moves.chain(
                self.additions(&best)
                    .into_iter()
                    .map(|config| (config, false)),
            ) {
                let trial = self.attempt(config, &nothing).await;
                if trial.faults() < best.faults() {
                    best = trial;
                    continue 'search;
                }
                // Arguments that require each other have to go one after the other.
                if is_removal && trial.faults() == best.faults() && best.errors().next().is_some() {
                    level.get_or_insert(trial);
                }
            }
            match level {
                Some(trial) => best = trial,
                None => return best,
            }
        }
    }

    /// Validates and plans as a plan would, given `ignore_changes` for the `ignored`.
    async fn attempt(&self, config: Value, ignored: &BTreeSet<Str>) -> Trial {
        let kind = &*self.subject.handle.kind;
        let prior = &self.subject.handle.object;
        let errors = |all: Vec<ProviderDiagnostic>| {
            Vec::from_iter(all.into_iter().filter(ProviderDiagnostic::is_error))
        };
        let invalid = errors(
            self.process
                .validate_resource(Mode::Managed, kind, &config)
                .await,
        );
        let mut trial = Trial {
            config,
            invalid,
            unplannable: Vec::new(),
            changing: Vec::new(),
        };
        if !trial.invalid.is_empty() {
            return trial;
        }
        let ignoring = |value: &Value| {
            let kept = ignored
                .iter()
                .filter_map(|name| Some((name, prior.value.get(name)?)));
            kept.fold(value.clone(), |value, (name, before)| {
                with_field(&value, name, before)
            })
        };
        let config = &ignoring(&trial.config);
        let proposed = &proposed(self.schema, &prior.value, config);
        let reply = self
            .process
            .plan(PlanRequest {
                type_name: kind,
                prior,
                proposed,
                config,
                meta: None,
            })
            .await;
        trial.unplannable = errors(reply.diagnostics);
        if let Some(planned) = reply.value {
            let after = self.schema.null_write_only(&planned.object.value);
            let after = if planned.legacy_type_system {
                ignoring(&after)
            } else {
                after
            };
            let fields = prior.value.as_fields().into_iter().flatten();
            let changing = fields.filter(|(name, before)| after.get(name) != Some(before));
            trial.changing = changing.map(|(name, _)| name.clone()).collect();
        }
        trial
    }

    /// Whether a configuration may set this argument or block.
    fn is_ours(&self, name: &str) -> bool {
        let is_argument = self
            .schema
            .attributes
            .get(name)
            .is_none_or(|attribute| attribute.optional || attribute.required);
        is_argument && name != "id" && !self.subject.withheld.contains(name)
    }

    /// The configuration without each argument that is objected to. Those that the provider can fill in go first.
    fn removals(&self, trial: &Trial) -> Vec<Value> {
        let mut paths = Vec::new();
        written(&trial.config, &[], &mut paths);
        paths.retain(|path| match path.as_slice() {
            [name] if trial.changing.iter().any(|changing| **changing == **name) => true,
            _ => trial.errors().any(|error| blames(error, path)),
        });
        let is_computed = |path: &[&str]| {
            path.first()
                .and_then(|name| self.schema.attributes.get(*name))
                .is_some_and(|attribute| attribute.computed)
        };
        paths.sort_by_key(|path| std::cmp::Reverse((path.len(), is_computed(path), path.clone())));
        paths.dedup();
        let smaller = paths
            .iter()
            .map(|path| without(self.schema, &trial.config, path));
        smaller.filter(|config| *config != trial.config).collect()
    }

    /// The configuration with more detail for each argument that is objected to. Secrets are added only for an error.
    fn additions(&self, trial: &Trial) -> Vec<Value> {
        let is_secret = |name: &str| {
            self.schema
                .attributes
                .get(name)
                .is_some_and(|attribute| attribute.sensitive)
        };
        let is_suspect = |name: &Str| {
            (trial.changing.contains(name) && !is_secret(name))
                || trial.errors().any(|error| blames(error, &[name]))
        };
        let mut suspects: Vec<_> = trial.config.as_fields().into_iter().flatten().collect();
        suspects.retain(|(name, _)| self.is_ours(name) && is_suspect(name));
        suspects.sort_by_key(|(name, _)| is_secret(name));
        let mut configs = Vec::new();
        for level in &self.levels {
            let more = |config: Value, (name, now): &(&Str, &Value)| match level.get(name) {
                Some(value) if *value != absent(self.schema, name, now) => {
                    with_field(&config, name, value)
                }
                _ => config,
            };
            let singly = suspects
                .iter()
                .map(|suspect| more(trial.config.clone(), suspect));
            // Arguments that require each other have to come together.
            for config in singly.chain([suspects.iter().fold(trial.config.clone(), more)]) {
                if config != trial.config && !configs.contains(&config) {
                    configs.push(config);
                }
            }
        }
        configs
    }
}

/// Whether the error points at the argument or into it, or has its name among its words.
fn blames(error: &ProviderDiagnostic, path: &[&str]) -> bool {
    let mut words = [&error.summary, &error.detail]
        .into_iter()
        .flat_map(|text| {
            text.split(|character: char| !character.is_alphanumeric() && character != '_')
        });
    error
        .path
        .as_ref()
        .is_some_and(|blamed| names(&blamed.0).starts_with(path))
        || words.any(|word| path.last() == Some(&word))
}
