//! Finds the providers that `init` has installed.

use super::head_start::HeadStart;
use berm_address::ProviderSource;
use berm_backend::RemoteStates;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{declares_store, holds_store, required_providers};
use berm_install::Installed;
use berm_provider::Catalog;
use berm_render::ProviderSchemas;
use berm_state::State;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub struct ProviderLocator {
    data_dir: PathBuf,
    head_start: Rc<HeadStart>,
}

impl ProviderLocator {
    pub fn new(data_dir: &Path, head_start: &Rc<HeadStart>) -> Self {
        Self {
            data_dir: data_dir.to_owned(),
            head_start: head_start.clone(),
        }
    }

    /// The providers that the configuration and the state need. `remote_states` has the keys to other states.
    pub fn locate(
        &self,
        config: &Config,
        state: &State,
        remote_states: RemoteStates,
    ) -> Result<Providers, Diagnostics> {
        let installed = berm_install::locate(&required_providers(config, state), &self.data_dir)?;
        let binaries = installed
            .iter()
            .map(|(source, provider)| (source.clone(), provider.binary.clone()))
            .collect();
        let mut catalog = self.catalog(binaries)?;
        catalog.read_remote_states_with(Arc::new(remote_states));
        if declares_store(config) || holds_store(state) {
            catalog.offer_store();
        }
        Ok(Providers {
            installed,
            catalog: catalog.into(),
        })
    }

    /// A catalog of these binaries, whose `terraform_remote_state` reads only states that are not encrypted.
    pub fn catalog(
        &self,
        binaries: BTreeMap<ProviderSource, PathBuf>,
    ) -> Result<Catalog, Diagnostic> {
        let mut catalog = Catalog::new(binaries)
            .map_err(|error| Diagnostic::error(error.summary, error.detail))?;
        catalog.read_remote_states_with(Arc::new(RemoteStates::default()));
        self.head_start.hand_to(&mut catalog);
        Ok(catalog)
    }
}

pub struct Providers {
    pub installed: BTreeMap<ProviderSource, Installed>,
    pub catalog: Arc<Catalog>,
}

impl Providers {
    pub fn versions(&self) -> BTreeMap<ProviderSource, String> {
        self.installed
            .iter()
            .filter_map(|(source, provider)| {
                Some((source.clone(), provider.version.as_ref()?.to_string()))
            })
            .collect()
    }

    /// The schemas of every provider that `config` or `state` names, under the name that it has there.
    pub async fn schemas(
        &self,
        config: &Config,
        state: &State,
    ) -> Result<ProviderSchemas, Diagnostic> {
        let mut sources: BTreeSet<_> = state
            .resources
            .values()
            .map(|resource| resource.provider.source.clone())
            .collect();
        sources.extend(required_providers(config, state).into_keys());
        let loading = sources.into_iter().map(async |source| {
            let schemas = self.catalog.schemas(&config.current_source(&source)).await;
            Ok((
                source,
                schemas.map_err(|error| Diagnostic::error(error.summary, error.detail))?,
            ))
        });
        futures::future::join_all(loading)
            .await
            .into_iter()
            .collect()
    }
}
