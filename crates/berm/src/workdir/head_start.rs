//! Starts providers while the rest of the configuration and the state are still being read.

use berm_address::ProviderSource;
use berm_config::Module;
use berm_provider::Catalog;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

/// One process of each provider that a resource block has used so far. `None` where there is none to start.
#[derive(Default)]
pub struct HeadStart(RefCell<BTreeMap<ProviderSource, Option<Catalog>>>);

impl HeadStart {
    /// Starts a module's providers early. Only a package that the lock file vouches for is started. A failure comes
    /// again, and is reported, once the whole configuration is known.
    pub fn begin(&self, module: &Module, data_dir: &Path) {
        let start = |source: &ProviderSource| {
            let mut found =
                berm_install::locate(&[(source.clone(), Vec::new())].into(), data_dir).ok()?;
            let catalog =
                Catalog::new([(source.clone(), found.remove(source)?.binary)].into()).ok()?;
            catalog.prestart(source, 1);
            Some(catalog)
        };
        for source in module
            .used_sources()
            .into_iter()
            .filter(|source| !source.is_builtin())
        {
            self.0.borrow_mut().entry(source).or_insert_with_key(start);
        }
    }

    pub fn hand_to(&self, catalog: &mut Catalog) {
        for early in self.0.borrow_mut().values_mut().flatten() {
            catalog.take_over(early);
        }
    }

    /// Ends the processes that nobody has taken.
    pub async fn abandon(&self) {
        futures::future::join_all(self.0.take().values().flatten().map(Catalog::shutdown)).await;
    }
}
