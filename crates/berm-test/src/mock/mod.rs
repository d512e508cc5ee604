//! Who serves each provider, resource and module during one run.

mod fill;
mod provider;
mod real;

use crate::file::{Answer, Mocks, Overrides, Run, TestFile, TestProvider};
use crate::values::Values;
use berm_address::{
    InstanceKey, Mode, ModuleInstance, ModulePath, ProviderConfig, ProviderSource,
    ResourceInstance, Target,
};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Engine, StandIns};
use berm_provider::{Catalog, Provider, Schemas};
use berm_state::State;
use berm_value::{Fields, Str};
use fill::Seed;
use provider::{Canned, Mock};
use real::RealProviders;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

/// The providers of the test file that a run uses, under the addresses that they have in its configuration.
pub(crate) fn providers<'f>(
    file: &'f TestFile,
    run: &Run,
    config: &Config,
) -> BTreeMap<ProviderConfig, &'f TestProvider> {
    let pairs: Vec<_> = if run.providers.is_empty() {
        file.providers.keys().map(|name| (name, name)).collect()
    } else {
        run.providers
            .iter()
            .map(|(inside, outside)| (inside, outside))
            .collect()
    };
    let entries = pairs.into_iter().filter_map(|(inside, outside)| {
        let source = config.root().provider_source(&inside.local);
        Some((
            ProviderConfig::new(ModulePath::root(), source, inside.alias.clone()),
            file.providers.get(outside)?,
        ))
    });
    entries.collect()
}

pub(crate) fn is_mocked(file: &TestFile, run: &Run, config: &Config) -> bool {
    !file.overrides.0.is_empty()
        || !run.overrides.0.is_empty()
        || providers(file, run, config)
            .values()
            .any(|provider| matches!(provider, TestProvider::Mock(_)))
}

/// The stand-ins of the run that an engine is working on.
#[derive(Default)]
pub(crate) struct Cast {
    roles: RefCell<Roles>,
    real: RealProviders,
}

#[derive(Default)]
struct Roles {
    real: HashMap<ProviderConfig, Arc<dyn Provider>>,
    mocked: HashMap<ProviderConfig, Mocked>,
    overrides: HashMap<Target, Canned>,
    schemas: BTreeMap<ProviderSource, Arc<Schemas>>,
    seed: u64,
}

struct Mocked {
    by_type: HashMap<(Mode, Str), Canned>,
    overrides: HashMap<Target, Canned>,
}

/// What a cast is made from.
pub(crate) struct Script<'a> {
    pub file: &'a TestFile,
    pub run: &'a Run,
    pub config: &'a Config,
    pub values: &'a Values<'a>,
}

impl Cast {
    /// Evaluates and configures only what `engine` or `state` uses, since the rest may need a later run's outputs.
    /// Gives the providers' warnings. [`Cast::dismiss`] must follow, even after an error.
    pub async fn prepare(
        &self,
        script: &Script<'_>,
        engine: &Engine<'_>,
        state: &State,
        catalog: &Catalog,
    ) -> Result<Diagnostics, Diagnostics> {
        let Script {
            file,
            run,
            config,
            values,
        } = *script;
        let mut overrides = evaluate_overrides(&file.overrides, false, config, values)?;
        overrides.extend(evaluate_overrides(&run.overrides, false, config, values)?);
        let schemas = engine.all_schemas();
        let seed = RandomState::new().hash_one(0);
        self.roles.replace(Roles {
            overrides,
            schemas: schemas.clone(),
            seed,
            ..Roles::default()
        });
        let given = providers(file, run, config);
        let mut used = engine.graph().used_providers();
        let mut warnings = Diagnostics::new();
        used.extend(state.resources.values().map(|resource| &resource.provider));
        for address in used {
            match (given.get(address), schemas.get(&address.source)) {
                (Some(TestProvider::Mock(mocks)), _) => {
                    let mocked = Mocked::new(mocks, config, values)
                        .map_err(|problems| values.blame_file(problems))?;
                    self.roles
                        .borrow_mut()
                        .mocked
                        .insert(address.clone(), mocked);
                }
                (Some(TestProvider::Real { body, span }), Some(schemas)) => {
                    let (provider, more) = self
                        .real
                        .get((&address.source, schemas), (body, span), values, catalog)
                        .await?;
                    self.roles
                        .borrow_mut()
                        .real
                        .insert(address.clone(), provider);
                    warnings.extend(more);
                }
                (None, _)
                    if address.alias.is_some() && config.provider_block(address).is_none() =>
                {
                    let detail = format!(
                        "The run needs {address}, which neither the module nor the test file configures."
                    );
                    return Err(
                        Diagnostic::error("Provider configuration not present", detail)
                            .at(&run.span)
                            .into(),
                    );
                }
                _ => {}
            }
        }
        Ok(warnings)
    }

