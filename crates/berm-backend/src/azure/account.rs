//! The arguments of the backend, and the name of each workspace's blob.

use super::container::Container;
use crate::settings::Settings;
use berm_state::{DEFAULT_WORKSPACE, Result};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Azure {
    pub(super) container: Container,
    pub(super) key: String,
    pub(super) takes_snapshots: bool,
    /// The leases that this run holds, by blob. Every change to such a blob must name its lease.
    leases: Mutex<BTreeMap<String, String>>,
}

impl Azure {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        Ok(Self {
            key: settings.required("key", &[])?,
            takes_snapshots: settings.flag("snapshot", &["ARM_SNAPSHOT"])?,
            container: Container::new(settings)?,
            leases: Mutex::default(),
        })
    }

    pub(super) fn workspace_prefix(&self) -> String {
        format!("{}env:", self.key)
    }

    pub(super) fn blob_of(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            self.key.clone()
        } else {
            self.workspace_prefix() + workspace
        }
    }

    pub(super) fn leases(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn lease_of(&self, blob: &str) -> Option<String> {
        self.leases().get(blob).cloned()
    }
}
