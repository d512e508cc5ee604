//! Finds and decrypts the states that `terraform_remote_state` reads.

use crate::Backend;
use crate::error::failed;
use berm_state::{Encryption, RemoteStateReader, RemoteStateSource, Result, StateFile};
use std::collections::BTreeMap;
use std::path::Path;

/// A reader for every backend, with the keys of a `remote_state_data_sources` block. The default has no key.
#[derive(Default)]
pub struct RemoteStates {
    pub default: Encryption,
    /// By the label of each `remote_state_data_source` block.
    pub named: BTreeMap<String, Encryption>,
    /// Why the keys could not be worked out, if so. No state is read then, since one in the clear could be forged.
    pub fault: Option<String>,
}

impl RemoteStates {
    /// For the instance of the data source at `address`.
    fn encryption(&self, address: &str) -> &Encryption {
        let own = labels(address)
            .into_iter()
            .find_map(|label| self.named.get(&label));
        own.unwrap_or(&self.default)
    }
}

impl RemoteStateReader for RemoteStates {
    fn check(&self, source: &RemoteStateSource) -> Result<()> {
        backend(source).map(drop)
    }

    fn state_file(
        &self,
        source: &RemoteStateSource,
        workspace: &str,
        address: &str,
    ) -> Result<StateFile> {
        if let Some(fault) = &self.fault {
            return Err(failed("work out the keys to other states", fault));
        }
        let mut backend = backend(source)?;
        backend.encryption = self.encryption(address).clone();
        backend.state_file(workspace)
    }
}

/// It is only read, so it has no folder for a journal.
fn backend(source: &RemoteStateSource) -> Result<Backend> {
    Backend::new(&source.backend, &source.arguments, Path::new(""))
}

/// The labels that name the instance, and then its whole block.
fn labels(address: &str) -> Vec<String> {
    let Some((module, instance)) = address.split_once("data.terraform_remote_state.") else {
        return Vec::new();
    };
    let module = module.strip_prefix("module.").unwrap_or(module);
    let block = instance.split_once('[').map_or(instance, |(name, _)| name);
    vec![format!("{module}{instance}"), format!("{module}{block}")]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_names_an_instance_or_its_block() {
        assert_eq!(super::labels("data.terraform_remote_state.a"), ["a", "a"]);
        let nested = super::labels("module.m.module.n.data.terraform_remote_state.c[0]");
        assert_eq!(nested, ["m.module.n.c[0]", "m.module.n.c"]);
    }
}