    pub async fn dismiss(&self) {
        self.roles.take();
        self.real.end_run().await;
    }

    /// Ends the providers that were kept for a next run.
    pub async fn close(&self) {
        self.real.close().await;
    }
}

impl StandIns for Cast {
    fn provider(&self, address: &ProviderConfig) -> Option<Arc<dyn Provider>> {
        let roles = self.roles.borrow();
        if roles.mocked.contains_key(address) {
            roles.mock(&address.source, Canned::default(), false, Seed(roles.seed))
        } else {
            roles.real.get(address).cloned()
        }
    }

    fn resource(
        &self,
        address: &ResourceInstance,
        provider: &ProviderConfig,
    ) -> Option<Arc<dyn Provider>> {
        let roles = self.roles.borrow();
        let mocked = roles.mocked.get(provider);
        let targets = [
            Target::Instance(address.clone()),
            Target::Resource(address.resource.clone()),
        ];
        let mut levels = [&roles.overrides]
            .into_iter()
            .chain(mocked.map(|mocked| &mocked.overrides));
        let overridden =
            levels.find_map(|level| targets.iter().find_map(|target| level.get(target)));
        let canned = overridden
            .cloned()
            .or_else(|| mocked.map(|mocked| mocked.of_type(address)))?;
        roles.mock(
            &provider.source,
            canned,
            overridden.is_some(),
            Seed(roles.seed).at(address),
        )
    }

    fn module(&self, address: &ModuleInstance) -> Option<Fields> {
        let roles = self.roles.borrow();
        let whole_call = address
            .parent()?
            .child(address.steps().last()?.0.clone(), InstanceKey::None);
        let canned = [address.clone(), whole_call]
            .into_iter()
            .find_map(|module| roles.overrides.get(&Target::Module(module)))?;
        Some(
            canned
                .values
                .as_ref()
                .and_then(|(outputs, _)| outputs.as_fields().cloned())
                .unwrap_or_default(),
        )
    }
}

impl Roles {
    fn mock(
        &self,
        source: &ProviderSource,
        canned: Canned,
        can_import: bool,
        seed: Seed,
    ) -> Option<Arc<dyn Provider>> {
        Some(Arc::new(Mock {
            schemas: self.schemas.get(source)?.clone(),
            canned,
            can_import,
            seed,
        }))
    }
}

impl Mocked {
    fn new(mocks: &Mocks, config: &Config, values: &Values) -> Result<Self, Diagnostics> {
        let mut by_type = HashMap::new();
        for (mode, answers) in [
            (Mode::Managed, &mocks.resources),
            (Mode::Data, &mocks.data),
            (Mode::Ephemeral, &mocks.ephemeral),
        ] {
            for (kind, answer) in answers {
                by_type.insert(
                    (mode, kind.clone()),
                    evaluate(answer, mocks.during_plan, values)?,
                );
            }
        }
        let overrides = evaluate_overrides(&mocks.overrides, mocks.during_plan, config, values)?;
        Ok(Self { by_type, overrides })
    }

    fn of_type(&self, address: &ResourceInstance) -> Canned {
        self.by_type
            .get(&(address.mode(), address.kind().clone()))
            .cloned()
            .unwrap_or_default()
    }
}

fn evaluate_overrides(
    all: &Overrides,
    during_plan: bool,
    config: &Config,
    values: &Values,
) -> Result<HashMap<Target, Canned>, Diagnostics> {
    let used = all
        .0
        .iter()
        .filter(|(target, _)| crate::suite::declares(config, target));
    used.map(|(target, answer)| Ok((target.clone(), evaluate(answer, during_plan, values)?)))
        .collect()
}

fn evaluate(answer: &Answer, during_plan: bool, scope: &Values) -> Result<Canned, Diagnostics> {
    let object = |expr: &berm_syntax::Expr| -> Result<_, Diagnostics> {
        let value = scope.evaluate(expr)?;
        if value.as_fields().is_none() && !value.is_null() {
            let detail = format!(
                "An object is required here, not a {}.",
                value.ty().friendly_name()
            );
            return Err(Diagnostic::error("Invalid mock values", detail)
                .at(&expr.span)
                .into());
        }
        Ok((value.unmarked_deep(), expr.span.clone()))
    };
    Ok(Canned {
        values: answer.values.as_ref().map(object).transpose()?,
        during_plan: answer.during_plan.unwrap_or(during_plan),
    })
}
