//! The providers that a test file configures. Starting one can take longer than a run, so the next run may keep it.

use crate::values::Values;
use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostics, Span};
use berm_provider::{Catalog, Provider, ProviderDiagnostic, Schemas};
use berm_syntax::Body;
use berm_value::Value;
use std::cell::RefCell;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct RealProviders {
    in_use: RefCell<Vec<Configured>>,
    /// Those of the run before.
    spare: RefCell<Vec<Configured>>,
}

struct Configured {
    source: ProviderSource,
    config: Value,
    provider: Arc<dyn Provider>,
    problems: Vec<ProviderDiagnostic>,
}

impl RealProviders {
    /// A provider that is configured by `body`, with its warnings.
    pub async fn get(
        &self,
        (source, schemas): (&ProviderSource, &Schemas),
        (body, span): (&Body, &Span),
        values: &Values<'_>,
        catalog: &Catalog,
    ) -> Result<(Arc<dyn Provider>, Diagnostics), Diagnostics> {
        let config = berm_lang::decode(body, &schemas.provider(), values)
            .map_err(|problems| values.blame_file(problems))?;
        let config = schemas.provider().mark_sensitive(&config);
        let spare = self
            .spare
            .borrow_mut()
            .extract_if(.., |process| {
                process.source == *source && process.config == config
            })
            .next();
        let configured = match spare {
            Some(configured) => configured,
            None => Configured::start(source, config, catalog).await,
        };
        let explain = |problem: &ProviderDiagnostic| {
            berm_engine::explain_in_block(problem.clone(), body, span, &configured.config)
        };
        let problems: Diagnostics = configured.problems.iter().map(explain).collect();
        let provider = configured.provider.clone();
        self.in_use.borrow_mut().push(configured);
        Ok((provider, problems.warnings()?))
    }

    /// Keeps those of the run that has ended, and closes the rest.
    pub async fn end_run(&self) {
        for unused in self.spare.replace(self.in_use.take()) {
            unused.provider.close().await;
        }
    }

    pub async fn close(&self) {
        for process in self.spare.take().into_iter().chain(self.in_use.take()) {
            process.provider.close().await;
        }
    }
}

impl Configured {
    async fn start(source: &ProviderSource, config: Value, catalog: &Catalog) -> Self {
        let provider = catalog.start(source);
        let mut problems = provider.validate_provider(&config).await;
        if !problems.iter().any(ProviderDiagnostic::is_error) {
            problems.extend(provider.configure(&config).await);
        }
        Self {
            source: source.clone(),
            config,
            provider,
            problems,
        }
    }
}
